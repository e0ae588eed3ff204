"""Deep OLS Learning (Mossalam et al., 2016): linear support, with any learner as its solver."""

from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.deep_ols.ensemble import join, members_of
from anypref.algorithms.deep_ols.settings import OlsSettings, Reuse
from anypref.algorithms.learner import Evaluate, Learner, OuterLoop, State
from anypref.components.episodes import Counts
from anypref.components.policy_type import Tensors
from anypref.components.trees import prefixed, under
from anypref.front.linear_support import LinearSupport
from anypref.front.weights import rescale, unscale


class DeepOlsLoop(OuterLoop):
    """`iterations` holds each policy's weights and returns in the user's units, and the linear
    support is rebuilt from them.
    """

    def __init__(
        self,
        learner: Learner,
        objectives: int,
        settings: OlsSettings,
        reuse: Reuse,
        budget: Counts,
        rng: np.random.Generator,
    ) -> None:
        self.learner, self.objectives, self.settings = learner, objectives, settings
        self.reuse, self.budget, self.rng, self.most = reuse, budget, rng, settings.iterations
        self.iterations = []
        self.trained: list[Tensors] = []  # each iteration's policy
        self.weights = np.eye(objectives)[0]
        self.inherited = 0  # policies that came from an earlier run

    def latest(self, model: Model) -> Model:
        return members_of(model)[-1]

    def begin(self, state: State, earlier: Model | None, evaluate: Evaluate) -> State:
        if earlier is None:
            return self.learner.restart(state, self.rng, {}, self.weights)
        for member in members_of(earlier):
            self.weights = unscale(member.weights_of(member.anchors[0]), member.scales)
            self._add(member, 0, evaluate)
        self.inherited = len(self.trained)
        return self._next(state) or state

    def advance(self, state: State, steps: int, evaluate: Evaluate) -> State | None:
        self._add(self.learner.policy(state), steps, evaluate)
        return self._next(state)

    def policy(self, state: State) -> Model:
        """The kept policies as one model."""
        kept, latest = self._support().kept, self.learner.policy(state)
        weights = np.array([self.iterations[index]["weights"] for index in kept])
        return join(latest, [self.trained[index] for index in kept], weights)

    def save(self) -> Tensors:
        tensors = {"weights": self.weights, "inherited": np.array(self.inherited)}
        for index, policy in enumerate(self.trained):
            tensors |= prefixed(f"{index}/", policy)
        return tensors

    def load(self, tensors: Tensors) -> None:
        self.weights, self.inherited = tensors["weights"], int(tensors["inherited"])
        self.trained = [under(f"{index}/", tensors) for index in range(len(self.iterations))]

    def _add(self, model: Model, steps: int, evaluate: Evaluate) -> None:
        returns = evaluate(model, model.condition(rescale(self.weights, model.scales)[None]))[0]
        row: dict[str, Any] = {"steps": steps, "weights": self.weights.tolist()}
        self.trained.append(model.tensors)
        self.iterations.append(row | {"returns": returns.tolist()})
        support = self._support()
        bound = float(support.bound) if np.isfinite(support.bound) else None
        self.iterations[-1] |= {"policies": len(support.kept), "bound": bound}

    def _next(self, state: State) -> State | None:
        support = self._support()
        weights = support.next_weights()
        if weights is None and self.inherited:  # further training goes round the kept policies
            kept = support.kept[len(self.trained) % len(support.kept)]
            weights = np.array(self.iterations[kept]["weights"])
        if weights is None:
            return None
        self.weights = weights
        state = self.learner.restart(state, self.rng, self.start(state, weights), weights)
        return state if self.settings.keep_replay else self.learner.forget(state)

    def start(self, state: State, weights: np.ndarray) -> Tensors:
        """Nothing, or the nearest visited weight's tensors, with or without the last layer."""
        if self.reuse == "none":
            return {}
        scales = self.learner.policy(state).scales
        visited = rescale(np.array([row["weights"] for row in self.iterations]), scales)
        distance = np.linalg.norm(visited - rescale(weights, scales), axis=1)
        nearest = self.trained[np.flatnonzero(distance <= distance.min() + 1e-12)[-1]]
        whole = self.reuse == "full"
        return {name: x for name, x in nearest.items() if whole or not name.startswith("output.")}

    def _support(self) -> LinearSupport:
        ols, most = self.settings, self.settings.iterations + self.inherited
        support = LinearSupport(self.objectives, ols.tolerance, most, ols.retries, confirm=True)
        for row in self.iterations:
            support.add(row["weights"], row["returns"])
        return support
