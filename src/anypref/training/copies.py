"""Copies of an environment in training: stepping them, restarting them, and adding up episodes."""

from typing import Any, NamedTuple

import numpy as np

from anypref.algorithms.learner import Learner
from anypref.components.policy_type import Tensors
from anypref.components.sections import Sections
from anypref.derived import Derivation
from anypref.envs.host import HostBatch
from anypref.envs.lookup_batch import LookupBatch
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Spec
from anypref.training.driver import Orders


class Copies(NamedTuple):
    """Each array starts with the axis [N], but for `streams` and `tick`."""

    env_state: Any  # of a JAX environment
    observation: Observation
    first: Array  # whether the observation starts an episode
    waiting: Array  # whether its episode has ended, and not all of its group's have
    length: Array  # of the episode under way
    sums: Array  # [N, 2, M]: that episode's totals and returns
    # A key is a stream and the tick, so no key is ever split or sent to the device.
    streams: Array  # uint32 [N + 1, 2]: for each copy's step and reset, and then for the learner
    tick: Array  # uint32
    totals: Array = None  # of the task's own objectives, where others are derived from them

    def named(self) -> Tensors:
        """What a checkpoint keeps, beside the environment's own state."""
        episodes = {"first": self.first, "waiting": self.waiting, "length": self.length}
        episodes |= {} if self.totals is None else {"totals": self.totals}
        return episodes | {"sums": self.sums, "streams": self.streams, "tick": self.tick}

    def live(self, counts: Array, orders: Orders, xp: Any) -> Array:
        """The copies that step next: those that aren't waiting, as far as the budget goes."""
        left = orders.left - counts
        return ~self.waiting & (xp.cumsum(~self.waiting) <= left[0]) & (left[1] > 0)


class Moved(NamedTuple):
    copies: Copies
    outcome: Outcome
    ended: Array  # [N]
    episodes: Array  # [N, 1 + 2 M]: the length, totals and returns, which count where it ended


