import json
import os
import shutil
import signal
from pathlib import Path

import filelock
import numpy as np
import onnxruntime
import pytest
from goal_tasks import FAIREST, Bets, InfoBets, NoisyTenants, Tenants

import anypref
from anypref import AnyprefError
from anypref.errors import Interrupted

TASKS = Path(__file__).parents[1] / "goal_tasks.py"
FAIR = {"fair": "min(ann, bob)"}
PPO = {"algorithm": "ppo", "steps": 40_000, "evaluation": {"steps": 6000, "checks": 0}}
RUNS = {
    "tenants": ("Tenants", {"steps": 6000}),
    "bets": ("Bets", {"steps": 12_000}),
    "noisy": ("NoisyTenants", PPO),
}


@pytest.fixture
def run(shared_folder, tmp_path):
    def copy(name):
        task, settings = RUNS[name]
        with filelock.FileLock(shared_folder / f"goal-{name}.lock"):
            if not (folder := shared_folder / f"goal-{name}").exists():
                anypref.learn(f"{TASKS}:{task}", out=folder, **settings)
        return shutil.copytree(folder, tmp_path / name)

    return copy


@pytest.fixture(autouse=True)
def shorter_searches(monkeypatch):
    monkeypatch.setattr("anypref.api.searching.STEPS", 40_000)


def totals_of(env, act, episodes=1500):
    """As a service would play: it keeps the totals and the step."""
    envs = [env() for _ in range(episodes)]
    obs = np.array([each.reset(seed=10**7 + i)[0] for i, each in enumerate(envs)])
    totals = np.zeros((episodes, 2))
    for step in range(6):
        steps = [each.step(a) for each, a in zip(envs, act(obs, totals, step), strict=True)]
        obs, totals = np.array([x[0] for x in steps]), totals + [x[1] for x in steps]
    return totals


def following(agent, wish):
    return lambda obs, totals, step: agent.act(obs, wish, totals=totals, step=step)


def exported(path, **more):
    session = onnxruntime.InferenceSession(path)
    return lambda obs, totals, step: session.run(
        ["action"], {"obs": obs, "totals": totals, "step": np.array([step]), **more}
    )[0]


def test_fair_on_average_is_less_than_fair_in_each_episode(run):
    agent = anypref.load(run("tenants"))
    mixture = agent.choose("min(ann, bob)", mix=True)
    assert mixture.value == pytest.approx(2.4, abs=0.12) and not mixture.advice
    untrained = agent.choose("fair", derive=FAIR)
    assert untrained.returns["fair"] < FAIREST - 0.05 and "not trained for" in untrained.advice


def test_a_table_plans_a_goal_with_no_new_steps_and_the_choice_works_everywhere(run, cli, tmp_path):
    folder = run("tenants")
    before = (folder / "agent" / "tensors.safetensors").read_bytes()
    goal = ["--derive", "fair=min(ann, bob)", "--maximise", "fair"]
    assert "--train" in cli("choose", folder, *goal).stdout
    result = json.loads(cli("choose", folder, *goal, "--train", "--json").stdout)
    assert result["carried"] and result["basis"]["training_steps"] == 0
    assert result["returns"]["fair"] == pytest.approx(FAIREST, abs=0.06)
    assert (folder / "agent" / "tensors.safetensors").read_bytes() == before
    assert [path.suffix for path in (folder / "choices").iterdir()] == [".json"] * 2

    agent, choice = anypref.load(folder), anypref.Choice.load(result["file"])
    totals = totals_of(Tenants, following(agent, choice))
    assert totals.min(axis=1).mean() > FAIREST - 0.08
    path = anypref.export_onnx(agent, tmp_path / "fair.onnx", choice=choice)
    assert (totals_of(Tenants, exported(path)) == totals).all()
    played = json.loads(
        cli("run", folder, "--choice", result["file"], "--episodes", 20, "--json").stdout
    )
    for episode in (each["undiscounted"] for each in played["episodes"]):
        assert episode["fair"] == min(episode["ann"], episode["bob"])

    assert agent.act(2, choice, totals={"bob": 0, "ann": 2}, step=2) == 1
    assert agent.act(2, [1, 0], totals=[2, 0], step=2) == 0  # which needs neither
    for given, problem in (
        ({}, "no totals and no step"),
        ({"totals": [0, 0]}, "no step"),
        ({"totals": {"ann": 0}, "step": 0}, "lack 'bob'"),
        ({"totals": [0, 0, 0], "step": 0}, "shape"),
        ({"totals": [0, np.nan], "step": 0}, "finite"),
    ):
        with pytest.raises(AnyprefError, match=problem):
            agent.act(0, choice, **given)


