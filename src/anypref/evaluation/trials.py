"""Measure a model's policies on given seeds, within a budget of steps."""

from collections.abc import Sequence

import numpy as np

from anypref.agent.model import Model
from anypref.agent.selection import Policies
from anypref.evaluation.simulator import Simulator


def draw_seeds(rng: np.random.Generator, count: int) -> list[int]:
    return rng.integers(2**31, size=count).tolist()


def thinned(weights: int, episodes: int) -> int:
    """How many of some weights to try. Past 32 episodes each, the network's work is held level."""
    return max(1, min(weights, 32 * weights // episodes))


class Trials:
    def __init__(self, model: Model, simulator: Simulator) -> None:
        self.model = model
        self.simulator = simulator
        self.length = 1.0  # the mean episode length in the latest trial
        self._played = np.zeros(2)  # the steps and episodes of all trials

    def run(self, conditions: np.ndarray, seeds: Sequence[int]) -> Policies:
        """The policies for `conditions` [N, C]."""
        returns, lengths, terminated = self.simulator.run(
            lambda observation, rows: self.model.actions(observation, conditions[rows]),
            len(conditions),
            seeds,
        )
        self.length = float(lengths.mean())
        self._played += lengths.sum(), lengths.size
        # Taken from the first episode, so that identical episodes give an error of exactly 0.
        deviations = returns - returns[:, :1]
        return Policies(
            condition=conditions,
            returns=returns[:, 0] + deviations.mean(axis=1),
            stderr=deviations.std(axis=1) / np.sqrt(max(len(seeds) - 1, 1)),
            episodes=np.full(len(conditions), len(seeds)),
            unfinished=1 - terminated.mean(axis=1),
        )

    def repeat(self, policies: Policies, seeds: Sequence[int]) -> Policies:
        """The same policies in the same order, measured afresh."""
        return self.run(policies.condition, seeds)

    def serve(self, policies: Policies, weights: np.ndarray, seeds: Sequence[int]) -> Policies:
        """Measured selection: for each of the user's `weights`, the best policy measured afresh."""
        rows, inverse = np.unique(policies.best(weights), return_inverse=True)
        return self.repeat(policies[rows], seeds)[inverse]

    def within(
        self,
        budget: float,
        conditions: np.ndarray,
        seeds: Sequence[int],
        least: int = 2,
    ) -> Policies:
        """As `run`, for as many of the first policies as `budget` steps allow, but `least`.

        Sharing makes the cost unknown beforehand, so each batch is sized from the one before.
        """
        end = self.simulator.steps + budget
        parts: list[Policies] = []
        # The latest trial may have held good policies alone, and others can take far longer.
        length = max(self.length, self._played[0] / max(self._played[1], 1))
        done, size = 0, max(least, int(budget / (len(seeds) * length) / 2))
        while done < len(conditions) and size > 0:
            before = self.simulator.steps
            parts.append(self.run(conditions[done : done + size], seeds))
            done += len(parts[-1])
            each = (self.simulator.steps - before) / len(parts[-1])
            size = min(16 * size, int((end - self.simulator.steps) / each))
        return Policies.join(*parts)
