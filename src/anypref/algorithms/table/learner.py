"""The learner of `table`. Its state changes in place."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Problem
from anypref.algorithms.dataset import Dataset
from anypref.algorithms.holdout import places
from anypref.algorithms.learner import Clock, Decision, Learner, State, Status, Trajectory
from anypref.algorithms.table import exploration, fitness
from anypref.algorithms.table.counts import Counts
from anypref.algorithms.table.derived import plan_derived
from anypref.algorithms.table.estimate import Estimate
from anypref.algorithms.table.lookup import Lookup
from anypref.algorithms.table.policies import outline, plan_policies
from anypref.algorithms.table.settings import TableSettings
from anypref.components.episodes import UNLIMITED, EpisodeStats
from anypref.components.policy_type import Tensors
from anypref.components.scales import given_scales
from anypref.components.sections import Sections
from anypref.components.trees import prefixed, take, under
from anypref.errors import TooLargeError
from anypref.front.weights import rescale
from anypref.spaces import Array, Record
from anypref.spec import Observation

NOVELTY = 0.15  # the share of episodes that still head for novelty once there are optimistic plans
REDRAW = 200  # the steps after which a long episode takes another plan
FIRST_REVIEW, REVIEW_GROWTH, TEST_GROWTH = 200, 1.15, 1.5
EVIDENCE_STEPS, EVIDENCE_EPISODES = 1000, 4  # before any verdict on repeats
NOISY_TRIES = 5  # of each action, that the budget must allow where chance has a part
# To stop early without chance: the tries of every action, and the episodes or else steps.
SURE_TRIES, SURE_EPISODES, SURE_STEPS = 5, 300, 100_000
# To stop early with chance: the mean tries of an action, and the steps.
AMPLE_TRIES, AMPLE_STEPS = 1000, 200_000


@dataclass
class Notes:
    """The part of the state that is saved as JSON."""

    steps: int = 0  # of this run
    progress: float = 0.0  # of the budget, as of the latest chunk
    next_routes: int = 0  # the step at which each kind of planning is due
    next_review: int = FIRST_REVIEW
    next_test: int = 0  # for hidden state
    horizon: int = 1
    only: list[float] | None = None  # the user's weights, inside an outer loop
    deterministic: bool | None = None
    known: bool = False  # whether more steps would teach it next to nothing
    unfit: str = ""
    too_large: bool = False
    told: bool = False  # whether a status has reported that it is too large


@dataclass
class Learned:
    counts: Counts
    history: fitness.History
    notes: Notes = field(default_factory=Notes)
    plans: Tensors = field(default_factory=dict)  # each [S, A, plans], for the states known then
    planned: tuple[Any, Model, dict[str, Any]] | None = None  # the latest policy, to plan it once


class TableLearner(Learner):
    compiled = False
    knowledge = ()  # an agent holds its counts, so further training needs no checkpoint

    def __init__(self, problem: Problem, settings: TableSettings) -> None:
        self.problem, self.spec, self.settings = problem, problem.spec, settings.table
        self.copies, self.gamma = settings.copies, settings.gamma
        self.objectives = len(problem.spec.objectives)
        self.scales = given_scales(settings, self.objectives)
        self.stops_early = settings.table.stop_early and problem.log is None

    def init(self, rng: np.random.Generator, start: Tensors) -> State:
        counts = Counts(self.spec, under("counts.", start))
        if self.problem.log is not None or not self.problem.earlier_steps:
            counts.mark_stale()
        learned = Learned(counts, fitness.History(self.copies, self.objectives))
        if self.problem.log is not None:
            self._count_log(learned, self.problem.log)
        return State(learned, {"age": np.zeros(self.copies, int), "plan": np.zeros(self.copies)})

    def act(
        self, state: State, observation: Observation, first: Array, key: Any, clock: Clock
    ) -> Decision:
        counts, plans = state.learned.counts, state.learned.plans
        at, age = counts.identify(observation), np.where(first, 0, state.acting["age"])
        # Each copy's `plan` is a number from 0 to 1 that picks one.
        plan = np.where(age % REDRAW == 0, key.random(len(at)), state.acting["plan"])
        tries = counts.states["tries"][at]
        cost = exploration.try_cost(tries, state.learned.notes.horizon)
        if "routes" in plans:
            cost = np.minimum(cost, _followed(plans["routes"], at, plan / NOVELTY % 1, np.inf))
        scores = 0.5 * key.random(tries.shape) - cost
        if "values" in plans:
            optimistic = (plan >= NOVELTY) & (at < len(plans["values"]))
            pick = 7 * plan % 1  # spreads the numbers above NOVELTY over all the plans
            values, bonus = (_followed(plans[x], at, pick, 0) for x in ("values", "bonus"))
            values = values + bonus / np.sqrt(tries.clip(1)) + 1e-9 * key.random(tries.shape)
            # The offset puts any untried action first.
            scores = np.where(optimistic[:, None] & (tries > 0), values - 1e6, scores)
        action = np.where(observation.mask, scores, -np.inf).argmax(axis=1).astype(np.int32)
        return Decision(action, {"age": age + 1, "plan": plan}, (at, age))

    def update(self, state: State, trajectory: Trajectory, key: Any, clock: Clock) -> State:
        learned, notes = state.learned, state.learned.notes
        if notes.known and self.stops_early:  # the agent mustn't depend on where chunks end
            return state
        live = trajectory.live[0].nonzero()[0]
        rows = (0, slice(None) if len(live) == self.copies else live)
        (at, age), action, outcome = take((trajectory.extras, *trajectory.transitions[1:]), rows)
        target = learned.counts.add(at, action, outcome, age)
        pair = at * learned.counts.actions + action
        learned.history.add(live, age, pair, target, outcome.reward)
        notes.steps += len(live)
        if notes.steps >= min(notes.next_routes, notes.next_review):
            estimate = self._estimate(learned)
            if notes.steps >= notes.next_review:
                self._review(learned, estimate, key, float(clock.progress))
            self._route(learned, estimate, key)
        return state

    def calibrate(self, state: State, stats: EpisodeStats, clock: Clock) -> State:
        counts, notes = state.learned.counts, state.learned.notes
        notes.progress = float(clock.progress)
        if notes.told:  # `auto` would have handed over by now
            raise _too_large(counts)
        if counts.full or notes.too_large:
            notes.told, notes.unfit = True, notes.unfit or "the table would outgrow its size limit"
        return state

    def status(self, state: State) -> Status:
        counts, notes = state.learned.counts, state.learned.notes
        finished = self.problem.log is not None or (notes.known and self.stops_early)
        metrics: dict[str, Any] = {}
        if finished or notes.progress >= 1:
            visited = counts.states["tries"].any(axis=1)
            tried = np.count_nonzero(counts.states["tries"]) / max(counts.legal[visited].sum(), 1)
            metrics = {"states": int(visited.sum()), "tried_share": float(tried)}
            metrics |= {"unseen_share": fitness.unseen_share(counts), "unfit": notes.unfit or None}
            try:
                metrics = {"table": metrics | self._plan(state.learned)[2]}
            except TooLargeError:  # which `policy` raises again, unless `auto` hands over
                notes.unfit = "a plan for the derived objectives would outgrow its size limit"
        return Status(0.0, notes.deterministic, finished, notes.unfit, metrics)

    def policy(self, state: State) -> Model:
        return self._plan(state.learned)[1]

    def restart(
        self, state: State, rng: np.random.Generator, start: Tensors, weights: np.ndarray
    ) -> State:
        """The counts hold for any weights, so they stay."""
        notes = state.learned.notes
        notes.only, notes.next_review = weights.tolist(), max(notes.steps, FIRST_REVIEW)
        return state

    def forget(self, state: State) -> State:
        if self.problem.log is None:
            state.learned.counts.mark_stale()
            state.learned.notes.known = False
        return state

    def save(self, state: State) -> Sections:
        learned = state.learned
        notes = np.frombuffer(json.dumps(asdict(learned.notes)).encode(), np.uint8)
        rest = {"notes": notes} | prefixed("plans.", learned.plans)
        rest |= prefixed("history.", learned.history.arrays)
        return {"counts": learned.counts.save(), "exploration": rest, "acting": state.acting}

    def load(self, state: State, sections: Sections) -> State:
        if not sections:
            return state
        rest, history = sections["exploration"], fitness.History(self.copies, self.objectives)
        for name, array in history.arrays.items():
            array[...] = rest[f"history.{name}"]
        notes = Notes(**json.loads(rest["notes"].tobytes()))
        counts = Counts(self.spec, sections["counts"])
        return State(Learned(counts, history, notes, under("plans.", rest)), sections["acting"])

    def _estimate(self, learned: Learned) -> Estimate:
        return Estimate(learned.counts, self.gamma, self.problem.limit)

    def _plan(self, learned: Learned) -> tuple[Any, Model, dict[str, Any]]:
        """A check during training gets fewer policies, and no dents."""
        notes, logged = learned.notes, self.problem.log is not None
        thorough = logged or notes.progress >= 1 or (notes.known and self.stops_early)
        version = (notes.steps, notes.only, thorough)
        if learned.planned is None or learned.planned[0] != version:
            estimate, only = self._estimate(learned), np.array(notes.only) if notes.only else None
            support = self.settings.support if logged and not estimate.repeatable else 1
            if self.problem.derivation and not self.spec.memory:
                model, metrics = plan_derived(estimate, self.problem.derivation)
            else:
                tensors, metrics = plan_policies(
                    estimate, support, self.settings.pessimism, self.scales, only, thorough
                )
                model = Model(Lookup(self.spec, Record()), tensors)
            model.tensors.update(prefixed("counts.", learned.counts.save()))
            learned.planned = version, model, metrics
        return learned.planned

    def _route(self, learned: Learned, estimate: Estimate, rng: np.random.Generator) -> None:
        """Plan for novelty, and schedule the next plan: later if it is costly or little used."""
        notes, tries = learned.notes, learned.counts.states["tries"]
        learned.plans["routes"] = exploration.novelty_routes(estimate, rng)
        notes.horizon = estimate.horizon
        wait = max(8, 2 * self.copies, (estimate.pairs + len(estimate.pair)) // 64)
        if "values" in learned.plans:
            wait = max(8 * wait, notes.steps // 32)
        elif tries[estimate.legal & ~estimate.final[:, None]].all():
            wait = max(4 * wait, notes.steps // 64)
        notes.next_routes = notes.steps + wait

    def _review(
        self, learned: Learned, estimate: Estimate, rng: np.random.Generator, progress: float
    ) -> None:
        """Weigh the evidence so far, and plan optimistically if novelty no longer pays."""
        notes, counts = learned.notes, learned.counts
        notes.next_review = int(REVIEW_GROWTH * notes.steps) + FIRST_REVIEW // 2
        tries = counts.states["tries"][estimate.legal & ~estimate.final[:, None]]
        steps, noisy = int(tries.sum()), estimate.noisy
        left: float = self.problem.budget.steps - notes.steps
        if notes.only or self.problem.budget.steps == UNLIMITED:  # the clock alone can tell
            left = notes.steps * (1 / max(progress, 1e-12) - 1)
        self._judge(learned, estimate, steps + left)
        if noisy:
            notes.known = steps >= max(AMPLE_STEPS, AMPLE_TRIES * len(tries))
        else:
            starts = counts.states["starts"]
            long = counts.episodes >= SURE_EPISODES or steps >= SURE_STEPS
            notes.known = bool(long and tries.min() >= SURE_TRIES and not (starts == 1).any())
        # Without chance there is nothing to refine, unless the budget can't cover the whole map.
        if noisy or (progress > 0.5 and not tries.all()):
            model = estimate.model()
            sketch = outline(estimate, model, self.scales)
            weights = exploration.sampled_weights(rng, self.objectives)
            if notes.only:
                weights = rescale(np.array([notes.only]), sketch.scales)
            learned.plans["values"], learned.plans["bonus"] = exploration.optimistic_values(
                estimate, model, sketch, self.settings.optimism, weights
            )
            if noisy and notes.steps >= notes.next_test and not (notes.unfit or counts.full):
                notes.next_test = int(TEST_GROWTH * notes.steps)
                context = fitness.hidden_context(estimate, sketch, learned.history.recent())
                if context:
                    notes.unfit = f"the observations hide state: outcomes depend on {context}"
        else:
            learned.plans = {}

    def _judge(self, learned: Learned, estimate: Estimate, budget: float) -> None:
        """Whether the task is deterministic, and whether `budget` steps can fill its table."""
        notes, counts = learned.notes, learned.counts
        steps = int(counts.states["tries"].sum())
        chance = estimate.noisy or estimate.start.max() < 1
        notes.deterministic = False if chance else estimate.repeatable or None
        # Observations that hold the time can't repeat until several episodes have got that far.
        begun, ended = counts.states["starts"].sum(), counts.episodes
        share = 0 if ended >= EVIDENCE_EPISODES else 0.1 if begun >= EVIDENCE_EPISODES else 0.7
        if steps < max(EVIDENCE_STEPS, share * budget):
            return
        states, unseen = fitness.fewest_states(counts), fitness.unseen_share(counts)
        reached = min(states, counts.states.size + unseen * (budget - steps))
        notes.too_large = bool(reached > counts.most_states)
        needed = states * estimate.legal.sum(axis=1).mean() * (NOISY_TRIES if estimate.noisy else 1)
        if needed > budget and not notes.unfit:
            notes.unfit = (
                f"the observations repeat too little: {counts.states.size:,} different ones in "
                f"{steps:,} steps"
            )

    def _count_log(self, learned: Learned, log: Dataset) -> None:
        counts, ages = learned.counts, places(log.logged).age
        for first in range(0, log.size, log.block):
            rows = slice(first, first + log.block)
            observation, action, outcome = take(log.logged.transitions, rows)
            counts.add(counts.identify(observation), action, outcome, ages[rows])
            if counts.full:
                raise _too_large(counts)
        self._judge(learned, self._estimate(learned), log.size)


def _followed(plans: np.ndarray, state: np.ndarray, pick: np.ndarray, default: float) -> np.ndarray:
    """[N, A] from plans [S, A, P], with `default` in states that are newer than they are."""
    rows = plans[np.minimum(state, len(plans) - 1), :, (pick * plans.shape[2]).astype(int)]
    return np.where((state < len(plans))[:, None], rows, default)


def _too_large(counts: Counts) -> TooLargeError:
    return TooLargeError(
        f"A table for this task holds at most {counts.most_states:,} different observations and "
        f"{counts.most_outcomes:,} outcomes, and it needs more: there are {counts.states.size:,} "
        f"and {counts.outcomes.size:,} after {counts.states['tries'].sum():,} steps. Round the "
        "observations, or leave `algorithm` on auto to learn with a network."
    )
