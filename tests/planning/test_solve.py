import numpy as np
import pytest
from geometry_cases import assert_same_rows, brute_ccs, sphere
from scipy import sparse
from tabular_cases import all_returns, policy_returns, random_task, stepped_task

from anypref.errors import AnyprefError, TooLargeError
from anypref.front.dominance import convex_coverage, non_dominated
from anypref.front.metrics import hypervolume
from anypref.planning import limits, solve
from anypref.planning.solve import plan
from anypref.planning.tabular import Tabular

pytestmark = pytest.mark.filterwarnings("ignore:.*precision lowered")  # MO-Gymnasium's spaces


@pytest.fixture(scope="module")
def sea():
    return stepped_task("deep-sea-treasure-v0")


def assert_exact(task, gamma, candidates):
    result = plan(task, gamma)
    assert_same_rows(result.returns, brute_ccs(candidates[non_dominated(candidates, 1e-10)]))
    earned = [policy_returns(task, policy, gamma) for policy in result.policies]
    np.testing.assert_allclose(earned, result.returns, atol=1e-9)
    best = (result.weights @ result.returns.T).argmax(axis=1)
    assert best.tolist() == list(range(len(best)))


@pytest.mark.parametrize(("gamma", "count"), [(1, 9), (0.99, 10), (0.95, 6)])
def test_deep_sea_treasure_matches_the_published_front(sea, gamma, count):
    task, env = sea
    front = np.array(env.pareto_front(gamma))
    returns = plan(task, gamma).returns
    assert len(returns) == count
    np.testing.assert_allclose(returns, front[convex_coverage(front)], rtol=1e-6)


def test_deep_sea_treasure_hypervolume_and_narrowest_region(sea):
    result = plan(sea[0])
    assert hypervolume(result.returns, [0, -19]) == pytest.approx(241.733, abs=1e-3)
    assert 0.6658 < result.weights[7, 0] < 0.6721


def test_acting_on_treasure_alone_takes_the_shortest_path(sea):
    task, env = sea
    result, state, steps = plan(task, gamma=1), 0, 0
    while not task.terminal[state] and steps < 100:
        state = task.transitions[[4 * state + result.act(state, [1, 0])]].indices[0]
        steps += 1
    assert steps == -env.pareto_front(1)[-1][1]


@pytest.mark.parametrize(("depth", "volume"), [(5, 6920.58), (6, 9302.38), (7, 12302.34)])
def test_fruit_tree_matches_the_published_front(depth, volume):
    task, env = stepped_task("fruit-tree-v0", depth=depth)
    returns = plan(task).returns
    assert_same_rows(returns, np.array(env.pareto_front(0.99)), 1e-5)
    assert hypervolume(returns, np.zeros(6)) == pytest.approx(volume, abs=0.01)


@pytest.mark.parametrize("objectives", [1, 2, 3])
@pytest.mark.parametrize("loops", [False, True])
@pytest.mark.parametrize("gamma", [0, 0.5, 0.999, 1])
def test_stochastic_tasks_equal_brute_force(gamma, loops, objectives):
    task = random_task(objectives, objectives=objectives, loops=loops, ending=0.05 * (gamma == 1))
    assert_exact(task, gamma, all_returns(task, gamma))


@pytest.mark.parametrize("seed", range(25))
def test_undiscounted_tasks_with_free_and_costly_loops_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    transitions = np.eye(5)[rng.integers(5, size=(5, 3, 2))].mean(axis=2)
    transitions = np.where(
        rng.random((5, 3, 1)) < 0.6, np.eye(5)[transitions.argmax(2)], transitions
    )
    transitions[0, 0] = np.eye(5)[4]
    rewards = -1.0 * (rng.random((5, 3, 2)) < 0.4)
    rewards += (transitions[..., 4:] == 1) * rng.integers(-3, 6, size=(5, 3, 2))
    task = Tabular(transitions, rewards, terminal=[4])
    returns = all_returns(task, 1)
    assert_exact(task, 1, returns[returns.min(axis=1) > -1e6])


