"""An agent in another environment than its own, and what `anypref run` says of it."""

import gymnasium as gym
import numpy as np
import pytest
from awkward import Lottery, Walk, reporting, task_of, totals
from gymnasium import spaces
from untrained import untrained_run

import anypref
from anypref import AnyprefError
from anypref.api import execute
from anypref.api.fitting import fitted, open_for
from anypref.config.resolve import resolve


def walk(names=("north", "east"), keys=("near", "far")):
    """Its second objective pays double, and its second field is ten times the first."""
    space = spaces.Dict([(key, spaces.Box(0, 100, (1,))) for key in keys])

    def observe(clock):
        return {key: clock * (1 if key.lower() == "near" else 10) for key in keys}

    def pay(reward):
        return [reward[0] if name.lower() == "north" else 2 * reward[1] for name in names]

    env = gym.wrappers.TransformReward(Walk(), pay)
    env = gym.wrappers.TransformObservation(env, observe, space)
    env.objective_names = names
    return env


def test_objectives_and_fields_are_matched_by_name(tmp_path):
    run = untrained_run(walk, tmp_path)
    agent = anypref.load(run)
    task = fitted(agent, task_of(lambda: walk(("East", "NORTH"), ("Far", "near"))))
    assert totals(task, [0], action=1).tolist() == [[0, 20]]
    assert task.spec.observations.flatten({"Far": [10], "near": [1]})[0].tolist() == [[1, 10]]
    with pytest.raises(AnyprefError, match=r"objectives \(north, east\).*\(east, up\)"):
        fitted(agent, task_of(lambda: walk(names=("east", "up"))))
    with pytest.raises(AnyprefError, match=r"obs\.far.*obs\.wide"):
        fitted(agent, task_of(lambda: walk(keys=("near", "wide"))))


def test_a_vector_without_names_is_not_matched_to_a_dict(tmp_path):
    run = untrained_run(lambda: gym.wrappers.FlattenObservation(walk()), tmp_path)
    with pytest.raises(AnyprefError, match="no names to match"):
        fitted(anypref.load(run), task_of(walk))


def test_a_pure_task_is_reordered_with_its_front():
    task = task_of("deep-sea-treasure")
    turned = task.rewired([1, 0])
    assert turned.published_front(1.0).tolist() == task.published_front(1.0)[:, ::-1].tolist()
    state, _ = turned.pure.reset(None)
    assert np.array(turned.pure.step(state, 1, None)[1].reward) == pytest.approx([-1, 0.7])


def test_another_environment_reads_a_total_as_the_run_did(tmp_path):
    source = reporting(lambda env, action: {"fuel": 2 * env.clock})
    settings = {"objectives": "reward,fuel:total"}
    agent = anypref.load(untrained_run(source, tmp_path, **settings))
    assert totals(open_for(agent, source, resolve(settings)), [0]).tolist() == [[10, 20]]


def test_run_gives_totals_and_says_what_its_intervals_are(cli, tmp_path):
    (tmp_path / "lottery.py").write_text("from awkward import Lottery\n")
    source = f"{tmp_path}/lottery.py:Lottery"
    run = untrained_run(source, tmp_path / "run", gamma=0.9)
    result = execute.run(run, [1, 1], episodes=400, source=Lottery)
    low, high = result["undiscounted_interval"]["prize"]
    assert 0.4 < low < result["undiscounted"]["prize"] < high < 0.6
    printed = cli("run", run, "--weights", "1,1", "--episodes", 9, "--env", source).stdout
    assert "95% interval" in printed and "total" in printed and printed.count("[") == 2


def test_run_plays_a_long_episode_out_and_says_when_it_cuts_one(monkeypatch, tmp_path):
    monkeypatch.setattr(execute, "LONGEST_EPISODE", 1500)
    run = untrained_run(Walk, tmp_path, gamma=0.9)
    long, endless = (type("Long", (Walk,), {"length": steps}) for steps in (1200, np.inf))
    result = execute.run(run, [1, 1], source=long)
    assert sum(result["undiscounted"].values()) == 1200 and not result["capped_episodes"]
    result = execute.run(run, [1, 1], source=endless, episodes=2)
    assert result["capped_episodes"] == 2
    assert sum(result["undiscounted"].values()) == result["episode_cap"]
