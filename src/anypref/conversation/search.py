"""One person's search: the dialogue system's belief, and what that tracker doesn't keep.

The simulated user never rules a value out for good, so its tracker has no place for "not Thai".
"""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from anypref.envs.dialogue import tracker
from anypref.envs.dialogue.acts import Replies, Says, SystemAct, hear_plainly
from anypref.envs.dialogue.domain import ANY, UNSAID, Domain
from anypref.envs.dialogue.system import Move, System
from anypref.envs.precision import jit


@lru_cache(maxsize=8)
def _compiled(domain: Domain, hang_up: bool, grounded: bool) -> tuple[Any, ...]:
    system = System(domain, hang_up, grounded)
    return jit(system.hear), jit(system.observe), jit(system.speak), jit(system.note)


class Search:
    def __init__(self, system: System) -> None:
        self.system, self.domain = system, system.domain
        compiled = _compiled(self.domain, system.hang_up, system.grounded)
        self._hear, self._observe, self._speak, self._note = compiled
        self.belief = system.start()
        self.refused: list[tuple[str, str]] = []
        self.backups: list[tuple[str, str]] = []  # to try where a first choice finds nothing
        self.shunned: set[int] = set()  # venues refused by name
        self.confirmed: set[tuple[str, str | None]] = set()
        self.changed: set[str] = set()  # the slots of the latest change of mind
        self.shown: list[int] = []  # venues, the latest last

    @property
    def wanted(self) -> dict[str, str | None]:
        """The believed values, None being "don't care". Typed values are believed outright."""
        domain, rows = self.domain, self.belief.values
        return {
            slot: (None, *values)[row.argmax()]
            for slot, values, row in zip(domain.slots, domain.values, rows, strict=False)
            if row.any()
        }

    @property
    def pending(self) -> list[str]:
        return [self.domain.items[i] for i in np.flatnonzero(self.belief.requests)]

    @property
    def venue(self) -> int | None:
        return None if self.belief.venue == UNSAID else int(self.belief.venue)

    def row(self, venue: int) -> dict[str, str]:
        return dict(zip(self.domain.items, self.domain.venues[venue], strict=True))

    def spelt(self, venue: int) -> dict[str, str]:
        """Its search values as the domain spells them, which its own row may not."""
        coded = zip(self.domain.slots, self.domain.values, self.domain.codes[venue], strict=True)
        return {slot: values[code] for slot, values, code in coded if code >= 0}

    def having(self, values: Mapping[str, str | None]) -> np.ndarray:
        """bool [V]: the venues with these values. None matches any."""
        found = np.ones(len(self.domain.venues), bool)
        for slot, code in self._codes(values).items():
            found &= (code == ANY) | (self.domain.codes[:, slot] == code)
        return found

    def matches(self, changes: Mapping[str, str | None] | None = None) -> np.ndarray:
        """bool [V]: the venues that suit, or would with `changes`."""
        found = self.having(self.wanted | {**(changes or {})})
        for slot, value in self.refused:
            if slot not in (changes or {}):
                found &= ~self.having({slot: value})
        found[list(self.shunned)] = False
        return found

    def options(self, slot: str, changes: Mapping[str, str | None] | None = None) -> list[str]:
        """The slot's values that fit the other wishes, or else all served, the commonest first."""
        index = self.domain.slots.index(slot)
        fitting = self.matches({**(changes or {}), slot: None})
        codes = self.domain.codes[fitting if fitting.any() else slice(None), index]
        values = [self.domain.values[index][c] for c, _ in Counter(codes[codes >= 0]).most_common()]
        return [value for value in values if (slot, value) not in self.refused]

    def hear(
        self,
        kind: Says,
        values: Mapping[str, str | None],
        requests: list[str],
        denied: Mapping[str, str | None],
        venue: int | None,
    ) -> None:
        wanted = self.wanted
        if new := {slot for slot, value in values.items() if value not in (None, wanted.get(slot))}:
            self.changed = {slot for slot in new if slot in wanted or self.venue is not None}
        codes = self._codes(values) | ({} if venue is None else {self.domain.name_item: venue})
        items = map(self.domain.items.index, requests)
        heard = hear_plainly(self.domain, kind, codes, items, self._codes(denied))
        self.belief = jax.device_get(self._hear(self.belief, heard))
        # "Not that place" resumes the search, though it states no value.
        if kind == Says.INFORM and self.venue is not None:
            method = np.eye(len(tracker.Method), dtype=np.float32)[tracker.Method.CONSTRAINTS]
            self.belief = self.belief._replace(method=method)

    def observe(self) -> tuple[np.ndarray, np.ndarray]:
        """The policy's observation, and the task's mask."""
        return jax.device_get(self._observe(self.belief))

    def worthwhile(self, kind: Says) -> np.ndarray:
        """bool [A]: the actions that a person could make sense of after saying this.

        A policy that was trained with recognition errors may ask again for what was just typed.
        """
        action, slots = self.system.action, self.domain.slots
        due = {
            Says.GOODBYE: Move.GOODBYE,
            Says.ALTERNATIVES: Move.ALTERNATIVE,
            Says.REQUEST: Move.ANSWER,
            Says.THANKS: Move.MORE,
        }.get(kind, Move.OFFER)
        allowed = np.zeros(len(self.system.action_names), bool)
        allowed[[action(due), action(Move.GOODBYE)]] = True
        if due == Move.OFFER:
            wanted = self.wanted
            codes = self.domain.codes[self.having(wanted)]
            for index, slot in enumerate(slots):
                allowed[action(Move.REQUEST) + index] = (codes[:, index] != codes[:1, index]).any()
                allowed[action(Move.REQUEST) + index] &= slot not in wanted
                # "Anything but Thai" is believed as "don't care", which is nothing to confirm.
                if slot in wanted and (wanted[slot] or slot not in dict(self.refused)):
                    settled = (slot, wanted[slot]) in self.confirmed
                    allowed[action(Move.CONFIRM) + index] = not settled
        return allowed

    def speak(self, action: int) -> SystemAct:
        """Carry the action out, past refused venues, and answer open questions with any offer."""
        system, belief, suits = self.system, self.belief, self.matches()
        other = system.action(Move.ALTERNATIVE)
        passed = ~suits | (belief.offered & (action == other))
        if action == system.action(Move.OFFER) and (self.venue is None or not suits[self.venue]):
            action = other
        act = jax.device_get(self._speak(belief._replace(offered=passed), action)[1])
        if act.kind == Replies.NO_OTHER and not suits.any():
            act = act._replace(kind=np.int32(Replies.NO_MATCH))
        if act.venue != UNSAID:
            act = act._replace(items=act.items | (belief.requests > 0))
            self.shown.append(int(act.venue))
            self.confirmed |= {*self.wanted.items()}  # a person corrects an offer unprompted
        # A name would otherwise stay the subject of every later question.
        values = belief.values.copy()
        values[-1] = 0
        belief = belief._replace(values=values, wants_other=np.False_)
        self.belief = jax.device_get(self._note(belief, act))
        return act

    def _codes(self, values: Mapping[str, str | None]) -> dict[int, int]:
        indices = {self.domain.slots.index(slot): value for slot, value in values.items()}
        return {i: ANY if v is None else self.domain.values[i].index(v) for i, v in indices.items()}
