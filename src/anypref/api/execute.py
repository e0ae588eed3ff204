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
from anypref.envs.host import seeded_globals
from anypref.envs.source import Source
from anypref.envs.task import Task
from anypref.errors import AnyprefError
from anypref.evaluation.film import Film
from anypref.evaluation.play import Played, play
from anypref.evaluation.simulator import episode_cap
from anypref.evaluation.trials import draw_seeds
from anypref.front.intervals import Estimate, mean_interval
from anypref.front.weights import Weights, read_weights

# Without a time limit, an episode that outlasts either of these is taken to be endless.
LONGEST_EPISODE = 100_000
LONGEST_SECONDS = 600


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
    film = None if render is None else Film(task, render)
    cap = episode_cap(task, settings)
    longest = task.limit or settings.evaluation.max_steps or max(cap, _affordable_steps(task))
    envs = film.batch(longest) if film else task.host_batch(1, longest, "evaluation")
    played: list[Played] = []
    cut, rendering = 0, None
    with contextlib.closing(envs), seeded_globals(seed):
        for policy, one in zip(policies, seeds, strict=True):
            watch = film.watch if film and not played else None
            episode = play(agent.model, policy, envs, one, watch)
            if film and not played:
                rendering = film.save()
            if not (task.limit or episode.terminated) and len(episode.rewards) == envs.limit:
                # It seems never to end. So this and later episodes stop where evaluation's do.
                envs.limit, cut = cap, cut + 1
                episode = episode._replace(rewards=episode.rewards[:cap])
            played.append(episode)

    def named(values: np.ndarray) -> dict[str, Any]:
        return dict(zip(names, values.tolist(), strict=True))

    def interval(samples: np.ndarray) -> dict[str, Any] | None:
        return named(np.transpose(mean_interval(samples))) if episodes > 1 else None

    returns = np.array([episode.returns(agent.gamma) for episode in played])
    totals = np.array([episode.rewards.sum(axis=0) for episode in played])
    return {
        "gamma": agent.gamma,
        "selection": "choice" if public is None else agent.selection,
        "weights": None if public is None else named(public),
        "returns": named(returns.mean(axis=0)),
        "stderr": named(Estimate.of(returns).stderr),
        "returns_interval": interval(returns),
        "undiscounted": named(totals.mean(axis=0)),
        "undiscounted_stderr": named(Estimate.of(totals).stderr),
        "undiscounted_interval": interval(totals),
        "utility": None if public is None else float(returns.mean(axis=0) @ public),
        "episode_cap": envs.limit,
        "capped_episodes": cut,
        "render": rendering,
        "episodes": [
            {
                "returns": named(own_returns),
                "undiscounted": named(own_totals),
                "length": len(episode.rewards),
                "terminated": episode.terminated,
            }
            for episode, own_returns, own_totals in zip(played, returns, totals, strict=True)
        ],
    }


def _affordable_steps(task: Task) -> int:
    return min(LONGEST_EPISODE, int(LONGEST_SECONDS / max(task.step_seconds, 1e-9)))
