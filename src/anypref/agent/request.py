"""What `choose` is asked for, as a goal over columns: objectives, derived ones, and then CVaRs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from anypref.derived import (
    Definitions,
    Derivation,
    Function,
    derivation_of,
    derived_spec,
    read_definitions,
    sources,
)
from anypref.errors import AnyprefError, unknown
from anypref.expression import Cvar, Expression
from anypref.front.goal import Bounds, Goal
from anypref.spec import Spec


@dataclass(frozen=True, eq=False)
class Request:
    goal: Goal
    spec: Spec  # the agent's, with any derived objectives added
    functions: Mapping[str, Function]
    cvars: Mapping[str, Cvar]  # by the name of their column
    added: tuple[str, ...]  # the columns that the agent's front lacks

    @property
    def definitions(self) -> dict[str, str]:
        return self.spec.memory.definitions if self.spec.memory else {}

    @property
    def derivation(self) -> Derivation | None:
        return derivation_of(self.spec, self.functions)

    @property
    def cvar_columns(self) -> list[tuple[int, float]]:
        return [(self.spec.objectives.index(c.objective), c.share) for c in self.cvars.values()]

    def depends(self, columns: np.ndarray) -> set[str]:
        """The names of some of the goal's columns, and of all that they are computed from."""
        names = [self.goal.objectives[column] for column in columns]
        names += [self.cvars[name].objective for name in names if name in self.cvars]
        return sources(names, self.definitions, self.spec.base.objectives)

    def basis(self) -> dict:
        """What a choice records of it."""
        derived = self.definitions | {name: cvar.name for name, cvar in self.cvars.items()}
        added = {name: derived[name] for name in self.added if derived[name] != name}
        return self.goal.to_dict() | ({"derive": added} if added else {})


def read_request(
    spec: Spec,
    maximise: str | None,
    minimise: str | None,
    at_least: Bounds | None,
    at_most: Bounds | None,
    derive: Definitions | None,
    mix: bool,
    discounted: bool,
) -> Request:
    if (maximise is None) == (minimise is None):
        names = ", ".join(spec.objectives)
        raise AnyprefError(f"Give either --maximise or --minimise, with one of: {names}.")
    texts, functions = read_definitions(derive)
    learned = spec.memory.definitions if spec.memory else {}
    # An objective that the run derived is named again only to give its function.
    texts = {name: text for name, text in texts.items() if learned.get(name) != text}
    if taken := [
        name for name in texts if name in (*spec.objectives, *spec.base.objectives, *learned)
    ]:
        raise AnyprefError(
            f"{taken[0]!r} is an objective already. Give the derived one a new name."
        )
    known, cvars = [*spec.objectives, *texts], dict[str, Cvar]()
    for name, text in texts.items():
        if text.startswith("cvar") and (read := Expression(text, known, True)).is_one_name:
            cvars |= zip([name], read.cvars.values(), strict=False)
    texts = {name: text for name, text in texts.items() if name not in cvars}

    def column(text: object, formula: bool = False) -> str | Expression:
        if text in known or not isinstance(text, str):
            return str(text)
        if not formula and not text.lstrip().startswith("cvar"):
            raise unknown("objective", text, known)
        expression = Expression(text, known, allow_cvar=True)
        cvars.update(expression.cvars)
        if not (expression.is_one_name or formula):
            raise unknown("objective", text, known)
        return expression.names[0] if expression.is_one_name else expression

    target = column(minimise if maximise is None else maximise, formula=True)
    low, high = (
        {str(column(name)): limit for name, limit in each.items()}
        if isinstance(each, Mapping)
        else each
        for each in (at_least, at_most)
    )
    if nested := [name for name, cvar in cvars.items() if cvar.objective in cvars]:
        raise AnyprefError(
            f"{nested[0]!r} is the CVaR of a CVaR, which has no episodes of its own."
        )
    # A derived objective has no direction of its own, so it takes that of its use in the goal.
    floors, ceilings = (set(each) if isinstance(each, Mapping) else set() for each in (low, high))
    lowered = ceilings - floors
    if maximise is None:
        lowered |= {target} if isinstance(target, str) else {*target.names}
    elif isinstance(target, str):
        lowered -= {target}
    lowered |= {cvars[name].objective for name in lowered & cvars.keys()}
    costs = [*spec.costs, *(name for name in texts if name in lowered)]
    wider = spec
    if texts:
        wider = derived_spec(spec.base, learned | texts, [*spec.objectives, *texts], costs)
    costs += [name for name, cvar in cvars.items() if cvar.objective in costs]
    columns = [*wider.objectives, *cvars]
    goal = Goal.read(columns, target, low, high, mix, discounted, costs, maximise is None)
    return Request(goal, wider, functions, cvars, tuple(columns[len(spec.objectives) :]))
