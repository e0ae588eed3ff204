import numpy as np
import pytest

from anypref.agent.selection import Policies
from anypref.api.report import read_run
from anypref.front.weights import sample_weights
from anypref.report.data import RunData
from anypref.report.diagnosis import warnings
from anypref.store.folder import RunFolder

GAMMA, CAP = 0.99, 100
LOOP = -(1 - GAMMA**CAP) / (1 - GAMMA)  # the return of -1 at every step
FRONT = np.array([[1.0, -1], [8, -3], [14, -7]])
WEIGHTS = sample_weights(np.random.default_rng(0), 400, 2)
SERVED = FRONT[(WEIGHTS @ FRONT.T).argmax(axis=1)]
PROMISED = SERVED + np.array([5, 0])
ENDED = [(1, 1, -1), (3, 8, -3), (7, 15, -7)]  # training episodes: a length and two totals


def kinds(front=FRONT, unfinished=0.0, episodes=ENDED, stderr=0.0, algorithm="anchored", **more):
    """The warnings for a run that is sound but for what the arguments change."""
    front = np.array(front, float)
    count, rows = len(front), (WEIGHTS @ front.T).argmax(axis=1)
    unfinished = np.zeros(count) + unfinished
    columns = front, front * 0 + stderr, np.full(count, 16), unfinished
    share = unfinished[rows].mean()
    metrics = {
        "objectives": ["gold", "time"],
        "algorithm": algorithm,
        "gamma": GAMMA,
        "selection": "measured",
        "front": {"label": "measured"},
        "evaluation": {"episode_cap": CAP, "episodes_per_weight": 4},
        "measured": {"unfinished": share},
        "direct": {"unfinished": more.pop("direct_unfinished", share)},
    }
    arrays = {"weights": WEIGHTS, "direct": front[rows], "measured": front[rows]} | more
    table = np.array([(0, *row) for row in episodes], float).reshape(-1, 4)
    run = RunData("run", None, metrics, None, Policies(front, *columns), arrays, table)
    return [warning["kind"] for warning in warnings(run)]


def test_a_sound_run_has_no_warning():
    assert kinds(exact=FRONT, predicted=SERVED * 1.03) == []


@pytest.mark.parametrize(
    "run",
    [
        {"front": FRONT[:1], "exact": FRONT},
        {"front": FRONT[:1]},
        {"front": [[8, -3.1], [7.9, -3]], "stderr": 0.1},
        {"direct": SERVED * 0 + FRONT[0]},
    ],
)
def test_ignoring_the_weights_is_reported(run):
    assert kinds(**run) == ["ignores_weights"]


@pytest.mark.parametrize(
    "run",
    [
        {"front": FRONT[:1], "algorithm": "fixed", "exact": FRONT},
        {"front": FRONT[:1], "exact": FRONT[:1]},
        {"front": [[8, -1]], "episodes": [(1, 8, -1), (3, 2, -3)]},
        {"front": FRONT * [1e5, 1e-3]},  # nearly all weights rightly pick the same policy
    ],
)
def test_one_behaviour_can_be_right(run):
    assert kinds(**run) == []


def test_a_policy_that_never_arrives_loops():
    assert "loops" in kinds(front=[[0, LOOP]], unfinished=1)


def test_loops_of_the_direct_rule_alone_are_reported():
    direct = np.where(WEIGHTS[:, :1] > 0.7, [0, LOOP], SERVED)
    assert kinds(direct=direct, direct_unfinished=(WEIGHTS[:, 0] > 0.7).mean()) == ["loops"]


def test_the_time_limit_is_normal_where_the_task_never_ends():
    assert kinds(unfinished=1, episodes=[(CAP, 50, -2), (CAP, 90, -9)]) == []


def test_the_time_limit_is_normal_where_waiting_is_optimal():
    front = np.array([[0, 0], [8, -3]])
    assert kinds(front, [1, 0]) == []
    direct = front[(WEIGHTS[:, 0] > 0.45).astype(int)]  # it waits for a few weights too many
    assert kinds(front, [1, 0], direct=direct, direct_unfinished=0.45) == []


def test_the_time_limit_is_normal_where_surviving_is_the_goal():
    front = [[-LOOP, 0.5 * LOOP], [9, -1]]
    assert kinds(front, [1, 0], episodes=[(10, 10, -1), (80, 80, -20), (CAP, 100, -50)]) == []


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
def test_a_broken_promise_is_reported_in_any_units(unit):
    scale = np.array([unit, 1])
    served = {"direct": SERVED * scale, "measured": SERVED * scale}
    assert kinds(FRONT * scale, predicted=PROMISED * scale, **served) == ["overpromises"]


def test_a_broken_promise_of_utility_is_reported():
    utility = (WEIGHTS * SERVED).sum(axis=1)
    assert kinds(predicted_utility=utility + 4) == ["overpromises"]
    assert kinds(predicted_utility=utility) == []


def test_chance_and_the_time_limit_break_no_promise():
    assert kinds(predicted=PROMISED, stderr=1.0) == []
    beyond = SERVED / (1 - GAMMA**CAP)
    assert kinds(unfinished=1, episodes=[], predicted=beyond) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["treasure", "fruit", "workshop"])
def test_trained_agents_have_no_warning(trained, name):
    assert warnings(read_run(RunFolder(trained(name)))) == []
