"""How safely and how soon a run learned, from whether each training episode succeeded."""

import numpy as np
from numpy.typing import ArrayLike


def moving_success(succeeded: ArrayLike, window: int = 100) -> np.ndarray:
    """The success rate of the last `window` episodes, from the first full window on."""
    totals = np.cumsum(np.append(0, np.asarray(succeeded, bool)))
    return (totals[window:] - totals[:-window]) / window


def hitting_time(succeeded: ArrayLike, threshold: float, window: int = 100) -> int | None:
    """The episodes until `moving_success` first reaches `threshold`, or None if it never does."""
    reached = np.flatnonzero(moving_success(succeeded, window) >= threshold)
    return int(reached[0]) + window if len(reached) else None


def risk_index(succeeded: ArrayLike, threshold: float, window: int = 100) -> float:
    """The shortfall of `moving_success` below `threshold`, summed over the episodes."""
    return float(np.maximum(threshold - moving_success(succeeded, window), 0).sum())
