"""Objectives that a log holds as positive costs."""

import json

import gymnasium as gym
import numpy as np
import pytest

import anypref
from anypref import AnyprefError
from anypref.config.log import LogSettings
from anypref.logs.read import read_log


class Heater(gym.Env):
    """Three hours, in each of which heating gives warmth and costs 2 more."""

    objective_names, minimise = ("warmth", "bill"), ("bill",)
    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.hour = 0
        return 0, {}

    def step(self, action):
        self.hour += 1
        return self.hour, [float(action), 1.0 + 2 * action], self.hour == 3, False, {}


def heater_log(path, sign=1):
    """Its episodes are cut off, and it has no next observations."""
    actions = np.random.default_rng(0).integers(2, size=600)
    rows = [
        f"{i % 3},{a},{a},{sign * (1 + 2 * a)},0,{int(i % 3 == 2)}" for i, a in enumerate(actions)
    ]
    path.write_text("\n".join(["obs,action,reward_warmth,reward_bill,terminated,truncated", *rows]))
    return path, 3 + 2 * actions.sum() / 200


def test_a_named_cost_is_minimised_and_shown_in_its_own_sign(tmp_path, capsys):
    log, bill = heater_log(tmp_path / "log.csv")
    settings = {"minimise": "bill", "objective_units": {"bill": "EUR"}, "gamma": 1}
    agent = anypref.learn(log, out=tmp_path / "run", progress=True, **settings)
    assert "minimised, as costs: bill" in capsys.readouterr().err
    assert (agent.spec.costs, agent.spec.units) == (("bill",), {"bill": "EUR"})
    assert [agent.act(0, weights) for weights in ([0, 1], [1, 0])] == [0, 1]
    assert agent.front.totals[:, 1].min() > 2.99
    assert agent.front.behaviour.totals[0, 1] == pytest.approx(bill, abs=0.5)
    metrics = json.loads((agent.path / "metrics.json").read_text())
    assert metrics["log"]["behaviour_returns"][1] == pytest.approx(bill)


def test_a_cost_that_is_already_negated_or_unknown_is_refused(tmp_path):
    log = heater_log(tmp_path / "log.csv", sign=-1)[0]
    with pytest.raises(AnyprefError, match="'bill' is already negated: it runs from -3 to -1"):
        anypref.learn(log, minimise="bill", out=tmp_path / "run")
    with pytest.raises(AnyprefError, match="Did you mean 'bill'"):
        anypref.learn(log, minimise="bil", out=tmp_path / "run")


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_collect_writes_costs_as_they_are_paid_and_marks_them(name, tmp_path):
    summary = anypref.collect(Heater, episodes=100, out=tmp_path / name)
    assert summary["undiscounted"]["bill"] == pytest.approx(
        3 + 2 * summary["undiscounted"]["warmth"]
    )
    log = read_log(tmp_path / name, LogSettings())
    assert log.spec.costs == ("bill",)
    assert (
        log.transitions.outcome.reward[:, 1].tolist() == (-1 - 2 * log.transitions.action).tolist()
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_an_agent_from_a_log_of_either_sign_plays_an_environment_with_costs(sign, tmp_path):
    log, played = heater_log(tmp_path / "log.csv", sign)[0], tmp_path / "played.csv"
    agent = anypref.learn(log, minimise=["bill"] * (sign > 0), out=tmp_path / "run")
    anypref.collect(Heater, episodes=1, agent=agent, weights=[0, 1], out=played)
    table = np.genfromtxt(played, delimiter=",", names=True, deletechars="")
    assert table["reward_bill{minimise}"][:2].tolist() == [1, 1]
    anypref.analyse(agent.path, env=Heater)
    assert (sign * anypref.load(agent.path).front.totals[:, 1]).min() >= 3


def test_an_agent_that_needs_its_totals_plays_for_collect(tmp_path):
    derive = {"spend": "bill > 5"}
    settings = {"derive": derive, "minimise": "spend", "objectives": "warmth,spend", "steps": 600}
    agent = anypref.learn(Heater, algorithm="table", out=tmp_path / "run", **settings)
    played = anypref.collect(
        Heater, episodes=2, agent=agent, weights=[1, 9], out=tmp_path / "a.csv"
    )
    assert played["undiscounted"] == {"warmth": 1, "bill": 5}
