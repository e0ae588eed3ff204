"""`auto`: pick an algorithm and a budget from the task's spaces and a short pilot."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from anypref.algorithms import symptoms
from anypref.algorithms.algorithm import Facts
from anypref.algorithms.auto_logs import pick_for_log
from anypref.algorithms.registry import built_in
from anypref.algorithms.resolve import accepts, fits
from anypref.config.resolve import Layer

if TYPE_CHECKING:
    from anypref.envs.pilot import Pilot

TABLE, ON_POLICY = "table", "ppo"
TRIES = {True: 1, False: 10}  # of each action in each state, for a deterministic task and another
TABLE_STEPS = 2_000_000  # what a table may be expected to fill itself from, without a budget
ON_POLICY_STEPS = 250_000  # below this, replay makes more of the steps
OWN_STEPS = 1_000_000  # the on-policy learner's own budget is a multiple of this
SECONDS = 300.0  # that the on-policy learner's own budget may take
SLOW_SECONDS = 1800.0  # and that of an off-policy learner
OVERHEAD = 20e-6  # seconds a step that the on-policy learner adds


class Pick(NamedTuple):
    algorithm: str
    reason: str
    settings: Layer  # the budget and such, under whatever the user gave


def pick(facts: Facts, given: Layer, file: Layer, tables: bool = True) -> Pick:
    """The first algorithm that suits the task and uses every given setting."""
    usable = [
        name
        for name, algorithm in built_in().items()
        if fits(algorithm, facts) and accepts(algorithm, facts, given, file)
    ]
    off_policy = "actor-critic" if facts.continuous else "anchored"
    usual = [name for name in (TABLE, ON_POLICY, off_policy) if name in usable]
    if len(usual) == 1 or (not usual and len(usable) == 1):
        only = (usual or usable)[0]
        unasked = [n for n in (TABLE, ON_POLICY, off_policy) if fits(built_in()[n], facts)] == [
            only
        ]
        return Pick(
            only, "it takes this kind of source" if unasked else "it has the given settings", {}
        )
    if not usual or (facts.pilot is None and not facts.logged):
        return Pick(off_policy if off_policy in usual or not usual else usual[0], "", {})
    picks = [each for each in _suitable(facts, off_policy) if each.algorithm in usual]
    picks = [each for each in picks if tables or each.algorithm != TABLE]
    return picks[0] if picks else Pick(usual[-1], "it has the given settings", {})


def _suitable(facts: Facts, off_policy: str) -> Iterator[Pick]:
    """In order of preference. The pilot is played only if the spaces leave the choice open."""
    assert facts.spec is not None or facts.logged
    if facts.logged or facts.spec is None or facts.pilot is None:
        yield from (Pick(*each, {}) for each in pick_for_log(facts.log, off_policy))
        return
    if facts.shaped or facts.spec.observations.image_fields:
        reason = "the task offers a potential" if facts.shaped else "the observations hold images"
        yield Pick(off_policy, reason, _off_policy_budget(facts))
        return
    pilot = facts.pilot()
    steps = _steps(facts, pilot)
    if not facts.continuous:
        states, new = symptoms.count_states(pilot)
        deterministic = symptoms.deterministic(pilot)
        needed = states * facts.spec.actions.size * TRIES[deterministic]
        # Real numbers that repeat near the start can still be countless further on.
        real = any(field.kind == "real" for field in facts.spec.observations.fields)
        repeats = new < symptoms.NEW_SHARE and (states <= pilot.steps or not real)
        if repeats and needed <= (steps or TABLE_STEPS):
            kind = "with the same outcome each time" if deterministic else "with chance outcomes"
            yield Pick(TABLE, f"observations repeat (about {states:,.0f} of them), {kind}", {})

    affordable = SECONDS / (facts.step_seconds + OVERHEAD)
    if sparse := symptoms.sparse_objective(facts.spec, pilot):
        reason = f"random play seldom changes {sparse}, which calls for directed exploration"
    elif facts.most_copies == 1:
        reason = "only one copy of the simulator can run"
    elif steps < ON_POLICY_STEPS if steps else affordable < OWN_STEPS:
        reason = f"a step takes {1000 * facts.step_seconds:.3g} ms"
        reason = f"the budget is about {steps:,.0f} steps" if steps else reason
        reason += ", so each one must be reused"
    else:
        usual = built_in()[ON_POLICY].budget(None, 0)
        # A round number, so that small changes in timing give the same run.
        budget = min(usual, int(affordable // OWN_STEPS) * OWN_STEPS)
        reason = "rewards are dense, steps are cheap, and the observations are too many for a table"
        yield Pick(
            ON_POLICY, reason, {} if _has_budget(facts) else {"steps": facts.task_steps or budget}
        )
        reason = "it has the given settings"
    yield Pick(off_policy, reason, _off_policy_budget(facts))


def _has_budget(facts: Facts) -> bool:
    return bool(facts.steps or facts.episodes or facts.minutes)


def _steps(facts: Facts, pilot: "Pilot") -> float | None:
    """The budget in steps, if the user or the task has one."""
    if facts.episodes:
        return facts.episodes * float(pilot.lengths.mean())
    if facts.minutes:
        return 60 * facts.minutes / (facts.step_seconds + OVERHEAD)
    return facts.steps or facts.task_steps


def _off_policy_budget(facts: Facts) -> Layer:
    """A slow simulator gets a copy for each core, and no more steps than half an hour allows."""
    layer: Layer = {"copies": facts.useful_copies} if facts.useful_copies > 1 else {}
    affordable = SLOW_SECONDS * facts.useful_copies / max(facts.step_seconds, 1e-9)
    if affordable < 100_000 and not (_has_budget(facts) or facts.task_steps):
        episode = facts.pilot().lengths.mean() if facts.pilot else 0
        layer["steps"] = int(float(f"{max(affordable, 2000, 10 * episode):.1g}"))
    return layer
