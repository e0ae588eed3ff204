"""The venues, and the values that one can search them by. Plain Python and NumPy.

Items are what a user can ask about: the search slots, then the name, then the rest. A search
slot's value is coded as its place in `values[slot]`, and a name as its venue's row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anypref.envs.dialogue.cuisines import unserved
from anypref.spaces import fold_word

ANY = -1  # "don't care"
UNSAID = -2  # no value, or no venue
BLANK = -3  # the table has no value here
SPARE_NAMES = 3  # names of no venue, which the system can hear by mistake


@dataclass(frozen=True)
class Domain:
    items: tuple[str, ...]
    values: tuple[tuple[str, ...], ...]  # of each search slot, served or not, as first spelt
    venues: tuple[tuple[str, ...], ...]  # each venue's text for each item; "" is not available

    @classmethod
    def of(cls, items: Sequence[str], slots: int, venues: Sequence[Sequence[str]]) -> "Domain":
        """The domain whose first `slots` items are search slots, with the venues' values."""
        values = []
        for slot in range(slots):
            spelt = {fold_word(row[slot]): row[slot] for row in reversed(venues) if row[slot]}
            spelt |= {name: name for name in unserved(set(spelt))}
            values.append(tuple(spelt[key] for key in sorted(spelt)))
        return cls(tuple(items), tuple(values), tuple(map(tuple, venues)))

    @property
    def slots(self) -> tuple[str, ...]:
        """The search slots."""
        return self.items[: len(self.values)]

    @property
    def name_item(self) -> int:
        """The name's place in `items`, which is also the number of search slots."""
        return len(self.values)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each venue's name. Branches of a chain may share one."""
        return tuple(row[self.name_item] for row in self.venues)

    @cached_property
    def counts(self) -> np.ndarray:
        """[S + 1]: how many values each search slot has, and then the name."""
        return np.array([*map(len, self.values), len(self.venues) + SPARE_NAMES], np.int32)

    @cached_property
    def codes(self) -> np.ndarray:
        """[V, S]: each venue's value for each search slot, or BLANK."""
        known = [{fold_word(value): i for i, value in enumerate(values)} for values in self.values]
        return np.array(
            [
                [of.get(fold_word(row[s]), BLANK) for s, of in enumerate(known)]
                for row in self.venues
            ],
            np.int32,
        )
