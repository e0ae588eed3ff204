"""The features in which action values are linear."""

from typing import Any

import numpy as np

from anypref.algorithms.neighbourhoods import with_ramps


class Features:
    """A state has a constant, its coordinates, random `ramps` in them, and any `more`.

    The first few of those are repeated for each of the `kinds` of action, up to `interactions` in
    all, and ramps are among them only if `bent`.
    """

    def __init__(
        self,
        points: np.ndarray,
        ramps: int,
        interactions: int,
        kinds: int,
        bent: bool = True,
        more: np.ndarray | None = None,
    ) -> None:
        smooth = with_ramps(points, ramps)
        self.state = smooth if more is None else np.concatenate([smooth, more], axis=1)
        shared = np.clip(interactions // kinds, 1, smooth.shape[1] if bent else 1 + points.shape[1])
        self.shared = np.ascontiguousarray(self.state[:, :shared])
        self.width = self.state.shape[1]
        self.size = self.width + kinds * int(shared)

    def of(self, states: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """[B, size] for states by number [B], and their actions' shares [B, K]."""
        mixed = shares[:, :, None] * self.shared[states, None]
        return np.concatenate([self.state[states], mixed.reshape(len(states), -1)], axis=1)

    def values(self, shares: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """`of(every state, shares) @ coefficients`, without making that table."""
        coefficients = coefficients.astype(self.state.dtype)
        result = self.state @ coefficients[: self.width]
        for share, own in zip(
            shares.T, np.split(coefficients[self.width :], shares.shape[1]), strict=True
        ):
            rows = np.flatnonzero(share)
            result[rows] += share[rows, None] * (self.shared[rows] @ own)
        return result

    def action_sums(self, table: Any, shares: np.ndarray) -> np.ndarray:
        """`table.T @ of(every state, shares)[:, width:]`, for a dense or sparse table [S, N]."""
        blocks = []
        for share in shares.T:
            rows = np.flatnonzero(share)
            blocks.append(table[rows].T @ (share[rows, None] * self.shared[rows]))
        return np.concatenate(blocks, axis=1)
