"""The kind of network that a task's actions call for."""

from anypref.components.networks.actor_critic import ActorCritic
from anypref.components.networks.architecture import Architecture
from anypref.components.networks.network import Network
from anypref.components.networks.qnetwork import QNetwork
from anypref.spec import Spec


def build_network(spec: Spec, architecture: Architecture) -> Network:
    return (ActorCritic if spec.actions.continuous else QNetwork)(spec, architecture)
