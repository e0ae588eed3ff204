"""How weights become a policy: directly, or through the table of measured policies."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from anypref.agent.model import Policy
from anypref.front.table import Label
from anypref.spaces import Record
from anypref.store.files import unreadable

Rule = Literal["direct", "measured"]


class PolicyRow(Record):
    """A row of Policies, as files hold it."""

    condition: tuple[float, ...]
    returns: tuple[float, ...]
    stderr: tuple[float, ...]
    episodes: int
    unfinished: float

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, row: Any) -> Any:
        if isinstance(row, dict) and isinstance(row.get("weights"), list):
            row = dict(row)
            row["condition"] = [*row.pop("weights"), row.pop("envelope", None)]
        return row


@dataclass(frozen=True, eq=False)
class Policies:
    """Policies with their mean discounted returns, in the user's units."""

    condition: np.ndarray  # [N, C]
    returns: np.ndarray  # [N, M]
    stderr: np.ndarray  # [N, M]
    episodes: np.ndarray  # int [N]
    unfinished: np.ndarray  # [N]: the share of episodes that a time limit ended

    def __len__(self) -> int:
        return len(self.returns)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, *tables: Self) -> Self:
        return cls(*(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(cls)))

    def rows(self) -> list[dict[str, Any]]:
        columns = {field.name: getattr(self, field.name).tolist() for field in fields(self)}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @classmethod
    def read(cls, rows: Sequence[PolicyRow], objectives: int, path: Path) -> Self:
        widths = {len(part) for row in rows for part in (row.returns, row.stderr)}
        if widths != {objectives} or len({len(row.condition) for row in rows}) != 1:
            raise unreadable(path, "its policies do not have a value for each objective")
        return cls(*(np.array([getattr(row, field.name) for row in rows]) for field in fields(cls)))

    def policy(self, row: int) -> Policy:
        return Policy(self.condition[row])

    def margins(self, tail: float = 0.025) -> np.ndarray:
        """Half the width [N, M] of Student's interval that leaves `tail` on each side."""
        if not self.stderr.any():  # spares a deterministic run's report the import
            return np.zeros_like(self.stderr)
        from scipy.special import stdtrit

        return self.stderr * stdtrit(np.maximum(self.episodes - 1, 1), 1 - tail)[:, None]

    def best(self, weights: np.ndarray) -> np.ndarray:
        """The row with the highest utility for each of the user's weights [..., M]."""
        return (weights @ self.returns.T).argmax(axis=-1)


@dataclass(frozen=True, eq=False)
class Selection:
    policies: Policies  # the non-dominated ones
    label: Label  # where their returns come from
    default: Rule  # the one that validated better
    direct_rule: int  # of the policy type's rules, the one that validated better
