"""The learning curve: quick measurements of the front, on objectives scaled to their ranges."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anypref.front.dominance import non_dominated
from anypref.front.metrics import best_utility
from anypref.front.scaling import ranges
from anypref.front.weights import rescale, spread_weights
from anypref.store.files import read_record, write_json
from anypref.store.folder import RunFolder

WEIGHTS = 32  # in a check
OWN = 16  # how many of those are fixed in the user's units, so that runs can be compared
COLUMNS = ("steps", "expected_utility", "policies", "normalised_utility", "seconds")


def own_weights(objectives: int) -> np.ndarray:
    return spread_weights(OWN + objectives, objectives)[objectives:]


def scaled_weights(scales: np.ndarray) -> np.ndarray:
    """What a check plays: some spread over the objectives' scales, and then `own_weights`."""
    count = len(scales)
    spread = spread_weights(max(WEIGHTS - OWN, count), count)
    return np.concatenate([spread, rescale(own_weights(count), scales)])


def new_check(steps: int, seconds: float, returns: np.ndarray) -> dict[str, Any]:
    front = returns[non_dominated(returns)]
    utility = best_utility(front, spread_weights(WEIGHTS, returns.shape[1])).mean()
    row = {"steps": steps, "seconds": seconds, "expected_utility": float(utility)}
    return row | {"policies": len(front), "front": front.tolist(), "own": returns[-OWN:].tolist()}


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
    return [[*(c[name] for name in COLUMNS[:3]), point, c.get("seconds")] for c, point in pairs]


def write_checks(folder: RunFolder) -> None:
    """Copy the checks' fronts out of the last checkpoint, which a user may delete."""
    if folder.checkpoint.exists():
        checks = read_record(folder.checkpoint).get("notes", {}).get("checks", ())
        kept = ("steps", "seconds", "episodes", "front", "own")
        if rows := [{key: check[key] for key in kept} for check in checks if "own" in check]:
            weights = own_weights(len(rows[0]["front"][0]))
            write_json(folder.checks, {"own_weights": weights, "checks": rows})
