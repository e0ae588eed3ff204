"""A front as a table: a row per policy, a column per objective."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, overload

import numpy as np

from anypref.errors import unknown
from anypref.spec import signs_of

Label = Literal["exact", "measured", "estimated", "predicted"]


@dataclass(frozen=True, eq=False, repr=False)
class Front:
    """`front["time"]` is a column and `front[0]` a row. Returns are discounted by `gamma`."""

    objectives: tuple[str, ...]
    label: Label
    gamma: float
    returns: np.ndarray  # [N, M]
    stderr: np.ndarray  # [N, M]
    weights: np.ndarray  # [N, M]: the weights the network was given for each policy
    # An episode's plain sums [N, M]: None if unknown, and NaN where episodes were cut short.
    totals: np.ndarray | None = None
    intervals: np.ndarray | None = None  # [N, M, 2]: the 95% interval of each mean return
    totals_intervals: np.ndarray | None = None  # [N, M, 2]
    # Where the front is estimated from a log: the logged behaviour, as a front of one row, and
    # what each policy gains over it, with 95% intervals.
    behaviour: "Front | None" = None
    gains: "Front | None" = None
    costs: tuple[str, ...] = ()  # the objectives in which lower is better
    units: Mapping[str, str] = field(default_factory=dict)

    @property
    def signs(self) -> np.ndarray:
        """[M]: −1 for a cost. A policy's utility is weights · (signs × returns)."""
        return signs_of(self.objectives, self.costs)

    def as_costs(self, costs: tuple[str, ...]) -> "Front":
        """The front of maximised objectives, with `costs` turned back into positive numbers."""
        signs = signs_of(self.objectives, costs)
        means = {"returns": self.returns, "totals": self.totals}
        spans = {"intervals": self.intervals, "totals_intervals": self.totals_intervals}
        turned: dict[str, Any] = {k: x * signs + 0.0 for k, x in means.items() if x is not None}
        turned |= {k: np.sort(x * signs[:, None] + 0.0) for k, x in spans.items() if x is not None}
        return replace(self, costs=costs, **turned)

    @property
    def totals_differ(self) -> bool:
        """Whether there are totals to show beside the returns."""
        return self.totals is not None and not np.allclose(self.totals, self.returns, 1e-6, 0)

    def keys(self) -> tuple[str, ...]:
        return self.objectives

    def __len__(self) -> int:
        return len(self.returns)

    @overload
    def __getitem__(self, key: str) -> np.ndarray: ...
    @overload
    def __getitem__(self, key: int) -> dict[str, float]: ...
    def __getitem__(self, key: str | int) -> np.ndarray | dict[str, float]:
        if not isinstance(key, str):
            return dict(zip(self.objectives, self.returns[key].tolist(), strict=True))
        if key not in self.objectives:
            raise unknown("objective", key, self.objectives)
        return self.returns[:, self.objectives.index(key)]

    def __contains__(self, name: object) -> bool:
        return name in self.objectives

    def __iter__(self) -> Iterator[dict[str, float]]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.returns, dtype)

    def __repr__(self) -> str:
        header, values = list(self.objectives), self.returns
        if self.totals is not None and self.totals_differ:
            header += [f"total {name}" for name in self.objectives]
            values = np.column_stack([values, self.totals])
        rows = [header, *([f"{value:.5g}" for value in row] for row in values)]
        width = max(len(cell) for row in rows for cell in row) + 2
        lines = ["".join(cell.rjust(width) for cell in row) for row in rows]
        return "\n".join([f"Front ({self.label}, γ {self.gamma:g})", *lines])
