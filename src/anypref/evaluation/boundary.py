"""Search for policies near a goal's bounds, and confirm the best on fresh episodes."""

from dataclasses import fields

import numpy as np

from anypref.agent.selection import Policies
from anypref.evaluation.trials import Trials, draw_seeds
from anypref.front.dominance import non_dominated
from anypref.front.goal import Goal
from anypref.front.scaling import on_simplex
from anypref.front.weights import sample_weights

ROUNDS, PROBES, NEIGHBOURS = 3, 512, 4
SEARCHING, CONFIRMING = 0.3, 0.2  # shares of the step budget: all of the search, and one candidate
SCREENINGS, ATTEMPTS = 16, 8
RISK = 0.01  # that any of the attempts passes a policy that misses a bound
# The most episodes that confirm a policy. A task that shows no chance may hide a rare mishap.
MOST, STEADY = 4096, 1024


def search(
    trials: Trials,
    known: Policies,
    goal: Goal,
    budget: int,
    episodes: int | None,
    rng: np.random.Generator,
) -> tuple[Policies, np.ndarray]:
    """Policies with fresh returns, and their shares in the best answer that was confirmed."""
    # The table may be predicted, or from another environment, so everything is measured again.
    pilot = trials.repeat(known[:: -(-len(known) // 4)], draw_seeds(rng, 4))
    chance = bool(known.stderr.any() or pilot.stderr.any())
    length = trials.length
    each = int(np.clip(SEARCHING * budget / length / (2 * len(known) + 32), 4, 32)) if chance else 1
    table = _explore(trials, known, goal, SEARCHING * budget, draw_seeds(rng, each), rng)

    def confirm(table: Policies, chance: bool) -> tuple[Policies, np.ndarray]:
        least, most = (32, MOST) if chance else (4, STEADY)
        full = episodes or int(np.clip(CONFIRMING * budget / length, least, most))
        if chance:
            table, _ = _settle(trials, table, goal, max(full // 8, each), full, SCREENINGS, rng)
        return _settle(trials, table, goal, full, full, ATTEMPTS, rng)

    table, fresh = confirm(table, chance)
    if not chance and table.stderr.any():  # it shows only on routes that the pilot didn't take
        table, fresh = confirm(table, True)
    tested = table[fresh]
    shares = goal.solve(tested.returns, _doubt(tested)) if fresh.any() else None
    if shares is None:
        # Those never tested may look good by luck, and would make the refusal contradict itself.
        sound = fresh | (goal.room(table.returns, _doubt(table)) < 0).any(axis=1)
        shown = table[sound] if sound.any() else table
        raise goal.refusal(shown.returns, _doubt(shown), "measured")
    return tested, shares


def _doubt(table: Policies) -> np.ndarray:
    return table.margins(RISK / ATTEMPTS)


def _explore(
    trials: Trials,
    known: Policies,
    goal: Goal,
    budget: float,
    seeds: list[int],
    rng: np.random.Generator,
) -> Policies:
    """The known policies and the better ones near them. Shared seeds expose the duplicates."""
    model, end = trials.model, trials.simulator.steps + budget
    table = trials.repeat(known, seeds)
    rules = range(len(model.policy_type.rules))
    for left in range(0 if model.policy_type.closed else ROUNDS, 0, -1):
        weights = _near_boundary(table, model.weights_of(table.condition), goal, rng)
        share = max(end - trials.simulator.steps, 0) / left / len(rules)
        probes = [trials.within(share, model.condition(weights, rule), seeds) for rule in rules]
        table = Policies.join(table, *probes)
        rows = non_dominated(table.returns)
        if table.stderr.any():  # what beats a known policy by luck must not remove the fallback
            rows = np.union1d(rows, np.arange(len(known)))
        table = table[rows]
    return table


def _near_boundary(
    table: Policies, served: np.ndarray, goal: Goal, rng: np.random.Generator
) -> np.ndarray:
    """Scaled weights between and around the policies on the two sides of the bounds."""
    room = goal.room(table.returns, 0 * table.stderr).min(axis=1, initial=0)
    value = table.returns[:, goal.target]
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


def _settle(
    trials: Trials,
    table: Policies,
    goal: Goal,
    episodes: int,
    full: int,
    attempts: int,
    rng: np.random.Generator,
) -> tuple[Policies, np.ndarray]:
    """Measure the best answer afresh until it consists of fresh rows. Also says which those are.

    A row counts if it would clear the bounds after `full` episodes. Rows not yet measured again
    get the benefit of the doubt at first, and ever less of it, so the last attempts are safe ones.
    """
    table, fresh = table[np.arange(len(table))], np.zeros(len(table), bool)
    for caution in np.linspace(-1, 3, attempts):
        projected = table[np.arange(len(table))]
        projected.stderr[:] *= np.sqrt(table.episodes / full)[:, None]
        projected.episodes[:] = full
        doubt, luck = _doubt(projected), table.stderr * ~fresh[:, None]
        shares = goal.solve(table.returns, doubt + caution * luck)
        if shares is None:
            shares = goal.solve(table.returns, doubt - 3 * luck)
        if shares is None or not len(rows := np.flatnonzero((shares > 0) & ~fresh)):
            break
        measured = trials.repeat(table[rows], draw_seeds(rng, episodes))
        for field in fields(table):
            getattr(table, field.name)[rows] = getattr(measured, field.name)
        fresh[rows] = True
    return table, fresh
