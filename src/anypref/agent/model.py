"""A policy type with its tensors: every policy that an agent can follow."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from anypref.components.policy_type import PolicyType, Tensors, policy_type_named
from anypref.spaces import Array, Record
from anypref.spec import Observation, Spec


class Policy(NamedTuple):
    """One way to behave."""

    condition: np.ndarray  # [C], which only the policy type reads
    model: "Model | None" = None  # that a choice carries, in place of the agent's


class ModelRecord(Record):
    """What a file holds of a model, beside its tensors."""

    spec: Spec
    policy_type: str
    architecture: dict[str, Any]

    def model(self, tensors: Tensors) -> "Model":
        """Raises KeyError for a tensor that is missing or has the wrong shape."""
        kind = policy_type_named(self.policy_type)
        policy_type = kind(self.spec, kind.description.model_validate(self.architecture))
        for name, shape in policy_type.shapes().items():
            if name not in tensors or tensors[name].shape != shape:
                raise KeyError(f"it lacks a tensor {name} of shape {shape}")
        return Model(policy_type, tensors)


@dataclass(frozen=True, eq=False)
class Model:
    policy_type: PolicyType
    tensors: Tensors

    @property
    def spec(self) -> Spec:
        return self.policy_type.spec

    def record(self) -> dict[str, Any]:
        """The fields of a ModelRecord."""
        kind = self.policy_type
        return {
            "spec": self.spec,
            "policy_type": kind.name,
            "architecture": kind.architecture.model_dump(),
        }

    @property
    def scales(self) -> np.ndarray:
        return self.tensors["scales"]

    @property
    def anchors(self) -> np.ndarray:
        """The conditions [K, C] to try first."""
        return self.policy_type.anchors(self.tensors)

    def condition(self, weights: Array, rule: int = 0) -> Array:
        """The conditions [..., C] for scaled weights [..., M], under one of its direct rules."""
        return self.policy_type.condition(weights, rule)

    def weights_of(self, conditions: np.ndarray) -> np.ndarray:
        """The scaled weights [..., M] that each policy serves."""
        return self.policy_type.weights_of(conditions)

    def actions(self, observation: Observation, conditions: Array) -> Array:
        """Flat actions [B, W, ...] for conditions [B or 1, W, C]."""
        return self.policy_type.act(self.tensors, observation, conditions.astype(np.float32))

    def values(self, observation: Observation, conditions: Array) -> Array:
        """The scaled values [B, W, V] of those policies."""
        return self.policy_type.predict(self.tensors, observation, conditions.astype(np.float32))
