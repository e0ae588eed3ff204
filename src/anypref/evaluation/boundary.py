"""Search for policies near a goal's bounds, and confirm the best on fresh episodes."""

from collections.abc import Callable

import numpy as np

from anypref.agent.selection import Policies
from anypref.errors import AnyprefError
from anypref.evaluation.confirm import confirm
from anypref.evaluation.trials import Trials, draw_seeds
from anypref.front.dominance import non_dominated
from anypref.front.goal import Goal
from anypref.front.scaling import on_simplex
from anypref.front.weights import sample_weights

ROUNDS, PROBES, NEIGHBOURS = 3, 512, 4
SEARCHING = 0.3  # of the step budget
LONGEST = 50_000  # the steps after which an episode with no time limit counts as endless


def search(
    trials: Trials,
    known: Policies,
    goal: Goal,
    budget: int,
    episodes: int | None,
    rng: np.random.Generator,
    same_task: bool = False,
) -> tuple[Policies, np.ndarray]:
    """Policies with fresh episodes, and their shares in the best answer that was confirmed.

    `same_task` says that `known` was measured on this task, so its episodes can help to pick.
    """
    _play_out(trials, known[:: -(-len(known) // 4)], goal, budget, rng)
    chance = trials.tails.chance
    affordable = SEARCHING * budget / trials.length
    each = int(
        np.clip(affordable / (2 * len(known) + 32), min(4, max(affordable / len(known), 2)), 32)
    )
    seeds = draw_seeds(rng, each if chance else 1)
    # The table may be predicted, or from another environment, so everything is measured again.
    table = _explore(trials, trials.repeat(known, seeds), goal, SEARCHING * budget, seeds, rng)
    if same_task and chance and known.totals_tails is not None and known.played_out.all():
        rows = np.arange(len(known))
        table = table.put(rows, table[rows].pool(known))
    whole = _whole(trials, goal)
    if not (table := table[whole(table)]):
        raise _endless(trials)
    return confirm(trials, table, goal, budget, episodes, whole, rng)


def _play_out(
    trials: Trials, pilots: Policies, goal: Goal, budget: int, rng: np.random.Generator
) -> None:
    """Play a pilot, and raise the cap on an episode as far as the goal needs."""
    simulator = trials.simulator
    usual, enough = simulator.cap, simulator.limit or LONGEST
    if fading := goal.discounted and simulator.gamma < 1:
        enough = min(enough, round(10 / (1 - simulator.gamma)))
    if simulator.limit or (fading and enough < LONGEST):
        usual = simulator.cap = max(usual, enough)
    tried = trials.repeat(pilots, draw_seeds(rng, 1))
    longest = simulator.longest
    if usual < enough:
        if not tried.played_out.all():
            # One episode alone finds out whether they end, because an endless one is costly.
            simulator.cap = enough
            ends = trials.repeat(tried[~tried.played_out][:1], draw_seeds(rng, 1)).played_out[0]
            longest = simulator.longest if ends else 0
            if not (ends or tried.played_out.any()):
                raise _endless(trials)
        simulator.cap = int(np.clip(20 * longest, usual, enough))  # others may take longer
    count = int(np.clip(0.05 * budget / len(pilots) / trials.length, 2, 4))
    trials.repeat(pilots, draw_seeds(rng, count))


def _whole(trials: Trials, goal: Goal) -> Callable[[Policies], np.ndarray]:
    """The test of which policies were played as far as the goal looks."""
    faded = goal.discounted and trials.simulator.gamma**trials.simulator.cap < 1e-4
    return lambda table: table.played_out | faded


def _endless(trials: Trials) -> AnyprefError:
    gamma = trials.simulator.gamma
    instead = f"Bound returns discounted by γ {gamma:g} with --discounted, or give"
    return AnyprefError(
        f"The episodes had not ended after {trials.simulator.cap:,} steps, and the task has no "
        f"time limit, so they have no totals. {instead if gamma < 0.999 else 'Give'} the task a "
        "limit: max_episode_steps in `learn`, or a TimeLimit wrapper."
    )


def _explore(
    trials: Trials,
    table: Policies,
    goal: Goal,
    budget: float,
    seeds: list[int],
    rng: np.random.Generator,
) -> Policies:
    """`table`, and then the better policies near it. Shared seeds expose the duplicates."""
    model, end, known = trials.model, trials.simulator.steps + budget, len(table)
    rules, whole = range(len(model.policy_type.rules)), _whole(trials, goal)

    def best_of(*tables: Policies) -> Policies:
        joined = Policies.join(*tables)
        rows = np.flatnonzero(whole(joined))
        if len(rows):
            rows = rows[non_dominated(joined[rows].estimate(goal.discounted).mean)]
        # What beats a known policy by luck must not remove the fallback.
        return joined[np.union1d(rows, np.arange(known))]

    # A front of returns can lack the anchor that is best in totals.
    share = budget if model.policy_type.closed else budget / 4
    table = best_of(table, trials.within(share, rng.permutation(model.anchors), seeds))
    for left in range(0 if model.policy_type.closed else ROUNDS, 0, -1):
        values = table.estimate(goal.discounted).mean
        weights = _near_boundary(values, model.weights_of(table.condition), goal, rng)
        share = max(end - trials.simulator.steps, 0) / left / len(rules)
        probes = [trials.within(share, model.condition(weights, rule), seeds) for rule in rules]
        table = best_of(table, *probes)
    return table


def _near_boundary(
    values: np.ndarray, served: np.ndarray, goal: Goal, rng: np.random.Generator
) -> np.ndarray:
    """Scaled weights between and around the policies on the two sides of the bounds."""
    room = goal.room(values, 0 * values).min(axis=1, initial=0)
    value = values[:, goal.target]
    inside = np.lexsort([-value, -room])[:NEIGHBOURS]  # the best, or else those that miss least
    tempting = np.flatnonzero(value > value[inside[0]])
    outside = tempting[np.argsort(-room[tempting])[:NEIGHBOURS]] if len(tempting) else inside
    along = rng.random((PROBES, 1))
    weights = along * served[rng.choice(inside, PROBES)]
    weights += (1 - along) * served[rng.choice(outside, PROBES)]
    reach = 10 ** rng.uniform(-2.5, -0.3, (PROBES, 1))
    weights = (1 - reach) * weights + reach * sample_weights(rng, *weights.shape)
    # An exact solver would put no weight on the objectives that the goal leaves free.
    free = np.setdiff1d(np.arange(weights.shape[1]), [goal.target, *goal.columns])
    weights[::2, free] *= rng.random((PROBES // 2, 1)) ** 3
    return on_simplex(weights)
