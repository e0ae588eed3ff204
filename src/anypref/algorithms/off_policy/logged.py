"""Learning from a log: the same update, held to the actions that the log supports."""

from functools import cached_property

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Problem
from anypref.algorithms.learner import Clock, Decision, State, Trajectory
from anypref.algorithms.off_policy.cautious import CautiousQNetwork
from anypref.algorithms.off_policy.memory import require_memory
from anypref.algorithms.off_policy.support import learn_support, threshold
from anypref.algorithms.off_policy.td_learner import TDLearner
from anypref.algorithms.off_policy.update import TDUpdate
from anypref.components.episodes import EpisodeStats
from anypref.components.networks.qnetwork import QNetwork
from anypref.components.policy_type import Tensors
from anypref.components.trees import merge_axes
from anypref.spaces import Array
from anypref.spec import Observation


class LogLearner(TDLearner):
    def __init__(self, td: TDUpdate, problem: Problem, replay_budgets: float) -> None:
        super().__init__(td, problem)
        require_memory(td, 0, problem.memory)
        assert problem.log is not None
        self.log, self.copies = problem.log, td.settings.update.batch
        self.supported = td.network
        if isinstance(td.network, QNetwork):
            support = {"support": threshold(td.settings.offline.support, self.log)}
            architecture = td.network.architecture.model_copy(update=support)
            self.supported = CautiousQNetwork(problem.spec, architecture)
        self.statistics = td.network.encoder.statistics(self.log.some.observation)

    @cached_property
    def support(self) -> Tensors:
        """The support network's tensors. Finding them also keeps every target within the log."""
        network, updates = self.supported, self.settings.offline.support_updates
        if not isinstance(network, QNetwork):
            return {}  # an actor's own loss holds it near the log
        tensors = learn_support(network, self.statistics, self.log, updates)
        self.log.restrict(lambda seen: network.allowed(self.statistics | tensors, seen, np))
        return tensors

    def init(self, rng: np.random.Generator, start: Tensors) -> State:
        learned = super().init(rng, start).learned
        if start:
            self.statistics = {name: start[name] for name in self.statistics}
        else:
            learned = self.with_statistics(learned, self.statistics)
            learned = self.with_scales(learned, self.log.scales)
        _ = self.support  # learning it restricts the log, which must happen before any update
        # Without chance the loss may be absolute. But one weighting's few outputs then stall short
        # of their targets, most of all in the objectives that it gives no weight.
        deterministic = np.bool_(self.log.verdict == "deterministic" and not self.network.closed)
        return State(learned._replace(td=learned.td._replace(deterministic=deterministic)))

    def act(
        self, state: State, observation: Observation, first: Array, key: Array, clock: Clock
    ) -> Decision:
        raise TypeError("A log's actions are already taken.")

    def update(self, state: State, trajectory: Trajectory, key: Array, clock: Clock) -> State:
        batch = merge_axes(trajectory.transitions)
        td = self.td.step(state.learned.td, batch, 1.0, key, clock.progress)[0]
        return State(state.learned._replace(td=td))

    def calibrate(self, state: State, stats: EpisodeStats, clock: Clock) -> State:
        self.require_sound(state.learned, self.log.largest)
        return state

    def policy(self, state: State) -> Model:
        return Model(self.supported, super().policy(state).tensors | self.support)
