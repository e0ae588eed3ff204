"""A ring buffer of transitions, sampled uniformly or by priority."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from anypref.components.policy_type import Tensors
from anypref.components.replay import priorities
from anypref.components.replay.priorities import Priorities
from anypref.components.sections import refill
from anypref.components.trees import prefixed
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Spec, Transition


class Replay(NamedTuple):
    data: Transition
    added: Array  # rows ever added, less any whole turns of the ring after the first
    priorities: Priorities | None

    @property
    def capacity(self) -> int:
        return self.data.action.shape[0]


def blank(spec: Spec, rows: int) -> Transition:
    def observation() -> Observation:
        fields = spec.observations.image_fields
        return Observation(
            np.zeros((rows, spec.observations.size), np.float32),
            tuple(np.zeros((rows, *field.image_shape), np.uint8) for field in fields),
            np.ones((rows, spec.actions.size), bool),
        )

    reward = np.zeros((rows, len(spec.objectives)), np.float32)
    outcome = Outcome(observation(), reward, np.zeros(rows, bool), np.zeros(rows, bool))
    return Transition(observation(), spec.actions.blank(rows), outcome)


def row_bytes(spec: Spec) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(blank(spec, 1)))


def empty(spec: Spec, capacity: int, batch: int, prioritised: bool) -> Replay:
    tree = priorities.empty(capacity, batch) if prioritised else None
    return Replay(blank(spec, capacity), np.int32(0), tree)


def stored(replay: Replay, most: int | None = None) -> Transition:
    """The filled rows as NumPy arrays, or the `most` newest of them."""
    added = int(replay.added)
    index = np.arange(added - min(added, replay.capacity, most or added), added) % replay.capacity
    return jax.tree.map(lambda column: np.asarray(column)[index], replay.data)


def spread_rows(replay: Replay, most: int) -> Transition:
    """Up to `most` of the filled rows, picked at random."""
    filled = min(int(replay.added), replay.capacity)
    index = np.random.default_rng(0).choice(filled, min(most, filled), replace=False)
    return jax.tree.map(lambda column: np.asarray(column)[index], replay.data)


def save(replay: Replay) -> Tensors:
    """The filled rows in their places, with their priorities."""
    filled = min(int(replay.added), replay.capacity)
    rows = {name: np.asarray(column)[:filled] for name, column in _columns(replay.data).items()}
    return rows | {"added": replay.added} | _priorities(replay)


def load(replay: Replay, saved: Tensors, multiple: int) -> Replay:
    """Fill an empty `replay`. If its size differs, it gets the newest rows, at equal priority."""
    added, filled, tree = int(saved["added"]), len(saved["action"]), _priorities(replay)
    fits = filled == min(added, replay.capacity) and added % multiple == 0
    fits &= all(name in saved and saved[name].shape == x.shape for name, x in tree.items())
    count = filled if fits else min(filled, replay.capacity) // multiple * multiple
    index = slice(None) if fits else np.arange(added - count, added) % max(filled, 1)
    for name, column in _columns(replay.data).items():
        column[:count] = saved[name][index]
    if fits:
        return refill(
            replay._replace(added=np.int32(added)), lambda r: {"": _priorities(r)}, {"": saved}
        )
    even = replay.priorities and priorities.even(replay.priorities, count)
    return Replay(replay.data, np.int32(count), even)


def _columns(rows: Transition) -> Tensors:
    before, action, (after, reward, terminated, truncated) = rows
    columns = {"action": action, "reward": reward, "terminated": terminated, "truncated": truncated}
    for prefix, seen in (("", before), ("next_", after)):
        images = {f"image_{index}": image for index, image in enumerate(seen.images)}
        columns |= prefixed(prefix, {"observation": seen.vector, "mask": seen.mask, **images})
    return columns


def _priorities(replay: Replay) -> Tensors:
    if (tree := replay.priorities) is None:
        return {}
    levels = {f"level_{depth}": level for depth, level in enumerate(tree.levels)}
    rest = {"largest": tree.largest, "due_rows": tree.due_rows, "due": tree.due}
    return prefixed("priorities/", levels | rest)


def add(replay: Replay, rows: Transition, priority: Array = None) -> Replay:
    """The capacity must be a multiple of the number of rows, so that a write never wraps.

    Without a `priority` [rows], they get the largest of late.
    """
    count = rows.action.shape[0]
    start = replay.added % replay.capacity
    data = jax.tree.map(
        lambda column, new: jax.lax.dynamic_update_slice_in_dim(column, new, start, 0),
        replay.data,
        rows,
    )
    tree = replay.priorities
    if tree is not None:
        priority = jnp.full(count, tree.largest) if priority is None else priority
        tree = priorities.write(tree, start + jnp.arange(count), priority)
    added = replay.added + count
    return Replay(data, jnp.where(added < 2 * replay.capacity, added, replay.capacity), tree)


def sample(replay: Replay, uniform: Array) -> tuple[Replay, Transition, Array, Array]:
    """From uniform draws [3, B]: the replay, a batch, its rows, and their relative chances."""
    size = jnp.minimum(replay.added, replay.capacity)
    if replay.priorities is None:
        tree, rows, chance = None, (uniform[0] * size).astype(jnp.int32), jnp.ones(uniform.shape[1])
    else:
        tree, rows, chance = priorities.draw(replay.priorities, uniform)
    rows = jnp.minimum(rows, size - 1)
    batch = jax.tree.map(lambda column: column[rows], replay.data)
    return replay._replace(priorities=tree), batch, rows, chance


def sample_distinct(replay: Replay, key: Array, count: int) -> tuple[Transition, Array, Array]:
    """A batch by priority and without replacement, its rows, and their relative chances."""
    assert replay.priorities is not None
    chances = replay.priorities.levels[-1].reshape(-1)[: replay.capacity]
    scores = jnp.log(chances) + jax.random.gumbel(key, chances.shape)
    rows = jax.lax.top_k(scores, min(count, replay.capacity))[1]
    rows = rows[jnp.arange(count) % jnp.clip(replay.added, 1, len(rows))]  # while it has too few
    return jax.tree.map(lambda column: column[rows], replay.data), rows, chances[rows]


def prioritise(replay: Replay, rows: Array, values: Array) -> Replay:
    if replay.priorities is None:
        return replay
    return replay._replace(priorities=priorities.report(replay.priorities, rows, values))
