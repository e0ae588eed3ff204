"""Fitted Q evaluation with one regression for all steps, with a doubly robust correction.

With linear features, the fixed point of fitted Q evaluation solves one linear system (LSTD-Q). Its
estimate is also a weighted sum of the logged rewards, whose weights solve the transposed system
and estimate how often the policy would meet each row (Duan and Wang, 2020). Those weights times
the temporal-difference errors give the standard error, and they don't compound over an episode.
"""

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from anypref.evaluation.logged.regression import Regression, System
from anypref.evaluation.logged.sample import Sample, tally
from anypref.evaluation.logged.value import UNTRIED, Fit, Value, step_spread, value_of

# In rows, for a deterministic log and another. With chance, the ridge pools a cell's few tries with
# those of the cells like it, and the correction gives them back their full weight.
CELL_RIDGE = {True: 1e-9, False: 1.0}
FEWEST_TRIES = 30  # of a policy's own actions, that show how well a gap in the table is filled
FOCUS_ROWS, BACKGROUND = 12_000, 0.02  # the most rows that a refit upweights, and the rest's weight
CARRIED, TRACE = 0.95, 24  # the most of a weight that one step passes on, and the steps followed


class Pooled:
    def __init__(self, sample: Sample, limit: int, discounts: tuple[float, ...]) -> None:
        self.sample, self.data = sample, Regression(sample, limit)
        size = self.data.features.size + sample.cells
        self.cost = 2.0 * size**3 + 400 * size * len(self.data.table) + 2000 * sample.size
        self.logged = {discount: self._behaviour(discount) for discount in discounts}

    def values(self, actions: np.ndarray) -> dict[float, Value]:
        policy = Evaluation(self.data, actions, max(self.logged))
        spreads = {each: step_spread(self.sample, fit) for each, fit in self.logged.items()}
        return {discount: policy.value(discount, spread) for discount, spread in spreads.items()}

    def _behaviour(self, discount: float) -> Fit:
        data, sample = self.data, self.sample
        states, width = data.features.state, data.features.width
        system = lu_factor(data.gram[:width, :width] - discount * data.onward[:width])
        start = sample.start.astype(states.dtype) @ states
        solved = lu_solve(system, data.paid[:width]), lu_solve(system, start, trans=1)
        values, weights = (states @ each.astype(states.dtype) for each in solved)
        errors = sample.reward + discount * (data.by_next.T @ values) - values[sample.now]
        weights = weights[sample.now].astype(float)
        visits = sample.start + discount * (data.by_next @ weights)
        mean = sample.start @ values + weights @ errors
        return Fit(mean, values, errors, weights, visits, data.leverage)


