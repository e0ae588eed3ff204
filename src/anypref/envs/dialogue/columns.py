"""Which columns of a table one searches by, and which one can ask about."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from anypref.envs.dialogue.domain import Domain
from anypref.envs.dialogue.table import Table
from anypref.errors import AnyprefError, TooLargeError, unknown
from anypref.spaces import fold_word

Columns: TypeAlias = str | Sequence[str]  # a text lists them with commas

MAX_SLOTS = 8  # goals are drawn from every subset of them
MAX_REQUESTS = 50
_FAMILIAR = re.compile(r"food|cuisine|area|price([ _-]?range)?")
_REPEATS = 3  # venues for each value, on average, in a column that looks like a category


def choose_columns(
    table: Table, search: Columns | None, requests: Columns | None, name_column: str | None
) -> Domain:
    if name_column is None and "name" not in map(fold_word, table):
        raise AnyprefError(
            "The table has no column 'name'. Give the one that names the venues with "
            f"name_column=. The columns are: {', '.join(table)}."
        )
    (name,) = _find(table, ["name" if name_column is None else name_column])
    rows = [i for i, cells in enumerate(zip(*table.values(), strict=True)) if any(cells)]
    if nameless := [number for number, i in enumerate(rows, 1) if not table[name][i]]:
        raise AnyprefError(
            f"Venue {nameless[0]} of the table has no {name!r}. Fill it in, or remove the row."
        )
    plain = {
        column: [cells[i] or "" for i in rows]
        for column, cells in table.items()
        if None not in cells
    }
    values = {
        column: {fold_word(cell) for cell in cells if cell} for column, cells in plain.items()
    }
    asked = None if requests is None else _find(table, requests)
    slots = _guess_slots(plain, values, name) if search is None else _find(table, search)
    if search is None and asked:  # unless it looks like a category, what is asked isn't searched
        slots = [
            slot for slot in slots if slot not in asked or _FAMILIAR.fullmatch(fold_word(slot))
        ]
    if not slots:
        raise AnyprefError(
            "The table has no column to search by. Name some with search_columns=A,B. "
            f"The columns are: {', '.join(table)}."
        )
    if name in slots:
        raise AnyprefError(f"{name!r} names the venues, so it can't be in search_columns too.")
    if empty := [slot for slot in slots if not values[slot]]:
        raise AnyprefError(f"The search column {empty[0]!r} is empty.")
    if asked is None:
        asked = sorted(
            (column for column in plain if _informs(column, plain[column])), key=fold_word
        )
    asked = [column for column in asked if column != name and column not in slots]
    for option, chosen, limit in (("search", slots, MAX_SLOTS), ("request", asked, MAX_REQUESTS)):
        if len(chosen) > limit:
            raise TooLargeError(
                f"There are {len(chosen)} {option} columns, and the limit is {limit}. "
                f"Name fewer with {option}_columns=A,B."
            )
    items = [*slots, name, *asked]
    venues = dict.fromkeys(zip(*(plain[item] for item in items), strict=True))  # each once
    return Domain.of(items, len(slots), list(venues))


def _find(table: Table, given: Columns) -> list[str]:
    """The table's own spellings of the columns, each once."""
    spelt = {fold_word(column): column for column in table}
    if isinstance(given, str):
        given = [given] if fold_word(given) in spelt else given.split(",")
    names = [str(name).strip() for name in (given if isinstance(given, Sequence) else [given])]
    for name in filter(None, names):
        if fold_word(name) not in spelt:
            raise unknown("column", name, table)
        if None in table[spelt[fold_word(name)]]:
            raise AnyprefError(f"The column {name!r} holds lists or objects. Give it plain values.")
    return list(dict.fromkeys(spelt[fold_word(name)] for name in names if name))


def _guess_slots(plain: dict[str, list[str]], values: dict[str, set[str]], name: str) -> list[str]:
    """Familiar names and well-filled columns whose values repeat, the most varied first."""

    def searchable(column: str) -> bool:
        filled, count = sum(map(bool, plain[column])), len(values[column])
        if _FAMILIAR.fullmatch(fold_word(column)):
            return count > 0
        return 2 * filled > len(plain[column]) and 2 <= count <= filled / _REPEATS

    slots = [column for column in plain if column != name and searchable(column)]
    return sorted(slots, key=lambda column: (-len(values[column]), fold_word(column)))


def _informs(column: str, cells: list[str]) -> bool:
    """Nobody asks for an id, or for what is the same everywhere."""
    return fold_word(column) != "id" and any(cells) and (len(cells) == 1 or len(set(cells)) > 1)
