"""Estimate a run's memory before anything is allocated."""

import math

from anypref.algorithms.off_policy.update import TDUpdate
from anypref.components.memory import require_room
from anypref.components.replay.ring import row_bytes
from anypref.spec import Spec


def usual_capacity(spec: Spec) -> int:
    return min(1_000_000, 2 * 10**9 // row_bytes(spec))


def require_memory(td: TDUpdate, capacity: int, free: float) -> None:
    network, settings, shapes = td.network, td.settings, td.network.parameter_shapes()
    copies = 2 if settings.target.twin else 1
    rows = copies * settings.update.batch * max(1, td.hindsight_weights)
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
    require_room(needs, free)
