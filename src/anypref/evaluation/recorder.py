"""Keep single episodes of the policies, for their spread and for a typical one."""

from collections.abc import Sequence

import numpy as np

from anypref.agent.model import Model
from anypref.agent.selection import Policies
from anypref.derived import Derivation
from anypref.evaluation.simulator import Episodes, Simulator

SAMPLES, SAMPLE_VALUES = 200, 150_000  # the most episodes of a policy, and numbers in all


def sample_count(table: Policies) -> int:
    noisy = table.stderr.any() or np.any(table.totals_stderr)
    return int(np.clip(SAMPLE_VALUES // table.returns.size, 16, SAMPLES)) if noisy else 1


def typical(samples: np.ndarray) -> np.ndarray:
    """Which of each policy's episodes [N, n, M] lies nearest to their median: [N]."""
    gaps = np.abs(samples - np.nanmedian(samples, axis=1, keepdims=True))
    scale = np.nanmean(gaps, axis=1, keepdims=True)
    return np.nanargmin((gaps / np.where(scale > 0, scale, 1)).sum(axis=2), axis=1)


class Recorder(Simulator):
    """It keeps the episodes that measuring plays, so that their spread costs no further steps."""

    recorded: list[tuple[np.ndarray, Sequence[int], Episodes]] | None = None

    def play(
        self,
        model: Model,
        conditions: np.ndarray,
        seeds: Sequence[int],
        until: float,
        derivation: Derivation | None,
    ) -> Episodes:
        episodes = super().play(model, conditions, seeds, until, derivation)
        if self.recorded is not None:
            self.recorded.append((conditions, seeds, episodes))
        return episodes

    def recall(self, table: Policies) -> tuple[np.ndarray, np.ndarray]:
        """The policies' latest episodes [N, n, M] and their seeds [N, n]. Recording then stops."""
        wanted = np.minimum(table.episodes, sample_count(table))
        samples = np.full((len(table), wanted.max(), table.returns.shape[1]), np.nan)
        seeds, found = np.zeros(samples.shape[:2], int), np.zeros(len(table), int)
        rows = {condition.tobytes(): row for row, condition in enumerate(table.condition)}
        recorded, self.recorded = self.recorded or [], None
        for conditions, played, episodes in reversed(recorded):
            sums = episodes.totals if table.played_out.all() else episodes.returns
            for index, condition in enumerate(conditions.astype(table.condition.dtype)):
                if (row := rows.get(condition.tobytes())) is not None and found[row] < wanted[row]:
                    # Several weights can name one policy, which then meets the same seeds again.
                    new = ~np.isin(played, seeds[row, : found[row]])
                    usable = np.flatnonzero(episodes.lengths[index] * new)
                    taken = usable[: wanted[row] - found[row]]
                    place = row, found[row] + np.arange(len(taken))
                    samples[place], seeds[place] = sums[index, taken], np.take(played, taken)
                    found[row] += len(taken)
        return samples, seeds
