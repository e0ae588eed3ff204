"""For continuous actions: an actor, and twin critics that each give a return vector."""

from typing import Any

from anypref.components.networks.layers import activate, dense, dense_shapes, stack, stack_shapes
from anypref.components.networks.network import Network, nearest_anchor
from anypref.components.policy_type import Shapes, Tensors
from anypref.spaces import Array
from anypref.spec import Observation

CRITICS = ("critic.0", "critic.1")


class ActorCritic(Network):
    """Arrays inside are [K, B, ...], with K for the weights or, in Deep OLS, for the members.

    Each input has its own first layer, and their sum is activated. The observation's share is then
    computed once for all weights, and a few weights count as much as many features.
    """

    name, repeats = "actor-critic", "calls"
    value_layers = tuple(f"output.{critic}" for critic in CRITICS)
    input_layers = tuple(f"{name}.observation.weight" for name in ("actor", *CRITICS))

    def layer_shapes(self) -> Shapes:
        hidden, size = self.architecture.hidden, len(self.spec.actions.low)
        inputs = {"observation": self.encoder.size}
        inputs |= {} if self.has_heads else {"weights": self.objectives}
        shapes: Shapes = {}
        for name in ("actor", *CRITICS):
            critic = name in CRITICS
            for part, width in (inputs | ({"action": size} if critic else {})).items():
                shapes |= dense_shapes(f"{name}.{part}", width, hidden[0])
            shapes |= stack_shapes(name, hidden)
            shapes |= dense_shapes(
                f"output.{name}", hidden[-1], self.objectives if critic else size
            )
        return shapes

    def actor(self, tensors: Tensors, features: Array, weights: Array, xp: Any) -> Array:
        """Actions [K, B, D] before their tanh, for encoded observations and `weights` [K, B, M]."""
        return self._layers(tensors, "actor", features, weights, None, xp)

    def critics(
        self, tensors: Tensors, features: Array, weights: Array, action: Array, xp: Any
    ) -> list[Array]:
        """Each twin's returns [K, B, M]."""
        return [self._layers(tensors, name, features, weights, action, xp) for name in CRITICS]

    def actions(
        self, tensors: Tensors, observation: Observation, weights: Array, envelope: Array, xp: Any
    ) -> Array:
        features = self.encoder(tensors, observation, xp)
        action = xp.tanh(self.actor(tensors, features, xp.transpose(weights, (1, 0, 2)), xp))
        return self._by_weight(tensors, action, weights, xp)

    def values(
        self, tensors: Tensors, observation: Observation, weights: Array, envelope: Array, xp: Any
    ) -> Array:
        features, leading = self.encoder(tensors, observation, xp), xp.transpose(weights, (1, 0, 2))
        action = xp.tanh(self.actor(tensors, features, leading, xp))
        one, other = self.critics(tensors, features, leading, action, xp)
        return self._by_weight(tensors, (one + other) / 2, weights, xp)

    def _layers(
        self, tensors: Tensors, name: str, features: Array, weights: Array, action: Array, xp: Any
    ) -> Array:
        design = self.architecture

        def rows(x: Array) -> Array:  # products of plain matrices have cheaper gradients
            return x if design.members else x.reshape(-1, x.shape[-1])

        x, count = dense(tensors, f"{name}.observation", features), self.heads
        if not self.has_heads:
            count = weights.shape[0]
            part = dense(tensors, f"{name}.weights", rows(self.objectives * weights - 1))
            x = rows(x + part.reshape(count, -1, part.shape[-1]))
        if action is not None:
            x = x + dense(tensors, f"{name}.action", rows(action))
        x = activate(x, design.normalise, xp)
        x = stack(tensors, name, len(design.hidden) - 1, x, design.normalise, xp)
        x = dense(tensors, f"output.{name}", x)
        return x.reshape(count, -1, x.shape[-1])

    def _by_weight(self, tensors: Tensors, x: Array, weights: Array, xp: Any) -> Array:
        """[K, B, ...] to [B, W, ...]. Of the members, each weight takes the nearest."""
        x = xp.transpose(x, (1, 0, 2))
        if not self.has_heads:
            return x
        member = nearest_anchor(tensors["anchors"], weights)
        return xp.take_along_axis(x, member[:, :, None], axis=1)
