"""Learning from a log: the same update with no environment, and a predicted front."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.model import Model
from anypref.agent.selection import Policies, Rule, Selection
from anypref.components.networks.qnetwork import QNetwork
from anypref.components.policy_type import PolicyType
from anypref.config.algorithms import ALGORITHMS
from anypref.config.schema import Settings
from anypref.errors import AnyprefError
from anypref.evaluation.assess import evaluation_weights, score_front
from anypref.evaluation.simulator import rows_of
from anypref.front.dominance import non_dominated
from anypref.front.scaling import ranges
from anypref.front.weights import rescale, spread_weights
from anypref.learners.learner import LearnerState
from anypref.learners.qlearner import QLearner
from anypref.logs.read import Logged
from anypref.spaces import Array
from anypref.spec import Transition
from anypref.store.folder import RunFolder
from anypref.training.core import Carry, Core, Counts, Log, progress
from anypref.training.dataset import Dataset, take
from anypref.training.driver import Job
from anypref.training.evidence import row_hashes
from anypref.training.memory import require_memory
from anypref.training.results import Learned, publish
from anypref.training.setup import Setup, Survey

SLICE = 32  # updates in one compiled call, whose batches are gathered beforehand
PROBES = 128  # weights on the front of a network that has no anchors
RESOLUTION = 0.005  # predictions nearer than this share of each range count as one policy


class OfflineDriver:
    """A step is an update. The log stays in host memory, and out of checkpoints."""

    seeds_at_once = 1

    def __init__(self, core: Core, data: Dataset) -> None:
        self.core, self.data = core, data
        self._learn = jax.jit(self._updates, donate_argnums=0)

    def start(self, rng: np.random.Generator) -> Any:
        return ()

    def resume(self, carry: Carry, rng: np.random.Generator) -> Carry:
        return carry

    def close(self) -> None:
        """There is nothing to release."""

    def advance(self, jobs: Sequence[Job]) -> list[tuple[Carry, Log]]:
        [(carry, noise, orders, _)] = jobs
        first, learner = int(carry.counts.steps), carry.learner
        count = min(self.core.rounds, int(orders.stop.steps) - first)
        draws = noise.updates.rows[:, 0].astype(float)
        rows = self.data.sampler(draws[:, 0] + draws[:, 1] * 2.0**-24)  # finer than a float32
        steps = Counts(first + 1 + np.arange(self.core.rounds), 0)
        done = progress(steps, orders.budget, np).astype(np.float32)
        for start in range(0, count, SLICE):
            part = slice(start, start + SLICE)
            batches = take(self.data.transitions, rows[part])
            due = np.int32(min(SLICE, count - start))
            learner = self._learn(
                learner, (batches, noise.updates.learner[part, 0], done[part]), due
            )
        carry = carry._replace(learner=learner, counts=Counts(first + count, 0).as_arrays())
        reward = np.zeros((count, 1, len(self.core.spec.objectives)))
        return [(carry, Log(reward, np.zeros((count, 1), bool)))]

    def _updates(
        self, learner: LearnerState, inputs: tuple[Transition, Array, Array], count: Array
    ) -> LearnerState:
        def update(index: Array, learner: LearnerState) -> LearnerState:
            batch, noise, done = take(inputs, index)
            return self.core.learner.update(learner, batch, 1.0, noise, done)[0]

        return jax.lax.fori_loop(0, count, update, learner)


class OfflineSetup(Setup):
    capacity = 0

    def __init__(self, logged: Logged, name: str, settings: Settings) -> None:
        if settings.episodes or settings.ols.episodes:
            raise AnyprefError(
                "Learning from a log plays no episodes. Give the number of updates with --steps."
            )
        if not ALGORITHMS[settings.algorithm].vector:
            raise AnyprefError(
                f"{settings.algorithm} predicts no returns, so a log alone gives it no front. Use "
                "anchored, envelope or dol-pr."
            )
        if settings.teaching.on:
            raise AnyprefError("A log's actions are already taken, so it can have no teacher.")
        size = len(logged.transitions.action)
        super().__init__(logged.spec, settings, min(50_000, max(5000, size // 5)))
        require_memory(self.network, settings, 0, 1, self.device)
        self.name = name
        self.data = Dataset(logged, self._supported(self.network), settings)
        if self.given_scales is None:
            self.given_scales = self.data.scales
        update = settings.update.model_copy(update={"repeats": 1})
        single = settings.model_copy(update={"copies": 1, "update": update})
        self.core = Core(QLearner(self.network, settings), single, every=1)
        self.driver = OfflineDriver(self.core, self.data)

    def survey(self) -> Survey:
        return Survey(self.data.statistics, self.data.verdict, self.data.largest)

    def estimate(self, model: Model, weights: np.ndarray, seeds: list[int]) -> tuple[Policies, int]:
        """The network's own values at the log's first observations."""
        model, starts = self._complete(model), self.data.starts
        rows = np.unique(row_hashes(starts), return_index=True, return_counts=True)[1:]
        conditions = model.condition(weights)
        values = [model.values(rows_of(starts, row[None]), conditions[None])[0] for row in rows[0]]
        returns = np.average(values, axis=0, weights=rows[1]) * model.scales
        zeros = np.zeros(len(weights))
        return Policies(conditions, returns, 0 * returns, zeros.astype(int), zeros), 0

    def conclude(self, folder: RunFolder, learned: Learned) -> dict[str, Any]:
        model, objectives = learned.model, self.network.objectives
        probes = model.tensors.get("anchors", spread_weights(PROBES, objectives)).astype(float)
        found = self.estimate(model, probes, [])[0]
        cells = np.round(found.returns / ranges(found.returns) / RESOLUTION)
        found = found[np.unique(cells, axis=0, return_index=True)[1]]
        found = found[non_dominated(found.returns)]
        # Picking the best of many predictions would pick their errors, so selection is direct,
        # except that Deep OLS's few networks are always chosen by their returns.
        rule: Rule = "measured" if model.policy_type.architecture.members else "direct"
        selection = Selection(found, "predicted", rule, direct_rule=0)
        agent = Agent(self._complete(model), selection, self.settings.gamma)
        weights = evaluation_weights(objectives)
        predicted = self.estimate(model, rescale(weights, model.scales), [])[0].returns
        utility = (weights * predicted).sum(axis=1)
        effort = learned.effort
        scores = score_front(found.returns, None, self.settings.evaluation.reference, False) | {
            "training": {
                "steps": 0,
                "episodes": 0,
                "updates": effort.steps,
                "seconds": effort.seconds,
            },
            "evaluation": {"steps": 0, "capped_episodes": 0},
            "predicted": {"weights": len(weights), "expected_utility": float(utility.mean())},
            "log": self.data.coverage(),
        }
        arrays = {"weights": weights, "predicted": predicted, "predicted_utility": utility}
        return publish(folder, agent, learned, self.name, self.settings, scores, arrays)

    def _supported(self, network: PolicyType) -> QNetwork:
        support = self.settings.offline.support or None
        return QNetwork(network.spec, network.architecture.model_copy(update={"support": support}))

    def _complete(self, model: Model) -> Model:
        return Model(self._supported(model.policy_type), model.tensors | self.data.support)
