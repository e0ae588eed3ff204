"""Estimate a run's memory before anything is allocated."""

import math
from typing import Any

import psutil

from anypref.components.networks.network import Network
from anypref.components.replay.ring import row_bytes
from anypref.config.schema import Settings
from anypref.errors import TooLargeError
from anypref.learners.learner import hindsight_weights
from anypref.spec import Spec


def usual_capacity(spec: Spec) -> int:
    return min(1_000_000, 2 * 10**9 // row_bytes(spec))


def require_memory(
    network: Network, settings: Settings, capacity: int, seeds: int, device: Any
) -> None:
    shapes = network.parameter_shapes()
    copies = 2 if settings.target.twin else 1
    rows = copies * settings.update.batch * max(1, hindsight_weights(network, settings))
    units = sum(shape[-1] for name, shape in shapes.items() if name.endswith(".bias"))
    pixels = sum(math.prod(field.image_shape) for field in network.spec.observations.image_fields)
    inputs = settings.update.batch * (network.encoder.size + 4 * pixels)
    needs = {
        # A checkpoint holds a second copy while it is written.
        f"replay of {capacity:,} transitions": (
            2 * capacity * row_bytes(network.spec),
            "replay.capacity",
        ),
        # Parameters, target, gradient and Adam's two moments, in float32.
        "the network": (
            20 * copies * sum(map(math.prod, shapes.values())),
            "network.hidden or network.heads",
        ),
        "an update": (24 * (rows * units + inputs), "update.batch or update.weights"),
    }
    total = seeds * sum(size for size, _ in needs.values())
    free = (device.memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().available
    if total > free:
        largest = max(needs, key=lambda part: needs[part])
        size, setting = needs[largest]
        raise TooLargeError(
            f"This run needs about {total / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is "
            f"free. Most of it is {largest} ({seeds * size / 1e9:,.1f} GB). Lower {setting}."
        )
