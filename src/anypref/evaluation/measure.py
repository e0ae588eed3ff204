"""Measure the front: probe for policies, confirm them, and validate the selection rules.

Nothing here sees a true front or the weights that metrics use.
"""

from typing import NamedTuple

import numpy as np

from anypref.agent.selection import Policies, Selection
from anypref.errors import TooLargeError
from anypref.evaluation.trials import Trials, draw_seeds, thinned
from anypref.front.corners import corner_weights
from anypref.front.dominance import non_dominated
from anypref.front.weights import sample_weights, spread_weights, unscale

PROBES = 1024  # in a round
ROUNDS = 4
PILOT_EPISODES = 32
FEWEST_TRIALS = 500  # that the budget should pay for, unless each then gets under FEW_EPISODES
FEW_EPISODES = 16
VALIDATION_WEIGHTS = 1024
# Shares of the step budget.
PILOT, PROBING, CONFIRMING, VALIDATING, SCORING = 0.05, 0.4, 0.15, 0.15, 0.25


class Measurement(NamedTuple):
    selection: Selection
    episodes: int  # for each policy in a trial: 1 if the task is deterministic
    validation: dict[str, float]  # each rule's mean scaled utility


def measure(
    trials: Trials, budget: int, episodes: int, stochastic: bool, rng: np.random.Generator
) -> Measurement:
    """`budget` is in steps, and `episodes` is the most that one probe gets.

    A pilot shows what a probe costs and, unless the task is known to be `stochastic`, whether one
    episode is enough.
    """
    objectives = trials.model.policy_type.objectives
    pilot = np.concatenate([np.eye(objectives), np.full((1, objectives), 1 / objectives)])
    trials.run(trials.model.condition(pilot), draw_seeds(rng, 1))
    full = int(np.clip(budget / trials.length / 100, min(4, episodes), episodes))
    pilot = np.concatenate([pilot, rng.permutation(spread_weights(32, objectives)[objectives:])])
    seeds = draw_seeds(rng, min(full, PILOT_EPISODES // (4 if stochastic else 1)))
    before = trials.simulator.steps
    tried = trials.within(
        PILOT * budget, trials.model.condition(pilot), seeds, least=objectives + 1
    )
    stochastic = stochastic or bool(tried.stderr.any())
    # Where policies share few steps, many episodes each would leave most anchors untried.
    cost = (trials.simulator.steps - before) / tried.episodes.sum()
    episodes = int(min(full, max(FEW_EPISODES, budget / cost / FEWEST_TRIALS)))
    policies = _find(trials, budget, episodes if stochastic else 1, rng)
    if not stochastic and policies.stderr.any():
        stochastic = True  # chance shows only on routes that the pilot didn't take
        policies = _find(trials, budget, episodes, rng)
    if stochastic:
        policies = _recheck_winners(trials, policies, full, rng)
    episodes = episodes if stochastic else 1
    utilities = _validate(trials, policies, VALIDATING * budget, draw_seeds(rng, episodes), rng)
    scores = {rule: float(each.mean()) for rule, each in utilities.items()}
    rules = trials.model.policy_type.rules
    rule = int(np.argmax([scores[name] for name in rules]))
    lead = utilities[rules[rule]] - utilities["measured"]
    # A few weights can miss those at which the network alone fails, so a near tie goes against it.
    direct = lead.mean() > lead.std() / np.sqrt(len(lead)) + 1e-9
    selection = Selection(policies, "measured", "direct" if direct else "measured", rule)
    return Measurement(selection, episodes, scores)


def _find(trials: Trials, budget: int, episodes: int, rng: np.random.Generator) -> Policies:
    found = _probe(trials, PROBING * budget, draw_seeds(rng, episodes), rng)
    # The best of many noisy means is lucky, so the returns that are kept come from fresh episodes.
    affordable = CONFIRMING * budget / (len(found) * trials.length)
    most = 16 * episodes if episodes > 1 else 256 // len(found)
    confirmed = trials.repeat(found, draw_seeds(rng, int(max(2, episodes, min(affordable, most)))))
    return _front(confirmed)


def _recheck_winners(
    trials: Trials, policies: Policies, episodes: int, rng: np.random.Generator
) -> Policies:
    """Give `episodes` to the policies that weights select, since a few can miss a rare failure."""
    model = trials.model
    weights = unscale(spread_weights(16, model.policy_type.objectives), model.scales)
    for _ in range(ROUNDS):  # one that proves worse makes way for another
        wins = np.isin(np.arange(len(policies)), policies.best(weights))
        if not (due := wins & (policies.episodes < episodes)).any():
            break
        fresh = trials.repeat(policies[due], draw_seeds(rng, episodes))
        policies = _front(Policies.join(policies[~due], fresh))
    return policies


def _front(policies: Policies) -> Policies:
    kept = policies[non_dominated(policies.returns)]
    return kept[np.lexsort(kept.returns.T[::-1])]


def _probe(trials: Trials, budget: float, seeds: list[int], rng: np.random.Generator) -> Policies:
    model = trials.model
    objectives = model.policy_type.objectives
    if model.policy_type.closed:
        return trials.run(model.anchors, seeds)
    anchors, rules = model.weights_of(model.anchors), range(len(model.policy_type.rules))
    end = trials.simulator.steps + budget
    # A tight budget cuts the list short, so every beginning of it must be well spread.
    spread = [anchors[:objectives], rng.permutation(anchors[objectives:])]
    count = thinned(PROBES, len(seeds))
    weights = np.concatenate([*spread, sample_weights(rng, count, objectives)])
    least = (
        len(anchors) if getattr(model.policy_type.architecture, "members", 0) else objectives + 1
    )
    tables: list[Policies] = []
    for index in range(ROUNDS):
        before = tables[0].returns if tables else ()
        share = (
            (end - trials.simulator.steps)
            / len(model.policy_type.rules)
            / (1 if index == ROUNDS - 1 else 2)
        )
        tables += [
            trials.within(share, model.condition(weights, rule), seeds, least) for rule in rules
        ]
        found = Policies.join(*tables)
        tables = [found[non_dominated(found.returns)]]
        if trials.simulator.steps >= end or np.array_equal(before, tables[0].returns):
            break
        scales = np.where(model.scales > 0, model.scales, 1)
        weights, least = _near_corners(tables[0].returns / scales, count, rng), 1
    return tables[0]


def _near_corners(returns: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Weights at and around the corners, where a policy that is still missing would win.

    The network's errors shift its boundaries, so the corners alone would miss narrow regions.
    """
    scattered = sample_weights(rng, count, returns.shape[1])
    try:
        corners = rng.permutation(corner_weights(returns))
    except TooLargeError:
        return scattered
    reach = 10 ** rng.uniform(-3, -0.7, (count, 1))
    reach[: min(len(corners), count // 2)] = 0
    return (1 - reach) * np.resize(corners, scattered.shape) + reach * scattered


def _validate(
    trials: Trials, policies: Policies, budget: float, seeds: list[int], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Every rule's scaled utility at each of the same fresh weights, on fresh episodes."""
    model = trials.model
    weights = sample_weights(
        rng, thinned(VALIDATION_WEIGHTS, len(seeds)), model.policy_type.objectives
    )
    results = {}
    for rule, name in enumerate(model.policy_type.rules):
        table = trials.within(
            budget / (len(model.policy_type.rules) + 1),
            model.condition(weights, rule),
            seeds,
            least=8,
        )
        results[name] = table.returns
        weights = weights[: len(table)]
    results["measured"] = trials.serve(policies, unscale(weights, model.scales), seeds).returns
    factors = weights / np.where(model.scales > 0, model.scales, np.inf)
    return {rule: (factors * each[: len(weights)]).sum(axis=1) for rule, each in results.items()}
