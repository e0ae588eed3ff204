"""What a run has seen of each objective's tails, for the intervals of samples that missed them.

A few dozen episodes often lack a rare large loss. If training or any other trial has shown one,
every policy that could suffer it gets an interval that allows for it. Departures from the usual
episode are of two kinds:

- A jump is an event of its own, such as a crash. It may befall any policy at its full size.
- A heavy tail is the far end of a policy's ordinary noise, so it grows and shrinks with that noise.
"""

import csv
from dataclasses import replace

import numpy as np

from anypref.agent.selection import Policies
from anypref.derived import Derivation
from anypref.front.scaling import FLOAT32_ROUNDING, magnitudes
from anypref.spec import Spec
from anypref.store.files import unreadable
from anypref.store.folder import RunFolder

FENCE = 3.0  # an outlier is this many times the middle 80%'s width from the median
SUDDEN = 200.0  # past this many, it is a jump and no heavy tail
EXPLAINED = 8.0  # a training outlier within this factor of a measured heavy tail belongs to it


def training_totals(folder: RunFolder, spec: Spec, derivation: Derivation | None) -> np.ndarray:
    """Every training episode's totals [n, M], if the run kept them or their sources."""
    wanted = derivation.spec if derivation else spec
    nothing = np.zeros((0, len(wanted.objectives)))
    if not folder.episodes.exists():
        return nothing
    try:
        with folder.episodes.open(encoding="utf-8", newline="") as file:
            rows = csv.reader(file)
            names = next(rows, [])[3:]
            totals = np.fromiter((row[3:] for row in rows), np.dtype((float, (len(names),))))
    except (OSError, ValueError, csv.Error) as error:
        raise unreadable(folder.episodes, error) from error
    if derivation and _headed(names, derivation.base):
        totals = derivation.values(totals * derivation.base.signs)
        return totals[np.isfinite(totals).all(axis=1)]
    return totals * wanted.signs if not derivation or _headed(names, wanted) else nothing


def _headed(names: list[str], spec: Spec) -> bool:
    """A quote may stand before a name, to keep a spreadsheet from running it."""
    return [name.lstrip("'") for name in names] == [name.lstrip("'") for name in spec.objectives]


class Tails:
    """It works on episodes' totals. An axis of length 2 is always (downwards, upwards)."""

    def __init__(self, objectives: int) -> None:
        self.chance = False  # whether the task is known to be stochastic
        self.lowest, self.highest = np.full(objectives, np.inf), np.full(objectives, -np.inf)
        # The largest of each: a jump in a trial, either kind of departure in training, a heavy
        # tail's reach, and that reach in widths of its policy's noise.
        self.largest = np.zeros((4, 2, objectives))
        self.jumps, self.training, self.heavy, self.heavy_ratio = self.largest  # views of it
        self.suspects = [np.zeros((0, objectives))]  # episodes that may hold a jump

    def add_training(self, totals: np.ndarray) -> None:
        """Episodes [n, M] of unknown policies, whose spread is behaviour as much as chance."""
        if len(totals):
            self._extend(totals)
            jumps, heavy, _ = _departures(totals[None])
            self.training[:] = np.maximum(self.training, (jumps + heavy)[:, 0])
            self.suspects.append(np.unique(totals, axis=0))

    def add_trial(self, totals: np.ndarray) -> None:
        """The episodes [policies, n, M] of known policies, whose spread is chance alone."""
        if totals.size:
            self._extend(totals.reshape(-1, totals.shape[-1]))
            self.chance |= bool(np.ptp(totals, axis=1).any())
            jumps, heavy, noise = _departures(totals)
            ratio = heavy / np.where(noise > 0, noise, np.inf)
            seen = np.stack([jumps, 0 * jumps, heavy, ratio]).max(axis=2)
            self.largest[:] = np.maximum(self.largest, seen)
            rows, columns = np.nonzero(jumps.any(axis=0))
            for extreme in (totals.argmin(axis=1), totals.argmax(axis=1)):
                self.suspects.append(totals[rows, extreme[rows, columns]])

    def add_stored(self, policies: Policies) -> None:
        """What `widen` left with a run's policies."""
        if policies.departures is None or policies.returns.shape[1] != len(self.lowest):
            return
        totals = policies.estimate(discounted=False)
        reach = np.stack([totals.mean - totals.floor, totals.ceiling - totals.mean])
        self.chance = True
        self._extend(np.concatenate([totals.floor, totals.ceiling]))
        stored = policies.departures.max(axis=0).reshape(self.largest.shape)
        self.largest[:] = np.maximum(self.largest, stored)
        jumps = self._sudden()[:, None]
        # A row that allows for a jump stands for its usual episode with that jump in it.
        for side, row, column in np.argwhere((jumps > 0) & (reach > jumps / 2)):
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
        noise = 2 * totals.stderr * np.sqrt(totals.episodes)
        farthest = np.maximum(self.heavy, self.training)[:, None]
        heavy = np.minimum(farthest, self.heavy_ratio[:, None] * noise)
        reach = np.maximum(heavy, self._sudden()[:, None])
        # An objective that never moved in a noisy policy has no spread of its own to go by.
        down, up = np.where(constant & ~steady[:, None], np.inf, reach)
        below = (totals.floor - np.maximum(totals.mean - down, lowest)).clip(0)
        above = (np.minimum(totals.mean + up, highest) - totals.ceiling).clip(0)
        # Discounting can only shrink a jump, so the same allowance serves the returns.
        more = np.stack([0 * below, -below, above], axis=1)
        more[np.abs(more) <= FLOAT32_ROUNDING * np.abs(totals.mean)[:, None]] = 0
        assert policies.tails is not None and policies.totals_tails is not None
        return replace(
            policies,
            tails=policies.tails + more,
            totals_tails=policies.totals_tails + more,
            departures=np.tile(np.concatenate(self.largest), (len(policies), 1, 1)),
        )

    def _sudden(self) -> np.ndarray:
        """The jumps [2, M] to allow for, with training's outliers unless a heavy tail made them."""
        return np.maximum(self.jumps, self.training * (self.training > EXPLAINED * self.heavy))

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


def _departures(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In episodes [N, n, M]: the jumps and heavy tails [2, N, M] or 0, and the noise [N, M].

    The noise is the width of the middle 80%. Two separate clusters make a jump however common.
    """
    count, ordered = totals.shape[1], np.sort(totals, axis=1)
    if count < 4:
        nothing = np.zeros((2, len(totals), totals.shape[2]))
        return nothing, nothing, nothing[0]
    median, outer = np.median(ordered, axis=1), max(count // 10, int(count >= 8))
    noise = ordered[:, -1 - outer] - ordered[:, outer]
    reach = np.stack([median - ordered[:, 0], ordered[:, -1] - median])
    width, outlier = reach.sum(axis=0), reach > FENCE * noise
    heavy = outlier & (reach <= SUDDEN * noise)
    # Few episodes leave wide gaps by chance.
    gap = max(1.1 - count / 50, 0.5) if outer else 1 - 1 / SUDDEN
    split = np.diff(ordered, axis=1).max(axis=1) >= gap * width
    jumps = np.where(split & ~heavy.any(axis=0), width, reach * (outlier & ~heavy))
    return jumps, reach * heavy, noise
