"""Directed exploration: a hashed table of how near each action leads to something little tried.

An action's worth is the larger of its own novelty, 1 / (1 + tries), and the discounted worth of
the best action after it. Following the table goes straight to the edge of what is known, where
random actions would take exponentially long. It steers behaviour alone, and never enters a return.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from anypref.components.networks.encoder import Encoder
from anypref.components.policy_type import Tensors
from anypref.spaces import Array
from anypref.spec import Observation, Transition

SLOTS = 2**17
CELLS = 1024  # about how many cells the real elements of an observation are cut into
DISCOUNT = 0.95


class Table(NamedTuple):
    tries: Array  # [SLOTS + A]: an observation's actions lie side by side
    worth: Array


class Novelty:
    def __init__(self, encoder: Encoder, actions: int, elements: int | None = None) -> None:
        """Only the vector's first `elements` tell observations apart, if that is given."""
        self.actions, self.elements = actions, slice(elements)
        self.exact = encoder.counted[self.elements]
        real = max(1, int((~self.exact).sum()))
        self.bins = float(np.clip(CELLS ** (1 / real), 2, 32)) / 2  # in each unit of scale
        self.sizes = [len(self.exact)]
        self.sizes += [int(np.prod(field.image_shape)) for field in encoder.space.image_fields]

    def init(self) -> Table:
        return Table(*(np.full(SLOTS + self.actions, start, np.float32) for start in (0, 1)))

    def slot(self, tensors: Tensors, observation: Observation) -> Array:
        """Where each observation's actions start in the table: [B]."""
        vector = observation.vector
        standard = (vector - tensors["encoder.centre"]) / tensors["encoder.scale"]
        vector, standard = vector[:, self.elements], standard[:, self.elements]
        cells = jnp.floor(jnp.where(self.exact, vector, standard * self.bins)).astype(jnp.int32)
        rng = np.random.default_rng(0)
        code = jnp.zeros(len(vector), jnp.uint32)
        for part, size in zip((cells, *observation.images), self.sizes, strict=True):
            factors = rng.integers(2**32, size=size, dtype=np.uint32)
            code += (part.reshape(len(vector), size).astype(jnp.uint32) * factors).sum(axis=1)
        code = (code ^ (code >> 15)) * np.uint32(0x9E3779B1)  # spreads neighbouring cells apart
        return (code // (2**32 // SLOTS)).astype(jnp.int32)

    def worth(self, table: Table, tensors: Tensors, observation: Observation) -> Array:
        """[B, A], and 0 for illegal actions."""
        slots = self.slot(tensors, observation)[:, None] + jnp.arange(self.actions)
        return table.worth[slots] * observation.mask

    def count(self, table: Table, tensors: Tensors, played: Transition) -> Table:
        slots = self.slot(tensors, played.observation) + played.action
        return self.refresh(table._replace(tries=table.tries.at[slots].add(1)), tensors, played)

    def refresh(self, table: Table, tensors: Tensors, rows: Transition) -> Table:
        slots = self.slot(tensors, rows.observation) + rows.action
        onward = self.worth(table, tensors, rows.outcome.observation).max(axis=1)
        onward = jnp.where(rows.outcome.terminated, 0, DISCOUNT * onward)
        worth = jnp.maximum(1 / (1 + table.tries[slots]), onward)
        return table._replace(worth=table.worth.at[slots].set(worth))
