"""Look up the plan for a state, a step and totals, in a form that an export can trace too."""

from collections.abc import Mapping

import numpy as np

from anypref.spaces import Array


def find_node(tables: Mapping[str, np.ndarray], state: Array, memory: Array) -> Array:
    """Of the nodes for states [B] at their step, the one whose totals are nearest to `memory`."""
    steps, states = tables["first"].shape
    cell = np.minimum(memory[:, -1].astype(np.int64), steps - 1) * states + state
    first, count = (rows_at(tables[x].ravel(), cell).astype(np.int64) for x in ("first", "count"))
    widest = count.max() if isinstance(count, np.ndarray) else tables["count"].max()
    nodes = first[:, None] + np.minimum(np.arange(widest), count[:, None] - 1)
    gaps = abs(rows_at(tables["memory"], nodes) - memory[:, None]) / tables["units"]
    return first + gaps.sum(axis=2).argmin(axis=1)


def rows_at(table: np.ndarray, index: Array) -> Array:
    """`table[index]`, also for a traced index."""
    if isinstance(index, np.ndarray):
        return table[index]
    flat = np.take_along_axis(table.reshape(len(table), -1), index.reshape(-1, 1), axis=0)
    return flat.reshape(*index.shape, *table.shape[1:])
