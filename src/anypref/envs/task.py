"""A task: an opened environment source, with all that training and evaluation ask of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from anypref.config.schema import Settings
from anypref.envs import faults
from anypref.envs.catalog import MO_GYMNASIUM_OBJECTIVES, identify
from anypref.envs.checker import trace_env
from anypref.envs.describe import describe_actions, describe_observations
from anypref.envs.host import HostBatch, call, read_reward, seeded_globals
from anypref.envs.protocol import JaxEnv
from anypref.envs.source import Maker
from anypref.errors import AnyprefError, TooLargeError
from anypref.front.dominance import convex_coverage
from anypref.spec import Spec, check_objectives

DEFAULT_STEPS = 100_000
EPISODE_CAP = 10_000  # for an environment that declares no limit

# The modules that define a `pareto_front`.
_PLANNED_FRONT = "anypref.envs.lookup"
_HEURISTIC_FRONT = "mo_gymnasium.envs.minecart.minecart"

_PASSIVE = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)


@dataclass
class Task:
    maker: Maker
    env_args: dict[str, Any]
    spec: Spec
    limit: int | None  # the declared time limit
    pure: JaxEnv | None  # set if it can run in the compiled loop
    from_info: bool = False
    default_steps: int = DEFAULT_STEPS
    reference: tuple[float, ...] | None = None
    known_front: Callable[[float], Any] | None = None
    probed: Any = None  # the copy that was inspected
    saved_args: dict[str, Any] = field(default_factory=dict)  # remake it without outside files
    owner: Any = None  # the layer of it whose optional attributes hold
    potential: Callable | None = None
    exclusive: bool = False  # whether only one instance may be open at a time
    standard: bool = False  # whether it is built in or MO-Gymnasium's, however it was given
    name_for_presets: str = ""  # a standard task's one name
    front_is_planned: bool = False  # whether our planner gives the front, which makes it exact

    def offers(self, name: str) -> Any:
        return getattr(self.owner, name, None)

    def make(self, **extra: Any) -> gymnasium.Env:
        """A new copy with Gymnasium's interface."""
        if self.pure is not None:
            from anypref.envs.adapter import GymnasiumAdapter

            return GymnasiumAdapter(self.pure, **extra)
        env = self.maker.make(**self.env_args | extra)
        if env.unwrapped is self.probed.unwrapped:
            raise AnyprefError(
                f"{self.maker.name} returns the same environment each time. Training and "
                "evaluation each need a copy: make a new one in every call."
            )
        return env

    def host_batch(self, lanes: int, limit: int, phase: str) -> HostBatch:
        return HostBatch(self.make, self.spec, self.from_info, lanes, limit, phase)

    def published_front(self, gamma: float) -> np.ndarray | None:
        """The whole Pareto front that the task gives, dents included. Only metrics may read it."""
        if self.known_front is None:
            return None
        try:
            return np.array(self.known_front(gamma), float)
        except TooLargeError:
            return None

    def exact_front(self, gamma: float) -> np.ndarray | None:
        """The convex coverage set of the published front. Only metrics may read this."""
        front = self.published_front(gamma)
        return None if front is None else front[convex_coverage(front)]


