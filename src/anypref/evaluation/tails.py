"""What a run has seen of each objective's tails, for the intervals of samples that missed them.

A few dozen episodes often lack a rare large loss. If training or any other trial has shown one,
every policy that could suffer it gets an interval that allows for it.
"""

import csv
from dataclasses import replace

import numpy as np

from anypref.agent.selection import Policies
from anypref.front.scaling import FLOAT32_ROUNDING, magnitudes
from anypref.store.files import unreadable
from anypref.store.folder import RunFolder

FENCE = 3.0  # an outlier is this many times the middle 80%'s width from the median
FAR = 5.0  # standard deviations past which a stored floor or ceiling must come from a jump


def training_totals(folder: RunFolder, objectives: int) -> np.ndarray:
    """Every training episode's totals [n, M]. A run from a log has none."""
    if not folder.episodes.exists():
        return np.zeros((0, objectives))
    try:
        with folder.episodes.open(encoding="utf-8", newline="") as file:
            rows = csv.reader(file)
            next(rows, None)
            return np.fromiter(
                (row[-objectives:] for row in rows), np.dtype((float, (objectives,)))
            )
    except (OSError, ValueError, csv.Error) as error:
        raise unreadable(folder.episodes, error) from error


class Tails:
    """It works on episodes' totals. An axis of length 2 is always (downwards, upwards)."""

    def __init__(self, objectives: int) -> None:
        self.chance = False  # whether the task is known to be stochastic
        self.lowest, self.highest = np.full(objectives, np.inf), np.full(objectives, -np.inf)
        self.jumps = np.zeros((2, objectives))  # the largest rare departure from the usual
        self.suspects = [np.zeros((0, objectives))]  # episodes that may hold such a jump

    def add_training(self, totals: np.ndarray) -> None:
        """Episodes [n, M] of unknown policies, whose spread is behaviour as much as chance."""
        if len(totals):
            self._extend(totals)
            self.jumps = np.maximum(self.jumps, _jumps(totals[None])[:, 0])
            self.suspects.append(np.unique(totals, axis=0))

    def add_trial(self, totals: np.ndarray) -> None:
        """The episodes [policies, n, M] of known policies, whose spread is chance alone."""
        if totals.size:
            self._extend(totals.reshape(-1, totals.shape[-1]))
            self.chance |= bool(np.ptp(totals, axis=1).any())
            jumps = _jumps(totals)
            self.jumps = np.maximum(self.jumps, jumps.max(axis=1))
            rows, columns = np.nonzero(jumps.any(axis=0))
            for extreme in (totals.argmin(axis=1), totals.argmax(axis=1)):
                self.suspects.append(totals[rows, extreme[rows, columns]])

    def add_stored(self, policies: Policies) -> None:
        """What `widen` left with a run's policies."""
        if policies.totals is None:
            return
        totals = policies.estimate(discounted=False)
        reach = np.stack([totals.mean - totals.floor, totals.ceiling - totals.mean])
        deviation = totals.stderr * np.sqrt(totals.episodes)
        # A constant objective's floor is the run's lowest value, and no sign of a jump.
        telling = (deviation > 0) | ~deviation.any(axis=1, keepdims=True)
        self._extend(np.concatenate([totals.floor, totals.ceiling]))
        self.chance |= bool(reach.any())
        jumps = reach * (telling & (reach > FAR * deviation))
        self.jumps = np.maximum(self.jumps, jumps.max(axis=1))
        for side, row, column in np.argwhere(jumps):  # the usual episode, but for that jump
            episode = totals.mean[[row]]
            episode[0, column] = (totals.floor, totals.ceiling)[side][row, column]
            self.suspects.append(episode)

    def widen(self, policies: Policies) -> Policies:
        """The policies with floors and ceilings that allow for all that has been seen."""
        if not self.chance or not len(policies):
            return policies
        totals = policies.estimate(discounted=False)
        constant = totals.stderr == 0
        steady = constant.all(axis=1)  # every episode was the same
        lowest, highest = (np.tile(x, (len(policies), 1)) for x in (self.lowest, self.highest))
        if steady.any():
            lowest[steady], highest[steady] = self._unexplained(totals.mean, constant, steady)
        # An objective that never moved in a noisy policy has no spread of its own to go by.
        down, up = np.where(constant & ~steady[:, None], np.inf, self.jumps[:, None])
        below = (totals.floor - np.maximum(totals.mean - down, lowest)).clip(0)
        above = (np.minimum(totals.mean + up, highest) - totals.ceiling).clip(0)
        # Discounting can only shrink a jump, so the same allowance serves the returns.
        more = np.stack([0 * below, -below, above], axis=1)
        more[np.abs(more) <= FLOAT32_ROUNDING * np.abs(totals.mean)[:, None]] = 0
        assert policies.tails is not None and policies.totals_tails is not None
        return replace(
            policies, tails=policies.tails + more, totals_tails=policies.totals_tails + more
        )

    def _extend(self, totals: np.ndarray) -> None:
        self.lowest = np.minimum(self.lowest, totals.min(axis=0))
        self.highest = np.maximum(self.highest, totals.max(axis=0))

    def _unexplained(
        self, means: np.ndarray, constant: np.ndarray, steady: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each steady policy, the lowest and highest episode that could have been its own.

        An episode is another policy's if it matches that one in all its constant objectives, and
        the steady one doesn't. So a sure gain of 1 is not blamed for a gamble that always gains 10.
        """
        suspects = np.concatenate(self.suspects)
        rounding = FLOAT32_ROUNDING * magnitudes(means)

        def matches(rows: np.ndarray) -> np.ndarray:  # [policies, rows]
            pairs = zip(means, constant, strict=True)
            return np.array([(abs(rows - m) <= rounding)[:, c].all(axis=1) for m, c in pairs])

        theirs, alike = matches(suspects), matches(means[steady])
        ends = []
        for mean, others in zip(means[steady], ~alike.T, strict=True):
            own = np.concatenate([suspects[~theirs[others].any(axis=0)], mean[None]])
            ends.append((own.min(axis=0), own.max(axis=0)))
        lowest, highest = np.swapaxes(ends, 0, 1)
        return lowest, highest


def _jumps(totals: np.ndarray) -> np.ndarray:
    """The rare departures [2, policies, M] in each policy's episodes [policies, n, M], or 0.

    They are outliers, or the distance between two separate clusters. A smooth spread has none.
    """
    count = totals.shape[1]
    if count < 4:
        return np.zeros((2, len(totals), totals.shape[2]))
    ordered = np.sort(totals, axis=1)
    low, median, high = np.quantile(ordered, [0.1, 0.5, 0.9], axis=1)
    reach = np.stack([median - ordered[:, 0], ordered[:, -1] - median])
    width = reach.sum(axis=0)
    # Few episodes leave wide gaps by chance.
    split = np.diff(ordered, axis=1).max(axis=1) >= np.clip(1.1 - count / 50, 0.5, 0.98) * width
    return np.where(split, width, reach * (reach > FENCE * (high - low)))
