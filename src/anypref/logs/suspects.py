"""Refuse a table in which an unused column could change the order of the rows or the episodes."""

import re

import numpy as np

from anypref.errors import AnyprefError
from anypref.logs.columns import EQUIPMENT, VISITS
from anypref.logs.order import Order
from anypref.logs.table import EMPTY, Table
from anypref.logs.times import readings

_CHECKED = 100  # columns
_ID = re.compile(
    rf"(?i:(.*[\W_])?(id|uuid|serial|episode|{EQUIPMENT}|{VISITS})([\W_]?name)?)|.*[a-z]I[dD]"
)
_CALENDAR = re.compile(r"(.*_)?((week)?day|dow|month|season|shift|hour|period|tariff)(_.*)?")
_COUNTER = re.compile(
    r"t|(.*_)?(timestamp|ts|epoch|seq|sequence|step|index|idx|order|tick|frame|turn|round|"
    r"iteration|period|second|minute|hour|day|week|month)|time_.*|unix.*"
)
_END = re.compile(
    r"(.*_)?(end|ended|done|finished|completed?|final|last|over|reset|terminal)(_.*)?"
)
_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}|[A-Za-z]{3,9} \d{1,2},? \d{4}")
_NUMBER = re.compile(r"[+−-]?[\d.,]+([eE][+-]?\d+)?|true|false|yes|no", re.I)


def check_unused(table: Table, order: Order, last: np.ndarray) -> None:
    """`last` marks the ends of episodes, as the table was read."""
    columns, rows, inside = order.columns, order.rows, ~last[:-1]
    ordered = bool(columns.step or columns.time)
    if not (columns.unclaimed and inside.any()) or (ordered and columns.episode):
        return
    samples = table.sample(columns.unclaimed[:_CHECKED])
    labels = []
    for column, sample in samples.items():
        key, half = table.names[column].key, len(sample) / 2
        dated = sum(bool(_DATE.match(cell)) for cell in sample) > half
        if dated or _COUNTER.fullmatch(key):
            if not ordered and _reorders(table, column, rows, last):
                raise _refusal(table, column, "would put the rows in another order", "time")
        elif columns.episode:
            continue
        elif _END.fullmatch(key):
            if not columns.flags and _ends_early(table, column, rows, inside):
                raise _refusal(table, column, "may mark where episodes end", "terminated")
        elif _ID.fullmatch(table.names[column].text) or (
            sum(not _NUMBER.fullmatch(cell) for cell in sample) > half
            and not _CALENDAR.fullmatch(key)
        ):
            labels.append(column)
    for column, values in table.labels(labels).items():
        values, count = values[rows], len(np.unique(values))
        changes = values[1:] != values[:-1]
        if not (changes & inside).any() or 2 * count > len(rows):
            continue
        # Whatever they are called, labels that take turns or come in blocks look like units.
        in_turns = (values[count:] == values[:-count]).mean() > 0.9 and changes.mean() > 0.9
        in_blocks = not ordered and changes.sum() == count - 1 and values.all()
        if _ID.fullmatch(table.names[column].text) or in_turns or in_blocks:
            raise _refusal(table, column, "may tell units or episodes apart", "episode")


def _reorders(table: Table, column: int, rows: np.ndarray, last: np.ndarray) -> bool:
    """Whether the column could order each episode, and in no reading agrees with the file."""
    episode, verdicts = np.cumsum(last) - last, []
    for values in readings(table, column).values():
        values = np.where(values == EMPTY, np.nan, values)[rows]
        if np.isfinite(values).mean() > 0.9:
            distinct = np.diff(values[np.lexsort((values, episode))])[~last[:-1]] != 0
            falls = np.diff(values)[~last[:-1]] < 0
            backwards = falls.any() and not (np.diff(values)[~last[:-1]] > 0).any()
            dated = np.nanmin(values) > 1e8  # seconds since 1970, which no count wraps round to
            verdicts.append(backwards or (falls.any() and (dated or distinct.mean() > 0.9)))
    return bool(verdicts) and all(verdicts)


def _ends_early(table: Table, column: int, rows: np.ndarray, inside: np.ndarray) -> bool:
    (values,) = table.fetch([table.value(column, "flag")])
    return bool(np.isin(values, [0, 1, EMPTY]).all() and (values[rows][:-1] == 1)[inside].any())


def _refusal(table: Table, column: int, doubt: str, option: str) -> AnyprefError:
    return AnyprefError(
        f"The column {table.names[column].text!r} is not used, but {doubt}. Use it with --set "
        f"log.{option}=NAME, or leave it out with --set log.ignore=NAME. If each row stands "
        "alone, use --set log.independent=true."
    )
