"""Measure a model's policies on given seeds, within a budget of steps."""

import math
from collections.abc import Sequence

import numpy as np

from anypref.agent.model import Model
from anypref.agent.selection import Policies
from anypref.derived import Derivation
from anypref.evaluation.simulator import Simulator
from anypref.evaluation.tails import Tails
from anypref.front.intervals import Estimate, cvar_terms

VALUES_PER_STEP = 50_000  # action values that take about as long to compute as a simulator's step
FORWARD = 10  # a network's pass over an observation costs this many policies' decisions


def draw_seeds(rng: np.random.Generator, count: int) -> list[int]:
    return rng.integers(2**31, size=count).tolist()


def thinned(weights: int, episodes: int) -> int:
    """How many of some weights to try. Past 32 episodes each, fewer are, to bound the work."""
    return max(1, min(weights, 32 * weights // episodes))


class Trials:
    """The columns are the task's objectives or else those of `derivation`, and then `cvars`."""

    def __init__(
        self,
        model: Model,
        simulator: Simulator,
        derivation: Derivation | None = None,
        cvars: Sequence[tuple[int, float]] = (),
    ) -> None:
        """Each of `cvars` is a column and a share of the episodes."""
        self.model, self.simulator = model, simulator
        self.derivation, self.cvars = derivation, cvars
        columns = len(derivation.spec.objectives) if derivation else simulator.objectives
        self.tails = Tails(columns + len(cvars))
        self.per_decision = simulator.values / VALUES_PER_STEP  # the network's work, in steps
        self.per_step = 1 + FORWARD * self.per_decision
        self.until = math.inf  # the simulator's step count that no trial may pass
        self.length = 1.0  # the mean episode length in the latest trial
        self._played = np.zeros(2)  # the steps and episodes of all trials, policy by policy

    @property
    def room(self) -> float:
        """The steps that are left before `until`."""
        return max(self.until - self.simulator.steps, 0)

    def allow(self, steps: float) -> None:
        """Let the trials from now on take that many steps in all."""
        self.until = self.simulator.steps + steps

    def run(self, conditions: np.ndarray, seeds: Sequence[int]) -> Policies:
        """The policies for `conditions` [N, C]. If `until` comes first, some get fewer episodes."""
        episodes = self.simulator.play(self.model, conditions, seeds, self.until, self.derivation)
        played = episodes.lengths > 0
        if self.cvars:
            terms = [cvar_terms(episodes.totals[..., i], played, share) for i, share in self.cvars]
            returns, totals = (np.dstack([sums, *terms]) for sums in episodes[:2])
            episodes = episodes._replace(returns=returns, totals=totals)
        if played.any():
            self.length = float(episodes.lengths[played].mean())
        self._played += episodes.lengths.sum(), played.sum()
        self.tails.add_trial(episodes.totals[played.all(axis=1)])
        count = np.maximum(played.sum(axis=1), 1)
        policies = Policies.of(
            conditions,
            Estimate.of(episodes.returns, played),
            Estimate.of(episodes.totals, played),
            unfinished=(played & ~episodes.terminated).sum(axis=1) / count,
            capped=episodes.capped.sum(axis=1) / count,
        )
        # Chance in when rewards come changes the returns, and leaves the totals as they are.
        self.tails.chance |= bool(policies.stderr.any())
        return policies

    def repeat(self, policies: Policies, seeds: Sequence[int]) -> Policies:
        """The same policies in the same order, measured afresh."""
        return self.run(policies.condition, seeds)

    def extend(self, policies: Policies, rows: np.ndarray, seeds: Sequence[int]) -> Policies:
        """The policies, with more episodes for those in `rows`."""
        return policies.put(rows, policies[rows].pool(self.repeat(policies[rows], seeds)))

    def serve(self, policies: Policies, weights: np.ndarray, seeds: Sequence[int]) -> Policies:
        """Measured selection: the best policy for each of the first `weights` that steps allow."""
        rows, inverse = np.unique(policies.best(weights), return_inverse=True)
        if not self.tails.chance:  # playing them again would give the same
            return policies[rows][inverse]
        return _whole(self.repeat(policies[rows], seeds)[inverse], seeds)

    def within(self, budget: float, conditions: np.ndarray, seeds: Sequence[int]) -> Policies:
        """As `run`, for as many of the first policies as `budget` steps allow, which may be none.

        Sharing makes the cost unknown beforehand, so each batch is sized from the one before.
        The network's work counts too, which matters with thousands of actions.
        """

        def spent() -> float:
            return self.per_step * self.simulator.steps + self.per_decision * self._played[0]

        end = spent() + min(budget, self.room)
        # The latest trial may have held good policies alone, and others can take far longer.
        length = max(self.length, self._played[0] / max(self._played[1], 1))
        size = max(
            1,
            int((end - spent()) / (len(seeds) * length * (self.per_step + self.per_decision)) / 2),
        )
        parts = [self.run(conditions[:0], seeds)]
        done = 0
        while (
            done < len(conditions)
            and size > 0
            and len(seeds) * self.simulator.shortest <= self.room
        ):
            before, batch = spent(), conditions[done : done + size]
            parts.append(_whole(self.run(batch, seeds), seeds))
            if len(parts[-1]) < len(batch):
                break
            done += len(batch)
            size = min(16 * size, int((end - spent()) * len(batch) / (spent() - before)))
        return Policies.join(*parts)


def _whole(policies: Policies, seeds: Sequence[int]) -> Policies:
    """The policies before the first that missed an episode."""
    return policies[np.logical_and.accumulate(policies.episodes == len(seeds))]
