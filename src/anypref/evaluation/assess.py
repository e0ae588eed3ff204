"""Score a finished agent. This is the only code that sees a true front."""

from typing import Any, NamedTuple

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.selection import Policies
from anypref.errors import TooLargeError
from anypref.evaluation.trials import Trials, draw_seeds, thinned
from anypref.front import metrics
from anypref.front.dominance import convex_coverage, non_dominated, widest_lead
from anypref.front.weights import rescale, sample_weights, unscale

SEED = 2026  # every run is scored on the same weights and episodes
WEIGHTS, COVERAGE_WEIGHTS = 5000, 2000
FRONTIER_WEIGHTS = 256
EXECUTED, PREDICTED = 1e-5, 0.2  # how near a return must be to a true one


class Assessment(NamedTuple):
    metrics: dict[str, Any]
    arrays: dict[str, np.ndarray]  # the weights, and what each rule returned for the first of them


def evaluation_weights(objectives: int) -> np.ndarray:
    return sample_weights(np.random.default_rng(SEED), WEIGHTS, objectives)


def assess(
    agent: Agent,
    trials: Trials,
    episodes: int,
    published: np.ndarray | None,
    planned: bool,
    reference: tuple[float, ...] | None,
) -> Assessment:
    """Use what is left of `trials.room`. `planned` says that our planner gave `published`."""
    front, exact, arrays = agent.measured.front, None, {}
    if published is not None:
        published = published[non_dominated(published)]
        if planned or not _beats(front, published):
            exact = published[convex_coverage(published)]
            arrays = {"exact": published, "ccs": exact}
        else:
            arrays = {"published": published}
    scores, played = _score_rules(agent, trials, episodes, exact)
    steady = not front.stderr.any()
    if "published" in arrays:
        # Keep the reference point that a run has when it doesn't beat the published front.
        scores |= score_front(front.returns, None, reference or _below(arrays["published"]), steady)
        volume = _unless_too_large(metrics.hypervolume, arrays["published"], scores["reference"])
        scores["front"] |= _distances(front.returns, arrays["published"])
        scores["published"] = {"policies": len(arrays["published"]), "hypervolume": volume}
    else:
        scores |= score_front(front.returns, published, reference, steady)
    if exact is not None:
        scores["exact"]["convex_only"] = planned
    return Assessment(scores, arrays | played)


def _beats(front: Policies, published: np.ndarray) -> bool:
    """Whether a policy surely dominates a published vector, or beats them all at some weights."""
    spread = metrics.ranges(published)
    rounding = EXECUTED * np.abs(published).max(axis=0).clip(spread)
    for low in front.estimate(discounted=True).interval(0.001 / len(front))[0]:
        gains = low - published
        if (gains <= rounding).all(axis=1).any():
            continue
        leads = (gains - rounding) / spread
        if (gains >= -rounding).all(axis=1).any() or (leads @ widest_lead(leads)).min() > 0:
            return True
    return False


def _score_rules(
    agent: Agent, trials: Trials, episodes: int, exact: np.ndarray | None
) -> Assessment:
    """Each selection rule's scores against the convex set `exact`. Empty if no steps are left."""
    model, policies = agent.model, agent.measured.front
    weights = evaluation_weights(len(agent.objectives))
    seeds = draw_seeds(np.random.default_rng(SEED), episodes)

    def play(public: np.ndarray, share: float) -> dict[str, Policies]:
        scaled = rescale(public[: thinned(WEIGHTS, episodes)], model.scales)
        conditions = model.condition(scaled, agent.measured.direct_rule)
        # Measured selection costs steps only where chance has a part.
        steps = share * trials.room
        steps -= trials.tails.chance * min(steps / 2, len(policies) * episodes * trials.length)
        direct = trials.within(steps, conditions, seeds)
        served = trials.serve(policies, public[: len(direct)], seeds)
        # Both rules are scored on the same weights, however few the budget allowed.
        return {"direct": direct[: len(served)], "measured": served} if served else {}

    # In the user's units, nearly all weights can favour the largest objective. The same weights
    # on objectives scaled to their ranges give the normalised regret and the control frontier.
    balancing = exact is not None or len(agent.objectives) == 2
    played = play(weights, 0.5 if exact is not None else 0.75 if balancing else 1)
    if not played:
        return Assessment({}, {})
    scores: dict[str, Any] = {
        rule: {
            **score_returns(
                weights, table.returns, exact, None if table.stderr.any() else EXECUTED
            ),
            "unfinished": float(table.unfinished.mean()),
        }
        for rule, table in played.items()
    }
    arrays = {"weights": weights} | {rule: table.returns for rule, table in played.items()}
    arrays |= _predict(agent, trials, weights[: len(played["direct"])], seeds)
    if "predicted" in arrays:
        scores["predicted"] = score_returns(weights, arrays["predicted"], exact, PREDICTED, False)
    elif "predicted_utility" in arrays:
        scores["predicted"] = _score_utility(weights, arrays["predicted_utility"], exact)

    spread = metrics.ranges(policies.returns if exact is None else exact)
    balanced = unscale(weights[: FRONTIER_WEIGHTS if exact is None else None], spread)
    played = play(balanced, 1) if balancing else {}
    for rule, table in played.items() if exact is not None else ():
        regret = _regret(weights, table.returns / spread, exact / spread)
        scores[rule] |= {f"normalised_{name}": value for name, value in regret.items()}
    if played and len(agent.objectives) == 2:
        shown = balanced[: min(len(played["direct"]), FRONTIER_WEIGHTS)]
        frontier = {rule: table.returns[: len(shown)] for rule, table in played.items()}
        frontier |= {"weights": shown} | _predict(agent, trials, shown, seeds)
        arrays |= {f"balanced_{name}": array for name, array in frontier.items()}
    return Assessment(scores, arrays)


