"""Q-learning for discrete actions: with anchor heads, Yang's envelope, and two baselines."""

import math
from typing import TYPE_CHECKING

from anypref.algorithms.algorithm import Facts
from anypref.algorithms.off_policy.algorithm import OffPolicy
from anypref.algorithms.off_policy.settings import OffPolicySettings
from anypref.algorithms.q_learning.presets import thesis
from anypref.components.networks.network import Network
from anypref.config.resolve import Layer
from anypref.errors import AnyprefError

if TYPE_CHECKING:
    from anypref.algorithms.off_policy.update import TDUpdate

QUICK_STEP = 1e-3  # seconds
SHORT_EPISODE = 100  # steps
FEW_STEPS = 300_000  # up to this budget, long episodes get twice the updates
MOST_OUTPUTS = 2**16  # heads × actions × objectives, past which an update takes too long

_LONG: Layer = {
    # Over many steps, a maximum of noisy values adds up to more than waiting costs.
    "target.twin": True,
    "update.every": 4,
    "update.rate": 1.5e-3,
    # By then an episode's return is all but settled, and its policy may be stuck.
    "exploration.horizons": 2,
    # Once ε is low, nothing else would find a better route than the one that is known.
    "exploration.detours": 0.4,
}
_HINDSIGHT: Layer = {
    "update.rate": 2e-3,
    "target.every": 15,
    "target.double": True,
    "loss.homotopy": 0.85,
}


def _for_length(facts: Facts) -> Layer:
    """Defaults move by degrees from those for short episodes to those for twice their length."""
    steps = facts.limit or (facts.pilot().lengths.mean() if facts.pilot else 1)
    if (way := min(math.log2(steps / SHORT_EPISODE), 1)) <= 0:
        return {}
    # Random actions spoil a long route, so it is found only once ε is low.
    ends = {"exploration.end": (0.2, 0.05), "exploration.share": (0.7, 0.3)}
    layer: Layer = {key: round(a + way * (b - a), 3) for key, (a, b) in ends.items()}
    if way <= 0.5:
        return layer
    scarce = (facts.steps or facts.task_steps or 0) <= FEW_STEPS
    return layer | _LONG | ({"update.every": 2, "target.every": 20} if scarce else {})


def _cheap_copies(facts: Facts) -> Layer:
    """A turn of the host loop costs more than a quick simulator's step, so four copies share it.

    That needs a budget with enough episodes for each copy.
    """
    steps = facts.steps or facts.task_steps or math.inf
    quick = 0 < facts.step_seconds < QUICK_STEP and facts.most_copies != 1
    if not quick or steps < 10_000 or facts.pilot is None:
        return {}
    episodes = facts.episodes or steps / facts.pilot().lengths.mean()
    return {"copies": 4} if episodes >= 100 else {}


class QLearning(OffPolicy):
    takes: tuple[str, ...] = ("discrete", "log", "teacher")

    def update(self, network: Network, settings: OffPolicySettings) -> "TDUpdate":
        from anypref.algorithms.q_learning.update import QUpdate

        return QUpdate(network, settings)


class Anchored(QLearning):
    summary = "Q-learning with one torso, and a vector head for each anchor weight"
    trains_for = "anchors"

    def defaults(self, facts: Facts) -> Layer:
        layer = _cheap_copies(facts) | _for_length(facts)
        if facts.spec is not None:
            objectives = len(facts.spec.objectives)
            if (heads := MOST_OUTPUTS // (facts.spec.actions.size * objectives)) < 16:
                layer = layer | {"network.heads": max(heads, objectives + 1)}
        return layer


class Envelope(QLearning):
    summary = "Envelope Q-learning: a vector network conditioned on the weights"
    trains_for, presets = "hindsight", thesis("absolute", "squared")

    def defaults(self, facts: Facts) -> Layer:
        return _HINDSIGHT | {"target.envelope": True, "loss.vector": "squared"}


class Naive(QLearning):
    summary = "Q-learning with a scalar network conditioned on the weights"
    trains_for, vector, takes, presets = (
        "hindsight",
        False,
        ("discrete", "teacher"),
        thesis("squared", "huber"),
    )

    def defaults(self, facts: Facts) -> Layer:
        return _HINDSIGHT


class Fixed(QLearning):
    summary = "Q-learning with a scalar network for one given weighting"
    trains_for, vector, takes = "one", False, ("discrete", "teacher")

    def unused(self, facts: Facts) -> list[str]:
        return [key for key in super().unused(facts) if key != "weights"]

    def check(self, settings: OffPolicySettings) -> None:
        super().check(settings)
        if settings.weights is None:
            raise AnyprefError(f"{self.name} trains for one weighting. Give it with --weights.")


ALGORITHMS = (Anchored(), Envelope(), Naive(), Fixed())
