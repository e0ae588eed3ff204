"""Steps, dates and times as numbers that order rows."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from anypref.logs.table import EMPTY, Table

DAY = 86_400

# SQL that parts each cell, `text`, into a date and a time of day, and the date into a, b and c.
_DAYTIME = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?$"
_STAGES = (
    rf"regexp_extract(text, '{_DAYTIME}') AS time",
    "rtrim(left(text, length(text) - length(time)), ' ,T') AS date",
    "string_split(replace(replace(date, '/', '-'), '.', '-'), '-') AS parts",
    "parts[1] AS a, parts[2] AS b, if(length(parts[3]) = 2, '20', '') || parts[3] AS c",
    """CASE WHEN time = '' THEN 0 WHEN right(time, 1) <= '9' THEN epoch(try_cast(time AS TIME))
    ELSE epoch(try_strptime(replace(time, ' ', ''), ['%I:%M%p', '%I:%M:%S%p'])::TIME)
    END AS seconds""",
    "len(parts) = 3 AND length(a) <= 2 AND length(b) <= 2 AND length(c) = 4 AS year_last",
)
# A date with the year first or a named month has one meaning. The last case has a time zone.
_PLAIN = r"""CASE WHEN year_last OR date = '' THEN NULL
    WHEN NOT regexp_matches(date, '^\d{4}[-/.]') THEN seconds + epoch(try_strptime(
        regexp_replace(date, '[-/., ]+', ' ', 'g'),
        ['%d %b %y', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y']))
    WHEN length(date) <= 10
    THEN seconds + epoch(try_cast(concat_ws('-', a, b, coalesce(parts[3], '1')) AS DATE))
    ELSE epoch(try_cast(regexp_replace(text, '([T ]\d\d:\d\d)([Z+-])', '\1:00\2') AS TIMESTAMPTZ))
    END"""
_YEAR_LAST = "if(year_last, seconds + epoch(try_cast(concat_ws('-', c, {}) AS DATE)), plain)"
_READINGS = {
    "dmy": _YEAR_LAST.format("b, a"),
    "mdy": _YEAR_LAST.format("a, b"),
    "daytime": "if(date = '', seconds, NULL)",
}


class Clock(NamedTuple):
    values: np.ndarray  # float64, NaN where the cell is empty
    kind: Literal["number", "date", "daytime", "rank"]  # dates and times of day are in seconds


def read_clock(
    table: Table, columns: Sequence[int], dates: str | None, numbers: np.ndarray | None = None
) -> Clock:
    """One column, a date with a time of day, or several that order rows as year, month, day do.

    `numbers` is the first column, if it has been read already.
    """
    parts = [_read(table, column, dates, numbers) for column in columns]
    values, kinds = zip(*parts, strict=True)
    if sorted(kinds) == ["date", "daytime"]:
        return Clock(values[0] + values[1], "date")
    if len(parts) > 1:
        rank = np.unique(np.column_stack(values), axis=0, return_inverse=True)[1].ravel()
        return Clock(np.where(np.isnan(sum(values)), np.nan, rank), "rank")
    if kinds[0] == "daytime":  # in a file that runs one way, a jump is midnight
        running, known = values[0].copy(), ~np.isnan(values[0])
        running[known] = np.unwrap(running[known], period=DAY)
        rise = np.diff(running[known])
        if min((rise < 0).sum(), (rise > 0).sum()) <= 0.1 * len(rise):
            return Clock(running, "daytime")
    return parts[0]


def readings(table: Table, column: int, number: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """The column read in each way that it may be meant. NaN doesn't fit, and EMPTY is empty."""
    if number is None:
        (number,) = table.fetch([table.value(column, "double")])
    if not np.isnan(number).any():
        return {"number": number}
    source = f"(SELECT {table.text(column)} AS text FROM {table.source})"
    for stage in (*_STAGES, f"{_PLAIN} AS plain"):
        source = f"(SELECT *, {stage} FROM {source})"
    found = table.fetch([f"coalesce({sql}, 'nan'::DOUBLE)" for sql in _READINGS.values()], source)
    for values in found:
        values[number == EMPTY] = EMPTY
    return {"number": number} | dict(zip(_READINGS, found, strict=True))


def _read(table: Table, column: int, dates: str | None, numbers: np.ndarray | None) -> Clock:
    found = readings(table, column, numbers)
    found.pop({"dmy": "mdy", "mdy": "dmy"}.get(dates or "", ""), None)
    misfits = {way: ~np.isfinite(values) for way, values in found.items()}
    way = min(found, key=lambda way: misfits[way].sum())
    if misfits[way].any():
        raise table.fault(
            int(misfits[way].argmax()),
            column,
            "is not a step or a time like the others. Write a number, or a time such as "
            "2025-01-31 12:00:00. If the column doesn't order the rows, use --set log.ignore=NAME.",
        )
    other = found.get("mdy", found[way]) if way == "dmy" else found[way]
    if not np.isnan(other).any() and (differs := other != found[way]).any():
        raise table.fault(
            int(differs.argmax()),
            column,
            "may have the day or the month first, and no other date settles it. Use --set "
            "log.dates=dmy for the day, or --set log.dates=mdy for the month.",
        )
    values = np.where(found[way] == EMPTY, np.nan, found[way])
    return Clock(values, "number" if way == "number" else "daytime" if way == "daytime" else "date")
