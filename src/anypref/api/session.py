"""Train in a run folder, with listeners and signals attached."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from anypref.agent.agent import Agent
from anypref.api.further import earlier_runs
from anypref.api.prepare import Prepared
from anypref.api.report import write_report
from anypref.api.runs import load
from anypref.api.teachers import PERSON, TeacherSource, find_teacher
from anypref.envs.describe import describe_actions, describe_observations
from anypref.envs.source import Source
from anypref.errors import AnyprefError, Interrupted
from anypref.store.folder import RunFolder
from anypref.store.origin import Origin
from anypref.training.events import Event
from anypref.training.loop import train
from anypref.training.online import OnlineSetup
from anypref.training.progress import progress_bars
from anypref.training.setup import Setup
from anypref.training.signals import Signals
from anypref.training.tensorboard import tensorboard_logs

Callback = Callable[[Event], Any]


def new_setup(
    source: Source,
    prepared: Prepared,
    origin: Origin,
    signals: Signals,
    teacher: TeacherSource | None,
) -> Setup:
    task, algorithm, settings = prepared[:3]
    if task is not None:
        earlier, policy = (
            earlier_runs(origin, task.spec, task),
            find_teacher(teacher, task, settings),
        )
        setup = OnlineSetup(task, algorithm, settings, signals, policy, earlier)
        setup.pilot_steps = prepared.pilot_steps
        return setup
    from anypref.logs.read import read_log
    from anypref.training.offline import OfflineSetup

    if settings.env_args:
        raise AnyprefError("A log takes no environment arguments. Give them to `analyse --env`.")
    describers = (describe_observations, describe_actions)
    logged = read_log(str(source), settings.log, settings.objectives, describers)
    earlier = earlier_runs(origin, logged.spec, None)
    return OfflineSetup(logged, Path(str(source)).name, algorithm, settings, earlier)


@contextlib.contextmanager
def session(
    setup: Setup, signals: Signals, callback: Callback | None, progress: bool
) -> Iterator[Callable[[RunFolder, Origin], Any]]:
    """Give the function that trains in a folder. What can fail does so before one exists."""
    settings = setup.settings
    with contextlib.ExitStack() as stack:
        stack.callback(setup.close)
        listeners = [callback] if callback else []
        if settings.tensorboard:
            listeners.append(stack.enter_context(tensorboard_logs()))

        def execute(folder: RunFolder, origin: Origin) -> Any:
            seeds = enumerate(folder.runs(), settings.seed)
            waiting = [(seed, run) for seed, run in seeds if not run.finished]
            for seed, run in waiting if settings.seeds > 1 else ():
                stack.enter_context(run.locked())
                alone = origin.settings.model_copy(update={"seed": seed, "seeds": 1})
                run.start(origin.model_copy(update={"settings": alone}))
            if progress and settings.teaching.teacher != PERSON:  # bars would hide the prompts
                listeners.append(stack.enter_context(progress_bars(seed for seed, _ in waiting)))
            checkpoints = [run.checkpoint for _, run in waiting]
            saved = f"Continue from the last checkpoint with `{folder.command('resume')}`."
            unsaved = f"There is no checkpoint yet, so `{folder.command('resume')}` starts afresh."
            try:
                with contextlib.ExitStack() as running:
                    running.enter_context(signals.handled())
                    if setup.watched:
                        running.enter_context(signals.watched(checkpoints, saved, unsaved))
                    for event in running.enter_context(
                        contextlib.closing(train(setup, waiting, signals))
                    ):
                        for listener in listeners:
                            listener(event)
            except Interrupted as stop:
                advice = saved if any(path.exists() for path in checkpoints) else unsaved
                raise Interrupted(stop.signal, f"Stopped. {advice}") from None
            return agents_of(folder)

        yield execute


def agents_of(folder: RunFolder) -> Agent | list[Agent]:
    """Finish with the reports, which a stop may have cut short, and give the agents."""
    for each in {folder.path: folder, **{run.path: run for run in folder.runs()}}.values():
        if not each.report.exists():
            write_report(each)
    agents = [load(run.path) for run in folder.runs()]
    return agents if len(agents) > 1 else agents[0]
