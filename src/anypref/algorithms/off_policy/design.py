"""Choose a network's architecture from the settings and the task's spaces."""

from anypref.algorithms.off_policy.settings import OffPolicySettings
from anypref.components.networks.architecture import Architecture
from anypref.components.networks.encoder import convolutions_for
from anypref.errors import AnyprefError
from anypref.spec import Spec

HEADS = 128
OUTPUTS = 2048  # heads × actions × objectives, which sets the cost of an update


def design(spec: Spec, settings: OffPolicySettings, trains_for: str, vector: bool) -> Architecture:
    network = settings.network
    objectives = len(spec.objectives)
    unit = spec.observations.size + objectives if network.relative else 1
    conditioned = trains_for == "hindsight"
    heads = 1
    if trains_for == "anchors" and objectives > 1:
        affordable = OUTPUTS // (
            spec.actions.size * objectives * (4 if settings.target.twin else 1)
        )
        heads = network.heads or max(min(HEADS, affordable), 16, objectives + 1)
    if spec.actions.continuous and not network.hidden:
        raise AnyprefError("An actor and its critics need at least one layer in network.hidden.")
    continuous = spec.actions.continuous
    return Architecture(
        kind=("joined" if continuous else network.conditioning) if conditioned else "heads",
        vector=vector,
        hidden=tuple(unit * width for width in network.hidden),
        conditioned=tuple(
            unit * width for width in network.conditioned if conditioned and not continuous
        ),
        heads=heads,
        chebyshev=settings.pareto,
        normalise=network.normalise,
        encoding=network.encoding,
        octaves=network.octaves,
        convolutions=tuple(
            convolutions_for(field, network.convolutions)
            for field in spec.observations.image_fields
        ),
    )
