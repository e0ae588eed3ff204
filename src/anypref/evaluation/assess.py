"""Score a finished agent. This is the only code that sees a true front."""

from typing import Any, NamedTuple

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.selection import Policies
from anypref.errors import TooLargeError
from anypref.evaluation.trials import Trials, draw_seeds, thinned
from anypref.front import metrics
from anypref.front.weights import rescale, sample_weights, unscale

SEED = 2026  # every run is scored on the same weights and episodes
WEIGHTS, COVERAGE_WEIGHTS = 5000, 2000
EXECUTED, PREDICTED = 1e-5, 0.2  # how near a return must be to count as a true one


class Assessment(NamedTuple):
    metrics: dict[str, Any]
    arrays: dict[str, np.ndarray]  # the weights, and what each rule returned for the first of them


def evaluation_weights(objectives: int) -> np.ndarray:
    return sample_weights(np.random.default_rng(SEED), WEIGHTS, objectives)


def assess(
    agent: Agent,
    trials: Trials,
    episodes: int,
    budget: float,
    exact: np.ndarray | None,
    reference: tuple[float, ...] | None,
) -> Assessment:
    model, policies = agent.model, agent.measured.policies
    weights = evaluation_weights(len(agent.objectives))
    seeds = draw_seeds(np.random.default_rng(SEED), episodes)
    share = budget / (2 if exact is None else 4)

    def play(public: np.ndarray) -> dict[str, Policies]:
        scaled = rescale(public[: thinned(WEIGHTS, episodes)], model.scales)
        conditions = model.condition(scaled, agent.measured.direct_rule)
        direct = trials.within(share, conditions, seeds, least=16)
        # Both rules are scored on the same weights, however few the budget allowed.
        return {"direct": direct, "measured": trials.serve(policies, public[: len(direct)], seeds)}

    played = play(weights)
    scores: dict[str, Any] = {
        rule: {
            **score_returns(
                weights, table.returns, exact, None if table.stderr.any() else EXECUTED
            ),
            "unfinished": float(table.unfinished.mean()),
        }
        for rule, table in played.items()
    }
    if exact is not None:
        spread = metrics.ranges(exact)
        for rule, table in play(unscale(weights, spread)).items():
            regret = _regret(weights, table.returns / spread, exact / spread)
            scores[rule] |= {f"normalised_{name}": value for name, value in regret.items()}
    arrays = {"weights": weights} | {rule: table.returns for rule, table in played.items()}

    if model.policy_type.predicts != "own utility":
        count = len(played["direct"])
        values = _predict_at_start(agent, trials, weights[:count], seeds[:32])
        if model.policy_type.predicts == "returns":
            arrays["predicted"] = values * model.scales
            scores["predicted"] = score_returns(
                weights, arrays["predicted"], exact, PREDICTED, False
            )
            arrays["predicted_utility"] = (weights[:count] * arrays["predicted"]).sum(axis=1)
        else:
            arrays["predicted_utility"] = values[:, 0] * (weights[:count] @ model.scales)
            scores["predicted"] = _score_utility(weights, arrays["predicted_utility"], exact)

    scores |= score_front(policies.returns, exact, reference, not policies.stderr.any())
    return Assessment(scores, arrays | ({} if exact is None else {"exact": exact}))


def score_front(
    found: np.ndarray,
    exact: np.ndarray | None,
    reference: tuple[float, ...] | None,
    deterministic: bool,
) -> dict[str, Any]:
    known = found if exact is None else exact
    point = np.array(reference or known.min(axis=0) - 0.1 * metrics.ranges(known))
    scores: dict[str, Any] = {"reference": point.tolist()}
    for name, front in (("front", found), ("exact", exact)):
        if front is not None:
            volume = _unless_too_large(metrics.hypervolume, front, point)
            scores[name] = {"policies": len(front), "hypervolume": volume}
    if exact is not None:
        scores["front"]["max_ccs_error"] = _unless_too_large(metrics.max_ccs_error, found, exact)
        if deterministic:
            recall = metrics.coverage(found, exact, EXECUTED).recall
            scores["front"]["exact_found"] = round(recall * len(exact))
    return scores


def _unless_too_large(metric: Any, *args: np.ndarray) -> float | None:
    try:
        return float(metric(*args))
    except TooLargeError:
        return None


def _predict_at_start(
    agent: Agent, trials: Trials, weights: np.ndarray, seeds: list[int]
) -> np.ndarray:
    """The direct rule's scaled values [W, V], as a mean over the episodes' first observations."""
    scaled = rescale(weights, agent.model.scales)[None]
    conditions = agent.model.condition(scaled, agent.measured.direct_rule)
    starts = (trials.simulator.batch.reset([seed]) for seed in seeds)
    values = [agent.model.values(start, conditions)[0] for start in starts]
    return np.mean(values, axis=0, dtype=float)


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
