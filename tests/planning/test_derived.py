from functools import cache

import numpy as np
import pytest

import anypref
from anypref.errors import TooLargeError

GOALS = {
    "min(a, b)": min,
    "a * (b >= 2)": lambda a, b: a * (b >= 2),
    "sqrt(a) + log(1 + b)": lambda a, b: np.sqrt(a) + np.log1p(b),
}
STEPS = 4


def random_task(seed):
    rng = np.random.default_rng(seed)
    chances = (
        rng.dirichlet(np.ones(4), (4, 2)) * (rng.random((4, 2, 4)) < 0.7) + 0.01 * np.eye(4)[0]
    )
    chances /= chances.sum(axis=2, keepdims=True)
    return chances, rng.random((4, 2, 4, 2)) * 2


def expectimax(chances, rewards, goal, choose=None):
    """Over every history. State 3 ends an episode."""

    @cache
    def value(state, a, b, step):
        if state == 3 or step == STEPS:
            return goal(a, b)
        actions = range(2) if choose is None else [choose(state, [a, b], step)]
        return max(
            sum(
                p * value(to, *(rewards[state, action, to] + [a, b]), step + 1)
                for to, p in enumerate(chances[state, action])
                if p
            )
            for action in actions
        )

    return value(0, 0.0, 0.0, 0)


@pytest.mark.parametrize("text", GOALS)
@pytest.mark.parametrize("seed", range(4))
def test_the_plan_for_a_derived_objective_is_that_of_brute_force(text, seed):
    chances, rewards = random_task(seed)
    task = anypref.Tabular(chances, rewards, terminal=[3], objectives=["a", "b"])
    plan = anypref.plan(task, derive={"u": text}, objectives="u", max_episode_steps=STEPS)
    best = expectimax(chances, rewards, GOALS[text])

    def choose(state, totals, step):
        return plan.act(state, [1], totals=totals, step=step)

    assert plan.returns.tolist() == [[pytest.approx(best)]]
    assert expectimax(chances, rewards, GOALS[text], choose) == pytest.approx(best)


def test_a_derived_objective_joins_the_front_and_can_be_a_cost():
    chances, rewards = random_task(0)
    task = anypref.Tabular(chances, rewards, terminal=[3], objectives=["a", "b"])
    derive = {"short": lambda totals: totals["b"] < 2}
    plan = anypref.plan(
        task, derive=derive, objectives="a,short", minimise="short", max_episode_steps=STEPS
    )
    for weight in (0.1, 1, 3, 30):
        best = expectimax(chances, rewards, lambda a, b, w=weight: a - w * (b < 2))
        assert (plan.returns @ [1, -weight]).max() == pytest.approx(best)


def test_a_built_in_task_brings_its_time_limit():
    derive = ["prize=treasure * (time >= -14)"]
    plan = anypref.plan("deep-sea-treasure", derive=derive, objectives="prize")
    assert plan.returns.tolist() == [[pytest.approx(20.3)]]


def test_loops_need_a_time_limit_and_size_is_limited(monkeypatch):
    task = anypref.Tabular(*random_task(0), objectives=["a", "b"])
    with pytest.raises(anypref.AnyprefError, match="time limit"):
        anypref.plan(task, derive="u=a*b")
    monkeypatch.setattr("anypref.planning.unroll.MAX_BRANCHES", 10_000)
    with pytest.raises(TooLargeError, match="10,000 branches"):
        anypref.plan(task, derive="u=a*b", max_episode_steps=50)
