"""Group a log's observations into neighbourhoods, in each of which it acted much alike."""

import numpy as np

from anypref.spaces import ActionSpace
from anypref.spec import Observation, Spec

LEVELS = 32  # columns for one category. More values than this share them
FEW = 8  # a number with no more values than this is a category too
WIDEST, PICTURE = 96, 16  # columns in all and for an image, past which they are projected
KINDS = 64  # of discrete action. The rarest ones count as one
KNOTS = 9  # along one continuous action, and fewer each for several
ROWS, ROWS_A_KIND = 120, 20  # the fewest in a neighbourhood
SAMPLE, COLUMNS = 1500, 24  # that each split looks at


def coordinates(spec: Spec, observation: Observation) -> np.ndarray:
    """Observations as standardised numbers [B, F], without the columns that never change."""
    rng, parts = np.random.default_rng(0), []
    kinds = [field.kind for field in spec.observations.vector_fields for _ in range(field.size)]
    for kind, column in zip(kinds, observation.vector.T, strict=True):
        values = np.unique(column)
        if len(values) > 2 and (kind == "category" or len(values) <= FEW):
            level = np.searchsorted(values, column)[:, None] % LEVELS
            parts.append((level == np.arange(min(len(values), LEVELS))).astype("f4") * 2)
        if kind != "category" or len(values) <= 2:
            parts.append(_standard(column[:, None]))
    for image in observation.images:
        directions = rng.standard_normal((image[0].size, PICTURE), np.float32)
        blocks = np.array_split(image.reshape(len(image), -1), 1 + image.size // 2**24)
        parts.append(_standard(np.concatenate([block @ directions for block in blocks])))
    table = np.concatenate(parts, axis=1)
    table = table[:, np.ptp(table, axis=0) > 0]
    if table.shape[1] > WIDEST:
        table = _standard(table @ rng.standard_normal((table.shape[1], WIDEST), np.float32))
    return table


def _standard(table: np.ndarray) -> np.ndarray:
    centred = table - table.mean(axis=0, dtype=float)
    return (centred / centred.std(axis=0).clip(1e-30) * (np.ptp(table, axis=0) > 0)).astype("f4")


def with_ramps(points: np.ndarray, ramps: int) -> np.ndarray:
    """Features for a linear model: a constant, the coordinates, and random ramps in them."""
    rng, count = np.random.default_rng(0), min(ramps, len(points)) * bool(points.shape[1])
    # Each ramp lies along one to three coordinates, and bends at a logged state.
    ranks = rng.random((points.shape[1], count)).argsort(axis=0)
    directions = rng.standard_normal(ranks.shape) * (ranks <= np.arange(count) % 3)
    bends = points @ directions.astype(points.dtype)
    bends -= bends[rng.integers(len(points), size=count), np.arange(count)]
    np.maximum(bends, 0, out=bends)
    bends -= bends.mean(axis=0)
    bends /= bends.std(axis=0).clip(0.1)
    return np.concatenate([np.ones((len(points), 1), points.dtype), points, bends], axis=1)


class ActionBasis:
    """Flat actions as shares [B, K] of a few kinds: one-hot, or interpolated between knots."""

    def __init__(self, space: ActionSpace, logged: np.ndarray) -> None:
        self.continuous = space.continuous
        if self.continuous:
            self.knots = int(np.clip(32 // len(space.low), 3, KNOTS))
            self.low, self.width = logged.min(axis=0), np.ptp(logged, axis=0).clip(1e-6)
            self.size = self.knots * len(space.low)
        else:
            rank = np.argsort(np.argsort(-np.bincount(logged, minlength=space.size), stable=True))
            self.size = min(space.size, KINDS)
            self.kind = np.minimum(rank, self.size - 1)

    def __call__(self, actions: np.ndarray) -> np.ndarray:
        if not self.continuous:
            return np.eye(self.size, dtype=np.float32)[self.kind[actions]]
        return hats((actions - self.low) / self.width, self.knots).reshape(len(actions), -1)


def hats(place: np.ndarray, knots: int) -> np.ndarray:
    """The shares [..., knots] that interpolate each place from 0 to 1 between even knots."""
    distance = place.clip(0, 1)[..., None] * (knots - 1) - np.arange(knots)
    return (1 - np.abs(distance, dtype="f4")).clip(0)


def neighbourhoods(points: np.ndarray, taken: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The leaf [S] of each point [S, F] in a regression tree of the logged action.

    Each point stands for `rows` [S] of the log, whose actions' shares add up to `taken` [S, K].
    """
    least = max(ROWS, ROWS_A_KIND * taken.shape[1])
    rng, leaf, count = np.random.default_rng(0), np.zeros(len(points), int), 0
    waiting = [np.arange(len(points))]
    while waiting:
        members = waiting.pop()
        total, best, left = rows[members].sum(), -1.0, None
        some = members[:: 1 + len(members) // SAMPLE]
        for column in rng.permutation(points.shape[1])[: COLUMNS * int(total >= 2 * least)]:
            order = some[np.argsort(points[some, column], stable=True)]
            values, below = points[order, column], rows[order].cumsum() + 1e-9
            share, sums = below / below[-1], taken[order].cumsum(axis=0)
            smaller = np.minimum(share, 1 - share)[:-1]
            allowed = (np.diff(values) > 0) & (smaller * total >= max(least, total / 20))
            if allowed.any():
                excess = ((sums - share[:, None] * sums[-1]) ** 2).sum(axis=1)[:-1]
                gain = np.where(allowed, excess / (smaller * (1 - smaller)).clip(1e-9), -1)
                if gain.max() > best:
                    best, left = gain.max(), points[members, column] <= values[gain.argmax()]
        if left is None:
            leaf[members], count = count, count + 1
        else:
            waiting += [members[left], members[~left]]
    return leaf
