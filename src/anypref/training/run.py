"""One seed's training, between chunks: what to do next, and what the last chunk showed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.learner import Clock
from anypref.components.episodes import Counts, EpisodeStats
from anypref.errors import AnyprefError, DivergedError
from anypref.store.folder import RunFolder
from anypref.training import checks, enough, events
from anypref.training.driver import Chunk, Job, Orders
from anypref.training.monitor import Monitor
from anypref.training.notes import Notes
from anypref.training.setup import Setup

MOST_IN_A_CHUNK = 2**30
LATEST_START = 0.5  # further training takes up its schedules no later than this


class UnfitError(Exception):
    """The learner that `auto` picked has found that the task doesn't suit it."""

    def __init__(self, reason: str, spent: Counts) -> None:
        self.reason, self.spent = reason, spent


class Run:
    def __init__(self, setup: Setup, seed: int, folder: RunFolder) -> None:
        self.setup, self.seed, self.folder = setup, seed, folder
        self.settings, self.learner, self.spec = setup.settings, setup.learner, setup.problem.spec
        derivation = setup.problem.derivation
        self.listed = derivation.spec if derivation else self.spec  # the objectives that users see
        self.earlier = setup.earlier[seed - self.settings.seed] if setup.earlier else None
        self.rng = np.random.default_rng(
            [seed, 0, self.earlier.counts.steps + 1 if self.earlier else 0]
        )
        self.notes, self.monitor = Notes(), Monitor(setup, seed)
        self.stats = EpisodeStats.new(len(self.spec.objectives))
        self.unlisted: list[np.ndarray] = []  # rows that episodes.csv doesn't hold yet
        self.outer = setup.algorithm.outer_loop(
            self.learner, setup.problem, self.settings, self.rng
        )
        start = self.earlier.model if self.earlier else None
        if start and self.outer:
            start = self.outer.latest(start)
        self.state = self.learner.init(self.rng, start.tensors if start else {**setup.start})
        self.copies = setup.driver.start(self.rng)

    def begin(self) -> None:
        """Before the first chunk of a run that has no checkpoint of its own."""
        if self.outer:
            earlier = self.earlier.model if self.earlier else None
            self.state = self.outer.begin(self.state, earlier, self._evaluate)
            self.notes.iterations = self.outer.iterations
        elif self.earlier:  # as if it were the rest of one longer run
            ratio = self.earlier.counts.share_of(self.budget) or np.inf
            self.notes.head_start = min(1 - 1 / (1 + ratio), LATEST_START)
        self.notes.earlier = self.earlier.counts if self.earlier else Counts()
        self._start_stage()

    @property
    def budget(self) -> Counts:
        """Of the current stage."""
        left = self.setup.problem.budget - self.notes.stage_start
        return Counts._make(map(min, self.outer.budget, left)) if self.outer else left

    @property
    def used(self) -> Counts:
        return self.notes.counts - self.notes.stage_start

    @property
    def progress(self) -> float:
        """Of the whole run. With an outer loop it is an estimate, as that can end early."""
        share = self.notes.counts.share_of(self.setup.problem.budget)
        if self.outer:
            stages = len(self.outer.iterations) + self.used.share_of(self.budget)
            share = max(share, stages / self.outer.most)
        return 1.0 if self.notes.finished else min(share, 1.0)

    def model(self) -> Model:
        """Every policy learned so far."""
        return (self.outer or self.learner).policy(self.state)

    def event(self, kind: type, *details: Any) -> events.Event:
        return kind(self.seed, self.notes.counts.steps, self.folder.path, *details)

    def next_job(self) -> Job:
        budget, used, rest = self.budget, self.used, 1 - self.notes.head_start
        pause = self.learner.warm_up(self.budget) if self.notes.warming_up else budget
        shares = np.maximum(np.divide(used[:2], budget[:2]), used.seconds / budget.seconds)
        left, until = (np.clip(x[:2], 0, MOST_IN_A_CHUNK) for x in (budget - used, pause - used))
        orders = Orders(
            np.float32(1 - rest + rest * shares),
            np.float32(np.divide(rest, budget[:2])),
            np.int32(left),
            np.int32(until),
            np.bool_(self.notes.warming_up),
        )
        seconds = budget.seconds - used.seconds
        return Job(self.state, self.copies, orders, self.notes.counts.steps, seconds, self.rng)

    def receive(self, chunk: Chunk, seconds: float) -> list[events.Event]:
        """Take in a chunk. The run is then whole again, and can be saved."""
        self.state, self.copies, before = chunk.state, chunk.copies, self.notes.counts
        # Copies that end together can finish more episodes than the budget has left.
        steps, count = map(int, chunk.counts)
        count = min(count, (self.budget - self.used).episodes)
        self.notes.counts = Counts(
            before.steps + steps, before.episodes + count, before.seconds + seconds
        )
        listed = chunk.episodes[:count].astype(float)
        at, length, totals, returns = np.hsplit(listed, [1, 2, 2 + len(self.spec.objectives)])
        if self.listed is not self.spec and (derivation := self.setup.problem.derivation):
            totals = derivation.of_episodes(totals)
        totals = totals * self.listed.signs
        numbers = before.episodes + 1 + np.arange(len(listed))
        self.unlisted.append(np.column_stack([numbers, before.steps + at, length, totals]))
        self.stats.add(returns, chunk.largest, chunk.unfinished)
        if self.notes.warming_up and self.used.share_of(self.learner.warm_up(self.budget)) >= 1:
            self.notes.warming_up = False
        head_start = self.notes.head_start
        share = head_start + (1 - head_start) * self.used.share_of(self.budget)
        try:
            clock = Clock(min(share, 1.0), self.notes.warming_up)
            self.state = self.learner.calibrate(self.state, self.stats, clock)
        except DivergedError as error:
            raise AnyprefError(
                f"Training diverged by step {self.notes.counts.steps}: {error}. Lower update.rate, "
                "or leave scales on auto."
            ) from None
        status = self.learner.status(self.state)
        if status.unfit and self.setup.may_hand_over:
            raise UnfitError(status.unfit, self.notes.counts)
        over = status.finished or self.used.share_of(self.budget) >= 1
        details = (self.notes.counts.episodes, self.progress, status.error, self.listed.objectives)
        trained = self.event(events.Trained, *details, totals)
        return [trained, *(() if chunk.error else self._after_chunk(over, before.steps))]

    def _after_chunk(self, over: bool, before: int) -> Iterator[events.Event]:
        """`before` is the steps at which the chunk began."""
        if self.outer is None:
            self.notes.finished = over
            if self.settings.evaluation.checks and not self.notes.warming_up:
                yield from self._watch(before)
        elif over:
            onward = self.outer.advance(self.state, self.notes.counts.steps, self._evaluate)
            row = self.outer.iterations[-1]
            arrays = np.array(row["weights"]), np.array(row["returns"])
            count = len(self.outer.iterations)
            yield self.event(events.Iterated, count, *arrays, row["policies"], row["bound"])
            if onward is None or self.notes.counts.share_of(self.setup.problem.budget) >= 1:
                self.notes.finished = True
            else:
                self.state = onward
                self._start_stage()

    def _start_stage(self) -> None:
        self.notes.stage_start = self.notes.counts
        self.notes.warming_up = self.learner.cold(self.state)

    def _watch(self, before: int) -> Iterator[events.Event]:
        notes, progress = self.notes, self.progress
        if notes.third is None and enough.THIRD <= progress < 2 * enough.THIRD:
            deterministic = bool(self.learner.status(self.state).deterministic)
            self.monitor.note_third(notes, self.model, progress, deterministic)
        doubled = notes.counts.steps.bit_length() > before.bit_length()
        if (due := int(progress * self.settings.evaluation.checks)) > notes.checked:
            notes.checked = due
            yield from self._check(progress)
        elif doubled and not due and self.learner.stops_early:
            # It may end before any check is due. This one is budgeted as if it ended here.
            yield from self._check(1.0)

    def _check(self, progress: float) -> Iterator[events.Event]:
        if check := self.monitor.check(self.notes, self.model, progress):
            self.notes.checks.append(check)
            curve = tuple(x for x in checks.learning_curve(self.notes.checks) if not np.isnan(x))
            yield self.event(events.Checked, check["expected_utility"], check["policies"], curve)

    def _evaluate(self, model: Model, conditions: np.ndarray) -> np.ndarray:
        deterministic = bool(self.learner.status(self.state).deterministic)
        if self.setup.exclusive:
            self.setup.close()
        returns = self.monitor.evaluate(self.notes, model, conditions, deterministic)
        if self.setup.exclusive:
            self.setup.close()
            self.copies = self.setup.driver.start(self.rng)
        return returns
