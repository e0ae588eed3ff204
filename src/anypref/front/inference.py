"""Recover hidden weights from the scalar scores that a few episodes earned."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anypref.errors import AnyprefError
from anypref.front.scaling import FLOAT32_ROUNDING, as_returns, on_simplex

VARIANCE = np.pi / 2 - 1  # of |N(0, 1)|, over its squared mean


def infer_weights(returns: Any, scores: ArrayLike) -> Any:
    """The weights for which each score is `weights · returns`, times some factor, plus noise.

    Where several weights fit, it gives those that treat the objectives most alike.

    Args:
        returns: An array [episodes, objectives], a dict for each episode, or a dict of columns.
        scores: One number for each episode. Higher is better.

    Returns:
        Weights that sum to 1, in the returns' units: a dict if they had names, else an array.
    """
    names, table = read_returns(returns)
    weights = fit_weights(table, scores, _sizes(table))
    return weights if names is None else dict(zip(names, weights.tolist(), strict=True))


def _sizes(returns: np.ndarray) -> np.ndarray:
    """Each objective's root mean square, shrunk towards the others' when episodes are few."""
    sizes = np.sqrt((returns**2).mean(axis=0))
    if len(logs := np.log(sizes[sizes > 0])) > 1:
        chance = 1 / len(returns)  # generous, for the variance of a log root mean square
        trust = 1 - chance / max(logs.var(ddof=1), chance)
        sizes[sizes > 0] = np.exp(logs.mean() + trust * (logs - logs.mean()))
    return sizes


def read_returns(
    returns: Any, objectives: Sequence[str] | None = None
) -> tuple[Sequence[str] | None, np.ndarray]:
    """The names, if there are any, and the returns [N, M] in their order."""
    rows = [returns] if hasattr(returns, "keys") else returns
    named = isinstance(rows, Sequence) and len(rows) > 0 and hasattr(rows[0], "keys")
    names = objectives or (list(rows[0].keys()) if named else None)
    try:
        if named and names:
            for row in rows:
                if not hasattr(row, "keys") or set(row.keys()) != set(names):
                    raise ValueError(f"each episode needs exactly these: {list(names)}")
            returns = np.vstack([np.column_stack([row[name] for name in names]) for row in rows])
        table = np.asarray(returns, float)
    except (TypeError, ValueError) as error:
        raise AnyprefError(f"The returns are not a table of numbers: {error}") from error
    if not len(as_returns(table)) or (names and table.shape[1] != len(names)):
        each = ", ".join(names) if names else "each objective"
        raise AnyprefError(f"Give one or more episodes with returns for {each}, not {table.shape}.")
    return names, table


def fit_weights(returns: np.ndarray, scores: ArrayLike, scales: np.ndarray) -> np.ndarray:
    """Non-negative least squares on returns / scales, drawn towards equal weights by the noise."""
    from scipy.optimize import nnls

    try:
        y = np.asarray(scores, float)
    except (TypeError, ValueError) as error:
        raise AnyprefError(f"The scores are not numbers: {error}") from error
    if y.shape != (len(returns),) or not np.isfinite(y).all():
        raise AnyprefError(f"Give one finite score for each of the {len(returns)} episodes.")
    if not y.any() or not returns.any():
        raise AnyprefError("The scores or the returns are all zero, which fits any weights.")
    seen = scales > 0
    x, y = returns[:, seen] / scales[seen], y / np.linalg.norm(y)
    plain, residual = nnls(x, y)
    if not plain.any():
        raise AnyprefError(
            "No weights fit: the scores fall as the returns rise. Higher must be better in both."
        )
    exact = residual < FLOAT32_ROUNDING
    factor, ridge = _most_likely(x, y, np.array([1e-14]) if exact else np.logspace(-10, 2, 61))
    pull = np.sqrt(ridge / VARIANCE) * np.eye(x.shape[1])
    fitted = nnls(np.vstack([x, pull]), np.concatenate([y, factor * pull.diagonal()]))[0]
    weights = np.zeros(len(scales))
    weights[seen] = fitted / scales[seen]
    return on_simplex(weights)


def _most_likely(x: np.ndarray, y: np.ndarray, ridges: np.ndarray) -> tuple[float, float]:
    """The c and ridge that best explain y = c (x w + noise), with noise ~ N(0, ridge) and each
    weight ~ N(1, VARIANCE). For a given ridge, c is the root of a quadratic.
    """
    basis, singular, _ = np.linalg.svd(x, full_matrices=False)
    along, mean = basis.T @ y, basis.T @ x.sum(axis=1)
    count, outside = len(y), np.sum((y - basis @ along) ** 2)
    variances = VARIANCE * singular**2 + ridges[:, None]
    a = (along**2 / variances).sum(axis=1) + outside / ridges
    b = (along * mean / variances).sum(axis=1)
    c = (np.sqrt(b**2 + 4 * count * a) - b) / (2 * count)
    cost = a / c**2 - 2 * b / c + (mean**2 / variances + np.log(variances)).sum(axis=1)
    cost += 2 * count * np.log(c) + (count - len(singular)) * np.log(ridges)
    return float(c[cost.argmin()]), float(ridges[cost.argmin()])
