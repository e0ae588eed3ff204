"""The host driver: the core step around a Gymnasium environment's own `step`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from anypref.components.policy_type import Tensors
from anypref.envs.host import HostBatch
from anypref.errors import AnyprefError
from anypref.learners.exploration import TickNoise
from anypref.spaces import Array
from anypref.spec import Observation, Transition
from anypref.training.core import Acting, Carry, Core, Counts, Log, Orders, UpdateNoise, running
from anypref.training.driver import Job


class HostDriver:
    seeds_at_once = 1  # environments that use global generators would disturb each other

    def __init__(self, core: Core, envs: HostBatch, stopping: Callable[[], bool]) -> None:
        self.core, self.envs, self.stopping = core, envs, stopping
        self._propose = jax.jit(self._propose_at)
        self._absorb = jax.jit(self._absorb_at, donate_argnums=0)

    def start(self, rng: np.random.Generator) -> Any:
        self.envs.reset(rng.integers(2**31, size=self.core.copies).tolist())
        return ()

    def resume(self, carry: Carry, rng: np.random.Generator) -> Carry:
        self.start(rng)
        return carry._replace(ended=np.ones(self.core.copies, bool))

    def close(self) -> None:
        self.envs.close()

    def advance(self, jobs: Sequence[Job]) -> list[tuple[Carry, Log]]:
        [(carry, noise, orders, self.envs.steps)] = jobs
        stop, budget, counts = (c.as_ints() for c in (orders.stop, orders.budget, carry.counts))
        noise, orders = jax.device_put((noise, orders))
        lanes = np.arange(self.core.copies)
        acting, ended = carry.acting, np.asarray(carry.ended)
        rewards, ends, error = [], [], None
        for index in range(self.core.rounds):
            if not running(counts, stop) or self.stopping():
                break
            tensors, played = carry.learner.tensors, []
            steady = (tensors, carry.novelty, carry.counts, orders, noise.ticks)
            try:
                for tick in range(self.core.ticks):
                    if not running(counts, budget):
                        break
                    observation = self.envs.observation()
                    packed = _pack(observation, ended, index, tick)
                    acting = self._propose(acting, packed, observation.images, *steady)
                    acting = self.core.decide(acting, tensors, observation, np)
                    action = np.asarray(acting.explorer.action)
                    outcome = self.envs.step(action, lanes)
                    ended = outcome.terminated | outcome.truncated
                    played.append(Transition(observation, action, outcome))
                    rewards.append(outcome.reward)
                    ends.append(ended)
                    over = ended.nonzero()[0]
                    counts = Counts(counts.steps + len(lanes), counts.episodes + len(over))
                    for lane in over:
                        self.envs.reset_lane(lane)
            except AnyprefError as fault:
                error = fault
            if error or len(played) < self.core.ticks:
                carry = carry._replace(counts=counts.as_arrays())
                break
            rows = jax.tree.map(lambda *leaves: np.concatenate(leaves), *played)
            bare = carry._replace(acting=(), ended=())  # type: ignore[arg-type]
            carry = self._absorb(bare, acting.guides, rows, noise.updates, orders, index)
        shape = (len(ends), len(lanes))
        reward = np.reshape(rewards, (*shape, len(self.core.spec.objectives)))
        log = Log(reward, np.reshape(ends, shape).astype(bool), error)
        return [(carry._replace(acting=acting, ended=ended), log)]

    def _propose_at(
        self,
        acting: Acting,
        packed: Array,
        images: tuple[Array, ...],
        tensors: Tensors,
        novelty: Any,
        counts: Counts,
        orders: Orders,
        noise: TickNoise,
    ) -> Acting:
        vector, mask = jnp.split(packed[:, 3:], [self.core.spec.observations.size], axis=1)
        index, tick = packed[0, :2].astype(jnp.int32)
        draws = jax.tree.map(lambda leaf: leaf[index, tick], noise)
        observation, ended = Observation(vector, images, mask > 0), packed[:, 2] > 0
        epsilon = self.core.epsilon(counts, orders)
        return self.core.propose(tensors, novelty, acting, observation, ended, epsilon, draws)

    def _absorb_at(
        self,
        carry: Carry,
        guides: tuple,
        rows: Transition,
        noise: UpdateNoise,
        orders: Orders,
        index: Array,
    ) -> Carry:
        reward = rows.outcome.reward.astype(np.float32)
        rows = rows._replace(outcome=rows.outcome._replace(reward=reward))
        draws = jax.tree.map(lambda leaf: leaf[index], noise)
        carry = carry._replace(acting=Acting((), guides))  # type: ignore[arg-type]
        return self.core.absorb(carry, rows, draws, orders)._replace(acting=())  # type: ignore[arg-type]


def _pack(observation: Observation, ended: np.ndarray, index: int, tick: int) -> np.ndarray:
    """One array [N, 3 + D + A], because each array that goes to the device has a fixed cost."""
    head = np.empty((len(ended), 3), np.float32)
    head[:, :2], head[:, 2] = (index, tick), ended
    return np.concatenate([head, observation.vector, observation.mask], axis=1)
