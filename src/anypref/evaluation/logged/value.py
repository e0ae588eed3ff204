"""A fitted value, and what its interval must allow for."""

from typing import NamedTuple, Protocol

import numpy as np

from anypref.evaluation.logged.sample import Sample

UNSEEN_ROWS = 3.0  # the rule of three: an outcome may be this common, and not have been logged
UNTRIED = 2.0  # the deviations by which a step may be off, where the log has no row like it


class Fit(NamedTuple):
    """One policy under one discount, for S states and N rows."""

    mean: np.ndarray  # [M]
    values: np.ndarray  # [S, M]
    errors: np.ndarray  # [N, M]: each row's temporal-difference error
    weights: np.ndarray  # [N]: the mean is the sum of the rewards with these weights
    visits: np.ndarray  # [S]: the policy's discounted visits to each state
    leverage: np.ndarray  # [N]: how much each row's fitted value rests on that row


class Value(NamedTuple):
    """All arrays end in [M]."""

    mean: np.ndarray
    errors: np.ndarray  # [G + starts]: independent parts of its error, from each group and start
    variance: np.ndarray  # more of that, from observations that are too rare to show their own
    bias: np.ndarray  # [2]: how far below and above the truth may lie for other reasons


class Estimator(Protocol):
    cost: float  # about the operations for one policy
    logged: dict[float, Fit]  # the logged behaviour, by discount

    def values(self, actions: np.ndarray) -> dict[float, Value]:
        """Of the policy that takes `actions` [S], by discount."""


def step_spread(sample: Sample, logged: Fit) -> np.ndarray:
    """How much one step's outcome varies [M]."""
    return np.maximum(logged.errors.std(axis=0), sample.reward.std(axis=0))


def value_of(
    sample: Sample, fit: Fit, bias: np.ndarray | float = 0, variance: np.ndarray | float = 0
) -> Value:
    weights, errors = fit.weights, fit.errors
    # A fit shrinks the errors of the rows that it leans on, which this undoes.
    groups = sample.by_group @ ((weights / np.sqrt(1 - fit.leverage))[:, None] * errors)
    first = fit.values[sample.starts].astype(float)
    parts = np.concatenate([groups, (first - first.mean(axis=0)) / len(first)])
    # What the log's worst and best surprise would change, had the policy's rows missed it.
    usual = weights @ weights / max(np.abs(weights).sum(), 1e-30) * (not sample.deterministic)
    surprise = np.maximum(np.stack([-errors.min(axis=0), errors.max(axis=0)]), sample.beyond)
    reach = UNSEEN_ROWS * usual * surprise
    margin = 2 * np.linalg.norm(groups, axis=0)
    bias = bias + np.hypot(margin, reach) - margin
    return Value(fit.mean, parts, variance + 0 * fit.mean, bias)
