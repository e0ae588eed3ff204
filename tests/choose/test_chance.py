"""Rare events, and bounds that are close calls."""

import shutil

import pytest
from scripted import Delivery, Venture, scripted_run

import anypref

VENTURES = [(1, -1), (10, -2.3), (10, -2.8), (10, -2.5)] * 12 + [(10, -1002.4)]
SHORT = {"env_args": {"days": 1}, "gamma": 1}


@pytest.fixture
def unlucky(tmp_path):
    """A run whose training met the rare loss, and whose measuring didn't."""
    for seed in range(20):
        settings = SHORT | {"seed": seed, "evaluation.steps": 80}
        agent = scripted_run(Venture, tmp_path / str(seed), VENTURES, True, **settings)
        if agent.front["loss"].min() > -3:
            return agent
    raise AssertionError("Every measurement met the loss.")


def test_a_loss_seen_in_training_counts_against_the_gamble_alone(unlucky, tmp_path):
    sure, gamble = unlucky.front.intervals[:, 1]
    assert sure.tolist() == [-1, -1] and gamble[0] < -22.5
    goal = {"maximise": "profit", "at_least": {"loss": -5}}
    alone = anypref.load(shutil.copytree(unlucky.path / "agent", tmp_path / "alone"))
    assert alone.choose(**goal).returns == {"profit": 1, "loss": -1}
    for seed in range(10):  # 16 episodes miss the loss three times in four
        assert unlucky.choose(**goal, episodes=16, seed=seed).returns["profit"] == 1


def test_a_loss_seen_in_measuring_counts_without_the_training_episodes(tmp_path):
    agent = scripted_run(Venture, tmp_path, **SHORT, **{"evaluation.steps": 4000})
    for seed in range(10):
        choice = agent.choose("profit", at_least={"loss": -5}, episodes=16, seed=seed)
        assert choice.returns["profit"] == 1


class Stormy(Venture):
    """The gamble's usual loss is noisy enough to make the rare one look like its tail."""

    def pay(self, action):
        profit, loss = super().pay(action)
        return profit, loss + action * 2 * self.np_random.normal()


def test_a_stored_tail_holds_for_a_sample_that_lacks_it(tmp_path, monkeypatch):
    monkeypatch.setattr("anypref.api.searching.STEPS", 50)  # a search that seldom meets the loss
    agent = scripted_run(Stormy, tmp_path, **SHORT, **{"evaluation.steps": 4000})
    for seed in range(5):
        assert agent.choose("profit", episodes=16, seed=seed).intervals["loss"][0] < -22.5


class Exposure(Venture):
    """Heavy-tailed losses in proportion to the stake."""

    action_space = type(Venture.action_space)(3)

    def pay(self, action):
        stake = (0, 1, 100)[action]
        return stake, -stake * self.np_random.pareto(2.5)


def test_a_heavy_tail_counts_in_proportion_to_each_policys_own_noise(tmp_path):
    agent = scripted_run(Exposure, tmp_path, **SHORT, **{"evaluation.steps": 4000})
    nothing, small, large = agent.front.intervals[:, 1]
    assert nothing.tolist() == [0, 0] and -2 < small[0] < -2 / 3 and large[0] < -200 / 3
    assert agent.choose("profit", at_least={"loss": -4}, episodes=200).returns["profit"] == 1


def test_an_event_that_16_episodes_missed_is_allowed_for(tmp_path):
    agent = scripted_run(Delivery, tmp_path, **SHORT, **{"evaluation.steps": 2000})
    choice = agent.choose("late", episodes=16)
    assert choice.returns["late"] == 0
    assert choice.intervals["late"] == pytest.approx((0.025 ** (1 / 16) - 1, 0))


def test_a_close_call_gets_more_episodes(tmp_path, monkeypatch):
    monkeypatch.setattr("anypref.api.searching.STEPS", 2000)  # a first look of 400 episodes
    agent = scripted_run(Delivery, tmp_path, **SHORT, **{"evaluation.steps": 2000})
    choices = [agent.choose("speed", at_least={"late": -0.05}, seed=seed) for seed in range(10)]
    actions = [agent.act(0, choice) for choice in choices]
    assert max(actions) == 1 and sum(actions) >= 9
    assert max(choice.policies.episodes[0] for choice in choices) > 400
