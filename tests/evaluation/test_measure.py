"""Measuring and scoring, on models whose policies are set by hand."""

import random

import numpy as np
import pytest
from toys import Gamble
from untrained import prepared, untrained_model

import anypref
from anypref.store.folder import RunFolder
from anypref.training.results import Effort, Learned, conclude


class Menu(Gamble):
    """The middle dish is best only for weights within 0.0002 of a half."""

    action_space = type(Gamble.action_space)(4)
    MEANS = np.array([[0.0, 1.0], [0.5002, 0.5002], [1.0, 0.0], [0.2, 0.2]])

    def step(self, action):
        return 0, self.MEANS[action], True, False, {}

    def pareto_front(self, gamma):
        return list(self.MEANS)


class Buffet(Gamble):
    """Twelve dishes on an arc. No seed repeats an episode, so policies can share none."""

    observation_space = type(Gamble.observation_space)(1000)
    action_space = type(Gamble.action_space)(12)
    MEANS = np.array([[np.sin(x), np.cos(x)] for x in np.linspace(0, np.pi / 2, 12)])

    def reset(self, *, seed=None, options=None):
        return random.SystemRandom().randrange(1000), {}

    def step(self, action):
        return 0, self.MEANS[action] + np.random.normal(0, 0.005, 2), True, False, {}


def measured(env, values, tmp_path, **settings):
    """Measure a model that believes each action to be worth `values`."""
    task, settings = prepared(env, {"network.heads": 4}, settings)
    model = untrained_model(task.spec, settings)
    model.tensors["output.weight"][:] = 0
    model.tensors["output.bias"][:] = np.repeat(values, 4)
    model.tensors["scales"][:] = 1
    metrics = conclude(RunFolder(tmp_path), Learned(model, 0, Effort(9, 9, 0, 0)), task, settings)
    return anypref.load(tmp_path), metrics


def test_probing_at_corners_finds_a_narrow_region(tmp_path):
    agent, metrics = measured(Menu, Menu.MEANS, tmp_path)
    np.testing.assert_allclose(agent.front.returns, Menu.MEANS[:3])
    assert agent.act(0, [1, 1]) == 1
    assert metrics["front"]["exact_found"] == metrics["exact"]["policies"] == 3
    assert metrics["front"]["max_ccs_error"] == pytest.approx(0, abs=1e-9)
    assert metrics["training"]["steps"] == 9 < metrics["evaluation"]["steps"] < 2000


def test_measured_selection_mends_a_biased_network_and_becomes_the_default(tmp_path):
    agent, metrics = measured(Menu, Menu.MEANS * [4, 1], tmp_path)
    assert agent.selection == metrics["selection"] == "measured"
    assert agent.act(0, [0.3, 0.7]) == 0
    assert anypref.load(tmp_path, "direct").act(0, [0.3, 0.7]) == 2
    assert metrics["measured"]["regret"] < 1e-4 and metrics["direct"]["regret"] > 0.05
    assert metrics["direct"]["adaptation_quality"] < 0.7 < metrics["measured"]["adaptation_quality"]


def test_a_stochastic_front_has_errors_that_cover_the_truth(tmp_path):
    agent, metrics = measured(Gamble, Gamble.MEANS, tmp_path)
    front = agent.front
    assert metrics["evaluation"]["episodes_per_weight"] == 200  # a hundredth of the budget
    assert front.stderr[:2].sum() == 0 and 0 < front.stderr[2, 0] < 0.1
    assert (np.abs(front.returns - Gamble.MEANS) <= 3 * front.stderr + 1e-9).all()


def test_a_tight_budget_goes_to_more_weights_before_more_episodes(tmp_path):
    agent, metrics = measured(Buffet, Buffet.MEANS, tmp_path, **{"evaluation.steps": 8000})
    assert metrics["evaluation"]["episodes_per_weight"] < 20
    assert metrics["evaluation"]["steps"] <= 8000
    gaps = np.abs(agent.front.returns[:, None] - Buffet.MEANS).max(axis=2)
    assert gaps.min(axis=0).max() < 0.01
    policies = agent.measured.policies
    assert (policies.episodes[policies.best(np.array([[1, 0], [0.4, 0.6], [0, 1]]))] >= 80).all()


def test_the_true_front_changes_the_metrics_and_not_the_agent(tmp_path):
    class Lying(Menu):
        def pareto_front(self, gamma):
            return [[9, 0], [0, 9]]

    scores = [measured(env, Menu.MEANS, tmp_path / env.__name__)[1] for env in (Menu, Lying)]
    honest, lied_to = (tmp_path / name / "agent" / "agent.json" for name in ("Menu", "Lying"))
    assert honest.read_bytes() == lied_to.read_bytes()
    assert scores[0]["measured"]["regret"] < 1 < scores[1]["measured"]["regret"]
