"""The part of an off-policy algorithm that doesn't depend on its loss."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Algorithm, Facts, Problem
from anypref.algorithms.learner import Learner
from anypref.algorithms.off_policy.design import design
from anypref.algorithms.off_policy.settings import OffPolicySettings
from anypref.algorithms.symptoms import needs_search
from anypref.components.networks.actor_critic import ActorCritic
from anypref.components.networks.build import build_network
from anypref.components.networks.network import Network
from anypref.components.networks.qnetwork import QNetwork
from anypref.config.resolve import Layer
from anypref.errors import AnyprefError
from anypref.spec import Spec

if TYPE_CHECKING:
    from anypref.algorithms.off_policy.update import TDUpdate

CAREFUL: Layer = {
    "exploration.start": 0.2,
    "exploration.end": 0.0,
    "exploration.repeat": 1,
    "exploration.curiosity": 0.0,
    "exploration.detours": 0.0,
    "exploration.warmup": 200,
}
# What the papers' presets start from.
PLAIN_DQN: Layer = {
    "scales": "none",
    "network.encoding": "raw",
    "network.normalise": False,
    "update.batch": 32,
    "update.every": 1,
    "update.repeats": 1,
    "update.rate": 1e-3,
    "update.decay": False,
    "update.clip": 0.0,
    "update.output_rate": 1.0,
    "target.every": 100,
    "target.bounded": False,
    "replay.priority": 0.0,
    "loss.vector": "squared",
    "loss.unbiased": False,
    "exploration.repeat": 1,
    "exploration.curiosity": 0.0,
    "exploration.warmup": 32,
}


class OffPolicy(Algorithm):
    settings = OffPolicySettings
    presets: Mapping[str, Layer] = {"careful": CAREFUL}
    # A head for each anchor weight, any weights as an input, or one weighting at a time.
    trains_for: Literal["anchors", "hindsight", "one"]
    vector: bool = True  # whether it learns a return for each objective, and not one utility
    replay_budgets: float = 1.0  # how many budgets' worth of steps replay holds

    @abstractmethod
    def update(self, network: Network, settings: OffPolicySettings) -> "TDUpdate":
        """The loss and the gradient step. Import them here, so that only training loads JAX."""

    def network(self, spec: Spec, settings: OffPolicySettings) -> Network:
        return build_network(spec, design(spec, settings, self.trains_for, self.vector))

    def learner(self, problem: Problem, settings: OffPolicySettings) -> Learner:
        from anypref.algorithms.off_policy.learner import OffPolicyLearner
        from anypref.algorithms.off_policy.logged import LogLearner

        network = self.network(problem.spec, settings)
        if isinstance(problem.earlier, Network):  # its layers stay, whatever the settings say
            plain = {"members": None, "support": None}
            network = build_network(
                problem.spec, problem.earlier.architecture.model_copy(update=plain)
            )
        kind = OffPolicyLearner if problem.log is None else LogLearner
        return kind(self.update(network, settings), problem, self.replay_budgets)

    def taught_defaults(self, facts: Facts) -> Layer:
        """A teacher is there to prevent failures, so few actions are random, if the task allows."""
        if facts.spec is None or facts.pilot is None:
            return {}
        # A task that must be searched also needs time to find routes that the teacher seldom takes.
        return {"teaching.fade": 0.3} if needs_search(facts.spec, facts.pilot()) else CAREFUL

    def unused(self, facts: Facts) -> list[str]:
        keys = ["weights"]
        if self.trains_for != "anchors":
            keys += ["network.heads", "pareto"]
        if self.trains_for != "hindsight":
            keys += ["network.conditioning", "network.conditioned", "update.weights"]
            keys += ["update.groups"]
        if self.trains_for == "one" or not self.vector:
            keys += ["target.envelope", "target.margin"]
        if not self.vector:
            keys += ["loss.vector", "loss.homotopy", "loss.path"]
        if facts.continuous or "discrete" not in self.takes:
            keys += ["network.conditioning", "network.conditioned", "update.groups"]
            keys += ["target.double", "target.twin", "exploration.curiosity"]
            keys += ["exploration.detours"]
        if facts.continuous is False or "continuous" not in self.takes:
            keys += ["target.smoothing"]
        if facts.logged:
            keys += ["pareto", "exploration", "replay", "shaping", "update.every", "update.repeats"]
        if facts.logged is False or "log" not in self.takes:
            keys += ["offline"]
        return keys

    def check(self, settings: OffPolicySettings) -> None:
        if settings.pareto and settings.derive:
            raise AnyprefError("--pareto is of the task's own objectives. Leave out --derive.")
        if settings.teaching.when == "fpt" and not self.vector:
            raise AnyprefError(
                "teaching.when = 'fpt' reads predicted returns, and this algorithm learns only "
                "utilities. Use anchored or envelope, or another rule."
            )

    def made(self, model: Model) -> bool:
        network = model.policy_type
        if (
            not isinstance(network, QNetwork | ActorCritic)
            or network.architecture.vector != self.vector
        ):
            return False
        actions = "continuous" if network.spec.actions.continuous else "discrete"
        one = network.closed or network.architecture.members
        kind = "one" if one else "anchors" if network.has_heads else "hindsight"
        return kind == self.trains_for and actions in self.takes
