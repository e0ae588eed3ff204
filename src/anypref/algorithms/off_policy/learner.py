"""The off-policy learner: explore, store in replay, and update on batches from it."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from anypref.algorithms.algorithm import Problem
from anypref.algorithms.learner import Clock, Decision, State, Status, Trajectory
from anypref.algorithms.off_policy.exploration import EpsilonGreedy, Explorer, GaussianNoise
from anypref.algorithms.off_policy.guide import Drawn, Guide
from anypref.algorithms.off_policy.memory import require_memory, usual_capacity
from anypref.algorithms.off_policy.shaping import Shaping
from anypref.algorithms.off_policy.td_learner import Learned, TDLearner
from anypref.algorithms.off_policy.teaching.companion import Companion
from anypref.algorithms.off_policy.update import TDUpdate
from anypref.components.episodes import Counts, EpisodeStats
from anypref.components.evidence import VERDICTS, judge
from anypref.components.policy_type import Tensors
from anypref.components.replay import ring
from anypref.components.sampling import uniform
from anypref.components.sections import Sections
from anypref.components.trees import merge_axes
from anypref.spaces import Array
from anypref.spec import Observation

FEWEST_UPDATES = 2500  # a small budget updates more often, to get near this
WARM_UP_TICKS = 32  # with many copies, fewer would show only the first states of an episode


class Experience(NamedTuple):
    replay: ring.Replay
    novelty: Any  # the exploration's table
    verdict: Array  # the number in VERDICTS of what replay has shown about the task
    calibrations: Array  # so far
    guides: dict[str, Any]  # what each one has learned
    progress: Array  # at the last update


class Acting(NamedTuple):
    explorer: Explorer
    guides: dict[str, Any]


class OffPolicyLearner(TDLearner):
    experience = ("replay", "novelty", "evidence")

    def __init__(self, td: TDUpdate, problem: Problem, replay_budgets: float) -> None:
        super().__init__(td, problem)
        settings, spec, budget = self.settings, problem.spec, problem.budget
        # With a budget in episodes the steps are unknown: assume short episodes.
        expected = min(budget.steps, 4 * budget.episodes)
        # A network that takes the weights as input has more to learn with each objective.
        most = 8 if td.network.has_heads else min(4, 12 // td.network.objectives)
        every = settings.update.every or max(2, min(most, expected // FEWEST_UPDATES))
        self.copies = settings.copies
        self.horizon = max(1, round(every / self.copies))
        round_steps = self.horizon * self.copies
        self.updates = settings.update.repeats * max(1, round(round_steps / every))

        steps = replay_budgets * min(budget.steps, budget.episodes * problem.limit)
        rows = settings.replay.capacity or min(problem.earlier_steps + steps, usual_capacity(spec))
        self.capacity = math.ceil(rows / round_steps) * round_steps
        require_memory(td, self.capacity, problem.memory)
        self.fixed_priorities = settings.replay.priority > 0 and not settings.replay.refresh
        self.exploration = (GaussianNoise if spec.actions.continuous else EpsilonGreedy)(td)
        self.guides: dict[str, Guide] = {}
        if problem.potential is not None and settings.shaping:
            self.guides["shaping"] = Shaping(problem.potential, spec, settings)
        if settings.teaching.on:
            self.guides["teaching"] = Companion(problem, td)

    def init(self, rng: np.random.Generator, start: Tensors) -> State:
        learned = super().init(rng, start).learned
        knowledge = {name: g.new_knowledge(self.capacity, rng) for name, g in self.guides.items()}
        zero = np.int32(0)
        table = self.exploration.new_table()
        experience = Experience(self._new_replay(), table, zero, zero, knowledge, np.float32(0))
        states = {name: guide.new_state() for name, guide in self.guides.items()}
        acting = Acting(self.exploration.new_explorer(self.copies), states)
        return State(learned._replace(experience=experience), acting)

    def forget(self, state: State) -> State:
        return _with(state, replay=self._new_replay())

    def cold(self, state: State) -> bool:
        return not state.learned.experience.replay.added

    def warm_up(self, budget: Counts) -> Counts:
        steps = max(self.settings.exploration.warmup, WARM_UP_TICKS * self.copies)
        tenth = [max(1, part // 10) for part in budget[:2]]
        return Counts(min(steps, tenth[0]), tenth[1], budget.seconds / 10)

    def act(
        self, state: State, observation: Observation, first: Array, key: Array, clock: Clock
    ) -> Decision:
        learned, (explorer, guide_states) = state
        tensors = learned.td.tensors
        # An untrained network's greedy action means nothing.
        blind = clock.warming_up & ~learned.calibrated
        epsilon = jnp.where(blind, 1.0, self.exploration.epsilon(clock.progress))
        explorer = self.exploration.choose(
            tensors, learned.experience.novelty, explorer, observation, first, epsilon, key
        )
        states, notes = {}, {}
        for name, guide in self.guides.items():
            explorer, states[name], notes[name] = guide.act(
                guide_states[name], tensors, explorer, observation
            )
        return Decision(explorer.action, Acting(explorer, states), notes)

    def intervene(
        self, state: State, decision: Decision, observation: Observation, given: list[Any]
    ) -> Decision:
        (explorer, states), notes = decision.acting, decision.extras
        scales = state.learned.td.constants["scales"]
        for name, guide in self.guides.items():
            explorer, states[name], notes[name] = guide.intervene(
                states[name], notes[name], scales, explorer, observation, given
            )
        return Decision(explorer.action, Acting(explorer, states), notes)

    def update(self, state: State, trajectory: Trajectory, key: Array, clock: Clock) -> State:
        td, old = state.learned.td, state.learned.experience
        played, notes = merge_axes((trajectory.transitions, trajectory.extras))
        for guide in self.guides.values():  # its rewards widened the range, so find that anew
            faded = (old.progress < guide.fade) & (guide.fade <= clock.progress)
            td = td._replace(reward_range=jnp.where(faded, 0, td.reward_range))
        start, priority = old.replay.added % old.replay.capacity, None
        if self.fixed_priorities:
            errors = self.td.losses(td.parameters, td, played, key, clock.progress)[1]
            priority = (errors + 1e-5) ** self.settings.replay.priority
        experience = old._replace(
            replay=ring.add(old.replay, played, priority),
            novelty=self.exploration.remember(old.novelty, td.constants, played, new=True),
            guides={
                name: guide.store(old.guides[name], notes[name], played, start)
                for name, guide in self.guides.items()
            },
            progress=clock.progress,
        )
        draws = uniform(key, self.updates, 3, self.settings.update.batch)

        def learn(index: Array, pair: tuple) -> tuple:
            own = jax.random.fold_in(key, index)
            return self._learn(pair[0], pair[1], draws[index], own, clock.progress)

        # A loop of no turns skips warm-up's updates without sending replay through a `cond`.
        turns = jnp.where(clock.warming_up, 0, self.updates)
        td, experience = jax.lax.fori_loop(0, turns, learn, (td, experience))
        return State(state.learned._replace(td=td, experience=experience), state.acting)

    def _learn(
        self, td: Any, experience: Experience, draws: Array, key: Array, progress: Array
    ) -> tuple:
        settings, replay = self.settings.replay, experience.replay
        if self.fixed_priorities:
            own = jax.random.fold_in(key, 1)
            stored, rows, chance = ring.sample_distinct(replay, own, draws.shape[1])
        else:
            replay, stored, rows, chance = ring.sample(replay, draws)
        # Where an action always has the same outcome, uneven sampling biases nothing.
        correction = jnp.where(td.deterministic, 0, settings.correction)
        importance_weights = jnp.maximum(chance / chance.max(), 1e-4) ** -correction
        batch, knowledge = stored, {}
        for name, guide in self.guides.items():
            strength = jnp.maximum(1 - progress / guide.fade, 0)
            knowledge[name], outcome = guide.revise(
                experience.guides[name], td.constants, Drawn(batch, rows, draws[-1]), strength
            )
            batch = batch._replace(outcome=outcome)
        importance_weights /= importance_weights.mean()
        td, errors = self.td.step(td, batch, importance_weights, key, progress)
        if not self.fixed_priorities:
            replay = ring.prioritise(replay, rows, (errors + 1e-4) ** settings.priority)
        return td, experience._replace(
            replay=replay,
            novelty=self.exploration.remember(experience.novelty, td.constants, stored, new=False),
            guides=knowledge,
        )

    def calibrate(self, state: State, stats: EpisodeStats, clock: Clock) -> State:
        """Take input statistics from warm-up, determinism from replay, and scales from returns."""
        learned: Learned = state.learned
        replay, verdict = learned.experience.replay, int(learned.experience.verdict)
        self.require_sound(learned, stats.largest)
        rows = min(8192, 2**24 // ring.row_bytes(self.network.spec))
        if not clock.warming_up and replay.added:
            if not learned.calibrated:
                seen = ring.spread_rows(replay, rows).observation
                learned = self.with_statistics(learned, self.network.encoder.statistics(seen))
            count = int(learned.experience.calibrations)
            # Early and often, then rarely: on a GPU, reading replay means copying it.
            if VERDICTS[verdict] != "stochastic" and (count < 8 or count % 8 == 0):
                verdict = VERDICTS.index(judge(ring.stored(replay, rows))) or verdict
            changes = {"verdict": np.int32(verdict), "calibrations": np.int32(count + 1)}
            learned = learned._replace(experience=learned.experience._replace(**changes))
        deterministic = VERDICTS[verdict] == "deterministic"
        td = learned.td._replace(deterministic=np.bool_(deterministic))
        if "ideal" in td.constants and len(stats.front):
            td = td._replace(
                constants=td.constants | {"ideal": np.float32(stats.front.max(axis=0))}
            )
        learned = learned._replace(td=td)
        return State(self.rescaled(learned, stats.scales(deterministic), clock), state.acting)

    def status(self, state: State) -> Status:
        verdict = VERDICTS[int(state.learned.experience.verdict)]
        summaries = {n: g.summary(state.acting.guides[n]) for n, g in self.guides.items()}
        return (
            super()
            .status(state)
            ._replace(
                deterministic=None if verdict == "unknown" else verdict == "deterministic",
                metrics={name: summary for name, summary in summaries.items() if summary},
            )
        )

    def named(self, state: State) -> Sections:
        experience, (explorer, guide_states) = state.learned.experience, state.acting
        sections = super().named(state) | {
            "novelty": self.exploration.named_table(experience.novelty),
            "evidence": {"verdict": experience.verdict, "calibrations": experience.calibrations},
            "exploration": self.exploration.named(explorer) | {"progress": experience.progress},
        }
        guides = self.guides.items()
        return sections | {n: g.named(guide_states[n], experience.guides[n]) for n, g in guides}

    def save(self, state: State) -> Sections:
        return super().save(state) | {"replay": ring.save(state.learned.experience.replay)}

    def load(self, state: State, sections: Sections) -> State:
        state = super().load(state, sections)
        if "replay" not in sections:
            return state
        round_steps = self.horizon * self.copies
        return _with(state, replay=ring.load(self._new_replay(), sections["replay"], round_steps))

    def _new_replay(self) -> ring.Replay:
        prioritised = self.settings.replay.priority > 0
        return ring.empty(self.network.spec, self.capacity, self.settings.update.batch, prioritised)


def _with(state: State, **changes: Any) -> State:
    experience = state.learned.experience._replace(**changes)
    return state._replace(learned=state.learned._replace(experience=experience))
