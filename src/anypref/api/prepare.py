"""Open a task, and settle the algorithm and its settings for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from anypref.algorithms.algorithm import Algorithm, Facts
from anypref.algorithms.auto import TABLE, Pick, pick
from anypref.algorithms.registry import AUTO, find_algorithm
from anypref.algorithms.resolve import settings_for
from anypref.config.resolve import BUDGETS, Layer, flatten, merge, resolve
from anypref.config.schema import Settings
from anypref.derived import read_definitions
from anypref.envs.catalog import name_for_presets
from anypref.envs.objectives import learned_spec, refuse_negated_costs
from anypref.envs.pilot import fly
from anypref.envs.source import Source, find
from anypref.envs.task import Task, open_task
from anypref.errors import AnyprefError
from anypref.evaluation.budget import FEWEST_EPISODES, require_measurable
from anypref.evaluation.simulator import episode_cap
from anypref.machine import usable_cores


class Prepared(NamedTuple):
    task: Task | None  # None for a log
    algorithm: Algorithm
    settings: Settings
    pick: Pick | None = None  # if `auto` chose the algorithm
    pilot_steps: int = 0
    spare: "Prepared | None" = None  # the network that `auto` hands over to, if a table won't do


def settle(
    layers: Sequence[Mapping[str, Any]],
    file: Layer | None = None,
    facts: Facts | None = None,
    tables: bool = True,
) -> Prepared:
    """The algorithm and its settings, as far as `facts` decide them."""
    given, file, facts = merge(*map(flatten, layers)), file or {}, facts or Facts()
    source, picked = (file | given).get("algorithm", AUTO), None
    if isinstance(source, str) and source == AUTO:
        picked = pick(_with_budget(facts, file, given), given, file, tables)
        source, file = picked.algorithm, merge(picked.settings, file)
    found = find_algorithm(source)
    settings = settings_for(found, given, file, _with_budget(facts, file, given))
    return Prepared(None, found.algorithm, settings, picked)


def _with_budget(facts: Facts, *layers: Layer) -> Facts:
    given = resolve({key: value for key, value in merge(*layers).items() if key in BUDGETS})
    return replace(facts, steps=given.steps, episodes=given.episodes, minutes=given.minutes)


def prepare_run(
    source: Source, layers: Sequence[Mapping[str, Any]], file: Layer | None = None
) -> Prepared:
    """Settings resolve twice: a preset can give the task arguments, and defaults depend on it."""
    given, maker = merge(*map(flatten, layers)), find(source)
    chosen = merge(file or {}, given)
    functions = read_definitions(chosen.get("derive"))[1]
    if not isinstance(named := chosen.get("algorithm", AUTO), str) or named != AUTO:
        given["algorithm"] = find_algorithm(named)  # once, as it may run a file
    settings = settle([given], file, Facts(name=name_for_presets(source), logged=False)).settings
    task = open_task(maker, settings)
    task.functions = functions
    pilot = cache(partial(fly, task))
    if task.spec.costs:
        refuse_negated_costs(task, pilot())
    facts = facts_of(task, getattr(settings, "shaping", 1), pilot)
    facts = replace(facts, derived=bool(settings.derive))
    given |= flatten({"env_args": task.saved_args})
    if learned_spec(task, settings).memory:
        require_totals(task, pilot(), settings.gamma if "gamma" in chosen else 1)
        given["gamma"] = 1.0
    elif "gamma" not in chosen and not (task.standard or settings.preset in ("paper", "author")):
        given["gamma"] = 1.0 if pilot().fixed_length else settings.gamma
    if task.exclusive:
        given.setdefault("copies", 1)
    prepared = settle([given], file, facts)
    if (steps := settings.steps) and steps < (task.limit or steps + 1) and not task.standard:
        _require_an_episode(task, steps, pilot())
    cap = episode_cap(task, settings)
    if (limit := settings.evaluation.steps) and limit < FEWEST_EPISODES * cap:
        require_measurable(settings, min(pilot().lengths.min(), cap))
    if prepared.pick and prepared.pick.algorithm == TABLE:
        spare = settle([given], file, facts, tables=False)
        prepared = prepared._replace(spare=spare if spare.settings.algorithm != TABLE else None)
    played = pilot().steps if pilot.cache_info().currsize else 0
    return prepared._replace(task=task, pilot_steps=played)


def facts_of(task: Task, shaping: float = 1, pilot: Any = None) -> Facts:
    return Facts(
        name=task.name_for_presets,
        spec=task.spec,
        logged=False,
        continuous=task.spec.actions.continuous,
        limit=task.limit,
        shaped=task.potential is not None and bool(shaping),
        most_copies=1 if task.exclusive else None,
        useful_copies=usable_cores() if task.placement.where == "cores" else 1,
        task_steps=task.offers("default_steps"),
        step_seconds=task.step_seconds,
        pilot=pilot,
    )


def require_totals(task: Task, pilot: Any, gamma: float) -> None:
    """A policy that works towards an episode's totals needs γ 1, and episodes that end."""
    if gamma < 1:
        raise AnyprefError(
            f"--derive and --pareto are of an episode's plain totals, so they need γ 1, not "
            f"{gamma:g}. Leave gamma unset."
        )
    if task.limit is None and pilot.cut and not pilot.terminated.any():
        raise AnyprefError(
            f"The episodes of {task.maker.name} did not end, so they have no totals to work "
            "towards. Give the task a limit: max_episode_steps in `learn`, or a TimeLimit wrapper."
        )


def _require_an_episode(task: Task, steps: int, pilot: Any) -> None:
    """Refuse a budget that is shorter than one episode, unless the episodes never end."""
    if (shortest := int(pilot.lengths.min())) > steps and not pilot.cut:
        raise AnyprefError(
            f"A budget of {steps:,} steps is less than one episode of {task.maker.name}, which "
            f"took {shortest:,}. Give more --steps, or shorter episodes with max_episode_steps."
        )
