"""Noisy fronts, anchors, and the fronts that tasks publish."""

import json

import gymnasium as gym
import numpy as np
import pytest
from scripted import Season, scripted_run

from anypref.components.networks.qnetwork import QNetwork

ONE_STEP = {"env_args": {"days": 1}, "gamma": 1}


class Dial(Season):
    """Forty settings along an arc, each much nearer to the next than its noise."""

    action_space = gym.spaces.Discrete(40)
    MEANS = np.array([[np.sin(x), np.cos(x)] for x in np.linspace(0, np.pi / 2, 40)])

    def pay(self, action):
        # Each setting has noise of its own, so that some are lucky on any seeds.
        return self.MEANS[action] + 0.5 * self.np_random.normal(size=(40, 2))[action]


class Dented(Season):
    action_space = gym.spaces.Discrete(4)
    MEANS = np.array([[0, 1], [0.2, 0.4], [0.4, 0.2], [1, 0]])

    def pay(self, action):
        return self.MEANS[action]

    def pareto_front(self, gamma):
        return [*self.MEANS, [0.3, 0.3]]


class Outdated(Dented):
    def pareto_front(self, gamma):
        return [[0, 1], [0.5, 0]]


def test_a_noisy_front_has_few_policies_and_no_lucky_means(tmp_path):
    errors = []
    for seed in range(4):
        settings = ONE_STEP | {"seed": seed, "evaluation.steps": 4000}
        agent = scripted_run(Dial, tmp_path / str(seed), **settings)
        front = agent.measured.front
        assert 3 <= len(front) < 20 and front.episodes.min() >= 48
        actions = [agent.act(0, front.policy(row)) for row in range(len(front))]
        assert len(set(actions)) == len(actions)
        errors += [*((front.returns - Dial.MEANS[actions]) / front.stderr).ravel()]
    assert abs(np.mean(errors)) < 0.5  # in standard errors


def test_anchors_that_no_weights_select_are_measured(tmp_path, monkeypatch):
    def extremes_alone(self, weights, rule):
        return np.concatenate([weights.round(), 0 * weights[..., :1]], axis=-1)

    def anchors(self, tensors):
        return np.column_stack([tensors["anchors"], np.zeros(4)])

    monkeypatch.setattr(QNetwork, "condition", extremes_alone)
    monkeypatch.setattr(QNetwork, "anchors", anchors)
    agent = scripted_run(Dented, tmp_path, **ONE_STEP)
    np.testing.assert_allclose(agent.front.returns, Dented.MEANS)


def test_found_trade_offs_are_counted_against_the_whole_pareto_front(tmp_path, cli):
    scripted_run(Dented, tmp_path, **ONE_STEP)
    assert "Found 4 of the 5 exact trade-offs." in cli("analyse", tmp_path).stdout
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["measured"]["f1"] == 1  # weights can reach the convex set alone


def test_a_published_front_that_the_agent_beats_is_not_exact(tmp_path, cli):
    scripted_run(Outdated, tmp_path, **ONE_STEP)
    text = cli("analyse", tmp_path).stdout.replace(str(tmp_path), "")
    assert "only a reference" in text and "exact" not in text and "regret" not in text
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert "exact" not in metrics and metrics["published"]["policies"] == 2


def test_every_margin_says_what_it_is(tmp_path, cli):
    agent = scripted_run(Dial, tmp_path, **ONE_STEP, **{"evaluation.steps": 1000})
    assert "± is the wider side of the mean's 95% interval" in cli("analyse", tmp_path).stdout
    result = json.loads(cli("analyse", tmp_path, "--json").stdout)
    assert result["intervals"] == pytest.approx(agent.front.intervals)


class Post(Season):
    """The parcel always comes, on a random day."""

    def pay(self, action):
        if self.day == 1:
            self.due = self.np_random.integers(1, 4)
        return self.day == self.due, 0


def test_chance_in_timing_alone_is_noticed(tmp_path):
    agent = scripted_run(
        Post, tmp_path, gamma=0.5, env_args={"days": 3}, **{"evaluation.steps": 1500}
    )
    assert agent.measured.front.episodes.min() > 50
    low, high = agent.front.intervals[0, 0]
    assert low < high and agent.front.totals_intervals[0, 0].tolist() == [1, 1]
