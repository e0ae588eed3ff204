"""The host driver: a Python loop, for a Gymnasium environment or a learner that isn't compiled."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anypref.algorithms.learner import Clock, Decision, Learner, State, Trajectory
from anypref.components.trees import tree_map
from anypref.envs import faults
from anypref.errors import AnyprefError, Interrupted
from anypref.spec import Transition
from anypref.training.copies import Copies
from anypref.training.driver import Chunk, Job, rounds_in_a_chunk
from anypref.training.signals import Signals


class HostDriver:
    seeds_at_once = 1  # environments that use global generators would disturb each other

    def __init__(self, learner: Learner, mover: Any, signals: Signals) -> None:
        self.learner, self.mover, self.signals = learner, mover, signals
        self.start, self.named, self.close = mover.start, mover.named, mover.close
        self.rounds = rounds_in_a_chunk(learner)
        self._act, self._update = learner.act, learner.update
        if learner.compiled:
            self._act, self._update = _compile(learner.act), _compile(learner.update, 0)

    def advance(self, jobs: Sequence[Job]) -> list[Chunk]:
        [job] = jobs
        state, copies, orders = job[:3]
        objectives, deadline = self.mover.objectives, time.monotonic() + job.seconds
        counts, largest, error = np.zeros(2, int), np.zeros(objectives), None
        episodes = [np.zeros((0, 2 + 2 * objectives))]
        try:
            for _ in range(self.rounds):
                if (counts >= orders.pause).any():
                    break
                played: list[Trajectory] = []
                clock = orders.clock(counts, np)
                while len(played) < self.learner.horizon and not self.signals.stopping():
                    live = copies.live(counts, orders, np)
                    if not live.any() or time.monotonic() > deadline:
                        break
                    steps, seen = job.steps + int(counts[0]), copies.observation
                    decision = self._decide(state, copies, clock, job.rng, steps)
                    with self.signals.at_once():
                        copies, outcome, ended, sums = self.mover.move(
                            copies, decision.action, live, steps
                        )
                    state = State(state.learned, decision.acting)
                    transition = Transition(seen, decision.action, outcome)
                    played.append(Trajectory(transition, decision.extras, live))
                    if (ended := ended & live).any():
                        at = counts[0] + np.cumsum(live)
                        episodes.append(np.column_stack([at, sums])[ended])
                    counts += np.count_nonzero(live), np.count_nonzero(ended)
                if len(played) < self.learner.horizon:
                    break
                trajectory = tree_map(_stack, *played)
                reward = trajectory.transitions.outcome.reward[trajectory.live]
                largest = np.maximum(largest, np.abs(reward).max(axis=0))
                key = self._key(copies, 1, job.rng)
                state = self._update(state, trajectory, key, orders.clock(counts, np))
        except (AnyprefError, Interrupted) as fault:
            error = fault
        rows = np.concatenate(episodes)
        return [Chunk(state, copies, counts, rows, largest, copies.sums[:, 1], error)]

    def _decide(
        self, state: State, copies: Copies, clock: Clock, rng: np.random.Generator, steps: int
    ) -> Decision:
        seen = copies.observation
        decision = self._act(state, seen, copies.first, self._key(copies, 0, rng), clock)
        try:
            with self.signals.at_once():  # it may be waiting for a person
                decision = self.learner.intervene(state, decision, seen, self.mover.given)
        except AnyprefError as fault:
            raise faults.at_step("training", steps + 1, fault) from fault
        return decision._replace(action=np.asarray(decision.action))

    def _key(self, copies: Copies, stream: int, rng: np.random.Generator) -> Any:
        if not self.learner.compiled:
            return rng
        return np.array([copies.streams[-1, stream], copies.tick], np.uint32)


def _stack(*leaves: Any) -> np.ndarray:
    return np.array([np.asarray(leaf) for leaf in leaves])


def _compile(method: Callable, *donated: int) -> Any:
    """`method`, whose last but one argument is a key, compiled to take that key's raw data."""
    import jax

    from anypref.envs.precision import jit

    def call(*arguments: Any) -> Any:
        return method(*arguments[:-2], jax.random.wrap_key_data(arguments[-2]), arguments[-1])

    return jit(call, donate_argnums=donated)
