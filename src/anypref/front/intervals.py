"""Confidence intervals: for a mean over episodes, and for a mean over seeds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from anypref.errors import AnyprefError

RESAMPLES = 10_000
TAIL = 0.025  # on each side of a 95% interval


class Estimate(NamedTuple):
    """What an interval needs of the episodes behind each mean. The arrays are [..., M]."""

    mean: np.ndarray
    stderr: np.ndarray
    episodes: np.ndarray  # [..., 1]
    skew: np.ndarray
    floor: np.ndarray  # the lowest episode to allow for, whether or not the sample holds it
    ceiling: np.ndarray
    # Of an estimate from a log [2, ..., M]: what its model's error may add below and above. The
    # floor and the ceiling are then the least and the most that an episode can earn.
    bias: np.ndarray = np.zeros(0)

    @classmethod
    def of(cls, samples: np.ndarray, played: np.ndarray | None = None) -> "Estimate":
        """From samples [..., n, M]. Only those that `played` [..., n] marks count."""
        mask = (np.ones(samples.shape[:-1], bool) if played is None else played)[..., None]
        count = mask.sum(axis=-2)
        # Deviations from one of the episodes, so that identical ones give an error of exactly 0.
        first = np.take_along_axis(samples, mask.argmax(axis=-2, keepdims=True), axis=-2)
        deviations = (samples - first) * mask
        shift = deviations.sum(axis=-2, keepdims=True) / np.maximum(count, 1)[..., None]
        centred = (deviations - shift) * mask
        filled = np.where(mask, samples, first)
        sums = (centred**2).sum(axis=-2), (centred**3).sum(axis=-2)
        mean = (first + shift)[..., 0, :]
        return cls._from_sums(mean, count, *sums, filled.min(axis=-2), filled.max(axis=-2))

    def pool(self, other: "Estimate") -> "Estimate":
        """The estimate from both samples together. `other` may have no episodes."""
        total, gap = np.maximum(self.episodes + other.episodes, 1), other.mean - self.mean
        mean = self.mean + gap * other.episodes / total
        ours, theirs = self._sums(mean), other._sums(mean)
        return self._from_sums(
            mean,
            self.episodes + other.episodes,
            ours[0] + theirs[0],
            ours[1] + theirs[1],
            np.where(other.episodes > 0, np.minimum(self.floor, other.floor), self.floor),
            np.where(other.episodes > 0, np.maximum(self.ceiling, other.ceiling), self.ceiling),
        )

    def projected(self, episodes: int) -> "Estimate":
        """What that many episodes would give, if they looked like these."""
        stderr = self.stderr * np.sqrt(np.maximum(self.episodes - 1, 1) / max(episodes - 1, 1))
        return self._replace(stderr=stderr, episodes=np.full_like(self.episodes, episodes))

    def margins(self, tail: float = TAIL) -> np.ndarray:
        """How far the true mean may lie below and above: [2, ..., M], missing by `tail` on each."""
        if self.bias.size:
            room = np.stack([self.mean - self.floor, self.ceiling - self.mean])
            return np.minimum(self.stderr * student(self.episodes, tail) + self.bias, room)
        if not (self.stderr.any() or (self.ceiling > self.floor).any()):
            return np.zeros((2, *self.mean.shape))  # spares a deterministic run the import
        mirror = Estimate(
            -self.mean, self.stderr, self.episodes, -self.skew, -self.ceiling, -self.floor
        )
        return np.stack([self._below(tail), mirror._below(tail)])

    def interval(self, tail: float = TAIL) -> tuple[np.ndarray, np.ndarray]:
        below, above = self.margins(tail)
        return self.mean - below, self.mean + above

    def _below(self, tail: float) -> np.ndarray:
        """The wider of Student's margin and Gaffke's (2005), which allows for skew and a tail.

        Gaffke's bound is a quantile of the mean, under uniformly random shares, of the episodes
        and one more at the floor. For two outcomes that is Clopper and Pearson's exact bound.
        Otherwise the quantile is taken from the gamma distribution with the same three moments.
        """
        from scipy.special import betaincinv, gammaincinv

        count, drop, width = self.episodes, self.mean - self.floor, self.ceiling - self.floor
        plain = self.stderr * student(count, tail)

        nothing = 0 * self.mean
        worst = Estimate(self.floor, nothing, 0 * count + 1, nothing, self.floor, self.floor)
        both = self.pool(worst)
        spread = both.stderr * np.sqrt(count / (count + 2))
        skew = 2 * both.skew * np.sqrt(count + 2) / (count + 3)
        shape = 4 / np.maximum(skew**2, 1e-4)
        quantile = gammaincinv(shape, np.where(skew < 0, 1 - tail, tail))
        gaffke = self.mean - both.mean + spread * np.abs(quantile - shape) / np.sqrt(shape)

        share = (drop / np.where(width > 0, width, 1)).clip(0, 1)  # of episodes at the ceiling
        lowest = betaincinv(np.maximum(count * share, 1e-9), count * (1 - share) + 1, tail)
        exact = (share - lowest).clip(0) * width
        # Only a sample that lies on its floor and ceiling alone has this much variance.
        most = share * (1 - share) * width**2
        two_outcomes = (width > 0) & (self.stderr**2 * (count - 1) >= (1 - 1e-6) * most)
        # Any two episodes are two outcomes, so a few prove nothing.
        exact = np.where(count < 8, np.maximum(exact, plain), exact)
        return np.where(two_outcomes, exact, np.maximum(plain, np.where(width > 0, gaffke, 0)))

    def _sums(self, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums of the episodes' squared and cubed deviations from `centre`."""
        count, gap = self.episodes, self.mean - centre
        variance = self.stderr**2 * np.maximum(count - 1, 0)
        cubes = self.skew * variance**1.5 + 3 * variance * gap + gap**3
        return count * (variance + gap**2), count * cubes

    @classmethod
    def _from_sums(
        cls,
        mean: np.ndarray,
        count: np.ndarray,
        squares: np.ndarray,
        cubes: np.ndarray,
        floor: np.ndarray,
        ceiling: np.ndarray,
    ) -> "Estimate":
        variance = squares / np.maximum(count, 1)
        scale = variance**1.5
        skew = cubes / np.maximum(count, 1) / np.where(scale > 0, scale, 1)
        return cls(mean, np.sqrt(variance / np.maximum(count - 1, 1)), count, skew, floor, ceiling)


