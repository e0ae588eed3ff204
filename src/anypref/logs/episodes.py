"""Put a table's rows in episodes and in time order, and tell how each episode ended."""

from typing import NamedTuple

import numpy as np

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError
from anypref.logs.columns import Columns
from anypref.logs.layout import Data
from anypref.logs.logged import Pieces
from anypref.logs.table import Table

_SETTLE = (
    "Use --set log.done=terminated if nothing more could be earned after it, or --set "
    "log.done=truncated if a time limit or the end of logging cut it off. If there are both "
    "kinds, give a terminated and a truncated column."
)


class Episodes(NamedTuple):
    order: np.ndarray  # the table's rows, in the order of all that follows
    last: np.ndarray  # bool: the episode has no later row
    followed: np.ndarray  # bool: the next row is the very next step
    terminated: np.ndarray
    truncated: np.ndarray
    missing: np.ndarray  # int: how many steps the table lacks after the row


def arrange(table: Table, columns: Columns, data: Data, settings: LogSettings) -> Episodes:
    order, last, gap = _order(table, columns, data)
    terminated, truncated, done = (
        data[role[0]][order] == 1 if role else np.zeros(len(order), bool)
        for role in (columns.terminated, columns.truncated, columns.done)
    )
    if columns.done and columns.truncated and not columns.terminated:
        terminated = done & ~truncated
    elif not columns.terminated:
        # The file's own end says nothing of the task, unless episodes are marked out.
        unexplained = done if columns.done else last & ~truncated & (last.sum() > 1)
        if settings.done is None and unexplained.any():
            what = "No column says"
            if columns.done:
                what = f"The column {table.names[columns.done[0]].text!r} doesn't say"
            raise AnyprefError(f"{what} why an episode ended. {_SETTLE}")
        if settings.done == "terminated":
            terminated = done if columns.done else last & ~truncated
    last |= terminated | truncated | done
    joined = np.ones(len(order), bool)
    for now, then in zip(columns.observations, columns.next_observations, strict=False):
        joined[:-1] &= data[then][order[:-1]] == data[now][order[1:]]
    if not (columns.episode or columns.step):  # nothing else tells loose transitions from a run
        last |= ~joined
    truncated |= last & ~terminated
    return Episodes(order, last, ~last & (gap == 0) & joined, terminated, truncated, gap * ~last)


def cut(episodes: Episodes, kept: np.ndarray) -> tuple[np.ndarray, Pieces]:
    """The first of the kept rows in each run of consecutive steps, and where those runs lie."""
    episode = np.cumsum(episodes.last) - episodes.last
    clock = np.cumsum(episodes.missing + 1) - episodes.missing - 1
    joined = (np.diff(episode[kept]) == 0) & (np.diff(clock[kept]) == 1)
    starts = np.flatnonzero(np.append(True, ~joined))
    first, final = kept[starts], kept[np.append(starts[1:], len(kept)) - 1]
    ends = np.flatnonzero(episodes.last)
    offset = clock[first] - clock[np.append(0, ends[:-1] + 1)[episode[first]]]
    # A truncated episode is still whole without its last row, which may only hold an observation.
    end = ends[episode[first]]
    whole = (offset == 0) & (clock[end] - clock[final] <= ~episodes.terminated[end])
    return starts, Pieces(np.unique(episode[first], return_inverse=True)[1], offset, whole)


def _order(table: Table, columns: Columns, data: Data) -> tuple[np.ndarray, ...]:
    """The order, each group's last row, and the rows after which steps are missing."""
    rows = len(data[columns.action[0]])
    group = np.zeros(rows, np.int64)
    for column in columns.episode:
        group = _number(group * rows + _number(data[column]))
    if not columns.step:
        order = np.argsort(group, kind="stable")
        return order, np.append(np.diff(group[order]) != 0, True), np.zeros(rows, int)
    step = data[columns.step[0]]
    if not columns.episode and (np.diff(np.sort(step)) == 0).any():  # each restart is an episode
        group[1:] = np.cumsum(np.diff(step) <= 0)
    tidy = (np.diff(group) > 0) | (np.diff(group) == 0) & (np.diff(step) > 0)
    order = np.arange(rows) if tidy.all() else np.lexsort((step, group))
    last, rise = np.diff(group[order]) != 0, np.diff(step[order])
    if (twice := ~last & (rise == 0)).any():
        first, second = order[twice.argmax() :][:2]
        raise table.fault(
            second,
            columns.step[0],
            f"is a step that its episode also has at {table.locate(first, 0)[0]}. Remove the "
            "repeat, or name all the columns that identify an episode with --set log.episode=A,B.",
        )
    # A counter shows missing rows. A clock can tick unevenly, so it only gives the order.
    counter = (step == step.round()).all() and 2 * (rise[~last] == 1).sum() >= (~last).sum()
    return order, np.append(last, True), np.append((rise - 1).clip(0) * counter, 0).astype(int)


def _number(values: np.ndarray) -> np.ndarray:
    """Label each value by the run in which it first appears, which keeps the file's order."""
    heads = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    _, first, inverse = np.unique(values[heads], return_index=True, return_inverse=True)
    return np.repeat(first[inverse], np.diff(heads, append=len(values)))
