"""Start a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anypref.api.session import Callback, from_log, session
from anypref.api.teachers import TeacherSource, find_teacher, teacher_address
from anypref.config.algorithms import SHORT_EPISODE
from anypref.config.resolve import flatten, read_file, resolve
from anypref.config.schema import Settings
from anypref.envs.source import Source, find
from anypref.envs.task import Task, open_task
from anypref.errors import AnyprefError
from anypref.logs import is_log
from anypref.store.folder import Origin, RunFolder
from anypref.training.online import OnlineSetup
from anypref.training.runtime import use_compilation_cache
from anypref.training.signals import Signals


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
        origin, setup = Origin.new(path.name, address, resolved), from_log(source, resolved)
    else:
        task, resolved = prepare(source, layers)
        origin = Origin.new(task.maker.name, task.maker.address, resolved)
        setup = OnlineSetup(task, resolved, signals.stopping, find_teacher(named, task, resolved))
    with session(setup, signals, callback, progress) as execute:
        folder = RunFolder(out) if out else RunFolder.unused(f"{origin.name}-{resolved.algorithm}")
        with folder.locked():
            folder.require_free()
            folder.start(origin)
            try:
                return execute(folder, origin)
            except AnyprefError:
                _withdraw(folder)
                raise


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


def _withdraw(folder: RunFolder) -> None:
    """A run that failed before it saved anything leaves its folder free for the next try."""
    runs = folder.runs()
    if not any(run.checkpoint.exists() for run in runs):
        for run in (*runs, folder):
            run.settings.unlink(missing_ok=True)
