"""PPO's policy type: an actor and a vector critic, both conditioned on the weights."""

from typing import Any

from anypref.components.networks.layers import dense, dense_shapes, layer_norm, stack_shapes
from anypref.components.networks.network import Network
from anypref.components.policy_type import Shapes, Tensors
from anypref.spaces import Array
from anypref.spec import Observation


class PpoNetwork(Network):
    """The actor gives logits, or a mean and a raw deviation for each continuous component. The
    critic gives returns divided by `value_scales`, which follow their size as training goes.
    """

    name, on_policy, repeats = "ppo", True, "calls"
    input_layers = ("actor.observation.weight", "critic.observation.weight")

    def layer_shapes(self) -> Shapes:
        hidden, actions = self.architecture.hidden, self.spec.actions
        outputs = {"actor": 2 * len(actions.low) or actions.size, "critic": self.objectives}
        shapes: Shapes = {}
        for name, size in outputs.items():
            shapes |= dense_shapes(f"{name}.observation", self.encoder.size, hidden[0])
            shapes |= dense_shapes(f"{name}.weights", 2 * self.objectives, hidden[0])
            shapes |= stack_shapes(name, hidden) | dense_shapes(f"output.{name}", hidden[-1], size)
        return shapes

    def initial_constants(self) -> Tensors:
        constants = super().initial_constants()
        return constants | {"value_scales": constants["scales"].copy()}

    def from_weights(self, tensors: Tensors, name: str, weights: Array, xp: Any) -> Array:
        """The share of weights [W, M] in the first layer."""
        # The second part is close to a logarithm, so that it tells small weights apart.
        even = self.objectives * weights
        centred = xp.concatenate([even - 1, xp.arcsinh(30 * even) / 2 - 1.5], axis=-1)
        return dense(tensors, f"{name}.weights", centred)

    def layers(
        self, tensors: Tensors, name: str, features: Array, weights: Array, xp: Any
    ) -> Array:
        """Outputs [B, W, ...] for encoded observations [B] and weights [B or 1, W, M].

        The observation's share of the first layer is computed once for all the weights.
        """
        x = self.from_weights(tensors, name, weights.reshape(-1, self.objectives), xp)
        x = x.reshape(-1, weights.shape[1], x.shape[-1])
        x = (dense(tensors, f"{name}.observation", features)[:, None] + x).reshape(-1, x.shape[-1])
        for layer in [
            *(f"{name}.{i}" for i in range(len(self.architecture.hidden) - 1)),
            f"output.{name}",
        ]:
            half = 0.5 * layer_norm(x, xp)
            x = dense(tensors, layer, half + half * xp.tanh(half))  # SiLU
        return x.reshape(-1, weights.shape[1], x.shape[-1])

    def actions(
        self, tensors: Tensors, observation: Observation, weights: Array, envelope: Array, xp: Any
    ) -> Array:
        """The likeliest actions."""
        output = self.layers(tensors, "actor", self.encoder(tensors, observation, xp), weights, xp)
        if self.spec.actions.continuous:
            return output[..., : len(self.spec.actions.low)].clip(-1, 1)
        return xp.where(observation.mask[:, None], output, -xp.inf).argmax(axis=-1)

    def values(
        self, tensors: Tensors, observation: Observation, weights: Array, envelope: Array, xp: Any
    ) -> Array:
        output = self.layers(tensors, "critic", self.encoder(tensors, observation, xp), weights, xp)
        scales = tensors["scales"]
        return output * (tensors["value_scales"] / xp.where(scales > 0, scales, xp.inf))
