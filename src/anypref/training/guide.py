"""A guide helps training along: it may replace actions, and revise what is learned from.

Its rewards never enter replay or the record of episodes. They go into each sampled batch and
fade to nothing, so the last updates fit the task's own returns.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from anypref.components.policy_type import Tensors
from anypref.learners.exploration import Explorer
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Transition


class Drawn(NamedTuple):
    batch: Transition
    rows: Array  # where it lies in replay
    uniform: Array  # a spare random number for each row


class Guide(ABC):
    """Its `state` passes from tick to tick, and its `knowledge` from update to update."""

    fade: float  # the share of the budget after which it revises nothing

    @abstractmethod
    def revise(
        self, knowledge: Any, constants: Tensors, drawn: Drawn, strength: Array
    ) -> tuple[Any, Outcome]:
        """New knowledge, and the outcomes to learn from. `strength` falls from 1 to 0."""

    def new_state(self, ticks: int, copies: int) -> Any:
        return ()

    def new_knowledge(self, capacity: int, rng: np.random.Generator) -> Any:
        return ()

    def watch(self, state: Any, tensors: Tensors, explorer: Explorer, seen: Observation) -> Any:
        """See the intended actions. This is always compiled."""
        return state

    def intervene(
        self, state: Any, tensors: Tensors, explorer: Explorer, seen: Observation, xp: Any
    ) -> tuple[Explorer, Any]:
        """Change them. In the host driver this may call any Python code."""
        return explorer, state

    def store(self, knowledge: Any, state: Any, played: Transition, start: Array) -> Any:
        """Note a round's transitions, which replay holds from row `start` on."""
        return knowledge

    def summary(self, state: Any) -> dict[str, Any]:
        return {}
