"""The cells of a log as numbers: words numbered, empty cells marked, and bad ones refused."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from anypref.errors import AnyprefError, TooLargeError
from anypref.logs.columns import Columns, mask_number, mask_word
from anypref.logs.table import EMPTY, Data, Kind, Table
from anypref.spaces import fold_word
from anypref.store.tables import NO_NUMBER, NO_VALUE

MAX_WORDS = 10_000  # in one column

# What must not pass for a word: 1,234, $5, 20 °C, (3), a date, a time or a list.
_NUMBER_LIKE = re.compile(
    r"([^\w\s]|[A-Z]{3} ){0,2} ?\d[\d.,'’\s]*([eE][+-]?\d+)?(\s\D{1,12}|\D{0,4})"
    r"|\d+[-/.]\w+[-/.]\d+.*|\d+:\d\d.*|[\[{].*[\]}]|[+-]?inf(inity)?",
    re.S,
)
_AS_WORDS = "If its cells are all categories, say so with --set log.words=NAME."


@dataclass
class Cells:
    data: Data  # an empty cell holds one of its column's other values
    empty: Data = field(default_factory=dict)  # bool, for the columns that have empty cells
    words: dict[int, tuple[str, ...]] = field(default_factory=dict)  # what 0, 1, ... stand for

    def any_empty(self, columns: Iterable[int]) -> np.ndarray:
        found = np.zeros(len(next(iter(self.data.values()))), bool)
        for column in self.empty.keys() & set(columns):
            found |= self.empty[column]
        return found


def column_kinds(table: Table, columns: Columns) -> dict[int, Kind]:
    observed = [*columns.observations, *columns.next_observations]
    roles: list[tuple[Kind, Sequence[int]]] = [
        ("double", [*columns.action, *columns.probability]),
        ("label", [*columns.episode, *columns.units]),
        ("double", columns.step),
        ("float", [*observed, *columns.rewards]),
        ("image", [column for column in observed if table.names[column].image]),
        ("flag", [*columns.flags, *columns.mask, *columns.next_mask]),
    ]
    return {column: kind for kind, members in roles for column in members}


def read_cells(table: Table, columns: Columns) -> Cells:
    """Steps and probabilities are left unchecked: `read_clock` and `read_probabilities` do it."""
    kinds = column_kinds(table, columns)
    cells = Cells(table.read(kinds))
    _number_words(table, columns, cells)
    observed = {*columns.observations, *columns.next_observations, *columns.action}
    raw = {*columns.step, *columns.probability} - observed - {*columns.rewards}
    faults = []
    for column, kind in kinds.items():
        if kind in ("label", "image") or column in raw:
            continue
        values = cells.data[column]
        empty = values == EMPTY
        good = (values == 0) | (values == 1) if kind == "flag" else np.abs(values) < 1e38
        if not (good := good | empty).all():
            faults.append((int(good.argmin()), column))
        elif column in columns.flags and not (values == 0).any():
            values[empty] = 0  # people mark the ends, and leave the other rows blank
        elif empty.all():
            raise table.fault(0, column, "needs a value, as does the whole column.")
        elif empty.any():
            values[empty], cells.empty[column] = values[empty.argmin()], empty
    if faults:
        row, column = min(faults)
        problem = _problem(table.locate(row, column)[1], kinds[column], column in observed)
        raise table.fault(row, column, problem)
    return cells


def _number_words(table: Table, columns: Columns, cells: Cells) -> None:
    """A column and its next_ twin share their words."""
    twins = columns.twins
    groups = [[i, twins[i]] if twins else [i] for i in columns.observations]
    groups = [
        group
        for group in (*groups, *([i] for i in columns.action))
        if not table.names[group[0]].note
        and any(i in columns.words or np.isnan(cells.data[i]).any() for i in group)
    ]
    texts = table.texts(sorted({column for group in groups for column in group}))
    for group in groups:
        counts: Counter[str] = Counter()
        for column in group:
            codes, distinct = texts[column]
            counts.update(dict(zip(distinct, np.bincount(codes).tolist(), strict=True)))
        absent = (*NO_VALUE, "nan", *["na"] * (group[0] in columns.action))
        spellings = [text for text, _ in counts.most_common() if text.lower() not in absent]
        if not set(group) & set(columns.words):
            numbers = set(filter(_NUMBER_LIKE.fullmatch, spellings))
            others = [text for text in spellings if text.lower() not in NO_NUMBER]
            if 2 * sum(counts[text] for text in numbers) >= sum(counts[text] for text in others):
                continue  # a column of numbers, whose bad cell is refused with the others
            for column in group:
                codes, distinct = texts[column]
                if (odd := np.array([text in numbers for text in distinct])[codes]).any():
                    raise table.fault(
                        int(odd.argmax()), column, f"is a number among words. {_AS_WORDS}"
                    )
        words = {fold_word(text): text for text in reversed(spellings)}  # the commonest spelling
        if len(words) > MAX_WORDS:
            raise TooLargeError(
                f"The column {table.names[group[0]].text!r} has {len(words):,} different words, "
                f"and the limit is {MAX_WORDS:,}. Group them, or use --set log.ignore=NAME."
            )
        words = dict(sorted(words.items()))
        if group == columns.action and columns.mask:
            words = _in_order_of_masks(table, columns, words)
        places = {word: place for place, word in enumerate(words)}
        for column in group:
            codes, distinct = texts[column]
            numbered = [EMPTY if t.lower() in absent else places[fold_word(t)] for t in distinct]
            cells.data[column] = np.array(numbered, cells.data[column].dtype)[codes]
        cells.words[group[0]] = tuple(words.values())


def _in_order_of_masks(table: Table, columns: Columns, words: dict[str, str]) -> dict[str, str]:
    """mask_on and mask_off name the actions, also those that were never taken."""
    masks = [table.names[column] for column in columns.mask]
    spelt = {key.replace(" ", "_"): key for key in words}
    names = {spelt.get(key := fold_word(mask_word(m)), key): mask_word(m) for m in masks}
    if lacking := [word for key, word in words.items() if key not in names]:
        numbered = " Numbers don't say which word they mean." * (mask_number(masks[0]) is not None)
        raise AnyprefError(f"The action {lacking[0]!r} has no column mask_{lacking[0]}.{numbered}")
    return {key: words.get(key, name) for key, name in names.items()}


def _problem(text: str, kind: Kind, may_be_words: bool) -> str:
    if re.fullmatch(r"[\[{].*[\]}]", text, re.S):
        return "holds several values. Give each its own column, or use Parquet's lists."
    if kind == "flag":
        return (
            "is not a flag. Write true or false, yes or no, or 1 or 0, or leave the column out "
            "with --set log.ignore=NAME."
        )
    if _is_unbounded(text):
        return "is not a finite number within ±1e38. If the value is unknown, leave the cell empty."
    if re.fullmatch(r"[+−-]?[\d.,]*\d[.,]\d+([eE][+-]?\d+)?", text):
        return (
            "has an unclear decimal mark. Write all numbers with the same one and no thousands "
            "separators. If it is a comma, use --set log.decimal=,"
        )
    advice = "Write it without units or separators." if re.search(r"\d", text) else ""
    return " ".join(filter(None, ["is not a number.", advice, _AS_WORDS * may_be_words]))


def _is_unbounded(text: str) -> bool:
    try:
        return math.isnan(number := float(text)) or abs(number) >= 1e38
    except ValueError:
        return False
