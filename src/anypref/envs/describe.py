"""Describe Gymnasium spaces as the plain data that an agent keeps."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from anypref.errors import AnyprefError, TooLargeError
from anypref.spaces import MASK_KEY, MAX_ACTIONS, ActionSpace, Field, ObservationSpace

MAX_ELEMENTS = 100_000  # of an observation, images aside


def describe_observations(space: Space) -> ObservationSpace:
    fields = tuple(_fields(space, ()))
    if not sum(field.size for field in fields):
        raise AnyprefError(f"The observation space {space} is empty.")
    return ObservationSpace(fields=fields)


def _fields(space: Space, path: tuple[str | int, ...]) -> Iterator[Field]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            yield from _fields(part, (*path, key))
        return
    kind: Any
    if isinstance(space, spaces.Discrete):
        kind, low, high = "category", space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        kind, low, high = "category", space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        kind, low, high = "category", 0, 1
    elif isinstance(space, spaces.Box):
        kind = "real" if np.issubdtype(space.dtype, np.floating) else "integer"
        low, high = space.low, space.high
    else:
        raise AnyprefError(
            f"Observations of type {type(space).__name__} are not supported. Use Box, Discrete, "
            "MultiDiscrete or MultiBinary, alone or in a Dict or Tuple."
        )
    shape = tuple(space.shape or ())
    if 0 in shape:
        return
    numbers = kind == "category" or MASK_KEY in path
    if not numbers and _is_image(shape, kind, float(np.min(low)), float(np.max(high))):
        kind, low, high = "image", [0], [1 if kind == "real" and np.max(high) == 1 else 255]
    elif math.prod(shape) > MAX_ELEMENTS:
        raise TooLargeError(
            f"An observation of shape {shape} has {math.prod(shape):,} elements and the limit is "
            f"{MAX_ELEMENTS:,}. Give images as uint8 with three axes, or observe less."
        )
    else:
        low, high = np.broadcast_to(low, shape), np.broadcast_to(high, shape)
    yield Field(
        path=path,
        kind=kind,
        shape=shape,
        dtype=str(space.dtype),
        low=_bounds(low),
        high=_bounds(high),
    )


def refine(space: ObservationSpace, observation: Any) -> ObservationSpace:
    """Correct the description by an observation that the environment really gave."""
    fields = tuple(_refined(field, observation) for field in space.fields)
    return space if fields == space.fields else ObservationSpace(fields=fields)


def may_not_be_image(field: Field) -> bool:
    """Whether it is floats in a picture's shape, which only real values can tell from one."""
    floats = field.kind == "image" and np.issubdtype(field.dtype, np.floating)
    return floats and field.size <= MAX_ELEMENTS


def _refined(field: Field, observation: Any) -> Field:
    if field.kind == "category" and field.outside(field.read(observation, np)[0]).any():
        return field.model_copy(update={"strays": True})
    if may_not_be_image(field):
        # Images are stored as bytes. Floats that bytes would round are no picture.
        levels = field.read(observation, np)[0] * (255 if field.high[0] == 1 else 1)
        if np.abs(levels - levels.round().clip(0, 255)).max() > 1e-4:
            bounds = {"low": field.low * field.size, "high": field.high * field.size}
            return Field.model_validate(field.model_dump() | bounds | {"kind": "real"})
    return field


def _bounds(values: Any) -> tuple[float | None, ...]:
    # Environments write "no bound" as infinity, or as the type's largest number.
    return tuple(v if abs(v) < 1e18 else None for v in np.ravel(values).astype(float).tolist())


def _is_image(shape: tuple[int, ...], kind: str, low: float, high: float) -> bool:
    """A grid with a pixel's range: at least 8 × 8 with channels, or 16 × 16 without."""
    if low < 0 or not (high <= 255 if kind == "integer" else high in (1, 255)):
        return False
    if len(shape) == 3:
        channels = min(shape[0], shape[2])
        return channels <= 32 and min(shape[1], max(shape[0], shape[2])) >= 8
    return len(shape) == 2 and min(shape) >= 16


def describe_actions(space: Space) -> ActionSpace:
    counts: Any
    if isinstance(space, spaces.Discrete):
        counts, starts = space.n, space.start
    elif isinstance(space, spaces.MultiDiscrete):
        counts, starts = space.nvec, space.start
    elif isinstance(space, spaces.MultiBinary):
        counts, starts = np.full(space.shape, 2), np.zeros(space.shape, int)
    elif isinstance(space, spaces.Box):
        if None in _bounds([space.low, space.high]):
            raise AnyprefError(
                f"The action space {space} needs finite bounds. Declare the range that the "
                "environment accepts, as in Box(-1, 1, shape), and rescale inside it."
            )
        if np.issubdtype(space.dtype, np.floating):
            low, high = np.ravel(space.low).tolist(), np.ravel(space.high).tolist()
            return ActionSpace(shape=space.shape, low=low, high=high, dtype=str(space.dtype))
        counts, starts = space.high.astype(int) - space.low + 1, space.low.astype(int)
    else:
        raise AnyprefError(
            f"Actions of type {type(space).__name__} are not supported. Use Discrete, "
            "MultiDiscrete, MultiBinary or Box."
        )
    actions = ActionSpace(
        shape=tuple(space.shape or ()),
        counts=np.ravel(counts).tolist(),
        starts=np.ravel(starts).tolist(),
        dtype=str(space.dtype),
    )
    if actions.size > MAX_ACTIONS:
        raise TooLargeError(
            f"{space} has {actions.size:,} actions and the limit is {MAX_ACTIONS:,}. Offer fewer "
            "choices, or spread them over several steps."
        )
    return actions
