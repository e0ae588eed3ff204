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

# The default number of episodes fits these steps, for all the policies and CONSTANTS constant
# actions together, and RULE_STEPS for each rule.
STEPS, COMPILED_STEPS, RULE_STEPS, CONSTANTS = 100_000, 1_000_000, 20_000, 4
FEWEST, MOST, MOST_DETERMINISTIC = 8, 256, 16  # episodes, whatever they cost


def find_rules(given: Rules | None) -> dict[str, Callable[..., Any]]:
    """Each under its function's name. Where two share one, the later ones are numbered."""
    pairs: list[tuple[Any, Any]]
    if isinstance(given, Mapping):
        pairs = [*given.items()]
    elif isinstance(given, Sequence) and not isinstance(given, str):
        pairs = [(None, one) for one in given]
    else:
        pairs = [] if given is None else [(None, given)]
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
    table, logged = run.table, "log" in run.metrics
    if task.pure is not None and (logged or task.spec.observations.image_fields):
        # Only its Gymnasium interface has a rule's observations and actions. Each copy compiles.
        task = dataclasses.replace(task, pure=None)
        evaluation = settings.evaluation.model_copy(update={"copies": 1})
        settings = settings.model_copy(update={"evaluation": evaluation})
    derivation = derivation_of(agent.spec, task.functions)
    with one_blas_thread(), seeded_globals(0), contextlib.ExitStack() as stack:
        simulator = stack.enter_context(contextlib.closing(Simulator(task, settings)))
        lengths = run.episodes[len(run.episodes) // 2 :, 1]
        longest = run.metrics["evaluation"].get("longest_episode") or simulator.cap
        length = lengths.mean() if len(lengths) else longest
        if episodes is None:
            steps = STEPS if task.pure is None else COMPILED_STEPS
            affordable = min(steps / (len(table) + CONSTANTS), RULE_STEPS) / length
            most = MOST if sample_count(table) > 1 else MOST_DETERMINISTIC
            episodes = int(np.clip(affordable, FEWEST, most))
        player = Player(simulator.batch, task.spec, settings.gamma, simulator.cap, derivation)
        showcase = Showcase(player, agent.model, table, length, task)
        showcase.afresh(episodes)
        player, spent = dataclasses.replace(player, num_envs=1), 0
        if logged:
            simulator.close()
            own, spent = _untranslated(task), simulator.steps
            envs = own.host_batch(1, simulator.batch.limit, "evaluation")
            stack.callback(envs.close)
            player = dataclasses.replace(player, batch=envs, spec=own.spec)
        if acts := {name: by_rule(name, rule, player) for name, rule in rules.items()}:
            showcase.add_rules(player, acts, episodes)
    counted = run.metrics["evaluation"] | {"baseline_steps": spent + player.batch.steps}
    metrics = run.metrics | {"constants": showcase.constants, "evaluation": counted}
    return dataclasses.replace(run, metrics=metrics, playback=showcase.playback)


def _untranslated(task: Task) -> Task:
    """The task with the environment's own observations and actions, which a rule expects.

    An agent from a log can have words for numbers, and fewer actions than the environment.
    """
    spec, recipe = task.spec, task.recipe
    if isinstance(translation := recipe.make, Translation):
        spec, recipe = translation.spec, recipe._replace(make=translation.make)
    actions = describe_actions(task.offers("single_action_space") or task.offers("action_space"))
    names = spec.model_dump(include={"objectives", "costs", "units"})
    spec = Spec(observations=spec.observations, actions=actions, **names)
    return dataclasses.replace(task, spec=spec, recipe=recipe)
