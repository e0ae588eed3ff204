"""Sampling in proportion to priorities, through a sum tree three levels deep."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from anypref.spaces import Array

DEPTH = 3


class Priorities(NamedTuple):
    levels: tuple[Array, ...]  # [1, n], [n, n], [n², n]: each entry sums a row of the next level
    largest: Array  # what a new row starts with
    # The last update's rows and their new priorities. They are written just before the next
    # sample, because XLA copies an array that a loop reads and then writes.
    due_rows: Array
    due: Array


def empty(capacity: int, batch: int) -> Priorities:
    side = math.ceil(capacity ** (1 / DEPTH) + 1e-9)
    levels = tuple(np.zeros((side**depth, side), np.float32) for depth in range(DEPTH))
    return Priorities(levels, np.float32(1), np.zeros(batch, np.int32), np.ones(batch, np.float32))


def even(priorities: Priorities, count: int) -> Priorities:
    """An empty tree, with the same priority given to its first `count` rows."""
    levels = [np.zeros_like(priorities.levels[-1])]
    levels[0].flat[:count] = 1
    for level in reversed(priorities.levels[:-1]):
        levels.insert(0, levels[0].sum(axis=1).reshape(level.shape))
    return priorities._replace(levels=tuple(levels))


def write(priorities: Priorities, rows: Array, values: Array) -> Priorities:
    levels = []
    for level in reversed(priorities.levels):
        rows, place = jax.lax.div(rows, level.shape[1]), jax.lax.rem(rows, level.shape[1])
        levels.append(level.at[rows, place].set(values))
        values = levels[-1][rows].sum(axis=1)
    return priorities._replace(levels=tuple(reversed(levels)))


def report(priorities: Priorities, rows: Array, values: Array) -> Priorities:
    largest = jnp.maximum(0.99 * priorities.largest, values.max())
    return priorities._replace(largest=largest, due_rows=rows, due=values)


def draw(priorities: Priorities, uniform: Array) -> tuple[Priorities, Array, Array]:
    """From uniform draws [DEPTH, B]: the updated tree, rows [B], and the chance of each."""
    priorities = write(priorities, priorities.due_rows, priorities.due)
    side = priorities.levels[0].shape[1]
    running_sum = np.triu(np.ones((side, side), np.float32))
    rows = jnp.zeros(uniform.shape[1], jnp.int32)
    for level, share in zip(priorities.levels, uniform, strict=True):
        cumulative = jnp.matmul(level[rows], running_sum, precision="highest")
        passed = cumulative[:, :-1] < share[:, None] * cumulative[:, -1:]
        rows = rows * side + passed.sum(axis=1, dtype=jnp.int32)
    return priorities, rows, level.reshape(-1)[rows] / priorities.levels[0].sum()
