"""Resume a stopped run."""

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
from anypref.api.teachers import TeacherSource, require_named_teacher, teacher_address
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
from anypref.store.named import is_code, python_file, remember, require_named
from anypref.store.origin import Origin, code_digests, is_described, stored_args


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
        env_args: The environment's arguments that a run does not store: secrets and objects.
        teacher: Needed in the same cases as `source`.
        algorithm: Likewise.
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
        logged = is_log(log := source or origin.source or "")
        if logged:
            origin = _in_file_order_if_format_1(origin)
        else:
            permitted(folder, source, env_args)
        if teacher is None:
            require_named_teacher(folder)
        origin = _with_files_checked(folder, origin, source, teacher, algorithm)
        origin = _with_teacher(folder, origin, teacher)
        found, task, split = find_algorithm(algorithm or address), None, None
        if found.address != address and not (is_code(address) or address.startswith("<")):
            raise AnyprefError(f"The run in {folder.path} uses {address}, and resuming keeps it.")
        if is_code(found.address):
            remember(found.address)
        stored = flatten(origin.settings.model_dump(exclude_unset=True))
        if logged:
            stored |= flatten({"env_args": env_args or {}})
            split, facts = open_log(log, stored, holds_out(folder))
        else:
            task = reopen(folder, source, env_args)
            _require_same_arguments(folder, origin, task, env_args or {})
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


def _with_files_checked(
    folder: RunFolder,
    origin: Origin,
    source: Source | None,
    teacher: TeacherSource | None,
    algorithm: AlgorithmSource | None,
) -> Origin:
    """Refuse files that have changed since the run began, unless the caller names them again."""
    settings, given = origin.settings, {"env": source, "teacher": teacher, "algorithm": algorithm}
    addresses = {
        "env": origin.source,
        "teacher": settings.teaching.teacher,
        "algorithm": settings.algorithm,
    }
    before = origin.digests | {"env": origin.digest}
    now = code_digests(settings) | {"env": origin.digest and source_digest(origin.source)}
    changed = {
        role: str(address)
        for role, address in addresses.items()
        if before.get(role) and now.get(role) not in (None, before[role])
    }
    if unnamed := [address for role, address in changed.items() if given[role] is None]:
        options = [word for role, address in changed.items() for word in (f"--{role}", address)]
        raise AnyprefError(
            f"{unnamed[0]} has changed since the run in {folder.path} began. Restore it, or go on "
            f"with it as it is now: `{folder.command('resume', *options)}`."
        )
    for role, address in changed.items():
        if isinstance(named := given[role], str | Path) and _file_of(named) == _file_of(address):
            digests = origin.digests | {role: now[role]}
            update = {"digest": now[role]} if role == "env" else {"digests": digests}
            origin = origin.model_copy(update=update)
    return origin


def _file_of(address: str | Path) -> Path:
    return (python_file(address) or Path(address)).expanduser().resolve()


def _with_teacher(folder: RunFolder, origin: Origin, teacher: TeacherSource | None) -> Origin:
    """A teacher that is given replaces the run's own, for later resumes too."""
    teaching = origin.settings.teaching
    if teacher is None or (address := teacher_address(teacher)) == teaching.teacher:
        return origin
    if not teaching.on:
        raise AnyprefError(f"The run in {folder.path} has no teaching, and resuming adds none.")
    teaching = teaching.model_copy(update={"teacher": address})
    settings = origin.settings.model_copy(update={"teaching": teaching})
    return origin.model_copy(update={"settings": settings, "digests": code_digests(settings)})


def _require_same_arguments(
    folder: RunFolder, origin: Origin, task: Task, given: Mapping[str, Any]
) -> None:
    if origin.source is None:
        return  # it was a Python object, which may take other arguments now
    before = origin.settings.env_args
    now = stored_args(origin.source, {**given, **task.saved_args})
    checked = [key for key in given if not is_described(before.get(key))]
    if changed := [key for key in checked if key not in before or now[key] != before[key]]:
        raise AnyprefError(
            f"The run in {folder.path} began with another {changed[0]}, and resuming changes no "
            "argument. To train further with it, use "
            f"`{command('learn', '--from', folder.path, origin.source)}` and --env-arg."
        )
