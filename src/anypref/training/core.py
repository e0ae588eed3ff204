"""The step that every driver shares: explore, store, learn.

A tick steps each copy of the environment once. A round is a few ticks and then their updates.
A chunk is a number of rounds, and its random numbers are drawn beforehand with NumPy.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from anypref.components.policy_type import Tensors
from anypref.components.replay import ring
from anypref.config.schema import Settings
from anypref.learners.exploration import EpsilonGreedy, Explorer, GaussianNoise, TickNoise
from anypref.learners.learner import Learner, LearnerState
from anypref.spaces import Array
from anypref.spec import Observation, Transition
from anypref.training.guide import Drawn, Guide

CHUNK_STEPS = 512
UNLIMITED = 2**31 - 1


class Acting(NamedTuple):
    """What passes from tick to tick."""

    explorer: Explorer
    guides: tuple[Any, ...]


class UpdateNoise(NamedTuple):
    rows: Array  # [3, B]
    learner: Array


class Noise(NamedTuple):
    ticks: TickNoise  # [rounds, ticks, ...]
    updates: UpdateNoise  # [rounds, updates, ...]
    keys: Array  # uint32 [rounds, ticks, 2, N, 2]: for a JAX environment's step and reset


class Counts(NamedTuple):
    steps: Any
    episodes: Any

    def as_arrays(self) -> "Counts":
        return Counts(np.int32(self.steps), np.int32(self.episodes))

    def as_ints(self) -> "Counts":
        return Counts(int(self.steps), int(self.episodes))


class Carry(NamedTuple):
    learner: LearnerState
    replay: ring.Replay
    novelty: Any  # the exploration's table
    guides: tuple[Any, ...]  # what each one has learned
    acting: Acting
    ended: Array  # bool [N]: whether the last tick ended each copy's episode
    counts: Counts  # towards the current budget
    world: Any  # a JAX environment's state and observation


class Orders(NamedTuple):
    """What a chunk is to do. These are arrays, so changing them compiles nothing."""

    budget: Counts  # sets the schedules
    stop: Counts  # the chunk ends early on reaching either
    learning: Array  # False in warm-up: act at random and make no updates


class Log(NamedTuple):
    """What a chunk played."""

    reward: np.ndarray  # [ticks, N, M]
    ended: np.ndarray  # [ticks, N]
    error: Exception | None = None  # what cut it short, if its state is still sound


def running(counts: Counts, stop: Counts) -> Any:
    return (counts.steps < stop.steps) & (counts.episodes < stop.episodes)


def progress(counts: Counts, budget: Counts, xp: Any = jnp) -> Any:
    shares = xp.maximum(counts.steps / budget.steps, counts.episodes / budget.episodes)
    return xp.minimum(shares, 1)


class Core:
    def __init__(
        self, learner: Learner, settings: Settings, every: int, guides: Sequence[Guide] = ()
    ) -> None:
        """`every` is the number of steps between updates."""
        self.learner = learner
        self.settings = settings
        self.guides = guides
        self.spec = learner.network.spec
        self.exploration = (GaussianNoise if self.spec.actions.continuous else EpsilonGreedy)(
            learner
        )
        self.copies = settings.copies
        self.ticks = max(1, round(every / self.copies))
        self.round_steps = self.ticks * self.copies
        self.updates = settings.update.repeats * max(1, round(self.round_steps / every))
        self.rounds = max(1, CHUNK_STEPS // self.round_steps)

    def new_carry(self, learner: LearnerState, replay: ring.Replay, world: Any, seed: int) -> Carry:
        rng = np.random.default_rng([seed, 5])
        return Carry(
            learner,
            replay,
            self.exploration.new_table(),
            tuple(guide.new_knowledge(replay.capacity, rng) for guide in self.guides),
            Acting(
                self.exploration.new_explorer(self.copies),
                tuple(guide.new_state(self.ticks, self.copies) for guide in self.guides),
            ),
            np.ones(self.copies, bool),
            Counts(0, 0).as_arrays(),
            world,
        )

    def noise(self, rng: np.random.Generator) -> Noise:
        updates = (self.rounds, self.updates)
        return Noise(
            self.exploration.noise(rng, self.rounds, self.ticks, self.copies),
            UpdateNoise(
                rng.random((*updates, 3, self.settings.update.batch), np.float32),
                self.learner.noise(rng, *updates),
            ),
            rng.integers(2**32, size=(self.rounds, self.ticks, 2, self.copies, 2), dtype=np.uint32),
        )

    def epsilon(self, counts: Counts, orders: Orders) -> Array:
        schedule = self.settings.exploration
        fallen = jnp.minimum(progress(counts, orders.budget) / schedule.share, 1)
        epsilon = schedule.start + fallen * (schedule.end - schedule.start)
        return jnp.where(orders.learning, epsilon, 1.0)

    def propose(
        self,
        tensors: Tensors,
        novelty: Any,
        acting: Acting,
        observation: Observation,
        ended: Array,
        epsilon: Array,
        noise: TickNoise,
    ) -> Acting:
        """The action that each copy intends, and what the guides make of it."""
        explorer = self.exploration.choose(
            tensors, novelty, acting.explorer, observation, ended, epsilon, noise
        )
        guides = zip(self.guides, acting.guides, strict=True)
        states = (guide.watch(state, tensors, explorer, observation) for guide, state in guides)
        return Acting(explorer, tuple(states))

    def decide(self, acting: Acting, tensors: Tensors, observation: Observation, xp: Any) -> Acting:
        """The actions to take. The host driver calls this uncompiled, with NumPy as `xp`."""
        explorer, states = acting.explorer, []
        for guide, state in zip(self.guides, acting.guides, strict=True):
            explorer, state = guide.intervene(state, tensors, explorer, observation, xp)
            states.append(state)
        return Acting(explorer, tuple(states))

    def absorb(self, carry: Carry, played: Transition, noise: UpdateNoise, orders: Orders) -> Carry:
        """End a round: store its transitions [ticks × N], then make its updates."""
        ended = played.outcome.terminated | played.outcome.truncated
        counts = Counts(
            carry.counts.steps + self.round_steps,
            carry.counts.episodes + ended.sum(dtype=jnp.int32),
        )
        done = progress(counts, orders.budget).astype(jnp.float32)

        def learn(index: Array, state: tuple) -> tuple:
            return self._learn(state, UpdateNoise(noise.rows[index], noise.learner[index]), done)

        start = carry.replay.added % carry.replay.capacity
        guides = zip(self.guides, carry.guides, carry.acting.guides, strict=True)
        learner = carry.learner
        for guide in self.guides:  # its rewards widened the bounds on values, so find them anew
            faded = (progress(carry.counts, orders.budget) < guide.fade) & (guide.fade <= done)
            learner = learner._replace(extremes=jnp.where(faded, 0, learner.extremes))
        state = (
            learner,
            ring.add(carry.replay, played),
            self.exploration.remember(carry.novelty, carry.learner.constants, played, new=True),
            tuple(guide.store(known, state, played, start) for guide, known, state in guides),
        )
        # A loop of no turns skips warm-up's updates without sending replay through a `cond`.
        turns = self.updates * orders.learning
        learner, replay, novelty, known = jax.lax.fori_loop(0, turns, learn, state)
        return Carry(
            learner, replay, novelty, known, carry.acting, carry.ended, counts, carry.world
        )

    def _learn(self, state: tuple, noise: UpdateNoise, done: Array) -> tuple:
        learner, replay, novelty, knowledge = state
        settings = self.settings.replay
        replay, stored, rows, chance = ring.sample(replay, noise.rows)
        # Where an action always has the same outcome, uneven sampling biases nothing.
        correction = jnp.where(learner.deterministic, 0, settings.correction)
        emphasis = jnp.maximum(chance / chance.max(), 1e-4) ** -correction
        batch, learned = stored, []
        for guide, known in zip(self.guides, knowledge, strict=True):
            drawn, strength = (
                Drawn(batch, rows, noise.rows[-1]),
                jnp.maximum(1 - done / guide.fade, 0),
            )
            known, outcome = guide.revise(known, learner.constants, drawn, strength)
            batch = batch._replace(outcome=outcome)
            learned.append(known)
        learner, errors = self.learner.update(
            learner, batch, emphasis / emphasis.mean(), noise.learner, done
        )
        replay = ring.prioritise(replay, rows, (errors + 1e-4) ** settings.priority)
        novelty = self.exploration.remember(novelty, learner.constants, stored, new=False)
        return learner, replay, novelty, tuple(learned)
