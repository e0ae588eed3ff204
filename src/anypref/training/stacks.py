"""The large arrays of several seeds, which stay stacked on the device from chunk to chunk."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

LARGE = 2**18  # bytes. Smaller arrays cost less to stack again than to keep track of


class Part:
    """One seed's row of a stack. It is copied out only if something reads it."""

    def __init__(self, stack: jax.Array, row: int, owners: int) -> None:
        self.stack, self.row, self.owners = stack, row, owners
        self.shape, self.dtype = stack.shape[1:], stack.dtype
        self.nbytes = stack.nbytes // len(stack)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.stack[self.row], dtype)

    def __getitem__(self, key: Any) -> jax.Array:
        return self.stack[self.row][key]


def stacked(leaves: Sequence[Any], rows: int) -> jax.Array:
    """The seeds' arrays, padded with the first to so many `rows`. The caller may donate it."""
    first = leaves[0]
    if isinstance(first, Part) and first.owners == len(leaves):
        places = [(id(x.stack), x.row) for x in leaves if isinstance(x, Part)]
        if places == [(id(first.stack), row) for row in range(len(leaves))]:
            return first.stack
    whole = [x.stack[x.row] if isinstance(x, Part) else x for x in leaves]
    return jnp.stack(whole + whole[:1] * (rows - len(whole)))


def split(states: Sequence[Any], rows: int) -> tuple[dict[int, jax.Array], list[Any]]:
    """The stacks of the large leaves by their places, and `rows` states with a stand-in there."""
    leaves = [jax.tree.leaves(state) for state in states]
    large = [place for place, x in enumerate(leaves[0]) if getattr(x, "nbytes", 0) >= LARGE]
    stacks = {place: stacked([each[place] for each in leaves], rows) for place in large}
    rest = [replaced(state, dict.fromkeys(large, np.False_)) for state in states]
    return stacks, rest + rest[:1] * (rows - len(rest))


def replaced(state: Any, leaves: dict[int, Any]) -> Any:
    """`state` with other leaves at those places."""
    old, structure = jax.tree.flatten(state)
    return jax.tree.unflatten(structure, [leaves.get(place, x) for place, x in enumerate(old)])
