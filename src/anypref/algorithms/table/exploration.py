"""Where to go next: to what was tried least, or to what may be best for some weights."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from anypref.algorithms.table.estimate import Estimate
from anypref.algorithms.table.policies import OPERATIONS, Outline
from anypref.front.weights import training_weights
from anypref.planning.model import Model
from anypref.planning.sweeps import solver_for

ROUTES = 4  # plans that head for novelty, so that copies don't all go to one place
WEIGHTS = 16  # optimistic plans


def try_cost(tries: np.ndarray, horizon: int) -> np.ndarray:
    """The steps of detour worth taking to reach an untried action, not one with these tries."""
    return horizon * np.log2(1 + tries)


def novelty_routes(estimate: Estimate, rng: np.random.Generator) -> np.ndarray:
    """[S, A, ROUTES]: the least that steps and a `try_cost` add up to, after each action.

    An outcome with chance p counts as 1 / p steps. Each route has its own random tie-breaks.
    """
    states, actions = estimate.shape
    tries = estimate.counts.states["tries"]
    here = np.where(estimate.legal, try_cost(tries, estimate.horizon), np.inf).min(axis=1)
    targets = np.flatnonzero(~estimate.final & np.isfinite(here))
    steps = estimate.transitions.tocoo()
    # The edges are reversed, and each route has one more node that leads to every target.
    sources = np.concatenate([steps.col, states + np.arange(ROUTES).repeat(len(targets))])
    ends = np.concatenate([steps.row // actions, np.tile(targets, ROUTES)])
    jitter = rng.exponential(min(2, estimate.horizon / 8), (ROUTES, len(targets)))
    costs = np.concatenate([1 / steps.data, (here[targets] + jitter).ravel()])
    # Built row by row, because the usual way would add up the edges that join the same states.
    order, size = np.argsort(sources, kind="stable"), states + ROUTES
    rows = np.searchsorted(sources[order], np.arange(size + 1))
    graph = sparse.csr_array((costs[order], np.int32(ends[order]), np.int32(rows)), (size, size))
    distance = csgraph.dijkstra(graph, indices=np.arange(states, size)).T
    routes = np.full((estimate.pairs, ROUTES), np.inf)
    if len(some := np.flatnonzero(np.diff(estimate.transitions.indptr))):
        each = 1 / steps.data[:, None] + distance[steps.col]
        routes[some] = np.minimum.reduceat(each, estimate.transitions.indptr[some])
    return routes.reshape(states, actions, ROUTES).astype(np.float32)


def optimistic_values(
    estimate: Estimate, model: Model, outline: Outline, optimism: float, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For scaled weights [W, M]: each action's value without its own bonus, and the bonus of one
    try, both [S, A, W]. The bonus itself is added on acting, when the tries are up to date.
    """
    bonus = optimism * outline.deviations / outline.scales
    tries = estimate.counts.states["tries"][..., None]
    rewards = model.rewards / outline.scales
    optimistic = model._replace(rewards=rewards + bonus / np.sqrt(tries.clip(1)))
    values = solver_for(optimistic, estimate.horizon, 1e-3, OPERATIONS / 20).optimal(weights)[0]
    later = (model.transitions @ (model.gamma * values)).reshape(*model.legal.shape, -1)
    q = rewards @ weights.T + later
    return (q - values[:, None]).astype(np.float32), (bonus @ weights.T).astype(np.float32)


def sampled_weights(rng: np.random.Generator, objectives: int) -> np.ndarray:
    return training_weights(rng, (WEIGHTS, objectives), corners=0.3).astype(float)
