"""The belief tracker: what the system makes of all that it has heard and said."""

from enum import IntEnum
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from anypref.envs.dialogue.acts import Heard, Replies, Says, SystemAct
from anypref.envs.dialogue.arrays import first_of
from anypref.envs.dialogue.domain import ANY, UNSAID, Domain
from anypref.envs.dialogue.manners import Grounding
from anypref.spaces import Array


class Method(IntEnum):
    """How the user is looking for a venue."""

    NONE = 0
    CONSTRAINTS = 1
    NAME = 2
    FINISHED = 3
    ALTERNATIVES = 4
    RESTART = 5


class Discourse(IntEnum):
    OKAY = 0
    HELLO = 1
    NONE = 2
    REPEAT = 3
    SILENCE = 4
    THANKS = 5


_DISCOURSE = np.array([Discourse.__members__.get(kind.name, Discourse.NONE) for kind in Says])


class Belief(NamedTuple):
    # [S + 1, W]: for each search slot and the name, the probability of "don't care" and then of
    # each value, so a code's column is code + 1. What a row lacks of 1 is "unknown".
    values: Array
    method: Array  # [6]
    discourse: Array  # [6]
    requests: Array  # [I]
    wants_other: Array  # an alternative was asked for and not yet served
    venue: Array  # the last one named, or UNSAID
    offered: Array  # bool [V]: named since a search last found nothing
    last: SystemAct
    grounding: Grounding | None = None  # where coherence or clarity is an objective


def start(domain: Domain) -> Belief:
    """The belief after the system's greeting."""
    nothing, nowhere = np.int32(UNSAID), np.zeros(len(domain.venues), bool)
    greeting = SystemAct(
        kind=np.int32(Replies.HELLO),
        slot=nothing,
        values=np.full(len(domain.slots), nothing),
        other=nothing,
        venue=nothing,
        items=np.zeros(len(domain.items), bool),
        listed=nowhere,
    )
    return Belief(
        values=np.zeros((len(domain.counts), domain.counts.max() + 1), np.float32),
        method=np.eye(len(Method), dtype=np.float32)[Method.NONE],
        discourse=np.eye(len(Discourse), dtype=np.float32)[Discourse.NONE],
        requests=np.zeros(len(domain.items), np.float32),
        wants_other=np.False_,
        venue=nothing,
        offered=nowhere,
        last=greeting,
    )


def hear(belief: Belief, heard: Heard) -> Belief:
    """The focus rule: new evidence displaces as much of the old belief."""
    acts, last = heard.acts, belief.last

    def weigh(flags: Array) -> Array:
        return (flags.T * heard.confidences).sum(-1).T

    def focus(old: Array, evidence: Array) -> Array:
        return evidence + jnp.maximum(1 - evidence.sum(-1, keepdims=True), 0) * old

    codes = np.arange(belief.values.shape[1]) + ANY
    agreed = (acts.kind == Says.AFFIRM)[:, None] & (last.kind == Replies.CONFIRM)
    said = acts.values != UNSAID
    values = jnp.where(agreed & ~said, jnp.append(last.values, UNSAID), acts.values)
    kept = belief.values * (1 - weigh(acts.denied[..., None] == codes))

    question = ((acts.kind == Says.REQUEST) | (acts.kind == Says.CONFIRM)) & acts.requests.any(1)
    methods = first_of(
        (acts.kind == Says.ALTERNATIVES, Method.ALTERNATIVES),
        (acts.kind == Says.GOODBYE, Method.FINISHED),
        (said[:, -1], Method.NAME),
        ((said | (acts.denied != UNSAID)).any(1), Method.CONSTRAINTS),
        (question & (belief.venue != UNSAID), Method.NAME),
        otherwise=UNSAID,
    )
    method = focus(belief.method, weigh(methods[:, None] == np.arange(len(Method))))
    discourse = weigh(jnp.asarray(_DISCOURSE)[acts.kind][:, None] == np.arange(len(Discourse)))
    polite = (discourse[Discourse.THANKS] > 0.5) | (discourse[Discourse.OKAY] > 0.5)
    return belief._replace(
        values=focus(kept, weigh(values[..., None] == codes)),
        method=method,
        discourse=discourse,
        requests=jnp.minimum(belief.requests + weigh(acts.requests), 1),
        wants_other=belief.wants_other | ((method[Method.ALTERNATIVES] > 0.5) & ~polite),
    )


def found_nothing(act: SystemAct) -> Array:
    return (act.kind == Replies.NO_MATCH) | (act.kind == Replies.NO_OTHER)


def note(belief: Belief, act: SystemAct) -> Belief:
    """Remember what the system has just said."""
    named = np.arange(len(belief.offered)) == act.venue
    return belief._replace(
        requests=jnp.where(act.items, 0, belief.requests),
        venue=jnp.where(act.venue == UNSAID, belief.venue, act.venue),
        offered=(belief.offered | named) & ~found_nothing(act),
        last=act,
    )
