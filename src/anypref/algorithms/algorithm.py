"""An algorithm: its settings with their defaults, and the learner that it makes for a problem."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.learner import Learner, OuterLoop
from anypref.components.episodes import Counts
from anypref.components.policy_type import PolicyType
from anypref.config.resolve import Layer
from anypref.config.schema import Settings
from anypref.derived import Derivation
from anypref.spec import Spec

if TYPE_CHECKING:
    from anypref.algorithms.dataset import Dataset
    from anypref.envs.pilot import Pilot
    from anypref.logs.logged import Logged


@dataclass(frozen=True)
class Facts:
    """What is known of a task while its settings are being resolved. None is "not yet"."""

    name: str | None = None  # for presets alone
    spec: Spec | None = None
    logged: bool | None = None  # whether it is a log, and not an environment
    continuous: bool | None = None
    limit: int | None = None  # the time limit, if it declares one
    shaped: bool = False  # whether it offers a potential
    derived: bool = False  # whether objectives are derived from its totals
    most_copies: int | None = None
    useful_copies: int = 1  # that would step side by side, on cores of their own
    task_steps: int | None = None  # the budget that the task declares
    step_seconds: float = 0.0  # of the simulator. A compiled one's steps count as free
    # The budget, if the user gave one.
    steps: int | None = None
    episodes: int | None = None
    minutes: float | None = None
    pilot: "Callable[[], Pilot] | None" = None  # plays a few random episodes when first called
    log: "Logged | None" = None  # the rows that training may see


@dataclass(frozen=True)
class Problem:
    """What a learner is made for. It holds no true front, and no evaluation weights."""

    spec: Spec
    budget: Counts  # of the whole run
    default_steps: int  # the task's own budget
    limit: int = 0  # the most steps in an episode
    memory: float = np.inf  # the bytes that each seed may use
    earlier: PolicyType | None = None  # that of the agent that is trained further
    earlier_steps: int = 0  # of the experience that comes with it
    derivation: Derivation | None = None  # for an algorithm that `derives`: what its agent serves
    log: "Dataset | None" = None  # each update then gets `copies` of its rows, with T = 1
    potential: Callable | None = None
    teacher: Callable | None = None
    hosted_teacher: bool = False  # whether that is any Python code, and not a JAX function


class Algorithm(ABC):
    """Subclass it, or a built-in one, and give the class to `learn` as its `algorithm`."""

    name: str  # by default from the class's: ActorCritic is "actor-critic"
    summary: str = ""
    settings: type[Settings] = Settings
    # Of "discrete" and "continuous" actions, a "log" and a "teacher".
    takes: tuple[str, ...] = ("discrete",)
    # "paper/NAME" adds to "paper" on the task NAME, and "paper/image" on images.
    presets: Mapping[str, Layer] = {}
    needs_jax: bool = True
    # Whether it learns the task as it is, and then works out policies for derived objectives.
    # Any other gets them as rewards, with the totals and the step in its observations.
    derives: bool = False

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name") or re.sub("(?<=[a-z])(?=[A-Z])", "-", cls.__name__).lower()

    @abstractmethod
    def learner(self, problem: Problem, settings: Any) -> Learner: ...

    def defaults(self, facts: Facts) -> Layer:
        """Settings by dotted key, where they differ from those in the `settings` class."""
        return {}

    def taught_defaults(self, facts: Facts) -> Layer:
        """More of those, for a run that has a teacher."""
        return {}

    def unused(self, facts: Facts) -> list[str]:
        """The keys and sections of the `settings` class that would have no effect."""
        return []

    def check(self, settings: Any) -> None:
        """Raise AnyprefError for settings that don't go together."""
        return

    def budget(self, settings: Any, task_steps: int) -> int:
        """The training steps when no budget is given. `task_steps` is the task's own."""
        return task_steps

    def made(self, model: Model) -> bool:
        """Whether it could have learned `model`, for an agent that has lost its run folder."""
        return False

    def derive(self, model: Model, derivation: Derivation) -> Model | None:
        """If it `derives`: policies for other derived objectives, from a model that it made."""
        return None

    def outer_loop(
        self, learner: Learner, problem: Problem, settings: Any, rng: np.random.Generator
    ) -> OuterLoop | None:
        return None
