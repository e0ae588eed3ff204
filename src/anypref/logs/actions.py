"""The action space of a table, and its actions and their probabilities in flat form."""

import math

import numpy as np

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError, TooLargeError
from anypref.logs.cells import Cells
from anypref.logs.columns import Columns, mask_number
from anypref.logs.layout import Bounds, arrays_of
from anypref.logs.logged import flat_actions, half_widths
from anypref.logs.names import Name
from anypref.logs.table import EMPTY, Table
from anypref.spaces import MAX_ACTIONS, ActionSpace

STRAY = 0.01  # if fewer rows than this share hold a fraction, those are likely typing errors


def read_actions(
    table: Table, columns: Columns, cells: Cells, settings: LogSettings
) -> tuple[ActionSpace, np.ndarray]:
    """The space, and each row's flat action."""
    arrays = arrays_of(table.names, columns.action)
    lone = () if len(columns.action) == 1 else (len(columns.action),)
    indexed = () in arrays and table.names[columns.action[0]].text.endswith("]")
    shape, parts = arrays[()] if indexed else (lone, columns.action)
    values = np.column_stack([cells.data[column] for column in parts])
    if _is_continuous(table, parts, values, settings):
        if columns.mask or cells.words.keys() & set(parts):
            raise AnyprefError(
                "Continuous actions go with neither masks nor words. To take each logged value "
                "as a category, use --set log.words=NAME."
            )
        low, high = _real_bounds(table, parts, values.astype(np.float32), settings)
        space = ActionSpace(shape=shape, low=low, high=high, dtype="float32")
    else:
        space = _discrete(table, columns, cells, settings, shape, parts)
    return space, flat_actions(space, values)


def read_probabilities(
    table: Table, column: int, cells: Cells, actions: ActionSpace, named: bool
) -> np.ndarray | None:
    """None if a column that the user didn't name holds something else, as rain's chance might."""
    values = cells.data[column]
    empty = values == EMPTY
    good = (values > 0) & (values <= (1e38 if actions.continuous else 1))
    idle = cells.any_empty(cells.empty)  # rows that are dropped anyway
    if not (fine := good | empty & (idle | named)).all() or not good.any():
        if not named:
            return None
        what = "a density above 0" if actions.continuous else "a probability above 0, up to 1"
        raise table.fault(int(fine.argmin()), column, f"is not {what}.")
    if empty.any():
        cells.empty[column] = empty
    return values * np.prod(half_widths(actions)) if actions.continuous else values


def _is_continuous(
    table: Table, parts: list[int], values: np.ndarray, settings: LogSettings
) -> bool:
    names = [table.names[column] for column in parts]
    declared = settings.action_low or settings.action_high or any(name.real for name in names)
    if settings.continuous or (declared and settings.continuous is None):
        return True
    broken = (values % 1 != 0) | (np.abs(values) >= 1e9)
    if not (count := broken.any(axis=1).sum()):
        return False
    free = settings.continuous is None and not all(name.bounds for name in names)
    if free and count > max(1, STRAY * len(values)):
        return True
    row, part = np.argwhere(broken)[0]
    raise table.fault(
        row,
        parts[part],
        "is not a whole number of up to nine digits, as discrete actions are. Correct it, or use "
        "--set log.continuous=true for real numbers or --set log.words=NAME for a few levels.",
    )


def _real_bounds(
    table: Table, parts: list[int], values: np.ndarray, settings: LogSettings
) -> list[tuple[float, ...]]:
    logged = zip(values.min(axis=0), values.max(axis=0), strict=True)
    pairs = [table.names[i].real_bounds or pair for i, pair in zip(parts, logged, strict=True)]
    bounds = np.array(pairs, np.float32).T
    for side, given in zip(bounds, (settings.action_low, settings.action_high), strict=True):
        if given and len(given) not in (1, len(parts)):
            raise AnyprefError(
                f"log.action_low and log.action_high take one number, or one for each of the "
                f"action's {len(parts)} parts, but got {len(given)}."
            )
        side[:] = np.clip(given, -1e38, 1e38) if given else side
    _require_within(table, parts, values, *bounds)
    return [tuple(side) for side in bounds.tolist()]


def _require_within(
    table: Table, parts: list[int], values: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    if (outside := (values < low) | (values > high)).any():
        row, part = np.argwhere(outside)[0]
        problem = f"is outside the declared range, {low[part]:g} to {high[part]:g}."
        raise table.fault(row, parts[part], problem)


def _discrete(
    table: Table,
    columns: Columns,
    cells: Cells,
    settings: LogSettings,
    shape: tuple[int, ...],
    parts: list[int],
) -> ActionSpace:
    names, masks = ([table.names[i] for i in role] for role in (parts, columns.mask))
    words = tuple(cells.words.get(column, ()) for column in parts)
    values = np.column_stack([cells.data[column] for column in parts])
    ranges = [
        (0, len(own) - 1) if own else name.bounds or (int(part.min()), int(part.max()))
        for name, own, part in zip(names, words, values.T, strict=True)
    ]
    _require_within(table, parts, values, *np.array(ranges).T)
    if masks and any(words) and len(parts) > 1:
        raise AnyprefError("Masks need one action column, or actions that are numbers.")
    if masks and not (any(words) or settings.mask) and mask_number(masks[0]) is None:
        raise AnyprefError(
            f"The column {masks[0].text!r} looks like a mask, but names no action. Give "
            "each action a column (mask_0, mask_1, ...), or list them with --set log.mask=A,B."
        )
    if masks and _size(ranges) != len(masks):
        ranges = _fit_masks(names, ranges, masks)
    if _size(ranges) > MAX_ACTIONS:
        raise TooLargeError(
            f"The logged actions span {_size(ranges):,} choices ({_show(ranges)}) and the limit "
            f"is {MAX_ACTIONS:,}. If they are amounts, use --set log.continuous=true, and if they "
            "are ids, use --set log.words=NAME."
        )
    return ActionSpace(
        shape=shape,
        counts=tuple(high - low + 1 for low, high in ranges),
        starts=tuple(low for low, _ in ranges),
        words=words if any(words) else (),
    )


def _fit_masks(names: list[Name], ranges: list[Bounds], masks: list[Name]) -> list[Bounds]:
    """Masks also cover the actions that were never logged."""
    if len(names) == 1 and not names[0].bounds:
        first = mask_number(masks[0]) or 0
        numbers = [mask_number(mask) for mask in masks]
        even = numbers in ([None] * len(masks), list(range(first, first + len(masks))))
        fitted = [(first, first + len(masks) - 1)] if even else ranges
    else:
        fitted = [name.bounds or (0, high) for name, (_, high) in zip(names, ranges, strict=True)]
    inside = all(a <= low and high <= b for (a, b), (low, high) in zip(fitted, ranges, strict=True))
    if not inside or _size(fitted) != len(masks):
        raise AnyprefError(
            f"The {len(masks)} mask columns don't fit the actions ({_show(ranges)}). Give a mask "
            "for every action in the range, and state that in the header if some were never "
            f"taken, as in {names[0].text}{{0..3}}."
        )
    return fitted


def _size(ranges: list[Bounds]) -> int:
    return math.prod(high - low + 1 for low, high in ranges)


def _show(ranges: list[Bounds]) -> str:
    return " by ".join(f"{low} to {high}" for low, high in ranges)