def cvar_terms(samples: np.ndarray, played: np.ndarray, share: float) -> np.ndarray:
    """A number for each of the samples [N, n], whose mean estimates that of their lowest `share`.

    For any t, the mean of t − max(t − x, 0) / share is at most that CVaR, and it equals it at the
    quantile (Rockafellar and Uryasev, 2000). Each sample gets the quantile of the others, so the
    estimate is never biased upwards.
    """
    ordered, count = np.sort(np.where(played, samples, np.inf)), played.sum(axis=1, keepdims=True)
    rank = (np.ceil(share * count) - 1).clip(0, np.maximum(count - 2, 0)).astype(int)
    low, high = (
        np.take_along_axis(ordered, (rank + i).clip(0, np.maximum(count - 1, 0)), 1) for i in (0, 1)
    )
    threshold = np.where(played, np.where(samples <= low, high, low), 0)
    return threshold - np.maximum(threshold - samples, 0) / share


def student(episodes: np.ndarray, tail: float) -> np.ndarray:
    """Student's t quantile at 1 − `tail`, for a mean of that many episodes."""
    from scipy.special import stdtrit

    return stdtrit(np.maximum(episodes - 1, 1), 1 - tail)


def mean_interval(
    samples: ArrayLike, seen: ArrayLike | None = None, tail: float = TAIL
) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends [M] of a 95% interval for the mean of episodes [n, M].

    `seen` [k, M] are outcomes that could have come too, such as 0 and 1 for a rare event. Without
    them, identical episodes give an interval of no width, and so does a single one.
    """
    estimate = Estimate.of(np.asarray(samples, dtype=np.float64))
    if seen is not None:
        estimate = estimate._replace(
            floor=np.minimum(estimate.floor, np.min(seen, axis=0)),
            ceiling=np.maximum(estimate.ceiling, np.max(seen, axis=0)),
        )
    return estimate.interval(tail)


def bootstrap_interval(values: ArrayLike) -> tuple[float, float, float]:
    """The mean and its 95% percentile bootstrap interval. The same values give the same answer."""
    sample = np.sort(np.asarray(values, dtype=np.float64), axis=None)
    if sample.size == 0:
        raise AnyprefError("An interval needs at least one value.")
    rng = np.random.default_rng(0)
    blocks = 1 + sample.size // 100  # bounds the memory for long samples
    shape = (-(-RESAMPLES // blocks), sample.size)
    means = [rng.choice(sample, shape).mean(axis=1) for _ in range(blocks)]
    low, high = np.quantile(means, [TAIL, 1 - TAIL])
    return float(sample.mean()), float(low), float(high)
