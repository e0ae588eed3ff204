"""Weights on the simplex: reading a user's, sampling, spreading and changing units."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from anypref.errors import AnyprefError
from anypref.front.scaling import on_simplex

Weights: TypeAlias = Sequence[float] | Sequence[Sequence[float]] | Mapping[str, Any] | np.ndarray


def read_weights(weights: Weights, objectives: Sequence[str]) -> np.ndarray:
    """A user's weights, normalised: [M] or [B, M]. An objective left out by name weighs 0."""

    def refuse(problem: str) -> AnyprefError:
        return AnyprefError(
            f"{problem}. Give one weight for each of: {', '.join(objectives)}. "
            "Weights are finite, not negative and not all zero."
        )

    if isinstance(weights, Mapping) and (strays := [k for k in weights if k not in objectives]):
        raise refuse(f"There is no objective named {strays[0]!r}")
    try:
        if isinstance(weights, Mapping):
            columns = [np.asarray(weights.get(name, 0), float) for name in objectives]
            array = np.stack(np.broadcast_arrays(*columns), axis=-1)
        else:
            array = np.asarray(weights, float)
    except (TypeError, ValueError) as error:
        raise refuse(f"The weights {weights!r} are not numbers") from error
    if array.ndim > 2:
        raise refuse(f"The weights have shape {array.shape}")
    if array.shape[-1:] != (len(objectives),):
        count = array.shape[-1] if array.ndim else 1
        raise refuse(f"Got {count} weight{'s' * (count != 1)} for {len(objectives)} objectives")
    good = (array >= 0) & (array < np.inf)
    if not good.all():
        index = np.argwhere(~good)[0]
        raise refuse(f"The weight of {objectives[index[-1]]} is {array[*index]:g}")
    total = array.sum(axis=-1, keepdims=True)
    if not total.all():
        raise refuse("The weights are all zero")
    return array / total


def read_weighting(weights: Weights, objectives: Sequence[str]) -> np.ndarray:
    """As `read_weights`, where a batch has no meaning: [M]."""
    array = read_weights(weights, objectives)
    if array.ndim != 1:
        raise AnyprefError(f"Give one weighting at a time, not an array of shape {array.shape}.")
    return array


def rescale(weights: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The weights that rank returns / scales as `weights` rank returns."""
    scaled = weights * scales.astype(float)
    scaled += ~scaled.any(axis=-1, keepdims=True)  # evenly, if all rest on objectives of scale 0
    return on_simplex(scaled)


def unscale(weights: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The inverse of `rescale`."""
    return rescale(weights, 1 / np.where(scales > 0, scales, np.inf))


def sample_weights(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """The standard distribution: |N(0, I)| normalised along the last axis."""
    return on_simplex(np.abs(rng.standard_normal(shape)))


def training_weights(
    rng: np.random.Generator, shape: tuple[int, ...], corners: float
) -> np.ndarray:
    """Random weights. The share `corners` is pushed towards a corner, which few draws reach."""
    weights = sample_weights(rng, *shape)
    if corners:
        weights **= np.where(rng.random((*shape[:-1], 1)) < corners, 4, 1)
        weights /= weights.sum(axis=-1, keepdims=True)
    return weights.astype(np.float32)


def spread_weights(count: int, objectives: int) -> np.ndarray:
    """A fixed, even cover of the simplex that starts with its corners: [count, M]."""
    corners = np.eye(objectives)
    if objectives == 1 or count <= objectives:
        return corners[np.arange(count) % objectives]
    if objectives == 2:
        first = np.linspace(0, 1, count)[1:-1]
        return np.concatenate([corners, np.stack([first, 1 - first], axis=1)])
    # Lloyd's algorithm on the standard distribution, with the corners held in place.
    samples = sample_weights(np.random.default_rng(0), 32 * count, objectives)
    centres = np.concatenate([corners, samples[: count - objectives]])
    for _ in range(10):
        nearest = (samples @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1)
        sums = centres.copy()
        np.add.at(sums, nearest, samples)
        centres[objectives:] = on_simplex(sums)[objectives:]
    return centres
