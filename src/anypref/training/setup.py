"""All that a run's seeds share: the network, the compiled code, the budget and the data source."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from anypref.agent.model import Model
from anypref.agent.selection import Policies
from anypref.components.networks.build import build_network
from anypref.components.policy_type import Tensors
from anypref.components.replay import ring
from anypref.config.algorithms import ALGORITHMS
from anypref.config.schema import Settings
from anypref.errors import AnyprefError
from anypref.front.weights import read_weights
from anypref.learners.design import design
from anypref.spec import Spec
from anypref.store.folder import RunFolder
from anypref.training.core import UNLIMITED, Core, Counts
from anypref.training.driver import Driver
from anypref.training.evidence import Verdict
from anypref.training.results import Learned
from anypref.training.runtime import dispatch_inline, find_device


class Survey(NamedTuple):
    """What a run otherwise learns about its task in warm-up."""

    statistics: Tensors  # the encoder's
    verdict: Verdict
    largest: np.ndarray  # [M]: the largest absolute reward


class Setup(ABC):
    """Making one checks the settings against the task, and takes no step."""

    core: Core
    driver: Driver
    capacity: int  # of replay
    check_share: float = math.inf  # the steps that checks may take for each training step

    def __init__(self, spec: Spec, settings: Settings, default_steps: int) -> None:
        self.settings = settings
        dispatch_inline()
        self.device = find_device(settings.device)
        if settings.weights is not None:
            read_weights(settings.weights, spec.objectives)
        lists = {"scales": settings.scales, "evaluation.reference": settings.evaluation.reference}
        for name, given in lists.items():
            if isinstance(given, tuple) and len(given) != len(spec.objectives):
                names = ", ".join(spec.objectives)
                raise AnyprefError(f"{name} needs a number for each of: {names}.")
        self.given_scales: np.ndarray | None = None
        if settings.scales != "auto":
            scales = 1.0 if settings.scales == "none" else settings.scales
            self.given_scales = np.broadcast_to(scales, len(spec.objectives))
        self.network = build_network(spec, design(spec, settings))
        self.by_weight = ALGORITHMS[settings.algorithm].weights == "corners"
        self.total, self.budget = self._budgets(default_steps)

    def survey(self) -> Survey | None:
        """None unless all the data is there from the start."""
        return None

    @abstractmethod
    def estimate(self, model: Model, weights: np.ndarray, seeds: list[int]) -> tuple[Policies, int]:
        """The returns of the policies for scaled `weights`, and the environment steps it took."""

    @abstractmethod
    def conclude(self, folder: RunFolder, learned: Learned) -> dict[str, Any]:
        """Turn a trained model into a finished run, and return its metrics."""

    def close(self) -> None:
        self.driver.close()

    def empty_replay(self) -> ring.Replay:
        prioritised = self.capacity > 0 and self.settings.replay.priority > 0
        return ring.empty(self.network.spec, self.capacity, self.settings.update.batch, prioritised)

    def _budgets(self, default: int) -> tuple[Counts, Counts]:
        """The whole run's budget, and one network's. They differ for Deep OLS."""
        settings = self.settings
        total = Counts(settings.steps or UNLIMITED, settings.episodes or UNLIMITED)
        unset = not (settings.steps or settings.episodes)
        if not self.by_weight:
            total = Counts(default, UNLIMITED) if unset else total
            return total, total
        ols = settings.ols
        if ols.steps or ols.episodes:
            return total, Counts(ols.steps or UNLIMITED, ols.episodes or UNLIMITED)
        if unset:
            return total, Counts(default // 4, UNLIMITED)
        shares = max(1, min(ols.iterations, max(ols.iterations // 3, 2 * self.network.objectives)))
        return total, Counts(*(n if n == UNLIMITED else math.ceil(n / shares) for n in total))
