"""Choose a trade-off with the environment at hand, and keep the choice."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anypref.agent.agent import Agent
from anypref.agent.choice import Choice
from anypref.agent.choosing import choose_from_table
from anypref.agent.request import Request
from anypref.errors import AnyprefError
from anypref.front.goal import UnmetError
from anypref.store.files import write_json
from anypref.store.folder import RunFolder

if TYPE_CHECKING:
    from anypref.envs.source import Source


def choose_by_playing(
    agent: Agent,
    request: Request,
    env: "Source | None",
    env_args: Mapping[str, Any] | None,
    episodes: int | None,
    seed: int,
    training: tuple[dict[str, Any], bool] | None,
) -> Choice:
    """Search and confirm in `env` or the run's own task. Without either, the table decides.

    `training` is the budget of training towards the goal, and whether to show its progress.
    """
    from anypref.api.tasks import environment

    try:
        task, settings = environment(agent, env, env_args)
    except AnyprefError as error:
        if env is not None or env_args or training:
            raise
        return choose_from_table(agent, request, str(error))
    from anypref.api.searching import Searcher

    searcher = Searcher(
        agent, request, task, settings, episodes, seed, env is None and not env_args
    )
    if training:
        from anypref.api.towards import train_and_choose

        return train_and_choose(searcher, *training)
    try:
        choice = searcher.among_own()
    except UnmetError as error:
        if request.goal.discounted and agent.gamma < 1:
            raise
        raise UnmetError(f"{error} Training towards the goal may meet it: add --train.") from None
    if choice.advice and not request.added and _has_whole_front(agent):
        return replace(choice, advice="")
    return choice


def _has_whole_front(agent: Agent) -> bool:
    """Whether the run found its task's whole Pareto front."""
    metrics = RunFolder(agent.path).metrics_so_far() if agent.path else {}
    return bool(metrics.get("training", {}).get("table", {}).get("whole_front"))


def keep(choice: Choice, run: Path) -> Path:
    """Save it in the run's choices/ under a new name, claimed at once so that no one else does."""
    folder = RunFolder(run).inside("choices")
    paths = (folder / f"choice-{count}.json" for count in itertools.count(1))
    path = next(paths)
    try:
        path.parent.mkdir(exist_ok=True)
        while not _claim(path):
            path = next(paths)
    except OSError as error:
        raise AnyprefError(f"Cannot write {path}: {error.strerror}. Give --out FILE.") from error
    try:
        write_json(path, choice.to_dict())
    except AnyprefError:
        path.unlink()
        raise
    return path


def _claim(path: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