def open_task(maker: Maker, settings: Settings) -> Task:
    with seeded_globals(0):
        env = maker.make(**settings.env_args)
        if isinstance(env, gymnasium.Env):
            try:
                task = _open_gymnasium(maker, env, settings)
            finally:
                env.close()
        else:
            spec = trace_env(env)
            if settings.objectives:
                if len(settings.objectives) != len(spec.objectives):
                    raise faults.wrong_shape((len(spec.objectives),), settings.objectives)
                spec = spec.model_copy(update={"objectives": check_objectives(settings.objectives)})
            task = Task(
                maker, settings.env_args, spec, getattr(env, "max_episode_steps", None), env
            )
    # What an environment says of itself doesn't hold once a wrapper or `info` changes its rewards.
    owner = task.owner = env if task.pure is not None else _outermost_active(env)
    task.saved_args = getattr(env if task.pure is not None else env.unwrapped, "saved_args", {})
    if not task.from_info:
        task.default_steps = getattr(owner, "default_steps", DEFAULT_STEPS)
        if _is_ours(task, owner):
            task.reference, task.potential = task.offers("reference"), task.offers("potential")
        front = getattr(owner, "pareto_front", None)
        if getattr(front, "__module__", None) != _HEURISTIC_FRONT:
            task.known_front = front
    if settings.max_episode_steps:
        if settings.max_episode_steps < (task.limit or EPISODE_CAP):
            task.known_front = None  # parts of it may be out of reach
        task.limit = settings.max_episode_steps
    task.front_is_planned = getattr(task.known_front, "__module__", None) == _PLANNED_FRONT
    task.standard, task.name_for_presets = identify(env)
    return task


def _is_ours(task: Task, env: Any) -> bool:
    """Whether `env` follows our protocol, which gives `reference` and `potential` a meaning."""
    return task.pure is not None or type(env).__module__ == "anypref.envs.adapter"


def _outermost_active(env: Any) -> Any:
    while isinstance(env, _PASSIVE):
        env = env.env
    return env


def _open_gymnasium(maker: Maker, env: Any, settings: Settings) -> Task:
    """Take one step, because only a real reward shows how many objectives there are."""
    for name in ("observation_space", "action_space"):
        if getattr(env, name, None) is None:
            raise AnyprefError(f"{maker.name} has no {name}.")
    observations = describe_observations(env.observation_space)
    actions = describe_actions(env.action_space)
    _, info = call(env.reset, 2, seed=0)
    legal = actions.flatten_mask(info.get("action_mask"))[0]
    if not legal.any():
        raise faults.at_step("training", 0, faults.NO_LEGAL_ACTION)
    flat = actions.blank(1) + int(legal.argmax())
    _, reward, _, _, info = call(env.step, 5, actions.single(actions.decoder()(flat)))

    names = settings.objectives
    shape = read_reward(reward, info, None).shape
    from_info = names is not None and (
        not shape or (shape != (len(names),) and all(name in info for name in names))
    )
    if from_info:
        read_reward(reward, info, names)
    elif len(shape) != 1 or (names and shape != (len(names),)):
        raise faults.wrong_shape(shape, names or _declared_names(env))
    objectives = check_objectives(names or _name_objectives(env, shape[0]))
    spec = Spec(observations=observations, actions=actions, objectives=objectives)
    limits, layer = [], env
    while isinstance(layer, gymnasium.Wrapper):
        if isinstance(layer, wrappers.TimeLimit):
            limits.append(layer._max_episode_steps)
        layer = layer.env
    return Task(
        maker, settings.env_args, spec, min(limits, default=None), None, from_info, probed=env
    )


def _declared_names(env: Any) -> tuple[str, ...] | None:
    if env.has_wrapper_attr("objective_names"):
        return tuple(map(str, env.get_wrapper_attr("objective_names")))
    return MO_GYMNASIUM_OBJECTIVES.get(getattr(env.unwrapped.spec, "id", ""))


def _name_objectives(env: Any, count: int) -> tuple[str, ...]:
    names = _declared_names(env)
    # A wrapper may change the rewards and leave an inner declaration stale. The outermost wins.
    own = _outermost_active(env)
    declared = getattr(own, "objective_names", None)
    if declared is not None and len(declared) != count:
        raise faults.wrong_shape((count,), names)
    shape = getattr(getattr(own, "reward_space", None), "shape", None)
    if shape and shape != (count,) and not isinstance(own, gymnasium.Wrapper):
        raise AnyprefError(
            f"The reward has shape ({count},), but reward_space has shape {shape}. {faults.NAMING}"
        )
    return names if names and len(names) == count else tuple(map(str, range(count)))
