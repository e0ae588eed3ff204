"""What a pure JAX environment provides. One that follows this trains in the compiled loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import gymnasium

from anypref.spaces import Array


class Observation(NamedTuple):
    value: Any  # an array, or dicts and tuples of arrays, as in the observation space
    mask: Array | None = None  # bool [A]: the legal actions. None allows all


class Step(NamedTuple):
    observation: Observation
    reward: Array  # [M]
    terminated: Array
    truncated: Array = False


class JaxEnv(Protocol):
    """`reset` and `step` are pure, handle one episode, and never reset by themselves.

    Optional attributes: `max_episode_steps`, `default_steps`, `reference` (the hypervolume's
    reference point), `minimise`, `objective_units`, `pareto_front(gamma)` and `draw(state)`,
    which returns an RGB image.
    """

    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    objective_names: tuple[str, ...]

    def reset(self, key: Array) -> tuple[Any, Observation]: ...

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Step]: ...


class Rewired:
    """A pure environment with objective `order[i]`, times `signs[i]`, in place i."""

    def __init__(self, env: JaxEnv, order: Sequence[int], signs: Sequence[float]) -> None:
        self.env, self.order, self.signs = env, order, signs
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.objective_names = tuple(env.objective_names[place] for place in order)

    def reset(self, key: Array) -> tuple[Any, Observation]:
        return self.env.reset(key)

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Step]:
        state, step = self.env.step(state, action, key)
        pairs = zip(self.order, self.signs, strict=True)
        return state, step._replace(reward=[sign * step.reward[place] for place, sign in pairs])
