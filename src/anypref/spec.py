"""What a task looks like to a learner, and the flat types that pass between the layers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import field_validator

from anypref.errors import AnyprefError, TooLargeError
from anypref.spaces import ActionSpace, Array, ObservationSpace, Record

MAX_OBJECTIVES = 32


def check_objectives(names: Sequence[str]) -> tuple[str, ...]:
    if not names or not all(names) or len(set(names)) < len(names):
        raise AnyprefError(f"Each objective needs a name of its own, but got {list(names)}.")
    if len(names) > MAX_OBJECTIVES:
        raise TooLargeError(
            f"There are {len(names)} objectives and the limit is {MAX_OBJECTIVES}. Merge some."
        )
    return tuple(names)


class Spec(Record):
    observations: ObservationSpace
    actions: ActionSpace
    objectives: tuple[str, ...]

    _check_objectives = field_validator("objectives")(check_objectives)

    @cached_property
    def mask_columns(self) -> tuple[tuple[int, ...], ...]:
        """[K, A]: the places in the vector that must all be set for an action to be legal.

        It is empty unless the observation holds a mask for these actions.
        """
        columns, actions = np.array(self.observations.mask_columns), self.actions
        parts = sum(field.is_mask for field in self.observations.fields)
        if actions.continuous or len(columns) not in (actions.size, sum(actions.counts)):
            return ()
        per_action = len(columns) == actions.size and parts == 1
        table = columns[None] if per_action else columns[actions.component_flags()]
        return tuple(map(tuple, table.tolist()))

    def restrict(self, legal: Array, vector: Array) -> Array:
        """The flags [B or 1, A], less the actions that a mask in the observation forbids."""
        for columns in self.mask_columns:
            legal = legal & (vector[:, np.array(columns)] > 0.5)
        return legal

    def observe(self, obs: Any, mask: Any = None) -> tuple["Observation", bool]:
        """A user's observations and masks as flat arrays, and whether they were a batch."""
        vector, images, batched = self.observations.flatten(obs)
        self.observations.require_categories(vector)
        legal = self.actions.flatten_mask(mask)
        if len(legal) in (1, len(vector)):  # the caller words any other mismatch
            legal = self.restrict(legal, vector)
        if (mask is not None or self.mask_columns) and not legal.any(axis=1).all():
            raise AnyprefError("The action mask allows no action.")
        return Observation(vector, images, legal), batched


class Observation(NamedTuple):
    vector: Array  # float32 [B, D]
    images: tuple[Array, ...]  # each uint8 [B, H, W, C]
    mask: Array  # bool [B, A]


class Outcome(NamedTuple):
    """What a step gives. `observation` is the real next one, also when the episode ends."""

    observation: Observation
    reward: Array  # [B, M], in the user's units
    terminated: Array  # bool [B]
    truncated: Array  # bool [B]


class Transition(NamedTuple):
    observation: Observation
    action: Array  # flat, as ActionSpace describes
    outcome: Outcome
