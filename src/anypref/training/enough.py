"""Whether more training would help: the final policies against those from a third of the way.

The end of a learning curve says little, because it flattens when the learning rate decays. At a
third of the way the rate is still high, so a gain since then shows that steps were still paying.
"""

from typing import Any

import numpy as np

from anypref.front.intervals import TAIL, student
from anypref.front.weights import spread_weights, unscale

THIRD = 1 / 3
WEIGHTS = 8
FEWEST_SEEDS, MOST_SEEDS = 4, 64
WORTHWHILE = 0.005  # a gain in utility, as a share of the objectives' scales


def paired_weights(scales: np.ndarray) -> np.ndarray:
    """In the user's units, and sized so that a utility is a share of the scales."""
    count = len(scales)
    inner = spread_weights(WEIGHTS + count, count)[count:]
    weights = unscale(inner, scales)
    return weights / np.maximum(weights @ scales, 1e-30)[:, None]


def verdict(before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    """From each seed's mean utility [seeds], then and now."""
    gains = after - before
    margin = student(np.array(len(gains)), TAIL) * gains.std(ddof=1) / np.sqrt(len(gains))
    low, high = gains.mean() - margin, gains.mean() + margin
    helps = True if low > 0 and gains.mean() > WORTHWHILE else False if high < WORTHWHILE else None
    return {
        "helps": helps,
        "gain": float(gains.mean()),
        "interval": [float(low), float(high)],
        "episodes": len(gains) * WEIGHTS,
    }
