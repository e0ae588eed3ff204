"""Read the recorded seeds, and write them as the cells of a table."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from anypref.front.intervals import bootstrap_interval


@cache
def rows(name):
    with Path(__file__).with_name(f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def matching(name, task, label):
    return [row for row in rows(name) if (row["task"], row["label"]) == (task, label)]


def seeds(name, task, label, figure, scale=1):
    """The latest value of each seed."""
    found = [row for row in matching(name, task, label) if row["figure"] == figure]
    return list({row["seed"]: scale * float(row["value"]) for row in found}.values())


def number(value, digits):
    return f"{round(value, digits) + 0.0:,.{max(digits, 0)}f}".replace("-", "−")


def mean(values, digits):
    return number(sum(values) / len(values), digits) if values else ""


def spread(values, digits):
    """The mean, with its interval if the seeds differ."""
    if not values:
        return ""
    middle, low, high = (number(x, digits) for x in bootstrap_interval(values))
    return middle + f" ({low} to {high})" * (low != high)


class Column(NamedTuple):
    title: str
    figure: str
    digits: int
    scale: float = 1
    shown: object = spread


def grid(name, corner, keys, *columns):
    """A row for each title: (task, label) in `keys` that has been run, with its number of seeds."""
    yield [corner, "Seeds", *(column.title for column in columns)]
    for title, key in keys.items():
        found = [seeds(name, *key, column.figure, column.scale) for column in columns]
        if any(found):
            cells = [c.shown(values, c.digits) for c, values in zip(columns, found, strict=True)]
            yield [title, max(map(len, found)), *cells]


def beside(table, title, cells):
    """Add a column of fixed text to a grid, such as a paper's figures."""
    for row, cell in zip(table, [title, *cells], strict=True):
        yield [*row, cell]
