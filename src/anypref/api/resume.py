"""Take up a stopped run."""

from pathlib import Path
from typing import Any

from anypref.api.session import Callback, agents_of, from_log, session
from anypref.api.tasks import reopen
from anypref.api.teachers import TeacherSource, find_teacher
from anypref.envs.source import Source
from anypref.logs import is_log
from anypref.store.folder import RunFolder
from anypref.training.online import OnlineSetup
from anypref.training.runtime import use_compilation_cache
from anypref.training.signals import Signals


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
            return agents_of(folder)
        signals = Signals()
        use_compilation_cache()
        if is_log(log := source or origin.source or ""):
            setup = from_log(log, origin.settings)
        else:
            task, settings = reopen(folder, source), origin.settings
            policy = find_teacher(teacher, task, settings)
            setup = OnlineSetup(task, settings, signals.stopping, policy)
        with session(setup, signals, callback, progress) as execute:
            return execute(folder, origin)
