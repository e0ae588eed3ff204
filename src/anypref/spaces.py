"""Observation and action spaces as plain data, and the way to and from flat arrays.

An agent keeps these descriptions, so it takes an environment's own observations and returns its
own actions without the environment. `xp` is NumPy or `jax.numpy`.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict

from anypref.errors import AnyprefError, unknown

Array: TypeAlias = Any  # a NumPy or JAX array

MAX_ACTIONS = 10_000
IMAGE_SIDE = 96  # larger images are averaged down to this
MASK_KEY = "action_mask"  # in an observation


def fold_word(text: str) -> str:
    """The form in which two spellings of one word are equal: "Warm." and "warm", 4.0 and 4."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    return re.sub(r"[\0\u200b\ufeff]|(?<=\d)\.0{1,2}$|(?<=\w)\.$", "", plain)


class Record(BaseModel):
    """Immutable data that is validated on the way in and saved as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Field(Record):
    """One array in an observation. `path` leads to it through dicts (str) and tuples (int)."""

    path: tuple[str | int, ...] = ()
    kind: Literal["real", "integer", "category", "image"]
    shape: tuple[int, ...]
    dtype: str = "float32"
    # One bound per element, None where there is none. An image has one for all its pixels.
    low: tuple[float | None, ...]
    high: tuple[float | None, ...]
    strays: bool = False  # whether the environment was seen to give other categories than these
    # If any element is a word: for each element, the words that 0, 1, ... stand for, or none.
    words: tuple[tuple[str, ...], ...] = ()

    @property
    def name(self) -> str:
        return ".".join(["obs", *map(str, self.path)])

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] < self.shape[2]

    @cached_property
    def image_shape(self) -> tuple[int, int, int]:
        """Height, width and channels of the stored image."""
        shape = (*self.shape[1:], self.shape[0]) if self.channels_first else (*self.shape, 1)
        height, width = (math.ceil(side / self._block(side)) for side in shape[:2])
        return height, width, shape[2]

    @staticmethod
    def _block(side: int) -> int:
        return math.ceil(side / IMAGE_SIDE)

    def read(self, observation: Any, xp: Any) -> tuple[Array, bool]:
        """This field as float32 [B, *shape], and whether it came with the batch axis."""
        try:
            for key in self.path:
                observation = observation[key]
            if self.words and xp is np:
                observation = self._numbered(np.array(observation, object))
            array = xp.asarray(observation, dtype=xp.float32)
        except AnyprefError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise AnyprefError(
                f"The observation has no numbers at {self.name}, which should have shape "
                f"{self.shape} ({type(error).__name__}: {error})."
            ) from error
        if array.shape == self.shape or (array.ndim == 0 and self.size == 1):
            return array.reshape(1, *self.shape), False
        if array.shape[1:] == self.shape:
            return array, True
        raise AnyprefError(
            f"{self.name} has shape {array.shape}. Expected {self.shape}, or a batch of those."
        )

    @cached_property
    def _places(self) -> dict[int, dict[str, int]]:
        """For each element that is a word, each word's number."""
        return {
            element: {fold_word(word): place for place, word in enumerate(words)}
            for element, words in enumerate(self.words)
            if words
        }

    def _numbered(self, cells: np.ndarray) -> np.ndarray:
        if cells.size % self.size:
            return np.zeros(cells.shape)  # `read` refuses the shape
        rows = cells.reshape(-1, self.size)
        for element, places in self._places.items():
            for row in rows:
                if (place := places.get(fold_word(word := str(row[element])))) is None:
                    words = self.words[element]
                    name = self.name + f"[{element}]" * (self.size > 1)
                    listing = f"The log has {', '.join(words[:20])}{', ...' * (len(words) > 20)}."
                    raise unknown(f"word in {name}:", word, words, listing)
                row[element] = place
        return rows.reshape(cells.shape)

    @property
    def is_mask(self) -> bool:
        return MASK_KEY in self.path and self.kind != "image"

    def outside(self, array: Array) -> Array:
        """Where float32 [B, *shape] holds no category of this field."""
        low, high = np.array([self.low, self.high], np.float32).reshape(2, *self.shape)
        return (array < low) | (array > high) | (array % 1 > 0)

    def to_image(self, array: Array, xp: Any) -> Array:
        """[B, *shape] to uint8 [B, *image_shape]."""
        if self.channels_first:
            array = xp.transpose(array, (0, 2, 3, 1))
        elif len(self.shape) == 2:
            array = array[..., None]
        height, width, channels = self.image_shape
        down, across = (self._block(side) for side in array.shape[1:3])
        if down * across > 1:
            rows, columns = height * down - array.shape[1], width * across - array.shape[2]
            array = xp.pad(array, ((0, 0), (0, rows), (0, columns), (0, 0)))
            array = array.reshape(-1, height, down, width * across, channels).sum(axis=2)
            array = array.reshape(-1, height, width, across, channels).sum(axis=3)
        gain = (255.0 if self.high[0] == 1 else 1.0) / (down * across)
        return xp.clip(array * gain + 0.5, 0, 255).astype(xp.uint8)


