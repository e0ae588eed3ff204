"""`evaluation.steps` is a limit, and large tasks are measured within it."""

import json

import gymnasium as gym
import numpy as np
import pytest
from scripted import Delivery, Season, scripted_run
from toys import Gamble
from untrained import prepared, untrained_model, untrained_run

from anypref import AnyprefError
from anypref.config.resolve import resolve
from anypref.evaluation.budget import default_limit, require_measurable
from anypref.evaluation.simulator import Simulator
from anypref.evaluation.trials import Trials


def evaluation(run):
    return json.loads((run / "metrics.json").read_text())["evaluation"]


@pytest.mark.parametrize("env", [Season, Delivery])
@pytest.mark.parametrize("limit", [40, 55, 130, 999, 4000])
def test_the_limit_is_never_passed_and_always_gives_a_report(tmp_path, cli, env, limit):
    agent = scripted_run(env, tmp_path, env_args={"days": 10}, **{"evaluation.steps": limit})
    assert evaluation(tmp_path)["steps"] <= limit
    assert len(agent.front) >= (3 if limit > 100 and env is Season else 1)
    assert cli("analyse", tmp_path, "--csv", tmp_path / "scores.csv").returncode == 0


def test_a_limit_below_a_few_episodes_is_refused(tmp_path):
    require_measurable(resolve({"evaluation.steps": 1460}), 365)
    require_measurable(resolve({}), 8760)
    with pytest.raises(AnyprefError, match=r"evaluation.steps is 1,000.*1,460 or more"):
        require_measurable(resolve({"evaluation.steps": 1000}), 365)
    with pytest.raises(AnyprefError, match=r"evaluation.steps is 400, too few"):
        scripted_run(Season, tmp_path, **{"evaluation.steps": 400})


def test_the_default_follows_training_and_pays_for_long_episodes():
    assert default_limit(50_000, 48, compiled=False) == 100_000
    assert default_limit(2_000_000, 48, compiled=False) == 300_000
    assert default_limit(10_000, 8760, compiled=False) == 12 * 8760


def test_twelve_episodes_find_a_small_front(tmp_path):
    agent = scripted_run(Season, tmp_path, env_args={"days": 50}, **{"evaluation.steps": 600})
    assert agent.front.totals[:, 1].tolist() == [0, -200, -500]


def test_thousands_of_actions_cut_the_weights_that_are_tried():
    class Catalogue(Gamble):
        action_space = gym.spaces.Discrete(10_000)

        def step(self, action):
            return 0, [action, -action], True, False, {}

    settings = {"algorithm": "anchored", "network.hidden": [4], "network.heads": 2}
    task, settings = prepared(Catalogue, settings)
    model = untrained_model(task.spec, settings)
    trials = Trials(model, Simulator(task, settings))
    assert 10 < len(trials.within(400, model.condition(np.full((5000, 2), 0.5)), [0])) < 100


def test_32_objectives_are_measured(tmp_path):
    class Many(Gamble):
        objective_names = tuple(f"goal {index}" for index in range(32))
        action_space = gym.spaces.Discrete(40)

        def step(self, action):
            return 0, np.random.default_rng(action).random(32), True, False, {}

    run = untrained_run(Many, tmp_path, algorithm="anchored", **{"network.hidden": [8]})
    assert json.loads((run / "metrics.json").read_text())["front"]["policies"] > 5


def test_probes_that_loop_leave_steps_for_the_others():
    class Stuck(Gamble):
        """Action 0 never ends the episode."""

        def step(self, action):
            return 0, [action + self.np_random.random(), -action], action > 0, False, {}

    task, settings = prepared(Stuck, {"algorithm": "anchored", "max_episode_steps": 1000})
    simulator = Simulator(task, settings)

    def act(observation, rows, *_):
        return np.minimum(rows, 1)

    with simulator.cut_at(40):
        probes = simulator.run(act, 2, [1, 2])
    assert probes.lengths.tolist() == [[40, 40], [1, 1]] and probes.capped[0].all()
    assert simulator.capped == 0
    assert simulator.run(act, 2, [1]).lengths.tolist() == [[1000], [1]]
