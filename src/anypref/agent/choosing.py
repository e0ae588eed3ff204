"""Make a Choice from an agent's policies."""

from typing import TYPE_CHECKING, Any

import numpy as np

from anypref.agent.choice import Choice
from anypref.agent.model import Policy
from anypref.agent.selection import Policies
from anypref.front.dominance import widest_lead
from anypref.front.goal import Goal
from anypref.front.metrics import ranges
from anypref.front.weights import unscale

if TYPE_CHECKING:
    from anypref.agent.agent import Agent


def choose_from_table(agent: "Agent", goal: Goal, note: str) -> Choice:
    """With no fresh episodes to be had, a policy's whole interval must meet the bounds."""
    table = agent.measured.policies
    shares = goal.solve(table.returns, table.margins())
    if shares is None:
        raise goal.refusal(table.returns, table.margins(), agent.measured.label)
    return make_choice(agent, table, shares, goal.to_dict(), note)


def make_choice(
    agent: "Agent",
    policies: Policies,
    shares: np.ndarray,
    basis: dict[str, Any],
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
    )


def _weights_for(
    agent: "Agent", policy: Policy, guess: np.ndarray | None
) -> dict[str, float] | None:
    """The shortest plain weights that select `policy`, if any do."""
    table = agent.measured.policies
    rows = np.flatnonzero((table.condition == policy.condition).all(axis=1))
    if agent.selection == "direct" or not len(rows) or len(table) == 1:
        guess = unscale(agent.model.weights_of(policy.condition), agent.model.scales)
    elif guess is None:
        spread = ranges(table.returns)
        leads = (table.returns[rows[0]] - np.delete(table.returns, rows[0], axis=0)) / spread
        guess = unscale(widest_lead(leads), spread)
    for digits in range(3, 13):
        short = [float(f"{weight:.{digits}g}") for weight in guess]
        if np.array_equal(np.float32(agent.select(short).condition), np.float32(policy.condition)):
            return dict(zip(agent.objectives, short, strict=True))
    return None
