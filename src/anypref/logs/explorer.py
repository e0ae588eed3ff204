"""The randomness that `collect` adds to a policy, and the probability of what it then does."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from anypref.spaces import ActionSpace


@dataclass(frozen=True)
class Explorer:
    actions: ActionSpace
    epsilon: float  # the chance of a uniformly random action
    noise: float  # the standard deviation around the other continuous ones, in flat units

    @property
    def explores(self) -> bool:
        """Whether every action has a probability above 0, or a density that is finite."""
        return self.epsilon == 1 or (self.noise if self.actions.continuous else self.epsilon) > 0

    def draw(self, rng: np.random.Generator, intended: Any, mask: np.ndarray) -> tuple[Any, float]:
        """A flat action and its probability or density. With no `intended` action, ε must be 1."""
        at_random = intended is None or rng.random() < self.epsilon
        if not self.actions.continuous:
            legal = np.flatnonzero(mask)
            action = legal[rng.integers(len(legal))] if at_random else intended
            return action, self.epsilon / len(legal) + (1 - self.epsilon) * (action == intended)
        # A part whose bounds are equal has one value, and no share in the density.
        free = np.less(self.actions.low, self.actions.high)
        uniform, even = rng.random(len(free)), self.epsilon / 2.0 ** free.sum()
        if intended is None or not self.noise:
            return (2 * uniform - 1 if at_random else intended).astype(np.float32), even
        # The noise is a normal truncated to the bounds. Clipping would pile actions up on them.
        below, above = (ndtr((side - intended.astype(float)) / self.noise) for side in (-1, 1))
        noisy = intended + self.noise * ndtri(below + uniform * (above - below))
        action = (2 * uniform - 1 if at_random else noisy).clip(-1, 1).astype(np.float32)
        bell = np.exp(-0.5 * ((action - intended.astype(float)) / self.noise) ** 2)
        density = bell / (math.sqrt(2 * math.pi) * self.noise * (above - below))
        return action, even + (1 - self.epsilon) * density[free].prod()
