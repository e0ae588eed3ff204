"""Where episodes end and why, which rows make transitions, and the holes that the others leave."""

import re
from typing import NamedTuple

import numpy as np

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError
from anypref.logs.cells import Cells
from anypref.logs.columns import EQUIPMENT
from anypref.logs.logged import Pieces
from anypref.logs.order import Order
from anypref.logs.table import Table

MOST_EMPTY = 0.25  # of a column. Past it, dropping rows would leave a log of the easy cases
_SETTLE = (
    "Use --set log.done=terminated if nothing more could be earned after it, or --set "
    "log.done=truncated if a time limit or the end of logging cut it off. If there are both "
    "kinds, give a terminated and a truncated column. If each row stands alone, use --set "
    "log.independent=true."
)


class Episodes(NamedTuple):
    """Each array follows `Order.rows`."""

    last: np.ndarray  # bool: the episode has no later row
    followed: np.ndarray  # bool: the next row is the very next step
    terminated: np.ndarray
    truncated: np.ndarray
    missing: np.ndarray  # int: how many steps the table lacks after the row
    closing: np.ndarray  # bool: the row only holds its episode's last observation


def find_ends(table: Table, order: Order, cells: Cells, settings: LogSettings) -> Episodes:
    columns, rows, data = order.columns, order.rows, cells.data
    first, terminated, truncated, done = (
        (data[role[0]] == 1)[rows] & ~cells.any_empty(role)[rows]
        if role
        else np.zeros(len(rows), bool)
        for role in (columns.first, columns.terminated, columns.truncated, columns.done)
    )
    last = order.last | np.append(first[1:], True)
    if settings.independent:
        terminated[:] = True
    elif columns.done and columns.truncated and not columns.terminated:
        terminated = done & ~truncated
    elif not columns.terminated:
        ends = done if columns.done else last & ~truncated
        if (
            settings.done is None
            and ends.any()
            and (columns.done or _marked_out(table, order, last))
        ):
            what = "No column says"
            if columns.done:
                what = f"The column {table.names[columns.done[0]].text!r} doesn't say"
            raise AnyprefError(f"{what} why an episode ended. {_SETTLE}")
        terminated = ends & (settings.done == "terminated")
    last |= terminated | truncated | done

    joined = np.ones(len(rows), bool)
    for now, then in columns.twins.items():
        unknown = cells.any_empty([then])[rows[:-1]] | cells.any_empty([now])[rows[1:]]
        joined[:-1] &= (data[then][rows[:-1]] == data[now][rows[1:]]) | unknown
    missing = order.missing
    if not (columns.episode or columns.step):  # nothing else tells loose transitions from a run
        last |= ~joined & (missing == 0)
    elif order.uneven or not (columns.step or columns.time):  # no clock shows the holes
        mostly_joined = 2 * (~joined & ~last).sum() < (~last).sum()
        missing = missing + (~joined & mostly_joined)  # then a row that doesn't join is one
    missing = missing * ~last
    followed = ~last & (missing == 0) & joined

    closing = last & np.roll(followed, 1)
    for column in (*columns.action, *columns.rewards):
        closing &= cells.any_empty([column])[rows]
    terminated |= np.roll(closing & terminated, -1)
    return Episodes(last, followed, terminated, truncated | last & ~terminated, missing, closing)


def _marked_out(table: Table, order: Order, last: np.ndarray) -> bool:
    """Whether there are several episodes. Where a file or a machine's rows end, logging stopped."""
    columns = order.columns
    equipment = all(re.match(EQUIPMENT, table.names[column].key) for column in columns.units)
    return last.sum() > 1 and bool(
        columns.episode or columns.first or order.restarts or not equipment
    )


def usable_rows(
    table: Table, order: Order, cells: Cells, episodes: Episodes
) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    """The places in the order of the rows that make a transition, those of the last steps that
    lack only a next observation, and why the rows that make none don't.
    """
    columns, rows = order.columns, order.rows
    following = [*columns.next_observations, *columns.next_mask]
    for column, empty in cells.empty.items():
        empty = empty[rows] & ~episodes.closing & ~(episodes.terminated & (column in following))
        if empty.sum() > max(10, MOST_EMPTY * len(rows)):
            raise table.fault(
                rows[empty].min(),
                column,
                f"has no value, like {empty.mean():.0%} of the column, which is too much to drop. "
                "Fill those cells in, or leave the column out with --set log.ignore=NAME.",
            )
    # What has no next_ column comes from the next row.
    borrowed = [] if columns.next_observations else [*columns.observations]
    borrowed += [] if columns.next_mask else columns.mask
    goes_on = ~episodes.terminated
    spoiled = cells.any_empty(cells.empty.keys() - following)[rows] | goes_on & (
        cells.any_empty(following)[rows]
        | episodes.followed & np.roll(cells.any_empty(borrowed)[rows], -1)
    )
    reasons = {
        "only an episode's last observation": episodes.closing,
        "an empty cell": spoiled,
        "a repeated time": order.tied
        | episodes.followed & np.roll(order.tied, -1) & bool(borrowed),
        "no next observation": goes_on & ~episodes.followed & bool(borrowed),
    }
    kept, dropped = np.ones(len(rows), bool), {}
    for reason, bad in reasons.items():
        lost, kept = kept & bad, kept & ~bad
        dropped[reason] = int(lost.sum())
    # `lost` now holds the rows whose only flaw is that they have no next observation.
    last = lost & episodes.last & np.roll(kept & episodes.followed, 1)
    dropped["an empty cell"] += table.rows - len(rows)
    if not kept.any():
        raise AnyprefError(
            "No row has a next observation: none is followed by its episode's next step. Add "
            "next_ columns for observations and masks, or check log.episode and log.step. If "
            "each row stands alone, use --set log.independent=true."
        )
    return np.flatnonzero(kept), np.flatnonzero(last), dropped


def cut(episodes: Episodes, kept: np.ndarray) -> tuple[np.ndarray, Pieces]:
    """The first of the kept rows in each run of consecutive steps, and where those runs lie."""
    episode = np.cumsum(episodes.last) - episodes.last
    clock = np.cumsum(episodes.missing + 1) - episodes.missing - 1
    joined = (np.diff(episode[kept]) == 0) & (np.diff(clock[kept]) == 1)
    starts = np.flatnonzero(np.append(True, ~joined))
    first, final = kept[starts], kept[np.append(starts[1:], len(kept)) - 1]
    ends = np.flatnonzero(episodes.last)
    offset = clock[first] - clock[np.append(0, ends[:-1] + 1)[episode[first]]]
    # An episode that was cut off anyway is still whole when it is cut one step sooner.
    end = ends[episode[first]]
    spare = ~episodes.terminated[end] | episodes.closing[end]
    whole = (offset == 0) & (clock[end] - clock[final] <= spare)
    return starts, Pieces(np.unique(episode[first], return_inverse=True)[1], offset, whole)
