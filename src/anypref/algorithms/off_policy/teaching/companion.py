"""A teaching scheme as a guide: when to ask the teacher, and how its answer is used."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from anypref.algorithms.algorithm import Problem
from anypref.algorithms.off_policy.exploration import Explorer
from anypref.algorithms.off_policy.guide import Drawn, Guide, Guided
from anypref.algorithms.off_policy.teaching import rules
from anypref.algorithms.off_policy.teaching.critique import Critique
from anypref.algorithms.off_policy.teaching.teachers import CompiledTeacher, HostTeacher
from anypref.algorithms.off_policy.update import TDUpdate
from anypref.components.networks.qnetwork import QNetwork, utilities
from anypref.components.policy_type import Tensors
from anypref.components.sections import by_path
from anypref.components.trees import prefixed, tree_map
from anypref.errors import AnyprefError, unknown
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Transition


class Lesson(NamedTuple):
    used: Array  # turns of the budget
    average: Array  # of recent predicted success


class Knowledge(NamedTuple):
    advice: Array  # for each row of replay
    examples: Any


class Companion(Guide):
    def __init__(self, problem: Problem, td: TDUpdate) -> None:
        network, settings = td.network, td.settings.teaching
        if not isinstance(network, QNetwork):
            raise AnyprefError("Teaching needs discrete actions, and these are continuous.")
        if settings.when == "fpt" and settings.success not in network.spec.objectives:
            error = unknown("objective", settings.success, network.spec.objectives)
            raise AnyprefError(f"{error} Name the one that `fpt` predicts with teaching.success.")
        assert problem.teacher is not None
        self.td, self.network, self.hosted = td, network, problem.hosted_teacher
        self.teacher: Any = (HostTeacher if self.hosted else CompiledTeacher)(
            problem.teacher, network.spec
        )
        self.settings, self.fade, self.budget = settings, settings.fade, settings.budget or 0
        self.acts, self.rewarding = settings.how != "ca", settings.how != "ea"
        self.critique = Critique(network, self.budget) if settings.how == "eapc" else None

    def new_state(self) -> Lesson:
        return Lesson(np.int32(0), np.float32(0))

    def new_knowledge(self, capacity: int, rng: np.random.Generator) -> Knowledge:
        examples = self.critique.init(rng) if self.critique else ()
        return Knowledge(np.full(capacity, -1, np.int32), examples)

    def act(self, state: Lesson, tensors: Tensors, explorer: Explorer, seen: Observation) -> Guided:
        """The notes are the advice, or for a hosted teacher, which copies want some."""
        settings, average = self.settings, state.average
        aim = self.td.trained_weights(tensors, explorer.weights)
        q = self.network.action_values(tensors, seen, aim, False, jnp)
        utility = utilities(q, aim, jnp)[:, :, 0]
        wanted = seen.mask.sum(axis=1) > 1  # there is nothing to teach without a choice
        if settings.when == "sit":
            wanted &= jax.vmap(rules.important, (0, 0, None))(
                utility, seen.mask, settings.importance
            )
        elif settings.when == "sut":
            wanted &= jax.vmap(rules.uncertain, (0, 0, None))(
                utility, seen.mask, settings.uncertainty
            )
        elif settings.when == "fpt":
            index = self.network.spec.objectives.index(settings.success)
            success = q[jnp.arange(len(q)), explorer.action, index, 0]
            wanted &= rules.failing(success, average, settings.prognosis)
            average = rules.recent_average(average, success)
        wanted &= jnp.cumsum(wanted) <= self.budget - state.used
        state = state._replace(average=average)
        if self.hosted:
            return explorer, state, wanted
        return self._follow(state, jnp.where(wanted, self.teacher(seen), -1), explorer, seen, jnp)

    def intervene(
        self,
        state: Lesson,
        notes: Array,
        scales: Array,
        explorer: Explorer,
        seen: Observation,
        given: list[Any],
    ) -> Guided:
        if not self.hosted:
            return explorer, state, notes
        advice = self.teacher(np.asarray(notes), seen, explorer, scales, given)
        return self._follow(tree_map(np.asarray, state), advice, explorer, seen, np)

    def _follow(
        self, state: Lesson, advice: Array, explorer: Explorer, seen: Observation, xp: Any
    ) -> Guided:
        # A teacher can pass, and the mask outranks it. Neither spends the budget.
        taught = (advice >= 0) & seen.mask[xp.arange(len(advice)), advice]
        state = state._replace(used=state.used + taught.sum(dtype=xp.int32))
        if self.acts:
            # The teacher's action also ends a run of repeated random ones.
            explorer = explorer._replace(
                action=xp.where(taught, advice, explorer.action),
                repeats=xp.where(taught, 0, explorer.repeats),
            )
        return explorer, state, xp.where(taught, advice, -1)

    def store(
        self, knowledge: Knowledge, advice: Array, played: Transition, start: Array
    ) -> Knowledge:
        examples = knowledge.examples
        if self.critique:
            examples = self.critique.add(examples, played.observation, advice)
        return Knowledge(jax.lax.dynamic_update_slice(knowledge.advice, advice, (start,)), examples)

    def revise(
        self, knowledge: Knowledge, constants: Tensors, drawn: Drawn, strength: Array
    ) -> tuple[Knowledge, Outcome]:
        """Every scaled objective gets the same reward, so it means the same under all weights."""
        batch, rows, uniform = drawn
        advice, examples = knowledge.advice[rows], knowledge.examples
        approval = jnp.where(advice == batch.action, 1.0, -1.0) * (advice >= 0)
        if self.critique:
            examples = self.critique.learn(examples, constants, uniform)
            predicted = self.critique.approval(examples, constants, batch.observation, batch.action)
            approval = jnp.where(advice >= 0, 0, predicted)  # the teacher acted in those rows
        size = strength * self.settings.reward * self.rewarding * constants["scales"]
        reward = batch.outcome.reward + approval[:, None] * size
        return knowledge._replace(examples=examples), batch.outcome._replace(reward=reward)

    def named(self, state: Lesson, knowledge: Knowledge) -> Tensors:
        own = {"used": state.used, "average": state.average, "row_advice": knowledge.advice}
        return own | prefixed("examples/", by_path(knowledge.examples))

    def summary(self, state: Lesson) -> dict[str, Any]:
        scheme = self.settings.model_dump(include={"how", "when", "budget"})
        return scheme | {"used": int(state.used)}
