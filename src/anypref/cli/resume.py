"""anypref resume"""

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean
from anypref.cli.results import show


def resume(
    run: options.Run,
    /,
    *,
    env: options.Env = None,
    teacher: options.Teacher = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Finish a stopped run from its last checkpoint.

    A Gymnasium environment restarts the episode that was under way. A built-in one goes on
    exactly where it was.
    """
    from anypref.api.resume import resume

    with keep_stdout_clean():
        resume(run, source=env, teacher=teacher, progress=not quiet)
    show(run, json)
