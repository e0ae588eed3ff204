"""Learning from an environment, through the compiled or the host driver."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Algorithm
from anypref.components.episodes import Counts
from anypref.config.schema import Settings
from anypref.envs.task import EPISODE_CAP, Task
from anypref.errors import AnyprefError
from anypref.evaluation.budget import USUAL_EPISODES, default_limit
from anypref.evaluation.simulator import Simulator
from anypref.spec import Observation
from anypref.store.folder import RunFolder
from anypref.training.copies import GymnasiumMover, LookupMover
from anypref.training.host import HostDriver
from anypref.training.results import Learned, conclude
from anypref.training.setup import TRAINING_TIME, Earlier, Setup
from anypref.training.signals import Signals


class OnlineSetup(Setup):
    watch_share = 5.0  # a pure environment's steps cost next to nothing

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
        lookup = task.lookup_batch(limit)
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
            needs_jax=task.pure is not None and lookup is None,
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
            self.watch_share = 0.0 if task.exclusive else 0.3
        elif lookup and not learner.compiled:
            self.driver = HostDriver(learner, LookupMover(lookup, learner, settings.gamma), signals)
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
        self, model: Model, conditions: np.ndarray, seeds: list[int], most: float
    ) -> tuple[np.ndarray | None, int]:
        def act(observation: Observation, rows: np.ndarray) -> np.ndarray:
            return model.actions(observation, conditions[rows])

        before = self.simulator.steps
        episodes = self.simulator.run(act, len(conditions), seeds, before + most)
        return episodes.returns if episodes.lengths.all() else None, self.simulator.steps - before

    def conclude(self, folder: RunFolder, learned: Learned) -> dict[str, Any]:
        self.close()  # its copies of the environment, before measuring makes its own
        settings, effort = self.settings, learned.effort
        length = self.episode_steps(Counts(effort.steps, effort.episodes))
        if (limit := settings.evaluation.steps) is not None:
            limit = max(limit - effort.evaluation_steps, limit // 2)
        elif settings.minutes:  # the rest of the time, at training's pace
            limit = int(effort.steps * (1 / TRAINING_TIME - 1))
            limit = min(
                max(limit, int(USUAL_EPISODES * length)),
                default_limit(effort.steps, length, self.task.pure is not None),
            )
        evaluation = settings.evaluation.model_copy(update={"steps": limit})
        return conclude(
            folder, learned, self.task, settings.model_copy(update={"evaluation": evaluation})
        )

    def close(self) -> None:
        super().close()
        self.simulator.close()
