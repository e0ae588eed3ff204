"""Make a Choice from an agent's policies."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from anypref.agent.choice import Choice
from anypref.agent.model import Policy
from anypref.agent.selection import CAUTION, Policies
from anypref.errors import AnyprefError
from anypref.front.dominance import widest_lead
from anypref.front.goal import Goal
from anypref.front.intervals import TAIL
from anypref.front.metrics import ranges
from anypref.front.weights import unscale

if TYPE_CHECKING:
    from anypref.agent.agent import Agent

UNPLAYED = "It was picked from the front alone."


def choose_from_table(agent: "Agent", goal: Goal, note: str) -> Choice:
    """With no fresh episodes to be had, a policy's whole interval must meet the bounds."""
    table = agent.measured.policies.at_gamma(agent.gamma)
    if not (goal.discounted or table.played_out.any() or len(goal.limits)):
        goal = replace(goal, discounted=True)  # with no bounds, no promise changes its meaning
    elif not goal.discounted or (agent.gamma == 1 and len(goal.limits)):
        if not table.played_out.any():
            raise _no_totals(agent, "" if note == UNPLAYED else note)
        table = table[table.played_out]
    if agent.measured.label == "estimated":
        table = table.simultaneous()
    estimate = table.estimate(goal.discounted)
    # An estimate that the log can't vouch for would win by its error.
    merit = None if table.bias is None else estimate.interval(CAUTION)[0]
    shares = goal.solve(estimate.mean, doubt := estimate.margins(), merit)
    if shares is None:
        raise goal.refusal(estimate.mean, doubt, agent.measured.label, TAIL)
    return make_choice(agent, table, shares, goal.to_dict(), goal.discounted, note)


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
) -> Choice:
    """`note` says why it was not confirmed, and `weights` are the first plain ones to try."""
    used = policies[shares > 0]
    return Choice(
        agent=agent.fingerprint,
        objectives=agent.objectives,
        gamma=agent.gamma,
        label=agent.measured.label if note else "measured",
        confirmed=not note,
        note=note,
        basis=basis,
        weights=_weights_for(agent, used.policy(0), weights) if len(used) == 1 else None,
        policies=used,
        shares=shares[shares > 0],
        discounted=discounted,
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
