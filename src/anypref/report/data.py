"""A finished run as plain data."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from anypref.agent.selection import Policies
from anypref.store.folder import Origin


class Sea(NamedTuple):
    """The deep sea map, and the cells that each policy of the front visits."""

    rock: np.ndarray  # bool [rows, columns]
    gold: np.ndarray  # [rows, columns]
    routes: list[list[tuple[int, int]]]


@dataclass(frozen=True, eq=False)
class RunData:
    path: str
    origin: Origin
    metrics: dict[str, Any]
    policies: Policies
    arrays: dict[str, np.ndarray]  # of the evaluation; any can be absent
    episodes: np.ndarray  # [n, 2 + M]: an even sample's steps, lengths and undiscounted returns
    progress: np.ndarray  # [n, 2]: steps, and the utility that `progress_name` names
    progress_name: str = "expected utility"
    behaviour: Policies | None = None  # of the log, if the front is estimated from one

    @property
    def objectives(self) -> list[str]:
        return list(self.metrics["objectives"])

    @property
    def measured(self) -> bool:
        """False for a run learned from a log, until it is measured on an environment."""
        return self.metrics["front"]["label"] not in ("estimated", "predicted")

    @property
    def scored(self) -> bool:
        """Whether its selection rules were played, which a tight `evaluation.steps` can prevent."""
        return "direct" in self.arrays

    @property
    def task(self) -> dict[str, Any]:
        """The `source` and `env_args` that the run was measured on, else those it learned on."""
        recorded = {"source": self.origin.source, "env_args": self.origin.settings.env_args}
        return recorded | self.metrics.get("task", {})
