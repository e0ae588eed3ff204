"""A task: an opened environment source, with all that training and evaluation ask of it."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from anypref.config.schema import Settings
from anypref.derived import Function
from anypref.envs import faults, objectives
from anypref.envs.catalog import identify, is_adapter
from anypref.envs.checker import trace_env
from anypref.envs.copies import Recipe
from anypref.envs.describe import may_not_be_image
from anypref.envs.generators import seeded_globals
from anypref.envs.host import HostBatch
from anypref.envs.instance import Instance
from anypref.envs.lookup_batch import LookupBatch, is_lookup
from anypref.envs.opening import EPISODE_CAP, can_open, open_gymnasium
from anypref.envs.protocol import JaxEnv, Rewired
from anypref.envs.rewards import plain_name
from anypref.envs.sharing import Placement
from anypref.envs.source import Maker
from anypref.envs.survey import Survey
from anypref.envs.vector import take_apart
from anypref.envs.wrappers import outermost_active
from anypref.errors import AnyprefError, TooLargeError
from anypref.spec import Spec, check_objectives, signs_of

__all__ = ["DEFAULT_STEPS", "EPISODE_CAP", "Task", "open_task"]

DEFAULT_STEPS = 100_000

# The modules of a `pareto_front` that is exact, and of one that is too rough to score against.
_PLANNED_FRONT = "anypref.envs.lookup"
_HEURISTIC_FRONT = "mo_gymnasium.envs.minecart.minecart"


@dataclass
class Task:
    maker: Maker
    env_args: dict[str, Any]
    spec: Spec
    limit: int | None  # the declared time limit
    pure: JaxEnv | None  # set if it can run in the compiled loop
    recipe: Recipe  # for copies with Gymnasium's interface
    placement: Placement = field(default_factory=Placement)
    step_seconds: float = 0.0  # as measured. A pure task's steps count as free
    order: tuple[int, ...] | None = None  # each objective's place in the recipe's rewards
    signs: tuple[float, ...] | None = None  # and −1 where that is a cost, to be negated
    functions: Mapping[str, Function] = field(default_factory=dict)  # that derive objectives
    default_steps: int = DEFAULT_STEPS
    reference: tuple[float, ...] | None = None
    known_front: Callable[[float], Any] | None = None
    front_is_planned: bool = False  # whether our planner gives the front, which makes it exact
    saved_args: dict[str, Any] = field(default_factory=dict)  # to remake it without files
    owner: Any = None  # the environment or wrapper that `offers` reads
    potential: Callable | None = None
    standard: bool = False  # whether it is built in or MO-Gymnasium's, however it was given
    name_for_presets: str = ""  # a standard task's one name

    @property
    def exclusive(self) -> bool:
        """Whether only one instance may be open at a time."""
        return self.placement.exclusive

    @property
    def from_info(self) -> bool:
        return self.recipe.keys is not None

    def offers(self, name: str) -> Any:
        """An optional attribute of the environment, such as `teacher`, or None."""
        return getattr(self.owner, name, None)

    def make(self, **extra: Any) -> gymnasium.Env:
        """A copy with Gymnasium's interface, in this process."""
        return self.recipe.make(**extra)

    def host_batch(self, num_envs: int, limit: int, phase: str) -> HostBatch:
        """An exclusive task has one copy, and only one of its batches may be in use at a time."""
        num_envs = 1 if self.exclusive else num_envs
        copies = self.placement.copies(self.recipe, num_envs)
        return HostBatch(copies, self.spec, num_envs, limit, phase, self.order, self.signs or 1)

    def lookup_batch(self, limit: int) -> LookupBatch | None:
        """None unless the task is given by tables."""
        env: Any = self.pure
        return LookupBatch(env, self.spec, limit) if is_lookup(env) else None

    def published_front(self, gamma: float) -> np.ndarray | None:
        """The whole Pareto front that the task gives, dents included. Only metrics may read it."""
        if self.known_front is None:
            return None
        try:
            front = np.array(self.known_front(gamma), float)
        except TooLargeError:
            return None
        return front[:, list(self.order)] * self.signs if self.order else front

    def rewired(self, order: Sequence[int], costs: Sequence[str] = ()) -> "Task":
        """The same task with objective `order[i]` in place i, and with `costs` negated too."""

        def pick(values: Any) -> np.ndarray:
            return np.asarray(values)[list(order)]

        names = tuple(self.spec.objectives[place] for place in order)
        flips = signs_of(names, [name for name in costs if name not in self.spec.costs])
        if list(order) == sorted(order) and flips.min() > 0:
            return self
        costs = tuple(name for name in names if name in (*costs, *self.spec.costs))
        return dataclasses.replace(
            self,
            spec=self.spec.model_copy(update={"objectives": names, "costs": costs}),
            pure=None if self.pure is None else Rewired(self.pure, order, flips.tolist()),
            order=tuple(pick(self.order or range(len(order))).tolist()),
            signs=tuple((flips * pick(self.signs or np.ones(len(order)))).tolist()),
            reference=self.reference and tuple((flips * pick(self.reference)).tolist()),
            potential=None,
        )


