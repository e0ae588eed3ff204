"""Fitted Q evaluation with a regression for each step, for episodes of one length.

A forward pass finds how much each row counts for the policy, and a backward pass fits the values
by least squares with those weights. So the estimate is doubly robust: right if either the values
or the weights are. A step's weights come from a fit to the previous step's, so they don't compound
as importance ratios do.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from anypref.evaluation.logged.features import Features
from anypref.evaluation.logged.sample import Sample
from anypref.evaluation.logged.value import UNTRIED, Fit, Value, step_spread, value_of

FEWEST_ROWS = 50  # at each step
ROWS_A_FEATURE, MOST_FEATURES = 10, 160
RIDGE = 1.0  # in rows
BACKGROUND = 0.15  # added to every row's weight in a fit, where importance averages 1
CARRIED = 0.5  # the share of a row's weight that comes from its own episode, and not from smoothing
MOST_LEVERAGE = 0.9
# The weighted fit's bias, as a share of its distance from the plain one. It is more for continuous
# actions, where no row has quite the policy's own.
REMAINING = {False: 0.5, True: 1.0}
EXTRAPOLATED = 1.5  # the deviations by which a unit of negative weight may be off


class Step(NamedTuple):
    states: np.ndarray  # [s]
    rows: np.ndarray  # [n]
    now: np.ndarray  # [n]: each row's place among the states
    features: Features
    smoother: np.ndarray  # [d, n]: the regression on the features of the state alone
    table: np.ndarray  # [n, D]
    plain: np.ndarray  # [D, n]: the regression on all features, unweighted


def suits(sample: Sample, limit: int) -> bool:
    rows = np.bincount(sample.ages[sample.now], minlength=limit)
    return limit > 1 and not sample.cells and rows.min() >= FEWEST_ROWS


class Stepwise:
    def __init__(self, sample: Sample, limit: int, discounts: tuple[float, ...]) -> None:
        self.sample, self.ages = sample, sample.ages[sample.now]
        self.steps = [self._step(age) for age in range(limit)]
        self.cost = 30.0 * sample.size * self.steps[0].features.size ** 2
        visits, weights = sample.start.copy(), np.zeros(sample.size)
        for step in self.steps:
            weights[step.rows] = visits[step.states] @ step.features.state @ step.smoother
            self._arrive(visits, step, weights)
        parts = [(s.features.state, s.features.state[s.now], s.smoother) for s in self.steps]
        self.logged = {each: self._fit(parts, weights, visits, each) for each in discounts}

    def values(self, actions: np.ndarray) -> dict[float, Value]:
        sample, shares = self.sample, self.sample.basis(actions)
        ratio, untried = sample.overlap(actions)
        visits, weights = sample.start.copy(), np.zeros(sample.size)
        plain, weighted = [], []
        for step in self.steps:
            own = step.features.of(np.arange(len(step.states)), shares[step.states])
            here = visits[step.states]
            smooth = (here @ step.features.state @ step.smoother).clip(0)
            direct = (here[step.now] / sample.visits[step.states][step.now]).clip(0)
            importance = (CARRIED * direct + (1 - CARRIED) * smooth) * ratio[step.rows]
            row_weights = importance / max(importance.mean(), 1e-30) + BACKGROUND
            regression = _regression(step.table, row_weights / row_weights.mean())
            weights[step.rows] = here @ own @ regression
            self._arrive(visits, step, weights)
            plain.append((own, step.table, step.plain))
            weighted.append((own, step.table, regression))

        def value(discount: float) -> Value:
            fit = self._fit(weighted, weights, visits, discount)
            # What the weighting changed shows how far the model can be off.
            change = fit.mean - self._fit(plain, weights, visits, discount).mean
            bias = REMAINING[sample.basis.continuous] * np.abs(change)
            bias += UNTRIED * abs(fit.visits @ untried) * step_spread(sample, self.logged[discount])
            # Negative weights extrapolate, which can be off by the size of that step's errors.
            reach = [
                -fit.weights[s.rows].clip(max=0).sum() * fit.errors[s.rows].std(0)
                for s in self.steps
            ]
            return value_of(sample, fit, bias + EXTRAPOLATED * np.linalg.norm(reach, axis=0))

        return {discount: value(discount) for discount in self.logged}

    def _step(self, age: int) -> Step:
        sample = self.sample
        states, rows = np.flatnonzero(sample.ages == age), np.flatnonzero(self.ages == age)
        points = sample.points[states].astype(float)
        points = points[:, np.ptp(points, axis=0) > 0]
        points = (points - points.mean(axis=0)) / points.std(axis=0).clip(0.2)
        room = min(len(rows) // ROWS_A_FEATURE, MOST_FEATURES)
        features = Features(points, room // 2, room, sample.basis.size, bent=False)
        now = np.searchsorted(states, sample.now[rows])
        table, ones = features.of(now, sample.basis(sample.action[rows])), np.ones(len(rows))
        smoother = _regression(features.state[now], ones)
        return Step(states, rows, now, features, smoother, table, _regression(table, ones))

    def _arrive(self, visits: np.ndarray, step: Step, weights: np.ndarray) -> None:
        going = step.rows[self.sample.then[step.rows] >= 0]
        np.add.at(visits, self.sample.then[going], weights[going])

    def _fit(
        self, parts: list[tuple], weights: np.ndarray, visits: np.ndarray, discount: float
    ) -> Fit:
        """`parts` has each step's features of the policy, those of the rows, and its regression."""
        sample = self.sample
        values = np.zeros((sample.states + 1, sample.reward.shape[1]))  # the last is for an ending
        errors, leverage = np.zeros_like(sample.reward), np.zeros(sample.size)
        for step, (own, table, regression) in zip(self.steps[::-1], parts[::-1], strict=True):
            targets = sample.reward[step.rows] + discount * values[sample.then[step.rows]]
            fitted = regression @ targets
            values[step.states], errors[step.rows] = own @ fitted, targets - table @ fitted
            leverage[step.rows] = np.einsum("nd,dn->n", table, regression)
        return Fit(
            sample.start @ values[:-1],
            values[:-1],
            errors,
            weights * discount**self.ages,
            visits * discount**sample.ages,
            leverage.clip(0, MOST_LEVERAGE),
        )


def _regression(table: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """The matrix [D, n] from targets to coefficients. The first feature is the constant."""
    root = np.sqrt(row_weights)[:, None]
    scaled, ridge = table * root, np.diag([1e-9, *[RIDGE] * (table.shape[1] - 1)])
    whiten = solve_triangular(cholesky(scaled.T @ scaled + ridge), np.eye(len(ridge)))
    return (scaled * root @ (whiten @ whiten.T)).T
