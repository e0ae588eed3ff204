"""Start a run."""

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anypref.algorithms.registry import AlgorithmSource
from anypref.api.from_log import open_log, unseen_by
from anypref.api.further import inherited
from anypref.api.handover import with_pick
from anypref.api.prepare import prepare_run, settle
from anypref.api.session import Callback, Session
from anypref.api.tasks import hiding_secrets
from anypref.api.teachers import TeacherSource, teacher_address
from anypref.config.resolve import flatten, merge, read_file
from anypref.envs.source import Source
from anypref.errors import AnyprefError
from anypref.logs import is_log
from anypref.store.folder import RunFolder
from anypref.store.origin import Origin


def learn(
    source: Source | None = None,
    *,
    algorithm: AlgorithmSource | None = None,
    from_run: str | Path | None = None,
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
        algorithm: A name, `file.py:Name`, or an `anypref.algorithms.Algorithm`. By default, `auto`.
        from_run: A finished run or an agent to train further. It is left as it is, and gives the
            source and the settings unless you do.
        out: The run folder. By default, a new one under `runs/`.
        config: A TOML file of settings.
        set: Settings by dotted key, as in `{"update.batch": 128}`.
        teacher: An agent or its folder, a function, `file.py:function`, or "person".
        callback: Called with each training event.
        progress: Show a progress bar on stderr.
        **settings: `preset`, `steps`, `episodes` or `minutes`, `seed`, `seeds`, `gamma`,
            `env_args`, `objectives`, `minimise`, `derive`, and all the others that
            `anypref config` lists.

    Returns:
        The agent or, with several seeds, a list of them.
    """
    keywords = settings | {"algorithm": algorithm, "from_run": from_run}
    given = flatten(set or {}) | flatten({k: v for k, v in keywords.items() if v is not None})
    file = read_file(config) if config else {}
    teacher = (file | given).get("teaching.teacher") if teacher is None else teacher
    if teacher is not None:
        given["teaching.teacher"] = teacher_address(teacher)
    with hiding_secrets(file | given):
        if (earlier := (file | given).get("from_run")) is not None:
            source, file, given = inherited(Path(earlier).expanduser(), source, merge(file, given))
        if source is None:
            raise AnyprefError("Give a source to learn on, or a run to train further with --from.")
        address: str | None
        split = None
        if is_log(source):
            path = Path(str(source)).expanduser()
            name, address = path.name, str(path.resolve()) if path.exists() else str(source)
            layer = merge(file, given)
            if layer.get("derive"):
                raise AnyprefError(
                    "A derived objective needs an environment. For a log, add a reward column "
                    "that pays its value on each episode's last row."
                )
            split, facts = open_log(source, layer, unseen_by(layer.get("from_run"), address, layer))
            prepared = settle([given], file, facts)
        else:
            prepared = prepare_run(source, [given], file)
            assert prepared.task is not None
            name, address = prepared.task.maker[:2]
        origin = with_pick(Origin.new(name, address, prepared.settings), prepared)
        _require_apart(out, prepared.settings.from_run)
        with contextlib.closing(
            Session(source, prepared, origin, teacher, callback, progress, split=split)
        ) as session:
            stem = f"{name}-{prepared.algorithm.name}"
            folder = RunFolder(out) if out else RunFolder.unused(stem)
            with folder.locked():
                folder.require_free()
                folder.start(origin)
                try:
                    return session.finish(folder)
                except AnyprefError:
                    _withdraw(folder, made_up=not out)
                    raise


def _require_apart(out: str | Path | None, earlier: str | None) -> None:
    if out and earlier and Path(out).expanduser().resolve().is_relative_to(earlier):
        raise AnyprefError(f"Training further leaves {earlier} as it is. Pick another --out.")


def _withdraw(folder: RunFolder, made_up: bool) -> None:
    """A run that failed before it saved anything leaves its folder free for the next try.

    A folder whose name was `made_up` for it holds nothing else, and is removed.
    """
    runs = folder.runs()
    if any(run.checkpoint.exists() for run in runs):
        return
    folder.settings.unlink()
    for each in [folder] if made_up else [run for run in runs if run is not folder]:
        shutil.rmtree(each.path, ignore_errors=True)
