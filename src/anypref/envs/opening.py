"""Open a Gymnasium environment: what it is like, and how copies of it can be run."""

import contextlib
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium

from anypref.config.schema import Settings
from anypref.envs import faults
from anypref.envs.catalog import identify, is_adapter, mo_gymnasium_objectives
from anypref.envs.copies import Recipe
from anypref.envs.generators import Streams, Watch
from anypref.envs.instance import Instance, Lent
from anypref.envs.sharing import Placement, is_slow, place
from anypref.envs.source import Maker
from anypref.envs.survey import Survey
from anypref.envs.vector import Variants
from anypref.envs.wrappers import (
    extend_time_limit,
    from_gymnasium,
    layers,
    outermost_active,
    refuse_drifting_wrapper,
    refuse_running_statistics,
    time_limit,
)
from anypref.errors import AnyprefError
from anypref.spec import Spec, check_objectives

EPISODE_CAP = 10_000  # for an environment that declares no limit


class Opened(NamedTuple):
    spec: Spec
    limit: int | None  # its own time limit
    recipe: Recipe
    placement: Placement
    step_seconds: float


@dataclass
class Factory:
    """Makes copies with a run's arguments and time limit."""

    maker: Maker
    env_args: dict[str, Any]
    max_episode_steps: int | None

    def __call__(self, **extra: Any) -> Any:
        env = self.maker.make(**self.env_args | extra)
        extend_time_limit(env, self.max_episode_steps or 0)
        return env


def open_gymnasium(maker: Maker, env: Any, settings: Settings, making: float) -> Opened:
    """`env` is the first that `maker` made, which took `making` seconds."""
    make = Factory(maker, settings.env_args, settings.max_episode_steps)
    given = maker.function.env if isinstance(maker.function, Instance) else None
    lent, copied = env is given, isinstance(maker.function, Instance | Variants)
    try:
        for name in ("observation_space", "action_space"):
            if getattr(env, name, None) is None:
                raise AnyprefError(f"{maker.name} has no {name}.")
        refuse_running_statistics(env)
        own_limit = time_limit(env)
        extend_time_limit(env, settings.max_episode_steps or 0)
        limit = settings.max_episode_steps or own_limit or EPISODE_CAP
        watch = Watch(env, None if copied else [maker.function, settings.env_args])
        survey = Survey(env, settings.objectives, limit)
    finally:
        started = time.perf_counter()
        Streams.release()
        if not lent:
            env.close()
        making += time.perf_counter() - started
    keys = survey.info_keys() if survey.from_info else None
    names = [key.name for key in keys] if keys else _objectives(env, survey, settings.objectives)
    spec = Spec(
        observations=survey.observations, actions=survey.actions, objectives=check_objectives(names)
    )
    variants = len(maker.function.makers) if isinstance(maker.function, Variants) else 1
    recipe = Recipe(make, keys, watch.drawn_from(), survey.overwrites, variants=variants)
    if lent:
        placement = Placement("kept")
    elif _is_standard(env) and (is_adapter(env.unwrapped) or not is_slow(survey)):
        placement = Placement("here")
    else:
        placement = place(recipe, spec, limit, survey, making)
        if placement.exclusive and _is_standard(env):  # the trial only decides about workers
            placement = Placement("here")
    if placement.where == "kept" and not lent:
        refuse_drifting_wrapper(env)
    if placement.exclusive and variants == 1:
        if given is not None:  # its copies would share whatever it has opened
            extend_time_limit(given, settings.max_episode_steps or 0)
            recipe = recipe._replace(make=Lent(given), keep_open=True)
        elif placement.where == "kept":
            recipe = recipe._replace(make=_Kept(make), keep_open=True)
        elif not can_open(make):
            recipe = recipe._replace(make=Lent(env))
    return Opened(spec, own_limit, recipe, placement, survey.usual_seconds())


class _Kept:
    """Gives one instance, which is made when first needed and closed with the task."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make, self.env = make, None

    def __call__(self, **_: Any) -> Any:
        if self.env is None:
            self.env = env = self.make()
            weakref.finalize(self, env.close)
        return self.env


def can_open(make: Callable[[], Any]) -> bool:
    """Not if another instance holds a lock: the user's own, or one whose close() keeps it."""
    try:
        with contextlib.closing(make()) as env:
            env.reset(seed=0)
    except Exception:
        return False
    return True


def _is_standard(env: Any) -> bool:
    """Whether all of it comes from us or the libraries, whose copies are independent."""
    *wrappers, inner = layers(env)
    return all(map(from_gymnasium, wrappers)) and (is_adapter(inner) or identify(env)[0])


def _objectives(env: Any, survey: Survey, names: tuple[str, ...] | None) -> tuple[str, ...]:
    """The objectives' names, checked against the shape of a real reward."""
    shape = survey.shape
    if len(shape) != 1 or (names and shape != (len(names),)):
        raise faults.wrong_shape(shape, names or _declared_names(env))
    if names:
        return names
    names, count = _declared_names(env), shape[0]
    # A wrapper may change the rewards and leave an inner declaration stale. The outermost wins.
    own = outermost_active(env)
    declared = getattr(own, "objective_names", None)
    if declared is not None and len(declared) != count:
        raise faults.wrong_shape(shape, names)
    space = getattr(getattr(own, "reward_space", None), "shape", None)
    if space and space != shape and not isinstance(own, gymnasium.Wrapper):
        raise AnyprefError(
            f"The reward has shape {shape}, but reward_space has shape {space}. {faults.NAMING}"
        )
    return names if names and len(names) == count else tuple(map(str, range(count)))


def _declared_names(env: Any) -> tuple[str, ...] | None:
    for layer in layers(env):
        if (names := getattr(layer, "objective_names", None)) is not None:
            return tuple(map(str, names))
    return mo_gymnasium_objectives(env.unwrapped)
