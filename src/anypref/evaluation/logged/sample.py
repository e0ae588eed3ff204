"""The held-out rows as a graph of distinct states, and what was logged near each state."""

from typing import Any

import numpy as np
from scipy import sparse

from anypref.algorithms.holdout import MOST_ROWS, Holdout, places
from anypref.algorithms.neighbourhoods import ActionBasis, coordinates, neighbourhoods
from anypref.components.evidence import row_hashes
from anypref.components.trees import take
from anypref.logs.logged import Logged, join

MOST_CELLS = 768  # observations that get a value of their own
BANDWIDTH = 0.25  # of the kernel on continuous actions, in deviations of the logged ones nearby


def tally(index: np.ndarray, size: int) -> Any:
    """The sparse matrix [size, N] that adds up rows by their index [N]. It skips those at −1."""
    rows = np.flatnonzero(index >= 0)
    return sparse.csr_array((np.ones(len(rows), "f4"), (index[rows], rows)), (size, len(index)))


class Sample:
    """N rows and S states. Where episodes have a time `limit`, a state includes its step.

    `now` and `then` [N] number each row's states, and `then` is −1 where the episode ends.
    `cell` [S] numbers the observations that recur most, and is −1 for the rest.
    """

    def __init__(self, log: Logged, held: Holdout, limit: int, deterministic: bool) -> None:
        rows, age = take(log.transitions, held.rows), places(log).age
        self.action, self.reward = rows.action, rows.outcome.reward.astype(float)
        self.by_group, self.size = tally(held.group, held.group.max() + 1), len(held.rows)
        # What training's rows show can only widen an interval: chance, and more extreme rewards.
        self.deterministic = deterministic
        paid, own = log.transitions.outcome.reward, self.reward
        self.beyond = np.stack(
            [own.min(axis=0) - paid.min(axis=0), paid.max(axis=0) - own.max(axis=0)]
        )
        self.probability = None if log.probabilities is None else log.probabilities[held.rows]
        # A first observation is no outcome of any action, so those of training count too.
        starts = log.true_starts if len(log.true_starts) else log.starts[:1]
        starts = starts if len(starts) <= MOST_ROWS else np.intersect1d(starts, held.rows)
        going = ~rows.outcome.terminated & (age[held.rows] + 1 != limit)
        after = take(rows.outcome.observation, going)
        seen = join([rows.observation, after, take(log.transitions.observation, starts)])
        # An episode that was cut off can end on a mask that allows nothing.
        seen.mask[~seen.mask.any(axis=1)] = True
        ages = np.concatenate([age[held.rows], age[held.rows][going] + 1, 0 * starts]) * (limit > 0)
        _, first, which = np.unique(row_hashes(seen), return_index=True, return_inverse=True)
        self.observations = take(seen, first)
        keys, state = np.unique(which * (limit + 1) + ages, return_inverse=True)
        self.observed, self.ages = np.divmod(keys, limit + 1)
        self.states, self.now, self.then = len(keys), state[: self.size], np.full(self.size, -1)
        self.then[going], self.starts = np.split(state[self.size :], [going.sum()])
        self.start = np.bincount(self.starts, minlength=self.states) / len(self.starts)

        self.points = coordinates(log.spec, self.observations)[self.observed]
        if limit > 1 and not _holds_clock(self.points, self.ages):
            self.points = np.column_stack([self.points, np.float32(3.5 * self.ages / limit - 1.75)])
        self.basis = ActionBasis(log.spec.actions, self.action)
        taken = tally(self.now, self.states) @ self.basis(self.action)
        visits = np.bincount(self.now, minlength=self.states)
        self.visits, self.entered = visits, np.bincount(self.then[going], minlength=self.states) > 0
        self.leaf = neighbourhoods(self.points, taken, visits)
        self.cell = self._cells(np.bincount(self.observed, visits))[self.observed]
        self.cells = int(self.cell.max()) + 1
        if self.basis.continuous:
            leaves = tally(self.leaf[self.now], self.leaf.max() + 1)
            means = leaves @ self.action / leaves.sum(axis=1).clip(1)[:, None]
            self.bandwidth = BANDWIDTH * (self.action - means[self.leaf[self.now]]).std(axis=0)

    def _cells(self, visits: np.ndarray) -> np.ndarray:
        common = np.argsort(-visits, stable=True)[:MOST_CELLS]
        cell = np.full(len(visits), -1)
        recurring = visits[common] @ (visits[common] > 2) >= self.size / 2
        if recurring and not self.basis.continuous:
            cell[common] = np.arange(len(common))
        return cell

    def overlap(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a policy's actions [S]: each row's importance ratio [N], and the states [S] near
        which the log never did as the policy does.
        """
        leaf, leaves = self.leaf[self.now], self.leaf.max() + 1
        if self.basis.continuous:
            distance = ((self.action - actions[self.now]) / self.bandwidth.clip(1e-6)) ** 2
            match = np.exp(-0.5 * distance.mean(axis=1, dtype=float))
            tries = np.bincount(leaf, match, leaves)
            ratio = match * (np.bincount(leaf, minlength=leaves) / tries.clip(1))[leaf]
            return ratio, (1 - tries).clip(0)[self.leaf]
        match = self.action == actions[self.now]
        shape = leaves, max(actions.max(), self.action.max()) + 1
        tries = sparse.csr_array((np.ones(self.size), (leaf, self.action)), shape)
        tries = tries[self.leaf, actions]
        chance = self.probability
        if chance is None:
            cell = self.cell[self.now] + 1
            in_cell = np.bincount(cell, match)[cell] / np.bincount(cell)[cell]
            chance = np.where(cell > 0, in_cell, tries[self.now] / np.bincount(leaf)[leaf])
        return match / chance.clip(1 / self.size), 1.0 * (tries == 0)


def _holds_clock(points: np.ndarray, ages: np.ndarray) -> bool:
    steps = (ages - ages.mean()) / max(ages.std(), 1e-9)
    return bool((np.abs(np.float32(steps) @ points) > 0.999 * len(ages) * points.std(axis=0)).any())
