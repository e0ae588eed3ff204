"""Run a saved agent in its environment."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from anypref.agent.choice import Choice
from anypref.agent.selection import Rule
from anypref.api.runs import load
from anypref.api.tasks import environment
from anypref.envs.host import HostBatch, seeded_globals
from anypref.envs.source import Source
from anypref.errors import AnyprefError
from anypref.evaluation.film import Film
from anypref.evaluation.play import play
from anypref.evaluation.simulator import episode_cap
from anypref.evaluation.trials import draw_seeds
from anypref.front.weights import Weights, read_weights


def run(
    path: str | Path,
    weights: Weights | Choice,
    *,
    importance: bool = False,
    episodes: int = 1,
    seed: int = 0,
    selection: Rule | None = None,
    source: Source | None = None,
    env_args: Mapping[str, Any] | None = None,
    render: str | Path | None = None,
) -> dict[str, Any]:
    """Play episodes under `weights` or a choice, and return their results as JSON-ready data.

    `render` names a GIF of the first episode.
    """
    agent = load(path, selection)
    names, public = agent.objectives, None
    if episodes < 1 or seed < 0:
        raise AnyprefError("Give at least 1 episode, and a seed that is not negative.")
    rng = np.random.default_rng([seed, 3])
    seeds = draw_seeds(rng, episodes)
    if isinstance(weights, Choice):
        agent.require_own(weights)
        policies = [weights.draw(rng).policy for _ in seeds]
    else:
        public = agent.from_importance(weights) if importance else read_weights(weights, names)
        policies = [agent.select(public)] * episodes
    task, settings = environment(agent, source, env_args)
    cap = episode_cap(task, settings)
    film = None if render is None else Film(task, render)
    envs = HostBatch((film or task).make, task.spec, task.from_info, 1, cap, "evaluation")
    with contextlib.closing(envs), seeded_globals(seed):
        watch = film.watch if film else None
        played = [play(agent.model, policies[0], envs, seeds[0], agent.gamma, watch)]
        rendering = film.save() if film else None
        for policy, one in zip(policies[1:], seeds[1:], strict=True):
            played.append(play(agent.model, policy, envs, one, agent.gamma))

    def named(values: np.ndarray) -> dict[str, float]:
        return dict(zip(names, values.tolist(), strict=True))

    returns = np.array([episode.returns for episode in played])
    capped = [cap != task.limit and e.length == cap and not e.terminated for e in played]
    return {
        "gamma": agent.gamma,
        "selection": "choice" if public is None else agent.selection,
        "weights": None if public is None else named(public),
        "returns": named(returns.mean(axis=0)),
        "stderr": named((returns - returns[0]).std(axis=0) / np.sqrt(max(episodes - 1, 1))),
        "undiscounted": named(np.mean([episode.totals for episode in played], axis=0)),
        "utility": None if public is None else float(returns.mean(axis=0) @ public),
        "episode_cap": cap,
        "capped_episodes": sum(capped),
        "render": rendering,
        "episodes": [
            {"returns": named(e.returns), "length": e.length, "terminated": e.terminated}
            for e in played
        ],
    }
