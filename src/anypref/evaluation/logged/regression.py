"""The sums over a log that every policy's least-squares fit starts from."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cholesky, lu_factor, solve_triangular

from anypref.algorithms.neighbourhoods import hats
from anypref.evaluation.logged.features import Features
from anypref.evaluation.logged.sample import Sample, tally

RAMPS, INTERACTIONS, STEP_KNOTS, ROWS_A_FEATURE = 224, 288, 100, 40
RIDGE = 0.05  # in rows
ROUNDING = 2e-5  # of a feature's own sum of squares: more than float32 loses of it
BLOCK, SMALL = 8192, 10_000  # pairs in one product, and the most that get float64
MOST_LEVERAGE = 0.75


class System(NamedTuple):
    """Sums over the rows, weighted by `row_weights` [N], of each row's features times…"""

    gram: np.ndarray  # themselves
    onward: np.ndarray  # those of the policy's action in the next state
    paid: np.ndarray  # its rewards
    row_weights: np.ndarray
    leverage: np.ndarray  # [N]

    def at(self, discount: float) -> np.ndarray:
        return self.gram - discount * self.onward


class Regression:
    """The N rows hold S states and P distinct pairs of state and action, each with D features."""

    def __init__(self, sample: Sample, limit: int) -> None:
        self.sample = sample
        keys = np.arange(sample.size)
        if not sample.basis.continuous:
            keys = sample.now * (sample.action.max() + 1) + sample.action
        _, first, self.pair = np.unique(keys, return_index=True, return_inverse=True)
        self.state, self.action = sample.now[first], sample.action[first]
        # A small table is to give exact answers.
        points = sample.points.astype(float if len(first) < SMALL else np.float32)
        room, steps = sample.size // ROWS_A_FEATURE // 2, None
        if limit > 1:
            steps = 10 * hats(sample.ages / (limit - 1), min(limit, STEP_KNOTS))
        sizes = min(RAMPS, room), min(INTERACTIONS, room), sample.basis.size
        self.features = Features(points, *sizes, more=steps)
        self.table = self.features.of(self.state, sample.basis(self.action))  # [P, D]
        self.by_pair, self.by_next = tally(self.pair, len(first)), tally(sample.then, sample.states)
        self.moves = self.by_next @ self.by_pair.T  # [S, P]
        self.count = self.by_pair.sum(axis=1)

        blocks = [slice(at, at + BLOCK) for at in range(0, len(first), BLOCK)]
        roots = (
            self.table[at] * np.sqrt(self.count[at, None], dtype=self.table.dtype) for at in blocks
        )
        gram: Any = sum((root.T @ root).astype(float) for root in roots)
        self.gram = self.padded(gram) + RIDGE * np.eye(len(gram))
        self.state_gram = lu_factor(self.gram[: self.features.width, : self.features.width])
        self.leverage = self.leverages(self.table, self.gram)[self.pair]
        self.arriving = self.moves @ self.table  # [S, D]
        self.onward = self.arriving.T @ self.features.state
        self.paid = self.table.T @ (self.by_pair @ sample.reward).astype(self.table.dtype)

    def padded(self, gram: np.ndarray) -> np.ndarray:
        """With enough on its diagonal that rounding leaves it positive definite."""
        rounding = ROUNDING if self.table.dtype == np.float32 else 1e-12
        return gram + np.diag(rounding * gram.diagonal().astype(float))

    @staticmethod
    def leverages(table: np.ndarray, gram: np.ndarray) -> np.ndarray:
        lower = cholesky(gram, lower=True).astype(table.dtype)
        blocks = np.array_split(table, 1 + len(table) // BLOCK)
        whitened = (solve_triangular(lower, x.T, lower=True, check_finite=False) for x in blocks)
        return np.concatenate([(x * x).sum(axis=0) for x in whitened]).clip(0, MOST_LEVERAGE)
