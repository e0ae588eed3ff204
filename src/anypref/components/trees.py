"""Trees of arrays: tuples, named tuples and dicts, nested in any way. This needs no JAX."""

from collections.abc import Callable, Mapping
from typing import Any


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    if isinstance(tree, Mapping):
        return {key: tree_map(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, tuple):
        parts = [tree_map(function, *group) for group in zip(tree, *others, strict=True)]
        return type(tree)(*parts) if hasattr(tree, "_fields") else tuple(parts)
    return None if tree is None else function(tree, *others)


def take(tree: Any, rows: Any) -> Any:
    return tree_map(lambda column: column[rows], tree)


def merge_axes(tree: Any) -> Any:
    """[T, N, ...] to [T × N, ...]."""
    return tree_map(lambda x: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]), tree)


def prefixed(prefix: str, tensors: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `prefixed`. It leaves out the other names."""
    return {name[len(prefix) :]: x for name, x in tensors.items() if name.startswith(prefix)}
