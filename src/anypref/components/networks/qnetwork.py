"""The Q-network: a head per anchor weight, or one output conditioned on the weights."""

import math
from typing import Any

import numpy as np

from anypref.components.networks.architecture import Architecture
from anypref.components.networks.layers import dense, dense_shapes, stack, stack_shapes
from anypref.components.networks.network import Network, nearest_anchor
from anypref.components.policy_type import Shapes, Tensors
from anypref.spaces import Array
from anypref.spec import Observation, Spec

OUTPUT = ("output.weight", "output.bias")
AUGMENTATION = 0.01  # the weight of the plain sum in a Chebyshev score, so that nothing is wasted


def action_classifier(network: Network, hidden: tuple[int, ...]) -> "QNetwork":
    """The same encoder under other layers, with one output for each action."""
    shared = network.architecture.model_dump(include={"encoding", "octaves", "convolutions"})
    return QNetwork(network.spec, Architecture(kind="heads", vector=False, hidden=hidden, **shared))


class QNetwork(Network):
    name, repeats = "q-network", "calls"
    value_layers, input_layers = ("output",), ("torso.0.weight",)

    def __init__(self, spec: Spec, architecture: Architecture) -> None:
        super().__init__(spec, architecture)
        self.outputs = (spec.actions.size, self.value_size)
        self.rules = (
            ("own", "envelope") if self.heads > 1 and not architecture.chebyshev else ("own",)
        )
        self.support = action_classifier(self, (128, 128)) if architecture.support else None

    def layer_shapes(self) -> Shapes:
        design = self.architecture
        widths = [self.encoder.size, *design.hidden]
        shapes = stack_shapes("torso", widths)
        if design.kind == "factored":
            shapes |= stack_shapes("weights", [self.objectives, widths[-1]])
            shapes |= dense_shapes("gain", widths[-1], widths[-1])
            shapes |= dense_shapes("output.shared", widths[-1], math.prod(self.outputs))
        widths = [widths[-1] + self.objectives * (design.kind == "joined"), *design.conditioned]
        shapes |= stack_shapes("conditioned", widths)
        return shapes | dense_shapes("output", widths[-1], math.prod(self.outputs) * design.heads)

    def constant_shapes(self) -> Shapes:
        support = self.support.parameter_shapes() if self.support else {}
        return super().constant_shapes() | {f"support.{n}": shape for n, shape in support.items()}

    def initial_constants(self) -> Tensors:
        ideal = {"ideal": np.zeros(self.objectives, np.float32)}  # the best total of each objective
        return super().initial_constants() | (ideal if self.architecture.chebyshev else {})

    def __call__(
        self, tensors: Tensors, observation: Observation, weights: Array, xp: Any
    ) -> Array:
        """Values [B, A, V, K]: at every anchor, or else at `weights` [B or 1, K, M]."""
        design = self.architecture
        x = self.encoder(tensors, observation, xp)
        x = stack(tensors, "torso", len(design.hidden), x, design.normalise, xp)
        if self.has_heads:
            q = dense(tensors, "output", x)
            q = xp.transpose(q, (1, 2, 0)) if design.members else q
            heads = math.prod(q.shape[1:]) // math.prod(self.outputs)
            return q.reshape(-1, *self.outputs, heads)
        batch, count = x.shape[0], weights.shape[1]
        shared = 0
        if design.kind == "factored":
            # What doesn't depend on the weights needn't pass through the layers that do.
            shared = dense(tensors, "output.shared", x).reshape(-1, 1, *self.outputs)
            # The torso ran once per observation. Only what follows runs once per weight.
            centred = self.objectives * weights - 1
            features = stack(tensors, "weights", 1, centred, design.normalise, xp)
            x = x[:, None] * (1 + dense(tensors, "gain", features))
        else:
            parts = [xp.broadcast_to(y, (batch, count, y.shape[-1])) for y in (x[:, None], weights)]
            x = xp.concatenate(parts, axis=-1)
        x = x.reshape(-1, x.shape[-1])
        x = stack(tensors, "conditioned", len(design.conditioned), x, design.normalise, xp)
        q = dense(tensors, "output", x).reshape(-1, count, *self.outputs) + shared
        return xp.transpose(q, (0, 2, 3, 1))

    def logits(self, tensors: Tensors, observation: Observation, xp: Any) -> Array:
        """The outputs [B, A] of an action classifier, far below the rest for illegal actions."""
        return xp.where(observation.mask, self(tensors, observation, None, xp)[:, :, 0, 0], -1e9)

    def allowed(self, tensors: Tensors, observation: Observation, xp: Any) -> Array:
        """The legal actions [B, A], less those that the log it learned from doesn't support."""
        if self.support is None or not self.architecture.support:
            return observation.mask
        own = {
            name.removeprefix("support."): tensor
            for name, tensor in tensors.items()
            if name.startswith(("support.", "encoder."))
        }
        logits = self.support.logits(own, observation, xp)
        return logits >= logits.max(axis=1, keepdims=True) + math.log(self.architecture.support)

    def action_values(
        self, tensors: Tensors, observation: Observation, weights: Array, envelope: Array, xp: Any
    ) -> Array:
        """Values [B, A, V, W] for `weights` [B or 1, W, M].

        Of a network's heads, each weight takes the nearest, or where `envelope` [B or 1, W] is
        set, the one whose value for the action serves it best.
        """
        if not self.has_heads:
            return self(tensors, observation, weights, xp)
        head = nearest_anchor(tensors["anchors"], weights)[:, None, None]
        # Flags that are being traced can't be read, so any of them may be set.
        own = isinstance(envelope, bool | np.ndarray) and not np.any(envelope)
        if own and isinstance(head, np.ndarray) and head.size == 1 < self.architecture.heads:
            one = {n: tensors[n][..., head.item() :: self.heads].copy() for n in OUTPUT}
            return self(tensors | one, observation, weights, xp)
        q = self(tensors, observation, weights, xp)
        if self.heads > 1 and not own:
            best = (weights[:, None] @ q).argmax(axis=-1)[:, :, None]
            head = best if envelope is True else xp.where(envelope[:, None, None], best, head)
        return xp.take_along_axis(q, head, axis=-1)

    def actions(
        self, tensors: Tensors, observation: Observation, weights: Array, envelope: Array, xp: Any
    ) -> Array:
        q = self.action_values(tensors, observation, weights, envelope, xp)
        return self.best(tensors, observation, q, weights, xp)

    def values(
        self, tensors: Tensors, observation: Observation, weights: Array, envelope: Array, xp: Any
    ) -> Array:
        q = self.action_values(tensors, observation, weights, envelope, xp)
        best = self.best(tensors, observation, q, weights, xp)
        return xp.take_along_axis(q, best[:, None, None], axis=1)[:, 0].transpose(0, 2, 1)

    def best(
        self, tensors: Tensors, observation: Observation, q: Array, weights: Array, xp: Any
    ) -> Array:
        """The best allowed actions [B, W] by values [B, A, V, W]."""
        scores = utilities(q, weights, xp)
        if self.architecture.chebyshev:
            # The largest weighted shortfall of the episode's totals decides, which reaches dents.
            totals, scales = observation.vector[:, -1 - self.objectives : -1], tensors["scales"]
            so_far = (totals - tensors["ideal"]) / xp.where(scales > 0, scales, xp.inf)
            gaps = (q + so_far[:, None, :, None]) * xp.transpose(weights, (0, 2, 1))[:, None]
            scores = gaps.min(axis=2) + AUGMENTATION * q.sum(axis=2)
        # Masking comes last, because 0 × −inf is NaN.
        return xp.where(self.allowed(tensors, observation, xp)[:, :, None], scores, -xp.inf).argmax(
            axis=1
        )


def utilities(q: Array, weights: Array, xp: Any) -> Array:
    """[B, A, V, W] and [B or 1, W, M] to [B, A, W]. A single output is a utility already."""
    if q.shape[2] == 1:
        return q[:, :, 0]
    return (q * xp.transpose(weights, (0, 2, 1))[:, None]).sum(axis=2)
