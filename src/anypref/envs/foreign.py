"""gymnax and MuJoCo Playground environments, behind our pure JAX protocol."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from anypref.config.schema import Settings
from anypref.envs import faults
from anypref.envs.protocol import Observation, Step
from anypref.envs.rewards import REWARD, TOTAL, key_names, look_up, plain_name
from anypref.errors import AnyprefError, unknown
from anypref.spaces import Array


def adapt(made: Any, settings: Settings) -> Any:
    """`made` as it is, unless it comes from one of those libraries."""
    env, params = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
    packages = {kind.__module__.partition(".")[0] for kind in type(env).__mro__}
    try:
        if "gymnax" in packages:
            return Adapted(Gymnax(env, params, settings.max_episode_steps), settings)
        if "mujoco_playground" in packages:
            return Adapted(Playground(env), settings)
    except Exception as error:
        raise faults.raised(f"Tracing {type(env).__name__}", error) from error
    return made


class Gymnax:
    holder = "info"

    def __init__(self, env: Any, params: Any, steps: int | None) -> None:
        from gymnax.environments.spaces import gymnax_space_to_gym_space as convert

        params = env.default_params if params is None else params
        if steps:
            params = params.replace(max_steps_in_episode=steps)
        self.env, self.params, self.limit = env, params, int(params.max_steps_in_episode)
        self.action_space = convert(env.action_space(params))
        self.declared = convert(env.observation_space(params))

    def reset(self, key: Array) -> tuple[Any, Any]:
        value, state = self.env.reset(key, self.params)
        return state, value

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Step, Mapping]:
        value, state, reward, *ends, info = self.env.step(key, state, action, self.params)
        # Once an episode has ended, the observation that it returns is the next one's first.
        last = partial(jnp.where, jnp.logical_or(*ends))
        value = jax.tree.map(last, info["final_observation"], value)
        return state, Step(Observation(value), reward, *ends), info


class Playground:
    """On Warp, all copies share the contact buffers, which each step fills anew. They cannot be
    reset for one copy, so the state holds only the other leaves of Playground's.
    """

    holder = "metrics"
    declared = None

    def __init__(self, env: Any) -> None:
        self.env, self.limit = env, env.unwrapped._config.get("episode_length")
        self.action_space = gymnasium.spaces.Box(-1, 1, (env.action_size,))
        keys = jax.random.key_data(jax.random.split(jax.random.key(0)))
        self.leaves, self.structure = jax.tree.flatten(jax.eval_shape(env.reset, keys[0]))
        batched = jax.tree.leaves(jax.eval_shape(jax.vmap(env.reset), keys))
        self.own = [i for i, leaf in enumerate(batched) if leaf.ndim > self.leaves[i].ndim]

    def reset(self, key: Array) -> tuple[Any, Any]:
        state = self.env.reset(key)
        return self._own_leaves(state), state.obs

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Step, Mapping]:
        leaves = [state[i] if i in state else jnp.zeros_like(x) for i, x in enumerate(self.leaves)]
        state = self.env.step(jax.tree.unflatten(self.structure, leaves), action)
        step = Step(Observation(state.obs), state.reward, state.done > 0)
        return self._own_leaves(state), step, state.metrics

    def _own_leaves(self, state: Any) -> dict[int, Array]:
        leaves = jax.tree.leaves(state)
        return {index: leaves[index] for index in self.own}


class Adapted:
    """The objectives are a vector reward's components, or else named keys beside the reward.

    The state is the environment's own, and the last value of each running total.
    """

    def __init__(self, inner: Gymnax | Playground, settings: Settings) -> None:
        self.inner, self.max_episode_steps = inner, inner.limit
        self.action_space = inner.action_space
        key = jax.random.key_data(jax.random.key(0))
        state, value = jax.eval_shape(inner.reset, key)
        action = np.zeros(self.action_space.shape or (), self.action_space.dtype)
        _, step, extras = jax.eval_shape(inner.step, state, action, key)
        fits = inner.declared is not None and inner.declared.shape == getattr(value, "shape", None)
        self.observation_space = inner.declared if fits else _unbounded(value)
        named = settings.objectives or getattr(inner.env, "objective_names", None)
        self.keys: Sequence[str] | None = None
        if step.reward.size > 1:
            if named and len(named) != step.reward.size:
                raise faults.wrong_shape(step.reward.shape, named)
            self.objective_names = tuple(named or map(str, range(step.reward.size)))
        else:
            known = [REWARD, *key_names(extras)]
            if not named:
                raise AnyprefError(
                    f"The reward is a scalar. Name the objectives with --objectives, from the "
                    f"reward and the keys of `{inner.holder}`: {', '.join(known)}."
                )
            self.keys = self.objective_names = tuple(map(plain_name, named))
            for name in self.keys:
                if name not in known:
                    raise unknown(f"key of `{inner.holder}`", name, known)
        self.is_total = np.array([name.endswith(TOTAL) for name in named or self.objective_names])

    def reset(self, key: Array) -> tuple[Any, Observation]:
        # Plain key data, because they keep keys in their state, which checkpoints must hold.
        state, value = self.inner.reset(jax.random.key_data(key))
        return (state, jnp.zeros(len(self.objective_names), jnp.float32)), Observation(value)

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Step]:
        before, totals = state
        after, step, extras = self.inner.step(before, action, jax.random.key_data(key))
        after = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), after, before)
        values = step.reward
        if self.keys:
            values = [look_up({REWARD: step.reward, **extras}, name) for name in self.keys]
            values = [jnp.asarray(value, jnp.float32).reshape(()) for value in values]
        values = jnp.asarray(values, jnp.float32)
        ends = (jnp.reshape(flag, ()) for flag in (step.terminated, step.truncated))
        return (after, values * self.is_total), Step(step.observation, values - totals, *ends)


def _unbounded(value: Any) -> gymnasium.Space:
    if isinstance(value, Mapping):
        return gymnasium.spaces.Dict({key: _unbounded(part) for key, part in value.items()})
    if isinstance(value, tuple):
        return gymnasium.spaces.Tuple(map(_unbounded, value))
    return gymnasium.spaces.Box(-np.inf, np.inf, value.shape)
