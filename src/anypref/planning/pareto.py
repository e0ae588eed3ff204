"""The Pareto front of a deterministic task, by label correcting.

Each state keeps labels: the non-dominated routes from there on. A policy takes one action in each
state, so no route may pass through a state twice.
"""

from collections import deque
from typing import NamedTuple

import moocore
import numpy as np

from anypref.front.dominance import non_dominated
from anypref.front.scaling import magnitudes
from anypref.planning.endings import idle_actions
from anypref.planning.induction import find_layers
from anypref.planning.limits import Work
from anypref.planning.model import Model, state_graph
from anypref.planning.sweeps import path_values


class Route(NamedTuple):
    """A label: one action, and the route after it."""

    state: int
    action: int
    rest: "Route | int"  # or the number of the policy to follow from there, and −1 at the end
    visited: int = 0  # a bit for each of its states, in a task with loops


class ParetoFront(NamedTuple):
    returns: np.ndarray  # [N, M]
    routes: list[Route | int]
    tails: np.ndarray  # [K, S]: the policies that routes can go on with
    whole: bool  # False if passing through a state twice could earn a vector that is not here

    def policies(self, rows: np.ndarray, elsewhere: np.ndarray) -> np.ndarray:
        """The policies [n, S] of some rows. Off their routes they act as `elsewhere` [n, S]."""
        policies = elsewhere.copy()
        for policy, row in zip(policies, rows, strict=True):
            route, steps = self.routes[row], {}
            while isinstance(route, Route):
                steps[route.state], route = route.action, route.rest
            if route >= 0:
                policy[:] = self.tails[route]
            policy[list(steps)] = list(steps.values())
        return policies


def pareto_front(
    model: Model, tails: np.ndarray, horizon: int, tolerance: float, work: Work
) -> ParetoFront:
    """The front from the one start state. A route ends, idles, or goes on as one of `tails` [K, S].

    Differences below `tolerance` of an objective's largest reward count as rounding.
    """
    search = _Search(model, tolerance, work)
    if (layers := find_layers(model)) is not None:
        for state in np.concatenate(layers).tolist():
            search.improve(state)
    else:
        idle = idle_actions(model, work)
        tails = np.vstack([tails, np.where(idle.any(axis=1), idle.argmax(axis=1), tails[0])])
        search.go_round(path_values(model, tails, model.rewards, horizon))
    start = int(model.start.argmax())
    returns = search.values[start]
    # Rewards that cancel leave rounding error, which would pass for a tiny objective.
    returns[np.abs(returns) < search.unit / 2] = 0
    rows = non_dominated(returns, tolerance)
    routes = [search.routes[start][row] for row in rows]
    return ParetoFront(returns[rows], routes, tails, not search.blocked.any())


class _Search:
    def __init__(self, model: Model, tolerance: float, work: Work) -> None:
        self.model, self.work, self.successors = model, work, model.successors()
        states, _, objectives = model.rewards.shape
        self.unit = tolerance * magnitudes(model.rewards.reshape(-1, objectives))
        # One more state stands for the end.
        self.values = [np.zeros((0, objectives))] * states + [np.zeros((1, objectives))]
        self.routes: list[list[Route | int]] = [[] for _ in range(states)] + [[-1]]
        self.blocked = np.zeros(states, bool)  # where a good route would come back to its state
        self.loops = False

    def go_round(self, tail_values: np.ndarray) -> None:
        """Start from the tails' values [S, K, M], and improve states until none changes."""
        self.loops = True
        self.work.spend(50_000 * len(tail_values) + 100 * tail_values.size)
        for state, values in enumerate(tail_values):
            rows = self._best(values)
            self.values[state], self.routes[state] = values[rows], [*rows]
        parents = state_graph(self.model.transitions, self.model.legal).T.tocsr()
        queue = deque(reversed(range(len(tail_values))))
        queued = set(queue)
        while queue:
            queued.remove(state := queue.popleft())
            if self.improve(state):
                above = parents.indices[parents.indptr[state] : parents.indptr[state + 1]].tolist()
                queue.extend(parent for parent in above if parent not in queued)
                queued.update(above)

    def improve(self, state: int) -> bool:
        """Extend the successors' routes to `state`. Returns whether any is worth keeping."""
        model, known = self.model, self.routes[state]
        actions = np.flatnonzero(model.legal[state])
        after = self.successors[state, actions].tolist()
        sizes = [len(self.routes[each]) for each in after]
        self.work.spend(60_000 + 100 * (len(known) + sum(sizes)) * len(self.unit) ** 2)
        first = actions.repeat(sizes)
        rests = [route for each in after for route in self.routes[each]]
        later = np.concatenate([self.values[each] for each in after])
        values = np.vstack([self.values[state], model.rewards[state, first] + model.gamma * later])
        rows, bit = self._best(values), self.loops << state
        if self.loops:
            back = np.repeat(after, sizes) == state
            back |= np.array([bool(_visited(rest) & bit) for rest in rests], bool)
            back = np.concatenate([np.zeros(len(known), bool), back])
            self.blocked[state] = back[rows].any()
            if self.blocked[state]:
                allowed = np.flatnonzero(~back)
                rows = allowed[self._best(values[allowed])].tolist()
        new = [row - len(known) for row in rows if row >= len(known)]
        self.work.spend((2000 + self.loops * len(self.blocked) / 4) * len(new))
        self.values[state] = values[rows]
        self.routes[state] = [known[row] for row in rows if row < len(known)] + [
            Route(state, int(first[row]), rests[row], _visited(rests[row]) | bit) for row in new
        ]
        return bool(new)

    def _best(self, values: np.ndarray) -> list[int]:
        """The non-dominated rows, ascending. Of equal ones it keeps the first."""
        levels = np.round(values / self.unit) + 0.0  # which turns −0 into 0
        if levels.shape[1] == 1:
            return [int(levels.argmax())]
        kept = moocore.is_nondominated(levels, maximise=True, keep_weakly=True)
        firsts = {levels[row].tobytes(): row for row in np.flatnonzero(kept).tolist()[::-1]}
        return sorted(firsts.values())


def _visited(route: Route | int) -> int:
    return route.visited if isinstance(route, Route) else 0
