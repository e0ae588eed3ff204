"""All that a run's seeds share: the learner, the compiled code, the budget and the data source."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Algorithm, Problem
from anypref.components.episodes import UNLIMITED, Counts
from anypref.config.schema import Settings
from anypref.errors import AnyprefError
from anypref.machine import free_memory
from anypref.spec import Spec
from anypref.store.folder import RunFolder
from anypref.training.driver import Driver
from anypref.training.results import Learned

TRAINING_TIME = 0.85  # of a budget in minutes. The rest is for measuring


class Earlier(NamedTuple):
    """A finished run or an agent, which one seed trains further."""

    model: Model
    counts: Counts  # that went into it, or zeros if they are unknown
    checkpoint: Path | None
    same_task: bool  # whether its stored transitions still hold


class Setup(ABC):
    """Making one checks the settings against the task, and takes no step."""

    driver: Driver
    watch_share: float = 0.0  # the steps that watching progress may take for each training step
    exclusive: bool = False  # whether measuring needs training's copy of the environment
    watched: bool = False  # whether it runs a user's code that may hang
    may_hand_over: bool = False  # whether another algorithm is ready, should this one not suit
    about: Mapping[str, Any] = {}  # how the run was set up, for its metrics
    start: Mapping[str, Any] = {}  # some parameters to begin from, without an earlier run

    def __init__(
        self,
        algorithm: Algorithm,
        settings: Settings,
        spec: Spec,
        default_steps: int,
        earlier: Sequence[Earlier],
        needs_jax: bool,
        **details: Any,
    ) -> None:
        """`details` are more fields of the problem."""
        self.algorithm, self.settings, self.earlier = algorithm, settings, earlier
        lists = {"scales": settings.scales, "evaluation.reference": settings.evaluation.reference}
        names = (derived.spec if (derived := details.get("derivation")) else spec).objectives
        for name, given in lists.items():
            if isinstance(given, tuple) and len(given) != len(names):
                raise AnyprefError(f"{name} needs a number for each of: {', '.join(names)}.")
        self.device, free = None, free_memory()
        if needs_jax or algorithm.needs_jax or settings.device == "gpu":
            from anypref.training.runtime import find_device

            self.device = find_device(settings.device)
            free = (self.device.memory_stats() or {}).get("bytes_limit") or free
        steps = settings.steps
        if not (steps or settings.episodes or settings.minutes):
            steps = algorithm.budget(settings, default_steps)
        seconds = TRAINING_TIME * 60 * settings.minutes if settings.minutes else UNLIMITED
        self.problem = Problem(
            spec,
            Counts(steps or UNLIMITED, settings.episodes or UNLIMITED, seconds),
            default_steps,
            memory=free / self.seeds_in_memory(),
            earlier=earlier[0].model.policy_type if earlier else None,
            earlier_steps=max((one.counts.steps for one in earlier if one.same_task), default=0),
            **details,
        )
        self.learner = algorithm.learner(self.problem, settings)

    def seeds_in_memory(self) -> int:
        return 1

    def computing(self) -> contextlib.AbstractContextManager:
        if self.device is None:
            return contextlib.nullcontext()
        from anypref.training.runtime import computing_on

        return computing_on(self.device)

    @abstractmethod
    def estimate(
        self, model: Model, conditions: np.ndarray, seeds: list[int], most: float
    ) -> tuple[np.ndarray | None, int]:
        """Returns [policies, seeds, M], or None if `most` steps ran out, and the steps it took."""

    def episode_steps(self, counts: Counts) -> float:
        """The likely steps of an episode, going by training. It is nearly 0 for a log."""
        return min(counts.steps / max(counts.episodes, 1), self.problem.limit or 1e-9)

    @abstractmethod
    def conclude(self, folder: RunFolder, learned: Learned) -> dict[str, Any]:
        """Turn a trained model into a finished run, and return its metrics."""

    def close(self) -> None:
        self.driver.close()
