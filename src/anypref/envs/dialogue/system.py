"""The system's side of a dialogue, for a simulated user or a real one.

A policy picks a summary action, such as "offer". This says when each is allowed and fills it in.
"""

from enum import IntEnum

import jax.numpy as jnp
import numpy as np

from anypref.envs.dialogue import tracker
from anypref.envs.dialogue.acts import Heard, Replies, SystemAct
from anypref.envs.dialogue.arrays import either, first_of, pick
from anypref.envs.dialogue.domain import ANY, UNSAID, Domain
from anypref.envs.dialogue.manners import Grounding
from anypref.envs.dialogue.summary import Summary, observe, summarise
from anypref.envs.dialogue.tracker import Belief, Method
from anypref.envs.protocol import Observation
from anypref.spaces import Array


class Move(IntEnum):
    """The kinds of summary action. The first three have one action for each search slot."""

    REQUEST = 0
    CONFIRM = 1
    SELECT = 2
    OFFER = 3
    ANSWER = 4
    ALTERNATIVE = 5
    MORE = 6
    GOODBYE = 7
    REPEAT = 8
    RESTART = 9


class System:
    """Each turn is `hear`, `observe`, then `speak`. All are pure, and faster under `jax.jit`."""

    def __init__(self, domain: Domain, hang_up: bool = False, grounded: bool = False) -> None:
        """If `grounded`, it also observes what it has asked, read back and searched with."""
        self.domain, self.hang_up, self.grounded = domain, hang_up, grounded
        slots = range(len(domain.slots))
        actions = [(m, s) for m in Move for s in (slots if m < Move.OFFER else [UNSAID])]
        self._actions = np.array(actions, np.int32)
        self.action_names = tuple(
            move.name.lower() + ("" if slot == UNSAID else f" {domain.slots[slot]}")
            for move, slot in actions
        )

    def action(self, move: Move) -> int:
        """The number of the action. Add the slot's number for a request, confirm or select."""
        return int((self._actions[:, 0] == move).argmax())

    def start(self) -> Belief:
        grounding = Grounding.start(len(self.domain.slots)) if self.grounded else None
        return tracker.start(self.domain)._replace(grounding=grounding)

    def believed(self, belief: Belief) -> Array:
        """The value [S] that a search would use for each slot, or UNSAID."""
        return summarise(self.domain, belief).accepted[:-1]

    def note(self, belief: Belief, act: SystemAct) -> Belief:
        """Remember what it has just said."""
        if belief.grounding is not None:
            belief = belief._replace(grounding=belief.grounding.after(act, self.believed(belief)))
        return tracker.note(belief, act)

    def hear(self, belief: Belief, heard: Heard) -> Belief:
        return tracker.hear(belief, heard)

    def observe(self, belief: Belief) -> Observation:
        """What the policy sees, and the actions that it may take."""
        summary = summarise(self.domain, belief)
        candidates = (belief.values[:-1] > 0).sum(1)
        method, offered = belief.method, belief.venue != UNSAID
        searching = method[Method.NONE] + method[Method.CONSTRAINTS] > 0.5
        whole = [
            searching & ~summary.separable,
            (method[Method.NAME] > 0.5) & (self._subject(belief, summary) != UNSAID),
            belief.wants_other & offered,
            offered,
            (method[Method.FINISHED] > 0.5) | self.hang_up,
            False,
            False,
        ]
        mask = jnp.concatenate(
            [candidates >= 0, candidates >= 1, candidates >= 2, jnp.array(whole)]
        )
        return Observation(observe(self.domain, belief, summary), mask)

    def speak(self, belief: Belief, action: Array, draw: Array = 0.0) -> tuple[Belief, SystemAct]:
        """Carry out any action, allowed or not.

        `draw`, in [0, 1), picks the item for an answer when nothing was asked.
        """
        move, slot = jnp.asarray(self._actions)[action]
        act = self._fill(belief, move, slot, draw)
        act = either(move == Move.REPEAT, belief.last, act)
        belief = belief._replace(wants_other=belief.wants_other & (move != Move.ALTERNATIVE))
        belief = self.note(belief, act)
        anew = self.start()._replace(grounding=belief.grounding)
        return either(move == Move.RESTART, anew, belief), act

    def _subject(self, belief: Belief, summary: Summary) -> Array:
        """The venue that a question is about: the name heard, else the last offer."""
        name = summary.accepted[-1]
        return jnp.where(name >= 0, name, belief.venue)

    def _fill(self, belief: Belief, move: Array, slot: Array, draw: Array) -> SystemAct:
        domain, slots = self.domain, self.domain.name_item
        summary = summarise(domain, belief)
        accepted, matches = summary.accepted[:slots], summary.matches

        fresh = matches & ~(belief.offered & (move == Move.ALTERNATIVE))
        again = (move == Move.OFFER) & (belief.venue != UNSAID) & matches[belief.venue]
        subject = self._subject(belief, summary)
        answering = move == Move.ANSWER
        searching = (move == Move.OFFER) | (move == Move.ALTERNATIVE)

        row, top = jnp.asarray(belief.values)[slot], summary.top[slot]
        others = jnp.where(np.arange(len(row)) + ANY == top, 0, row)
        kind = first_of(
            (move == Move.REQUEST, Replies.REQUEST),
            ((move == Move.CONFIRM) & (row.max() > 0), Replies.CONFIRM),
            ((move == Move.SELECT) & (others.max() > 0), Replies.SELECT),
            (searching & fresh.any(), Replies.OFFER),
            (searching & matches.any(), Replies.NO_OTHER),
            (searching | (answering & (subject >= len(domain.venues))), Replies.NO_MATCH),
            (answering & (subject != UNSAID), Replies.ANSWER),
            (move == Move.MORE, Replies.MORE),
            (move == Move.GOODBYE, Replies.GOODBYE),
            (move == Move.RESTART, Replies.HELLO),
            otherwise=Replies.NULL,
        )
        venue = first_of(
            (kind == Replies.ANSWER, subject),
            (kind == Replies.OFFER, jnp.where(again, belief.venue, fresh.argmax())),
            otherwise=UNSAID,
        )

        places = np.arange(len(domain.items))
        asked = belief.requests > 0.5
        asked = jnp.where(asked.any(), asked, pick(places != slots, draw))
        known = jnp.pad(accepted != UNSAID, (0, len(places) - slots))
        items = (jnp.where(answering, asked, known) | (places == slots)) & (venue != UNSAID)
        checking = (kind == Replies.CONFIRM) | (kind == Replies.SELECT)
        quoting = searching & (kind != Replies.OFFER)
        return SystemAct(
            kind=kind,
            slot=jnp.where(kind == Replies.NULL, UNSAID, slot),
            values=first_of(
                (items[:slots], jnp.asarray(domain.codes)[venue]),
                (checking & (places[:slots] == slot), top),
                (quoting & (accepted != ANY), accepted),
                otherwise=UNSAID,
            ),
            other=jnp.where(kind == Replies.SELECT, others.argmax() + ANY, UNSAID),
            venue=venue,
            items=items,
            listed=matches & (kind == Replies.NO_OTHER),
        )
