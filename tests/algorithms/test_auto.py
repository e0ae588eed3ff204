"""What `auto` picks, why, and how it hands over."""

import json
import shlex

import gymnasium as gym
import numpy as np
import pytest
import toys
from toys import Throttle, Workshop

import anypref
from anypref import AnyprefError
from anypref.algorithms import Facts
from anypref.algorithms.auto import pick
from anypref.api.prepare import facts_of, prepare_run
from anypref.envs.pilot import fly
from anypref.training.enough import verdict


class Drift(gym.Env):
    """A real number wanders, and the two actions earn it in one objective or the other."""

    objective_names = ("left", "right")
    observation_space = gym.spaces.Box(-9, 9, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pays=1.0, calm=0):
        """For its first `calm` episodes it doesn't wander."""
        self.pays, self.calm = pays, calm

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.age, self.calm = 1.0, 0, self.calm - 1
        return [self.level], {}

    def step(self, action):
        reward = self.pays * self.level * np.eye(2)[action]
        self.level += 0.1 * self.np_random.normal() * (self.calm < 0)
        self.age += 1
        return [self.level], reward, self.age == 10, False, {}


@pytest.mark.parametrize(
    ("source", "given", "algorithm", "reason"),
    [
        (Workshop, {}, "table", "observations repeat"),
        ("deep-sea-treasure", {}, "table", "the same outcome"),
        (toys.Gamble, {}, "table", "chance outcomes"),
        (Drift, {}, "ppo", "dense"),
        (Drift, {"steps": 10**6}, "ppo", "dense"),
        (Drift, {"steps": 20_000}, "anchored", "20,000 steps"),
        (Throttle, {}, "ppo", "dense"),
        (Throttle, {"episodes": 1000}, "actor-critic", "2,000 steps"),
        (lambda: Drift(pays=0), {}, "anchored", "seldom changes 'left'"),
        ("mo-mountaincar-v0", {}, "anchored", "seldom changes 'time'"),
        ("deep-sea-treasure-image", {}, "anchored", "images"),
        (Workshop, {"network.heads": 4}, "anchored", "given settings"),
        (Workshop, {"ppo.epochs": 4}, "ppo", "given settings"),
        (Workshop, {"weights": [1, 0, 0]}, "fixed", "given settings"),
        (Workshop, {"preset": "careful"}, "anchored", "given settings"),
    ],
)
def test_it_picks_by_what_the_pilot_shows(source, given, algorithm, reason):
    prepared = prepare_run(source, [given])
    assert prepared.settings.algorithm == algorithm and reason in prepared.pick.reason
    assert all(
        getattr(prepared.settings, unit) == given[unit] for unit in {"steps", "episodes"} & {*given}
    )


def test_ppo_takes_plain_inputs_only_where_continuous_control_can_fail():
    class Wobbly(Throttle):
        def step(self, action):
            *seen, ended, truncated, info = super().step(action)
            return *seen, ended or action[0] > 3, truncated, info

    steady, wobbly = (prepare_run(source, [{}]).settings for source in (Throttle, Wobbly))
    assert steady.algorithm == wobbly.algorithm == "ppo"
    assert steady.network.octaves > 0 == wobbly.network.octaves
    assert steady.ppo.entropy > 0 == wobbly.ppo.entropy


def test_a_slow_simulator_gets_an_off_policy_learner_and_a_budget_to_match():
    task = prepare_run(Drift, [{"algorithm": "anchored"}]).task
    task.step_seconds = 0.1
    picked = pick(facts_of(task, pilot=lambda: fly(task)), {}, {})
    assert (picked.algorithm, picked.settings) == ("anchored", {"steps": 20_000})
    assert "100 ms" in picked.reason


def test_settings_of_several_other_algorithms_are_refused_with_their_names():
    assert pick(Facts(), {"ols.steps": 5}, {}).algorithm == "anchored"
    with pytest.raises(AnyprefError, match="'dol', 'dol-fr', 'dol-pr'"):
        prepare_run(Workshop, [{"ols.steps": 5}])


def test_the_printed_options_repeat_the_run_bit_for_bit(cli, tmp_path):
    source = f"{toys.__file__}:Gamble"
    first = cli("learn", source, "--steps", 500, "--out", tmp_path / "a")
    assert "auto picked table: observations repeat" in first.stderr
    options = shlex.split(first.stderr.partition("add: ")[2].splitlines()[0])
    assert "auto picked" not in cli("learn", source, *options, "--out", tmp_path / "b").stdout
    files = [
        [file.read_bytes() for file in sorted((tmp_path / run / "agent").iterdir())] for run in "ab"
    ]
    assert files[0] == files[1]


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_it_hands_over_when_observations_stop_repeating_and_keeps_to_the_budget(tmp_path):
    agent = anypref.learn(
        lambda: Drift(calm=70), steps=8000, out=tmp_path, evaluation={"steps": 2000}
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    auto, steps = metrics["training"]["auto"], metrics["training"]["steps"]
    assert metrics["algorithm"] == "anchored" and "table proved unsuitable" in auto["reason"]
    assert steps + auto["table_steps"] == 8000 and f"--steps {steps} " in auto["options"]
    assert len((tmp_path / "episodes.csv").read_text().splitlines()) == 1 + steps // 10
    assert [agent.act([1.0], weights) for weights in np.eye(2)] == [0, 1]


@pytest.mark.parametrize(
    ("gain", "noise", "helps"), [(0.03, 0.01, True), (0, 0.002, False), (0.002, 0.1, None)]
)
def test_the_verdict_on_more_training_needs_a_gain_that_pairs_can_show(gain, noise, helps):
    luck = np.random.default_rng(0).normal(size=40)  # far larger than any gain, and shared
    result = verdict(luck, luck + gain + noise * np.resize([1, -1], 40))
    assert result["helps"] is helps and result["interval"][0] < gain < result["interval"][1]
