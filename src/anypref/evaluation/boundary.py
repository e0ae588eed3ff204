"""Search for policies near a goal's bounds, and confirm the best on fresh episodes."""

from collections.abc import Callable

import numpy as np

from anypref.agent.request import Request
from anypref.agent.selection import Policies
from anypref.errors import AnyprefError
from anypref.evaluation.confirm import BOLD, SAFE, Contest
from anypref.evaluation.trials import Trials, draw_seeds
from anypref.front.dominance import distinct, non_dominated
from anypref.front.goal import Goal
from anypref.front.scaling import on_simplex
from anypref.front.weights import sample_weights

ROUNDS, PROBES, NEIGHBOURS = 3, 512, 4
# Multiples of the step budget. The last two are spent only where nothing has passed at first.
SEARCHING, SCREENING, SEARCHING_SAFE, RACING = 0.3, 0.4, 0.6, 0.7
LONGEST = 50_000  # the steps after which an episode with no time limit counts as endless


def search(
    trials: Trials,
    known: Policies,
    request: Request,
    budget: int,
    episodes: int | None,
    rng: np.random.Generator,
    same_task: bool = False,
    searches: int = 1,
) -> tuple[Policies, np.ndarray]:
    """Policies with fresh episodes, and their shares in the best answer that was confirmed.

    `same_task` says that `known` was measured on this task, so its episodes can help to pick.
    That many `searches` share the risk of confirming a policy that misses a bound.
    """
    goal = request.goal
    _play_out(trials, known[:: -(-len(known) // 4)], goal, budget, rng)
    chance = trials.tails.chance
    affordable = SEARCHING * budget / trials.length
    each = int(
        np.clip(affordable / (2 * len(known) + 32), min(4, max(affordable / len(known), 2)), 32)
    )
    seeds = draw_seeds(rng, each if chance else 1)
    # The table may be predicted, or from another environment, so everything is measured again.
    table = _explore(trials, trials.repeat(known, seeds), request, SEARCHING * budget, seeds, rng)
    if same_task and chance and known.totals_tails is not None and known.played_out.all():
        rows = np.arange(len(known))
        table = table.put(rows, table[rows].pool(known))
    whole = _whole(trials, goal)
    if not (table := table[whole(table)]):
        raise _endless(trials)
    contest = Contest(trials, table, goal, budget, episodes, whole, rng, searches)
    if not trials.tails.chance:
        contest.test(BOLD + SAFE)
        if not trials.tails.chance:  # which may show only on routes that the pilot didn't take
            return contest.result()
        contest = Contest(trials, contest.table, goal, budget, episodes, whole, rng, searches)
    contest.screen(SCREENING * budget)
    contest.test(BOLD)
    if len(goal.limits) and contest.shares() is None and contest.near():
        safer = _probe_safe_side(trials, request, SEARCHING_SAFE * budget, max(each, 8), rng)
        contest.race(safer, RACING * budget)
    contest.test(SAFE)
    return contest.result()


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
    request: Request,
    budget: float,
    seeds: list[int],
    rng: np.random.Generator,
) -> Policies:
    """`table`, and then better policies near it. On the same seeds, duplicates score the same."""
    model, end, known = trials.model, trials.simulator.steps + budget, len(table)
    goal, rules = request.goal, range(len(model.policy_type.rules))
    whole, used = _whole(trials, goal), request.depends(np.append(goal.targets, goal.columns))
    # The objectives that the goal doesn't depend on. Those derived for it always matter.
    free = [name in goal.objectives and name not in used for name in model.spec.objectives]

    def best_of(*tables: Policies) -> Policies:
        joined = Policies.join(*tables)
        rows = np.flatnonzero(whole(joined))
        if len(rows):
            # With noise, a dominated policy is kept, because the other may only have been lucky.
            keep = distinct if trials.tails.chance else non_dominated
            rows = rows[keep(joined[rows].estimate(goal.discounted).mean)]
        return joined[np.union1d(rows, np.arange(known))]

    # A front of returns can lack the anchor that is best in totals.
    share = budget if model.policy_type.closed else budget / 4
    table = best_of(table, trials.within(share, rng.permutation(model.anchors), seeds))
    for left in range(0 if model.policy_type.closed else ROUNDS, 0, -1):
        values = table.estimate(goal.discounted).mean
        weights = _near_boundary(values, model.weights_of(table.condition), goal, free, rng)
        share = max(end - trials.simulator.steps, 0) / left / len(rules)
        probes = [trials.within(share, model.condition(weights, rule), seeds) for rule in rules]
        table = best_of(table, *probes)
    return table


def _probe_safe_side(
    trials: Trials, request: Request, budget: float, episodes: int, rng: np.random.Generator
) -> Policies:
    """Policies for weights that favour the bounded objectives, by little or by much."""
    model, seeds, goal = trials.model, draw_seeds(rng, episodes), request.goal
    names = model.spec.objectives
    weights = sample_weights(rng, 0 if model.policy_type.closed else PROBES, len(names))
    for column, sign in zip(goal.columns, goal.signs, strict=True):
        bounded = request.depends(column[None])
        favoured = [name in bounded or name not in goal.objectives for name in names]
        weights[:, favoured] *= 10 ** (sign * rng.uniform(0, 1.5, (len(weights), 1)))
    rules = range(len(model.policy_type.rules))
    each = [model.condition(on_simplex(weights), rule) for rule in rules]
    found = Policies.join(*(trials.within(budget / len(rules), x, seeds) for x in each))
    return found[distinct(found.returns)] if found else found


def _near_boundary(
    values: np.ndarray, served: np.ndarray, goal: Goal, free: list[bool], rng: np.random.Generator
) -> np.ndarray:
    """Scaled weights between and around the policies on the two sides of the bounds."""
    room = goal.room(values, 0 * values).min(axis=1, initial=0)
    value = goal.value(values)
    inside = np.lexsort([-value, -room])[:NEIGHBOURS]  # the best, or else those that miss least
    tempting = np.flatnonzero(value > value[inside[0]])
    outside = tempting[np.argsort(-room[tempting])[:NEIGHBOURS]] if len(tempting) else inside
    along = rng.random((PROBES, 1))
    weights = along * served[rng.choice(inside, PROBES)]
    weights += (1 - along) * served[rng.choice(outside, PROBES)]
    reach = 10 ** rng.uniform(-2.5, -0.3, (PROBES, 1))
    weights = (1 - reach) * weights + reach * sample_weights(rng, *weights.shape)
    # An exact solver would put no weight on the objectives that the goal leaves free.
    weights[::2, free] *= rng.random((PROBES // 2, 1)) ** 3
    return on_simplex(weights)