def test_a_chance_is_bounded(run):
    agent, derive = anypref.load(run("bets")), {"poor": lambda totals: totals["profit"] < 2}
    goal = {"derive": derive, "at_most": {"poor": 0.1}}
    plain, trained = (agent.choose("profit", train=train, **goal) for train in (False, True))
    profit = totals_of(Bets, following(agent, trained), 4000)[:, 0]
    assert (profit < 2).mean() <= 0.1 and trained.intervals["poor"][1] <= 0.1
    assert trained.trained and profit.mean() > plain.returns["profit"] + 0.3


def test_a_tail_is_bounded_and_maximised(run, cli):
    agent = anypref.load(folder := run("bets"))
    safest = agent.choose("cvar(profit, 0.1)")
    assert safest.returns["cvar(profit, 0.1)"] == pytest.approx(3)
    bound = ["--at-least", "cvar(profit,0.3)=1"]
    result = json.loads(
        cli("choose", folder, "--maximise", "profit", *bound, "--train", "--json").stdout
    )
    profit = np.sort(
        totals_of(Bets, following(agent, anypref.Choice.load(result["file"])), 4000)[:, 0]
    )
    assert profit[:1200].mean() >= 0.9 and profit.mean() > 3.5


def test_a_dent_is_pointed_out_and_reached(menu):
    agent = anypref.load(menu(listed=[0, 3], means=[[0, 1], [0, 1], [1, 0], [1, 0]]))
    assert "concave" in agent.choose("profit", at_least={"safety": 0.3}).advice
    assert not agent.choose("profit", at_least={"safety": 0.3}, mix=True).advice
    assert not agent.choose("profit", at_least={"safety": -1}).advice


def test_a_table_knows_its_dents(tmp_path):
    agent = anypref.learn("deep-sea-treasure-concave-v0", steps=3000, out=tmp_path)
    for train in (False, True):
        choice = agent.choose("treasure", at_least={"time": -14}, train=train)
        assert choice.returns == {"treasure": 50, "time": -14} and "concave" not in choice.advice
    derive = {"prize": "treasure * (time >= -14)"}
    assert agent.choose("prize", derive=derive, confirm=False).returns["prize"] == 50


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_a_network_trains_towards_a_goal_through_a_stop(run, monkeypatch, tmp_path):
    from anypref.training.run import Run

    agent, receive, steps = anypref.load(folder := run("noisy")), Run.receive, []

    def stopping(self, *args):
        events = receive(self, *args)
        steps.append(self.notes.counts.steps)
        if len(steps) == 3:
            os.kill(os.getpid(), signal.SIGINT)
        return events

    monkeypatch.setattr(Run, "receive", stopping)
    monkeypatch.setattr("anypref.algorithms.auto.ON_POLICY_STEPS", 0)
    goal = {"derive": FAIR, "train": True, "steps": 60_000}
    with pytest.raises(Interrupted, match="same command"):
        agent.choose("fair", **goal)
    choice = agent.choose("fair", **goal)
    assert steps == sorted(steps) and steps[-1] == choice.basis["training_steps"] == 60_000
    assert not [*(folder / "choices").iterdir()]
    totals = totals_of(NoisyTenants, following(agent, choice))
    assert totals.min(axis=1).mean() > FAIREST - 0.08
    path = anypref.export_onnx(agent, tmp_path / "fair.onnx", choice=choice)
    assert (totals_of(NoisyTenants, exported(path)) == totals).mean() > 0.999


