"""What the run loop asks of a learner. It never looks inside a learner's state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from anypref.agent.model import Model
from anypref.components.episodes import Counts, EpisodeStats
from anypref.components.policy_type import Tensors
from anypref.components.sections import Sections, by_path, refill
from anypref.spaces import Array
from anypref.spec import Observation, Transition


class State(NamedTuple):
    """It has two parts so that an action needn't copy the large one."""

    learned: Any  # changes in `update` and `calibrate`
    acting: Any = ()  # changes with every action, such as each copy's weights


class Clock(NamedTuple):
    progress: Array  # from 0 to 1, for schedules
    warming_up: Array  # bool. Seeds that train together share it


class Decision(NamedTuple):
    action: Array  # [N, ...], flat
    acting: Any = ()  # the next `State.acting`
    extras: Any = ()  # arrays [N, ...] that the update needs, such as log-probabilities


class Trajectory(NamedTuple):
    """T steps of N copies. Every array starts with the axes [T, N]."""

    transitions: Transition
    extras: Any
    live: Array  # False where a copy waited for its group, and took no step


class Status(NamedTuple):
    error: float = 0.0  # the recent absolute error of its scaled values
    deterministic: bool | None = None  # whether the task is, if the learner can tell
    finished: bool = False  # whether more steps could teach it nothing
    unfit: str = ""  # why the task has turned out not to suit it, so that `auto` hands over
    metrics: Mapping[str, Any] = {}  # to add under "training" in metrics.json


class Learner(ABC):
    """A round is `horizon` steps of each of `copies` environments, and then one `update`.

    If it is `compiled`, `act` and `update` are pure JAX functions, and `key` is a JAX key.
    Otherwise they are any Python code, and `key` is a NumPy generator.
    """

    compiled: ClassVar[bool] = True
    copies: int = 1
    horizon: int = 1
    group: int = 1  # this many neighbouring copies start their episodes together, from one seed
    stops_early: bool = False  # whether it may finish long before its budget ends

    # Each section's version, where it isn't 1.
    versions: ClassVar[Mapping[str, int]] = {}
    # The sections that further training keeps: always, and only if the task is the same.
    knowledge: ClassVar[tuple[str, ...]] = ("learned",)
    experience: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def init(self, rng: np.random.Generator, start: Tensors) -> State:
        """A new state. `start` holds any tensors of an earlier policy to begin from."""

    @abstractmethod
    def act(
        self, state: State, observation: Observation, first: Array, key: Any, clock: Clock
    ) -> Decision:
        """Legal actions for observations [N]. `first` marks those that start an episode."""

    @abstractmethod
    def update(self, state: State, trajectory: Trajectory, key: Any, clock: Clock) -> State: ...

    @abstractmethod
    def policy(self, state: State) -> Model:
        """All that it has learned so far, in NumPy arrays."""

    def imitating(self, model: Model, condition: np.ndarray) -> Tensors:
        """Parameters for `init` that bring along what they can of a policy for other objectives."""
        return {}

    def cold(self, state: State) -> bool:
        """Whether it must see some data before it can learn."""
        return False

    def warm_up(self, budget: Counts) -> Counts:
        """How much of `budget` a cold learner spends with `Clock.warming_up` set."""
        return Counts(1, 1, budget.seconds)

    def calibrate(self, state: State, stats: EpisodeStats, clock: Clock) -> State:
        """Set scales and statistics. It runs uncompiled, after every few rounds."""
        return state

    def status(self, state: State) -> Status:
        return Status()

    def intervene(
        self, state: State, decision: Decision, observation: Observation, given: list[Any]
    ) -> Decision:
        """Change a decision with any Python code, which can see the observations as `given`.

        It is called only around a Gymnasium environment's own steps.
        """
        return decision

    def restart(
        self, state: State, rng: np.random.Generator, start: Tensors, weights: np.ndarray
    ) -> State:
        """Begin a new policy that need serve only the user's `weights`, for an outer loop."""
        return self.init(rng, start)

    def forget(self, state: State) -> State:
        """Drop any stored transitions."""
        return state

    def save(self, state: State) -> Sections:
        return {"learned": by_path(state.learned), "acting": by_path(state.acting)}

    def load(self, state: State, sections: Sections) -> State:
        """`state` with the parts that are in `sections` replaced."""
        return refill(state, self.save, sections)


# From a model and conditions [N, C] to their mean discounted returns [N, M].
Evaluate = Callable[[Model, np.ndarray], np.ndarray]


class OuterLoop(ABC):
    """One seed's training as a series of stages, each with a budget and schedules of its own."""

    budget: Counts  # of a stage
    most: int  # stages
    iterations: list[dict[str, Any]]  # a JSON-ready row for each finished stage

    @abstractmethod
    def latest(self, model: Model) -> Model:
        """One of the learner's own models, out of an agent's that such a loop left."""

    @abstractmethod
    def begin(self, state: State, earlier: Model | None, evaluate: Evaluate) -> State:
        """The state for the first stage. `earlier` is an agent's model to train further."""

    @abstractmethod
    def advance(self, state: State, steps: int, evaluate: Evaluate) -> State | None:
        """Take in a finished stage, and give the state for the next if there is one."""

    @abstractmethod
    def policy(self, state: State) -> Model: ...

    @abstractmethod
    def save(self) -> Tensors: ...

    @abstractmethod
    def load(self, tensors: Tensors) -> None: ...
