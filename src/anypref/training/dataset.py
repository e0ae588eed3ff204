"""A log prepared for learning: its scales, how to sample it, and the actions it supports."""

from functools import cached_property
from typing import Any

import jax
import numpy as np

from anypref.components.networks.qnetwork import QNetwork
from anypref.components.policy_type import Tensors
from anypref.components.replay.ring import row_bytes
from anypref.config.schema import Settings
from anypref.learners.support import STAGE, SupportLearner
from anypref.logs.read import Logged
from anypref.spec import Observation, Transition
from anypref.training.evidence import judge, row_hashes
from anypref.training.ledger import return_scales, thin_front, with_runners_up

ENOUGH = 5  # tries of an action, in a stochastic task, that count as full support


def take(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda column: column[rows], tree)


class Sampler:
    """Rows in proportion to their mass."""

    def __init__(self, mass: np.ndarray) -> None:
        self.cumulative = np.cumsum(mass, dtype=float)

    def __call__(self, uniform: Any) -> np.ndarray:
        return np.searchsorted(self.cumulative[:-1], uniform * self.cumulative[-1], side="right")


class Dataset:
    """It draws from fixed seeds alone, so every seed and every resume sees the same one."""

    def __init__(self, logged: Logged, network: QNetwork, settings: Settings) -> None:
        """`network` is the agent's, with its support network."""
        self.logged, self.network, self.settings = logged, network, settings
        rows = logged.transitions
        self.size = len(rows.action)
        self.block = max(1, min(16_384, 2**25 // row_bytes(logged.spec)))
        rng = np.random.default_rng(0)
        self.some = take(rows, rng.choice(self.size, min(self.size, self.block), replace=False))
        self.statistics = network.encoder.statistics(self.some.observation)
        self.verdict = judge(rows)
        starts = rng.choice(logged.starts, min(64, len(logged.starts)), replace=False)
        self.starts: Observation = take(rows.observation, starts)

        reward = rows.outcome.reward
        ages = np.arange(self.size) - np.repeat(logged.starts, np.diff([*logged.starts, self.size]))
        self.returns = np.add.reduceat(settings.gamma ** ages[:, None] * reward, logged.starts)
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

    @cached_property
    def support(self) -> Tensors:
        """The support network's tensors."""
        if self.network.support is None:
            return {}
        learner = SupportLearner(self.network.support, self.statistics)
        rng = np.random.default_rng(1)
        labelled = (self.logged.transitions.observation, self.logged.transitions.action)
        # An action that was tried often enough is supported, however rarely it was chosen.
        mass = np.minimum(self.tries, 1 if self.verdict == "deterministic" else ENOUGH) / self.tries

        def drawing(mass: np.ndarray) -> Any:
            sampler = Sampler(mass)
            return lambda shape: take(labelled, sampler(rng.random(shape)))

        stages = max(1, self.settings.offline.support_updates // STAGE)
        if not self.repetitive and self.size >= 100:
            # With one action for each observation, memorising would allow that action alone.
            held = rng.random(self.size) < 0.1
            held_out = drawing(mass * held)((min(self.block, 4096),))
            stages = learner.fit(drawing(mass * ~held), stages, held_out)[1]
        parameters = learner.fit(drawing(mass), stages)[0]
        return {f"support.{name}": tensor for name, tensor in parameters.items()}

    @cached_property
    def transitions(self) -> Transition:
        """The log, with each next observation's mask narrowed so that no target leaves it."""
        rows = self.logged.transitions
        after = rows.outcome.observation
        blocks = (slice(start, start + self.block) for start in range(0, self.size, self.block))
        mask = np.concatenate([self.allowed(take(after, block)) for block in blocks])
        return rows._replace(outcome=rows.outcome._replace(observation=after._replace(mask=mask)))

    def allowed(self, observation: Observation) -> np.ndarray:
        return self.network.allowed(self.statistics | self.support, observation, np)

    def coverage(self) -> dict[str, Any]:
        seen = self.some.observation
        return {
            "transitions": self.size,
            "episodes": len(self.logged.starts),
            "dropped": int(self.logged.dropped),
            "actions": self.logged.spec.actions.size,
            "actions_logged": len(np.unique(self.logged.transitions.action)),
            "supported_share": float((self.allowed(seen).sum(1) / seen.mask.sum(1)).mean()),
            "behaviour_returns": self.returns.mean(axis=0).tolist(),
        }
