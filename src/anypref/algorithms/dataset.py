"""A log prepared for learning: its scales, and how to sample it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from anypref.components.evidence import judge, row_hashes
from anypref.components.scales import return_scales, thin_front, with_runners_up
from anypref.components.trees import take
from anypref.logs.logged import Logged, row_bytes
from anypref.spec import Observation


class Sampler:
    """Rows in proportion to their mass."""

    def __init__(self, mass: np.ndarray) -> None:
        self.cumulative = np.cumsum(mass, dtype=float)

    def __call__(self, uniform: Any) -> np.ndarray:
        return np.searchsorted(self.cumulative[:-1], uniform * self.cumulative[-1], side="right")


class Dataset:
    """It draws from fixed seeds alone, so every seed and every resume sees the same one."""

    def __init__(self, logged: Logged, gamma: float) -> None:
        self.logged = logged
        self.supported_share: float | None = None  # of the legal actions, once it is restricted
        self.transitions = rows = logged.transitions
        self.size = len(rows.action)
        spec = logged.spec
        each = row_bytes(spec.observations, spec.actions.size, len(spec.objectives))
        self.block = int(np.clip(2**25 // each, 1, 16_384))  # rows that are worked on at once
        rng = np.random.default_rng(0)
        self.some = take(rows, rng.choice(self.size, min(self.size, self.block), replace=False))
        self.verdict = judge(rows)

        reward = rows.outcome.reward
        returns, whole = piece_returns(logged, gamma), logged.pieces.whole
        self.returns = returns[whole] if whole.mean() > 0.5 else returns
        self.largest = np.abs(reward).max(axis=0).astype(float)
        good = thin_front(self.returns[-100_000:])
        if self.verdict != "deterministic":
            good = with_runners_up(good, self.returns)
        self.scales = return_scales(good, self.largest)

        pairs = row_hashes((rows.observation, rows.action))
        _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        self.tries = counts[pair]  # how often each row's observation and action were logged
        self.repetitive = len(counts) <= 0.5 * self.size
        # Rare states get more than their share. The mass ignores outcomes, so it biases nothing.
        self.sampler = Sampler(self.tries**-0.5)

    def restrict(self, allowed: Callable[[Observation], np.ndarray]) -> None:
        """Narrow each next observation's mask, so that no target leaves what is `allowed`."""
        rows = self.logged.transitions
        after = rows.outcome.observation
        blocks = (slice(start, start + self.block) for start in range(0, self.size, self.block))
        after = after._replace(mask=np.concatenate([allowed(take(after, part)) for part in blocks]))
        self.transitions = rows._replace(outcome=rows.outcome._replace(observation=after))
        seen = self.some.observation
        self.supported_share = float((allowed(seen).sum(axis=1) / seen.mask.sum(axis=1)).mean())


def piece_returns(logged: Logged, gamma: float) -> np.ndarray:
    """The discounted returns [pieces, M], each from its own first row."""
    reward = logged.transitions.outcome.reward
    ages = np.arange(len(reward)) - np.repeat(logged.starts, np.diff([*logged.starts, len(reward)]))
    return np.add.reduceat(gamma ** ages[:, None] * reward, logged.starts)
