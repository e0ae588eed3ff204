"""Open the environment of a saved run or agent, running only what this user has named."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from anypref.agent.agent import Agent
from anypref.agent.files import load_agent
from anypref.api.fitting import fitted, open_for
from anypref.config.resolve import read_value
from anypref.config.schema import Settings
from anypref.config.toml import literal
from anypref.envs.catalog import BUILT_IN
from anypref.envs.source import Source, find
from anypref.envs.task import Task, open_task
from anypref.errors import AnyprefError
from anypref.store.files import read_json
from anypref.store.folder import RunFolder
from anypref.store.named import is_code, is_named, not_named
from anypref.store.origin import is_described, record_task, stored_args
from anypref.store.secrets import SECRET, holds_text, lacks_secret, scrubbed

# The built-in tasks. No argument makes one of them import, run or write anything.
_OURS = {*BUILT_IN, *(task.gymnasium_id for task in BUILT_IN.values())}


def reopen(
    folder: RunFolder, source: Source | None = None, env_args: Mapping[str, Any] | None = None
) -> Task:
    """The run's own task or, given `source`, that one with the run's arguments for it."""
    source, env_args = permitted(folder, source, env_args)
    settings = folder.origin().settings.model_copy(update={"env_args": env_args})
    with hiding_secrets(env_args):
        if _from_log(folder.metrics_so_far()):
            task = open_for(load_agent(folder.path), source, settings)
        else:
            task = open_task(find(source), settings)
    record_task(task.maker.address, env_args)
    return task


def permitted(
    folder: RunFolder, source: Source | None, env_args: Mapping[str, Any] | None
) -> tuple[Source, dict[str, Any]]:
    """The source and arguments that `reopen` would open. Nothing is imported."""
    origin, metrics = folder.origin(), folder.metrics_so_far()
    from_log = _from_log(metrics)
    recorded = {"source": None if from_log else origin.source, "env_args": origin.settings.env_args}
    own = metrics.get("task", recorded)  # where `analyse --env` measured it, if it has
    if source is None and own["source"] is None:
        if from_log and "task" not in metrics:
            raise AnyprefError(
                f"The run in {folder.path} learned from a log ({origin.name}), which is not an "
                "environment. Give one, with --env SOURCE or as an argument."
            )
        what = "was measured on" if "task" in metrics else "learned on"
        raise AnyprefError(
            f"The run in {folder.path} {what} a Python object "
            f"({metrics.get('source', origin.name)}), which its folder cannot hold. Give the "
            "environment again, with --env SOURCE or as an argument."
        )
    return own["source"] if source is None else source, arguments(folder, own, source, env_args)


def arguments(
    folder: RunFolder,
    stored: Mapping[str, Any],
    source: Source | None,
    given: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """The arguments of a `stored` task, updated with the `given` ones.

    Stored text can be a path, a module or a command, so it is refused unless this user has named
    it before, as code is. Numbers and booleans need no naming.
    """
    address, given = stored["source"], dict(given or {})
    saved = stored_args(address, stored["env_args"])
    merged, opened = saved | given, address if source is None else source
    if described := [key for key, value in merged.items() if is_described(value)]:
        raise AnyprefError(
            f"A run stores its arguments as JSON, which cannot hold {described[0]!r} "
            f"({merged[described[0]]!r:.100}). Give it again, with --env-arg or `env_args`."
        )
    if isinstance(opened, str) and opened in _OURS:
        return merged
    if not is_named(address, saved):
        text = [key for key, value in saved.items() if key not in given and holds_text(value)]
        unnamed = source is None and is_code(address) and not is_named(address)
        if unnamed or not all(saved[key] == SECRET for key in text):
            what = f"run the code in {address}" if unnamed else f"pass text as {', '.join(text)}"
            raise not_named(what, _command(folder, opened, stored_args(address, merged)))
    if missing := {key: value for key, value in merged.items() if lacks_secret(value)}:
        shown = {key: value for key, value in merged.items() if key in missing or key in given}
        raise AnyprefError(
            f"A run stores no secrets, so {', '.join(missing)} must be given again, with --env-arg "
            f"or `env_args`. Fill in each {SECRET}: "
            f"`{_command(folder, source, stored_args(address, shown))}`."
        )
    return merged


def environment(
    agent: Agent, source: Source | None = None, env_args: Mapping[str, Any] | None = None
) -> tuple[Task, Settings]:
    """A task that `agent` can act in, and the settings to play it with."""
    if agent.path is not None:
        folder = RunFolder(agent.path)
        return fitted(agent, reopen(folder, source, env_args)), folder.origin().settings
    if source is None:
        raise AnyprefError(
            "The agent is not in a run folder, so it has no environment. Give one, with --env "
            "SOURCE or as an argument."
        )
    settings = Settings(gamma=agent.gamma, env_args={**(env_args or {})})
    with hiding_secrets(settings.env_args):
        return open_for(agent, source, settings), settings


@contextlib.contextmanager
def hiding_secrets(env_args: Mapping[str, Any]) -> Iterator[None]:
    """Take the secrets of `env_args` out of an error, and drop a cause that would show them."""
    try:
        yield
    except AnyprefError as error:
        if (message := scrubbed(str(error), env_args)) == str(error):
            raise
        raise type(error)(message) from None


def _assignments(env_args: Mapping[str, Any]) -> list[str]:
    """The words that give `env_args` on a command line."""
    return [word for key, v in env_args.items() for word in ("--env-arg", f"{key}={_typed(v)}")]


def _from_log(metrics: Mapping[str, Any]) -> bool:
    return "log" in metrics or metrics.get("front", {}).get("label") == "predicted"


def _command(folder: RunFolder, source: Source | None, env_args: Mapping[str, Any]) -> str:
    words = ["--env", str(source)] if isinstance(source, str | Path) else []
    words += _assignments(env_args)
    if not folder.finished:
        return folder.command("resume", *words)
    equal = ",".join("1" for _ in read_json(folder.metrics)["objectives"])
    return folder.command("run", *words, "--weights", equal)


def _typed(value: Any) -> str:
    if isinstance(value, str) and value.isprintable() and read_value(value.strip()) == value:
        return value
    try:
        return literal(value).as_string()
    except (TypeError, ValueError):
        return "none" if value is None else repr(value)
