"""How good a set of return vectors is."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from anypref.errors import AnyprefError, TooLargeError
from anypref.front.corners import corner_weights
from anypref.front.dominance import distinct, non_dominated
from anypref.front.scaling import FLOAT32_ROUNDING, as_returns, magnitudes, ranges

__all__ = [
    "Coverage",
    "adaptation_quality",
    "best_utility",
    "coverage",
    "expected_utility",
    "hypervolume",
    "igd",
    "max_ccs_error",
    "max_utility_loss",
    "ranges",
    "snapped",
    "sparsity",
]

# Up to this many objectives: the Pareto-optimal vectors whose hypervolume takes a few seconds.
HYPERVOLUME_LIMITS = {
    3: 1_000_000,
    4: 30_000,
    5: 5_000,
    6: 1_200,
    7: 300,
    8: 140,
    9: 80,
    10: 50,
    12: 30,
    14: 20,
    31: 12,
}


class Coverage(NamedTuple):
    precision: float
    recall: float
    f1: float


def coverage(found: ArrayLike, true: ArrayLike, tolerance: float) -> Coverage:
    """How well the distinct `found` vectors match `true`: x matches y if ‖x − y‖₁ ≤ ε‖y‖₁."""
    from scipy.spatial.distance import cdist

    found, true = as_returns(found), as_returns(true)
    gaps = cdist(found[distinct(found)], true, "cityblock")
    matches = gaps <= tolerance * np.abs(true).sum(axis=1)  # [found, true]
    if not matches.any():
        return Coverage(0.0, 0.0, 0.0)
    precision, recall = float(matches.any(axis=1).mean()), float(matches.any(axis=0).mean())
    return Coverage(precision, recall, 2 * precision * recall / (precision + recall))


def adaptation_quality(achieved_utility: ArrayLike, optimal_utility: ArrayLike) -> float | None:
    """1 / (1 + 10 · mean relative error), or None where optimal utility reaches zero."""
    achieved = np.asarray(achieved_utility, dtype=np.float64)
    optimal = np.asarray(optimal_utility, dtype=np.float64)
    if optimal.min() <= 0 <= optimal.max():
        return None
    return float(1 / (1 + 10 * np.abs((achieved - optimal) / optimal).mean()))


def best_utility(returns: ArrayLike, weights: ArrayLike) -> np.ndarray:
    """The utility of the best vector at each of `weights`: [W, M] -> [W]."""
    returns, weights = as_returns(returns), np.atleast_2d(np.asarray(weights, dtype=np.float64))
    # In blocks, because the whole table for a large front's corners takes gigabytes.
    blocks = np.array_split(weights, 1 + len(weights) * len(returns) // 1_000_000)
    return np.concatenate([(block @ returns.T).max(axis=1, initial=-np.inf) for block in blocks])


def expected_utility(returns: ArrayLike, weights: ArrayLike) -> float:
    """The best vector's utility, as a mean over `weights` (Zintgraf et al., 2015)."""
    return float(best_utility(returns, weights).mean())


def max_utility_loss(found: ArrayLike, true: ArrayLike, weights: ArrayLike) -> float:
    """The most utility that `found` loses to `true` at any of `weights`."""
    return float((best_utility(true, weights) - best_utility(found, weights)).max())


def sparsity(returns: ArrayLike) -> float:
    """The mean squared gap between neighbours in each objective, summed (Xu et al., 2020)."""
    gaps = np.diff(np.sort(as_returns(returns), axis=0), axis=0)
    return float((gaps**2).sum() / max(len(gaps), 1))


def igd(found: ArrayLike, true: ArrayLike) -> float:
    """Inverted generational distance: from each true vector to the nearest found, as a mean."""
    from scipy.spatial import KDTree

    return float(KDTree(as_returns(found)).query(as_returns(true))[0].mean())


def snapped(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """`found`, with a true vector in place of each that differs from it by rounding alone."""
    from scipy.spatial import KDTree

    scale = magnitudes(true)
    gaps, nearest = KDTree(true / scale).query(found / scale, p=np.inf)
    return np.where(gaps[:, None] <= FLOAT32_ROUNDING, true[nearest], found)


def max_ccs_error(found: ArrayLike, true: ArrayLike) -> float:
    """The most utility that `found` loses to `true`, over all weights."""
    # Between the corners of `found` the gap is convex, so it peaks at one of them.
    return max(max_utility_loss(found, true, corner_weights(found)), 0.0)


def hypervolume(returns: ArrayLike, reference: ArrayLike) -> float:
    """The volume above `reference` that `returns` dominate."""
    import moocore

    returns, point = as_returns(returns), np.asarray(reference, dtype=np.float64)
    objectives = returns.shape[1]
    if point.shape not in ((), (objectives,)) or not np.isfinite(point).all():
        raise AnyprefError(f"The reference point must be {objectives} finite numbers, not {point}.")
    gains = (returns - point)[(returns > point).all(axis=1)]
    if len(gains) == 0:
        return 0.0
    gains = gains[non_dominated(gains, tolerance=0)]
    limit = next((n for most, n in HYPERVOLUME_LIMITS.items() if objectives <= most), 0)
    if len(gains) > limit:
        raise TooLargeError(
            f"Exact hypervolume in {objectives} objectives is limited to {limit:,} Pareto-optimal "
            f"vectors, and there are {len(gains):,}. Use fewer objectives, or expected utility."
        )
    return float(moocore.hypervolume(gains, ref=np.zeros(objectives), maximise=True))
