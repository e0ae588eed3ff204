"""Measure the front: probe for policies, measure the best afresh, and validate the selection rules.

Nothing here sees a true front or the weights that metrics use.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anypref.agent.selection import Policies, Selection
from anypref.errors import TooLargeError
from anypref.evaluation.shortlist import close_calls, shortlist, undominated
from anypref.evaluation.trials import Trials, draw_seeds, thinned
from anypref.front.corners import corner_weights, estimate_corners
from anypref.front.dominance import non_dominated
from anypref.front.scaling import ranges
from anypref.front.weights import sample_weights, spread_weights, unscale

PROBES = 1024  # in a round
ROUNDS = 4
MOST_CORNERS = 30_000  # more take longer to find than probing at them is worth
PILOT_EPISODES = 32
FEWEST_TRIALS = 500  # that the budget should pay for, unless each then gets under FEW_EPISODES
FEW_EPISODES = 8
FRONT_EPISODES = (16, 64)  # a noisy front has as many policies as can each get about these
PRECISION = 0.01  # the standard error, as a share of each range, that fewer than the most must give
PATIENCE = 4  # usual episodes, and horizons of the discount, after which a noisy probe is cut
VALIDATION_WEIGHTS, FEWEST_VALIDATED = 1024, 8
# Each stage's share of the steps that are left when it starts. Scoring gets the rest.
PILOT, PROBING, ANCHORS, REPEATING = 0.04, 0.42, 0.65, 0.3
NOISY_PROBING, SCREENING, FINAL, VALIDATING = 0.3, 0.2, 0.6, 0.45


class Measurement(NamedTuple):
    selection: Selection
    episodes: int  # for each policy in a trial: 1 if the task is deterministic
    validation: dict[str, float]  # each rule's mean scaled utility, if the steps allowed


def measure(
    trials: Trials,
    first: Policies,
    episodes: int,
    rng: np.random.Generator,
    usual_length: float = np.inf,
) -> Measurement:
    """Use part of `trials.room`. `episodes` is the most that one probe gets.

    `first` is the first anchor with two episodes, and the whole front if the steps allow no other.
    A pilot shows what a probe costs and, unless `trials.tails` knows of chance already, whether
    one episode is enough. `usual_length` is that of training's episodes.
    """
    end = budget = trials.until

    def stage(share: float) -> float:
        trials.allow(share * (end - trials.simulator.steps))
        return trials.room

    affordable = budget / trials.length
    full = int(np.clip(affordable / 100, np.clip(affordable / 25, 1, min(4, episodes)), episodes))
    stage(PILOT)
    cost = _pilot(trials, full, rng)
    # Where policies share few steps, many episodes each would leave most anchors untried.
    episodes_each = int(min(full, max(FEW_EPISODES, budget / cost / FEWEST_TRIALS)))

    found = first
    if not trials.tails.chance:
        stage(ANCHORS)
        found = _probe(trials, PROBING / ANCHORS, first, draw_seeds(rng, 1), rng)
        affordable = stage(REPEATING) / trials.per_step / trials.length
        count = max(1, min(affordable, 256) / len(found))
        found = trials.extend(found, np.arange(len(found)), draw_seeds(rng, int(count)))
    if trials.tails.chance:  # which may have shown only on routes that the pilot didn't take
        stage(NOISY_PROBING)
        # A policy that loops would use up the steps. Long after the others end, it adds nothing.
        horizon = 1 / max(1 - trials.simulator.gamma, 1e-9)
        with trials.simulator.cut_at(PATIENCE * max(usual_length, horizon)):
            found = _probe(trials, 1, found, draw_seeds(rng, episodes_each), rng)
        final_steps = FINAL * (1 - SCREENING) * (end - trials.simulator.steps)
        stage(SCREENING)
        found = _screen(trials, found, final_steps, 4 * episodes, rng)
        stage(FINAL)
        found = _measure_afresh(trials, found, 4 * episodes, rng)
        found = found if len(found) else first
    else:
        episodes_each = 1
    policies = _arrange(trials.tails.widen(undominated(found)))

    stage(VALIDATING)
    utilities = _validate(trials, policies, episodes_each, rng)
    trials.until = end
    scores = {rule: float(each.mean()) for rule, each in utilities.items()}
    rules, rule = trials.model.policy_type.rules, 0
    # A few weights can miss those at which the network alone fails, so a near tie goes against it,
    # unless training has tried it at all weights.
    direct = trials.model.policy_type.on_policy and trials.tails.chance
    if scores:
        rule = int(np.argmax([scores[name] for name in rules]))
        lead = utilities[rules[rule]] - utilities["measured"]
        error = lead.std() / np.sqrt(len(lead)) + 1e-9
        direct = lead.mean() > (-2 * error if direct else error)
    selection = Selection(policies, "measured", "direct" if direct else "measured", rule)
    return Measurement(selection, episodes_each, scores)


def _pilot(trials: Trials, episodes: int, rng: np.random.Generator) -> float:
    """Look for chance on spread weights. Returns the steps that an episode of one policy costs."""
    objectives = trials.model.policy_type.objectives
    weights = rng.permutation(spread_weights(32, objectives))
    affordable = int(trials.room / trials.length / (objectives + 1))
    count = min(episodes, affordable, PILOT_EPISODES // (4 if trials.tails.chance else 1))
    before, seeds = trials.simulator.steps, draw_seeds(rng, max(count, 2))
    tried = trials.within(trials.room, trials.model.condition(weights), seeds)
    return (trials.simulator.steps - before) / tried.episodes.sum() if tried else trials.length


def _probe(
    trials: Trials, share: float, known: Policies, seeds: list[int], rng: np.random.Generator
) -> Policies:
    """The anchors may take all the room. Other weights stop at `share` of it."""
    model = trials.model
    objectives, rules = model.policy_type.objectives, len(model.policy_type.rules)
    end = trials.simulator.steps + share * trials.room
    # A tight budget cuts a list short, so every beginning of it must be well spread.
    anchors = np.concatenate(
        [model.anchors[:objectives], rng.permutation(model.anchors[objectives:])]
    )
    fewer = max(int(trials.room / trials.length / len(anchors)), min(len(seeds), FEW_EPISODES // 2))
    tried = trials.within(trials.room, anchors[0 if trials.tails.chance else 1 :], seeds[:fewer])
    # With chance, other seeds would make the known policies look new.
    found = undominated(tried if trials.tails.chance and tried else Policies.join(known, tried))
    count = thinned(PROBES, len(seeds))
    weights = sample_weights(rng, count, objectives)
    for index in range(0 if model.policy_type.closed else ROUNDS):
        if trials.simulator.steps >= end:
            break
        before, tables = found.returns, [found]
        steps = (end - trials.simulator.steps) / rules / (1 if index == ROUNDS - 1 else 2)
        for rule in range(rules):
            # Another rule makes other policies of the anchors' weights.
            also = model.weights_of(anchors) if rule and not index else weights[:0]
            conditions = model.condition(np.concatenate([also, weights]), rule)
            tables.append(trials.within(steps, conditions, seeds[:fewer]))
        found = undominated(Policies.join(*tables))
        if index and np.array_equal(before, found.returns):
            break
        scales = np.where(model.scales > 0, model.scales, 1)
        weights = _near_corners(found.returns / scales, count, rng)
    return found


def _near_corners(returns: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Weights at and around the corners, where a policy that is still missing would win.

    The network's errors shift its boundaries, so the corners alone would miss narrow regions.
    """
    scattered = sample_weights(rng, count, returns.shape[1])
    if estimate_corners(*returns.shape) > MOST_CORNERS:
        return scattered
    try:
        corners = rng.permutation(corner_weights(returns))
    except TooLargeError:
        return scattered
    reach = 10 ** rng.uniform(-3, -0.7, (count, 1))
    reach[: min(len(corners), count // 2)] = 0
    return (1 - reach) * np.resize(corners, scattered.shape) + reach * scattered


def _screen(
    trials: Trials, found: Policies, final_steps: float, most: int, rng: np.random.Generator
) -> Policies:
    """The policies worth `final_steps`. Twice as many get more episodes first, to weed out luck."""
    affordable = final_steps / trials.length
    deviation = np.median(found.stderr * np.sqrt(found.episodes)[:, None], axis=0)
    needed = np.clip((deviation / ranges(found.returns) / PRECISION).max() ** 2, *FRONT_EPISODES)
    needed = needed if deviation.all() else FRONT_EPISODES[1]  # rare events take the most to show
    count = int(affordable / (needed if found.stderr.any() else FEW_EPISODES))
    count = max(count, min(found.returns.shape[1] + 1, int(affordable / 2)), 1)
    found = shortlist(found, 2 * count, most)
    if more := int(min(trials.room / len(found) / trials.length, most)):
        found = trials.extend(found, np.arange(len(found)), draw_seeds(rng, more))
    return shortlist(found, count, int(np.clip(affordable / min(count, len(found)), 2, most)))


def _measure_afresh(
    trials: Trials, picked: Policies, most: int, rng: np.random.Generator
) -> Policies:
    """The best of many noisy means is lucky, so none of the episodes that picked them are kept."""

    def affordable(policies: int, share: float = 1) -> int:
        return int(share * trials.room / policies / trials.length)

    each = int(np.clip(affordable(len(picked), 0.75), 2, most))
    close = close_calls(picked, each)
    found = trials.repeat(picked, draw_seeds(rng, each))
    # Policies that share episodes cost less than planned, so there can be steps for all again.
    for rows in (close, np.arange(len(found))):
        if len(rows) and (more := min(affordable(len(rows)), most - found.episodes[rows].min())):
            found = trials.extend(found, rows, draw_seeds(rng, more))
    return found[found.episodes >= 2]


def _arrange(policies: Policies) -> Policies:
    """The front in order, and then the policies that only their totals keep."""
    on_front = np.isin(np.arange(len(policies)), non_dominated(policies.returns))
    order = np.lexsort([*policies.returns.T[::-1], ~on_front])
    return replace(policies, on_front=on_front)[order]


def _validate(
    trials: Trials, policies: Policies, episodes: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Every rule's scaled utility at each of the same fresh weights, on fresh episodes."""
    model, rules = trials.model, trials.model.policy_type.rules
    share = trials.room / (len(rules) + 1)
    # A tight budget goes to more weights before more episodes.
    affordable = share / trials.length / (2 * FEWEST_VALIDATED)
    seeds = draw_seeds(rng, int(np.clip(affordable, min(episodes, 3), episodes)))
    count = thinned(VALIDATION_WEIGHTS, len(seeds))
    weights = sample_weights(rng, count, model.policy_type.objectives)
    results = {}
    for rule, name in enumerate(rules):
        results[name] = trials.within(share, model.condition(weights, rule), seeds).returns
        weights = weights[: len(results[name])]
        if len(weights) < FEWEST_VALIDATED:
            return {}
    results["measured"] = trials.serve(policies, unscale(weights, model.scales), seeds).returns
    weights = weights[: len(results["measured"])]
    if len(weights) < FEWEST_VALIDATED:
        return {}
    factors = weights / np.where(model.scales > 0, model.scales, np.inf)
    return {rule: (factors * each[: len(weights)]).sum(axis=1) for rule, each in results.items()}
