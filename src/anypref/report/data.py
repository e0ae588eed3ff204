"""A finished run as plain data."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from anypref.agent.selection import Policies
from anypref.evaluation.playback import Playback
from anypref.spec import Spec
from anypref.store.folder import Origin


class Sea(NamedTuple):
    """The deep sea map, and the cells that each policy of the front visits."""

    rock: np.ndarray  # bool [rows, columns]
    gold: np.ndarray  # [rows, columns]
    routes: list[list[tuple[int, int]]]
    baselines: dict[str, list[tuple[int, int]]]


class Check(NamedTuple):
    """A front that was measured during training."""

    steps: float
    seconds: float  # NaN if unknown
    front: np.ndarray  # [N, M]
    own_loss: float = np.nan  # the utility that each weight's own policy loses to the front's best
    episodes: int = 0  # of each policy, if known


@dataclass(frozen=True, eq=False)
class RunData:
    """Costs are negated in every array."""

    path: str
    origin: Origin
    metrics: dict[str, Any]
    spec: Spec
    table: Policies  # the front, and then any policies that are non-dominated only in totals
    arrays: dict[str, np.ndarray]  # of the evaluation; any can be absent
    episodes: np.ndarray  # [n, 2 + M]: an even sample's steps, lengths and undiscounted returns
    checks: list[Check] = field(default_factory=list)
    # [n, 2]: steps and utility, of a run that was stored without its checks' fronts.
    progress: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    playback: Playback | None = None
    choices: list[dict[str, Any]] = field(default_factory=list)
    stored: str | None = None  # where its results are, if it was measured again at another γ
    behaviour: Policies | None = None  # of the log, if the front is estimated from one

    @property
    def policies(self) -> Policies:
        return self.table if self.table.on_front is None else self.table[self.table.on_front]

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


@dataclass(frozen=True, eq=False)
class Entry:
    """One seed in a comparison: a run of ours, or a front from another tool."""

    path: str
    seed: int | str
    front: np.ndarray  # [N, M]
    checks: list[Check]
    budget: dict[str, float | None]  # of training
    run: RunData | None = None

    @classmethod
    def of(cls, run: RunData) -> "Entry":
        training = run.metrics["training"]
        earlier, unit = training.get("earlier", {}), "updates" if "log" in run.metrics else "steps"
        budget = {
            unit: training[unit] + earlier.get("steps", 0),
            "seconds": training["seconds"] + earlier.get("seconds", 0),
        }
        return cls(run.path, run.metrics["seed"], run.policies.returns, run.checks, budget, run)
