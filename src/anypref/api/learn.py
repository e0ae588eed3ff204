"""Start a run, or take one up again."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from anypref.agent.agent import Agent
from anypref.api.report import write_report
from anypref.api.runs import load
from anypref.api.tasks import reopen
from anypref.api.teachers import PERSON, TeacherSource, find_teacher, teacher_address
from anypref.config.algorithms import SHORT_EPISODE
from anypref.config.resolve import flatten, read_file, resolve
from anypref.config.schema import Settings
from anypref.envs.describe import describe_actions, describe_observations
from anypref.envs.source import Source, find
from anypref.envs.task import Task, open_task
from anypref.errors import AnyprefError, Interrupted
from anypref.logs import is_log
from anypref.store.folder import Origin, RunFolder
from anypref.training.events import Event
from anypref.training.loop import train
from anypref.training.online import OnlineSetup
from anypref.training.progress import progress_bars
from anypref.training.runtime import use_compilation_cache
from anypref.training.setup import Setup
from anypref.training.signals import Signals
from anypref.training.tensorboard import tensorboard_logs

Callback = Callable[[Event], Any]


def learn(
    source: Source,
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    teacher: TeacherSource | None = None,
    callback: Callback | None = None,
    progress: bool = False,
    **settings: Any,
) -> Any:
    """Learn policies for all weights, measure their front, and save the run.

    Args:
        source: A built-in name, a Gymnasium id, `file.py:Name`, a function that makes an
            environment, or a file of logged transitions.
        out: The run folder. By default, a new one under `runs/`.
        config: A TOML file of settings.
        set: Settings by dotted key, as in `{"update.batch": 128}`.
        teacher: An agent or its folder, a function, `file.py:function`, or "person".
        callback: Called with each training event.
        progress: Show a progress bar on stderr.
        **settings: `algorithm`, `preset`, `steps` or `episodes`, `seed`, `seeds`, `gamma`,
            `env_args`, `objectives`, and all the others that `anypref config` lists.

    Returns:
        The agent or, with several seeds, a list of them.
    """
    given = {key: value for key, value in settings.items() if value is not None}
    layers = [read_file(config) if config else {}, flatten(set or {}) | flatten(given)]
    named = (layers[0] | layers[1]).get("teaching.teacher") if teacher is None else teacher
    if named is not None:
        layers.append({"teaching.teacher": teacher_address(named)})
    signals = Signals()
    use_compilation_cache()
    if is_log(source):
        resolved, path = resolve(*layers, continuous=False), Path(str(source)).expanduser()
        address = str(path.resolve()) if path.exists() else str(source)
        origin, setup = Origin.new(path.name, address, resolved), _from_log(source, resolved)
    else:
        task, resolved = prepare(source, layers)
        origin = Origin.new(task.maker.name, task.maker.address, resolved)
        setup = OnlineSetup(task, resolved, signals.stopping, find_teacher(named, task, resolved))
    with _session(setup, signals, callback, progress) as execute:
        folder = RunFolder(out) if out else RunFolder.unused(f"{origin.name}-{resolved.algorithm}")
        with folder.locked():
            folder.require_free()
            folder.start(origin)
            try:
                return execute(folder, origin)
            except AnyprefError:
                _withdraw(folder)
                raise


def resume(
    path: str | Path,
    *,
    source: Source | None = None,
    teacher: TeacherSource | None = None,
    callback: Callback | None = None,
    progress: bool = False,
) -> Any:
    """Finish a run from its last checkpoint, and return what `learn` would have.

    `source` and `teacher` are needed only if they were Python objects, or their files have moved.
    """
    folder = RunFolder(path)
    origin = folder.origin()
    with folder.locked():
        if all(run.finished for run in folder.runs()):
            return _agents(folder)
        signals = Signals()
        use_compilation_cache()
        if is_log(log := source or origin.source or ""):
            setup = _from_log(log, origin.settings)
        else:
            task, settings = reopen(folder, source), origin.settings
            policy = find_teacher(teacher, task, settings)
            setup = OnlineSetup(task, settings, signals.stopping, policy)
        with _session(setup, signals, callback, progress) as execute:
            return execute(folder, origin)


def _from_log(source: Any, settings: Settings) -> Setup:
    from anypref.logs.read import read_log
    from anypref.training.offline import OfflineSetup

    if settings.env_args:
        raise AnyprefError("A log takes no environment arguments. Give them to `analyse --env`.")
    logged = read_log(
        source, settings.log, settings.objectives, (describe_observations, describe_actions)
    )
    return OfflineSetup(logged, Path(source).name, settings)


def prepare(source: Source, layers: list[dict[str, Any]]) -> tuple[Task, Settings]:
    """A preset can depend on the task and give it arguments, so settings resolve on both sides."""
    name = [source] if isinstance(source, str) else []
    settings = resolve(*layers, variants=name)
    task = open_task(find(source), settings)
    traits = {
        "image": task.spec.observations.image_fields,
        "long": (task.limit or 0) > SHORT_EPISODE,
        "shaped": task.potential is not None and settings.shaping,
    }
    variants = name + [trait for trait, holds in traits.items() if holds]
    layers = [*layers, {"env_args": task.saved_args}]
    return task, resolve(*layers, variants=variants, continuous=task.spec.actions.continuous)


@contextlib.contextmanager
def _session(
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
            return _agents(folder)

        yield execute


def _agents(folder: RunFolder) -> Agent | list[Agent]:
    """Finish with the reports, which a stop may have cut short, and give the agents."""
    for each in {folder.path: folder, **{run.path: run for run in folder.runs()}}.values():
        if not each.report.exists():
            write_report(each)
    agents = [load(run.path) for run in folder.runs()]
    return agents if len(agents) > 1 else agents[0]


def _withdraw(folder: RunFolder) -> None:
    """A run that failed before it saved anything leaves its folder free for the next try."""
    runs = folder.runs()
    if not any(run.checkpoint.exists() for run in runs):
        for run in (*runs, folder):
            run.settings.unlink(missing_ok=True)