class ObservationSpace(Record):
    fields: tuple[Field, ...]

    @cached_property
    def vector_fields(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.kind != "image")

    @cached_property
    def image_fields(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.kind == "image")

    @cached_property
    def size(self) -> int:
        return sum(field.size for field in self.vector_fields)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """A name for each element of the flat vector."""
        return tuple(
            field.name + "".join(f"[{i}]" for i in index)
            for field in self.vector_fields
            for index in np.ndindex(field.shape)
        )

    @cached_property
    def mask_columns(self) -> tuple[int, ...]:
        """The places in the flat vector of an action mask that the observation holds."""
        flags = [field.is_mask for field in self.vector_fields for _ in range(field.size)]
        return tuple(np.flatnonzero(flags).tolist())

    @cached_property
    def _plain_shape(self) -> tuple[int, ...] | None:
        """The shape of an observation that is one array of numbers, or else None."""
        first, *others = self.fields
        return None if others or first.path or first.words or first.kind == "image" else first.shape

    @cached_property
    def _categorical(self) -> tuple[tuple[int, Field], ...]:
        """The fields that hold only their categories, each after its first place in the vector."""
        starts = accumulate((field.size for field in self.vector_fields), initial=0)
        placed = zip(starts, self.vector_fields, strict=False)
        return tuple(
            (at, field) for at, field in placed if field.kind == "category" and not field.strays
        )

    def require_categories(self, vector: np.ndarray) -> None:
        """Refuse a vector [B, D] with a number that is not a category where one belongs."""
        for start, field in self._categorical:
            part = vector[:, start : start + field.size]
            if (bad := field.outside(part.reshape(-1, *field.shape))).any():
                row, index = np.argwhere(bad.reshape(part.shape))[0]
                raise AnyprefError(
                    f"The observation's {self.names[start + index]} is {part[row, index]:g}, "
                    f"but its categories are the whole numbers from {field.low[index]:.0f} to "
                    f"{field.high[index]:.0f}."
                )

    def flatten_each(self, observations: Sequence[Any]) -> tuple[Array, tuple[Array, ...]] | None:
        """As `flatten`, quickly, for one observation from each copy. None if any has a flaw."""
        count, parts, images = len(observations), [], []
        for field in self.fields:
            leaves = observations
            try:
                for key in field.path:
                    leaves = [leaf[key] for leaf in leaves]
                array = np.array(leaves, np.float32)
            except (LookupError, TypeError, ValueError):
                return None
            fits = array.shape[1:] == field.shape or (array.ndim == 1 and field.size == 1)
            if not (fits and np.isfinite(array).all()):
                return None
            if field.kind == "image":
                images.append(field.to_image(array, np))
            else:
                parts.append(array.reshape(count, field.size))
        parts = parts or [np.zeros((count, 0), np.float32)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1), tuple(images)

    def flatten(self, observation: Any, xp: Any = np) -> tuple[Array, tuple[Array, ...], bool]:
        """A new float32 vector [B, D], uint8 images, and whether `observation` was a batch.

        A batch has a leading axis on each array, or is a list of dicts. NumPy input is checked
        for NaN and infinity.
        """
        numbers = type(observation) is np.ndarray and observation.dtype.kind in "fiu"
        if numbers and xp is np and observation.shape == self._plain_shape:  # the usual case
            vector = observation.astype(np.float32).reshape(1, -1)
            if math.isfinite(np.vdot(vector, vector)):  # quicker than testing each element
                return vector, (), False
        if isinstance(observation, list) and observation and isinstance(observation[0], Mapping):
            vectors, pictures, _ = zip(*(self.flatten(one) for one in observation), strict=True)
            stacked = tuple(np.concatenate(part) for part in zip(*pictures, strict=True))
            return np.concatenate(vectors), stacked, True
        parts, images, sizes = [], [], set()
        for field in self.fields:
            array, batched = field.read(observation, xp)
            sizes.add(array.shape[0])
            if xp is np and not np.isfinite(array).all():
                index = np.argwhere(~np.isfinite(array))[0]
                place = "".join(f"[{i}]" for i in index[1:])
                raise AnyprefError(f"The observation's {field.name}{place} is {array[*index]}.")
            if field.kind == "image":
                images.append(field.to_image(array, xp))
            else:
                parts.append(array.reshape(array.shape[0], field.size))
        if len(sizes) > 1:
            raise AnyprefError("The parts of the observation have different batch sizes.")
        parts = parts or [xp.zeros((sizes.pop(), 0), xp.float32)]
        return xp.concatenate(parts, axis=1), tuple(images), batched

    def unflatten(self, vector: Array) -> Any:
        """One observation without images as its environment gave it, from its vector [D]."""
        ends = np.cumsum([field.size for field in self.fields])
        leaves = {}
        for field, end in zip(self.fields, ends, strict=True):
            leaf = vector[end - field.size : end].reshape(field.shape)
            leaves[field.path] = leaf if field.kind == "real" else leaf.astype(np.int32)
        return _nest(leaves)


