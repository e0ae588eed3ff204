"""Take up a stopped run."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from anypref.algorithms.registry import AlgorithmSource, find_algorithm
from anypref.algorithms.resolve import restore
from anypref.api.from_log import holds_out, open_log
from anypref.api.prepare import Prepared, facts_of
from anypref.api.session import Callback, Session, agents_of
from anypref.api.tasks import hiding_secrets, permitted, reopen
from anypref.api.teachers import TeacherSource, require_named_teacher
from anypref.config.resolve import flatten
from anypref.derived import Definitions, read_definitions
from anypref.envs.source import Source
from anypref.envs.task import Task
from anypref.errors import AnyprefError
from anypref.logs import is_log
from anypref.spec import Spec
from anypref.store.digests import source_digest
from anypref.store.files import read_record
from anypref.store.folder import RunFolder, command
from anypref.store.named import is_code, remember, require_named
from anypref.store.origin import Origin, stored_args


def resume(
    path: str | Path,
    *,
    source: Source | None = None,
    env_args: Mapping[str, Any] | None = None,
    teacher: TeacherSource | None = None,
    algorithm: AlgorithmSource | None = None,
    derive: Definitions | None = None,
    callback: Callback | None = None,
    progress: bool = False,
) -> Any:
    """Finish a run from its last checkpoint, and return what `learn` would have.

    Args:
        path: The run folder. If the run is finished, nothing is trained.
        source: The environment or log. Needed if it was a Python object, if its file has moved
            or changed, or if it is code that you have not named on this machine.
        env_args: The environment's secrets, which a run does not store.
        teacher: Needed if it was a Python object, has moved, or is code that you have not named.
        algorithm: Needed in the same cases.
        derive: The Python functions that derive objectives, which a run does not store.
        callback: Called with each training event.
        progress: Show a progress bar on stderr.
    """
    folder = RunFolder(path)
    origin = folder.origin()
    with folder.locked(), hiding_secrets(env_args or {}):
        if all(run.finished for run in folder.runs()):
            return agents_of(folder)
        address = origin.settings.algorithm
        if algorithm is None:
            require_named(address, folder.command("resume", "--algorithm", address))
        found, task, split = find_algorithm(algorithm or address), None, None
        if found.address != address and not (is_code(address) or address.startswith("<")):
            raise AnyprefError(f"The run in {folder.path} uses {address}, and resuming keeps it.")
        if is_code(found.address):
            remember(found.address)
        if is_log(log := source or origin.source or ""):
            origin = _with_files_checked(folder, _in_file_order_if_format_1(origin), source)
            stored = _layer(origin) | flatten({"env_args": env_args or {}})
            split, facts = open_log(log, stored, holds_out(folder))
        else:
            permitted(folder, source, env_args)
            origin, stored = _with_files_checked(folder, origin, source), _layer(origin)
            task = reopen(folder, source, env_args)
            _require_same_arguments(folder, origin, task, env_args or {})
            if teacher is None:
                require_named_teacher(folder)
            task = _read_as_saved(folder, task)
            task.functions, facts = read_definitions(derive)[1], facts_of(task)
        prepared = Prepared(task, found.algorithm, restore(found.algorithm, stored, facts))
        started = all(run.finished or run.checkpoint.exists() for run in folder.runs())
        with contextlib.closing(
            Session(log, prepared, origin, teacher, callback, progress, started, split)
        ) as session:
            if origin != folder.origin():
                folder.start(origin)
            return session.finish(folder)


def _layer(origin: Origin) -> dict[str, Any]:
    return flatten(origin.settings.model_dump(exclude_unset=True))


def _in_file_order_if_format_1(origin: Origin) -> Origin:
    """Format 1, which has no digest, took no notice of a log's columns of times and units."""
    if "digest" in origin.model_fields_set:
        return origin
    log = origin.settings.log.model_copy(update={"ignore": ("*",)})
    return origin.model_copy(update={"settings": origin.settings.model_copy(update={"log": log})})


def _read_as_saved(folder: RunFolder, task: Task) -> Task:
    """What opening a task infers from its steps, such as what is an image, must not change."""
    saved = next((run.checkpoint for run in folder.runs() if run.checkpoint.exists()), None)
    if saved is None:
        return task
    spec = Spec.model_validate(read_record(saved).get("spec", task.spec)).base
    layouts = [
        [(f.path, f.shape, f.dtype) for f in s.observations.fields] for s in (spec, task.spec)
    ]
    if layouts[0] != layouts[1]:
        return task  # which the checkpoint then refuses
    return replace(task, spec=task.spec.model_copy(update={"observations": spec.observations}))


def _with_files_checked(folder: RunFolder, origin: Origin, source: Source | None) -> Origin:
    """Naming the source again accepts its files as they are now."""
    if origin.digest is None or (now := source_digest(origin.source)) in (None, origin.digest):
        return origin
    if source is None:
        address = str(origin.source)
        raise AnyprefError(
            f"{address} has changed since the run in {folder.path} began. Restore it, or go on "
            f"with it as it is now: `{folder.command('resume', '--env', address)}`."
        )
    named = isinstance(source, str | Path) and _absolute(source) == _absolute(str(origin.source))
    return origin.model_copy(update={"digest": now}) if named else origin


def _absolute(source: str | Path) -> Path:
    file, _, _ = str(source).rpartition(":")
    return Path(file if file.endswith(".py") else source).expanduser().resolve()


def _require_same_arguments(
    folder: RunFolder, origin: Origin, task: Task, given: Mapping[str, Any]
) -> None:
    if origin.source is None:
        return  # the folder may hold only descriptions of them
    before = origin.settings.env_args
    now = stored_args(origin.source, {**given, **task.saved_args})
    if changed := [key for key in given if key not in before or now[key] != before[key]]:
        raise AnyprefError(
            f"The run in {folder.path} began with another {changed[0]}, and resuming changes no "
            "argument. To train further with it, use "
            f"`{command('learn', '--from', folder.path, origin.source)}` and --env-arg."
        )
