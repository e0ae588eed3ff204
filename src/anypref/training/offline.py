"""Learning from a log: the same update with no environment, and a predicted front."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.model import Model
from anypref.agent.selection import Policies, Rule, Selection
from anypref.algorithms.algorithm import Algorithm
from anypref.algorithms.dataset import Dataset
from anypref.components.evidence import row_hashes
from anypref.components.trees import take
from anypref.config.schema import Settings
from anypref.errors import AnyprefError
from anypref.evaluation.assess import evaluation_weights, score_front
from anypref.front.dominance import non_dominated
from anypref.front.scaling import ranges
from anypref.front.weights import rescale, spread_weights
from anypref.logs.logged import Logged
from anypref.store.folder import RunFolder
from anypref.training.replayed import LogDriver
from anypref.training.results import Learned, publish
from anypref.training.setup import Earlier, Setup

PROBES = 128  # weights on the front of a network that has no anchors
RESOLUTION = 0.005  # predictions nearer than this share of each range count as one policy


class OfflineSetup(Setup):
    watch_share = np.inf  # predictions take no steps

    def __init__(
        self,
        logged: Logged,
        name: str,
        algorithm: Algorithm,
        settings: Settings,
        earlier: Sequence[Earlier] = (),
    ) -> None:
        if settings.episodes:
            raise AnyprefError(
                "Learning from a log plays no episodes. Give the number of updates with --steps."
            )
        self.name, self.data = name, Dataset(logged, settings.gamma)
        steps = min(50_000, max(5000, self.data.size // 5))
        super().__init__(algorithm, settings, logged.spec, steps, earlier, True, log=self.data)
        self.driver = LogDriver(self.learner, self.data)

    def estimate(
        self, model: Model, conditions: np.ndarray, seeds: list[int], most: float
    ) -> tuple[np.ndarray, int]:
        return self.predict(model, conditions).returns[:, None].repeat(len(seeds), axis=1), 0

    def predict(self, model: Model, conditions: np.ndarray) -> Policies:
        """The model's own values at the log's first observations."""
        starts = self.data.starts
        rows = np.unique(row_hashes(starts), return_index=True, return_counts=True)[1:]
        values = [model.values(take(starts, row[None]), conditions[None])[0] for row in rows[0]]
        returns = np.average(values, axis=0, weights=rows[1]) * model.scales
        zeros = np.zeros(len(conditions))
        return Policies(conditions, returns, 0 * returns, zeros.astype(int), zeros)

    def conclude(self, folder: RunFolder, learned: Learned) -> dict[str, Any]:
        model, objectives = learned.model, len(learned.model.spec.objectives)
        probes = model.tensors.get("anchors", spread_weights(PROBES, objectives)).astype(float)
        found = self.predict(model, model.condition(probes))
        cells = np.round(found.returns / ranges(found.returns) / RESOLUTION)
        found = found[np.unique(cells, axis=0, return_index=True)[1]]
        found = found[non_dominated(found.returns)]
        # Picking the best of many predictions would pick their errors, so selection is direct,
        # except that an outer loop's few policies are always chosen by their returns.
        rule: Rule = "measured" if learned.iterations else "direct"
        selection = Selection(found, "predicted", rule, direct_rule=0)
        agent = Agent(model, selection, self.settings.gamma)
        weights = evaluation_weights(objectives)
        predicted = self.predict(model, model.condition(rescale(weights, model.scales))).returns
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
