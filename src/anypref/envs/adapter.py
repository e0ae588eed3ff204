"""A pure JAX environment behind Gymnasium's interface, with MO-Gymnasium's conventions."""

from typing import Any

import gymnasium
import jax
import numpy as np

from anypref.envs.catalog import BUILT_IN
from anypref.envs.describe import describe_actions
from anypref.envs.precision import jit
from anypref.envs.protocol import JaxEnv, Observation

OPTIONAL = ["pareto_front", "reference", "default_steps", "tabular", "saved_args"]
OPTIONAL += ["teacher", "action_names", "describe", "potential", "minimise", "objective_units"]


class GymnasiumAdapter(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, env: JaxEnv, render_mode: str | None = None) -> None:
        self.pure = env
        self.render_mode = render_mode
        self.observation_space = env.observation_space
        self.action_space = env.action_space
        self.objective_names = tuple(env.objective_names)
        self.reward_dim = len(self.objective_names)
        unbounded = np.outer([-np.inf, np.inf], [1] * self.reward_dim)
        low, high = np.array(getattr(env, "reward_bounds", unbounded), np.float32)
        self.reward_space = gymnasium.spaces.Box(low, high)
        for name in OPTIONAL:
            if hasattr(env, name):
                setattr(self, name, getattr(env, name))
        self._actions = describe_actions(env.action_space)
        wrap = jax.random.wrap_key_data
        self._reset = jit(lambda key: env.reset(wrap(key)))
        self._step = jit(lambda state, action, key: env.step(state, action, wrap(key)))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.state, observation = self._reset(self._key())
        return self._unpack(observation)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        action = np.asarray(action, self.action_space.dtype)
        if not self.action_space.contains(action):
            raise ValueError(f"The action {action} is not in {self.action_space}.")
        self.state, step = self._step(self.state, action, self._key())
        value, info = self._unpack(step.observation)
        reward = np.array(step.reward, np.float32)
        return value, reward, bool(step.terminated), bool(step.truncated), info

    def render(self) -> Any:
        draw = getattr(self.pure, "draw", None)
        return np.asarray(draw(self.state)) if draw and self.render_mode else None

    def _key(self) -> np.ndarray:
        return self.np_random.integers(2**32, size=2, dtype=np.uint32)

    def _unpack(self, observation: Observation) -> tuple[Any, dict]:
        mask = self._actions.flatten_mask(observation.mask)[0].astype(np.int8)
        info = {} if self._actions.continuous else {"action_mask": mask}
        return jax.tree.map(np.array, observation.value), info


def make_built_in(name: str, render_mode: str | None = None, **env_args: Any) -> gymnasium.Env:
    return GymnasiumAdapter(BUILT_IN[name].make(**env_args), render_mode)


make_built_in.metadata = GymnasiumAdapter.metadata  # type: ignore[attr-defined]
