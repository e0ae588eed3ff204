"""What makes `act` quick in a control loop, where the same weights come at every step."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from anypref.agent.model import Model, Policy
from anypref.agent.tape import taped
from anypref.spec import Observation

KEPT = 64  # weightings
WORTH_A_SHORTCUT = 4  # calls with one weighting. Recording a tape costs about as much as those
REMEMBERED_BYTES = 2**20  # of observations and actions, for each weighting


class Actor:
    """`Model.actions` for one policy, by the shortcut that its type allows for one observation."""

    def __init__(self) -> None:
        self.calls = 0
        self.shortcut: Callable[[Observation], np.ndarray] | None = None

    def __call__(self, model: Model, observation: Observation, grid: np.ndarray) -> np.ndarray:
        if len(observation.vector) != 1 or not model.policy_type.repeats:
            return model.actions(observation, grid)
        if self.shortcut is None:
            self.calls += 1
            if self.calls < WORTH_A_SHORTCUT:
                return model.actions(observation, grid)
            actions = partial(model.actions, conditions=grid)
            calls = model.policy_type.repeats == "calls"
            self.shortcut = taped(actions, observation) if calls else _remembering(actions)
        return self.shortcut(observation)


def _remembering(actions: Callable[[Observation], np.ndarray]) -> Callable:
    known: dict[bytes, np.ndarray] = {}

    def recall(seen: Observation) -> np.ndarray:
        key = b"".join(part.tobytes() for part in (seen.vector, seen.mask, *seen.images))
        if (action := known.get(key)) is None:
            action = actions(seen)
            if len(known) * (len(key) + 200) < REMEMBERED_BYTES:
                known[key] = action
        return action

    return recall


class Actors:
    """The policy and the actor of each recent weighting."""

    def __init__(self) -> None:
        self.recent: dict[Hashable, tuple[Policy, Actor]] = {}

    def serving(self, wish: Any, rule: str, select: Callable[[Any], Policy]) -> tuple[Policy, Any]:
        numbers = _numbers(wish)
        if known := self.recent.get((rule, numbers)):
            return known
        policy = select(wish)
        if policy.condition.ndim != 1:
            return policy, Model.actions
        if len(self.recent) >= KEPT:
            self.recent = {}
        key = (policy.model, policy.condition.tobytes()) if numbers is None else (rule, numbers)
        return self.recent.setdefault(key, (policy, Actor()))


def _numbers(wish: Any) -> tuple | None:
    """One weighting in a form that can be looked up, or None for anything else."""
    if isinstance(wish, np.ndarray) and wish.ndim == 1:
        wish = wish.tolist()
    if isinstance(wish, dict | list | tuple):
        values = wish.values() if isinstance(wish, dict) else wish
        if all(isinstance(value, float | int) for value in values):
            return tuple(wish.items() if isinstance(wish, dict) else wish)
    return None
