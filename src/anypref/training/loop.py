"""The run loop: chunks, checkpoints and the final measurement, as a stream of events."""

import time
from collections.abc import Generator, Iterator, Sequence

from anypref.components.threads import one_blas_thread
from anypref.envs.host import seeded_globals
from anypref.store.folder import RunFolder
from anypref.training import events
from anypref.training.results import Effort, Learned
from anypref.training.run import Run
from anypref.training.saving import open_run, save
from anypref.training.setup import Setup
from anypref.training.signals import Signals


def train(
    setup: Setup, folders: Sequence[tuple[int, RunFolder]], signals: Signals
) -> Generator[events.Event, None, None]:
    """Bring each seed's folder to a finished run, from its checkpoint if it has one."""
    size = setup.driver.seeds_at_once
    for start in range(0, len(folders), size):
        group = folders[start : start + size]
        with setup.computing(), one_blas_thread(), seeded_globals(group[0][0]):
            runs = [open_run(setup, seed, folder) for seed, folder in group]
            with signals.deferred():
                yield from _chunks(setup, runs, signals)
            for run in runs:
                yield run.event(events.Measuring)
                yield run.event(events.Finished, setup.conclude(run.folder, _learned(run)))


def _learned(run: Run) -> Learned:
    notes, status = run.notes, run.learner.status(run.state)
    model, more = run.model(), {**run.setup.about, **status.metrics}
    if status.finished:
        more["more"] = {"helps": False}
    elif run.setup.problem.log is None and (paired := run.monitor.compare_with_third(notes, model)):
        more["more"] = paired | {"steps": 2 * (notes.counts.steps + notes.earlier.steps)}
    if run.settings.from_run:
        more["earlier"] = {"run": run.settings.from_run, **notes.earlier._asdict()}
    effort = Effort(*notes.counts, notes.evaluation_steps)
    stochastic = status.deterministic is False
    return Learned(model, run.seed, effort, stochastic, notes.iterations, more)


def _chunks(setup: Setup, runs: list[Run], signals: Signals) -> Iterator[events.Event]:
    saved = timed = time.monotonic()
    while active := [run for run in runs if not run.notes.finished]:
        batch = [run for run in active if run.notes.warming_up] or active
        chunks = setup.driver.advance([run.next_job() for run in batch])
        error, now = chunks[0].error, time.monotonic()
        if stopping := signals.stopping() or error is not None:
            signals.responding()
        news = [
            event
            for run, chunk in zip(batch, chunks, strict=True)
            for event in run.receive(chunk, now - timed)
        ]
        timed = now
        due = stopping or now - saved >= setup.settings.checkpoint_seconds
        for run in active:
            if due or run.notes.finished:
                save(run)
                news.append(run.event(events.Saved))
        if due:
            saved = time.monotonic()
        yield from news
        if error is not None:
            raise error
        if stopping:
            return
