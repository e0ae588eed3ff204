"""Make a Choice from an agent's policies."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from anypref.agent.carried import Carried
from anypref.agent.choice import Choice
from anypref.agent.model import Model, Policy
from anypref.agent.request import Request
from anypref.agent.selection import CAUTION, Policies
from anypref.errors import AnyprefError
from anypref.front.dominance import widest_lead
from anypref.front.intervals import TAIL
from anypref.front.scaling import ranges
from anypref.front.weights import unscale

if TYPE_CHECKING:
    from anypref.agent.agent import Agent

DENT = 0.02  # advice mentions a dent only if it could gain this share of the goal's range
UNPLAYED = "It was picked from the front alone."


def choose_from_table(agent: "Agent", request: Request, note: str) -> Choice:
    """With no fresh episodes to be had, a policy's whole interval must meet the bounds."""
    table, goal = agent.measured.policies.at_gamma(agent.gamma), request.goal
    if request.added:
        table = _with_derived(agent, table, request, "" if note == UNPLAYED else note)
    if not (goal.discounted or table.played_out.any() or len(goal.limits)):
        goal = replace(goal, discounted=True)  # with no bounds, no promise changes its meaning
    elif not goal.discounted or (agent.gamma == 1 and len(goal.limits)):
        if not table.played_out.any():
            raise _no_totals(agent, "" if note == UNPLAYED else note)
        table = table[table.played_out]
    if agent.measured.label == "estimated":
        table = table.simultaneous()
    estimate = table.estimate(goal.discounted)
    # Rank by lower bounds, or the least certain estimate would often win by its error.
    merit = None if table.bias is None else estimate.interval(CAUTION)[0]
    shares = goal.solve(estimate.mean, margins := estimate.margins(), merit)
    if shares is None:
        raise goal.refusal(estimate.mean, margins, agent.measured.label, TAIL)
    return answer(agent, replace(request, goal=goal), table, shares, note)


def _with_derived(agent: "Agent", table: Policies, request: Request, note: str) -> Policies:
    """The front's means tell nothing of single episodes, unless those are all alike."""
    alike = agent.measured.label == "measured" and not table.stderr.any()
    if not (alike and table.played_out.any()) or agent.spec.memory:
        raise AnyprefError(
            f"{request.added[0]!r} is of single episodes, and the front holds only their means. "
            f"Let `choose` play in the environment (--env SOURCE). {note}".rstrip()
        )
    table = table[table.played_out]
    returns, totals = table.returns, table.estimate(discounted=False).mean
    if derivation := request.derivation:
        totals = derivation.of_episodes(totals)
        returns = derivation.beside(totals, returns)
    tails = totals[:, [column for column, _ in request.cvar_columns]]
    returns, totals = (np.hstack([sums, tails]) for sums in (returns, totals))
    rest = table.episodes, table.unfinished
    return Policies(table.condition, returns, 0 * returns, *rest, totals, 0 * totals)


def answer(
    agent: "Agent",
    request: Request,
    policies: Policies,
    shares: np.ndarray,
    note: str = "",
    trained: Model | None = None,
) -> Choice:
    """The choice that answers `request`, among the agent's policies or a `trained` model's."""
    goal, basis = request.goal, request.basis()
    choice = make_choice(agent, policies, shares, basis, goal.discounted, note, plain=not trained)
    value = float(goal.value(shares @ policies.estimate(goal.discounted).mean))
    units = {name: choice.units.get(cvar.objective, "") for name, cvar in request.cvars.items()}
    return replace(
        choice,
        objectives=goal.objectives,
        costs=goal.costs,
        units={**choice.units} | {name: unit for name, unit in units.items() if unit},
        value=(-value if goal.minimise else value) + 0.0,
        advice="" if trained else _advice(agent, request, choice),
        carried=Carried.of(trained) if trained else None,
    )


def _advice(agent: "Agent", request: Request, choice: Choice) -> str:
    """Why a policy that is trained for the goal could beat the agent's own."""
    goal, table = request.goal, agent.measured.policies.at_gamma(agent.gamma)
    used = [goal.objectives[column] for column in (*goal.targets, *goal.columns)]
    if goal.discounted and agent.gamma < 1:
        return ""
    if added := [name for name in used if name in request.added]:
        return (
            f"The agent was not trained for {added[0]!r}, so a policy that keeps track of its "
            "episode's totals could do better. --train looks for one."
        )
    if goal.mix or table.totals is None or request.added:
        return ""
    # A dent lies under a chord of the front, so it can hold no more than a mixture earns.
    means, own = table.totals, choice.shares @ choice.policies.estimate(goal.discounted).mean
    means = np.vstack([means, own])
    shares = replace(goal, mix=True).solve(means, 0 * means)
    best = replace(goal, mix=False).solve(means, 0 * means)
    if shares is None or best is None:
        return ""
    values = goal.value(means)
    gap = goal.value(shares @ means) - goal.value(best @ means)
    if gap <= DENT * ranges(values[values > -np.inf, None])[0]:
        return ""
    return "A better policy may lie in a concave part of the front. --train looks for one."


def _no_totals(agent: "Agent", note: str) -> AnyprefError:
    if agent.measured.label == "predicted":
        cause = "it is predicted from a log, and the network predicts discounted returns alone"
    elif agent.measured.label == "estimated":
        cause = "the log's episodes neither end nor have one length"
    elif agent.measured.policies.totals is None:
        cause = "it was measured before runs stored totals"
    else:
        cause = "its episodes were cut short at the evaluation cap"
    instead = f", or bound returns discounted by γ {agent.gamma:g} with --discounted"
    return AnyprefError(
        f"Bounds are on an episode's totals, and this front has none: {cause}. Let `choose` play "
        f"in the environment (--env SOURCE){instead * (agent.gamma < 1)}. {note}".rstrip()
    )


def make_choice(
    agent: "Agent",
    policies: Policies,
    shares: np.ndarray,
    basis: dict[str, Any],
    discounted: bool,
    note: str = "",
    weights: np.ndarray | None = None,
    plain: bool = True,
) -> Choice:
    """`note` says why it isn't confirmed. With `plain`, it looks for weights that select the same
    policy, and tries `weights` if they are given.
    """
    used = policies[shares > 0]
    return Choice(
        agent=agent.fingerprint,
        objectives=agent.objectives,
        gamma=agent.gamma,
        label=agent.measured.label if note else "measured",
        confirmed=not note,
        note=note,
        basis=basis,
        weights=_weights_for(agent, used.policy(0), weights) if plain and len(used) == 1 else None,
        policies=used,
        shares=shares[shares > 0],
        discounted=discounted,
        costs=agent.spec.costs,
        units=agent.spec.units,
    )


def _weights_for(
    agent: "Agent", policy: Policy, guess: np.ndarray | None
) -> dict[str, float] | None:
    """The shortest plain weights that select `policy`, if any do."""
    table = agent.measured.front
    rows = np.flatnonzero((table.condition == policy.condition).all(axis=1))
    if agent.selection == "direct" or not len(rows) or len(table) == 1:
        guess = unscale(agent.model.weights_of(policy.condition), agent.model.scales)
    elif guess is None:
        spread = ranges(table.merits)
        leads = (table.merits[rows[0]] - np.delete(table.merits, rows[0], axis=0)) / spread
        guess = unscale(widest_lead(leads), spread)
    for digits in range(3, 13):
        short = [float(f"{weight:.{digits}g}") for weight in guess]
        if np.array_equal(np.float32(agent.select(short).condition), np.float32(policy.condition)):
            return dict(zip(agent.objectives, short, strict=True))
    return None
