"""Value iteration up to a time limit, for tasks with loops that are too large to solve exactly.

It takes any γ and any loop, because a time limit bounds every return.
"""

import math

import numpy as np

from anypref.planning.induction import Induction, find_layers
from anypref.planning.limits import Work
from anypref.planning.model import Model

_MAX_GAMMA = 1 - 1e-7  # a reward must be better now than later, or a policy may wait for ever
_NEGLIGIBLE = 1e-7  # steps that are discounted below this are left out
_FEWEST_SWEEPS = 64


class ValueIteration:
    """A call stops at `tolerance`, a share of the largest reward, or after about `operations`."""

    def __init__(self, model: Model, horizon: int, tolerance: float, operations: float) -> None:
        self.model, self.tolerance, self.operations = model, tolerance, operations
        self.horizon = horizon
        if 0 < model.gamma < 1:
            self.horizon = min(horizon, math.ceil(math.log(_NEGLIGIBLE, model.gamma)))

    def optimal(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The optimal utility of each state [S, W], and a greedy policy [W, S]."""
        model, (states, actions) = self.model, self.model.legal.shape
        rewards = model.rewards.reshape(states * actions, -1) @ weights.T
        tolerance = self.tolerance * np.abs(rewards).max(axis=0)
        rewards[~model.legal.ravel()] = -np.inf
        onward = min(model.gamma, _MAX_GAMMA) * model.transitions
        values, can_end = np.zeros((states, len(weights))), model.ends.any()
        for _ in range(self._sweeps(len(weights) * (3 * model.legal.size + onward.nnz))):
            q = onward @ values
            q += rewards
            before, values = values, q.reshape(states, actions, -1).max(axis=1)
            # Where nothing ends, a change that all states share alters no choice.
            change = values - before
            spread = np.abs(change).max(axis=0) if can_end else np.ptp(change, axis=0)
            if (spread <= tolerance).all():
                break
        return values, q.reshape(states, actions, -1).argmax(axis=1).T

    def values(self, policies: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """The returns [S, W, K] of `policies` [W, S] under `rewards` [S, A, K]."""
        model, gamma = self.model, self.model.gamma
        if model.deterministic:
            return path_values(model, policies, rewards, self.horizon)
        paid = rewards[np.arange(len(rewards)), policies].reshape(policies.size, -1)
        chain, values, tolerance = model.chain(policies), paid.copy(), np.abs(paid).max(axis=0)
        for step in range(1, self._sweeps(paid.shape[1] * (3 * len(paid) + chain.nnz))):
            before, paid = paid, chain @ paid  # the expected reward at that step
            if step % 8 == 0 and (np.abs(paid - before) <= 1e-7 * tolerance).all():
                values += paid * (gamma ** np.arange(step, self.horizon)).sum()
                break
            values += gamma**step * paid
        return values.reshape(*policies.shape, -1).swapaxes(0, 1)

    def _sweeps(self, cost: float) -> int:
        return int(min(self.horizon, max(_FEWEST_SWEEPS, self.operations / (cost + 20_000))))


def solver_for(
    model: Model, horizon: int, tolerance: float, operations: float
) -> Induction | ValueIteration:
    """A solver with no size limit. It is exact if all episodes end within `horizon`."""
    layers = find_layers(model)
    if layers is None or len(layers) > horizon + 1:
        return ValueIteration(model, horizon, tolerance, operations)
    return Induction(model, layers, Work(math.inf))


def path_values(
    model: Model, policies: np.ndarray, rewards: np.ndarray, horizon: int
) -> np.ndarray:
    """The returns [S, W, K] over `horizon` steps of a deterministic task, by doubling."""
    states, column = np.arange(len(rewards))[:, None], np.arange(len(policies))
    end = len(rewards)  # an extra state, which pays nothing and leads to itself
    jump = np.pad(model.successors()[states, policies.T], ((0, 1), (0, 0)), constant_values=end)
    paid = np.pad(rewards[states, policies.T], ((0, 1), (0, 0), (0, 0)))
    values, discount = np.zeros_like(paid), model.gamma
    while horizon:
        if (jump == end).all():
            return paid[:end]
        if horizon % 2:
            values = paid + discount * values[jump, column]
        paid = paid + discount * paid[jump, column]
        jump, discount, horizon = jump[jump, column], discount**2, horizon // 2
    return values[:end]
