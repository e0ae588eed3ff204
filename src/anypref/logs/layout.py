"""The observation space of a table, from its column names and the values under them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from anypref.components.networks.encoder import LEVELS
from anypref.errors import AnyprefError
from anypref.logs.cells import Cells
from anypref.logs.columns import Columns
from anypref.logs.names import Name, Route, spell
from anypref.spaces import Field, ObservationSpace

SMALL = 64  # whole numbers are taken for categories if they span at most this many values

Bounds = tuple[int, int]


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
    names: Sequence[Name], columns: Columns, cells: Cells
) -> tuple[ObservationSpace, list[int]]:
    """The space, and the columns in the order of its elements."""
    twins, data, words = columns.twins, cells.data, cells.words
    fields, order = [], []
    for path, shape, members in _fields(names, columns, cells):
        order += members
        first = names[members[0]]
        if any(names[column].image for column in members):
            if shape or not (first.image and first.bounds):
                raise AnyprefError("Name an image's column obs, or obs.NAME among other parts.")
            high = first.bounds[1]
            fields.append(Field(path=path, kind="image", shape=first.image, low=(0,), high=(high,)))
            continue
        bounds = [
            (0, len(words[i]) - 1)
            if i in words
            else names[i].bounds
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
                words=tuple(words.get(i, ()) for i in members) if words.keys() & members else (),
            )
        )
    return ObservationSpace(fields=tuple(fields)), order


def _fields(
    names: Sequence[Name], columns: Columns, cells: Cells
) -> Iterator[tuple[Route, tuple[int, ...], list[int]]]:
    """The network gives inputs to more than LEVELS words only in a field of their own."""
    for path, (shape, members) in arrays_of(names, columns.observations).items():
        if len(members) > 1 and any(len(cells.words.get(i, ())) > LEVELS for i in members):
            yield from (((*path, place), (), [column]) for place, column in enumerate(members))
        else:
            yield path, shape, members


def arrays_of(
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
