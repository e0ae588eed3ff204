"""Plan for functions of an episode's totals, on the task unrolled over (step, state, totals).

Each step is a layer of nodes. Where a layer would outgrow its room, nodes whose totals are close
are merged, and the plan is then no longer exact.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from anypref.derived import Derivation
from anypref.errors import TooLargeError
from anypref.front.corners import corner_weights, estimate_corners
from anypref.front.dominance import distinct, non_dominated
from anypref.front.scaling import magnitudes, on_simplex, ranges
from anypref.front.weights import sample_weights
from anypref.planning.limits import MAX_BRANCHES, check_size

ROUNDING = 1e-6  # totals that differ by less than this share of the largest reward are equal
TIE_BREAK = 1e-7  # added to every weight, so that a tie never goes to a dominated policy
BATCH = 16  # weights that one pass solves


class Outcomes(NamedTuple):
    """Every way that an action can turn out, [E], in order of `pair`: state × A + action."""

    pair: np.ndarray
    target: np.ndarray  # the next state, or −1 where the episode ends
    chance: np.ndarray
    reward: np.ndarray  # [E, M]
    legal: np.ndarray  # bool [S, A]
    start: np.ndarray  # [S]


class Layer(NamedTuple):
    state: np.ndarray  # [n], ascending
    totals: np.ndarray  # [n, R]: those that a policy remembers
    rewards: np.ndarray  # [n·A, K]: expected. A derived objective is paid as the episode ends
    onward: sparse.csr_array  # [n·A, nodes of the next layer]


class Solution(NamedTuple):
    """P policies."""

    returns: np.ndarray  # [P, K]
    recipes: np.ndarray  # [P, K + 1], from which `Unrolled.solve` makes each
    whole: bool  # whether they are the whole convex coverage set


class Unrolled:
    def __init__(self, task: Outcomes, derivation: Derivation, horizon: int, room: float) -> None:
        """`room` is the most pairs of a node and an outcome, in all layers together."""
        assert derivation.spec.memory is not None
        self.task, self.derivation = task, derivation
        self.columns = [*derivation.spec.memory.columns]
        self.exact, self.branches, self.layers = True, 0, list[Layer]()
        states, actions = task.legal.shape
        check_size(horizon * states, MAX_BRANCHES, "steps × states", "steps or states")
        self._first = np.searchsorted(task.pair, actions * np.arange(states + 1))
        self._cell = ROUNDING * magnitudes(task.reward)[self.columns]
        state = np.flatnonzero(task.start)
        self.start, totals = task.start[state], np.zeros((len(state), len(self.columns)))
        while len(state):
            left = horizon - len(self.layers) - 1
            self.branches += int(np.diff(self._first)[state].sum())
            check_size(self.branches, MAX_BRANCHES, "branches", "steps, states or actions")
            state, totals = self._add_layer(state, totals, left, room)

    def _add_layer(
        self, state: np.ndarray, totals: np.ndarray, left: int, room: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gives the next layer's nodes. `left` more layers may follow."""
        task, actions, sizes = self.task, self.task.legal.shape[1], np.diff(self._first)[state]
        node = np.repeat(np.arange(len(state)), sizes)
        outcome = np.arange(len(node)) + (self._first[state] - np.cumsum(sizes) + sizes)[node]
        row = node * actions + (task.pair % actions)[outcome]
        reward, chance, target = task.reward[outcome], task.chance[outcome], task.target[outcome]
        after, going = totals[node] + reward[:, self.columns], (target >= 0) & (left > 0)
        final = np.zeros((np.count_nonzero(~going), reward.shape[1]))
        final[:, self.columns] = after[~going]
        derived = np.zeros((len(node), len(self.derivation.places)))
        derived[~going] = self.derivation.of_episodes(final)
        paid, rows = chance[:, None] * self.derivation.beside(derived, reward), len(state) * actions
        rewards = np.column_stack([np.bincount(row, column, rows) for column in paid.T])

        most = 0.9 * (room - self.branches) / max(left, 1) / sizes.mean()
        following, merged, next_totals = self._merge(target[going], after[going], most)
        starts = np.searchsorted(row[going], np.arange(rows + 1)).astype(np.int32)
        onward = sparse.csr_array((chance[going], merged, starts), (rows, len(following)))
        self.layers.append(Layer(state, totals.astype(np.float32), rewards, onward))
        return following, next_totals

    def _merge(self, state: np.ndarray, totals: np.ndarray, most: float) -> tuple:
        """The nodes' states, each branch's node, and the nodes' totals."""
        mixers = np.random.default_rng(0).integers(2**63, size=[totals.shape[1]], dtype=np.uint64)
        most = max(most, len(np.flatnonzero(np.bincount(state))) * 2 ** len(mixers))
        while True:
            cells = np.round(totals / self._cell).astype(np.int64).view(np.uint64)
            # The state is in the key's high bits, so nodes are sorted by it. The rest is a hash.
            keys = state.astype(np.uint64) << 44 | (cells * mixers).sum(axis=1) >> 20
            keys, merged, counts = np.unique(keys, return_inverse=True, return_counts=True)
            if len(keys) <= most:
                break
            finest = np.ptp(totals, axis=0) / most ** (1 / len(mixers)) / 2
            self._cell, self.exact = np.maximum(1.5 * self._cell, finest), False
        means = np.array([np.bincount(merged, column) / counts for column in totals.T])
        states = (keys >> 44).astype(np.int32)
        return states, merged.astype(np.int32), means.reshape(len(mixers), len(keys)).T

    def solve(self, recipes: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each layer, the best actions [n, P] and their values [n, P, K].

        A recipe [K + 1] is weights, and the size of a random bonus for each step, state and
        action. A small bonus gives a policy that is nearly the best, and may lie in a dent.
        """
        weights, bonus = recipes[:, :-1], recipes[:, -1]
        rngs = {
            p: np.random.default_rng(bonus.copy().view(np.uint64)[p]) for p in np.flatnonzero(bonus)
        }
        later, actions, values = np.zeros((0, *weights.shape)), [], list[np.ndarray]()
        for state, _, rewards, onward in reversed(self.layers):
            legal, count = self.task.legal[state], len(weights)
            q = onward @ later.reshape(len(later), weights.size)
            q = q.reshape(*legal.shape, *weights.shape) + rewards.reshape(*legal.shape, 1, -1)
            utility = np.where(legal[..., None], np.einsum("napk,pk->nap", q, weights), -np.inf)
            for p, rng in rngs.items():
                utility[..., p] += bonus[p] * rng.standard_normal(self.task.legal.shape)[state]
            best = utility.argmax(axis=1)
            later = q[np.arange(len(state))[:, None], best, np.arange(count)]
            actions.append(best.astype(np.int16))
            values.append(later.astype(np.float32) if len(values) + 1 < len(self.layers) else later)
        return actions[::-1], values[::-1]

    def returns(self, recipes: np.ndarray) -> np.ndarray:
        """[P, K], a few recipes at a time to bound the memory."""
        size = int(np.clip(MAX_BRANCHES // self.branches, 1, BATCH))
        batches = np.split(recipes, range(size, len(recipes), size))
        return np.vstack([np.tensordot(self.start, self.solve(w)[1][0], 1) for w in batches])

    def coverage(self, most: int) -> Solution:
        """The convex coverage set by linear support, from the extremes up to `most` weights.

        Unlike `solve.plan`, it never refuses: it takes the corners furthest from those solved
        first, or random weights if there are too many, and says whether it finished.
        """
        objectives, rng = len(self.derivation.places), np.random.default_rng(0)
        size = magnitudes(np.vstack([magnitudes(layer.rewards) for layer in self.layers]))
        solved = np.eye(objectives)
        recipes = np.pad((solved + TIE_BREAK) / size, ((0, 0), (0, 1)))
        returns, whole = self.returns(recipes), objectives == 1
        while len(solved) < most and not whole:
            spread, few = ranges(returns), estimate_corners(*returns.shape) < 20_000
            try:
                corners = corner_weights(returns) if few else None
            except TooLargeError:
                corners = None
            if corners is None:
                corners = on_simplex(sample_weights(rng, BATCH, objectives) / spread)
            gaps = on_simplex(corners * spread)[:, None] - on_simplex(solved * spread)
            gaps = np.abs(gaps).max(axis=2).min(axis=1)
            corners = corners[np.argsort(-gaps)[: np.count_nonzero(gaps > 1e-7)]]
            whole, corners = not len(corners), corners[: min(2 * BATCH, most - len(solved))]
            if not whole:
                more = on_simplex(corners * spread) / spread + TIE_BREAK / size
                more = np.pad(more, ((0, 0), (0, 1)))
                solved, recipes = np.vstack([solved, corners]), np.vstack([recipes, more])
                returns = np.vstack([returns, self.returns(more)])
                rows = distinct(returns, 1e-9)
                returns, recipes = returns[rows], recipes[rows]
        rows = distinct(returns, 1e-9)
        return Solution(returns[rows], recipes[rows], whole)

    def with_dents(self, solution: Solution, count: int) -> Solution:
        """The Pareto front of `solution` and `count` nearly best policies at its corner weights."""
        rng, spread = np.random.default_rng(0), ranges(solution.returns)
        corners = corner_weights(solution.returns / spread)
        if not len(corners := corners[corners.max(axis=1) < 1 - TIE_BREAK]):
            return solution
        weights = (rng.choice(corners, count) + TIE_BREAK) / spread
        recipes = np.column_stack([weights, 10 ** rng.uniform(-2.5, -0.7, count)])
        returns = np.vstack([solution.returns, self.returns(recipes)])
        rows = non_dominated(returns, 1e-9)
        return Solution(returns[rows], np.vstack([solution.recipes, recipes])[rows], solution.whole)

    def tables(self, recipes: np.ndarray, most: int, rarest: float = 0) -> dict[str, np.ndarray]:
        """The policies at the `most` nodes that they are likeliest to reach, for `find_node`.

        Nodes whose chance is below `rarest` are left out too.

        first, count [T, S]     each step's and state's nodes
        memory [N, R + 1]       their totals and step, and `units` [R + 1] to compare them in
        actions [N, P], values [N, P, K]
        """
        (actions, values), reach, chances = self.solve(recipes), self.start[:, None], []
        for layer, chosen in zip(self.layers, actions, strict=True):
            chances.append(reach.max(axis=1))
            # One node of each state always stays.
            chances[-1][np.unique(layer.state, return_index=True)[1]] += 1
            flow = np.zeros((len(chosen), self.task.legal.shape[1], len(recipes)))
            np.put_along_axis(flow, chosen[:, None].astype(int), reach[:, None], axis=1)
            reach = layer.onward.T @ flow.reshape(-1, len(recipes))
        every = np.concatenate(chances)
        least = np.partition(every, -most)[-most] if len(every) > most else 0
        least = max(least, rarest)
        kept = [(each >= min(least, 1)) for each in chances]
        shape, parts = (len(kept), len(self.task.legal)), []
        for step, (layer, rows) in enumerate(zip(self.layers, kept, strict=True)):
            memory = np.pad(layer.totals[rows], ((0, 0), (0, 1)), constant_values=step)
            paid = np.zeros((len(memory), len(self.derivation.base.objectives)))
            paid[:, self.columns] = memory[:, :-1]
            so_far = np.nan_to_num(self.derivation.values(paid), nan=0, posinf=0, neginf=0)
            ahead = values[step][rows] - (so_far * self.derivation.is_derived * (step > 0))[:, None]
            parts.append((step * shape[1] + layer.state[rows], memory, actions[step][rows], ahead))
        cell, memory, chosen, ahead = map(np.concatenate, zip(*parts, strict=True))
        count = np.bincount(cell, minlength=shape[0] * shape[1])
        first, count = (np.cumsum(count) - count).reshape(shape), count.reshape(shape)
        # A state that the plan doesn't expect at some step acts as at the latest that it does.
        steps = np.where(count > 0, np.arange(shape[0])[:, None], -1)
        steps = np.maximum.accumulate(steps).clip(min=(count > 0).argmax(axis=0))
        first, count = (np.take_along_axis(table, steps, axis=0) for table in (first, count))
        tables = {"first": first.clip(max=len(cell) - 1), "count": count.clip(min=1)}
        tables = {name: table.astype(np.int32) for name, table in tables.items()}
        reals = {"memory": memory, "units": ranges(memory), "values": ahead}
        tables |= {name: table.astype(np.float32) for name, table in reals.items()}
        return tables | {"actions": chosen.astype(np.int32)}