def score_front(
    found: np.ndarray,
    exact: np.ndarray | None,
    reference: tuple[float, ...] | None,
    deterministic: bool,
) -> dict[str, Any]:
    point = np.array(reference or _below(found if exact is None else exact))
    scores: dict[str, Any] = {"reference": point.tolist()}
    for name, front in (("front", found), ("exact", exact)):
        if front is not None:
            volume = _unless_too_large(metrics.hypervolume, front, point)
            scores[name] = {"policies": len(front), "hypervolume": volume}
    scores["front"]["sparsity"] = metrics.sparsity(found)
    if exact is not None:
        found = metrics.snapped(found, exact)
        scores["front"] |= _distances(found, exact)
        scores["front"]["max_ccs_error"] = _unless_too_large(metrics.max_ccs_error, found, exact)
        if deterministic:
            recall = metrics.coverage(found, exact, EXECUTED).recall
            scores["front"]["exact_found"] = round(recall * len(exact))
    return scores


def _distances(found: np.ndarray, true: np.ndarray) -> dict[str, float]:
    found = metrics.snapped(found, true)
    loss = metrics.max_utility_loss(found, true, evaluation_weights(found.shape[1]))
    return {"igd": metrics.igd(found, true), "max_utility_loss": loss}


def _below(front: np.ndarray) -> tuple[float, ...]:
    return tuple(front.min(axis=0) - 0.1 * metrics.ranges(front))


def _unless_too_large(metric: Any, *args: np.ndarray) -> float | None:
    try:
        return float(metric(*args))
    except TooLargeError:
        return None


def _predict(
    agent: Agent, trials: Trials, weights: np.ndarray, seeds: list[int]
) -> dict[str, np.ndarray]:
    """What the direct rule predicts, as a mean over the episodes' first observations."""
    model = agent.model
    if model.policy_type.predicts == "own utility":
        return {}
    conditions = model.condition(rescale(weights, model.scales), agent.measured.direct_rule)
    blocks = np.array_split(conditions, -(-len(conditions) // trials.simulator.cells))
    at_first = np.zeros((1, trials.simulator.objectives)), np.zeros(1)
    starts = (model.spec.remember(trials.simulator.batch.reset([s]), *at_first) for s in seeds[:32])
    each = [np.concatenate([model.values(x, block[None])[0] for block in blocks]) for x in starts]
    values = np.mean(each, axis=0, dtype=float)
    if model.policy_type.predicts == "utility":
        return {"predicted_utility": values[:, 0] * (weights @ model.scales)}
    returns = values * model.scales
    return {"predicted": returns, "predicted_utility": (weights * returns).sum(axis=1)}


def _score_utility(
    weights: np.ndarray, utility: np.ndarray, exact: np.ndarray | None
) -> dict[str, Any]:
    scores: dict[str, Any] = {"weights": len(utility), "expected_utility": float(utility.mean())}
    if exact is not None:
        optimal = metrics.best_utility(exact, weights[: len(utility)])
        scores["adaptation_quality"] = metrics.adaptation_quality(utility, optimal)
    return scores


def score_returns(
    weights: np.ndarray,
    returns: np.ndarray,
    exact: np.ndarray | None,
    tolerance: float | None,
    executed: bool = True,
) -> dict[str, Any]:
    """Without a `tolerance` there is no coverage: a noisy mean matches no vector exactly."""
    scores = _score_utility(weights, (weights[: len(returns)] * returns).sum(axis=1), exact)
    if exact is not None and tolerance is not None:
        scores |= metrics.coverage(returns[:COVERAGE_WEIGHTS], exact, tolerance)._asdict()
    if exact is not None and executed:
        scores |= _regret(weights, returns, exact)
    return scores


def _regret(weights: np.ndarray, returns: np.ndarray, exact: np.ndarray) -> dict[str, float]:
    weights = weights[: len(returns)]
    regret = metrics.best_utility(exact, weights) - (weights * returns).sum(axis=1)
    regret[np.abs(regret) < 1e-6 * (weights @ np.abs(exact).max(axis=0))] = 0  # float32 rewards
    return {"regret": float(regret.mean()), "max_regret": float(regret.max())}
