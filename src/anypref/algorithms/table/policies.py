"""Plan an agent's policies on the counts."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from anypref.algorithms.table.estimate import Estimate
from anypref.algorithms.table.lookup import as_bytes, state_index
from anypref.components.policy_type import Tensors
from anypref.components.scales import return_scales
from anypref.errors import TooLargeError
from anypref.front.dominance import non_dominated
from anypref.front.scaling import ranges
from anypref.front.weights import rescale, spread_weights, training_weights
from anypref.planning.limits import Work
from anypref.planning.model import Model
from anypref.planning.pareto import pareto_front
from anypref.planning.sweeps import path_values, solver_for

MOST_WEIGHTS, QUICK_WEIGHTS, FEWEST_WEIGHTS = 128, 16, 8
MOST_ON_THE_FRONT = 2048
STORED_VALUES = 2**22  # in each of an agent's tensors, as far as FEWEST_WEIGHTS allows
OPERATIONS = 3e9  # for one stage of planning, each of about a nanosecond
TIE_BREAK = 1e-6  # the least weight, so that no policy wastes an objective for nothing


class Outline(NamedTuple):
    """What a few policies show of the task."""

    scales: np.ndarray  # [M]
    values: np.ndarray  # [S, M]: their mean returns
    deviations: np.ndarray  # [S, A, M]: of one try's return


def outline(estimate: Estimate, model: Model, scales: np.ndarray | None) -> Outline:
    """From the best policy for each objective, and that for even weights."""
    objectives = model.rewards.shape[2]
    solver = solver_for(model, estimate.horizon, 1e-3, OPERATIONS / 30)
    weights = np.vstack([np.eye(objectives) + TIE_BREAK, np.ones(objectives)]) / estimate.largest
    batches = np.array_split(weights, 1 + objectives**2 * len(model.start) // STORED_VALUES)
    starts, total = [], np.zeros((len(model.start), objectives))
    for batch in batches:
        values = solver.values(solver.optimal(batch)[1], model.rewards)
        starts.append(np.tensordot(model.start, values, axes=1))
        total += values.sum(axis=1)
    if scales is None:
        scales = return_scales(np.concatenate(starts), np.abs(estimate.rewards).max(axis=0))
        scales = np.where(scales > 0, scales, 1)
    values = total / len(weights)
    deviations = estimate.deviations(values) if estimate.noisy else np.zeros_like(model.rewards)
    return Outline(scales.astype(np.float32), values, deviations)


def plan_policies(
    estimate: Estimate,
    support: int,
    pessimism: float,
    scales: np.ndarray | None,
    only: np.ndarray | None,
    thorough: bool,
) -> tuple[Tensors, dict[str, Any]]:
    """The tensors of a `Lookup`, and metrics. `only` is the user's weights, if one will do."""
    model = estimate.model(support)
    states, actions, objectives = model.rewards.shape
    scales, _, deviations = outline(estimate, model, scales)
    tries = estimate.tries.reshape(states, actions, 1)
    penalty = pessimism * deviations / np.sqrt(tries.clip(1)) / scales
    model = model._replace(rewards=model.rewards / scales - penalty)

    if only is None:
        count = MOST_WEIGHTS if thorough else QUICK_WEIGHTS
        weights = _spread(min(count, _room(states * objectives)), objectives)
    else:
        weights = rescale(only, scales)[None]
    solver = solver_for(model, estimate.horizon, 1e-6, OPERATIONS / (1 if thorough else 20))
    batches = np.array_split(weights, -(-len(weights) // _room(4 * model.legal.size)))
    policies = np.vstack([solver.optimal(batch + TIE_BREAK)[1] for batch in batches])
    policies = policies[np.sort(np.unique(as_bytes(policies), return_index=True)[1])]
    paid = np.concatenate([model.rewards, penalty], axis=2) if penalty.any() else model.rewards
    values, caution = np.split(solver.values(policies, paid), [objectives], axis=2)
    q = _action_values(model, policies, values[:, : _room(model.rewards.size)])

    # The corners come first. The stored policies need no anchors, as weights reach them all.
    conditions = np.pad(np.eye(objectives) if only is None else weights, ((0, 0), (0, 1)))
    whole = False
    if thorough and only is None and not estimate.noisy and model.start.max() == 1:
        with contextlib.suppress(TooLargeError):
            more, more_values, serving, whole = _front(model, estimate.horizon, policies, values)
            numbers = len(policies) + 1 + np.arange(len(more))
            conditions = np.vstack([conditions, np.column_stack([serving, numbers])])
            policies, values = np.vstack([policies, more]), np.hstack([values, more_values])

    # A state in which nothing was tried is served by the nearest in which something was.
    seen = tries.any(axis=(1, 2)) | (not tries.any())
    reals = {"scales": scales, "conditions": conditions, "values": values[seen], "q": q[seen]}
    reals["caution"] = caution[seen] if caution.size else 0 * values[seen, :1]
    tensors = {name: np.ascontiguousarray(x, np.float32) for name, x in reals.items()}
    tensors |= state_index(estimate.counts.states["keys"][seen], actions)
    tensors["tried"] = model.legal[seen]
    tensors["actions"] = np.ascontiguousarray(policies.T[seen], np.int32)
    return tensors, {"policies": len(policies), "whole_front": whole}


def _room(size: int) -> int:
    """How many policies can be stored, if each takes `size` values."""
    return max(STORED_VALUES // size, FEWEST_WEIGHTS)


def _spread(count: int, objectives: int) -> np.ndarray:
    """Shuffled, so that the first few are spread out too."""
    return np.random.default_rng(0).permutation(spread_weights(count, objectives))


def _action_values(model: Model, policies: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[S, J, A, M] from the values [S, J, M] of the first policies."""
    states, count, objectives = values.shape
    later = model.transitions @ (model.gamma * values.reshape(states, -1))
    q = later.reshape(states, -1, count, objectives).swapaxes(1, 2) + model.rewards[:, None]
    # With a time limit this looked one step further than the values do, which is no gain.
    own = np.take_along_axis(q, policies[:count].T[..., None, None], axis=2)
    return q + (values[:, :, None] - own)


def _front(
    model: Model, horizon: int, known: np.ndarray, known_values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """The Pareto front's policies [N, S], values [S, N, M] and weights, and whether that is all."""
    front = pareto_front(model, known, horizon, 1e-7, Work(OPERATIONS))
    start, (states, _, objectives) = model.start.argmax(), model.rewards.shape
    most = min(MOST_ON_THE_FRONT, 2 * _room(states * objectives))
    weights = training_weights(np.random.default_rng(0), (1024, objectives), corners=0.3)
    rows = non_dominated(front.returns)
    whole = front.whole and len(rows) <= most
    if len(rows) > most:  # the best for some weights, and then an even sample of the rest
        best = np.unique((weights[: most // 2] @ front.returns.T).argmax(axis=1))
        rest = np.random.default_rng(0).permutation(np.setdiff1d(rows, best))
        rows = np.concatenate([best, rest])[:most]
    returns = front.returns[rows]
    # Each is said to serve the weights at which it leads the others most, or trails them least.
    utility = returns @ weights.T
    top = np.sort(utility, axis=0)[-2:]
    lead = utility - np.where(utility == top[-1], top[0], top[-1])
    serving = weights[(lead / (weights @ ranges(returns))).argmax(axis=1)]
    elsewhere = known[(serving @ known_values[start].T).argmax(axis=1)]
    policies = front.policies(rows, elsewhere)
    values = path_values(model, policies, model.rewards, horizon)
    return policies, values, serving, whole and np.allclose(values[start], returns, atol=1e-5)
