"""Search a model's policies for the answer to a request, by playing in the environment."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.choice import Choice
from anypref.agent.choosing import answer
from anypref.agent.model import Model
from anypref.agent.request import Request
from anypref.components.threads import one_blas_thread
from anypref.config.schema import Settings
from anypref.envs.host import seeded_globals
from anypref.envs.task import Task
from anypref.evaluation.boundary import search
from anypref.evaluation.simulator import Simulator
from anypref.evaluation.tails import training_totals
from anypref.evaluation.trials import Trials, draw_seeds
from anypref.store.folder import RunFolder

STEPS, COMPILED_STEPS = 100_000, 1_000_000  # a search's budget
TRAINING_SHARE, MOST_STEPS = 0.4, 400_000  # it grows to this share of training, up to a limit


@dataclass
class Searcher:
    agent: Agent
    request: Request
    task: Task
    settings: Settings
    episodes: int | None
    seed: int
    own_task: bool  # whether the agent's front was measured on this task
    chance: bool = False  # whether the task has proved stochastic

    @property
    def budget(self) -> int:
        return STEPS if self.task.pure is None else COMPILED_STEPS

    def budget_after(self, steps: float) -> int:
        """The budget after that many training `steps`. A probability or a CVaR needs more."""
        return int(np.clip(TRAINING_SHARE * steps, self.budget, max(self.budget, MOST_STEPS)))

    def among_own(self, searches: int = 1) -> Choice:
        """Search the agent's own policies. That many `searches` share the risk of a false pass."""
        budget, goal = self.budget, self.request.goal
        rare = any(goal.objectives[column] in self.request.added for column in goal.columns)
        if rare and searches == 1 and self.agent.path is not None:
            metrics = RunFolder(self.agent.path).metrics_so_far()
            budget = self.budget_after(metrics.get("training", {}).get("steps", 0))
        known, same = self.agent.measured.policies, self.own_task and not self.request.added
        with self.playing(self.agent.model, 4) as (trials, rng):
            trials.tails.add_stored(known)
            found = search(trials, known, self.request, budget, self.episodes, rng, same, searches)
        return answer(self.agent, self.request, *found)

    def among(self, trained: Model, steps: int) -> Choice:
        """Search the policies that `steps` of training gave, as the second of two searches."""
        budget = self.budget_after(steps)
        with self.playing(trained, 5) as (trials, rng):
            known = trials.run(
                trained.anchors[: trained.policy_type.objectives], draw_seeds(rng, 1)
            )
            found = search(trials, known, self.request, budget, self.episodes, rng, searches=2)
        return answer(self.agent, self.request, *found, trained=trained)

    @cached_property
    def _training_totals(self) -> np.ndarray:
        """The run's training episodes, in the goal's columns."""
        agent, request = self.agent, self.request
        if agent.path is None:
            return np.zeros((0, len(request.goal.objectives)))
        totals = training_totals(RunFolder(agent.path), agent.spec, request.derivation)
        return np.hstack([totals, totals[:, [column for column, _ in request.cvar_columns]]])

    @contextlib.contextmanager
    def playing(self, model: Model, stream: int) -> Iterator[tuple[Trials, np.random.Generator]]:
        """Each `stream` has seeds of its own, which measuring the front never used."""
        agent, request = self.agent, self.request
        rng = np.random.default_rng([self.seed, stream])
        simulator = Simulator(self.task, self.settings)
        with (
            contextlib.closing(simulator),
            one_blas_thread(),
            seeded_globals(int(rng.integers(2**31))),
        ):
            trials = Trials(model, simulator, request.derivation, request.cvar_columns)
            trials.tails.add_training(self._training_totals)
            trials.tails.chance |= self.chance or bool(agent.measured.policies.stderr.any())
            try:
                yield trials, rng
            finally:
                self.chance = trials.tails.chance
