"""What a task looks like to a learner, and the flat types that pass between the layers."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import field_validator

from anypref.errors import AnyprefError, TooLargeError
from anypref.spaces import ActionSpace, Array, ObservationSpace, Record

MAX_OBJECTIVES = 32


def signs_of(objectives: Sequence[str], costs: Sequence[str]) -> np.ndarray:
    """[M]: −1 for a cost. It turns the user's numbers into those inside, and back."""
    return np.array([-1 if name in costs else 1 for name in objectives], np.float32)


def require_positive_cost(name: str, paid: np.ndarray) -> None:
    """Minimising a cost that is already negative would seek the dearest policy."""
    if paid.max() <= 0 > paid.min():
        raise AnyprefError(
            f"{name!r} is already negated: it runs from {paid.min():.6g} to {paid.max():.6g}. "
            "Minimising it would seek the highest cost. Leave it out of minimise, or give it as a "
            "positive number."
        )


def check_objectives(names: Sequence[str]) -> tuple[str, ...]:
    if not names or not all(names) or len(set(names)) < len(names):
        raise AnyprefError(f"Each objective needs a name of its own, but got {list(names)}.")
    if len(names) > MAX_OBJECTIVES:
        raise TooLargeError(
            f"There are {len(names)} objectives and the limit is {MAX_OBJECTIVES}. Merge some."
        )
    return tuple(names)


class Memory(Record):
    """What a policy needs of its episode so far: some of the task's totals, and then the step."""

    base: "Spec"  # the task as its environment gives it
    definitions: dict[str, str]  # the derived objectives' expressions
    columns: tuple[int, ...]  # the base's objectives whose totals end the observation


class Spec(Record):
    """Every objective is maximised inside, so a cost is negated until a user is shown it."""

    observations: ObservationSpace
    actions: ActionSpace
    objectives: tuple[str, ...]
    costs: tuple[str, ...] = ()  # the objectives that the user minimises
    units: dict[str, str] = {}  # noqa: RUF012
    memory: Memory | None = None

    _check_objectives = field_validator("objectives")(check_objectives)

    @property
    def base(self) -> "Spec":
        return self.memory.base if self.memory else self

    @property
    def signs(self) -> np.ndarray:
        return signs_of(self.objectives, self.costs)

    def named(self, values: np.ndarray) -> dict[str, float]:
        """Returns or totals [M] by name, in the user's signs."""
        return dict(zip(self.objectives, (values * self.signs + 0.0).tolist(), strict=True))

    def remember(
        self, observation: "Observation", totals: Array, step: Array, xp: Any = np
    ) -> "Observation":
        """The task's own `observation` as a policy sees it, given totals [B, M] and steps [B]."""
        if self.memory is None:
            return observation
        own, columns = observation.vector, self.memory.columns
        parts = [own] * bool(own.shape[1]) + [totals[:, i : i + 1] for i in columns]
        parts = [part.astype(xp.float32) for part in (*parts, step[:, None])]
        return observation._replace(vector=xp.concatenate(parts, axis=1))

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

    def observe(
        self, obs: Any, mask: Any = None, totals: Any = None, step: Any = None
    ) -> tuple["Observation", bool]:
        """A user's observations and masks as flat arrays, and whether they were a batch."""
        if self.memory is not None:
            observation, batched = self.memory.base.observe(obs, mask)
            so_far = _read_memory(self.memory, totals, step, len(observation.vector))
            return self.remember(observation, *so_far), batched
        vector, images, batched = self.observations.flatten(obs)
        self.observations.require_categories(vector)
        legal = self.actions.flatten_mask(mask)
        if self.mask_columns and len(legal) in (1, len(vector)):  # the caller refuses other sizes
            legal = self.restrict(legal, vector)
        if (mask is not None or self.mask_columns) and not legal.any(axis=1).all():
            raise AnyprefError("The action mask allows no action.")
        return Observation(vector, images, legal), batched


def _read_memory(
    memory: Memory, totals: Any, step: Any, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """A user's totals [rows, M], in order or by name, and steps [rows]."""
    names = memory.base.objectives

    def refuse(problem: str) -> AnyprefError:
        return AnyprefError(
            f"{problem}. This policy depends on its episode so far: give `totals`, the plain sums "
            f"of {', '.join(names)}, and `step`, counted from 0, for each observation."
        )

    if missing := [name for name, x in (("totals", totals), ("step", step)) if x is None]:
        raise refuse(f"Got no {' and no '.join(missing)}")
    for column in memory.columns if isinstance(totals, Mapping) else ():
        if names[column] not in totals:
            raise refuse(f"The totals lack {names[column]!r}")
    try:
        if isinstance(totals, Mapping):
            columns = [np.asarray(totals.get(name, 0), float) for name in names]
            totals = np.stack(np.broadcast_arrays(*columns), axis=-1)
        totals, step = np.asarray(totals, float), np.asarray(step, float)
        if totals.shape[-1:] != (len(names),) and (totals.ndim or totals):  # 0 is an empty sum
            raise ValueError(f"the totals have shape {totals.shape}")
        totals, step = np.broadcast_to(totals, (rows, len(names))), np.broadcast_to(step, rows)
    except (TypeError, ValueError) as error:
        raise refuse(f"The totals or the step do not fit {rows} observations: {error}") from error
    if not (np.isfinite(totals).all() and ((step >= 0) & (step < np.inf)).all()):
        raise refuse("The totals must be finite, and the step not negative")
    return totals * memory.base.signs, step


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
