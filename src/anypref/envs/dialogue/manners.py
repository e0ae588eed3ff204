"""Coherence and clarity: how the system's replies read to the user, whatever they achieve."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from anypref.envs.dialogue.acts import Replies, Says, SystemAct, UserAct
from anypref.envs.dialogue.domain import UNSAID
from anypref.spaces import Array


class Grounding(NamedTuple):
    """What the system has said about each search slot [S]."""

    asked: Array  # bool
    read_back: Array  # the value that it last confirmed, or UNSAID
    used: Array  # bool: whether it has searched with a value

    @classmethod
    def start(cls, slots: int) -> "Grounding":
        return cls(np.zeros(slots, bool), np.full(slots, UNSAID, np.int32), np.zeros(slots, bool))

    def after(self, act: SystemAct, believed: Array) -> "Grounding":
        """`believed` [S] holds the values that a search would use, or UNSAID."""
        this = np.arange(len(self.asked)) == act.slot
        return Grounding(
            self.asked | (this & _asks(act)),
            jnp.where(this & (act.kind == Replies.CONFIRM), act.values, self.read_back),
            self.used | (_searches(act) & (believed != UNSAID)),
        )

    def known(self, believed: Array) -> Array:
        """The slots [S] for which the user has heard what the system believes."""
        return (believed != UNSAID) & (believed == self.read_back)

    def observed(self, believed: Array) -> Array:
        return jnp.concatenate([self.asked, self.known(believed), self.used])


def clarity(grounding: Grounding, believed: Array, act: SystemAct) -> Array:
    """1 for each slot that a search uses for the first time, if its value was read back before."""
    return (_searches(act) & grounding.known(believed) & ~grounding.used).sum()


def coherence(stated: Array, said: UserAct, act: SystemAct) -> Array:
    """−1 for asking for a slot that the user has `stated` [S], and −1 for ignoring a question."""
    asks_again = _asks(act) & stated[act.slot]
    unanswered = (said.requests & ~act.items).any()
    no_other = (said.kind == Says.ALTERNATIVES) & ~_searches(act)
    return -1.0 * asks_again - 1.0 * (unanswered | no_other)


def _asks(act: SystemAct) -> Array:
    return (act.kind == Replies.REQUEST) | (act.kind == Replies.SELECT)


def _searches(act: SystemAct) -> Array:
    kinds = np.array([Replies.OFFER, Replies.NO_MATCH, Replies.NO_OTHER])
    return (act.kind == kinds).any()
