"""Deep OLS Learning (Mossalam et al., 2016): linear support with a network as its solver."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.components.networks.build import build_network
from anypref.components.policy_type import Tensors
from anypref.config.algorithms import ALGORITHMS
from anypref.front.linear_support import LinearSupport
from anypref.front.weights import rescale
from anypref.store.folder import RunFolder
from anypref.training import events
from anypref.training.core import Counts, progress, running
from anypref.training.run import Run
from anypref.training.setup import Setup


class DeepOlsRun(Run):
    """Trains one network after another through the same compiled code.

    `notes.iterations` holds each one's weights and returns in the user's units, and the linear
    support is rebuilt from them.
    """

    def __init__(self, setup: Setup, seed: int, folder: RunFolder) -> None:
        self.reuse = ALGORITHMS[setup.settings.algorithm].reuse
        self.trained: list[Tensors] = []  # each iteration's parameters, and its scales
        self.weights = np.eye(setup.network.objectives)[0]
        super().__init__(setup, seed, folder)
        self._limit_budget()

    @property
    def progress(self) -> float:
        """An estimate: the loop ends early when no corner is left."""
        iterations = len(self.trained) + super().progress
        spent = float(progress(self.ledger.counts, self.setup.total, np))
        return min(1.0, max(spent, iterations / self.settings.ols.iterations))

    def model(self) -> Model:
        """The networks of the kept policies as one, with each one's weights as its anchor."""
        kept = self._support().kept
        members = [self._parameters_of(index) for index in kept]
        stacked = {name: np.stack([member[name] for member in members]) for name in members[0]}
        weights = np.array([self.notes.iterations[index]["weights"] for index in kept])
        anchors = {"anchors": rescale(weights, self.scales).astype(np.float32)}
        architecture = self.network.architecture.model_copy(update={"members": len(kept)})
        tensors = self.learner_model().tensors | stacked | anchors
        return Model(build_network(self.network.spec, architecture), tensors)

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        tensors, record = super().state()
        for index, saved in enumerate(self.trained):
            tensors |= {f"trained/{index}/{name}": tensor for name, tensor in saved.items()}
        return tensors, record | {"weights": self.weights, "budget": self.budget}

    def restore(self, tensors: Tensors, record: dict[str, Any]) -> None:
        super().restore(tensors, record)
        self.weights, self.budget = np.array(record["weights"]), Counts(*record["budget"])
        names = [*self.network.parameter_shapes(), "scales"]
        self.trained = [
            {name: tensors[f"trained/{index}/{name}"] for name in names}
            for index in range(len(self.notes.iterations))
        ]

    def starting_parameters(self, weights: np.ndarray) -> Tensors:
        """New parameters, or the nearest visited weight's, with or without its last layer.

        A twin is always new.
        """
        fresh = self.core.learner.draw_parameters(self.rng)
        if self.reuse == "none":
            return fresh
        visited = rescale(np.array([row["weights"] for row in self.notes.iterations]), self.scales)
        distance = np.linalg.norm(visited - rescale(weights, self.scales), axis=1)
        nearest = np.flatnonzero(distance <= distance.min() + 1e-12)[-1]  # a retry's, if any
        parameters = fresh | self._parameters_of(int(nearest))
        if self.reuse == "partial":
            parameters |= {name: fresh[name] for name in fresh if name.startswith("output.")}
        return parameters

    def _aim(self) -> np.ndarray:
        return self.weights

    def _settling(self) -> bool:
        """An extreme weight means the same at any scale, and shows how far its objective goes."""
        return len(self.trained) < self.network.objectives

    def _after_chunk(self) -> Iterator[events.Event]:
        if running(self.counts, self.budget):
            return
        model = self.learner_model()
        names = [*self.network.parameter_shapes(), "scales"]
        self.trained.append({name: model.tensors[name] for name in names})
        returns = self._measure(model)
        row = {"steps": self.ledger.counts.steps, "weights": self.weights.tolist()}
        self.notes.iterations.append(row | {"returns": returns.tolist()})
        support = self._support()
        bound = float(support.bound) if np.isfinite(support.bound) else None
        self.notes.iterations[-1] |= {"policies": len(support.kept), "bound": bound}
        yield self.event(
            events.Iterated, len(self.trained), self.weights, returns, len(support.kept), bound
        )
        weights = support.next_weights()
        if weights is None or not running(self.ledger.counts, self.setup.total):
            self.notes.finished = True
        else:
            self.begin(weights)

    def _measure(self, model: Model) -> np.ndarray:
        """Two episodes if the task is deterministic, else up to a quarter of the training steps."""
        before = self.notes.evaluation_steps
        result = self._try(model, model.tensors["anchors"], 2)
        length = max(1, (self.notes.evaluation_steps - before) / 2)
        count = min(self.settings.evaluation.episodes, int(0.25 * self.counts.steps / length))
        if count > 2 and (result.stderr.any() or self.notes.verdict != "deterministic"):
            result = self._try(model, model.tensors["anchors"], count)
        return result.returns[0]

    def begin(self, weights: np.ndarray) -> None:
        """Start training for the user's `weights`."""
        self.weights = weights
        old = self.carry.learner
        learner = self.core.learner.init(self.starting_parameters(weights), old.constants)
        self.carry = self.carry._replace(
            learner=learner._replace(deterministic=old.deterministic, extremes=old.extremes),
            counts=Counts(0, 0).as_arrays(),
        )
        if not self.settings.ols.keep_replay and self.carry.replay.added:
            self.carry = self.carry._replace(replay=self.setup.empty_replay())
            self.notes.warming = True
        self._set_scales(self.scales)
        self._limit_budget()

    def _limit_budget(self) -> None:
        left = np.subtract(self.setup.total, self.ledger.counts)
        self.budget = Counts(*np.minimum(self.setup.budget, left).tolist())

    def _support(self) -> LinearSupport:
        ols = self.settings.ols
        support = LinearSupport(
            self.network.objectives, ols.tolerance, ols.iterations, ols.retries, confirm=True
        )
        for row in self.notes.iterations:
            support.add(row["weights"], row["returns"])
        return support

    def _parameters_of(self, index: int) -> Tensors:
        """An iteration's parameters, with its outputs converted to the current scales."""
        parameters = {name: tensor.copy() for name, tensor in self.trained[index].items()}
        ratio = parameters.pop("scales") / np.where(self.scales > 0, self.scales, 1)
        for layer in self.network.value_layers:
            for name in (f"{layer}.weight", f"{layer}.bias"):
                parameters[name] *= np.tile(ratio, self.network.spec.actions.size)
        return parameters
