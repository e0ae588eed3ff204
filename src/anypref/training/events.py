"""What a run tells its listeners: progress bars, logs and a user's callback."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Event:
    seed: int
    steps: int  # training steps so far
    folder: Path


@dataclass(frozen=True)
class Trained(Event):
    """A chunk of training ended."""

    episodes: int  # so far
    progress: float  # from 0 to 1
    error: float  # the running mean absolute error of the scaled values
    objectives: tuple[str, ...]
    returns: np.ndarray  # [n, M]: the undiscounted returns of the episodes that it finished


@dataclass(frozen=True)
class Checked(Event):
    """A quick measurement of the front, on the same few weights each time."""

    expected_utility: float  # in the user's units
    policies: int  # distinct and non-dominated
    # Every check so far, from 0 to 1, on objectives scaled to their ranges over all of them.
    curve: tuple[float, ...]

    @property
    def normalised_utility(self) -> float:
        return self.curve[-1]


@dataclass(frozen=True)
class Iterated(Event):
    """An outer loop, such as Deep OLS, trained for one weight and measured the policy."""

    iteration: int
    weights: np.ndarray
    returns: np.ndarray
    policies: int
    bound: float | None  # the estimated max CCS error, once every extreme weight is done


@dataclass(frozen=True)
class Saved(Event):
    """A checkpoint was written."""


@dataclass(frozen=True)
class Measuring(Event):
    """Training is over, and the front is being measured."""


@dataclass(frozen=True)
class Finished(Event):
    metrics: dict[str, Any]
