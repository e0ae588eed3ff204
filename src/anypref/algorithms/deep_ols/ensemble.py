"""Policies that were each trained for one weighting, as one model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.components.networks.build import build_network
from anypref.components.networks.network import Network, nearest_anchor
from anypref.components.policy_type import PolicyType, Shapes, Tensors, policy_type_named
from anypref.components.trees import prefixed, under
from anypref.front.weights import rescale
from anypref.spaces import Array, Record
from anypref.spec import Observation, Spec


class Members(Record):
    policy_type: str
    architecture: dict[str, Any]
    count: int


class Ensemble(PolicyType):
    """Members of any one policy type. Weights are served by the member with the nearest anchor."""

    name, description, closed = "ensemble", Members, True

    def __init__(self, spec: Spec, architecture: Members) -> None:
        super().__init__(spec, architecture)
        kind = policy_type_named(architecture.policy_type)
        self.member = kind(spec, kind.description.model_validate(architecture.architecture))
        self.predicts = "returns" if self.member.predicts == "returns" else "own utility"

    def shapes(self) -> Shapes:
        count = self.architecture.count
        shapes = {"scales": (self.objectives,), "anchors": (count, self.objectives)}
        for index in range(count):
            shapes |= prefixed(f"{index}/", self.member.shapes())
        return shapes

    def act(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        return self._nearest(
            tensors, conditions, lambda model, own: model.actions(observation, own)
        )

    def predict(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        def values(model: Model, own: Array) -> Array:
            ratio = model.scales / np.where(tensors["scales"] > 0, tensors["scales"], 1)
            return model.values(observation, own) * (ratio if self.predicts == "returns" else 1)

        return self._nearest(tensors, conditions, values)

    def _nearest(self, tensors: Tensors, conditions: Array, function: Callable) -> Array:
        weights = self.weights_of(conditions)
        nearest, result = nearest_anchor(tensors["anchors"], weights), None
        for index, anchor in enumerate(tensors["anchors"]):
            model = Model(self.member, under(f"{index}/", tensors))
            own = rescale(anchor / np.maximum(tensors["scales"], 1e-30), model.scales)
            each = function(model, model.condition(0 * weights + own.astype(np.float32)))
            chosen = (nearest == index)[(..., *[None] * (each.ndim - 2))]
            result = each if result is None else np.where(chosen, each, result)
        return result


def join(latest: Model, members: Sequence[Tensors], weights: np.ndarray) -> Model:
    """One model in `latest`'s scales, from members that serve the user's `weights` [K, M]."""
    kind, anchors = latest.policy_type, rescale(weights, latest.scales).astype(np.float32)
    if isinstance(kind, Network) and kind.closed:
        # Stacked, they run in one pass, and can also take the best action over all of them.
        members = [kind.in_scales(member, latest.scales) for member in members]
        stacked = {name: np.stack([m[name] for m in members]) for name in kind.parameter_shapes()}
        architecture = kind.architecture.model_copy(update={"members": len(members)})
        tensors = latest.tensors | stacked | {"anchors": anchors}
        return Model(build_network(kind.spec, architecture), tensors)
    tensors = {"scales": latest.scales, "anchors": anchors}
    for index, member in enumerate(members):
        tensors |= prefixed(f"{index}/", member)
    own = kind.architecture.model_dump()
    described = Members(policy_type=kind.name, architecture=own, count=len(members))
    return Model(Ensemble(kind.spec, described), tensors)


def members_of(model: Model) -> list[Model]:
    """The inverse of `join`."""
    kind, tensors = model.policy_type, model.tensors
    if isinstance(kind, Ensemble):
        return [Model(kind.member, under(f"{i}/", tensors)) for i in range(kind.architecture.count)]
    if not (isinstance(kind, Network) and kind.architecture.members):
        return [model]
    single = build_network(kind.spec, kind.architecture.model_copy(update={"members": None}))
    return [
        Model(
            single,
            tensors
            | {name: tensors[name][i] for name in single.parameter_shapes()}
            | {"anchors": anchor[None]},
        )
        for i, anchor in enumerate(tensors["anchors"])
    ]
