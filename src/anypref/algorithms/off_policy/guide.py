"""A guide helps training along: it may replace actions, and revise what is learned from.

Its rewards never enter replay or the record of episodes. They go into each sampled batch and
fade to nothing, so the last updates fit the task's own returns.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from anypref.algorithms.off_policy.exploration import Explorer
from anypref.components.policy_type import Tensors
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Transition

Guided = tuple[Explorer, Any, Any]  # with the guide's next state, and its notes [N] on the step


class Drawn(NamedTuple):
    batch: Transition
    rows: Array  # where it lies in replay
    uniform: Array  # a spare random number for each row


class Guide(ABC):
    """Its `state` passes from step to step, and its `knowledge` from update to update."""

    fade: float  # the share of the budget after which it revises nothing

    @abstractmethod
    def revise(
        self, knowledge: Any, constants: Tensors, drawn: Drawn, strength: Array
    ) -> tuple[Any, Outcome]:
        """New knowledge, and the outcomes to learn from. `strength` falls from 1 to 0."""

    def new_state(self) -> Any:
        return ()

    def new_knowledge(self, capacity: int, rng: np.random.Generator) -> Any:
        return ()

    def act(self, state: Any, tensors: Tensors, explorer: Explorer, seen: Observation) -> Guided:
        """See the intended actions, and maybe change them. This is compiled."""
        return explorer, state, ()

    def intervene(
        self,
        state: Any,
        notes: Any,
        scales: Array,
        explorer: Explorer,
        seen: Observation,
        given: list[Any],
    ) -> Guided:
        """The same in any Python code, after `act`, where the environment is not compiled."""
        return explorer, state, notes

    def store(self, knowledge: Any, notes: Any, played: Transition, start: Array) -> Any:
        """Take in a round's notes and transitions, which replay holds from row `start` on."""
        return knowledge

    def named(self, state: Any, knowledge: Any) -> Tensors:
        """Its section of a checkpoint."""
        return {}

    def summary(self, state: Any) -> dict[str, Any]:
        return {}