def _nest(leaves: dict[tuple[str | int, ...], Any]) -> Any:
    if () in leaves:
        return leaves[()]
    parts = {
        key: _nest({path[1:]: leaf for path, leaf in leaves.items() if path[0] == key})
        for key in dict.fromkeys(path[0] for path in leaves)
    }
    return parts if any(isinstance(key, str) for key in parts) else tuple(parts.values())


class ActionSpace(Record):
    """Discrete choices with `counts` and `starts`, or real numbers between `low` and `high`.

    Flat actions are int32 [B], numbered from 0 in row-major order, or float32 [B, D] in [−1, 1].
    `shape` is () for a single choice.
    """

    shape: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    dtype: str = "int64"
    words: tuple[tuple[str, ...], ...] = ()  # as in `Field`, for each part of a discrete action

    @property
    def continuous(self) -> bool:
        return bool(self.low)

    @cached_property
    def size(self) -> int:
        """The flags in a mask. Continuous actions have one, which is always set."""
        return math.prod(self.counts)

    def table(self) -> np.ndarray:
        """The environment's action for each number: [A, *shape]."""
        digits = np.indices(self.counts).reshape(len(self.counts), -1).T
        table = (digits + self.starts).astype(object if self.words else self.dtype)
        for part, words in enumerate(self.words):
            if words:
                table[:, part] = np.array(words, object)[digits[:, part]]
        return table.reshape(self.size, *self.shape)

    def blank(self, *rows: int) -> np.ndarray:
        if self.continuous:
            return np.zeros((*rows, len(self.low)), np.float32)
        return np.zeros(rows, np.int32)

    def decoder(self, asarray: Callable[[np.ndarray], Array] = np.asarray) -> Callable:
        """The function from flat actions to the environment's [B, *shape], for a kind of array."""
        if not self.continuous:
            table = asarray(self.table())
            return lambda flat: table[flat]
        low, high = map(asarray, np.array([self.low, self.high], self.dtype))
        half, middle = high / 2 - low / 2, high / 2 + low / 2

        def decode(flat: Array) -> Array:
            actions = flat.astype(low.dtype) * half + middle
            return actions.clip(low, high).reshape(-1, *self.shape)

        return decode

    def single(self, actions: np.ndarray) -> Any:
        """The first of some decoded actions, as Gymnasium's `step` takes it."""
        return actions[0, ...] if self.shape or self.continuous else actions.item(0)

    def each(self, actions: np.ndarray) -> list[Any]:
        """All of some decoded actions, as Gymnasium's `step` takes them."""
        if self.shape or self.continuous:
            return [actions[row, ...] for row in range(len(actions))]
        return actions.tolist()

    def component_flags(self) -> np.ndarray:
        """[K, A]: each action's flags, in the masks of its K components laid end to end."""
        digits = np.indices(self.counts).reshape(len(self.counts), -1)
        return digits + np.cumsum([0, *self.counts[:-1]])[:, None]

    def flatten_mask(self, mask: Any, by_component: bool = False) -> np.ndarray:
        """Bool [B, A] from a flag per action, or from one mask per component.

        Those come as a tuple or laid end to end. `by_component` says which is meant where both
        have as many flags.
        """
        if mask is None:
            return ~np.zeros((1, self.size), bool)  # which is quicker than np.ones
        if self.shape and isinstance(mask, tuple) and tuple(map(np.size, mask)) == self.counts:
            return np.all(np.meshgrid(*mask, indexing="ij"), axis=0).reshape(1, -1)
        try:
            flags = np.array(mask, dtype=np.float32)
        except (TypeError, ValueError):
            flags = np.empty(0, np.float32)
        shapes = ((self.size,), self.counts)
        per_action = flags.shape in shapes or flags.shape[1:] in shapes
        end_to_end = (sum(self.counts),) in (flags.shape, flags.shape[1:])
        if end_to_end and (by_component or not per_action):
            flags = flags[..., self.component_flags()].min(axis=-2)
        elif not per_action:
            raise AnyprefError(
                f"The action mask has shape {flags.shape}. Expected a flag for each of the "
                f"{self.size} actions."
            )
        legal = flags == 1
        if not (legal | (flags == 0)).all():
            raise AnyprefError("An action mask holds 1 or True for legal and 0 or False for not.")
        return legal.reshape(-1, self.size)
