"""Open an environment for a saved run or agent."""

from collections.abc import Mapping
from typing import Any

from anypref.agent.agent import Agent
from anypref.agent.files import load_agent
from anypref.api.fitting import fitted, open_for
from anypref.config.resolve import resolve
from anypref.config.schema import Settings
from anypref.envs.source import Source, find
from anypref.envs.task import Task, open_task
from anypref.errors import AnyprefError
from anypref.store.files import read_json
from anypref.store.folder import RunFolder


def reopen(
    folder: RunFolder, source: Source | None = None, env_args: Mapping[str, Any] | None = None
) -> Task:
    """The run's own task or, given `source`, that one with the run's arguments for it."""
    origin = folder.origin()
    metrics = read_json(folder.metrics) if folder.finished else {}
    from_log = "log" in metrics or metrics.get("front", {}).get("label") == "predicted"
    recorded = {"source": None if from_log else origin.source, "env_args": origin.settings.env_args}
    own = metrics.get("task", recorded)  # where `analyse --env` measured it, if it has
    source = own["source"] if source is None else source
    if source is None and from_log and "task" not in metrics:
        raise AnyprefError(
            f"The run in {folder.path} learned from a log ({origin.name}), which is not an "
            "environment. Give one, with --env SOURCE or as an argument."
        )
    if source is None:
        what = "was measured on" if "task" in metrics else "learned on"
        raise AnyprefError(
            f"The run in {folder.path} {what} a Python object "
            f"({metrics.get('source', origin.name)}), which its folder cannot hold. Give the "
            "environment again, with --env SOURCE or as an argument."
        )
    settings = origin.settings.model_copy(
        update={"env_args": own["env_args"] | {**(env_args or {})}}
    )
    if from_log:
        return open_for(load_agent(folder.path), source, settings)
    return open_task(find(source), settings)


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
    settings = resolve({"gamma": agent.gamma}).model_copy(update={"env_args": {**(env_args or {})}})
    return open_for(agent, source, settings), settings
