"""Find out whether copies of a simulator can run side by side, and where.

One copy plays alone, and then again while a second is made, stepped, reset and closed beside it.
That happens in a child process, since a second copy may hang or crash the first.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from anypref.envs.copies import Copies, LocalCopies, Recipe
from anypref.envs.survey import SECONDS, Survey, random_play
from anypref.envs.workers import WorkerCopies
from anypref.errors import AnyprefError
from anypref.machine import usable_cores
from anypref.spec import Spec

PATIENCE = 5.0  # seconds without an answer, past what the simulator should take, that are a hang
SLOW_STEP = 200e-6  # seconds: above this, worker processes gain more than they cost
SLOW_STEP_FRESH = 2e-3  # the same for workers that must each start an interpreter
NOISY_PLAYS = 6  # alone and beside a second copy, to compare a simulator that ignores its seed
NOISY_GAP = 5.0  # standard errors between the two that count as a difference

Finding = Literal[
    "independent",
    "disturbed",  # a second copy changes or breaks the first one's episodes
    "replays",  # it ignores its seed, and each new copy plays the same episodes
    "fails",  # not even one copy plays there
]


class Placement(NamedTuple):
    where: Literal[
        "here",  # in this process
        "cores",  # in a worker for each core
        "apart",  # in a worker for each copy
        "alone",  # one copy at a time
        "kept",  # one copy for good, because a new one would replay its episodes
    ] = "here"
    fresh: bool = False  # whether workers need a fresh interpreter

    @property
    def exclusive(self) -> bool:
        return self.where in ("alone", "kept")

    def copies(self, recipe: Recipe, num_envs: int) -> Copies:
        count = num_envs if self.where == "apart" else min(num_envs, usable_cores())
        if self.where == "apart" or (self.where == "cores" and count > 1):
            return WorkerCopies(recipe, count, self.fresh)
        return LocalCopies(recipe)


def is_slow(survey: Survey, fresh: bool = False) -> bool:
    least = SLOW_STEP_FRESH if fresh else SLOW_STEP
    return usable_cores() > 1 and float(np.median(survey.step_seconds)) > least


def place(recipe: Recipe, spec: Spec, limit: int, survey: Survey, making: float) -> Placement:
    """Where copies can safely run. A copy took `making` seconds to make and to close."""
    patience = PATIENCE + 20 * (making + survey.reset_seconds + max(survey.step_seconds))

    def trial(copies: Copies) -> Finding:
        with contextlib.closing(copies):
            return _Trial(copies, spec, limit, survey).finding()

    if os.name != "posix":  # which has no workers
        finding = trial(LocalCopies(recipe))
        if finding == "independent":
            return Placement("here")
        return Placement("kept" if finding == "replays" else "alone")
    for fresh in (False, True):
        if (together := trial(WorkerCopies(recipe, 1, fresh, patience))) != "fails":
            break
    else:
        return Placement("alone")
    if together == "replays":
        return Placement("kept")
    if together == "independent" and not is_slow(survey, fresh):
        return Placement("here")
    if together == "disturbed" and fresh:  # an interpreter for each copy would fill the memory
        return Placement("alone")
    apart = trial(WorkerCopies(recipe, 2, fresh, patience))
    if together == "independent":
        return Placement("cores" if apart == "independent" else "here", fresh)
    return Placement("apart" if apart == "independent" else "alone")


class _Trial:
    def __init__(self, copies: Copies, spec: Spec, limit: int, survey: Survey) -> None:
        self.copies, self.spec, self.limit, self.moves = copies, spec, limit, survey.steps + 1
        # The second copy is reset as often as the time allows, which shows shared state best.
        resets = np.clip(SECONDS / max(survey.reset_seconds, 1e-9), 1, max(self.moves / 3, 1))
        self.period = max(int(self.moves / (resets + 1)), 2)

    def finding(self) -> Finding:
        if (plays := self._alone()) is None:
            return "fails"
        first, second = plays
        try:
            if _same(first, second):
                return "independent" if _same(first, self._play(company=True)) else "disturbed"
            if _same(first, self._play(index=1)):
                return "replays"
            self.copies.close(1)
            # One of many columns can differ by chance, but not twice.
            differs = self._noisy_gaps()
            disturbed = differs.any() and (differs & self._noisy_gaps()).any()
            return "disturbed" if disturbed else "independent"
        except AnyprefError:
            return "disturbed"

    def _alone(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Two plays of a new copy, shortened to stop before any fault. Training reports those."""
        while self.moves > 1:
            self.made = 0
            try:
                return self._play(), self._play()
            except AnyprefError:
                self.copies.close()
                self.moves = min(self.made // 4, self.moves - 1)
        return None

    def _play(self, index: int = 0, company: bool = False) -> np.ndarray:
        """[moves, columns]: all that a copy gave."""
        rows, other = [], self._company() if company else iter(())
        play = random_play(self.copies, self.spec, self.limit, index)
        for move in itertools.islice(play, self.moves):
            self.made += 1
            vector, images, mask = move.seen
            reward = np.zeros(len(self.spec.objectives)) if move.reward is None else move.reward
            if reward.shape != (len(self.spec.objectives),) or not np.isfinite(reward).all():
                raise AnyprefError("The reward has the wrong shape, or is not finite.")
            pixels = [image.mean(axis=axes).ravel() for image in images for axes in (1, 2)]
            rows.append(np.concatenate([vector[0], *pixels, mask[0], reward, [move.ended]]))
            next(other, None)
        return np.array(rows)

    def _company(self) -> Iterator[None]:
        """The second copy's moves, one after each of the first's. It closes before the last."""
        for number in range(max(self.moves - 2, 1)):
            if number % self.period == 0:
                play = random_play(self.copies, self.spec, self.limit, 1, 1000 + number)
                next(play)
            next(play)
            yield
        self.copies.close(1)

    def _noisy_gaps(self) -> np.ndarray:
        """Which columns differ beside a second copy, in their mean or their change in a step."""

        def summaries(company: bool) -> np.ndarray:
            plays = np.array([self._play(company=company) for _ in range(NOISY_PLAYS)])
            parts = plays, np.abs(plays), np.abs(np.diff(plays, axis=1))
            return np.concatenate([part.mean(axis=1) for part in parts], axis=1)

        alone, beside = summaries(False), summaries(True)
        error = np.sqrt((alone.var(axis=0) + beside.var(axis=0)) / (NOISY_PLAYS - 1))
        gap = np.abs(alone.mean(axis=0) - beside.mean(axis=0))
        return gap > NOISY_GAP * error + 1e-6 * np.abs(alone).mean(axis=0)


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    """To within rounding, in each column's own units."""
    return bool((np.abs(one - other) <= 1e-5 * np.abs(one).max(axis=0)).all())
