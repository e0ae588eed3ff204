"""The saved description of a network, from which its tensors' names and shapes follow."""

from typing import Literal

from anypref.spaces import Record


class Convolution(Record):
    channels: int
    kernel: int
    stride: int


class Architecture(Record):
    kind: Literal["heads", "factored", "joined"]
    vector: bool  # a return per objective, or one utility
    hidden: tuple[int, ...]  # layers that see the observation alone
    conditioned: tuple[int, ...] = ()  # layers that see the weights too
    heads: int = 1
    members: int | None = None  # separate networks, stacked on a leading axis of each layer
    chebyshev: bool = False  # whether heads aim at a Chebyshev target, in place of a weighted sum
    normalise: bool = True
    encoding: Literal["auto", "raw"] = "auto"
    octaves: int = 0
    convolutions: tuple[tuple[Convolution, ...], ...] = ()  # for each image
    # For an agent learned from a log: a second network gives each action's logit in the log, and
    # an action is allowed if its probability is at least this share of the highest.
    support: float | None = None