@pytest.mark.parametrize("late", [False, True])
def test_failed_training_is_kept_only_if_it_is_worth_resuming(menu, monkeypatch, late):
    def failing(setup, runs, *_):
        runs[0][1].checkpoint.touch()
        raise AnyprefError("The simulator crashed.")

    monkeypatch.setattr("anypref.api.towards.train_until_signal", failing)
    settings = json.loads((file := (folder := menu()) / "settings.json").read_text())
    settings["settings"]["checkpoint_seconds"] = 0 if late else 3600
    file.write_text(json.dumps(settings))
    with pytest.raises(AnyprefError, match="crashed") as failure:
        anypref.load(folder).choose("profit", train=True)
    assert len([*(folder / "choices").iterdir()]) == ("training-" in str(failure.value)) == late


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"steps": 6000}, PPO], ids=["table", "ppo"])
def test_a_derived_objective_replaces_the_others_in_learning(settings, tmp_path):
    source = f"{TASKS}:Tenants"
    agent = anypref.learn(source, derive=FAIR, objectives="fair", out=tmp_path / "a", **settings)
    assert agent.objectives == ("fair",) and agent.gamma == 1
    assert agent.front["fair"].max() == pytest.approx(FAIREST, abs=0.15)
    totals = totals_of(Tenants, following(agent, [1]))
    assert totals.min(axis=1).mean() > FAIREST - 0.08
    assert agent.predict(0, [1], totals=[0, 0], step=0) == pytest.approx([FAIREST], abs=0.2)
    act = exported(anypref.export_onnx(agent), weights=np.ones((1, 1)))
    assert (totals_of(Tenants, act) == totals).mean() > 0.999
    with pytest.raises(AnyprefError, match="no totals"):
        agent.act(0, [1])


@pytest.mark.slow
def test_a_derived_objective_joins_the_front_and_is_trained_further(cli, tmp_path):
    options = ["--derive", "poor=profit < 2", "--minimise", "poor", "--steps", 6000]
    assert cli("learn", f"{TASKS}:Bets", *options, "--out", tmp_path / "a").returncode == 0
    agent = anypref.learn(from_run=tmp_path / "a", steps=6000, out=tmp_path / "b")
    assert agent.objectives == ("profit", "fees", "poor") and agent.front.costs == ("fees", "poor")
    choice = agent.choose("profit", at_most={"poor": 0.1})
    assert 0 <= choice.returns["poor"] <= 0.1 and choice.returns["profit"] > 3.5


def test_a_derived_objective_reads_keys_of_info_or_a_python_function(tmp_path):
    settings = {"objectives": "net", "steps": 3000, "evaluation": {"steps": 3000}}
    agent = anypref.learn(InfoBets, derive="net=profit + fees", out=tmp_path / "a", **settings)
    assert agent.spec.base.objectives == ("profit", "fees") and agent.front["net"].max() == 3
    derive = {"net": lambda totals: totals["profit"] - totals["fees"]}
    anypref.learn(f"{TASKS}:Bets", derive=derive, out=tmp_path / "b", **settings)
    agent = anypref.load(tmp_path / "b")
    with pytest.raises(AnyprefError, match="Python function"):
        agent.choose("net")
    assert agent.choose("net", derive=derive).returns == {"net": 3}


def test_a_compiled_task_is_learned_with_its_totals(tmp_path):
    settings = {"algorithm": "anchored", "steps": 300, "evaluation": {"steps": 2000, "checks": 0}}
    derive = {"least": "min(protein, carbs)", "both": "protein + carbs"}
    anypref.learn("fruit-tree", derive=derive, out=tmp_path, **settings)
    table = np.genfromtxt(tmp_path / "episodes.csv", delimiter=",", names=True)
    assert table["least"] == pytest.approx(np.minimum(table["protein"], table["carbs"]), 1e-5)
    assert table["both"] == pytest.approx(table["protein"] + table["carbs"], 1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"derive": FAIR, "gamma": 0.9}, "need γ 1"),
        ({"derive": {"ann": "bob"}}, "an objective already"),
        ({"derive": {"x": "min(ann, rob)"}}, "Did you mean 'bob'"),
        ({"derive": {"x": "log(ann)"}, "steps": 600}, "no finite value for an episode with ann 0"),
        ({"minimise": "anne"}, "Did you mean 'ann'"),
    ],
)
def test_learning_refuses_a_bad_derivation(settings, message, tmp_path):
    with pytest.raises(AnyprefError, match=message):
        anypref.learn(Tenants, out=tmp_path, **settings)


