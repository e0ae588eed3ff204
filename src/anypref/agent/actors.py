"""What makes `act` quick in a control loop, which gives it one observation at a time."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from anypref.agent.model import Model, Policy
from anypref.agent.tape import taped
from anypref.spec import Observation

KEPT = 256  # weightings, and policies
# The calls after which a tape is recorded, which by then could have saved what recording costs.
FOR_ALL_POLICIES, FOR_ONE_POLICY = 4, 16
REMEMBERED_BYTES = 2**18  # of observations and actions, for each policy

Actor = Callable[[Observation, np.ndarray], np.ndarray]  # as `Model.actions`


class Actors:
    """The policy of each recent weighting, and an actor for each recent policy.

    A network's policies share one tape, which takes the condition as an input. A policy that is
    used often gets its own, which leaves out all that depends on the condition alone.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._shared = _Shortcut(model.actions, partial(taped, model.actions), FOR_ALL_POLICIES)
        self._by_weights: dict[Hashable, tuple[Policy, Actor]] = {}
        self._by_policy: dict[Hashable, Actor] = {}

    def serving(
        self, wish: Any, rule: str, select: Callable[[Any], Policy]
    ) -> tuple[Policy, Actor]:
        key = rule, _hashable(wish)
        if known := self._by_weights.get(key):
            return known
        policy = select(wish)
        model = policy.model or self.model
        if policy.condition.ndim != 1 or not model.policy_type.repeats:
            return policy, model.actions
        name = model, policy.condition.tobytes()
        if (actor := self._by_policy.get(name)) is None:
            _keep(self._by_policy, name, actor := self._new_actor(model))
        if key[1] is not None:
            _keep(self._by_weights, key, (policy, actor))
        return policy, actor

    def _new_actor(self, model: Model) -> Actor:
        if model.policy_type.repeats == "observations":
            return _Shortcut(model.actions, partial(_remembering, model), 1)
        usual = self._shared if model is self.model else model.actions
        return _Shortcut(usual, partial(_own_tape, model), FOR_ONE_POLICY)


class _Shortcut:
    """The `usual` actor. After so many `calls` with one observation, the one that `make` gives."""

    def __init__(
        self, usual: Actor, make: Callable[[Observation, np.ndarray], Actor], calls: int
    ) -> None:
        self.usual, self.make, self.calls = usual, make, calls
        self.quick: Actor | None = None

    def __call__(self, observation: Observation, conditions: np.ndarray) -> np.ndarray:
        if len(observation.vector) != 1:
            return self.usual(observation, conditions)
        if self.quick is None:
            self.calls -= 1
            if self.calls > 0:
                return self.usual(observation, conditions)
            self.quick = self.make(observation, conditions)
        return self.quick(observation, conditions)


def _own_tape(model: Model, example: Observation, conditions: np.ndarray) -> Actor:
    return taped(lambda seen, _: model.actions(seen, conditions), example, conditions)


def _remembering(model: Model, *_: Any) -> Actor:
    known: dict[bytes, np.ndarray] = {}

    def recall(seen: Observation, conditions: np.ndarray) -> np.ndarray:
        key = b"".join([part.tobytes() for part in (seen.vector, seen.mask, *seen.images)])
        if (action := known.get(key)) is None:
            action = model.actions(seen, conditions)
            if len(known) * (len(key) + 200) < REMEMBERED_BYTES:  # 200 is Python's overhead
                known[key] = action
        return action

    return recall


def _keep(cache: dict, key: Hashable, value: Any) -> None:
    if len(cache) >= KEPT:
        cache.clear()
    cache[key] = value


def plain_numbers(wish: Any) -> tuple | None:
    """The numbers in a flat array, list or tuple, or None for anything else."""
    if isinstance(wish, np.ndarray):
        return tuple(wish.tolist()) if wish.ndim == 1 and wish.dtype.kind in "fiu" else None
    if isinstance(wish, (list, tuple)) and all(isinstance(x, (float, int)) for x in wish):
        return tuple(wish)
    return None


def _hashable(wish: Any) -> tuple | None:
    """One weighting, in order or by name, in a form that can be looked up."""
    if isinstance(wish, dict):
        return tuple(wish.items()) if plain_numbers([*wish.values()]) else None
    return plain_numbers(wish)
