"""The exact convex coverage set of a tabular task, or the Pareto front of a deterministic one.

The first is linear support without the priority queue. Every corner must be solved in the end, so
each round solves all the new ones in a batch, until none of them gives a better vector.
"""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from scipy.spatial import KDTree

from anypref.errors import AnyprefError
from anypref.front.corners import corner_weights
from anypref.front.dominance import distinct, supporting_weights
from anypref.front.metrics import best_utility
from anypref.front.scaling import FLOAT64_ROUNDING, magnitudes, on_simplex
from anypref.front.weights import Weights, read_weighting
from anypref.planning.induction import Induction, find_layers
from anypref.planning.iteration import PolicyIteration
from anypref.planning.limits import (
    MAX_OBJECTIVES,
    MAX_PAIRS,
    MAX_PARETO_CELLS,
    MAX_VECTORS,
    Work,
    check_size,
)
from anypref.planning.model import Model, build_model
from anypref.planning.pareto import pareto_front
from anypref.planning.sweeps import path_values
from anypref.planning.tabular import Tabular

TOLERANCE = 1e-9  # a gain below this share of the objectives' magnitudes is rounding
FOR_EVER = 2**40  # steps


@dataclass(frozen=True, eq=False)
class Plan:
    """The CCS or the Pareto front from the start, in ascending order of the first objective."""

    objectives: tuple[str, ...]
    gamma: float
    returns: np.ndarray  # [N, M]
    weights: np.ndarray  # [N, M], at which that vector alone is best. NaN if there are none
    policies: np.ndarray  # [N, S], the action in each state

    def act(self, state: int, weights: Weights) -> int:
        """The action in `state` of the policy that is best for `weights` from the start."""
        states = self.policies.shape[1]
        if not isinstance(index := np.asarray(state)[()], Integral) or not 0 <= state < states:
            raise AnyprefError(f"The state must be an integer from 0 to {states - 1}, not {state}.")
        w = read_weighting(weights, self.objectives)
        return int(self.policies[(self.returns @ w).argmax(), index])


def plan(task: Tabular, gamma: float = 0.99, pareto: bool = False) -> Plan:
    """Every return vector that is best for some weights, with a policy that earns it.

    With `pareto`, every one that no other dominates.
    """
    if not isinstance(gamma, Real) or not 0 <= gamma <= 1:
        raise AnyprefError(f"gamma must be between 0 and 1, not {gamma!r}.")
    check_size(task.mask.size, MAX_PAIRS, "state-action pairs", "states or actions")
    check_size(len(task.objectives), MAX_OBJECTIVES, "objectives", "objectives")
    model = build_model(task, float(gamma))
    if pareto and (task.start.max() < 1 or not model.deterministic):
        raise AnyprefError(
            "The whole Pareto front needs one start state and one outcome of each action, and "
            "this task has chance in it. Leave out pareto for the convex coverage set."
        )
    if len(model.states):
        returns, choices = _whole_front(model) if pareto else _search(model)
    else:
        returns, choices = np.zeros((1, len(task.objectives))), np.zeros((1, 0), dtype=np.int32)
    rows, weights = supporting_weights(returns, TOLERANCE)
    if pareto:
        every = np.full(returns.shape, np.nan)
        every[rows] = weights
        rows, weights = np.arange(len(returns)), every
    order = np.lexsort(returns[rows].T[::-1])
    policies = np.tile(task.mask.argmax(axis=1).astype(np.int32), (len(rows), 1))
    policies[:, model.states] = choices[rows[order]]
    return Plan(task.objectives, model.gamma, returns[rows[order]], weights[order], policies)


def _whole_front(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The Pareto-optimal vectors [N, M], and their policies [N, S]."""
    first, loops = model.legal.argmax(axis=1)[None], find_layers(model) is None
    # A route that never ends goes on as a policy of the CCS, whose search refuses endless gains.
    tails = _search(model)[1] if loops else first
    front = pareto_front(model, tails, FOR_EVER, TOLERANCE, Work())
    count = len(front.returns)
    check_size(count, MAX_VECTORS, "vectors on the Pareto front")
    check_size(count * first.size, MAX_PARETO_CELLS, "Pareto-optimal vectors × states")
    policies = front.policies(np.arange(count), first.repeat(count, axis=0))
    if loops:
        start, rounding = model.start.argmax(), 1e-6 * magnitudes(front.returns)
        earned = [path_values(model, x[None], model.rewards, FOR_EVER)[start, 0] for x in policies]
        if not front.whole or (np.abs(earned - front.returns) > rounding).any():
            raise AnyprefError(
                "In this task, going round a loop and then leaving it trades one objective for "
                "another. Such policies must count their steps, and the Pareto front has no end. "
                "Put the step in the state with a time limit, or leave out pareto."
            )
    return front.returns, policies


def _search(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Optimal vectors [N, M] that include the CCS, and their policies [N, S]."""
    work, layers = Work(), find_layers(model)
    solver = PolicyIteration(model, work) if layers is None else Induction(model, layers, work)
    objectives = model.rewards.shape[2]
    returns, policies = np.empty((0, objectives)), np.empty((0, len(model.states)), dtype=np.int32)
    corners, solved = np.eye(objectives), np.empty((0, objectives))
    while len(corners):
        known = len(returns)
        returns, policies = _improve(solver, corners, returns, policies)
        if len(returns) == known:
            break
        solved = np.vstack([solved, corners])
        corners, scale = corner_weights(returns), magnitudes(returns)
        work.spend(300 * objectives**2 * len(corners))
        tree = KDTree(on_simplex(solved * scale))
        gaps = tree.query(on_simplex(corners * scale), distance_upper_bound=TOLERANCE / 10)[0]
        corners = corners[np.isinf(gaps)]
    return returns, policies


def _improve(
    solver: Induction | PolicyIteration,
    corners: np.ndarray,
    returns: np.ndarray,
    policies: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`returns` and `policies`, extended by whatever beats them at one of `corners`."""
    rewards, work = solver.model.rewards, solver.work
    with_sizes = np.concatenate([rewards, np.abs(rewards)], axis=2)
    batch = min(solver.batch, 2_000)  # bounds the table of utilities
    for first in range(0, len(corners), batch):
        weights = corners[first : first + batch]
        before = work.spent
        guesses = policies[(weights @ returns.T).argmax(axis=1)] if len(returns) else None
        utility, found = solver.solve(weights, guesses)
        work.expect((work.spent - before) * (len(corners) - first - len(weights)) / len(weights))
        margin = TOLERANCE * weights @ np.abs(returns).max(axis=0, initial=0)
        found = found[utility > best_utility(returns, weights) + margin]
        if len(found) == 0:
            continue
        vectors, sizes = np.hsplit(solver.evaluate(found, with_sizes), 2)
        # Rewards that cancel leave rounding error, which would pass for a tiny objective.
        vectors[np.abs(vectors) < FLOAT64_ROUNDING * sizes] = 0
        new = distinct(np.vstack([returns, vectors]), TOLERANCE) - len(returns)
        new = new[new >= 0]
        returns = np.vstack([returns, vectors[new]])
        policies = np.vstack([policies, found[new]], dtype=np.int32)
        work.spend(4_000 * len(returns) + policies.size)
        check_size(len(returns), MAX_VECTORS, "vectors in the convex coverage set")
    return returns, policies
