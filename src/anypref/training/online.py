"""Learning from an environment, through the compiled or the host driver."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.agent.selection import Policies
from anypref.config.schema import Settings
from anypref.envs.flat import FlatEnv
from anypref.envs.host import HostBatch
from anypref.envs.task import EPISODE_CAP, Task
from anypref.errors import AnyprefError
from anypref.evaluation.simulator import Simulator
from anypref.evaluation.trials import Trials
from anypref.learners.actor_critic import ActorCriticLearner
from anypref.learners.learner import Learner
from anypref.learners.qlearner import QLearner
from anypref.store.folder import RunFolder
from anypref.training.compiled import CompiledDriver
from anypref.training.core import Core
from anypref.training.guide import Guide
from anypref.training.host import HostDriver
from anypref.training.memory import require_memory, usual_capacity
from anypref.training.results import Learned, conclude
from anypref.training.setup import Setup
from anypref.training.shaping import Shaping
from anypref.training.teaching.companion import Companion
from anypref.training.teaching.teachers import CompiledTeacher, HostTeacher

FEWEST_UPDATES = 2500  # a small budget updates more often, to get near this


class OnlineSetup(Setup):
    def __init__(
        self,
        task: Task,
        settings: Settings,
        stopping: Callable[[], bool],
        teacher: Callable | None = None,
    ) -> None:
        """Without a `teacher`, teaching falls to the environment's own."""
        super().__init__(task.spec, settings, task.default_steps)
        self.task = task
        # With a budget in episodes the steps are unknown: assume short episodes.
        expected = min(self.budget.steps, 4 * self.budget.episodes)
        # A network that takes the weights as input has more to learn with each objective.
        most = 8 if self.network.has_heads else min(4, 12 // self.network.objectives)
        every = settings.update.every or max(2, min(most, expected // FEWEST_UPDATES))
        kind = ActorCriticLearner if task.spec.actions.continuous else QLearner
        learner = kind(self.network, settings)
        limit = task.limit or EPISODE_CAP
        # A teacher that is Python code, or that reads images, needs the environment's own steps.
        hosted = settings.teaching.on and (teacher or task.spec.observations.image_fields)
        if task.pure is None or hosted:
            envs = task.host_batch(settings.copies, limit, "training")
            self.core = Core(learner, settings, every, _guides(task, learner, teacher, envs))
            self.driver = HostDriver(self.core, envs, stopping)
            self.check_share = -1.0 if task.exclusive else 0.2
        else:
            self.core = Core(learner, settings, every, _guides(task, learner, None, None))
            together = self.device.platform != "cpu" and settings.seeds > 1
            env = FlatEnv(task.pure, task.spec, limit)
            self.driver = CompiledDriver(self.core, env, settings.seeds if together else 0)
        self.simulator = Simulator(task, settings)

        # Older rows would keep priorities that were set for other weights.
        stages = 1.5 if self.by_weight else 1
        steps = min(self.total.steps, stages * min(self.budget.steps, self.budget.episodes * limit))
        rows = settings.replay.capacity or min(steps, usual_capacity(task.spec))
        self.capacity = math.ceil(rows / self.core.round_steps) * self.core.round_steps
        at_once = min(settings.seeds, self.driver.seeds_at_once)
        require_memory(self.network, settings, self.capacity, at_once, self.device)

    def estimate(self, model: Model, weights: np.ndarray, seeds: list[int]) -> tuple[Policies, int]:
        before = self.simulator.steps
        policies = Trials(model, self.simulator).run(model.condition(weights), seeds)
        return policies, self.simulator.steps - before

    def conclude(self, folder: RunFolder, learned: Learned) -> dict[str, Any]:
        self.close()  # its copies of the environment, before measuring makes its own
        return conclude(folder, learned, self.task, self.settings)

    def close(self) -> None:
        super().close()
        self.simulator.close()


def _guides(
    task: Task, learner: Learner, teacher: Callable | None, envs: HostBatch | None
) -> list[Guide]:
    settings = learner.settings
    guides: list[Guide] = []
    if task.potential is not None and settings.shaping:
        guides.append(Shaping(task.potential, task.spec, settings))
    if settings.teaching.on:
        if (policy := teacher or task.offers("teacher")) is None:
            raise AnyprefError(
                f"{task.maker.name} has no teacher of its own. Give one with --teacher: a run "
                "folder, file.py:function, or person."
            )
        asked = CompiledTeacher(policy, task.spec) if envs is None else HostTeacher(policy, envs)
        guides.append(Companion(asked, learner, settings.teaching))
    return guides