class Mover:
    """What copies of a Gymnasium and of a JAX environment share."""

    def __init__(
        self, learner: Learner, spec: Spec, gamma: float, derivation: Derivation | None = None
    ) -> None:
        self.count, self.group = learner.copies, learner.group
        self.gamma, self.derivation = gamma, derivation
        self.spec = derivation.spec if derivation else spec  # as the learner sees it
        self.objectives = len(self.spec.objectives)

    def new_copies(self, rng: np.random.Generator, dtype: type) -> Copies:
        streams = rng.integers(2**32, size=(self.count + 1, 2), dtype=np.uint32)
        streams[:-1] = streams[: self.count // self.group].repeat(self.group, axis=0)
        first, length = np.ones(self.count, bool), np.zeros(self.count, np.int32)
        sums: np.ndarray = np.zeros((self.count, 2, self.objectives), dtype)
        own: Any = self.derivation and np.zeros((self.count, len(self.spec.base.objectives)), dtype)
        return Copies(
            (), Observation((), (), ()), first, ~first, length, sums, streams, np.uint32(0), own
        )

    def showing(self, copies: Copies, observation: Observation, xp: Any = np) -> Copies:
        """The copies at the task's own `observation`."""
        seen = self.spec.remember(observation, copies.totals, copies.length, xp)
        return copies._replace(observation=seen)

    def add_up(self, copies: Copies, outcome: Outcome, moving: Array, xp: Any) -> Moved:
        """Take in a step of the `moving` copies. Those that must restart become `first`."""
        if self.derivation:
            copies, outcome = self._derived(self.derivation, copies, outcome, moving, xp)
        reward = xp.where(moving[:, None], outcome.reward, 0)
        discounted = reward * self.gamma ** copies.length[:, None]
        sums = copies.sums + xp.stack([reward, discounted], axis=1)
        length = copies.length + moving
        ended = moving & (outcome.terminated | outcome.truncated)
        restart = over = copies.waiting | ended
        if self.group > 1:
            restart = over.reshape(-1, self.group).all(axis=1).repeat(self.group)
        onward = copies._replace(
            first=restart | (copies.first & ~moving),
            waiting=over & ~restart,
            length=length * ~ended,
            sums=xp.where(ended[:, None, None], 0, sums),
            tick=copies.tick + np.uint32(1),
        )
        episodes = xp.concatenate([length[:, None], sums.reshape(self.count, -1)], axis=1)
        return Moved(onward, outcome, ended, episodes)

    def _derived(
        self, derivation: Derivation, copies: Copies, outcome: Outcome, moving: Array, xp: Any
    ) -> tuple[Copies, Outcome]:
        """A time limit ends an episode's totals too, so nothing is bootstrapped past it."""
        totals = copies.totals + xp.where(moving[:, None], outcome.reward, 0)
        ended = moving & (outcome.terminated | outcome.truncated)
        if xp is np and ended.any():
            derivation.of_episodes(totals[ended])  # to refuse one that has no value
        reward = derivation.rewards(outcome.reward, totals, copies.sums[:, 0], ended, xp)
        seen = self.spec.remember(outcome.observation, totals, copies.length + moving, xp)
        paid = Outcome(seen, xp.where(moving[:, None], reward, 0), ended, xp.zeros_like(ended))
        return copies._replace(totals=xp.where(ended[:, None], 0, totals)), paid


class GymnasiumMover(Mover):
    def __init__(
        self, envs: HostBatch, learner: Learner, gamma: float, derivation: Derivation | None = None
    ) -> None:
        super().__init__(learner, envs.spec, gamma, derivation)
        self.envs = envs

    @property
    def given(self) -> list[Any]:
        return self.envs.given

    def start(self, rng: np.random.Generator) -> Copies:
        copies = self.new_copies(rng, np.float64)
        return self.showing(copies, self.envs.reset(self._seeds(copies)))

    def move(self, copies: Copies, action: np.ndarray, live: np.ndarray, steps: int) -> Moved:
        self.envs.steps = steps
        moved = self.add_up(copies, self.envs.step(action, live.nonzero()[0]), live, np)
        if len(restarting := (moved.copies.first & (live | copies.waiting)).nonzero()[0]):
            # Only a group needs a seed, and seeding takes longer than many a step.
            seeds = self._seeds(moved.copies) if self.group > 1 else [None] * self.count
            for copy in restarting.tolist():
                self.envs.reset_at(copy, seeds[copy])
        return moved._replace(copies=self.showing(moved.copies, self.envs.observation()))

    def named(self, copies: Copies) -> Sections:
        return {}

    def close(self) -> None:
        self.envs.close()

    def _seeds(self, copies: Copies) -> list[Any]:
        return ((copies.streams[:-1, 1].astype(int) + int(copies.tick)) % 2**31).tolist()


class LookupMover(Mover):
    """For a task that is given by tables. A copy's state is its row of them."""

    given: tuple = ()

    def __init__(self, batch: LookupBatch, learner: Learner, gamma: float) -> None:
        super().__init__(learner, batch.spec, gamma)
        self.batch, self.close = batch, batch.close

    def start(self, rng: np.random.Generator) -> Copies:
        rows = np.zeros(self.count, int)
        copies = self.new_copies(rng, np.float64)
        return copies._replace(env_state=rows, observation=self.batch.observe(rows))

    def move(self, copies: Copies, action: np.ndarray, live: np.ndarray, steps: int) -> Moved:
        rows, outcome = self.batch.outcome(copies.env_state, copies.length, action)
        moved = self.add_up(copies, outcome, live, np)
        rows = np.where(live, rows, copies.env_state) * ~moved.copies.first
        onward = moved.copies._replace(env_state=rows, observation=self.batch.observe(rows))
        return moved._replace(copies=onward)

    def named(self, copies: Copies) -> Sections:
        vector, images, _ = copies.observation
        seen = {"observation": vector} | {f"image_{i}": image for i, image in enumerate(images)}
        return {"copies": copies.named(), "environment": {"rows": copies.env_state} | seen}
