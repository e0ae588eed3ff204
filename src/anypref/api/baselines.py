"""Play users' rules on the same episodes as a run's policies."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from anypref.agent.agent import Agent
from anypref.api.words import Translation
from anypref.components.threads import one_blas_thread
from anypref.config.schema import Settings
from anypref.derived import derivation_of
from anypref.envs.describe import describe_actions
from anypref.envs.host import seeded_globals
from anypref.envs.source import load_name
from anypref.envs.task import Task
from anypref.errors import AnyprefError
from anypref.evaluation.recorder import sample_count
from anypref.evaluation.rollout import Player
from anypref.evaluation.rules import by_rule
from anypref.evaluation.showcase import Showcase
from anypref.evaluation.simulator import Simulator
from anypref.report.data import RunData
from anypref.spec import Spec

Rule: TypeAlias = str | Path | Callable[..., Any]
Rules: TypeAlias = Rule | Sequence[Rule] | Mapping[str, Rule]

STEPS = 100_000  # for all policies together, unless that leaves them under FEWEST episodes each
FEWEST, MOST, STEADY = 8, 256, 16


def find_rules(given: Rules | None) -> dict[str, Callable[..., Any]]:
    """Each under its function's name. Where two share one, the later ones are numbered."""
    pairs: list[tuple[Any, Any]]
    if isinstance(given, Mapping):
        pairs = [*given.items()]
    else:
        many = isinstance(given, Sequence) and not isinstance(given, str)
        pairs = [(None, one) for one in (given if many else [given] * (given is not None))]  # type: ignore[union-attr]
    rules: dict[str, Callable[..., Any]] = {}
    for name, rule in pairs:
        if isinstance(rule, str | Path):
            file, _, function = str(rule).rpartition(":")
            if not file.endswith(".py"):
                raise AnyprefError(f"Give a baseline as file.py:function, not {str(rule)!r}.")
            name, rule = name or function, load_name(Path(file).expanduser().resolve(), function)
        if not callable(rule):
            raise AnyprefError(f"A baseline is a function of an observation, not {rule!r:.80}.")
        named = getattr(rule, "func", rule)  # a partial's
        name = stem = str(name or getattr(named, "__name__", type(named).__name__))
        while name in rules:
            name = f"{stem} ({sum(other.startswith(stem) for other in rules) + 1})"
        rules[name] = rule
    return rules


def replay(
    run: RunData,
    agent: Agent,
    task: Task,
    settings: Settings,
    rules: Mapping[str, Callable[..., Any]],
    episodes: int | None,
) -> RunData:
    """The run with all its policies, the best constant actions and `rules` on fresh episodes."""
    # A rule needs the Gymnasium interface, whose seeds give other episodes than the compiled one.
    task, table = dataclasses.replace(task, pure=None), run.table
    derivation = derivation_of(agent.spec, task.functions)
    lengths = run.episodes[len(run.episodes) // 2 :, 1]
    length = lengths.mean() if len(lengths) else run.metrics["evaluation"].get("longest_episode")
    with one_blas_thread(), seeded_globals(0):
        with contextlib.closing(Simulator(task, settings)) as simulator:
            length = length or simulator.cap
            most = MOST if sample_count(table) > 1 else STEADY
            players = len(rules) + (len(table) if most == MOST else 0) + 4
            episodes = episodes or int(np.clip(STEPS / length / players, FEWEST, most))
            player = Player(simulator.batch, task.spec, settings.gamma, simulator.cap, derivation)
            showcase = Showcase(player, agent.model, table, length, task)
            showcase.afresh(episodes)
        own = _own_terms(task) if "log" in run.metrics else task
        with contextlib.closing(own.host_batch(1, simulator.batch.limit, "baseline")) as envs:
            if acts := {name: by_rule(name, rule, envs) for name, rule in rules.items()}:
                player = dataclasses.replace(player, batch=envs, spec=own.spec)
                showcase.add_rules(player, acts, episodes)
    evaluation = run.metrics["evaluation"] | {"baseline_steps": simulator.steps + envs.steps}
    metrics = run.metrics | {"constants": showcase.constants, "evaluation": evaluation}
    return dataclasses.replace(run, metrics=metrics, playback=showcase.playback)


def _own_terms(task: Task) -> Task:
    """An agent from a log can have words for numbers, and fewer actions than the environment."""
    spec, recipe = task.spec, task.recipe
    if isinstance(translation := recipe.make, Translation):
        spec, recipe = translation.spec, recipe._replace(make=translation.make)
    actions = describe_actions(task.offers("single_action_space") or task.offers("action_space"))
    names = spec.model_dump(include={"objectives", "costs", "units"})
    spec = Spec(observations=spec.observations, actions=actions, **names)
    return dataclasses.replace(task, spec=spec, recipe=recipe)
