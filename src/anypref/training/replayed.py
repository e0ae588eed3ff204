"""The log driver: the same update, on batches of logged transitions. A step is an update."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from anypref.algorithms.dataset import Dataset
from anypref.algorithms.learner import Learner, State, Trajectory
from anypref.components.sections import Sections
from anypref.components.trees import take
from anypref.spaces import Array
from anypref.spec import Transition
from anypref.training.driver import CHUNK_STEPS, Chunk, Job, Orders

SLICE = 32  # updates in one compiled call, whose batches are gathered beforehand


class LogDriver:
    """The log stays in host memory, and out of checkpoints."""

    seeds_at_once = 1

    def __init__(self, learner: Learner, log: Dataset) -> None:
        self.learner, self.log = learner, log

    @cached_property
    def _learn(self) -> Any:
        from anypref.envs.precision import jit

        return jit(self._updates, donate_argnums=0)

    def start(self, rng: np.random.Generator) -> Any:
        return ()

    def named(self, copies: Any) -> Sections:
        return {}

    def close(self) -> None:
        """There is nothing to release."""

    def advance(self, jobs: Sequence[Job]) -> list[Chunk]:
        [(state, _, orders, _, _, rng)] = jobs
        # A learner that isn't compiled reads the whole log for itself.
        count = min(CHUNK_STEPS, int(orders.pause[0])) * self.learner.compiled
        for start in range(0, count, SLICE):
            rows = self.log.sampler(rng.random((SLICE, 1, self.learner.copies)))
            keys = rng.integers(2**32, size=(SLICE, 2), dtype=np.uint32)
            span = np.array([start, min(SLICE, count - start)], np.int32)
            state = self._learn(state, take(self.log.transitions, rows), keys, span, orders)
        zeros = np.zeros((1, len(self.log.largest)))
        episodes = np.zeros((0, 2 + 2 * zeros.size))
        return [Chunk(state, (), np.array([count, 0]), episodes, self.log.largest, zeros)]

    def _updates(
        self, state: State, batches: Transition, keys: Array, span: Array, orders: Orders
    ) -> State:
        import jax
        import jax.numpy as jnp

        def update(index: Array, state: State) -> State:
            batch = Trajectory(take(batches, index), (), jnp.ones((1, self.learner.copies), bool))
            clock = orders.clock(jnp.stack([span[0] + index + 1, 0]), jnp)
            return self.learner.update(state, batch, jax.random.wrap_key_data(keys[index]), clock)

        return jax.lax.fori_loop(0, span[1], update, state)
