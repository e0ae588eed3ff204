"""A pure JAX environment with flat, batched inputs and outputs, and a time limit."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from anypref.envs import faults, protocol
from anypref.envs.precision import jit
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Spec


class FlatEnv:
    """`reset` and `step` take a leading axis of N copies, and keys as uint32 [N, 2]."""

    def __init__(self, env: protocol.JaxEnv, spec: Spec, limit: int) -> None:
        self.env, self.spec, self.limit = env, spec, limit
        self.reset = jax.vmap(self._reset)
        self.step = jax.vmap(self._step)

    def _reset(self, key: Array) -> tuple[Any, Observation]:
        state, observation = self.env.reset(jax.random.wrap_key_data(key))
        return (_strong(state), jnp.int32(0)), self._flatten(observation)

    def _step(self, state: Any, flat: Array, key: Array) -> tuple[Any, Outcome]:
        inner, age = state
        action = self.spec.actions.decoder(jnp.asarray)(flat[None])[0]
        inner, step = self.env.step(inner, action, jax.random.wrap_key_data(key))
        return (_strong(inner), age + 1), Outcome(
            self._flatten(step.observation),
            jnp.asarray(step.reward, jnp.float32),
            jnp.asarray(step.terminated, bool),
            jnp.asarray(step.truncated, bool) | (age + 1 >= self.limit),
        )

    def _flatten(self, observation: protocol.Observation) -> Observation:
        vector, images, _ = self.spec.observations.flatten(observation.value, jnp)
        mask = jnp.ones(self.spec.actions.size) if observation.mask is None else observation.mask
        flags = self.spec.restrict(jnp.asarray(mask, bool).reshape(1, -1), vector)[0]
        return Observation(vector[0], tuple(image[0] for image in images), flags)


def _strong(state: Any) -> Any:
    """Python numbers in a state are weakly typed, which would compile the loop a second time."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), state)


class JaxBatch:
    """The same interface as HostBatch, for evaluation. All copies step in one compiled call."""

    num_envs = 256

    def __init__(self, env: FlatEnv) -> None:
        self.spec, self.limit = env.spec, env.limit
        self._reset, self._step = jit(env.reset), jit(env.step)
        self.steps = 0

    def reset(self, seeds: Sequence[int]) -> Observation:
        self.used = len(seeds)
        self.keys = np.zeros((self.num_envs, 2), np.uint32)
        self.keys[: self.used, 0] = seeds
        self.state, observation = self._reset(self.keys)
        return self._trim(observation)

    def step(self, actions: np.ndarray, live: np.ndarray) -> Outcome:
        self.keys = self.keys + np.array([0, 1], np.uint32)
        padded = self.spec.actions.blank(self.num_envs)
        padded[: self.used] = actions
        self.state, outcome = self._step(self.state, padded, self.keys)
        outcome = self._trim(outcome)
        if fault := faults.first_fault(self.spec, jax.tree.map(lambda x: x[live], outcome)):
            raise faults.at_step("evaluation", self.steps + fault[0] + 1, fault[1])
        self.steps += len(live)
        return outcome

    def close(self) -> None:
        """There is nothing to release."""

    def _trim(self, tree: Any) -> Any:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[: self.used], tree)
