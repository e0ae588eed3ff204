"""The spaces of a table, from its column names and the values under them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from anypref.components.networks.encoder import LEVELS
from anypref.errors import AnyprefError, TooLargeError
from anypref.logs.columns import Columns, mask_number
from anypref.logs.names import Name, Route, spell
from anypref.spaces import MAX_ACTIONS, ActionSpace, Field, ObservationSpace

SMALL = 64  # whole numbers are taken for categories if they span at most this many values

Bounds = tuple[int, int]
Data = Mapping[int, np.ndarray]


def small_whole_numbers(*parts: np.ndarray) -> Bounds | None:
    low, high = min(float(p.min()) for p in parts), max(float(p.max()) for p in parts)
    if (
        high - low < SMALL
        and max(-low, high) < 2**22
        and all((p == p.round()).all() for p in parts)
    ):
        return int(low), int(high)
    return None


def describe_observations(
    names: Sequence[Name], columns: Columns, data: Data
) -> tuple[ObservationSpace, list[int]]:
    """The space, and the columns in the order of its elements."""
    twins = dict(zip(columns.observations, columns.next_observations, strict=False))
    fields, order = [], []
    for path, (shape, members) in _arrays(names, columns.observations).items():
        order += members
        first = names[members[0]]
        if any(names[column].image for column in members):
            if shape or not (first.image and first.bounds):
                raise AnyprefError("Name an image's column obs, or obs.NAME among other parts.")
            high = first.bounds[1]
            fields.append(Field(path=path, kind="image", shape=first.image, low=(0,), high=(high,)))
            continue
        bounds = [
            names[i].bounds
            if names[i].note
            else small_whole_numbers(data[i], data[twins.get(i, i)])
            for i in members
        ]
        levels = [pair[1] - pair[0] + 1 for pair in bounds if pair]
        # An element without bounds counts as real, also in an integer field.
        wide = len(levels) == len(bounds) and max(levels) > LEVELS
        lows, highs = zip(*(pair or (None, None) for pair in bounds), strict=True)
        fields.append(
            Field(
                path=path,
                kind="category" if wide else "integer" if levels else "real",
                shape=shape,
                low=lows,
                high=highs,
            )
        )
    return ObservationSpace(fields=tuple(fields)), order


def describe_actions(
    names: Sequence[Name], columns: Columns, data: Data
) -> tuple[ActionSpace, list[int]]:
    """The space, and the columns in the order of its parts."""
    arrays = _arrays(names, columns.action)
    lone = () if len(columns.action) == 1 else (len(columns.action),)
    indexed = () in arrays and names[columns.action[0]].text.endswith("]")
    shape, order = arrays[()] if indexed else (lone, columns.action)
    ranges = [names[i].bounds or (int(data[i].min()), int(data[i].max())) for i in order]
    if columns.mask and _size(ranges) != len(columns.mask):
        ranges = _fit_masks([names[i] for i in order], ranges, [names[i] for i in columns.mask])
    if _size(ranges) > MAX_ACTIONS:
        raise TooLargeError(
            f"The logged actions span {_size(ranges):,} choices ({_show(ranges)}) and the limit "
            f"is {MAX_ACTIONS:,}. Number them 0, 1, 2, ..., or offer fewer."
        )
    counts = tuple(high - low + 1 for low, high in ranges)
    return ActionSpace(shape=shape, counts=counts, starts=tuple(r[0] for r in ranges)), order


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


def _arrays(
    names: Sequence[Name], columns: list[int]
) -> dict[Route, tuple[tuple[int, ...], list[int]]]:
    """The shape and columns of each array. Names that show no structure make one vector."""
    places = [place for column in columns if (place := names[column].place())]
    stems = {names[column].stem for column in columns}
    if len(places) < len(columns) or len(stems) > 1:
        return {(): ((len(columns),), columns)}
    groups: dict[Route, dict[tuple[int, ...], int]] = {}
    for column, (path, index) in zip(columns, places, strict=True):
        groups.setdefault(path, {})[index] = column
    arrays = {}
    for path, cells in groups.items():
        inner = any(other[: len(path)] == path != other for other in groups)
        if inner or len(set(map(len, cells))) > 1:
            return {(): ((len(columns),), columns)}
        first = np.min(list(cells), axis=0).clip(max=1).tolist()  # some people count from 1
        shape = tuple(max(axis) + 1 - f for axis, f in zip(zip(*cells), first))  # noqa: B905
        if math.prod(shape) != len(cells):
            if len(shape) == 1:  # a choice among a vector's elements
                shape = (len(cells),)
            else:
                raise AnyprefError(
                    f"{spell(stems.pop(), path, ())} has shape {shape}, but only {len(cells)} of "
                    "its elements have a column."
                )
        arrays[path] = shape, [cells[index] for index in sorted(cells)]
    return arrays
