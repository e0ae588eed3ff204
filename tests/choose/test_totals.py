"""Bounds are on an episode's totals, played to its end."""

import csv
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from scripted import Harvest, Season, scripted_run

import anypref
from anypref import AnyprefError, Choice
from anypref.evaluation import boundary

FEW = {"evaluation.steps": 4000}


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr("anypref.api.searching.STEPS", 4000)


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    return scripted_run(Season, tmp_path_factory.mktemp("year"), **FEW)


@pytest.mark.parametrize("confirm", [True, False])
def test_a_budget_is_on_what_is_spent(year, confirm):
    choice = year.choose("comfort", at_least={"cost": -1500}, confirm=confirm)
    assert choice.returns == pytest.approx({"comfort": 0.7 * 365, "cost": -4 * 365})
    assert choice.intervals["cost"] == (-1460, -1460)
    assert year.act(0, year.choose("comfort", at_least={"cost": -700}, confirm=confirm)) == 0
    old = year.choose("comfort", at_least={"cost": -700}, confirm=confirm, discounted=True)
    assert old.returns["cost"] == pytest.approx(-4 * (1 - 0.99**365) / 0.01)


def test_totals_are_shown_beside_returns(year, cli):
    np.testing.assert_allclose(year.front.totals[:, 1], [0, -1460, -3650])
    assert "total cost" in repr(year.front)
    with (year.path / "front.csv").open() as file:
        assert [float(row["total_cost"]) for row in csv.DictReader(file)] == [0, -1460, -3650]
    assert "-3650" in cli("analyse", year.path).stdout
    assert json.loads(cli("analyse", year.path, "--json").stdout)["totals"][2] == [365, -3650]
    words = "choose", year.path, "--maximise", "comfort", "--at-least", "cost=-700", "--no-confirm"
    assert "an episode's totals" in cli(*words).stdout
    assert "discounted by γ 0.99" in cli(*words, "--discounted").stdout
    saved = [Choice.load(path) for path in sorted((year.path / "choices").iterdir())]
    assert [choice.discounted for choice in saved] == [False, True]


def test_at_gamma_1_totals_are_not_shown_twice(tmp_path, cli):
    agent = scripted_run(Season, tmp_path, gamma=1, env_args={"days": 5}, **FEW)
    np.testing.assert_array_equal(agent.front.totals, agent.front.returns)
    assert "total" not in cli("analyse", tmp_path).stdout.replace(str(tmp_path), "")


@pytest.mark.parametrize("confirm", [True, False])
def test_a_policy_that_only_its_totals_recommend_can_be_chosen(tmp_path, confirm):
    agent = scripted_run(Harvest, tmp_path, gamma=0.9, env_args={"days": 20}, **FEW)
    assert len(agent.front) == 2 and agent.act(0, [1, 0]) == 1
    assert agent.choose("comfort", confirm=confirm).returns["comfort"] == 9


@pytest.mark.parametrize("limit", [{}, {"max_episode_steps": 150}])
@pytest.mark.parametrize(("gamma", "discounted"), [(0.99, False), (1, True)])
def test_episodes_longer_than_the_cap_are_played_out(tmp_path, limit, gamma, discounted):
    settings = {"evaluation.max_steps": 20, "evaluation.steps": 500, "gamma": gamma} | limit
    agent = scripted_run(Season, tmp_path, env_args={"days": 100}, **settings)
    goal = {"maximise": "comfort", "at_least": {"cost": -500}}
    assert agent.choose(**goal, discounted=discounted).returns["cost"] == -400
    assert agent.front.totals is None
    with pytest.raises(AnyprefError, match="cut short"):
        agent.choose(**goal, confirm=False, discounted=discounted)


def test_an_endless_task_has_totals_up_to_its_time_limit_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(boundary, "LONGEST", 1500)
    settings = {"gamma": 0.5, "env_args": {"days": None}, "evaluation.steps": 500}
    goal = {"maximise": "comfort", "at_least": {"cost": -9}}
    agent = scripted_run(Season, tmp_path / "a", **settings, **{"evaluation.max_steps": 30})
    with pytest.raises(AnyprefError, match=r"not ended after 1,500 steps.*--discounted"):
        agent.choose(**goal)
    assert agent.choose(**goal, discounted=True).returns["cost"] == pytest.approx(-8)
    limited = scripted_run(Season, tmp_path / "b", max_episode_steps=50, **settings)
    assert limited.choose("comfort", at_least={"cost": -300}).returns["cost"] == -200


def test_format_1_keeps_its_meaning_and_is_measured_again_for_totals(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "formats" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old, agent = Choice.load(tmp_path / "choice.json"), anypref.load(tmp_path / "anchored")
    assert old.discounted and "discounted" in repr(old) and agent.front.totals is None
    goal = {"maximise": "protein", "at_least": {"water": 0}}
    with pytest.raises(AnyprefError, match=r"before runs stored totals.*--discounted"):
        agent.choose(**goal, confirm=False)
    assert agent.choose(**goal).returns["protein"] > old.returns["protein"]
