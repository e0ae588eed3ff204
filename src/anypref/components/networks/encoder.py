"""From an observation to network inputs, in the way that its space calls for."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from anypref.components.networks.architecture import Architecture, Convolution
from anypref.components.networks.layers import convolve, dense_shapes, positions
from anypref.components.policy_type import Shapes, Tensors
from anypref.spaces import Array, Field, ObservationSpace
from anypref.spec import Observation

# Saved agents depend on these three.
LEVELS = 256  # the most values of one element that get an input each
ONE_HOT_INPUTS = 4096  # past this many in all, integers count as plain numbers
FOURIER_ELEMENTS = 16  # with more real elements than this, they get no Fourier features


class Encoder:
    """Every element is standardised. Small integers and categories are also one-hot, a few real
    elements also get Fourier features, and images pass through convolutions.
    """

    def __init__(self, space: ObservationSpace, architecture: Architecture) -> None:
        self.space = space
        self.convolutions = architecture.convolutions
        self.raw = architecture.encoding == "raw"
        fields = space.vector_fields
        # None, for no bound, becomes NaN, which fails every comparison below.
        self.low = np.array([bound for field in fields for bound in field.low], float)
        self.high = np.array([bound for field in fields for bound in field.high], float)
        kinds = np.array([field.kind for field in fields for _ in range(field.size)], str)
        levels = self.high - self.low + 1
        counted = (kinds == "integer") & (levels <= LEVELS)
        if levels[counted].sum() > ONE_HOT_INPUTS:
            counted[:] = False
        self.counted = counted = counted | (kinds == "category")
        # One input is on when first <= element % period < first + span. The period lets a large
        # category be written in digits.
        rows = [
            row for i in np.flatnonzero(counted & (levels > 2)) for row in _digits(i, levels[i])
        ]
        element, self.period, self.first, self.span = (
            np.array(rows, np.float32).reshape(-1, 4).T.copy()
        )
        self.one_hot = element.astype(np.int32)
        self.offset = self.low[self.one_hot].astype(np.float32) - 0.5
        self.has_digits = bool((self.span > 1).any())
        real = np.flatnonzero(~counted)
        octaves = architecture.octaves if len(real) <= FOURIER_ELEMENTS else 0
        self.fourier = np.repeat(real, 2 * octaves).astype(np.int32)
        frequencies = np.repeat(np.pi * 2.0 ** np.arange(octaves), 2)
        self.frequency = np.tile(frequencies, len(real)).astype(np.float32)
        self.phase = np.tile(np.array([0, np.pi / 2], np.float32), len(real) * octaves)

        self.inherited: Tensors = {}  # the first elements' statistics, where those must stay
        self.shapes: Shapes = {}
        self.size = space.size + (0 if self.raw else len(self.one_hot) + len(self.fourier))
        for index, field in enumerate(space.image_fields):
            height, width, channels = field.image_shape
            for depth, layer in enumerate(self.convolutions[index]):
                inputs = layer.kernel**2 * channels
                self.shapes |= dense_shapes(f"image.{index}.{depth}", inputs, layer.channels)
                height, width = positions(height, layer), positions(width, layer)
                channels = layer.channels
            self.size += height * width * channels

    def labels(self, elements: Sequence[Any]) -> list[tuple]:
        """What each input is made from, given a label for each element of the vector."""
        labels: list[tuple] = [(element, "plain") for element in elements]
        if not self.raw:
            hot = zip(self.one_hot.tolist(), self.period, self.first, strict=True)
            waves = zip(self.fourier.tolist(), self.frequency, self.phase, strict=True)
            labels += [(elements[i], "level", *rest) for i, *rest in hot]
            labels += [(elements[i], "wave", *rest) for i, *rest in waves]
        return labels + [("image", index) for index in range(self.size - len(labels))]

    def statistics(self, seen: Observation | None = None) -> Tensors:
        """The centre and scale of each input, from the bounds and from observations seen."""
        centre, scale = np.zeros(self.space.size), np.ones(self.space.size)
        if seen is not None and not self.raw:
            centre, scale = self._standardise(np.asarray(seen.vector, float))
        tensors: Tensors = {"encoder.centre": centre, "encoder.scale": scale}
        for index, field in enumerate(self.space.image_fields):
            mean, spread = np.zeros(field.image_shape), 255.0
            if seen is not None and not self.raw:
                # Without the mean image, a still background drowns the few pixels that change.
                images = np.asarray(seen.images[index])
                mean = images.mean(axis=0)
                spread = np.ptp(images, axis=0).max() / 4 or 64.0
            tensors[f"encoder.image.{index}.centre"] = mean
            tensors[f"encoder.image.{index}.scale"] = np.full(1, spread)
        for name, tensor in self.inherited.items():
            tensors[name][: len(tensor)] = tensor
        return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}

    def _standardise(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        middle, half = (self.high + self.low) / 2, (self.high - self.low) / 2
        mean, deviation = seen.mean(axis=0), seen.std(axis=0)
        still = np.ptp(seen, axis=0) == 0
        # Declared bounds are often placeholders: trust them only if the data fits and fills them.
        fits = (half > 0) & (np.abs(seen - middle).max(axis=0) <= 2 * half)
        trusted = fits & np.where(still, half < 1e4, half <= 30 * deviation)
        scale = np.where(still, np.maximum(np.abs(mean), 1), 3 * deviation)
        return np.where(trusted, middle, mean), np.where(trusted, half, scale)

    def __call__(self, tensors: Tensors, observation: Observation, xp: Any) -> Array:
        """[B, size], with a leading axis when separate networks each have convolutions."""
        parts = self._vector(tensors, observation.vector, xp) if self.space.size else []
        for index, image in enumerate(observation.images):
            name = f"encoder.image.{index}"
            x = (image.astype(xp.float32) - tensors[f"{name}.centre"]) / tensors[f"{name}.scale"]
            for depth, layer in enumerate(self.convolutions[index]):
                x = convolve(tensors, f"image.{index}.{depth}", layer, x, xp)
            parts.append(x.reshape(*x.shape[:-3], math.prod(x.shape[-3:])))
        if parts[-1].ndim > 2:
            parts = [xp.broadcast_to(x, (*parts[-1].shape[:-1], x.shape[-1])) for x in parts]
        return xp.concatenate(parts, axis=-1)

    def _vector(self, tensors: Tensors, vector: Array, xp: Any) -> list[Array]:
        if self.raw:
            return [vector]
        standard = (vector - tensors["encoder.centre"]) / tensors["encoder.scale"]
        parts = [xp.arcsinh(standard)]  # linear near the data seen, and tame far from it
        if len(self.one_hot):
            level = vector[:, self.one_hot] - self.offset
            level = (level % self.period if self.has_digits else level) - self.first
            parts.append(((level >= 0) & (level < self.span)).astype(xp.float32))
        if len(self.fourier):
            parts.append(xp.sin(standard[:, self.fourier] * self.frequency + self.phase))
        return parts


def convolutions_for(
    field: Field, given: Sequence[tuple[int, int, int]] | None
) -> tuple[Convolution, ...]:
    """Unless given: strided layers, until a few positions a side are left."""
    if given is not None:
        return tuple(
            Convolution(channels=channels, kernel=kernel, stride=stride)
            for channels, kernel, stride in given
        )
    side = max(field.image_shape[:2])
    patch = math.ceil(side / 24)
    layers = [Convolution(channels=16, kernel=max(3, patch), stride=max(2, patch))]
    while (side := positions(side, layers[-1])) > 6:
        layers.append(Convolution(channels=32, kernel=3, stride=2))
    return tuple(layers)


def _digits(element: Any, levels: float) -> Sequence[tuple[int, int, int, int]]:
    """(element, period, first, span) for each one-hot input of an element."""
    base = int(levels) if levels <= 4 * LEVELS else LEVELS
    rows, span = [], 1
    while span < levels:
        count = min(base, math.ceil(levels / span))
        rows += [(element, span * base, digit * span, span) for digit in range(count)]
        span *= base
    return rows
