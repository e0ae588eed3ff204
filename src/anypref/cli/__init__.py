"""The command line. Commands import their work when they run, so `--help` starts at once."""

import os
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Group, Parameter

from anypref.cli import (
    algorithms,
    analyse,
    chat,
    choose,
    collect,
    config,
    elicit,
    envs,
    export,
    learn,
    plan,
    resume,
    run,
    sweep,
)
from anypref.errors import AnyprefError, Interrupted
from anypref.store.secrets import scrubbed


def _version() -> str:
    import anypref

    return anypref.__version__


app = App(
    name="anypref",
    help="Multi-objective reinforcement learning: learn once, act under any weights.",
    help_format="plaintext",
    version=_version,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_PHASES: dict[str, tuple[Callable[..., None], ...]] = {
    "Learn": (learn.learn, resume.resume, collect.collect, sweep.sweep),
    "Analyse": (analyse.analyse, choose.choose, elicit.elicit, plan.plan),
    "Execute": (run.run, chat.chat, export.export),
    "Discover": (envs.envs, algorithms.algorithms, config.config),
}
for _phase, _commands in _PHASES.items():
    _group = Group.create_ordered(_phase)
    for _command in _commands:
        app.command(_command, group=_group)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for a user's mistake, and 128 + n after signal n."""
    try:
        app(arguments, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except (AnyprefError, CycloptsError) as error:
        words = {"words": list(sys.argv[1:] if arguments is None else arguments)}
        print(f"error: {scrubbed(str(error), words)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print(str(stop) or "Interrupted.", file=sys.stderr)
        return 128 + (stop.signal if isinstance(stop, Interrupted) else signal.SIGINT)
    except BrokenPipeError:  # as in `anypref config | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0
