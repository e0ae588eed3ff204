"""Objectives that a log holds as positive costs, which are negated inside."""

from collections.abc import Sequence

import numpy as np

from anypref.errors import AnyprefError, unknown
from anypref.logs.logged import Logged


def with_costs(log: Logged, costs: Sequence[str], units: dict[str, str]) -> Logged:
    """It negates the rewards of `costs` in place."""
    names = log.spec.objectives
    for name in (*costs, *units):
        if name not in names:
            raise unknown("objective", name, names)
    spec = log.spec.model_copy(
        update={"costs": tuple(x for x in names if x in costs), "units": units}
    )
    rewards = [log.transitions.outcome.reward]
    rewards += [log.last_steps.rows.outcome.reward] if log.last_steps else []
    for name in spec.costs:
        paid = np.concatenate([part[:, names.index(name)] for part in rewards])
        if paid.max() <= 0 > paid.min():
            raise AnyprefError(
                f"{name!r} is already negated: it runs from {paid.min():.6g} to {paid.max():.6g}. "
                "Minimising it would seek the highest cost. Leave it out of minimise, or log it as "
                "a positive number."
            )
    for part in rewards:
        part[:] = part * spec.signs + 0.0
    return log._replace(spec=spec, reading={**log.reading, "minimise": list(spec.costs)})
