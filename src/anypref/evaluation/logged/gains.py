"""Whether an estimated front is shown to beat the logged behaviour."""

from typing import Any

import numpy as np

from anypref.agent.selection import Policies
from anypref.front.intervals import TAIL
from anypref.front.scaling import FLOAT32_ROUNDING, magnitudes, ranges
from anypref.front.weights import spread_weights

WEIGHTS = 256
LEAST = 0.2  # a range counts as at least this share of its objective's size, as it may be noise


def improvement(front: Policies, behaviour: Policies) -> dict[str, Any]:
    """The shares of spread weights whose policy is shown to be better, and to be worse.

    The intervals hold for all policies and objectives at once, so chance seldom shows either.
    """
    both = np.concatenate([front.returns, behaviour.returns])
    weights = spread_weights(WEIGHTS, both.shape[1]) / np.maximum(
        ranges(both), LEAST * magnitudes(both)
    )
    low, high = front.gains(behaviour, discounted=True).interval(TAIL / front.returns.size)
    rows, rounding = front.best(weights), weights @ (FLOAT32_ROUNDING * magnitudes(both))
    return {
        "weights": WEIGHTS,
        "better": float(((weights * low[rows]).sum(axis=1) > rounding).mean()),
        "worse": float(((weights * high[rows]).sum(axis=1) < -rounding).mean()),
    }