class Evaluation:
    """Of the policy that takes `actions` [S].

    Each of the C cells adds a feature that marks the policy's own action in it. So where
    observations recur, this is evaluation on a table of counts, whose gaps the other features fill.
    Where they don't, a second fit gives more weight to the rows that the policy would meet.
    """

    def __init__(self, data: Regression, actions: np.ndarray, discount: float) -> None:
        """`discount` is the largest that will be asked for."""
        self.data, sample = data, data.sample
        self.shares = sample.basis(actions)
        self.ratio, self.untried = sample.overlap(actions)
        own = (data.action == actions[data.state]).reshape(len(data.state), -1).all(axis=1)
        cell = np.where(own, sample.cell[data.state], -1)
        self.marked, self.cells = tally(cell, sample.cells), tally(sample.cell, sample.cells)
        self.tries = self.marked @ data.count  # [C]
        self.row_tries = np.concatenate([self.tries, [0.0]])[cell[data.pair]]  # 0 for cell −1
        first = data.sample.start.astype(data.features.state.dtype)
        start = first @ data.features.state, data.features.action_sums(first[:, None], self.shares)
        self.start = np.concatenate([start[0], start[1][0], self.cells @ data.sample.start])
        self.plain = self.system = self._system()
        if not sample.cells:
            fit = self._fit(self.plain, discount)[0]
            self.system = self._focused(self._importance(fit, discount))
        self.projection = lu_factor(self.system.gram)

    def value(self, discount: float, spread: np.ndarray) -> Value:
        data, system = self.data, self.system
        fit, by_cell = self._fit(system, discount)
        # The correction weighs the errors of the policy's own actions alone. Only the part of its
        # weights that the features can't express changes the estimate.
        importance = self._importance(fit, discount)
        sums = (data.by_pair @ importance).astype(data.table.dtype)
        expressed = lu_solve(self.projection, np.append(sums @ data.table, self.marked @ sums))
        rest = importance - system.row_weights * self._at_rows(expressed)
        correction = rest @ fit.errors
        # The steps that changed the estimate show how far the model can be off.
        bias = np.abs(correction) + UNTRIED * abs(fit.visits @ self.untried) * spread
        if system is not self.plain:
            plain = lu_solve(lu_factor(self.plain.at(discount)), self.plain.paid)
            bias += np.abs(fit.mean - self.start @ plain)
            # Negative weights extrapolate, which at each step can be off by the errors' size.
            reach = -fit.weights.clip(max=0).sum() / np.sqrt(max(fit.weights.sum(), 1))
            bias += UNTRIED * reach * fit.errors.std(axis=0)

        # A cell with one try or none has no errors of its own to show. The other features fill it,
        # about as well as they would predict each tried row if it were left out.
        squares, own = (self.cells @ fit.visits) ** 2, self.row_tries > 0
        noisy, gap = not data.sample.deterministic, UNTRIED * spread
        if noisy and own.sum() >= FEWEST_TRIES:
            unexplained = fit.errors + (self.marked.T @ by_cell)[data.pair]
            gap = (unexplained / (1 - data.leverage[:, None]))[own].std(axis=0)
        variance = squares @ (self.tries <= noisy) * gap**2
        fit = fit._replace(mean=fit.mean + correction, weights=fit.weights + rest)
        return value_of(data.sample, fit, bias, variance)

    def _system(self) -> System:
        data, features, tries = self.data, self.data.features, self.tries
        side = (self.marked * data.count).tocsr() @ data.table
        ridge = np.where(tries > 0, CELL_RIDGE[data.sample.deterministic], 1)
        gram = np.block([[data.gram, side.T], [side, np.diag(tries + ridge)]])
        leaving = (data.moves @ self.marked.T).tocsr()  # [S, C]
        smooth = [data.onward, features.action_sums(data.arriving, self.shares)]
        tabled = [leaving.T @ features.state, features.action_sums(leaving, self.shares)]
        smooth.append((self.cells @ data.arriving).T)
        tabled.append((self.cells @ leaving).T.toarray())
        paid = np.concatenate([data.paid, self.marked @ (data.by_pair @ data.sample.reward)])
        row_weights = np.ones(data.sample.size)
        return System(gram, np.block([smooth, tabled]), paid, row_weights, data.leverage)

    def _focused(self, importance: np.ndarray) -> System:
        """The plain system with more weight on the rows of most `importance` [N]."""
        data, sample, plain = self.data, self.data.sample, self.plain
        rows = np.argsort(-importance)[:FOCUS_ROWS]
        floor = max(importance[rows[-1]], BACKGROUND * importance.mean(), 1e-30)
        rows = rows[importance[rows] > floor]
        if not len(rows):
            return plain
        row_weights = np.maximum(importance / floor, 1)
        root = np.sqrt(row_weights[rows, None] - 1).astype(data.table.dtype)
        now, then = data.table[data.pair[rows]] * root, sample.then[rows]
        after = data.features.of(then, self.shares[then]) * (root * (then >= 0)[:, None])
        gram = plain.gram + data.padded(now.T @ now)
        leverage = plain.leverage.copy()
        leverage[rows] = data.leverages(now, gram)
        paid = plain.paid + now.T @ (root * sample.reward[rows])
        return System(gram, plain.onward + now.T @ after, paid, row_weights, leverage)

    def _fit(self, system: System, discount: float) -> tuple[Fit, np.ndarray]:
        """With what each cell [C, M] adds to the other features."""
        data, size = self.data, self.data.features.size
        factors = lu_factor(system.at(discount))
        fitted = lu_solve(factors, system.paid)
        values = data.features.values(self.shares, fitted[:size]) + self.cells.T @ fitted[size:]
        errors = data.sample.reward + discount * (data.by_next.T @ values) - self._at_rows(fitted)
        weights = system.row_weights * self._at_rows(lu_solve(factors, self.start, trans=1))
        visits = data.sample.start + discount * (data.by_next @ weights)
        leverage = np.where(self.row_tries > 0, 1 / self.row_tries.clip(2), system.leverage)
        mean = data.sample.start @ values + weights @ errors
        return Fit(mean, values, errors, weights, visits, leverage), fitted[size:]

    def _at_rows(self, coefficients: np.ndarray) -> np.ndarray:
        data, size = self.data, self.data.features.size
        smooth = data.table @ coefficients[:size].astype(data.table.dtype)
        return (smooth + self.marked.T @ coefficients[size:])[data.pair]

    def _importance(self, fit: Fit, discount: float) -> np.ndarray:
        """Each row's importance weight [N]: its state's smoothed share of the policy's visits,
        times the ratio for its action.
        """
        sample, states = self.data.sample, self.data.features.state
        fitted = lu_solve(self.data.state_gram, fit.visits.astype(states.dtype) @ states)
        smooth = (states @ fitted.astype(states.dtype))[sample.now]
        cell = sample.cell[sample.now] + 1
        counted = np.bincount(sample.cell + 1, fit.visits)[cell] / np.bincount(cell)[cell]
        modelled = np.where(cell > 0, counted, smooth.clip(0))
        weights = modelled * self.ratio
        # Carrying weights along the logged episodes mends what smoothing lost. Each step carries
        # only as much as keeps their variance bounded.
        growth = weights @ self.ratio / max(weights.sum(), 1e-30)
        carried = min(CARRIED, CARRIED / np.sqrt(max(growth, 1e-30))) * (cell == 0)
        for _ in range(TRACE if carried.any() else 0):
            visits = sample.start + discount * (self.data.by_next @ weights)
            arrived = visits[sample.now] / sample.visits[sample.now]
            arrived = np.where(sample.entered[sample.now], arrived, modelled)
            weights = (carried * arrived + (1 - carried) * modelled) * self.ratio
        return weights
