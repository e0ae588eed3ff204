"""The task as the counts show it: a model for the planner, and how far to trust it."""

from functools import cached_property

import numpy as np
from scipy import sparse

from anypref.algorithms.table.counts import Counts
from anypref.components.evidence import REPEATS
from anypref.components.trees import take
from anypref.front.scaling import FLOAT32_ROUNDING, magnitudes
from anypref.planning.model import Model, state_graph, steps_from

PRIOR_TRIES = 2  # a pair's variance is shrunk towards the mean of all, as if by this many tries
REPLACING_TRIES = 100  # that always outweigh another task's counts


class Estimate:
    """Arrays over outcomes are [E, ...], and those over pairs are [S·A, ...]."""

    def __init__(self, counts: Counts, gamma: float, limit: int) -> None:
        self.counts, self.gamma = counts, gamma
        self.legal, self.shape = counts.legal, counts.states["tries"].shape
        self.pairs = self.legal.size
        outcomes = {name: counts.outcomes[name] for name in counts.outcomes.columns}
        if counts.inherited:
            outcomes = take(outcomes, _current(counts))
        self.outcomes = outcomes
        self.pair, self.target, self.count = (outcomes[x] for x in ("pair", "target", "count"))
        self.tries = self._by_pair(self.count)
        starts = counts.states["starts"]
        self.start = starts / starts.sum() if starts.any() else np.eye(1, len(starts))[0]

        # An ending that only the step decides is a time limit, and says nothing of the action.
        last = self.target == -counts.longest
        goes_on = self._by_pair(self.target >= 0)[self.pair] > 0
        self.clocked = 2 * self.count[last & goes_on].sum() > self.count[last].sum()
        self.weight = self.count * ~(last & self.clocked)
        timed = self.clocked and self.count[last].sum() > 2
        self.horizon = counts.longest if timed or not limit else limit

        going = self.target >= 0
        self.followed = self._by_pair(self.weight)  # the tries whose sequel is known
        chance = self.weight[going] / self.followed[self.pair[going]]
        self.transitions = sparse.csr_array(
            (chance, (self.pair[going], self.target[going])), (self.pairs, self.shape[0])
        )
        self.ends = self._by_pair(self.weight * ~going) > 0

    @cached_property
    def depth(self) -> np.ndarray:
        """The fewest steps [S] from a start."""
        return steps_from(self.start > 0, state_graph(self.transitions, self.legal))

    @cached_property
    def final(self) -> np.ndarray:
        """The states, bool [S], that are reached only as an episode is cut off."""
        unvisited = ~self.tries.reshape(self.shape).any(axis=1)
        if not (self.counts.episodes and unvisited.any()):
            return np.zeros_like(unvisited)
        return unvisited & (self.depth >= self.counts.longest)

    @cached_property
    def means(self) -> np.ndarray:
        """The mean reward [E, M] of each outcome."""
        return self.outcomes["first"] + self.outcomes["sum"] / self.count[:, None]

    @cached_property
    def rewards(self) -> np.ndarray:
        """[S·A, M]"""
        return self._by_pair(self.count[:, None] * self.means) / self.tries.clip(1)[:, None]

    @cached_property
    def largest(self) -> np.ndarray:
        """The largest absolute mean reward [M], or 1."""
        return magnitudes(self.rewards)

    @cached_property
    def noisy(self) -> bool:
        """Whether any action has had two outcomes, or two rewards."""
        if (np.diff(self.transitions.indptr) + self.ends).max() > 1:
            return True
        spread = self.outcomes["squares"] / self.count[:, None]
        spread += (self.means - self.rewards[self.pair]) ** 2
        return bool((spread > (FLOAT32_ROUNDING * self.largest) ** 2).any())

    @property
    def repeatable(self) -> bool:
        """Whether enough steps repeated an earlier one, all alike, to rule out chance."""
        firsts = np.count_nonzero(self.tries)
        return not self.noisy and bool(firsts <= (1 - REPEATS) * self.tries.sum())

    def model(self, support: int = 1) -> Model:
        """It allows the actions that were tried `support` times, or else a state's most tried.

        What follows where nothing is known is taken to pay nothing, and to cost as much as the
        average step does for a whole episode.
        """
        tries = self.tries.reshape(self.shape)
        allowed = tries >= support
        allowed[np.arange(len(tries)), np.where(self.legal, tries, -1).argmax(axis=1)] = True
        unknown = allowed.ravel() & (self.followed == 0)
        steps = min(self.horizon, 1 / max(1 - self.gamma, 1e-12))
        cost = steps * np.minimum(self.tries @ self.rewards / max(self.tries.sum(), 1), 0)
        rewards = self.rewards + (unknown & ~self.final.repeat(self.shape[1]))[:, None] * cost
        return Model(
            np.arange(len(tries)),
            self.transitions,
            rewards.reshape(*self.shape, -1),
            allowed,
            (self.ends | unknown).reshape(self.shape),
            self.start,
            self.gamma,
        )

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """The standard deviation [S, A, M] of a reward plus the next state's `values` [S, M]."""
        later = self.gamma * values[self.target.clip(0)] * (self.target >= 0)[:, None]
        targets, weight = self.means + later, self.weight[:, None]
        mean = self._by_pair(weight * targets) / self.followed.clip(1)[:, None]
        within = self.outcomes["squares"] - self.outcomes["sum"] ** 2 / self.count[:, None]
        squares = self._by_pair(within.clip(0) + weight * (targets - mean[self.pair]) ** 2)
        freedom = (self.tries - 1).clip(0)[:, None]
        usual = (squares / freedom.clip(1)).sum(axis=0) / max(np.count_nonzero(freedom), 1)
        variance = (squares + PRIOR_TRIES * usual) / (freedom + PRIOR_TRIES)
        return np.sqrt(variance).reshape(*self.shape, -1)

    def _by_pair(self, values: np.ndarray) -> np.ndarray:
        if values.ndim == 1:
            return np.bincount(self.pair, values, self.pairs)
        return np.column_stack([self._by_pair(column) for column in values.T])


def _current(counts: Counts) -> np.ndarray:
    """The outcomes that count, bool [E]: another task's, until this one's can replace them."""
    pair, count, tries = counts.outcomes["pair"], counts.outcomes["count"], counts.states["tries"]
    old = np.arange(len(pair)) < counts.inherited
    kinds = old * (1 + counts.outcomes["squares"].any(axis=1))
    earlier = np.bincount(pair, old * count, tries.size).clip(1, REPLACING_TRIES)
    needed = np.where(np.bincount(pair, kinds, tries.size) > 1, earlier, 1)
    return old != (tries.ravel() >= needed)[pair]
