"""`table`: count what each action led to, head for what is least known, and plan on the counts."""

from typing import Any

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Algorithm, Facts, Problem
from anypref.algorithms.learner import Learner
from anypref.algorithms.table.counts import Counts
from anypref.algorithms.table.lookup import Lookup
from anypref.algorithms.table.planned import Planned
from anypref.algorithms.table.settings import TableSettings
from anypref.components.trees import under
from anypref.config.resolve import Layer
from anypref.derived import Derivation

BUDGET = 1_000_000
MOST_COPIES = 32
STEPS_A_COPY, EPISODES_A_COPY = 2000, 25  # the fewest, so that each profits from the others' finds


class Table(Algorithm):
    summary = "Counts outcomes and plans on them, for tasks whose observations repeat"
    settings = TableSettings
    takes = ("discrete", "log")
    needs_jax, derives = False, True

    def learner(self, problem: Problem, settings: TableSettings) -> Learner:
        from anypref.algorithms.table.learner import TableLearner

        return TableLearner(problem, settings)

    def defaults(self, facts: Facts) -> Layer:
        return {
            "copies": max(1, min(_copies(facts), MOST_COPIES, facts.most_copies or MOST_COPIES)),
            "evaluation.checks": 0 if facts.derived else 4,  # each would take a whole plan
            "table.stop_early": not (facts.steps or facts.episodes or facts.minutes),
        }

    def unused(self, facts: Facts) -> list[str]:
        if facts.logged is None:
            return []
        return ["table.stop_early", "table.optimism"] if facts.logged else ["table.support"]

    def budget(self, settings: Any, task_steps: int) -> int:
        return max(task_steps, BUDGET)

    def derive(self, model: Model, derivation: Derivation) -> Model | None:
        from anypref.algorithms.table.derived import plan_derived
        from anypref.algorithms.table.estimate import Estimate

        counts = Counts(model.spec.base, under("counts.", model.tensors))
        return plan_derived(Estimate(counts, 1, counts.longest), derivation)[0]

    def made(self, model: Model) -> bool:
        return isinstance(model.policy_type, Lookup | Planned)


def _copies(facts: Facts) -> int:
    """A tick of the loop costs as much as many steps, so a large budget gets several copies."""
    if facts.episodes:
        return facts.episodes // (2 * EPISODES_A_COPY)
    steps = facts.steps or BUDGET
    if facts.minutes:
        steps = int(60 * facts.minutes / max(facts.step_seconds, 1e-4))
    if steps < 2 * STEPS_A_COPY or facts.pilot is None:
        return 1
    if facts.limit and steps >= MOST_COPIES * EPISODES_A_COPY * facts.limit:
        return steps // STEPS_A_COPY
    length = min(facts.pilot().lengths.mean(), 1000)  # a longer episode goes round the same states
    return int(steps / max(STEPS_A_COPY, EPISODES_A_COPY * length))


ALGORITHMS = (Table(),)
