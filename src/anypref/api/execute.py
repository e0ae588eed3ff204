"""Run a saved agent in its environment."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from anypref.agent.agent import MAX_EPISODES, Agent
from anypref.agent.choice import Choice
from anypref.agent.selection import Rule
from anypref.api.runs import load
from anypref.api.tasks import environment
from anypref.derived import FUNCTION, Derivation, derived_spec, sources
from anypref.envs.host import seeded_globals
from anypref.envs.source import Source
from anypref.envs.task import Task
from anypref.errors import AnyprefError
from anypref.evaluation.film import Film
from anypref.evaluation.rollout import by_model, transitions
from anypref.evaluation.simulator import episode_cap
from anypref.evaluation.trials import draw_seeds
from anypref.front.intervals import Estimate, mean_interval
from anypref.front.weights import Weights, read_weights
from anypref.spec import Spec

# Without a time limit, an episode that outlasts either of these is taken to be endless.
LONGEST_EPISODE = 100_000
LONGEST_SECONDS = 600


class _Episode(NamedTuple):
    returns: np.ndarray  # [M], of the task's own objectives
    totals: np.ndarray
    length: int
    terminated: bool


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
    if not 1 <= episodes <= MAX_EPISODES or seed < 0:
        raise AnyprefError(f"Give 1 to {MAX_EPISODES:,} episodes, and a seed that is not negative.")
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
    played: list[_Episode] = []
    cut, rendering = 0, None
    with contextlib.closing(envs), seeded_globals(seed):
        for policy, one in zip(policies, seeds, strict=True):
            act = by_model(policy.model or agent.model, policy.condition[None])
            filmed = None if played else film
            rewards = []
            for step in transitions(envs, filmed.filming(act) if filmed else act, one):
                rewards.append(step.outcome.reward[0])
            terminated = bool(step.outcome.terminated[0])
            if filmed:
                rendering = filmed.save()
            if not (task.limit or terminated) and len(rewards) == envs.limit:
                # It seems never to end. So this and later episodes stop where evaluation's do.
                envs.limit, cut, rewards = cap, cut + 1, rewards[:cap]
            returns = agent.gamma ** np.arange(len(rewards)) @ np.array(rewards)
            played.append(_Episode(returns, np.sum(rewards, axis=0), len(rewards), terminated))

    returns = np.array([episode.returns for episode in played])
    totals = np.array([episode.totals for episode in played])
    shown = _shown(agent, weights if isinstance(weights, Choice) else None)
    if shown.memory:
        derivation = Derivation(shown)
        totals = derivation.of_episodes(totals)
        returns = derivation.beside(totals, returns)
    known = public is not None and shown.objectives == names
    utility = float(returns.mean(axis=0) @ public) if known else None
    returns, totals = returns * shown.signs + 0.0, totals * shown.signs + 0.0

    def named(values: np.ndarray) -> dict[str, Any]:
        return dict(zip(shown.objectives, values.tolist(), strict=True))

    def interval(samples: np.ndarray) -> dict[str, Any] | None:
        return named(np.transpose(mean_interval(samples))) if episodes > 1 else None

    return {
        "gamma": agent.gamma,
        "selection": "choice" if public is None else agent.selection,
        "weights": None if public is None else dict(zip(names, public.tolist(), strict=True)),
        "minimise": list(shown.costs),
        "units": agent.spec.base.units | agent.spec.units,
        "returns": named(returns.mean(axis=0)),
        "stderr": named(Estimate.of(returns).stderr),
        "returns_interval": interval(returns),
        "undiscounted": named(totals.mean(axis=0)),
        "undiscounted_stderr": named(Estimate.of(totals).stderr),
        "undiscounted_interval": interval(totals),
        "utility": utility,
        "episode_cap": envs.limit,
        "capped_episodes": cut,
        "render": rendering,
        "episodes": [
            {
                "returns": named(own_returns),
                "undiscounted": named(own_totals),
                "length": episode.length,
                "terminated": episode.terminated,
            }
            for episode, own_returns, own_totals in zip(played, returns, totals, strict=True)
        ],
    }


def _shown(agent: Agent, choice: Choice | None) -> Spec:
    """The agent's objectives and a choice's derived ones, except those of Python functions."""
    spec, added = agent.spec, {} if choice is None else choice.basis.get("derive", {})
    added = {name: text for name, text in added.items() if not text.startswith("cvar(")}
    definitions = (spec.memory.definitions if spec.memory else {}) | added
    if not definitions:
        return spec.base
    own, opaque = spec.base.objectives, {n for n, text in definitions.items() if text == FUNCTION}
    names = [n for n in (*spec.objectives, *added) if not sources([n], definitions, own) & opaque]
    return derived_spec(spec.base, definitions, names or own, (choice or spec).costs)


def _affordable_steps(task: Task) -> int:
    return min(LONGEST_EPISODE, int(LONGEST_SECONDS / max(task.step_seconds, 1e-9)))
