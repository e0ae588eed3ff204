"""anypref resume"""

import sys

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean, printable
from anypref.cli.results import show


def resume(
    run: options.Run,
    /,
    *,
    env: options.Env = None,
    env_arg: options.EnvArgs = None,
    teacher: options.Teacher = None,
    algorithm: str | None = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Finish a stopped run from its last checkpoint.

    A Gymnasium environment restarts the episode that was under way. A built-in one goes on
    exactly where it was.

    Args:
        algorithm: Your own algorithm, as file.py:Name, if it has moved, changed or was an object.
    """
    from anypref.api.resume import resume
    from anypref.config.resolve import read_assignments
    from anypref.store.folder import RunFolder, command

    folder, env_args = RunFolder(run), read_assignments(env_arg or (), "--env-arg")
    finished = all(each.finished for each in folder.runs())
    with keep_stdout_clean():
        resume(
            run,
            source=env,
            env_args=env_args,
            teacher=teacher,
            algorithm=algorithm,
            progress=not quiet,
        )
    if finished:
        message = (
            f"The run in {folder.path} is already finished, so nothing was trained. See its "
            f"results with `{folder.command('analyse')}`, or train further with "
            f"`{command('learn', '--from', folder.runs()[0].path)}`."
        )
        print(printable(message), file=sys.stderr if json else sys.stdout)
    if json or not finished:
        show(run, json)
