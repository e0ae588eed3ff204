"""Learning from an environment, through the compiled or the host driver."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Algorithm
from anypref.components.episodes import Counts
from anypref.config.schema import Settings
from anypref.derived import derivation_of
from anypref.envs.objectives import learned_spec
from anypref.envs.task import EPISODE_CAP, Task
from anypref.errors import AnyprefError
from anypref.evaluation.budget import USUAL_EPISODES, default_limit
from anypref.evaluation.simulator import Simulator
from anypref.machine import usable_cores
from anypref.spec import Spec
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
        spec: Spec | None = None,
    ) -> None:
        """Without a `teacher`, teaching falls to the environment's own. `spec` is what to learn,
        if not what the settings say.
        """
        self.task, self.exclusive, limit = task, task.exclusive, task.limit or EPISODE_CAP
        self.derivation = derivation_of(spec or learned_spec(task, settings), task.functions)
        paid = None if algorithm.derives else self.derivation
        if paid and settings.teaching.on:
            raise AnyprefError("A teacher cannot be combined with --derive or --pareto.")
        # A user's Python code, or a teacher that reads images, needs the environment's own steps.
        hosted = settings.teaching.on and bool(teacher or task.spec.observations.image_fields)
        hosted |= paid is not None and not paid.traceable
        self.watched = task.pure is None or hosted
        lookup = None if paid else task.lookup_batch(limit)
        teacher = teacher or task.offers("teacher")
        if settings.teaching.on and teacher is None:
            raise AnyprefError(
                f"{task.maker.name} has no teacher of its own. Give one with --teacher: a run "
                "folder, file.py:function, or person."
            )
        super().__init__(
            algorithm,
            settings,
            paid.spec if paid else task.spec,
            task.default_steps,
            earlier,
            needs_jax=task.pure is not None and lookup is None,
            limit=limit,
            derivation=self.derivation,
            potential=None if paid else task.potential,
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
                learner, GymnasiumMover(envs, learner, settings.gamma, paid), signals
            )
            self.watch_share = 0.0 if task.exclusive else 0.3
        elif lookup and not learner.compiled:
            self.driver = HostDriver(learner, LookupMover(lookup, learner, settings.gamma), signals)
        else:
            from anypref.envs.flat import FlatEnv
            from anypref.training.compiled import CompiledDriver
            from anypref.training.jax_copies import JaxMover

            mover = JaxMover(FlatEnv(task.pure, task.spec, limit), learner, settings.gamma, paid)
            if learner.compiled:
                self.driver = CompiledDriver(learner, mover, settings.seeds * self._vectorised())
            else:
                self.driver = HostDriver(learner, mover, signals)
        self.simulator = Simulator(task, settings)

    def _vectorised(self) -> bool:
        return self.settings.seeds > 1 and getattr(self.device, "platform", "cpu") != "cpu"

    def seeds_in_memory(self) -> int:
        at_once = np.inf if self._vectorised() else usable_cores()
        return 1 if self.watched else int(min(self.settings.seeds, at_once))

    def estimate(
        self, model: Model, conditions: np.ndarray, seeds: list[int], most: float
    ) -> tuple[np.ndarray | None, int]:
        before = self.simulator.steps
        episodes = self.simulator.play(model, conditions, seeds, before + most, self.derivation)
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
