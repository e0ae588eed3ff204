"""What every network has: named tensors, and an action and its value for any weights."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from anypref.components.networks.architecture import Architecture
from anypref.components.networks.encoder import Encoder
from anypref.components.policy_type import PolicyType, Shapes, Tensors
from anypref.front.weights import spread_weights
from anypref.spaces import Array
from anypref.spec import Observation, Spec


def nearest_anchor(anchors: Array, weights: Array) -> Array:
    return (weights @ anchors.T - 0.5 * (anchors * anchors).sum(axis=1)).argmax(axis=-1)


def _elements(spec: Spec) -> list[Any]:
    """A label for each element of the observation's vector."""
    remembered = (
        [*(spec.base.objectives[i] for i in spec.memory.columns), None] if spec.memory else []
    )
    return [*range(spec.base.observations.size), *remembered]


class Network(PolicyType):
    """Its tensors are trained parameters, plus constants: encoder statistics, the objective
    `scales`, and the `anchors` [K, M] of a network with heads. It works in scaled units.
    """

    description = Architecture
    architecture: Architecture
    value_layers: tuple[str, ...]  # those whose outputs are values, with objectives last
    input_layers: tuple[str, ...] = ()  # the matrices that read the encoder's features

    def __init__(self, spec: Spec, architecture: Architecture) -> None:
        super().__init__(spec, architecture)
        self.encoder = Encoder(spec.observations, architecture)
        self.value_size = self.objectives if architecture.vector else 1
        self.has_heads = architecture.kind == "heads"
        self.heads = architecture.members or architecture.heads
        self.closed = self.has_heads and self.heads == 1
        if not architecture.vector:
            self.predicts = "own utility" if self.has_heads else "utility"

    @abstractmethod
    def layer_shapes(self) -> Shapes:
        """The parameters of one member, after the encoder."""

    @abstractmethod
    def actions(
        self, tensors: Tensors, observation: Observation, weights: Array, envelope: Array, xp: Any
    ) -> Array:
        """Flat actions [B, W, ...] for `weights` [B or 1, W, M]."""

    @abstractmethod
    def values(
        self, tensors: Tensors, observation: Observation, weights: Array, envelope: Array, xp: Any
    ) -> Array:
        """The values [B, W, V] of those actions."""

    def act(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        weights, envelope = self.weights_of(conditions), conditions[..., -1] > 0
        return self.actions(tensors, observation, weights, envelope, np)

    def predict(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        weights, envelope = self.weights_of(conditions), conditions[..., -1] > 0
        return self.values(tensors, observation, weights, envelope, np)

    def shapes(self) -> Shapes:
        return self.parameter_shapes() | self.constant_shapes()

    def parameter_shapes(self) -> Shapes:
        members = (self.architecture.members,) if self.architecture.members else ()
        shapes = self.encoder.shapes | self.layer_shapes()
        return {name: members + shape for name, shape in shapes.items()}

    def in_scales(self, tensors: Tensors, scales: np.ndarray) -> Tensors:
        """One member's tensors, with any value layers among them converted to other scales."""
        converted = dict(tensors)
        for name in tensors:
            if name.rpartition(".")[0] in self.value_layers and self.architecture.vector:
                ratio = tensors["scales"] / np.where(scales > 0, scales, 1)
                converted[name] = tensors[name] * np.tile(ratio, self.spec.actions.size)
        return converted

    def borrow(self, other: PolicyType, tensors: Tensors) -> Tensors:
        """What fits of a network for other objectives: all but the layers that read the weights
        or give values. An input that `other` lacks starts with no effect, and the others keep
        their statistics.
        """
        if not isinstance(other, type(self)) or any(
            getattr(other.architecture, part) != getattr(self.architecture, part)
            for part in ("hidden", "members", "encoding", "convolutions")
        ):
            return {}
        rows = {label: row for row, label in enumerate(other.encoder.labels(_elements(other.spec)))}
        places = [rows.get(label, len(rows)) for label in self.encoder.labels(_elements(self.spec))]
        shapes, kept = self.parameter_shapes(), {}
        for name in shapes.keys() & tensors.keys():
            tensor = tensors[name]
            if name in self.input_layers:
                tensor = np.pad(tensor, ((0, 1), (0, 0)))[places]
            if tensor.shape == shapes[name] and not (
                "weights" in name or name.startswith("output")
            ):
                kept[name] = tensor
        own = self.spec.base.observations.size
        self.encoder.inherited = {
            name: tensors[name] if "image" in name else tensors[name][:own]
            for name in self.encoder.statistics()
        }
        return kept

    def constant_shapes(self) -> Shapes:
        return {name: tensor.shape for name, tensor in self.initial_constants().items()}

    def draw_parameters(self, rng: np.random.Generator) -> Tensors:
        """Uniform within 1 / sqrt(inputs), and a tenth of that in the output layer."""
        shapes = self.parameter_shapes()
        parameters = {}
        for name, shape in shapes.items():
            layer = name.rpartition(".")[0]
            bound = (0.1 if layer.startswith("output") else 1) / math.sqrt(
                shapes[f"{layer}.weight"][0]
            )
            parameters[name] = rng.uniform(-bound, bound, shape).astype(np.float32)
        return parameters

    def initial_constants(self) -> Tensors:
        constants = self.encoder.statistics() | {"scales": np.ones(self.objectives, np.float32)}
        if self.has_heads:
            constants["anchors"] = spread_weights(self.heads, self.objectives).astype(np.float32)
        return constants
