"""Group a table's rows by episode or unit, and put each group in time order."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError
from anypref.logs.columns import Columns
from anypref.logs.table import Data, Table
from anypref.logs.times import Clock, read_clock

FEW_TIES = 0.05  # up to this share of rows can repeat a time, as when the clocks go back
EVEN = 0.9  # if this share of the intervals between times are equal, longer ones are missing rows


class Order(NamedTuple):
    """Each array follows `rows`."""

    columns: Columns  # without those that turned out to add nothing
    rows: np.ndarray  # without those that have no label or time
    last: np.ndarray  # bool: the group has no later row
    missing: np.ndarray  # int: how many steps the table lacks after the row
    tied: np.ndarray  # bool: another row has its time, so its place is unknown
    uneven: bool = False  # the times give the order, but can't show missing rows
    restarts: bool = False  # episodes are parted where the count starts again


def put_in_order(table: Table, columns: Columns, data: Data, settings: LogSettings) -> Order:
    data = data | _labels(table, [*columns.units, *columns.episode], data)
    ordering = columns.step or columns.time
    numbers = data[columns.step[0]] if columns.step else None
    clock = read_clock(table, ordering, settings.dates, numbers) if ordering else None
    if columns.step and columns.episode:
        columns = replace(columns, time=[])
        assert clock is not None
        if columns.units and not _repeats(_groups(data[i] for i in columns.episode), clock.values):
            columns = replace(columns, units=[])
    labels = [*columns.units, *columns.episode]
    lacking = {column: data[column] == 0 for column in labels}
    if clock is not None:
        lacking[ordering[0]] = np.isnan(clock.values)
    placed = ~np.any([np.zeros(table.rows, bool), *lacking.values()], axis=0)
    group = _groups([placed, *(data[i] for i in labels)])
    rows = np.flatnonzero(placed)
    rows = rows[np.argsort(group[rows], kind="stable")]
    if clock is not None and not (columns.step or columns.episode) and columns.flags:
        runs = _flagged_runs(columns, data, group, rows)
        # Episodes that the flags mark out may overlap in time, or each have a clock of its own.
        if (np.diff(clock.values[rows])[np.diff(runs) == 0] > 0).all():
            group[rows] = runs
    if clock is None or not len(rows):
        order = Order(columns, rows, _last(group[rows]), 0 * rows, np.zeros(len(rows), bool))
    else:
        order = _by_clock(table, columns, settings, group, rows, clock)
    # A row with no place can be left out only if a gap in the steps shows where it belongs.
    if (~placed).sum() > order.missing.sum():
        row = int(placed.argmin())
        raise table.fault(
            row,
            next(column for column, empty in lacking.items() if empty[row]),
            "needs a value, or the row has no place. Fill it in, or leave the column out with "
            "--set log.ignore=NAME.",
        )
    return order


def _labels(table: Table, columns: list[int], data: Data) -> Data:
    """As `Table.labels`. Whole numbers are the usual labels, and need no second reading."""
    counted = {
        i: data[i] + 1
        for i in columns
        if ((data[i] == data[i].round()) & (data[i] >= 0) & (data[i] < 2**52)).all()
    }
    return counted | table.labels([column for column in columns if column not in counted])


def _flagged_runs(columns: Columns, data: Data, group: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the number of the episode that the flags put it in."""
    begins = np.diff(group[rows], prepend=-1) != 0
    for column in columns.flags:
        begins |= np.roll(data[column][rows] == 1, column not in columns.first)
    return np.cumsum(begins)


