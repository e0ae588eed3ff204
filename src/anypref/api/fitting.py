"""Check that an agent can act in a task other than the one that it learned on."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from anypref.agent.agent import Agent
from anypref.api.words import (
    Numbers,
    Translation,
    declared_numbers,
    numbered_actions,
    translated,
    words_of,
)
from anypref.config.schema import Settings
from anypref.envs.objectives import refuse_negated_costs
from anypref.envs.pilot import fly
from anypref.envs.rewards import plain_name
from anypref.envs.source import Source, find
from anypref.envs.task import Task, open_task
from anypref.errors import AnyprefError
from anypref.spaces import ActionSpace, Field, ObservationSpace
from anypref.spec import Spec


def open_for(agent: Agent, source: Source, settings: Settings) -> Task:
    """A task other than the one that `agent` learned on, under that task's own objective names."""
    maker, keys = find(source), agent.spec.base.objectives
    settings = settings.model_copy(update={"minimise": (), "objective_units": {}, "derive": ()})
    named = tuple(map(plain_name, settings.objectives or ())) == keys
    try:
        task = open_task(maker, settings.model_copy(update={"objectives": None}))
    except AnyprefError:  # a scalar reward
        task = None
    if task is None or (named and len(task.spec.objectives) != len(keys)):
        # The objectives are keys of `info`, and the run's settings say which of them are totals.
        update = {} if named else {"objectives": keys}
        task = open_task(maker, settings.model_copy(update=update))
    matched = fitted(agent, task, translating=True)
    if min(matched.signs or [1]) < 0:
        refuse_negated_costs(matched, fly(matched))
    return matched


def fitted(agent: Agent, task: Task, translating: bool = False) -> Task:
    """`task` as the agent knows it, if the agent can act in it.

    Objectives and the parts of an observation are matched by name, in any order and letter case.
    Objectives with other names, such as numbers, are matched by place. With `translating`, an
    agent whose log had words for categories may play the task, though it can't train there.
    """
    if isinstance(task.recipe.make, Translation):
        return task
    ours, theirs = agent.spec.base, task.spec

    def refuse(what: str, own: str, other: str, hint: str = "") -> AnyprefError:
        return AnyprefError(
            f"The agent's {what} ({own}) are not those of {task.maker.name} ({other}).{hint}"
        )

    if words_of(ours) and not translating:
        raise AnyprefError(
            f"The agent learned from a log with words, so it can only be measured and run in "
            f"{task.maker.name}. Write the log with the environment's numbers, and learn again."
        )
    if (order := match_objectives(ours.objectives, theirs.objectives)) is None:
        raise refuse("objectives", ", ".join(ours.objectives), ", ".join(theirs.objectives))
    if (fields := _match_fields(ours.observations, theirs.observations)) is None:
        unnamed = _is_flat(ours.observations) and ours.observations.size == theirs.observations.size
        hint = (
            " Its numbers have no names to match. Name a log's columns as those parts are named, "
            "or wrap the environment so that it gives one vector in the agent's order."
        )
        layouts = _layout(ours.observations), _layout(theirs.observations)
        raise refuse("observations", *layouts, hint * unnamed)
    # A log may never show the first or last actions, so its agent can have fewer.
    numbers = declared_numbers(ours, task)
    known, offered = (_choices(spec.actions, numbers) for spec in (ours, theirs))
    if not ({*known} <= {*offered} or _within(ours.actions, theirs.actions)):
        raise refuse("actions", *(" to ".join({x[0]: 0, x[-1]: 0}) for x in (known, offered)))
    costs = [
        theirs.objectives[place] for place, sign in zip(order, ours.signs, strict=True) if sign < 0
    ]
    task = task.rewired(order, costs)
    observations = ObservationSpace(fields=fields)
    actions = theirs.actions if numbers and not ours.actions.continuous else ours.actions
    if actions.continuous:  # a log's one column fits a box of shape (1,)
        actions = actions.model_copy(
            update={"shape": theirs.actions.shape, "dtype": theirs.actions.dtype}
        )
    names = ours.model_dump(include={"objectives", "costs", "units"})
    task = dataclasses.replace(task, spec=Spec(observations=observations, actions=actions, **names))
    if not numbers:
        return task
    return translated(
        task, ours, numbers, None if actions.continuous else [*map(offered.index, known)]
    )


def _places(ours: Sequence[str], theirs: Sequence[str]) -> list[int | None]:
    """Where each of our names is among theirs: as it is or, failing that, in any spelling."""

    def plain(name: str) -> str:
        return re.sub(r"[\s_-]", "", name.casefold())

    def place(name: str) -> int | None:
        alike = [index for index, other in enumerate(theirs) if plain(other) == plain(name)]
        return theirs.index(name) if name in theirs else alike[0] if len(alike) == 1 else None

    return [place(name) for name in ours]


def match_objectives(ours: Sequence[str], theirs: Sequence[str]) -> list[int] | None:
    """The index among `theirs` of each of `ours`, or None if they are other objectives."""
    places = _places(ours, theirs)
    if len(ours) != len(theirs):
        return None
    if set(places) == set(range(len(ours))):
        return [place or 0 for place in places]
    in_place = all(place in (None, index) for index, place in enumerate(places))
    return list(range(len(ours))) if in_place else None


def _is_flat(space: ObservationSpace) -> bool:
    return not any(field.path for field in space.fields)


def _match_fields(ours: ObservationSpace, theirs: ObservationSpace) -> tuple[Field, ...] | None:
    """Their fields in our order, each to be read as the agent learned to read it."""
    if _is_flat(ours) and not _is_flat(theirs):
        # One vector fits the parts of a Tuple, which have an order. Those of a Dict have names.
        named = any(isinstance(key, str) for field in theirs.fields for key in field.path)
        shapes = [[field.image_shape for field in s.image_fields] for s in (ours, theirs)]
        fits = ours.size == theirs.size and shapes[0] == shapes[1]
        return theirs.fields if fits and not (named and len(theirs.fields) > 1) else None
    places = _places(*([field.name for field in space.fields] for space in (ours, theirs)))
    if len(places) != len(theirs.fields) or set(places) != set(range(len(places))):
        return None
    fields = []
    for own, place in zip(ours.fields, places, strict=True):
        other = theirs.fields[place or 0]
        images = [field.image_shape for field in (own, other) if field.kind == "image"]
        reshaped = own.size == other.size and min(len(own.shape), len(other.shape)) <= 1
        if len(images) == 1 and own.shape == other.shape:
            other = own.model_copy(update={"path": other.path})
        elif images[:1] != images[1:] or not (images or own.shape == other.shape or reshaped):
            return None
        fields.append(other)
    return tuple(fields)


def _within(ours: ActionSpace, theirs: ActionSpace) -> bool:
    """Whether continuous actions stay inside the others' bounds, as a log's do."""
    if not (ours.continuous and theirs.continuous and len(ours.low) == len(theirs.low)):
        return False
    low, high, least, most = np.array([ours.low, ours.high, theirs.low, theirs.high], np.float32)
    return bool((low >= least).all() and (high <= most).all())


def _choices(actions: ActionSpace, numbers: Numbers) -> list[str]:
    if actions.continuous:
        return [f"real numbers of shape {actions.shape} from {actions.low} to {actions.high}"]
    return numbered_actions(actions, numbers)


def _layout(space: ObservationSpace) -> str:
    images = [f"an image of {field.image_shape}" for field in space.image_fields]
    parts = [f"{field.name} {field.shape}" for field in space.vector_fields]
    return ", ".join([*parts, *images])
