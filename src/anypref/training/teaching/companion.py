"""A teaching scheme as a guide: when to ask the teacher, and how its answer is used."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from anypref.components.networks.qnetwork import QNetwork, utilities
from anypref.components.policy_type import Tensors
from anypref.config.schema import TeachingSettings
from anypref.errors import AnyprefError, unknown
from anypref.learners.exploration import Explorer
from anypref.learners.learner import Learner
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Transition
from anypref.training.guide import Drawn, Guide
from anypref.training.teaching import rules
from anypref.training.teaching.critique import Critique
from anypref.training.teaching.teachers import Teacher


class Lesson(NamedTuple):
    wanted: Array  # bool [N]: the copies that the teacher is asked about now
    advice: Array  # [ticks, N]: the teacher's latest actions, or −1 where there were none
    used: Array  # turns of the budget
    average: Array  # of recent predicted success


class Knowledge(NamedTuple):
    advice: Array  # for each row of replay
    examples: Any


class Companion(Guide):
    def __init__(self, teacher: Teacher, learner: Learner, settings: TeachingSettings) -> None:
        network = learner.network
        if not isinstance(network, QNetwork):
            raise AnyprefError("Teaching needs discrete actions, and these are continuous.")
        if settings.when == "fpt" and not network.architecture.vector:
            raise AnyprefError(
                "teaching.when = 'fpt' reads predicted returns, and this algorithm learns only "
                "utilities. Use anchored or envelope, or another rule."
            )
        if settings.when == "fpt" and settings.success not in network.spec.objectives:
            error = unknown("objective", settings.success, network.spec.objectives)
            raise AnyprefError(f"{error} Name the one that `fpt` predicts with teaching.success.")
        self.teacher, self.learner, self.network = teacher, learner, network
        self.settings, self.fade, self.budget = settings, settings.fade, settings.budget or 0
        self.acts, self.rewarding = settings.how != "ca", settings.how != "ea"
        self.critique = Critique(network, self.budget) if settings.how == "eapc" else None

    def new_state(self, ticks: int, copies: int) -> Lesson:
        advice = np.full((ticks, copies), -1, np.int32)
        return Lesson(np.zeros(copies, bool), advice, np.int32(0), np.float32(0))

    def new_knowledge(self, capacity: int, rng: np.random.Generator) -> Knowledge:
        examples = self.critique.init(rng) if self.critique else ()
        return Knowledge(np.full(capacity, -1, np.int32), examples)

    def watch(
        self, state: Lesson, tensors: Tensors, explorer: Explorer, seen: Observation
    ) -> Lesson:
        settings, average = self.settings, state.average
        aim = self.learner.aim(tensors, explorer.weights)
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
        return state._replace(wanted=wanted, average=average)

    def intervene(
        self, state: Lesson, tensors: Tensors, explorer: Explorer, seen: Observation, xp: Any
    ) -> tuple[Explorer, Lesson]:
        wanted, history, used, _ = map(xp.asarray, state)
        advice = self.teacher.advise(wanted, seen, explorer, tensors["scales"])
        # A teacher can pass, and the mask outranks it. Neither spends the budget.
        taught = wanted & (advice >= 0) & seen.mask[xp.arange(len(advice)), advice]
        state = state._replace(
            advice=xp.concatenate([history[1:], xp.where(taught, advice, -1)[None]]),
            used=used + taught.sum(dtype=xp.int32),
        )
        if self.acts:
            # The teacher's action also ends a run of repeated random ones.
            explorer = explorer._replace(
                action=xp.where(taught, advice, explorer.action),
                repeats=xp.where(taught, 0, explorer.repeats),
            )
        return explorer, state

    def store(
        self, knowledge: Knowledge, state: Lesson, played: Transition, start: Array
    ) -> Knowledge:
        advice, examples = state.advice.reshape(-1), knowledge.examples
        if self.critique:
            examples = self.critique.add(examples, played.observation, advice)
        return Knowledge(jax.lax.dynamic_update_slice(knowledge.advice, advice, (start,)), examples)

    def revise(
        self, knowledge: Knowledge, constants: Tensors, drawn: Drawn, strength: Array
    ) -> tuple[Knowledge, Outcome]:
        """Every scaled objective gets the same reward, so it means the same under all weights."""
        batch, rows, uniform = drawn
        advice, examples, predicted = knowledge.advice[rows], knowledge.examples, 0.0
        if self.critique:
            examples = self.critique.learn(examples, constants, uniform)
            predicted = self.critique.approval(examples, constants, batch.observation, batch.action)
        approval = jnp.where(advice >= 0, jnp.where(advice == batch.action, 1.0, -1.0), predicted)
        size = strength * self.settings.reward * self.rewarding * constants["scales"]
        reward = batch.outcome.reward + approval[:, None] * size
        return knowledge._replace(examples=examples), batch.outcome._replace(reward=reward)

    def summary(self, state: Lesson) -> dict[str, Any]:
        scheme = self.settings.model_dump(include={"how", "when", "budget"})
        return {"teaching": scheme | {"used": int(state.used)}}
