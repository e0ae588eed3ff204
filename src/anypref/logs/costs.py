"""Objectives that a log holds as positive costs, which are negated inside."""

from collections.abc import Sequence

import numpy as np

from anypref.errors import unknown
from anypref.logs.logged import Logged
from anypref.spec import require_positive_cost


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
        require_positive_cost(name, paid)
    for part in rewards:
        part[:] = part * spec.signs + 0.0
    return log._replace(spec=spec, reading={**log.reading, "minimise": list(spec.costs)})
