"""`table`'s policies for derived objectives: planned on the counts, with totals in the state."""

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.table.estimate import Estimate
from anypref.algorithms.table.lookup import state_index
from anypref.algorithms.table.planned import Planned
from anypref.algorithms.table.policies import FEWEST_WEIGHTS, MOST_WEIGHTS, STORED_VALUES
from anypref.components.scales import return_scales
from anypref.derived import Derivation
from anypref.errors import TooLargeError
from anypref.front.weights import rescale
from anypref.planning.limits import MAX_BRANCHES
from anypref.planning.unroll import Outcomes, Unrolled
from anypref.spaces import Record

RAREST = 1e-7  # a node that is less likely acts as the nearest one does
FEWEST_TOTALS = 4  # that merging must leave for each state and step, on average


def plan_derived(estimate: Estimate, derivation: Derivation) -> tuple[Model, dict]:
    """The model, and metrics."""
    objectives, outcomes = len(derivation.places), _outcomes(estimate)
    room = MAX_BRANCHES / objectives  # more objectives need more weights
    unrolled = Unrolled(outcomes, derivation, max(estimate.counts.longest, 1), room)
    nodes = sum(len(layer.state) for layer in unrolled.layers)
    cells = sum(len(np.unique(layer.state)) for layer in unrolled.layers)  # of state and step
    if not unrolled.exact and nodes < FEWEST_TOTALS * cells:
        raise TooLargeError(
            f"A plan for these totals needs more than {MAX_BRANCHES:,} branches. Leave `algorithm` "
            "on auto to learn with a network."
        )
    affordable = 10 * MAX_BRANCHES / unrolled.branches / objectives
    most = int(np.clip(affordable, FEWEST_WEIGHTS, MOST_WEIGHTS))
    solution = unrolled.coverage(most)
    if solution.whole and 1 < len(solution.returns) < most / 4:
        solution = unrolled.with_dents(solution, most)
    returns, weights = solution.returns, solution.recipes[:, :-1]
    tensors = unrolled.tables(solution.recipes, STORED_VALUES // returns.size, RAREST)
    scales = return_scales(returns, np.zeros(objectives))
    scales = np.where(scales > 0, scales, 1)
    conditions = np.column_stack([rescale(weights, scales), 1 + np.arange(len(weights))])
    reals = {"scales": scales, "returns": returns / scales, "conditions": conditions}
    tensors |= {name: np.ascontiguousarray(x, np.float32) for name, x in reals.items()}
    tensors |= state_index(estimate.counts.states["keys"], estimate.counts.actions)
    metrics = {"policies": len(weights), "exact_totals": unrolled.exact}
    return Model(Planned(derivation.spec, Record()), tensors), metrics


def _outcomes(estimate: Estimate) -> Outcomes:
    """An action whose sequel is unknown ends the episode, at the price that `Estimate` sets."""
    counts, model = estimate.counts, estimate.model()
    row, reward, share = counts.rewards(estimate.outcomes)
    pair, target = estimate.pair[row], estimate.target[row].clip(min=-1)
    # Such a step was seen only as the last of an episode, or never.
    unknown = model.legal.ravel() & (estimate.followed == 0)
    weight = np.where(unknown[pair], estimate.count[row], estimate.weight[row]) * share
    untried = np.flatnonzero(unknown & (estimate.tries == 0))
    pair, target = np.append(pair, untried), np.append(target, np.full(len(untried), -1))
    weight = np.append(weight, np.ones(len(untried)))
    reward = np.vstack([reward, model.rewards.reshape(estimate.pairs, -1)[untried]])
    chance = weight / np.bincount(pair, weight)[pair]
    order = np.argsort(pair, kind="stable")
    order = order[(chance[order] > 0) & model.legal.ravel()[pair[order]]]
    return Outcomes(
        pair[order], target[order], chance[order], reward[order], model.legal, model.start
    )
