"""What a task looks like to a learner, and the flat types that pass between the layers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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

    def observe(self, obs: Any, mask: Any = None) -> tuple["Observation", bool]:
        """A user's observations and masks as flat arrays, and whether they were a batch."""
        vector, images, batched = self.observations.flatten(obs)
        legal = self.actions.flatten_mask(mask)
        if mask is not None and not legal.any(axis=1).all():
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
