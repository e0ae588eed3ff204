"""The learning curve: quick measurements of the front, on objectives scaled to their ranges."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anypref.front.dominance import non_dominated
from anypref.front.metrics import best_utility, ranges
from anypref.front.weights import spread_weights

WEIGHTS = 32
COLUMNS = ("steps", "expected_utility", "policies", "normalised_utility")


def new_check(steps: int, seconds: float, returns: np.ndarray) -> dict[str, Any]:
    front = returns[non_dominated(returns)]
    utility = best_utility(front, spread_weights(WEIGHTS, returns.shape[1])).mean()
    row = {"steps": steps, "seconds": seconds, "expected_utility": float(utility)}
    return row | {"policies": len(front), "front": front.tolist()}


def learning_curve(checks: Sequence[dict[str, Any]]) -> list[float]:
    """Each check's expected utility from 0 to 1, by the ranges of all their fronts together.

    A format 1 run kept no fronts, so its checks give NaN.
    """
    fronts = [np.array(check["front"]) for check in checks if "front" in check]
    curve = [np.nan] * (len(checks) - len(fronts))
    if fronts:
        every = np.concatenate(fronts)
        low, spread = every.min(axis=0), ranges(every)
        weights = spread_weights(WEIGHTS, len(low))
        curve += [float(best_utility((front - low) / spread, weights).mean()) for front in fronts]
    return curve


def progress_rows(checks: Sequence[dict[str, Any]]) -> list[list[Any]]:
    pairs = zip(checks, learning_curve(checks), strict=True)
    return [[*(check[name] for name in COLUMNS[:-1]), point] for check, point in pairs]