def test_choosing_refuses_what_it_cannot_know(run):
    agent = anypref.load(run("tenants"))
    with pytest.raises(AnyprefError, match="only their means"):
        agent.choose("fair", derive=FAIR, confirm=False)
    with pytest.raises(AnyprefError, match="Add --train"):
        agent.choose("ann", steps=1000)
    with pytest.raises(AnyprefError, match="add --train"):
        agent.choose("ann", derive=FAIR, at_least={"fair": 2.12})


def test_costs_keep_the_users_signs_and_units(run, cli):
    agent = anypref.load(folder := run("bets"))
    assert agent.front["fees"].min() == 0 and agent.front["fees"].max() == 12
    assert agent.front.units == {"profit": "€"} and (agent.front.intervals[:, 1] >= 0).all()
    assert agent.act(0, [0, 1]) == 0 and agent.predict(0, [1, 0])[1] == pytest.approx(12)
    assert np.genfromtxt(folder / "episodes.csv", delimiter=",", names=True)["fees"].min() == 0
    assert agent.choose(minimise="fees").returns == {"profit": 3, "fees": 0}
    assert agent.choose("profit", at_most={"fees": 6}, mix=True).returns["fees"] == pytest.approx(
        6, abs=0.1
    )
    assert agent.elicit(lambda a, b: min(a, b, key=lambda x: x["fees"])).returns["fees"] == 0
    assert "fees (lower is better)" in cli("choose", folder, "--minimise", "fees").stdout
    played = json.loads(cli("run", folder, "--weights", "1,0", "--json").stdout)
    assert played["undiscounted"]["fees"] == 12
    session = onnxruntime.InferenceSession(anypref.export_onnx(agent))
    returns = session.run(["returns"], {"obs": np.zeros(1, int), "weights": np.eye(1, 2)})[0]
    assert returns[0, 1] == pytest.approx(12)
    for goal, message in (
        ({"maximise": "fees"}, "learned as a cost"),
        ({"minimise": "profit"}, "learned as a gain"),
        ({"maximise": "profit", "at_least": {"fees": -6}}, "ask for at most 6"),
        ({"maximise": "profit", "at_most": {"fees": -1}}, "'fees' at most -1.* is 0"),
    ):
        with pytest.raises(AnyprefError, match=message):
            agent.choose(**goal)


def test_minimising_what_is_already_negated_is_refused(trained, tmp_path):
    with pytest.raises(AnyprefError, match="'time' is already negated"):
        anypref.learn("deep-sea-treasure", minimise="time", out=tmp_path)
    with pytest.raises(AnyprefError, match="already negated"):
        anypref.load(trained("treasure")).choose(minimise="time")


def test_a_cost_of_a_compiled_task_is_minimised(tmp_path):
    agent = anypref.learn("deep-sea-treasure", minimise="treasure", steps=1000, out=tmp_path)
    assert agent.front["treasure"].min() == 0 and agent.front["treasure"].max() < 1


@pytest.mark.slow
def test_a_plan_that_would_be_too_large_hands_over_to_a_network(monkeypatch, tmp_path):
    monkeypatch.setattr("anypref.planning.unroll.MAX_BRANCHES", 10)
    settings = {"derive": FAIR, "steps": 2000, "evaluation": {"steps": 500}}
    with pytest.raises(AnyprefError, match="limited to 10 "):
        anypref.learn(Tenants, algorithm="table", out=tmp_path / "table", **settings)
    agent = anypref.learn(Tenants, out=tmp_path / "auto", **settings)
    assert agent.model.policy_type.name == "q-network" and "fair" in agent.objectives


@pytest.mark.slow
def test_chebyshev_heads_find_a_dent_that_weights_miss(menu, tmp_path):
    source = f"{menu().parent / 'menu.py'}:Menu"
    settings = {"env_args": {"means": [[0, 1], [0.4, 0.4], [1, 0]]}, "steps": 1500}
    agent = anypref.learn(source, pareto=True, out=tmp_path / "dents", **settings)
    assert agent.front["profit"] == pytest.approx([0, 0.4, 1])
    choice = agent.choose("profit", at_least={"safety": 0.3}, confirm=False)
    act = exported(anypref.export_onnx(agent, choice=choice))
    assert act([0], [[0, 0]], 0) == agent.act(0, choice, totals=0, step=0) == 1
