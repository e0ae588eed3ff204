"""Maximise one objective under bounds on others, over a table of return vectors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from anypref.errors import AnyprefError, unknown
from anypref.front.scaling import FLOAT32_ROUNDING, ranges

Bounds: TypeAlias = Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Goal:
    """`returns` [N, M] are the policies' totals or, if `discounted`, their discounted returns.

    `doubt` [2, N, M] is how far below and above them the truth may lie: a value meets a bound
    only if it is that far inside. Given as [N, M], it holds for both sides.
    """

    objectives: tuple[str, ...]
    target: int
    columns: np.ndarray  # [C]: the objective of each bound
    signs: np.ndarray  # [C]: 1 for at least, -1 for at most
    limits: np.ndarray  # [C]
    mix: bool
    discounted: bool = False

    @classmethod
    def read(
        cls,
        objectives: Sequence[str],
        maximise: str,
        at_least: Bounds | None = None,
        at_most: Bounds | None = None,
        mix: bool = False,
        discounted: bool = False,
    ) -> Self:
        if maximise not in objectives:
            raise unknown("objective", maximise, objectives)
        low, high = _read_bounds(at_least, objectives), _read_bounds(at_most, objectives)
        for name in low.keys() & high.keys():
            if low[name] > high[name]:
                raise AnyprefError(
                    f"{name!r} cannot be at least {low[name]:g} and at most {high[name]:g}."
                )
        return cls(
            tuple(objectives),
            objectives.index(maximise),
            np.array([objectives.index(name) for name in (*low, *high)], int),
            np.array([1] * len(low) + [-1] * len(high)),
            np.array([*low.values(), *high.values()], float),
            bool(mix),
            bool(discounted),
        )

    def to_dict(self) -> dict[str, Any]:
        bounds: dict[int, dict[str, float]] = {1: {}, -1: {}}
        for column, sign, limit in zip(self.columns, self.signs, self.limits, strict=True):
            bounds[sign][self.objectives[column]] = float(limit)
        name = self.objectives[self.target]
        return {"maximise": name, "at_least": bounds[1], "at_most": bounds[-1], "mix": self.mix}

    def check_signs(self, returns: np.ndarray) -> None:
        """A cost of at most 700 would hold for every policy, and so allow the dearest."""
        for name, limit in self.to_dict()["at_most"].items():
            values = returns[:, self.objectives.index(name)]
            if limit > 0 >= values.max() and values.min() < 0:
                raise AnyprefError(
                    f"{name!r} runs from {values.min():.6g} to {values.max():.6g}, so at most "
                    f"{limit:g} bounds nothing. Every objective is maximised, which makes a cost "
                    f"negative: ask for at least {-limit:g}."
                )

    def room(self, returns: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """How far inside each bound each row is, as a share of the objective's range: [N, C]."""
        inside = self.signs * (returns[:, self.columns] - self.limits) - self._facing(doubt)
        spread = ranges(returns)[self.columns]
        # Rewards are often float32, so a return that equals its bound can miss it by rounding.
        rounding = FLOAT32_ROUNDING * np.maximum(np.abs(self.limits), spread / 10)
        return np.where(np.abs(inside) > rounding, inside, 0) / spread

    def _facing(self, doubt: np.ndarray) -> np.ndarray:
        """The doubt [N, C] on each bound's side."""
        sides = np.broadcast_to(doubt, (2, *doubt.shape[-2:]))[:, :, self.columns]
        return np.where(self.signs > 0, sides[0], sides[1])

    def solve(
        self, returns: np.ndarray, doubt: np.ndarray, merit: np.ndarray | None = None
    ) -> np.ndarray | None:
        """Each row's share of the episodes [N] in the best answer, or None if there is none.

        `merit` [N, M] is what to maximise, if not the returns themselves.
        """
        room, merit = self.room(returns, doubt), returns if merit is None else merit
        points = (merit - merit.min(axis=0)) / ranges(merit)
        # The other objectives break ties, so that the answer is never dominated.
        value = points[:, self.target] + FLOAT32_ROUNDING * points.mean(axis=1)
        meets = (room >= 0).all(axis=1)
        single = np.zeros(len(returns))
        single[np.where(meets, value, -np.inf).argmax()] = meets.any()
        mixed = _best_mixture(value, room) if self.mix and len(self.limits) else None
        if mixed is not None and (not meets.any() or (mixed - single) @ value > 1e-9):
            return mixed
        return single if meets.any() else None

    def refusal(
        self, returns: np.ndarray, doubt: np.ndarray, label: str, tail: float
    ) -> AnyprefError:
        """Why `solve` found nothing, with the best value found. `tail` is the doubt's risk."""
        room, plain = self.room(returns, doubt), self.room(returns, 0 * doubt)
        meets = room >= 0
        hopeless = meets.sum(axis=0) == 0
        bound = int(hopeless.argmax())
        others = np.delete(meets, bound, axis=1).all(axis=1)
        together = not hopeless[bound] and others.any()
        row = int(np.where(others | (not together), plain[:, bound], -np.inf).argmax())
        if not (hopeless[bound] or together):
            row = int(room.min(axis=1).argmax())
            bound = int(room[row].argmin())
        column = self.columns[bound]
        wishes = [
            f"{self.objectives[index]!r} at {'least' if sign > 0 else 'most'} {limit:.7g}"
            for index, sign, limit in zip(self.columns, self.signs, self.limits, strict=True)
        ]
        wanted = wishes[bound] if hopeless.any() else " and ".join(wishes)
        value = f"{returns[row, column]:.7g}"
        if margin := self._facing(doubt)[row, bound]:
            value += f" ± {margin:.2g} (a {100 * (1 - 2 * tail):g}% interval)"
        if plain[row, bound] >= 0:
            more = "learn from a longer log" if label == "estimated" else "confirm on more episodes"
            value += f", which is too close to the bound to be sure of. Loosen it, or {more}"
        where = "within the other bounds " if together else ""
        if not (hopeless.any() or together):
            where = "near all the bounds "
        kind = "in discounted returns" if self.discounted else "in an episode's totals"
        return AnyprefError(
            f"No {label} policy{' or mixture' * self.mix} has {wanted}, {kind}. The best value "
            f"found {where}for {self.objectives[column]!r} is {value}."
        )


def _read_bounds(bounds: Bounds | None, objectives: Sequence[str]) -> dict[str, float]:
    if bounds is None:
        return {}
    if not isinstance(bounds, Mapping):
        raise AnyprefError(
            f"Give bounds by name, as in {{{objectives[-1]!r}: 10}}, not {bounds!r}."
        )
    limits = {}
    for name, limit in bounds.items():
        if name not in objectives:
            raise unknown("objective", name, objectives)
        try:
            limits[name] = float(limit)
        except (TypeError, ValueError):
            limits[name] = math.nan
        if not math.isfinite(limits[name]):
            raise AnyprefError(f"The bound on {name!r} must be a finite number, not {limit!r}.")
    return limits


def _best_mixture(value: np.ndarray, room: np.ndarray) -> np.ndarray | None:
    """The simplex method ends on a vertex, which mixes at most one policy more than the bounds."""
    from scipy.optimize import linprog

    solution = linprog(
        -value,
        A_ub=-room.T,
        b_ub=np.zeros(room.shape[1]),
        A_eq=np.ones((1, len(value))),
        b_eq=[1],
        method="highs-ds",
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not solution.success:
        return None
    shares = np.where(solution.x > 1e-12, solution.x, 0)
    return shares / shares.sum()
