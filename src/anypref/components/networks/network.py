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


class Network(PolicyType):
    """Its tensors are trained parameters, plus constants: encoder statistics, the objective
    `scales`, and the `anchors` [K, M] of a network with heads. It works in scaled units.
    """

    description = Architecture
    architecture: Architecture
    value_layers: tuple[str, ...]  # those whose outputs are values, with objectives last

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
