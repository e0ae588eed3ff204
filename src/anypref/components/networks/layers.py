"""Dense and convolutional layers. Leading axes on a layer's tensors run separate networks."""

import math
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

from anypref.components.networks.architecture import Convolution
from anypref.components.policy_type import Shapes, Tensors
from anypref.spaces import Array


def dense_shapes(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}


def dense(tensors: Tensors, name: str, x: Array) -> Array:
    return x @ tensors[f"{name}.weight"] + tensors[f"{name}.bias"][..., None, :]


def stack_shapes(name: str, widths: Sequence[int]) -> Shapes:
    shapes: Shapes = {}
    for index, (inputs, outputs) in enumerate(pairwise(widths)):
        shapes |= dense_shapes(f"{name}.{index}", inputs, outputs)
    return shapes


def layer_norm(x: Array, xp: Any) -> Array:
    """Without parameters."""
    x = x - x.sum(axis=-1, keepdims=True) / x.shape[-1]
    return x * (1 / xp.sqrt((x * x).sum(axis=-1, keepdims=True) / x.shape[-1] + 1e-6))


def activate(x: Array, normalise: bool, xp: Any) -> Array:
    return xp.maximum(layer_norm(x, xp) if normalise else x, 0)


def stack(tensors: Tensors, name: str, depth: int, x: Array, normalise: bool, xp: Any) -> Array:
    for index in range(depth):
        x = activate(dense(tensors, f"{name}.{index}", x), normalise, xp)
    return x


def positions(side: int, layer: Convolution) -> int:
    """The outputs along one side. The last window may overhang, so that no pixel is dropped."""
    return max(0, math.ceil((side - layer.kernel) / layer.stride)) + 1


def convolve(tensors: Tensors, name: str, layer: Convolution, x: Array, xp: Any) -> Array:
    """[..., B, H, W, C] to [..., B, H', W', channels], as one matrix product over the windows."""
    height, width = (positions(side, layer) for side in x.shape[-3:-1])
    down, across = ((count - 1) * layer.stride + 1 for count in (height, width))
    overhang = [
        (0, reach + layer.kernel - 1 - side)
        for reach, side in zip((down, across), x.shape[-3:-1], strict=True)
    ]
    if any(after for _, after in overhang):
        x = xp.pad(x, [(0, 0)] * (x.ndim - 3) + overhang + [(0, 0)])
    windows = xp.concatenate(
        [
            x[..., row : row + down : layer.stride, column : column + across : layer.stride, :]
            for row, column in product(range(layer.kernel), repeat=2)
        ],
        axis=-1,
    )
    y = dense(tensors, name, windows.reshape(*x.shape[:-4], -1, windows.shape[-1]))
    return xp.maximum(y, 0).reshape(*y.shape[:-2], -1, height, width, layer.channels)
