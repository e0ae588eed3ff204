"""Derived objectives: functions of one episode's totals."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from anypref.errors import AnyprefError, unknown
from anypref.expression import Expression
from anypref.spaces import Array, Field, ObservationSpace
from anypref.spec import Memory, Spec, check_objectives

Function: TypeAlias = Callable[[dict[str, float]], Any]
Definitions: TypeAlias = Mapping[str, str | Function] | Sequence[str] | str

FUNCTION = "<Python function>"  # what is stored in place of one


def read_definitions(given: Definitions | None) -> tuple[dict[str, str], dict[str, Function]]:
    """The text of each, from a mapping or from NAME=EXPRESSION, and any Python functions."""
    pairs: list[tuple[Any, Any]] = []
    for item in [given] if isinstance(given, str) else given or ():
        if isinstance(given, Mapping):
            pairs.append((item, given[item]))
            continue
        name, _, text = str(item).partition("=")
        if not text.strip() or text.startswith("=") or {*name} & {*"<>!("}:
            raise AnyprefError(f"Give a derived objective as NAME=EXPRESSION, not {item!r}.")
        pairs.append((name.strip(), text.strip()))
    for name, value in pairs:
        if (
            not isinstance(name, str)
            or "=" in name
            or not (isinstance(value, str) or callable(value))
        ):
            raise AnyprefError(f"Derive {name!r} by an expression or a function, not {value!r}.")
    if pairs:
        check_objectives([name for name, _ in pairs])
    texts = {name: FUNCTION if callable(value) else value for name, value in pairs}
    return texts, {name: value for name, value in pairs if callable(value)}


def sources(names: Iterable[str], definitions: Mapping[str, str], own: Sequence[str]) -> set[str]:
    """`names`, and all that they are derived from. A function may read all of the task's `own`."""
    found, known = set(names), [*own, *definitions]
    for name, text in [*definitions.items()][::-1]:
        if name in found:
            earlier = known[: known.index(name)]
            found.update(earlier if text == FUNCTION else Expression(text, earlier).names)
    return found


def derived_spec(
    base: Spec,
    definitions: Mapping[str, str],
    objectives: Sequence[str] | None = None,
    costs: Iterable[str] = (),
    limit: int | None = None,
    remember_all: bool = False,
) -> Spec:
    """The task as a learner sees it, with the totals so far and the step in its observations.

    `objectives` picks among the task's own and the derived ones. `costs` are to be minimised.
    """
    known = [*base.objectives, *definitions]
    if taken := [name for name in definitions if name in base.objectives]:
        raise AnyprefError(
            f"{taken[0]!r} is an objective already. Give the derived one a new name."
        )
    for name in objectives or ():
        if name not in known:
            raise unknown("objective", name, known)
    names = check_objectives(objectives or known)
    sources(definitions, definitions, base.objectives)  # which refuses any bad expression
    read = sources([name for name in names if name in definitions], definitions, base.objectives)
    columns = [i for i, name in enumerate(base.objectives) if remember_all or name in read]
    free = (None,) * len(columns)
    totals = Field(path=("totals",), kind="real", shape=(len(free),), low=free, high=free)
    # In a deterministic task the exact step can matter, and an integer input is one-hot encoded.
    kind: Any = "integer" if remember_all and limit else "real"
    added = [totals] * bool(free) + [
        Field(path=("step",), kind=kind, shape=(), low=(0,), high=(limit,))
    ]
    return Spec(
        observations=ObservationSpace(fields=(*base.observations.fields, *added)),
        actions=base.actions,
        objectives=names,
        costs=tuple(name for name in names if name in (*base.costs, *costs)),
        units={name: unit for name, unit in base.units.items() if name in names},
        memory=Memory(base=base, definitions=dict(definitions), columns=tuple(columns)),
    )


class Derivation:
    """From the totals of a task's own objectives [..., M] to the objectives of `spec` [..., K].

    Costs are negated on both sides, and expressions see them as the user does.
    """

    def __init__(self, spec: Spec, functions: Mapping[str, Function] | None = None) -> None:
        assert spec.memory is not None
        self.spec, self.base = spec, spec.memory.base
        own, definitions = self.base.objectives, spec.memory.definitions
        needed = sources(spec.objectives, definitions, own)
        self.formulas: dict[str, Callable] = {}
        for name, text in definitions.items():
            if name in needed and text != FUNCTION:
                self.formulas[name] = Expression(text, [*own, *definitions])
            elif name in needed:
                self.formulas[name] = _of_arrays(name, (functions or {}).get(name))
        self.traceable = all(isinstance(each, Expression) for each in self.formulas.values())
        self.is_derived = np.array([name in definitions for name in spec.objectives])
        self.places = np.array([own.index(name) if name in own else 0 for name in spec.objectives])

    def values(self, totals: Array, xp: Any = np) -> Array:
        """NaN or infinite where an expression has no value."""
        signed = totals * self.base.signs
        named = {name: signed[..., place] for place, name in enumerate(self.base.objectives)}
        for name, formula in self.formulas.items():
            named[name] = formula(named, xp)
        return xp.stack([named[name] for name in self.spec.objectives], axis=-1) * self.spec.signs

    def of_episodes(self, totals: np.ndarray) -> np.ndarray:
        """The values of whole episodes, which must have them."""
        values = self.values(totals)
        if not np.isfinite(values).all():
            *row, column = np.argwhere(~np.isfinite(values))[0]
            shown = self.base.named(totals[*row])
            raise AnyprefError(
                f"{self.spec.objectives[column]!r} has no finite value for an episode with "
                f"{', '.join(f'{name} {total:g}' for name, total in shown.items())}. Define it for "
                "every episode, as in log(1 + x) or x / max(y, 1)."
            )
        return values

    def beside(self, derived: Array, own: Array, xp: Any = np) -> Array:
        """The derived columns of `derived` [..., K], with the others from `own` [..., M]."""
        return xp.where(self.is_derived, derived, own[..., self.places])

    def rewards(self, reward: Array, totals: Array, paid: Array, ended: Array, xp: Any) -> Array:
        """A step's rewards [N, K]. A derived one is the change since the sum `paid` so far, so an
        episode's add up to its value. Until it has a value, it pays nothing.
        """
        change = self.values(totals, xp) - paid
        return self.beside(xp.where(xp.isfinite(change) | ended[:, None], change, 0), reward, xp)


def derivation_of(spec: Spec, functions: Mapping[str, Function] | None) -> Derivation | None:
    return Derivation(spec, functions) if spec.memory else None


def _of_arrays(name: str, function: Function | None) -> Callable:
    """A user's function takes one episode's totals by name."""
    if function is None:
        raise AnyprefError(
            f"{name!r} was derived by a Python function, which a run cannot hold. Give it again "
            f"from Python, with derive={{{name!r}: function}}."
        )

    def one(totals: dict[str, float]) -> float:
        try:
            return float(function(totals))
        except (ArithmeticError, ValueError):  # such as log(0)
            return np.nan
        except Exception as error:
            raise AnyprefError(
                f"The function for {name!r} raised {error!r}. It gets a dict of the totals of "
                f"{', '.join(totals)}, and must return a number."
            ) from error

    def every(named: Mapping[str, np.ndarray], xp: Any) -> np.ndarray:
        table = np.stack([*named.values()], axis=-1)
        rows = table.reshape(-1, len(named)).tolist()
        values = [one(dict(zip(named, row, strict=True))) for row in rows]
        return np.reshape(values, table.shape[:-1])

    return every