@pytest.mark.parametrize("loops", [False, True])
def test_units_and_constant_objectives_change_nothing(loops):
    task, units = random_task(0, states=8, objectives=3, loops=loops), np.array([1e-6, 1e9, 1])
    rewards = np.dstack([task.rewards * units, np.zeros(task.mask.shape)])
    scaled = plan(Tabular(task.transitions, rewards, task.start, task.terminal, task.mask))
    assert_same_rows(scaled.returns[:, :3] / units, plan(task).returns)


def test_rewards_that_cancel_are_a_constant_objective():
    rewards = np.zeros((4, 2, 2))
    rewards[0], rewards[1], rewards[2] = [[1, 0.3], [0, 0.1 + 0.2]], [0, -0.3], [0, -0.3]
    task = Tabular([[1, 2], [3, 3], [3, 3], [3, 3]], rewards, terminal=[3])
    assert plan(task, 1).returns.tolist() == [[1, 0]]


def test_weakly_dominated_vectors_are_dropped():
    rewards = [[[1, 0], [1, 1], [0, 2], [-1, 2]], [[0, 0]] * 4]
    result = plan(Tabular([[1] * 4] * 2, rewards, terminal=[1]))
    assert result.returns.tolist() == [[0, 2], [1, 1]]
    assert [result.act(0, weights) for weights in ([0, 1], [70, 30])] == [2, 1]


def test_a_task_that_starts_at_its_end_returns_zero():
    assert plan(Tabular([[0]], [[[5, 5]]], terminal=[0])).returns.tolist() == [[0, 0]]


def test_an_unreachable_loop_is_harmless_without_discounting():
    task = Tabular([[2], [1], [2]], np.ones((3, 1, 2)), terminal=[2])
    assert plan(task, 1).returns.tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("successors", "reward", "message"),
    [
        ([[0, 2], [2, 2]], 1, "loop through state 0"),
        ([[1, 1], [0, 0]], -1, "from state 0, no policy"),
        ([[1, 2], [1, 1]], 1, "state 1 pays"),
    ],
)
def test_unbounded_returns_are_refused(successors, reward, message):
    task = Tabular([*successors, [2, 2]], np.full((3, 2, 2), [reward, -1]), terminal=[2])
    with pytest.raises(AnyprefError, match=f"unbounded.*{message}"):
        plan(task, gamma=1)


@pytest.mark.parametrize("gamma", [-0.1, 1.5, np.nan, "high"])
def test_a_bad_gamma_is_refused(gamma):
    with pytest.raises(AnyprefError, match="between 0 and 1"):
        plan(random_task(0), gamma)


def test_bad_arguments_to_act_are_refused():
    result = plan(Tabular([[0]], [[[1, 2]]], objectives=["cost", "comfort"]))
    for weights in ([1], [0, 0], [-1, 2], [np.nan, 1], {"costs": 1}):
        with pytest.raises(AnyprefError, match="cost, comfort"):
            result.act(0, weights)
    with pytest.raises(AnyprefError, match="one weighting at a time"):
        result.act(0, np.eye(2))
    for state in (-1, 1, 0.0, [0]):
        with pytest.raises(AnyprefError, match="from 0 to 0"):
            result.act(state, [1, 1])


def test_large_tasks_are_refused():
    with pytest.raises(TooLargeError, match=r"1,000,000 state-action pairs.*1,001,000"):
        plan(Tabular(np.zeros((1_001, 1_000), dtype=int), np.zeros((1_001, 1_000, 1))))
    with pytest.raises(TooLargeError, match="12 objectives"):
        plan(Tabular([[0]], np.ones((1, 1, 13))))
    with pytest.raises(TooLargeError, match="corner weights"):
        plan(Tabular([[0] * 300], sphere(300, 10)[None]), gamma=0)
    ring = sum(sparse.eye_array(6_000, k=k) for k in (0, 1, -5_999)) / 2
    with pytest.raises(TooLargeError, match="both chance and loops"):
        plan(Tabular(ring, np.ones((6_000, 1, 2))))


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [(limits, "MAX_OPERATIONS", "5 operations"), (solve, "MAX_VECTORS", "5 vectors")],
)
def test_a_search_that_outgrows_a_limit_stops(sea, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(TooLargeError, match=message):
        plan(sea[0])
