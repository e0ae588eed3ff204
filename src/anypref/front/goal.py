"""Maximise an objective or a formula under bounds on others, over a table of return vectors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from anypref.errors import AnyprefError, unknown
from anypref.expression import Expression
from anypref.front.mixtures import best_concave_mixture, best_mixture
from anypref.front.scaling import FLOAT32_ROUNDING, ranges
from anypref.spec import signs_of

Bounds: TypeAlias = Mapping[str, float]


class UnmetError(AnyprefError):
    """No policy was shown to meet the bounds."""


@dataclass(frozen=True, eq=False)
class Goal:
    """`returns` [N, M] are the policies' totals or, if `discounted`, their discounted returns.

    `doubt` [2, N, M] is their confidence margins, below and above: a value meets a bound
    only if it is that far inside. Given as [N, M], it holds for both sides.
    """

    objectives: tuple[str, ...]
    target: str | Expression  # an objective, or a formula of the objectives' expected values
    columns: np.ndarray  # [C]: the objective of each bound
    signs: np.ndarray  # [C]: 1 for at least, -1 for at most
    limits: np.ndarray  # [C]
    mix: bool
    discounted: bool = False
    costs: tuple[str, ...] = ()  # negated in `returns`, `signs` and `limits`
    minimise: bool = False

    @classmethod
    def read(
        cls,
        objectives: Sequence[str],
        target: str | Expression,
        at_least: Bounds | None = None,
        at_most: Bounds | None = None,
        mix: bool = False,
        discounted: bool = False,
        costs: Sequence[str] = (),
        minimise: bool = False,
    ) -> Self:
        if isinstance(target, str) and target not in objectives:
            raise unknown("objective", target, objectives)
        low, high = _read_bounds(at_least, objectives), _read_bounds(at_most, objectives)
        for name in low.keys() & high.keys():
            if low[name] > high[name]:
                raise AnyprefError(
                    f"{name!r} cannot be at least {low[name]:g} and at most {high[name]:g}."
                )
        flips = signs_of([*low, *high], costs).astype(int)
        return cls(
            tuple(objectives),
            target,
            np.array([objectives.index(name) for name in (*low, *high)], int),
            flips * np.array([1] * len(low) + [-1] * len(high), int),
            flips * np.array([*low.values(), *high.values()], float),
            bool(mix),
            bool(discounted),
            tuple(costs),
            minimise,
        )

    @property
    def flips(self) -> np.ndarray:
        """[M]: what turns `returns` into the user's signs."""
        return signs_of(self.objectives, self.costs)

    @property
    def targets(self) -> np.ndarray:
        """The columns that the target reads."""
        names = [self.target] if isinstance(self.target, str) else self.target.names
        return np.array([self.objectives.index(name) for name in names])

    def value(self, returns: np.ndarray) -> np.ndarray:
        """What is maximised [N]. It is −∞ where a formula has no value."""
        named = dict(zip(self.objectives, (returns * self.flips).T, strict=True))
        value = named[self.target] if isinstance(self.target, str) else self.target(named)
        return np.where(np.isfinite(value), -value if self.minimise else value, -np.inf)

    def to_dict(self) -> dict[str, Any]:
        bounds: dict[float, dict[str, float]] = {1: {}, -1: {}}
        for column, sign, limit in zip(self.columns, self.signs, self.limits, strict=True):
            flip = float(self.flips[column])
            bounds[flip * sign][self.objectives[column]] = float(flip * limit) + 0.0
        verb = "minimise" if self.minimise else "maximise"
        target = self.target if isinstance(self.target, str) else self.target.text
        return {verb: target, "at_least": bounds[1], "at_most": bounds[-1], "mix": self.mix}

    def check_signs(self, returns: np.ndarray) -> None:
        """Refuse a goal that mistakes the sign of one of the first objectives [N, m]."""
        shown, own = self.to_dict(), self.objectives[: returns.shape[1]]
        for name, values in zip(own, (returns * self.flips[: len(own)] + 0.0).T, strict=True):
            span, cost = (
                f"{name!r} runs from {values.min():.6g} to {values.max():.6g}",
                name in self.costs,
            )
            negated = not cost and values.max() <= 0 > values.min()
            if name == self.target and cost and not self.minimise:
                raise AnyprefError(f"{span}, and was learned as a cost. Use --minimise.")
            if name == self.target and self.minimise and not cost:
                raise AnyprefError(
                    f"{span}, so it is already negated, and minimising it would pick the dearest "
                    "policy. Use --maximise."
                    if negated
                    else f"{span}, and was learned as a gain, so no policy tries to lower it. If "
                    f"it is a cost, learn again with --minimise {name}."
                )
            # Either would hold for every policy, and so allow the dearest.
            if negated and (limit := shown["at_most"].get(name, 0)) > 0:
                raise AnyprefError(
                    f"{span}, so at most {limit:g} bounds nothing. It is maximised, which makes a "
                    f"cost negative: ask for at least {-limit:g}."
                )
            if cost and (limit := shown["at_least"].get(name, 0)) < 0 <= values.min():
                raise AnyprefError(
                    f"{span}, so at least {limit:g} bounds nothing. It is a positive cost: ask for "
                    f"at most {-limit:g}."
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
        tie_break, plain = FLOAT32_ROUNDING * points.mean(axis=1), self.value(merit)
        if not (defined := plain > -np.inf).any():
            text = getattr(self.target, "text", self.target)
            raise AnyprefError(f"{text!r} has no finite value for any policy.")
        lowest, spread = plain[defined].min(), ranges(plain[defined, None])[0]

        def worth(shares: np.ndarray) -> np.ndarray:
            return (self.value(shares @ merit) - lowest) / spread + shares @ tie_break

        value, meets = (plain - lowest) / spread + tie_break, (room >= 0).all(axis=1) & defined
        single = np.zeros(len(returns))
        single[np.where(meets, value, -np.inf).argmax()] = meets.any()
        mixed = None
        if self.mix and not isinstance(self.target, str):
            mixed = best_concave_mixture(worth, room)
        elif self.mix and len(self.limits):
            mixed = best_mixture(value[None], room)
        if mixed is not None and (not meets.any() or worth(mixed) > worth(single) + 1e-9):
            return mixed
        return single if meets.any() else None

    def refusal(
        self, returns: np.ndarray, doubt: np.ndarray, label: str, tail: float
    ) -> UnmetError:
        """Why `solve` found nothing, with the best value found. `tail` is each margin's α."""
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
        flips = self.flips[self.columns]
        wishes = [
            f"{self.objectives[index]!r} at {'least' if sign > 0 else 'most'} {limit + 0.0:.7g}"
            for index, sign, limit in zip(
                self.columns, flips * self.signs, flips * self.limits, strict=True
            )
        ]
        wanted = wishes[bound] if hopeless.any() else " and ".join(wishes)
        value = f"{flips[bound] * returns[row, column] + 0.0:.7g}"
        if margin := self._facing(doubt)[row, bound]:
            value += f" ± {margin:.2g} (a {100 * (1 - 2 * tail):g}% interval)"
        if plain[row, bound] >= 0:
            more = "learn from a longer log" if label == "estimated" else "confirm on more episodes"
            value += f", which is too close to the bound to be sure of. Loosen it, or {more}"
        where = "within the other bounds " if together else ""
        if not (hopeless.any() or together):
            where = "near all the bounds "
        kind = "in discounted returns" if self.discounted else "in an episode's totals"
        return UnmetError(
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
