"""A state made of arrays, to and from the named sections that a checkpoint stores."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from anypref.components.policy_type import Tensors
from anypref.errors import AnyprefError

Sections: TypeAlias = dict[str, Tensors]


def by_path(tree: Any) -> Tensors:
    """Each leaf under its path, for a tree whose layout is the user's own."""
    import jax

    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): x for path, x in leaves}


def as_numpy(leaf: Any) -> np.ndarray:
    if _is_key(leaf):
        import jax

        leaf = jax.random.key_data(leaf)
    return np.asarray(leaf)


def refill(tree: Any, name: Callable[[Any], Sections], stored: Sections) -> Any:
    """`tree` with its leaves replaced by the stored ones. `name` puts leaves in their sections.

    Leaves stay as they are if `name` leaves them out, or if their section was not stored.
    """
    import jax

    leaves, structure = jax.tree.flatten(tree)
    for section, numbers in name(jax.tree.unflatten(structure, range(len(leaves)))).items():
        for key, number in numbers.items() if section in stored else ():
            saved, shape = stored[section].get(key), as_numpy(leaves[number]).shape
            if saved is None or saved.shape != shape:
                raise AnyprefError(f"its section {section!r} has no {key} of shape {shape}")
            leaves[number] = jax.random.wrap_key_data(saved) if _is_key(leaves[number]) else saved
    return jax.tree.unflatten(structure, leaves)


def _is_key(leaf: Any) -> bool:
    return str(getattr(leaf, "dtype", "")).startswith("key<")
