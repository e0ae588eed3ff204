"""Learning from a log: the same update with no environment, and a front estimated on other rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.model import Model
from anypref.agent.selection import Policies, Rule, Selection
from anypref.algorithms.algorithm import Algorithm
from anypref.algorithms.dataset import Dataset, piece_returns
from anypref.algorithms.holdout import Holdout, for_training, hold_out
from anypref.algorithms.off_policy.cautious import CAUTIOUS, CautiousQNetwork
from anypref.components.evidence import row_hashes
from anypref.components.trees import take
from anypref.config.schema import Settings
from anypref.errors import AnyprefError
from anypref.evaluation.assess import evaluation_weights, score_front
from anypref.evaluation.logged.gains import improvement
from anypref.evaluation.logged.grade import Grader
from anypref.evaluation.shortlist import thinned_predictions
from anypref.front.weights import rescale, spread_weights
from anypref.logs.logged import Logged
from anypref.store.folder import RunFolder
from anypref.training.replayed import LogDriver
from anypref.training.results import Learned, publish
from anypref.training.setup import Earlier, Setup

PROBES = 128  # weights that are tried beside a model's anchors
PREDICTIONS = 2**16  # values that a model weighs in one call
MOST_STARTS = 4096  # the first observations that predictions average over. Estimates use them all


class Split(NamedTuple):
    whole: Logged
    training: Logged
    held: Holdout | None  # None if training sees every row

    @classmethod
    def of(cls, log: Logged, holding_out: bool) -> "Split":
        held = hold_out(log) if holding_out else None
        return cls(log, log if held is None else for_training(log, held), held)


class OfflineSetup(Setup):
    watch_share = np.inf  # predictions take no steps

    def __init__(
        self,
        split: Split,
        name: str,
        algorithm: Algorithm,
        settings: Settings,
        earlier: Sequence[Earlier] = (),
    ) -> None:
        if settings.episodes:
            raise AnyprefError(
                "Learning from a log plays no episodes. Give the number of updates with --steps."
            )
        self.name, self.split, self.data = name, split, Dataset(split.training, settings.gamma)
        steps = min(50_000, max(5000, self.data.size // 5))
        jax = algorithm.needs_jax
        super().__init__(algorithm, settings, split.whole.spec, steps, earlier, jax, log=self.data)
        self.driver = LogDriver(self.learner, self.data)
        log = split.whole
        starts = log.true_starts if len(log.true_starts) else log.starts
        starts = take(log.transitions.observation, starts[:: 1 + (len(starts) - 1) // MOST_STARTS])
        _, rows, self.counts = np.unique(row_hashes(starts), return_index=True, return_counts=True)
        self.starts = take(starts, rows)

    @cached_property
    def grader(self) -> Grader:
        assert self.split.held is not None
        return Grader(self.split.whole, self.split.held, self.settings.gamma)

    def estimate(
        self, model: Model, conditions: np.ndarray, seeds: list[int], most: float
    ) -> tuple[np.ndarray, int]:
        return self.predict(model, conditions).returns[:, None].repeat(len(seeds), axis=1), 0

    def predict(self, model: Model, conditions: np.ndarray) -> Policies:
        """The model's own values at the log's first observations."""
        block = max(1, PREDICTIONS // len(conditions) // model.spec.actions.size)
        parts = (slice(at, at + block) for at in range(0, len(self.counts), block))
        sums = (
            np.tensordot(self.counts[at], model.values(take(self.starts, at), conditions[None]), 1)
            for at in parts
        )
        returns = sum(sums) / self.counts.sum() * model.scales
        zeros = np.zeros(len(conditions))
        return Policies(conditions, returns, 0 * returns, zeros.astype(int), zeros)

    def conclude(self, folder: RunFolder, learned: Learned) -> dict[str, Any]:
        model, objectives = learned.model, len(learned.model.spec.objectives)
        probes = model.anchors
        if not (model.policy_type.closed or "anchors" in model.tensors):
            probes = np.concatenate([probes, model.condition(spread_weights(PROBES, objectives))])
        found, weights = self.predict(model, probes), evaluation_weights(objectives)
        if self.split.held is None:
            # Picking the best of many predictions would pick their errors, so selection is direct,
            # except that an outer loop's few policies are always chosen by their returns.
            rule: Rule = "measured" if learned.iterations else "direct"
            selection = Selection(thinned_predictions(found, len(found)), "predicted", rule, 0)
            weights = weights[: max(PROBES, 64 * len(weights) // len(self.counts))]
            served = self.predict(model, model.condition(rescale(weights, model.scales))).returns
        else:
            # The front is settled here, before any held-out row is looked at.
            safe = probes[:0]
            if isinstance(model.policy_type, CautiousQNetwork):
                count = max(objectives + 1, self.grader.affordable // 3)
                safe = model.condition(spread_weights(count, objectives), CAUTIOUS)
            count = max(self.grader.affordable - len(safe), objectives + 1)
            picked = np.concatenate([thinned_predictions(found, count).condition, safe])
            table, behaviour = self.grader.grade(model, picked), self.grader.behaviour()
            selection = Selection(table, "estimated", "measured", 0, behaviour)
            served = table.returns[table.best(weights)]
        label, utility = selection.label, (weights * served).sum(axis=1)
        reference, effort = self.settings.evaluation.reference, learned.effort
        reference = reference and tuple((model.spec.signs * reference).tolist())
        training = {"steps": 0, "episodes": 0, "updates": effort.steps, "seconds": effort.seconds}
        about = {key: value for key, value in learned.guidance.items() if key != "more"}
        scores = score_front(selection.policies.returns, None, reference, False) | {
            "training": training | about,
            "evaluation": {"steps": 0, "capped_episodes": 0},
            label: {"weights": len(weights), "expected_utility": float(utility.mean())},
            "log": self._coverage(),
        }
        if selection.behaviour is not None:
            scores["improvement"] = improvement(selection.policies, selection.behaviour)
        arrays = {"weights": weights, label: served, f"{label}_utility": utility}
        agent = Agent(model, selection, self.settings.gamma)
        return publish(folder, agent, learned, self.name, self.settings, scores, arrays)

    def _coverage(self) -> dict[str, Any]:
        log, pieces = self.split.whole, self.split.whole.pieces
        actions, space = log.transitions.action, log.spec.actions
        returns = (
            piece_returns(log.completed()[0], self.settings.gamma)[pieces.whole] * log.spec.signs
        )
        counts: dict[str, float] = {}
        if not space.continuous:
            counts = {"actions": space.size, "actions_logged": len(np.unique(actions))}
        if self.data.supported_share is not None:
            counts["supported_share"] = self.data.supported_share
        return {
            "transitions": len(actions),
            "held_out": 0 if self.split.held is None else len(self.split.held.rows),
            "episodes": len(np.unique(pieces.episode)),
            "dropped": int(log.dropped),
            **counts,
            "behaviour_returns": returns.mean(axis=0).tolist() if len(returns) else None,
            "reading": dict(log.reading),
        }