def _by_clock(
    table: Table,
    columns: Columns,
    settings: LogSettings,
    group: np.ndarray,
    rows: np.ndarray,
    clock: Clock,
) -> Order:
    """`rows` are grouped already, and each group is in the file's order."""
    step, counted = clock.values, bool(columns.step) and clock.kind == "number"
    repeats = _repeats(group[rows], step[rows])
    if repeats and (labels := [*columns.units, *columns.episode]):  # 'aB' and 'Ab' may be two ids
        exact = _groups(table.labels(labels, exact=True).values())
        if not _repeats(exact[rows], step[rows]):
            group, repeats = exact, 0
            rows = rows[np.argsort(group[rows], kind="stable")]
    timed = restarts = False
    if repeats and not columns.episode:  # perhaps the count starts again with each episode
        if counted and columns.time:
            time = read_clock(table, columns.time, settings.dates).values
            if timed := not np.isnan(time[rows]).any() and not _repeats(group[rows], time[rows]):
                rows = _sort(rows, group, time)
        if 2 * (np.diff(step[rows]) < 0).sum() > len(rows):  # the newest row comes first
            rows = rows[::-1]
        rise, same = np.diff(step[rows]), np.diff(group[rows]) == 0
        again = same & (rise <= 0)
        from_the_start = (rise[again] < 0).all() and (
            step[rows][1:][again] == step[rows].min()
        ).all()
        if restarts := counted or bool(from_the_start and repeats > FEW_TIES * len(rows)):
            group = np.zeros_like(group)
            group[rows[1:]] = np.cumsum(again | ~same)
    if columns.step and not timed:
        columns = replace(columns, time=[])

    as_filed, rows = rows, _sort(rows, group, step)
    last, rise = _last(group[rows]), np.append(np.diff(step[rows]), 0)
    tied = ~last & (rise == 0)
    if tied.any() and (counted or tied.mean() > FEW_TIES):
        if counted or not columns.episode or (rows != as_filed).any():
            raise _repeated(table, columns, *rows[tied.argmax() :][:2])
        return Order(replace(columns, time=[]), rows, last, 0 * rows, tied & False)
    ticks = rise[~last & ~tied]
    tick = np.median(ticks) if len(ticks) else 1
    if counted:
        tick, even = 1, (ticks % 1 == 0).all() and 2 * (ticks == 1).sum() >= len(ticks)
    else:
        even = clock.kind != "rank" and (abs(ticks - tick) < 0.25 * tick).sum() >= EVEN * len(ticks)
    missing = (np.round(rise / tick) - 1).clip(0, 2**31).astype(int) * (~last & even)
    return Order(columns, rows, last, missing, tied | np.roll(tied, 1), not even, restarts)


def _repeated(table: Table, columns: Columns, first: int, second: int) -> AnyprefError:
    return table.fault(
        second,
        (columns.step or columns.time)[0],
        f"is a step that its episode also has at {table.locate(first, 0)[0]}. Remove the repeat, "
        "or name all the columns that identify a unit or an episode with --set log.episode=A,B. "
        "To keep the file's order, leave this column out with --set log.ignore=NAME. If each row "
        "stands alone, use --set log.independent=true.",
    )


def _last(group: np.ndarray) -> np.ndarray:
    return np.diff(group, append=-1) != 0


def _sort(rows: np.ndarray, group: np.ndarray, step: np.ndarray) -> np.ndarray:
    onward, rise = np.diff(group[rows]), np.diff(step[rows])
    tidy = ((onward > 0) | (onward == 0) & (rise >= 0)).all()
    return rows if tidy else rows[np.lexsort((step[rows], group[rows]))]


def _repeats(group: np.ndarray, step: np.ndarray) -> int:
    """How many rows have the step of another in their group."""
    rows = _sort(np.arange(len(step)), group, step)
    return int(((np.diff(group[rows]) == 0) & (np.diff(step[rows]) == 0)).sum())


def _groups(labels: Iterable[np.ndarray]) -> np.ndarray:
    """A number for each row's combination of labels, rising in the order of the file."""
    group = np.zeros(1, np.int64)
    for values in labels:
        group = _number(group * len(values) + _number(values))
    return group


def _number(values: np.ndarray) -> np.ndarray:
    """Label each value by the run in which it first appears."""
    heads = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    _, first, inverse = np.unique(values[heads], return_index=True, return_inverse=True)
    return np.repeat(first[inverse], np.diff(heads, append=len(values)))
