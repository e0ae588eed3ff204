"""What the run loop asks of a driver: the thing that feeds a learner its trajectories.

A tick steps each copy of the environment once. A round is a few ticks and then an update. A
chunk is the rounds between two returns to the run loop.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from anypref.algorithms.learner import Clock, Learner, State
from anypref.components.sections import Sections
from anypref.spaces import Array

CHUNK_STEPS, CHUNK_TICKS = 512, 16  # a full chunk has at least this many of each


class Orders(NamedTuple):
    """What a chunk is to do. Pairs are of steps and episodes, counted from the chunk's start, so
    they fit 32 bits however long the run is. They are arrays, so changing them compiles nothing.
    """

    start: Array  # float32 [2]: the progress towards each kind of budget
    slope: Array  # float32 [2]: what each step and each episode adds to it
    left: Array  # int32 [2]: of the budget. No step past it counts
    pause: Array  # int32 [2]: the chunk ends with the round that reaches either
    warming_up: Array

    def clock(self, counts: Array, xp: Any) -> Clock:
        shares = self.start + self.slope * counts.astype(xp.float32)
        return Clock(xp.minimum(shares.max(), 1), self.warming_up)


class Job(NamedTuple):
    """One chunk of one seed."""

    state: State
    copies: Any  # the driver's own state
    orders: Orders
    steps: int  # taken before it, for messages
    seconds: float  # that are left of a budget in time
    rng: np.random.Generator


class Chunk(NamedTuple):
    """What a job left, and what it played."""

    state: State
    copies: Any
    counts: np.ndarray  # [2]: steps and episodes
    episodes: np.ndarray  # [n, 2 + 2 M]: the step each ended at, its length, totals and returns
    largest: np.ndarray  # [M]: the largest absolute reward
    unfinished: np.ndarray  # [N, M]: the returns so far of the episodes under way
    error: BaseException | None = None  # what cut it short, if its state is still sound


class Driver(Protocol):
    seeds_at_once: int

    def start(self, rng: np.random.Generator) -> Any:
        """Begin the first episodes, and return `copies`."""

    def advance(self, jobs: Sequence[Job]) -> list[Chunk]:
        """Run jobs that are all warming up, or all not. Their states are donated."""

    def named(self, copies: Any) -> Sections:
        """What a checkpoint keeps of `copies`. Without it, episodes start anew on resuming."""

    def close(self) -> None: ...


def rounds_in_a_chunk(learner: Learner) -> int:
    ticks = max(CHUNK_STEPS / learner.copies, CHUNK_TICKS)
    return math.ceil(ticks / learner.horizon)
