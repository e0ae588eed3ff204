"""What reading a log gives, and the memory that it may take."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anypref.components.trees import take, tree_map
from anypref.errors import TooLargeError
from anypref.machine import free_memory
from anypref.spaces import ActionSpace, ObservationSpace
from anypref.spec import Spec, Transition


class Pieces(NamedTuple):
    """Where each piece lies in its episode. Each array has an entry for each of `starts`."""

    episode: np.ndarray  # int: the episode's number, from 0
    offset: np.ndarray  # int: how many of the episode's steps come before the piece
    whole: np.ndarray  # bool: the piece is all of its episode


class LastSteps(NamedTuple):
    """The last rows of episodes that were cut off, where the table has no next observation."""

    after: np.ndarray  # the transition that each one follows
    rows: Transition  # in which the observation stands in for the next one
    probabilities: np.ndarray | None


class Logged(NamedTuple):
    """Transitions in pieces: runs of consecutive steps, each ending terminated or truncated.

    A piece is a whole episode, unless missing or dropped rows left holes in the episode. The row
    before a hole is marked truncated, and its next observation is the real one.
    """

    spec: Spec
    transitions: Transition  # grouped by episode, in time order
    starts: np.ndarray  # the first row of each piece
    dropped: int  # rows of the table that gave no transition
    # The logged policy's probability of each row's action. For continuous actions it is a density
    # over flat actions, which lie in [−1, 1].
    probabilities: np.ndarray | None = None
    reading: Mapping[str, Any] = {}  # how the table was read, as `logs.reading` describes
    broken: Pieces | None = None  # None if every piece is a whole episode
    last_steps: LastSteps | None = None  # nothing can be learned from them, but their rewards count

    @property
    def pieces(self) -> Pieces:
        count = len(self.starts)
        return self.broken or Pieces(np.arange(count), np.zeros(count, int), np.ones(count, bool))

    @property
    def true_starts(self) -> np.ndarray:
        """The rows at which episodes begin. The other `starts` come after a hole."""
        return self.starts[self.pieces.offset == 0]

    def completed(self) -> tuple["Logged", np.ndarray]:
        """The log with its last steps among the transitions, and for each of those [N] the
        number of its row here, or for a last step that of the row before it.
        """
        size = len(self.transitions.action)
        if self.last_steps is None:
            return self, np.arange(size)
        after, rows, chances = self.last_steps
        source = np.append(np.arange(size), after)
        order = np.argsort(source, stable=True)
        both = take(join([self.transitions, rows]), order)
        starts = np.searchsorted(source[order], self.starts)
        chances = None if chances is None else join([self.probabilities, chances])[order]
        log = self._replace(transitions=both, starts=starts, probabilities=chances, last_steps=None)
        return log, source[order]


def join(parts: Sequence[Any]) -> Any:
    """Concatenate batches of transitions, array by array."""
    return tree_map(lambda *arrays: np.concatenate(arrays), *parts)


def row_bytes(observations: ObservationSpace, actions: int, objectives: int) -> int:
    pixels = sum(math.prod(field.image_shape) for field in observations.image_fields)
    return 2 * (4 * observations.size + pixels + actions) + 4 * objectives + 6


def require_room(name: object, rows: int, size: int, advice: str) -> None:
    """`size` is the bytes of a row. Reading holds up to four copies, and some indices."""
    need, free = rows * (4 * size + 80), free_memory()
    if need > free:
        raise TooLargeError(
            f"{name} has about {rows:,} rows, which need about {need / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. {advice}"
        )


def half_widths(actions: ActionSpace) -> np.ndarray:
    """Each part of a continuous action, per unit of its flat form. A constant part counts as 1."""
    half = (np.array(actions.high) - actions.low) / 2
    return np.where(half > 0, half, 1)


def flat_actions(actions: ActionSpace, values: np.ndarray) -> np.ndarray:
    """The inverse of the space's decoder, for [B, parts] inside the space."""
    if not actions.continuous:
        digits = values.astype(int) - actions.starts
        return np.ravel_multi_index(tuple(digits.T), actions.counts).astype(np.int32)
    middle = (np.array(actions.high) + actions.low) / 2
    return ((values - middle) / half_widths(actions)).clip(-1, 1).astype(np.float32)
