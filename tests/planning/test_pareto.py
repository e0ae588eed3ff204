"""The whole Pareto front, and value iteration under a time limit."""

import json

import numpy as np
import pytest
from geometry_cases import assert_same_rows
from tabular_cases import all_returns, dense_transitions, policy_returns, random_task, stepped_task

from anypref.errors import AnyprefError, TooLargeError
from anypref.front.dominance import non_dominated
from anypref.planning import solve
from anypref.planning.model import build_model
from anypref.planning.solve import plan
from anypref.planning.sweeps import ValueIteration
from anypref.planning.tabular import Tabular

pytestmark = pytest.mark.filterwarnings("ignore:.*precision lowered")  # MO-Gymnasium's spaces


def deterministic_task(seed, loops, states=4, actions=3):
    """Whole rewards make ties. With loops, every step costs, so going round gains nothing."""
    rng = np.random.default_rng(seed)
    lowest = 0 if loops else np.arange(1, states + 2).clip(max=states)[:, None]
    successors = rng.integers(lowest, states + 1, (states + 1, actions))
    successors[:, 0] = np.arange(1, states + 2).clip(max=states)
    rewards = rng.integers(-4, 5, (states + 1, actions, 1 + seed % 4))
    if loops:
        rewards = np.where((successors == states)[..., None], rewards, -np.abs(rewards))
    return Tabular(successors, rewards, terminal=[states])


def assert_whole(task, gamma):
    result, every = plan(task, gamma, pareto=True), all_returns(task, gamma).round(10)
    every = every[np.abs(every).max(axis=1) < 1e6]  # at γ 1, a policy that pays for ever has none
    assert_same_rows(result.returns, every[non_dominated(every, 1e-9)])
    earned = [policy_returns(task, policy, gamma) for policy in result.policies]
    np.testing.assert_allclose(earned, result.returns, atol=1e-8)


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_the_front_of_a_task_without_loops_equals_brute_force(gamma):
    for seed in range(12):
        assert_whole(deterministic_task(seed, loops=False), gamma)


def test_the_front_of_a_task_with_costly_loops_equals_brute_force():
    for seed in range(16):
        assert_whole(deterministic_task(seed, loops=True), 1)


def test_a_front_with_discounted_loops_is_whole_or_refused():
    solved = 0
    for seed in range(16):
        try:
            assert_whole(deterministic_task(seed, loops=True), 0.9)
            solved += 1
        except AnyprefError as error:
            assert "count their steps" in str(error)
    assert solved >= 4


@pytest.mark.parametrize("gamma", [0.99, 1])
def test_concave_deep_sea_treasure_has_ten_of_which_weights_reach_few(gamma):
    task, _ = stepped_task("deep-sea-treasure-concave-v0")
    result, convex = plan(task, gamma, pareto=True), plan(task, gamma)
    assert len(result.returns) == 10
    assert_same_rows(result.returns[~np.isnan(result.weights[:, 0])], convex.returns)


def test_chance_and_too_many_vectors_are_refused(monkeypatch):
    with pytest.raises(AnyprefError, match="has chance in it"):
        plan(random_task(0), pareto=True)
    monkeypatch.setattr(solve, "MAX_VECTORS", 3)
    with pytest.raises(TooLargeError, match="3 vectors on the Pareto front"):
        plan(Tabular(np.ones((2, 4), int), [np.eye(4)] * 2, terminal=[1]), pareto=True)


def test_the_command_gives_no_weights_for_a_dent(cli, tmp_path):
    rewards = [[[3, 0], [1, 1], [0, 3]]] * 2
    np.savez(tmp_path / "task.npz", transitions=np.ones((2, 3), int), rewards=rewards, terminal=[1])
    result = json.loads(cli("plan", tmp_path / "task.npz", "--pareto", "--json").stdout)
    assert result["front"] == [[0, 3], [1, 1], [3, 0]]
    assert [weights is None for weights in result["weights"]] == [False, True, False]


@pytest.mark.parametrize("seed", range(4))
def test_value_iteration_agrees_with_the_exact_planner(seed):
    task = random_task(seed)
    exact, model = plan(task, 0.95), build_model(task, 0.95)
    solver = ValueIteration(model, 10_000, 1e-9, 1e9)
    values = solver.values(solver.optimal(exact.weights)[1], model.rewards)
    np.testing.assert_allclose(np.tensordot(model.start, values, 1), exact.returns, atol=1e-4)


@pytest.mark.parametrize("task", [random_task(0), deterministic_task(1, loops=True)])
@pytest.mark.parametrize("horizon", [1, 5, 37])
def test_values_stop_at_the_time_limit(task, horizon):
    model, policy = build_model(task, 1), np.full(5, 2)
    chain, paid = dense_transitions(task)[:, 2], task.rewards[:, 2]
    expected = sum(np.linalg.matrix_power(chain, step) @ paid for step in range(horizon))
    values = ValueIteration(model, horizon, 0, 1e9).values(
        policy[None, model.states], model.rewards
    )
    np.testing.assert_allclose(values[:, 0], expected[model.states], atol=1e-5)
