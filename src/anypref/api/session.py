"""Train in a run folder, with listeners and signals attached."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from anypref.agent.agent import Agent
from anypref.api.report import write_report
from anypref.api.runs import load
from anypref.api.teachers import PERSON
from anypref.config.schema import Settings
from anypref.envs.describe import describe_actions, describe_observations
from anypref.errors import AnyprefError, Interrupted
from anypref.store.folder import Origin, RunFolder
from anypref.training.events import Event
from anypref.training.loop import train
from anypref.training.progress import progress_bars
from anypref.training.setup import Setup
from anypref.training.signals import Signals
from anypref.training.tensorboard import tensorboard_logs

Callback = Callable[[Event], Any]


def from_log(source: Any, settings: Settings) -> Setup:
    from anypref.logs.read import read_log
    from anypref.training.offline import OfflineSetup

    if settings.env_args:
        raise AnyprefError("A log takes no environment arguments. Give them to `analyse --env`.")
    logged = read_log(
        source, settings.log, settings.objectives, (describe_observations, describe_actions)
    )
    return OfflineSetup(logged, Path(source).name, settings)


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
            try:
                with signals.handled(), contextlib.closing(train(setup, waiting, signals)) as news:
                    for event in news:
                        for listener in listeners:
                            listener(event)
            except Interrupted as stop:
                message = f"Stopped. Continue with `anypref resume {folder.path}`."
                raise Interrupted(stop.signal, message) from None
            return agents_of(folder)

        yield execute


def agents_of(folder: RunFolder) -> Agent | list[Agent]:
    """Finish with the reports, which a stop may have cut short, and give the agents."""
    for each in {folder.path: folder, **{run.path: run for run in folder.runs()}}.values():
        if not each.report.exists():
            write_report(each)
    agents = [load(run.path) for run in folder.runs()]
    return agents if len(agents) > 1 else agents[0]
