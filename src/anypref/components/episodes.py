"""How much training there has been, and what its episodes returned."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anypref.components.scales import RECENT, return_scales, thin_front, with_runners_up

UNLIMITED = 2**62


class Counts(NamedTuple):
    """An amount of training. As a budget, it ends when any part is reached."""

    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts._make(a - b for a, b in zip(self, other, strict=True))

    def share_of(self, budget: "Counts") -> float:
        return max(
            used / limit if limit > 0 else 1 for used, limit in zip(self, budget, strict=True)
        )


@dataclass
class EpisodeStats:
    """What a learner calibrates on. Returns are discounted, and in the user's units."""

    front: np.ndarray  # [n, M]: the non-dominated returns so far
    recent: np.ndarray  # [n, M]: the latest returns
    largest: np.ndarray  # [M]: the largest absolute reward
    unfinished: np.ndarray  # [N, M]: the returns so far of the episodes under way

    @classmethod
    def new(cls, objectives: int) -> "EpisodeStats":
        nothing = np.zeros((0, objectives))
        return cls(nothing, nothing, np.zeros(objectives), np.zeros((1, objectives)))

    def add(self, returns: np.ndarray, largest: np.ndarray, unfinished: np.ndarray) -> None:
        self.largest, self.unfinished = np.maximum(self.largest, largest), unfinished
        if len(returns):
            self.front = thin_front(np.concatenate([self.front, returns[-4 * RECENT :]]))
            self.recent = np.concatenate([self.recent, returns])[-RECENT:]

    def scales(self, deterministic: bool) -> np.ndarray:
        good = self.front if deterministic else with_runners_up(self.front, self.recent)
        return return_scales(good if len(good) else self.unfinished, self.largest)
