"""The simulated user's turn: judge the system's act, update the goal, and reply."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from anypref.envs.dialogue.acts import Replies, Says, SystemAct, UserAct
from anypref.envs.dialogue.arrays import first_of, pick
from anypref.envs.dialogue.domain import ANY, UNSAID, Domain
from anypref.envs.dialogue.habits import Dice
from anypref.envs.dialogue.user import PATIENCE, User
from anypref.spaces import Array

_NEXT = -1  # in place of a kind of act: the next pending statement, or else goodbye
_CHATTY = np.array([Says.HELLO, Says.INFORM, Says.AFFIRM, Says.NEGATE])


class Verdict(NamedTuple):
    """What the user made of an act. The first that holds decides the reply."""

    leaves: Array
    checks: Array  # asks whether the venue meets a constraint
    wrong: Array  # bool [S]: conflicts with the goal
    declines: Array  # wants another venue
    announced: Array  # bool [S]: for this new constraint
    holds: Array  # takes the venue


def react(
    domain: Domain, user: User, act: SystemAct, repeated: Array, dice: Dice
) -> tuple[User, UserAct]:
    user, verdict = _judge(domain, user, act, repeated, dice)
    return _reply(user, act, verdict, dice)


def _judge(
    domain: Domain, user: User, act: SystemAct, repeated: Array, dice: Dice
) -> tuple[User, Verdict]:
    does, name = dice.does, domain.name_item
    no_match, no_other = act.kind == Replies.NO_MATCH, act.kind == Replies.NO_OTHER
    named, stated = act.venue != UNSAID, act.values != UNSAID
    this_venue = np.arange(len(user.rejected)) == act.venue

    # A venue or a guess may be more specific than the goal. A failed search may not.
    fussy = (user.goal != ANY) | no_match | no_other
    wrong = stated & (act.values != user.goal) & fussy & (act.kind != Replies.SELECT)
    corrects, refuses = wrong.any(), (user.rejected & this_venue).any()
    patience = user.patience - (repeated | (act.kind == Replies.NULL))
    gives_up = (corrects | refuses) & (dice.leave < (1 - patience / PATIENCE) ** 2)
    leaves = (patience < 1) | gives_up
    listens = ~leaves & ~corrects & ~refuses

    # An offer passes these stages in order, and any of them may end the reaction.
    unsure = ((user.goal != ANY) & ~stated).any()
    checks = named & listens & unsure & (dice.check >= (1 - dice.check_odds) ** (1 + stated.sum()))
    wavers = named & listens & ~checks & ~user.reconsidered
    rejects = wavers & does.rejects
    changes = (wavers & ~rejects & does.changes) | (no_match & listens)
    records = named & listens & ~rejects & ~changes

    changed = pick(stated | ~stated.any(), dice.slot) & changes
    value = _new_value(domain, user, changed, dice)
    hides = changes & ~does.announces & ~no_match
    settles = no_other & listens
    goal = first_of((changed, value), (settles & ~stated, ANY), otherwise=user.goal)
    fresh = act.listed & ~user.rejected
    choice = pick(jnp.where(fresh.any(), fresh, act.listed), dice.venue).argmax()
    still_rejected = user.rejected & ~changes & ~(settles & ~fresh.any())
    # What was told before a check is wanted of any later venue too.
    wanted = user.wanted | (act.items & checks) | _as_items(changed & hides & (value != ANY), user)

    # Any correction, of a guess or a failed search too, voids what the user had been told.
    forgets = (corrects & ~leaves) | (named & ((act.venue != user.venue) | corrects | refuses))
    chosen = settles & (np.arange(len(wanted)) == name)
    user = user._replace(
        goal=goal,
        wanted=wanted,
        answered=(user.answered & ~forgets) | (act.items & records) | chosen,
        venue=first_of(
            (records, act.venue), (settles, choice), (forgets, UNSAID), otherwise=user.venue
        ),
        rejected=still_rejected | (this_venue & (rejects | (hides & (value == ANY)))),
        used=user.used | (goal[:, None] == np.arange(user.used.shape[1])),
        patience=patience,
        reconsidered=user.reconsidered | wavers,
    )
    return user, Verdict(
        leaves=leaves,
        checks=checks | (corrects & unsure & does.overlooks),
        wrong=wrong,
        declines=refuses | rejects | changes,
        announced=changed & ~hides,
        holds=records | settles,
    )


def _new_value(domain: Domain, user: User, slot: Array, dice: Dice) -> Array:
    """ANY, or a value that the goal never had, which no venue need have."""
    exists = np.arange(user.used.shape[1]) < domain.counts[:-1, None]
    unused = (exists & ~user.used & slot[:, None]).any(0)
    return jnp.where(dice.does.relaxes | ~unused.any(), ANY, pick(unused, dice.value).argmax())


def _reply(user: User, act: SystemAct, verdict: Verdict, dice: Dice) -> tuple[User, UserAct]:
    does, holds, slots = dice.does, verdict.holds, np.arange(len(user.goal))
    asked, more = act.kind == Replies.REQUEST, act.kind == Replies.MORE
    missing, waiting = user.wanted & ~user.answered, user.pending.any()
    corrects, idle = verdict.wrong.any(), more & ~waiting
    kind = first_of(
        (verdict.leaves, Says.GOODBYE),
        (verdict.checks, Says.CONFIRM),
        (corrects & does.negates, Says.NEGATE),
        (corrects & does.denies, Says.DENY),
        (corrects, Says.INFORM),
        (verdict.declines, Says.ALTERNATIVES),
        (holds & does.thanks, Says.THANKS),
        (holds & does.okays, Says.OKAY),
        (holds & waiting & does.states_first, _NEXT),
        ((holds | asked | idle) & (user.venue != UNSAID) & missing.any(), Says.REQUEST),
        (asked | (act.kind == Replies.SELECT), Says.INFORM),
        (act.kind == Replies.CONFIRM, Says.AFFIRM),
        ((act.kind == Replies.HELLO) & does.greets, Says.HELLO),
        (idle & ~missing.any(), jnp.where(does.declines_more, Says.NEGATE, Says.GOODBYE)),
        (idle, jnp.where(does.wants_more, Says.AFFIRM, Says.INFORM)),
        otherwise=_NEXT,
    )
    asks, checks = kind == Says.REQUEST, kind == Says.CONFIRM
    corrects &= ~verdict.leaves & ~checks
    answers = (kind == Says.INFORM) & ((slots == act.slot) | (idle & (user.goal != ANY)))
    fix = slots == verdict.wrong.argmax()
    states = jnp.append(jnp.where(corrects, fix, answers | verdict.announced), False)
    names = asks & (asked | (act.kind == Replies.NO_OTHER) | does.names_venue)
    omitted = _as_items((user.goal != ANY) & (act.values == UNSAID), user)
    requests = pick(jnp.where(checks, omitted, missing & asks), dice.item)
    requests |= missing & asks & holds & dice.further

    sure = (kind == _NEXT) | ((kind == Says.AFFIRM) & does.adds_to_yes)
    kind = jnp.where(kind == _NEXT, jnp.where(waiting, Says.INFORM, Says.GOODBYE), kind)
    count = (kind == _CHATTY).any() * (sure + dice.run * ~more)
    pending = user.pending & ~states & ~jnp.append(requests[: len(slots)] & checks, False)
    volunteered = pending & ((pending & (user.order < user.order[:, None])).sum(1) < count)
    spoken = jnp.append((states | volunteered)[:-1], names)
    values = jnp.where(spoken, jnp.append(user.goal, user.venue), UNSAID)
    said = UserAct(kind, values, requests, np.full(len(values), UNSAID, np.int32))
    return user._replace(pending=pending & ~volunteered), said


def _as_items(slots: Array, user: User) -> Array:
    return jnp.pad(slots, (0, len(user.wanted) - len(slots)))
