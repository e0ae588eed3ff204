"""What an agent needs from whatever was learned, be it a network or a table."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from anypref.errors import AnyprefError
from anypref.spaces import Array, Record
from anypref.spec import Observation, Spec

Tensors: TypeAlias = dict[str, Array]
Shapes: TypeAlias = dict[str, tuple[int, ...]]

_DEFINED: dict[str, type["PolicyType"]] = {}


class PolicyType(ABC):
    """A family of policies, as NumPy functions of named tensors, which an export can trace.

    A condition is a vector [C] that picks one policy of the family. Only the policy type reads
    it. Weights and values are in scaled units: returns divided by the tensor `scales`.
    """

    name: ClassVar[str]  # what a saved agent calls it
    description: ClassVar[type[Record]]  # the class of `architecture`
    rules: tuple[str, ...] = ("own",)  # its ways to turn weights into a condition
    # What `predict` gives: returns [M], the utility [1] of any weights, or that of its anchor's.
    predicts: Literal["returns", "utility", "own utility"] = "returns"
    closed: bool = False  # whether `anchors` gives every policy that it has
    # Whether it was trained on the results of its own policy at all weights. With chance, a short
    # list of its policies then serves worse than it does, by less than measuring can show.
    on_policy: bool = False
    # What a control loop can reuse: the NumPy "calls" of `act`, if they are the same for every
    # observation and condition, or its answers, if the "observations" themselves come again.
    repeats: Literal["calls", "observations"] | None = None

    def __init_subclass__(cls) -> None:
        cls.repeats = vars(cls).get("repeats")  # a subclass may act in another way
        if "name" in vars(cls):
            _DEFINED[cls.name] = cls

    def __init__(self, spec: Spec, architecture: Any) -> None:
        self.spec, self.architecture = spec, architecture
        self.objectives = len(spec.objectives)

    @abstractmethod
    def shapes(self) -> Shapes:
        """The tensors that it needs."""

    @abstractmethod
    def act(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        """Flat actions [B, W, ...] for conditions [B or 1, W, C]."""

    @abstractmethod
    def predict(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        """The values [B, W, V] of following those policies from there on."""

    def condition(self, weights: Array, rule: int) -> Array:
        """The conditions [..., C] for weights [..., M]. By default, the weights and the rule."""
        return np.concatenate([weights, 0 * weights[..., :1] + rule], axis=-1)

    def weights_of(self, conditions: Array) -> Array:
        """The weights [..., M] that each policy serves."""
        return conditions[..., : self.objectives]

    def anchors(self, tensors: Tensors) -> np.ndarray:
        """The conditions [K, C] to try first: the extremes, and then any others it trained for."""
        return self.condition(tensors.get("anchors", np.eye(self.objectives)).astype(float), 0)


def policy_type_named(name: str) -> type[PolicyType]:
    """One of those that have been imported. A name in a file never makes any code run."""
    if name not in _DEFINED:
        raise AnyprefError(
            f"The agent's policy type {name!r} is not built in. Import the module that defines it "
            "before loading the agent, or install it with an entry point."
        )
    return _DEFINED[name]
