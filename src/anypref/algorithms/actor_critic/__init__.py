"""An off-policy learner for continuous actions."""

from typing import TYPE_CHECKING

from anypref.algorithms.actor_critic.settings import ActorCriticSettings
from anypref.algorithms.algorithm import Facts
from anypref.algorithms.off_policy.algorithm import OffPolicy
from anypref.algorithms.off_policy.settings import OffPolicySettings
from anypref.components.networks.network import Network
from anypref.config.resolve import Layer

if TYPE_CHECKING:
    from anypref.algorithms.off_policy.update import TDUpdate

DEFAULTS: Layer = {
    "network.octaves": 0,
    "update.batch": 128,
    "update.every": 2,
    "update.rate": 2e-3,
    "target.every": 20,
    "loss.vector": "squared",
    "loss.scalar": "squared",
    "loss.homotopy": 0.5,
    "replay.priority": 0.0,
    "exploration.start": 0.5,
    "exploration.end": 0.1,
    "exploration.repeat": 10,
}
FROM_LOGS: Layer = {"network.octaves": 3, "network.hidden": (64, 64), "target.every": 10}


class ActorCritic(OffPolicy):
    summary = "An actor and twin vector critics for continuous actions, conditioned on the weights"
    trains_for, takes = "hindsight", ("continuous", "log")
    settings: type[OffPolicySettings] = ActorCriticSettings

    def defaults(self, facts: Facts) -> Layer:
        if facts.logged:
            return DEFAULTS | FROM_LOGS
        return DEFAULTS | ({"exploration.corners": 0.5} if facts.shaped else {})

    def unused(self, facts: Facts) -> list[str]:
        return [*super().unused(facts), "offline.support", "offline.support_updates"]

    def update(self, network: Network, settings: OffPolicySettings) -> "TDUpdate":
        from anypref.algorithms.actor_critic.update import ActorCriticUpdate

        return ActorCriticUpdate(network, settings)


ALGORITHMS = (ActorCritic(),)
