"""The episodes that a run plays to watch its own progress. They count as evaluation steps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.evaluation.trials import draw_seeds
from anypref.front.weights import rescale
from anypref.training import checks, enough
from anypref.training.notes import Notes
from anypref.training.setup import Setup

LIMIT_SHARE = 0.2  # the most of a given `evaluation.steps` that watching may take
CHECK_EPISODES, CHECK_STEPS = 16, 5000  # a check stops repeating its episodes at either


class Monitor:
    """Every trial meets the same seeds, so chance doesn't decide between close policies."""

    def __init__(self, setup: Setup, seed: int) -> None:
        self.setup, self.seed, self.settings = setup, seed, setup.settings

    def check(
        self, notes: Notes, policies: Callable[[], Model], progress: float
    ) -> dict[str, Any] | None:
        """A point of the learning curve, if the steps allow one."""
        allowed = 0.6 * self._allowance(notes, progress) * min(1, progress + 0.2)
        allowed -= notes.check_steps
        # Policies share steps until they part, so this is the least that a check can cost.
        if allowed < max(
            notes.check_steps / max(len(notes.checks), 1),
            4 * self.setup.episode_steps(notes.counts),
        ):
            return None
        model, before = policies(), notes.evaluation_steps
        weights = checks.scaled_weights(model.scales)
        conditions = model.condition(weights)
        returns = self._play(notes, model, conditions, 1, allowed)
        # Where steps are to spare, a second episode looks for chance, and more then average it out.
        share = 0.4 * self._allowance(notes, progress) / self.settings.evaluation.checks
        cost = notes.evaluation_steps - before  # none for a log, whose checks are predictions
        count = cost and int(min(min(allowed, share, CHECK_STEPS) / cost, CHECK_EPISODES))
        for played, wanted in ((1, min(count, 2)), (2, count)):
            if returns is None or wanted <= played or (played > 1 and not np.ptp(returns, 1).any()):
                break
            most = before + allowed - notes.evaluation_steps
            if (more := self._play(notes, model, conditions, wanted, most, played)) is not None:
                returns = np.concatenate([returns, more], axis=1)
        notes.check_steps += notes.evaluation_steps - before
        if returns is None:
            return None
        check = checks.new_check(notes.counts.steps, notes.counts.seconds, returns.mean(axis=1))
        return check | {"episodes": returns.shape[1]}

    def note_third(
        self, notes: Notes, policies: Callable[[], Model], progress: float, deterministic: bool
    ) -> None:
        """Keep what the policies earn now, to compare the final ones with."""
        allowed = 0.2 * self._allowance(notes, progress)
        most = enough.FEWEST_SEEDS if deterministic else enough.MOST_SEEDS
        seeds = int(min(allowed / enough.WEIGHTS / self.setup.episode_steps(notes.counts), most))
        notes.third = {}
        if seeds >= enough.FEWEST_SEEDS:
            model = policies()
            weights = enough.paired_weights(model.scales)
            utilities = self._utilities(notes, model, weights, seeds, 1.5 * allowed)
            if utilities is not None:
                notes.third = {"weights": weights.tolist(), "utilities": utilities.tolist()}

    def compare_with_third(self, notes: Notes, model: Model) -> dict[str, Any] | None:
        if not notes.third:
            return None
        weights, before = np.array(notes.third["weights"]), np.array(notes.third["utilities"])
        allowed = self._allowance(notes, 1) - notes.evaluation_steps
        after = self._utilities(notes, model, weights, len(before), allowed)
        return None if after is None else enough.verdict(before, after)

    def evaluate(
        self, notes: Notes, model: Model, conditions: np.ndarray, deterministic: bool
    ) -> np.ndarray:
        """For an outer loop: two episodes, and with chance up to a quarter of the stage's steps."""
        before, steps = notes.evaluation_steps, (notes.counts - notes.stage_start).steps
        returns: Any = self._play(notes, model, conditions, 2, np.inf)
        length = max(1, (notes.evaluation_steps - before) / 2)
        count = min(self.settings.evaluation.episodes, int(0.25 * steps / length))
        if count > 2 and (np.ptp(returns, axis=1).any() or not deterministic):
            returns = self._play(notes, model, conditions, count, np.inf)
        return returns.mean(axis=1)

    def _allowance(self, notes: Notes, progress: float) -> float:
        """The steps that watching may take over the whole run."""
        steps = self.setup.watch_share * notes.counts.steps / max(progress, 1e-9)
        return min(steps, LIMIT_SHARE * (self.settings.evaluation.steps or np.inf))

    def _utilities(
        self, notes: Notes, model: Model, weights: np.ndarray, seeds: int, most: float
    ) -> np.ndarray | None:
        returns = self._play(
            notes, model, model.condition(rescale(weights, model.scales)), seeds, most
        )
        return None if returns is None else np.einsum("wm,wsm->s", weights, returns) / len(weights)

    def _play(
        self,
        notes: Notes,
        model: Model,
        conditions: np.ndarray,
        episodes: int,
        most: float,
        skip: int = 0,
    ) -> np.ndarray | None:
        seeds = draw_seeds(np.random.default_rng([self.seed, 1]), episodes)[skip:]
        returns, steps = self.setup.estimate(model, conditions, seeds, most)
        notes.evaluation_steps += steps
        return returns
