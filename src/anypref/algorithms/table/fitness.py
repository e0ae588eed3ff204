"""Evidence that a table doesn't suit a task: observations that don't repeat, or hide state."""

import numpy as np

from anypref.algorithms.table.counts import Counts
from anypref.algorithms.table.estimate import Estimate
from anypref.algorithms.table.policies import Outline
from anypref.components.policy_type import Tensors

# What else an outcome could depend on. Each is one whole number for each step.
CONTEXTS = (
    "the step",
    "the step",  # in coarser groups
    "the step before",
    "the rewards so far",
    "what came earlier in the episode",  # all of it
    "what came earlier in the episode",  # whether the same action was taken in the same state
)
RECENT = 2**15  # the steps that are kept for the test of hidden state
SCORE = 8.0  # standard errors
EXPLAINED = 0.2  # the share of the outcomes' variance that a context must explain
MATTERS = 0.01  # and the share of the variance of all rewards


def unseen_share(counts: Counts) -> float:
    """Good and Turing's estimate of the chance that the next observation is new."""
    visits = counts.states["tries"].sum(axis=1)
    return float(np.count_nonzero(visits == 1) / max(visits.sum(), 1))


def fewest_states(counts: Counts) -> float:
    """A cautious form of Chao's lower bound on the number of states, seen or not."""
    visits = counts.states["tries"].sum(axis=1)
    once, twice = (np.count_nonzero(visits == times) for times in (1, 2))
    return counts.states.size + once**2 / (2 * (twice + 3 * np.sqrt(twice) + 3))


def hidden_context(estimate: Estimate, outline: Outline, recent: Tensors) -> str:
    """What the outcomes of `recent` steps depend on, beyond observation and action. "" if nothing.

    An outcome is the reward plus the next state's value, so what changes no return doesn't count.
    """
    kept = ~(estimate.clocked & (recent["target"] == -estimate.counts.longest))
    pair, target, reward = recent["pair"][kept], recent["target"][kept], recent["reward"][kept]
    if not len(pair):
        return ""
    later = estimate.gamma * outline.values[target.clip(0)] * (target >= 0)[:, None]
    residuals = reward + later
    pair = np.unique(pair, return_inverse=True)[1]
    residuals -= (_sums(pair, residuals) / np.bincount(pair)[:, None])[pair]
    powers = residuals, residuals**2, (residuals**2) ** 2
    floor = np.maximum(MATTERS * reward.var(axis=0), (1e-4 * estimate.largest) ** 2)
    for name, context in zip(CONTEXTS, recent["contexts"][kept].T, strict=True):
        group = np.unique(context, return_inverse=True)[1] * len(pair) + pair
        group = np.unique(group, return_inverse=True)[1]
        others = np.bincount(group)[:, None] - 1
        sums, squares, fourths = (_sums(group, power) for power in powers)
        # Products of two residuals in one group have mean 0 if the context tells nothing.
        products = (sums**2 - squares) / others.clip(1)
        error = np.sqrt((2 * (squares**2 - fourths).clip(0) / others.clip(1) ** 2).sum(axis=0))
        explained, shared = products.sum(axis=0), others > 0
        least = [SCORE * error, EXPLAINED * (shared * squares).sum(axis=0)]
        if (explained > np.max([*least, floor * (shared * (others + 1)).sum()], axis=0)).any():
            return name
    return ""


def _sums(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(group, column) for column in values.T])


class History:
    """The latest steps, with what came before each in its episode."""

    def __init__(self, copies: int, objectives: int) -> None:
        self.rows = {"pair": np.zeros(RECENT, int), "target": np.zeros(RECENT, int)}
        self.rows["reward"] = np.zeros((RECENT, objectives), np.float32)
        self.rows["contexts"] = np.zeros((RECENT, len(CONTEXTS)), int)
        self.arrays = self.rows | {
            "written": np.zeros((), int),
            "past": np.zeros((copies, 3), int),  # the last pair, and two hashes
            "taken": np.full((copies, 4096), -1, np.int32),  # each pair's latest episode, hashed
            "episode": np.zeros(copies, np.int32),
        }
        self._mixer = np.random.default_rng(0).integers(2**40, size=objectives)

    def add(
        self,
        copies: np.ndarray,
        age: np.ndarray,
        pair: np.ndarray,
        target: np.ndarray,
        reward: np.ndarray,
    ) -> None:
        arrays, reward = self.arrays, reward.astype(np.float32)
        arrays["episode"][copies] += age == 0
        episode, past = arrays["episode"][copies], arrays["past"][copies] * (age > 0)[:, None]
        slot = copies, pair % arrays["taken"].shape[1]
        again, arrays["taken"][slot] = arrays["taken"][slot] == episode, episode
        rows = (arrays["written"] + np.arange(len(copies))) % RECENT
        arrays["written"] += len(copies)
        arrays["contexts"][rows] = np.column_stack([age, 2 * np.log2(1 + age) // 1, past, again])
        arrays["pair"][rows], arrays["target"][rows], arrays["reward"][rows] = pair, target, reward
        paid = reward.view(np.int32) @ self._mixer % 2**31
        whole = (1_000_003 * past[:, 2] + 8191 * pair + paid + 1) % (2**40 - 87)
        arrays["past"][copies] = np.column_stack([1 + pair, past[:, 1] + paid, whole])

    def recent(self) -> Tensors:
        return {name: column[: self.arrays["written"]] for name, column in self.rows.items()}
