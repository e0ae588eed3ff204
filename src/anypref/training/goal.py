"""Training towards one goal, from a policy of an agent. It writes no agent of its own."""

from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Algorithm
from anypref.config.schema import Settings
from anypref.envs.task import Task
from anypref.spec import Spec
from anypref.store.folder import RunFolder
from anypref.training.online import OnlineSetup
from anypref.training.results import Learned
from anypref.training.signals import Signals


class GoalSetup(OnlineSetup):
    learned: Learned  # once training is over

    def __init__(
        self,
        task: Task,
        algorithm: Algorithm,
        settings: Settings,
        signals: Signals,
        spec: Spec,
        model: Model,
        condition: np.ndarray,
    ) -> None:
        super().__init__(task, algorithm, settings, signals, spec=spec)
        self.start = self.learner.imitating(model, condition)

    def conclude(self, folder: RunFolder, learned: Learned) -> dict[str, Any]:
        self.learned = learned
        return {"front": {"policies": len(learned.model.anchors)}}
