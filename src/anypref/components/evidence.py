"""Whether stored transitions show that a task is deterministic."""

from typing import Literal, get_args

import numpy as np

from anypref.components.trees import tree_map
from anypref.spec import Transition

Verdict = Literal["unknown", "deterministic", "stochastic"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

REPEATS = 0.2  # the share of rows that must repeat an earlier observation and action


def judge(rows: Transition) -> Verdict:
    """One observation and action with two outcomes settles it. Many repeats without that do too."""
    causes = row_hashes((rows.observation, rows.action))
    effects = row_hashes(rows.outcome._replace(truncated=()))
    distinct = len(np.unique(causes))
    if len(np.unique(causes ^ (effects * np.uint64(3)))) > distinct:
        return "stochastic"
    return "deterministic" if distinct <= (1 - REPEATS) * len(causes) else "unknown"


def row_hashes(tree: object) -> np.ndarray:
    """A 64-bit number for each row's bytes."""
    parts: list[np.ndarray] = []
    tree_map(parts.append, tree)
    parts = [np.asarray(part) for part in parts if part.size]
    rows = len(parts[0])
    width = sum(part.nbytes for part in parts) // rows
    factors = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)
    block, hashes = max(1, 2**20 // width), []  # the product widens each byte to eight
    for start in range(0, rows, block):
        pieces = [np.ascontiguousarray(part[start : start + block]) for part in parts]
        table = np.concatenate([x.reshape(len(x), -1).view(np.uint8) for x in pieces], axis=1)
        hashes.append(table @ factors)
    return np.concatenate(hashes)
