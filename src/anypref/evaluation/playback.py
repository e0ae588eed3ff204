"""Episodes that show what the policies do, and how baselines fare from the same seeds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from anypref.agent.selection import Policies
from anypref.store.files import read_tensors, unreadable, write_tensors


@dataclass(frozen=True, eq=False)
class Playback:
    """For the N policies of an agent's table. Costs are negated, except in the traces."""

    condition: np.ndarray  # [N, C]
    # [N, n, M]: single episodes' totals or, where some were cut short, returns. NaN pads it.
    samples: np.ndarray

    # Paired episodes. Each has returns and totals, and one stands for all if nothing varies.
    rows: np.ndarray  # [R]: the policies that were played
    policies: np.ndarray  # [2, R, seeds or 1, M]
    baselines: np.ndarray  # [2, K, seeds, M]: the rules, then the best constant actions
    names: list[str]  # [K]
    rules: int = 0

    # A typical episode of each policy, and each rule's from the same seed.
    steps: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # end to end
    spans: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 3), int))
    """[1 + rules, N, 3]: the first and last row in `steps`, and whether the episode ends there."""
    columns: list[list[str]] = field(default_factory=list)  # the kind and the name of each
    action_names: list[str] = field(default_factory=list)  # from the first action up, if known

    def save(self, path: Path) -> None:
        arrays = {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        write_tensors(path, arrays, {k: x for k, x in vars(self).items() if k not in arrays})

    @classmethod
    def load(cls, path: Path, table: Policies) -> Self | None:
        """None if the run has none for these policies."""
        if not path.exists():
            return None
        arrays, record = read_tensors(path)
        parts: dict[str, Any] = arrays | record
        try:
            playback = cls(**parts)
        except TypeError as error:
            raise unreadable(path, error) from error
        return playback if np.array_equal(playback.condition, table.condition) else None
