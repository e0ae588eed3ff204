"""Copies of a pure JAX environment in training, whose whole state a checkpoint can hold."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from anypref.algorithms.learner import Learner
from anypref.components.sections import Sections, by_path
from anypref.components.trees import prefixed, take
from anypref.derived import Derivation
from anypref.envs import faults
from anypref.envs.flat import FlatEnv
from anypref.envs.precision import jit
from anypref.spaces import Array
from anypref.spec import Observation, Outcome
from anypref.training.copies import Copies, Moved, Mover


def key_data(streams: Array, tick: Array) -> Array:
    """[...] to keys [..., 2]. Threefry's keys need only differ, and needn't look random."""
    return jnp.stack([streams, jnp.broadcast_to(tick, streams.shape)], axis=-1)


def for_checking(before: Observation, outcome: Outcome) -> Outcome:
    """The outcomes without images, showing any fault in the observation that a reset gave too."""
    vector = jnp.where(jnp.isfinite(before.vector), outcome.observation.vector, before.vector)
    stuck = ~before.mask.any(axis=-1)
    legal = (outcome.observation.mask.any(axis=-1) & ~stuck)[..., None]
    ends = outcome.terminated & ~stuck, outcome.truncated & ~stuck
    return Outcome(Observation(vector, (), legal), outcome.reward, *ends)


class JaxMover(Mover):
    given: tuple = ()

    def __init__(
        self, env: FlatEnv, learner: Learner, gamma: float, derivation: Derivation | None = None
    ) -> None:
        super().__init__(learner, env.spec, gamma, derivation)
        self.env, self._reset = env, jit(env.reset)
        self._move = jit(self._step_and_check)

    def start(self, rng: np.random.Generator) -> Copies:
        copies = self.new_copies(rng, np.float32)
        keys = np.stack([copies.streams[:-1, 1], np.zeros(self.count, np.uint32)], axis=-1)
        env_state, observation = jax.device_get(self._reset(keys))
        return self.showing(copies._replace(env_state=env_state), observation)

    def step(self, copies: Copies, action: Array) -> Moved:
        """A pure function, for the compiled driver. A copy that waits keeps its last state."""
        keys = key_data(copies.streams[:-1].T, copies.tick + 1)
        env_state, outcome = self.env.step(copies.env_state, action, keys[0])
        moved = self.add_up(copies, outcome, ~copies.waiting, jnp)
        onward = (env_state, moved.outcome.observation)
        if self.group > 1:
            onward = _where(moved.copies.waiting, (copies.env_state, copies.observation), onward)
        env_state, observation = self.env.reset(keys[1])
        anew = env_state, self.showing(moved.copies, observation, jnp).observation
        env_state, observation = _where(moved.copies.first, anew, onward)
        return moved._replace(
            copies=moved.copies._replace(env_state=env_state, observation=observation)
        )

    def move(self, copies: Copies, action: np.ndarray, live: np.ndarray, steps: int) -> Moved:
        """The same for a learner that isn't compiled."""
        moved, checked = jax.tree.map(np.asarray, self._move(copies, action))
        if fault := faults.first_fault(self.spec, take(checked, live)):
            raise faults.at_step("training", steps + fault[0] + 1, fault[1])
        return moved

    def named(self, copies: Copies) -> Sections:
        return {
            "copies": copies.named(),
            "environment": prefixed("state/", by_path(copies.env_state))
            | prefixed("observation/", by_path(copies.observation)),
        }

    def close(self) -> None:
        """There is nothing to release."""

    def _step_and_check(self, copies: Copies, action: Array) -> tuple[Moved, Outcome]:
        moved = self.step(copies, action)
        return moved, for_checking(copies.observation, moved.outcome)


def _where(condition: Array, one: Any, other: Any) -> Any:
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(condition, a, b), one, other)
