"""Learning from an environment, through the compiled or the host driver."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.agent.selection import Policies
from anypref.algorithms.algorithm import Algorithm
from anypref.config.schema import Settings
from anypref.envs.task import EPISODE_CAP, Task
from anypref.errors import AnyprefError
from anypref.evaluation.simulator import Simulator
from anypref.evaluation.trials import Trials
from anypref.store.folder import RunFolder
from anypref.training.copies import GymnasiumMover
from anypref.training.host import HostDriver
from anypref.training.results import Learned, conclude
from anypref.training.setup import Earlier, Setup
from anypref.training.signals import Signals


class OnlineSetup(Setup):
    def __init__(
        self,
        task: Task,
        algorithm: Algorithm,
        settings: Settings,
        signals: Signals,
        teacher: Callable | None = None,
        earlier: Sequence[Earlier] = (),
    ) -> None:
        """Without a `teacher`, teaching falls to the environment's own."""
        self.task, self.exclusive, limit = task, task.exclusive, task.limit or EPISODE_CAP
        # A teacher that is Python code, or that reads images, needs the environment's own steps.
        hosted = settings.teaching.on and (teacher or task.spec.observations.image_fields)
        self.watched = task.pure is None or bool(hosted)
        teacher = teacher or task.offers("teacher")
        if settings.teaching.on and teacher is None:
            raise AnyprefError(
                f"{task.maker.name} has no teacher of its own. Give one with --teacher: a run "
                "folder, file.py:function, or person."
            )
        super().__init__(
            algorithm,
            settings,
            task.spec,
            task.default_steps,
            earlier,
            needs_jax=task.pure is not None,
            limit=limit,
            potential=task.potential,
            teacher=teacher,
            hosted_teacher=self.watched,
        )
        learner = self.learner
        if task.exclusive and learner.copies > 1:
            raise AnyprefError(
                f"Only one instance of {task.maker.name} can be open at a time. Give --copies 1."
            )
        if task.pure is None or hosted:
            envs = task.host_batch(learner.copies, limit, "training")
            self.driver = HostDriver(
                learner, GymnasiumMover(envs, learner, settings.gamma), signals
            )
            self.check_share = -1.0 if task.exclusive else 0.2
        else:
            from anypref.envs.flat import FlatEnv
            from anypref.training.compiled import CompiledDriver
            from anypref.training.jax_copies import JaxMover

            mover = JaxMover(FlatEnv(task.pure, task.spec, limit), learner, settings.gamma)
            if learner.compiled:
                self.driver = CompiledDriver(learner, mover, settings.seeds * self._vectorised())
            else:
                self.driver = HostDriver(learner, mover, signals)
        self.simulator = Simulator(task, settings)

    def _vectorised(self) -> bool:
        return self.settings.seeds > 1 and getattr(self.device, "platform", "cpu") != "cpu"

    def seeds_in_memory(self) -> int:
        at_once = np.inf if self._vectorised() else os.cpu_count() or 1
        return 1 if self.watched else int(min(self.settings.seeds, at_once))

    def estimate(
        self, model: Model, conditions: np.ndarray, seeds: list[int]
    ) -> tuple[Policies, int]:
        before = self.simulator.steps
        policies = Trials(model, self.simulator).run(conditions, seeds)
        return policies, self.simulator.steps - before

    def conclude(self, folder: RunFolder, learned: Learned) -> dict[str, Any]:
        self.close()  # its copies of the environment, before measuring makes its own
        return conclude(folder, learned, self.task, self.settings)

    def close(self) -> None:
        super().close()
        self.simulator.close()
