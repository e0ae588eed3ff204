"""Choose a network's architecture from the settings and the task's spaces."""

import math

from anypref.components.networks.architecture import Architecture, Convolution
from anypref.components.networks.layers import positions
from anypref.config.algorithms import ALGORITHMS
from anypref.config.schema import NetworkSettings, Settings
from anypref.errors import AnyprefError
from anypref.spaces import Field
from anypref.spec import Spec

HEADS = 128
OUTPUTS = 2048  # heads × actions × objectives, which sets the cost of an update


def design(spec: Spec, settings: Settings) -> Architecture:
    algorithm, network = ALGORITHMS[settings.algorithm], settings.network
    objectives = len(spec.objectives)
    unit = spec.observations.size + objectives if network.relative else 1
    conditioned = algorithm.weights == "hindsight"
    heads = 1
    if algorithm.weights == "anchors" and objectives > 1:
        affordable = OUTPUTS // (
            spec.actions.size * objectives * (4 if settings.target.twin else 1)
        )
        heads = network.heads or max(min(HEADS, affordable), 16, 2 * objectives)
    if spec.actions.continuous and not network.hidden:
        raise AnyprefError("An actor and its critics need at least one layer in network.hidden.")
    return Architecture(
        kind=network.conditioning if conditioned else "heads",
        vector=algorithm.vector,
        hidden=tuple(unit * width for width in network.hidden),
        conditioned=tuple(unit * width for width in network.conditioned if conditioned),
        heads=heads,
        normalise=network.normalise,
        encoding=network.encoding,
        octaves=network.octaves,
        convolutions=tuple(
            _convolutions(field, network) for field in spec.observations.image_fields
        ),
    )


def _convolutions(field: Field, network: NetworkSettings) -> tuple[Convolution, ...]:
    """Unless given: strided layers, until a few positions a side are left."""
    if network.convolutions is not None:
        return tuple(
            Convolution(channels=channels, kernel=kernel, stride=stride)
            for channels, kernel, stride in network.convolutions
        )
    side = max(field.image_shape[:2])
    patch = math.ceil(side / 24)
    layers = [Convolution(channels=16, kernel=max(3, patch), stride=max(2, patch))]
    while (side := positions(side, layers[-1])) > 6:
        layers.append(Convolution(channels=32, kernel=3, stride=2))
    return tuple(layers)
