"""Find the outcome that someone likes best, from their answers to "this or that"."""

from collections import Counter

import numpy as np

from anypref.front.scaling import FLOAT32_ROUNDING, on_simplex, to_unit_box
from anypref.front.weights import unscale

SAMPLES = 2000
MOVES = 16  # Metropolis steps after each answer
SLIP = 0.05  # the chance that an answer is wrong
INDIFFERENCE = 0.03  # "equal" means a gap in utility of about this share of the outcomes' distance
SETTLED = 0.97  # the share of the remaining weights that must agree on the best outcome
CONTENDERS = 32
REPEATS = 3  # the most that one question is asked: enough to outvote a slip


class Preference:
    """A sample of the weights that fit the answers so far, on objectives scaled to their ranges.

    An answer makes the weights that it contradicts unlikely, never impossible, so later answers
    can overrule a wrong one.
    """

    def __init__(self, returns: np.ndarray, rng: np.random.Generator) -> None:
        self.rng = rng
        self.points, self.scale = to_unit_box(returns, FLOAT32_ROUNDING)
        # The weights are the normalised absolute values of these: the standard distribution.
        self.draws = rng.standard_normal((SAMPLES, returns.shape[1]))
        self.directions = np.empty((0, returns.shape[1]))  # [Q, M]: preferred minus other
        self.ties = np.empty(0, bool)  # [Q]
        self.asked: Counter[frozenset[int]] = Counter()

    @property
    def weights(self) -> np.ndarray:
        """The mean of the remaining weights, in the user's units."""
        return unscale(on_simplex(np.abs(self.draws)).mean(axis=0), self.scale)

    def question(self) -> tuple[int, int] | None:
        """The two rows that come nearest to halving the remaining weights. None once settled."""
        utility = on_simplex(np.abs(self.draws)) @ self.points.T  # [SAMPLES, N]
        wins = np.bincount(utility.argmax(axis=1), minlength=len(self.points))
        # Before any answer, agreement would be our assumption and not their preference.
        if wins.max() >= (SETTLED * SAMPLES if self.asked else SAMPLES):
            return None
        rows = np.lexsort([-utility.mean(axis=0), -wins])[:CONTENDERS]
        pairs = rows[np.column_stack(np.triu_indices(len(rows), 1))]
        asked = np.array([self.asked[frozenset(pair)] for pair in pairs.tolist()])
        some = utility[: SAMPLES // 4]  # the samples are in no order
        gaps = some[:, pairs[:, 0]] - some[:, pairs[:, 1]]
        cut = np.minimum((gaps > 0).mean(axis=0), (gaps < 0).mean(axis=0)) * (asked < REPEATS)
        if not cut.any():
            return None
        # Of the pairs that cut about equally, take a new one, with the most at stake.
        stake = np.abs(gaps).mean(axis=0) - asked
        best = np.where(cut >= 0.9 * cut.max(), stake, -np.inf).argmax()
        first, second = self.rng.permutation(pairs[best]).tolist()
        return first, second

    def tell(self, better: int, worse: int, equal: bool = False) -> None:
        self.asked[frozenset((better, worse))] += REPEATS if equal else 1
        before = self._likelihood(self.draws)
        direction = self.points[better] - self.points[worse]
        self.directions = np.vstack([self.directions, direction / np.abs(direction).max()])
        self.ties = np.append(self.ties, equal)
        fit = self._likelihood(self.draws)
        kept = self.rng.choice(SAMPLES, SAMPLES, p=on_simplex(np.exp(fit - before)))
        self.draws, fit = self.draws[kept], fit[kept]
        # Resampling halves the distinct samples. Preconditioned Crank-Nicolson steps spread them
        # again. They preserve the normal prior, so only the likelihood decides their acceptance.
        for _ in range(MOVES):
            size = 10 ** self.rng.uniform(-2, 0, (SAMPLES, 1))
            noise = self.rng.standard_normal(self.draws.shape)
            moved = np.sqrt(1 - size**2) * self.draws + size * noise
            moved_fit = self._likelihood(moved)
            taken = moved_fit - fit > -self.rng.exponential(size=SAMPLES)
            self.draws[taken], fit[taken] = moved[taken], moved_fit[taken]

    def _likelihood(self, draws: np.ndarray) -> np.ndarray:
        """The log chance of all the answers, for each sample."""
        gaps = on_simplex(np.abs(draws)) @ self.directions.T
        agreement = (gaps > 0).astype(float)
        agreement[:, self.ties] = np.exp(-0.5 * (gaps[:, self.ties] / INDIFFERENCE) ** 2)
        return np.log(SLIP + (1 - 2 * SLIP) * agreement).sum(axis=1)
