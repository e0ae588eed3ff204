"""How weights become a policy: directly, or through the table of measured policies."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from anypref.agent.model import Policy
from anypref.front.intervals import TAIL, Estimate, student
from anypref.front.table import Label
from anypref.spaces import Record
from anypref.store.files import unreadable

Rule = Literal["direct", "measured"]

CAUTION = 0.16  # estimates are ranked by a lower confidence bound with this tail probability

# The columns that hold one value for each objective, and those that hold several.
_VECTORS = {"returns", "stderr", "totals", "totals_stderr", "gain_stderr", "totals_gain_stderr"}
_MATRICES = {"tails", "totals_tails", "departures", "bias", "totals_bias"}


class PolicyRow(Record):
    """A row of Policies, as files hold it."""

    condition: tuple[float, ...]
    returns: tuple[float, ...]
    stderr: tuple[float, ...]
    episodes: int
    unfinished: float
    totals: tuple[float, ...] | None = None
    totals_stderr: tuple[float, ...] | None = None
    tails: tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]] | None = None
    totals_tails: tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]] | None = None
    departures: (
        Annotated[tuple[tuple[float, ...], ...], Field(min_length=8, max_length=8)] | None
    ) = None
    capped: float | None = None
    on_front: bool | None = None
    bias: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    totals_bias: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    gain_stderr: tuple[float, ...] | None = None
    totals_gain_stderr: tuple[float, ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, row: Any) -> Any:
        if isinstance(row, dict) and isinstance(row.get("weights"), list):
            row = dict(row)
            row["condition"] = [*row.pop("weights"), row.pop("envelope", None)]
        return row


@dataclass(frozen=True, eq=False)
class Policies:
    """Policies with their mean discounted returns and their mean totals, in the user's units."""

    condition: np.ndarray  # [N, C]
    returns: np.ndarray  # [N, M]
    stderr: np.ndarray  # [N, M]
    episodes: np.ndarray  # int [N]
    unfinished: np.ndarray  # [N]: the share of episodes that a time limit ended
    # Predictions and format 1 have none of the rest.
    totals: np.ndarray | None = None  # [N, M]: an episode's plain sums
    totals_stderr: np.ndarray | None = None  # [N, M]
    tails: np.ndarray | None = None  # [N, 3, M]: the returns' skew, floor and ceiling
    totals_tails: np.ndarray | None = None  # [N, 3, M]
    capped: np.ndarray | None = None  # [N]: the share of episodes that evaluation cut short
    departures: np.ndarray | None = None  # [N, 8, M]: rare outcomes that the run had seen
    on_front: np.ndarray | None = None  # bool [N]: False for one that is kept for its totals
    # Estimates from a log alone have these.
    bias: np.ndarray | None = None  # [N, 2, M]: what the model's error may add below and above
    totals_bias: np.ndarray | None = None  # [N, 2, M]
    gain_stderr: np.ndarray | None = None  # [N, M]: of the gain over the logged behaviour
    totals_gain_stderr: np.ndarray | None = None  # [N, M]

    @classmethod
    def of(
        cls,
        condition: np.ndarray,
        returns: Estimate,
        totals: Estimate,
        unfinished: np.ndarray,
        capped: np.ndarray,
    ) -> Self:
        tails = [np.stack([x.skew, x.floor, x.ceiling], axis=1) for x in (returns, totals)]
        usual = condition, returns.mean, returns.stderr, returns.episodes[:, 0], unfinished
        return cls(*usual, totals.mean, totals.stderr, tails[0], tails[1], capped)

    def __len__(self) -> int:
        return len(self.returns)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in self._columns().items()})

    def _columns(self) -> dict[str, np.ndarray]:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: column for name, column in columns.items() if column is not None}

    @classmethod
    def join(cls, *tables: Self) -> Self:
        """The rows of all, with the columns that all have."""
        columns = [table._columns() for table in tables]
        shared = set(columns[0]).intersection(*columns)
        return cls(**{name: np.concatenate([each[name] for each in columns]) for name in shared})

    def put(self, rows: np.ndarray, others: Self) -> Self:
        """A copy with `others` in place of those rows."""
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(len(others))
        return self.join(self, others)[order]

    def pool(self, more: Self) -> Self:
        """The same policies, with their episodes in `more` added."""
        returns, totals = (self.estimate(x).pool(more.estimate(x)) for x in (True, False))
        share = more.episodes / np.maximum(self.episodes + more.episodes, 1)
        assert self.capped is not None and more.capped is not None
        unfinished = self.unfinished + share * (more.unfinished - self.unfinished)
        capped = self.capped + share * (more.capped - self.capped)
        return self.of(self.condition, returns, totals, unfinished, capped)

    def rows(self) -> list[dict[str, Any]]:
        columns = {name: column.tolist() for name, column in self._columns().items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @classmethod
    def read(cls, rows: Sequence[PolicyRow], objectives: int, path: Path) -> Self:
        columns = {field.name: [getattr(row, field.name) for row in rows] for field in fields(cls)}
        columns = {name: column for name, column in columns.items() if None not in column}
        vectors = [x for name in columns.keys() & _VECTORS for x in columns[name]]
        for name in columns.keys() & _MATRICES:
            vectors += [x for matrix in columns[name] for x in matrix]
        whole = ("totals" in columns) == ("totals_stderr" in columns)
        conditions = {len(row.condition) for row in rows}
        if not whole or set(map(len, vectors)) != {objectives} or len(conditions) != 1:
            raise unreadable(path, "its policies do not have a value for each objective")
        return cls(**{name: np.array(column) for name, column in columns.items()})

    def policy(self, row: int) -> Policy:
        return Policy(self.condition[row])

    @property
    def played_out(self) -> np.ndarray:
        """Which policies [N] have totals of whole episodes."""
        if self.totals is None or self.capped is None:
            return np.full(len(self), self.totals is not None)
        return self.capped == 0

    def at_gamma(self, gamma: float) -> Self:
        """With the totals that follow from the discount: at γ 1 they are the returns."""
        if self.totals is not None or gamma < 1:
            return self
        return replace(
            self,
            totals=self.returns,
            totals_stderr=self.stderr,
            totals_tails=self.tails,
            totals_bias=self.bias,
            totals_gain_stderr=self.gain_stderr,
        )

    def estimate(self, discounted: bool) -> Estimate:
        """Of the returns, or else of the totals."""
        mean, stderr, tails, bias = (
            (self.returns, self.stderr, self.tails, self.bias)
            if discounted
            else (self.totals, self.totals_stderr, self.totals_tails, self.totals_bias)
        )
        assert mean is not None and stderr is not None
        skew, floor, ceiling = (0 * mean, mean, mean) if tails is None else tails.swapaxes(0, 1)
        estimate = Estimate(mean, stderr, self.episodes[:, None], skew, floor, ceiling)
        return estimate if bias is None else estimate._replace(bias=bias.swapaxes(0, 1))

    def gains(self, behaviour: Self, discounted: bool) -> Estimate:
        """Of what estimated policies earn beyond the logged `behaviour`, on the same episodes."""
        own, logged = self.estimate(discounted), behaviour.estimate(discounted)
        stderr = self.gain_stderr if discounted else self.totals_gain_stderr
        assert stderr is not None
        low, high = logged.interval()
        return own._replace(
            mean=own.mean - logged.mean,
            stderr=stderr,
            floor=own.floor - high,
            ceiling=own.ceiling - low,
            bias=own.bias + logged.bias[::-1],
        )

    def simultaneous(self) -> Self:
        """With wider errors, so that the intervals hold for whichever row they help to pick."""
        episodes = self.episodes[:, None]
        factor = student(episodes, TAIL / len(self)) / student(episodes, TAIL)
        wider = {name: x * factor for name, x in self._columns().items() if "stderr" in name}
        return replace(self, **wider)

    @cached_property
    def merits(self) -> np.ndarray:
        """What weights pick by [N, M]: the returns, or their lower bounds if they are estimates."""
        if self.bias is None:
            return self.returns
        return self.estimate(discounted=True).interval(CAUTION)[0]

    def best(self, weights: np.ndarray) -> np.ndarray:
        """The row with the highest utility for each of the user's weights [..., M]."""
        return (weights @ self.merits.T).argmax(axis=-1)


@dataclass(frozen=True, eq=False)
class Selection:
    policies: Policies  # the front, and then any that are non-dominated in their totals alone
    label: Label  # where their returns come from
    default: Rule  # the one that validated better
    direct_rule: int  # of the policy type's rules, the one that validated better
    behaviour: Policies | None = None  # of the log that estimated them: one row, with no condition

    @property
    def front(self) -> Policies:
        """The policies that no other beats in discounted returns."""
        listed = self.policies.on_front
        return self.policies if listed is None else self.policies[listed]