def open_task(maker: Maker, settings: Settings) -> Task:
    with seeded_globals(0):
        task, env = _open_own(maker, settings)
    # What an environment says of itself doesn't hold once a wrapper or `info` changes its rewards.
    owner = task.owner = outermost_active(env)
    task.saved_args = getattr(env if task.pure is not None else env.unwrapped, "saved_args", {})
    if not task.from_info:
        task.default_steps = getattr(owner, "default_steps", DEFAULT_STEPS)
        if task.pure is not None or is_adapter(owner):  # only our protocol defines these two
            task.reference, task.potential = task.offers("reference"), task.offers("potential")
        front = getattr(owner, "pareto_front", None)
        if getattr(front, "__module__", None) != _HEURISTIC_FRONT and task.recipe.variants == 1:
            task.known_front = front
    if settings.max_episode_steps:
        if settings.max_episode_steps < (task.limit or EPISODE_CAP):
            task.known_front = None  # parts of it may be out of reach
        task.limit = settings.max_episode_steps
    task.front_is_planned = getattr(task.known_front, "__module__", None) == _PLANNED_FRONT
    task.standard, task.name_for_presets = identify(env)
    costs, units = objectives.costs_and_units(task, env, settings)
    task.spec = task.spec.model_copy(update={"units": units})
    if {*costs} - {*objectives.declared(env, "minimise", task.spec.objectives)}:
        task.known_front = None  # it was found by maximising what this run minimises
    return task.rewired(range(len(task.spec.objectives)), costs)


def _open_own(maker: Maker, settings: Settings) -> tuple[Task, Any]:
    """Open it with its own objectives, even if `--objectives` selects derived ones."""
    if objectives.selection(settings) is None:
        return _open(maker, settings)
    try:
        return _open(maker, settings.model_copy(update={"objectives": None}))
    except AnyprefError:  # a scalar reward
        if not (keys := objectives.info_keys(settings)):
            raise
        return _open(maker, settings.model_copy(update={"objectives": keys}))


def _open(maker: Maker, settings: Settings) -> tuple[Task, Any]:
    """The task, and the instance that it was read from."""
    source = maker.function
    if isinstance(source, Instance) and isinstance(source.env, gymnasium.Env):
        if settings.env_args:
            raise AnyprefError(f"{maker.name} is an instance, so it takes no arguments.")
        env = source() if source.can_be_copied() and can_open(source) else source.env
        return _open_gymnasium(maker, env, settings, 0.0)
    started = time.perf_counter()
    env = maker.make(**settings.env_args)
    if isinstance(env, gymnasium.Env):
        return _open_gymnasium(maker, env, settings, time.perf_counter() - started)
    if isinstance(env, gymnasium.vector.VectorEnv):
        single = maker._replace(function=take_apart(env, lent=isinstance(source, Instance)))
        task, env = _open(single, settings.model_copy(update={"env_args": {}}))
        return dataclasses.replace(task, env_args=settings.env_args), env
    from anypref.envs.foreign import adapt

    env = adapt(env, settings)
    return _open_pure(maker, env, settings), env


def _open_gymnasium(maker: Maker, env: Any, settings: Settings, making: float) -> tuple[Task, Any]:
    spec, limit, recipe, placement, seconds = open_gymnasium(maker, env, settings, making)
    return Task(maker, settings.env_args, spec, limit, None, recipe, placement, seconds), env


def _open_pure(maker: Maker, env: Any, settings: Settings) -> Task:
    def with_gymnasium(**extra: Any) -> gymnasium.Env:
        from anypref.envs.adapter import GymnasiumAdapter

        return GymnasiumAdapter(env, **extra)

    spec, limit = trace_env(env), getattr(env, "max_episode_steps", None)
    observations, names = spec.observations, settings.objectives or spec.objectives
    if tuple(map(plain_name, names)) == spec.objectives:
        names = spec.objectives
    if len(names) != len(spec.objectives):
        raise faults.wrong_shape((len(spec.objectives),), names)
    if any(map(may_not_be_image, observations.fields)):
        observations = Survey(with_gymnasium(), None, limit or EPISODE_CAP).observations
    spec = Spec(observations=observations, actions=spec.actions, objectives=check_objectives(names))
    return Task(maker, settings.env_args, spec, limit, env, Recipe(with_gymnasium))
