"""Estimate policies' returns and totals, with intervals, on the rows that training never saw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anypref.agent.model import Model
from anypref.agent.selection import Policies
from anypref.algorithms.holdout import Holdout, places
from anypref.components.evidence import judge
from anypref.components.trees import take
from anypref.evaluation.logged.horizon import horizon_of
from anypref.evaluation.logged.pooled import Pooled
from anypref.evaluation.logged.sample import Sample
from anypref.evaluation.logged.stepwise import Stepwise, suits
from anypref.evaluation.logged.value import Estimator, Value, value_of
from anypref.front.scaling import FLOAT32_ROUNDING
from anypref.logs.logged import Logged

FEWEST_POLICIES, MOST_POLICIES = 16, 256
NOISY_POLICIES = 32
OPERATIONS = 3e11  # that grading may take, as far as FEWEST_POLICIES allows
# A policy is dropped if its interval is wider than both: in scales, and relative to the narrowest.
WIDEST, BESIDE_NARROWEST = 1.0, 2.0
DECISIONS = 2**16  # actions that a model weighs in one call


class Grader:
    def __init__(self, log: Logged, held: Holdout, gamma: float) -> None:
        deterministic = judge(log.transitions) == "deterministic"
        log, source = log.completed()
        self.horizon = horizon_of(log, gamma)
        # A last step needs no next observation if a time limit ends the episode there.
        usable = (np.diff(source, prepend=-1) > 0) | (places(log).age + 1 == self.horizon.limit)
        rows = np.flatnonzero(usable & np.isin(source, held.rows))
        held = Holdout(rows, held.group[np.searchsorted(held.rows, source[rows])])
        self.sample = Sample(log, held, self.horizon.limit, deterministic)
        kind = Stepwise if suits(self.sample, self.horizon.limit) else Pooled
        self.estimator: Estimator = kind(self.sample, self.horizon.limit, self.horizon.discounts)
        self.logged = {key: value_of(self.sample, x) for key, x in self.estimator.logged.items()}
        self.groups = int(held.group.max()) + 1

    @property
    def affordable(self) -> int:
        """How many policies to grade. With chance, each one more widens `choose`'s intervals."""
        most = MOST_POLICIES if self.sample.deterministic else NOISY_POLICIES
        return int(np.clip(OPERATIONS / self.estimator.cost, FEWEST_POLICIES, most))

    def behaviour(self) -> Policies:
        """The logged behaviour, as one row without a condition."""
        return self._table(np.zeros((1, 0)), [self.logged])

    def grade(self, model: Model, conditions: np.ndarray) -> Policies:
        """Of policies that act alike on all the held-out observations, it keeps the first.

        It leaves out those of which the log says next to nothing, going by their intervals' widths
        alone.
        """
        seen = self.sample.observations
        block = max(1, DECISIONS // len(conditions) // model.spec.actions.size)
        parts = (take(seen, slice(at, at + block)) for at in range(0, len(seen.vector), block))
        actions = np.concatenate([model.actions(part, conditions[None]) for part in parts])
        distinct = {actions[:, row].tobytes(): row for row in reversed(range(len(conditions)))}
        rows = sorted(distinct.values())
        values = [self.estimator.values(actions[self.sample.observed, row]) for row in rows]
        table = self._table(conditions[rows], values)
        widths = table.estimate(discounted=True).margins().sum(axis=0)
        scaled = (widths / np.where(model.scales > 0, model.scales, np.inf)).max(axis=1)
        return table[scaled <= max(WIDEST, BESIDE_NARROWEST * scaled.min())]

    def _table(self, conditions: np.ndarray, values: Sequence[dict[float, Value]]) -> Policies:
        kinds = []
        for discount, (floor, ceiling) in zip(
            self.horizon.discounts, self.horizon.bounds, strict=True
        ):
            logged = self.logged[discount]
            mean, errors, variance, bias = map(
                np.array, zip(*(v[discount] for v in values), strict=True)
            )
            # An estimate that the rewards can't add up to is off by at least its excess.
            bounded = mean.clip(floor, ceiling)
            bias = bias + np.abs(mean - bounded)[:, None]
            stderr, gain_stderr = (
                np.sqrt((parts**2).sum(axis=1) + variance)
                for parts in (errors, errors - logged.errors)
            )
            rounding = FLOAT32_ROUNDING * np.maximum(-floor, ceiling)
            stderr, gain_stderr, bias = (x * (x > rounding) for x in (stderr, gain_stderr, bias))
            bounded[np.abs(bounded) < 1e-3 * rounding] = 0
            tails = np.stack(np.broadcast_arrays(0 * mean, floor, ceiling), axis=1)
            kinds.append((bounded, stderr, tails, bias, gain_stderr))
        returns, stderr, tails, bias, gain_stderr = kinds[0]
        episodes, unfinished = np.full(len(returns), self.groups), np.zeros(len(returns))
        table = Policies(conditions, returns, stderr, episodes, unfinished)
        table = replace(table, tails=tails, bias=bias, gain_stderr=gain_stderr)
        names = ("totals", "totals_stderr", "totals_tails", "totals_bias", "totals_gain_stderr")
        return replace(table, **dict(zip(names, kinds[1], strict=True))) if kinds[1:] else table
