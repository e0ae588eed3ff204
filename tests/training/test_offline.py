"""Learning from logs."""

import json
import re
import runpy
import tarfile
from pathlib import Path

import numpy as np
import pytest
import toys
from toys import Workshop, all_returns, rollout
from untrained import usable

import anypref
from anypref import AnyprefError
from anypref.cli.results import show
from anypref.front.metrics import ranges
from anypref.front.weights import sample_weights

WORKSHOP = f"{toys.__file__}:Workshop"
SMALL = {"network.hidden": [64, 64], "network.heads": 32, "offline.support_updates": 300}


class NoRushing(Workshop):
    """Play that never rushes before the last shift, and never rests in it."""

    def step(self, action):
        self.chosen = (1 + action % 2) if self.shift == 3 else action % 2
        return super().step(self.chosen)


def narrow_log(path):
    env, rng = NoRushing(), np.random.default_rng(0)
    lines = ["obs_shift,obs_tired,action,reward_output,reward_safety,reward_energy,terminated"]
    for _ in range(200):
        obs, ended = env.reset()[0], False
        while not ended:
            after, reward, ended, *_ = env.step(rng.integers(2))
            lines.append(",".join(map(str, [*obs, env.chosen, *reward, int(ended)])))
            obs = after
    path.write_text("\n".join(lines))
    return path


@pytest.mark.slow
def test_a_collected_log_gives_an_estimated_front_that_an_environment_then_measures(cli, tmp_path):
    log, run = tmp_path / "log.csv", tmp_path / "run"
    assert cli("collect", WORKSHOP, "--steps", 2000, "--out", log).returncode == 0
    agent = anypref.learn(log, steps=1200, out=run, set=SMALL)
    assert agent.front.label == "estimated" and agent.objectives == Workshop.objective_names
    assert "estimated" in cli("analyse", run).stdout
    everything = all_returns(Workshop(), 4)
    for weights in sample_weights(np.random.default_rng(0), 10, 3) / ranges(everything):
        achieved = rollout(Workshop(), lambda obs, _, w=weights: agent.act(obs, w))
        assert weights @ achieved > (everything @ weights).max() - 0.02

    assert cli("run", run, "--weights", "1,0,0", "--env", WORKSHOP).returncode == 0
    refused = cli("analyse", run, "--env", "deep-sea-treasure-v0")
    assert refused.returncode == 2 and "objectives" in refused.stderr
    result = json.loads(cli("analyse", run, "--env", WORKSHOP, "--json").stdout)
    assert result["label"] == anypref.load(run).front.label == "measured"
    assert result["metrics"]["training"]["steps"] == 0 < result["metrics"]["evaluation"]["steps"]
    np.testing.assert_allclose(np.max(result["front"], axis=0), everything.max(axis=0), atol=1e-9)
    assert anypref.load(run / "earlier" / "1").front.label == "estimated"
    assert cli("run", run, "--weights", "1,0,0").returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["anchored", "dol-pr"])
def test_a_narrow_log_yields_no_fantasy(algorithm, tmp_path):
    settings = usable(algorithm, SMALL | {"ols.steps": 700, "ols.iterations": 5})
    log = narrow_log(tmp_path / "log.csv")
    steps = 1500 if algorithm == "anchored" else 3500
    agent = anypref.learn(log, algorithm=algorithm, steps=steps, out=tmp_path / "run", set=settings)
    supported = all_returns(NoRushing(), 4)
    spread = ranges(supported)
    assert (agent.front.returns <= supported.max(axis=0) + 0.03 * spread).all()
    for weights in [*np.eye(3), 1 / spread]:
        actions = [agent.act([shift, 0], weights) for shift in range(4)]
        assert 2 not in actions[:3] and actions[3] != 0
        achieved = rollout(Workshop(), lambda obs, _, w=weights: agent.act(obs, w))
        assert (np.abs(agent.predict([0, 0], weights) - achieved) < 0.08 * spread).all()
    assert agent.act([0, 0], [1, 0, 0], mask=[0, 0, 1]) == 2  # the mask has the last word
    coverage = json.loads((agent.path / "metrics.json").read_text())["log"]
    assert coverage["supported_share"] == pytest.approx(2 / 3)
    assert (coverage["transitions"], coverage["episodes"]) == (800, 200)


@pytest.mark.slow
def test_learning_from_a_log_resumes_to_the_uninterrupted_agent(tmp_path):
    log, settings = narrow_log(tmp_path / "log.csv"), SMALL | {"checkpoint_seconds": 0}

    def stop(event):
        raise KeyboardInterrupt

    anypref.learn(log, steps=600, out=tmp_path / "whole", set=settings)
    with pytest.raises(KeyboardInterrupt):
        anypref.learn(log, steps=600, out=tmp_path / "cut", set=settings, callback=stop)
    anypref.resume(tmp_path / "cut")
    whole, cut = (tmp_path / name / "agent" / "tensors.safetensors" for name in ("whole", "cut"))
    assert whole.read_bytes() == cut.read_bytes()


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_the_building_simulator_from_random_play(hvac_file, tmp_path):
    hvac, log = runpy.run_path(hvac_file), tmp_path / "log.parquet"
    anypref.collect(f"{hvac_file}:Hvac", steps=40_000, out=log)
    agent = anypref.learn(log, steps=3000, out=tmp_path / "run", set=SMALL)
    gaps = []
    for weights in sample_weights(np.random.default_rng(0), 20, 3) / [833, 10.86, 0.0095]:
        achieved = rollout(hvac["Hvac"](), lambda obs, _, w=weights: agent.act(obs, w))
        gaps.append(weights @ (hvac["optimal_returns"](weights) - achieved))
    assert np.mean(gaps) < 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"episodes": 5}, "--steps"),
        ({"algorithm": "naive"}, "Use anchored"),
        ({"env_args": {"a": 1}}, "analyse --env"),
    ],
)
def test_settings_that_a_log_cannot_serve_are_refused(settings, message, tmp_path):
    with pytest.raises(AnyprefError, match=message):
        anypref.learn(narrow_log(tmp_path / "log.csv"), out=tmp_path / "run", **settings)


def room_log(path, heating_helps=True):
    """Days of four hours. Heating costs 1 and, if it helps, makes a warm hour likelier."""
    rng, lines = np.random.default_rng(0), ["obs_hour,action,reward_warm,reward_cost,terminated"]
    for hour in np.tile(range(4), 1000):
        heat = rng.integers(2)
        warm = int(rng.random() < 0.3 + 0.5 * heat * heating_helps)
        lines.append(f"{hour},{heat},{warm},{-heat if heating_helps else -1},{int(hour == 3)}")
    path.write_text("\n".join(lines))
    return path


def test_the_logged_behaviour_and_each_gain_are_shown_and_choose_keeps_to_the_intervals(
    tmp_path, capsys
):
    run = tmp_path / "run"
    agent = anypref.learn(room_log(tmp_path / "log.csv"), out=run, progress=True)
    assert "Read 4,000 rows" in capsys.readouterr().err
    metrics, front = json.loads((run / "metrics.json").read_text()), agent.front
    assert (metrics["algorithm"], metrics["log"]["reading"]["rows"]) == ("table", 4000)
    assert (front.label, metrics["log"]["held_out"]) == ("estimated", 2400)
    np.testing.assert_allclose(front.behaviour.totals, [[2.2, -2]], atol=0.2)
    np.testing.assert_allclose(front.gains.returns, front.returns - front.behaviour.returns)
    assert front.gains.totals_intervals[:, 0, 0].max() > 0.6
    assert "gain_low_warm" in (run / "front.csv").read_text()
    show(run, json=False)
    printed = capsys.readouterr().out
    assert "is shown to beat" in printed.splitlines()[0] and "The logged behaviour" in printed

    choice = agent.choose("cost", at_least={"warm": 2.8})
    assert choice.label == "estimated" and choice.intervals["warm"][0] >= 2.8
    assert [agent.act(hour, choice) for hour in range(4)] == [1] * 4
    best = front.totals_intervals[:, 0, 0].max()  # which holds for one policy, but not for a pick
    with pytest.raises(AnyprefError, match="too close to the bound"):
        agent.choose("cost", at_least={"warm": best - 1e-3})


def test_it_says_first_that_nothing_beats_the_logged_behaviour(tmp_path, capsys):
    anypref.learn(room_log(tmp_path / "log.csv", heating_helps=False), out=tmp_path / "run")
    show(tmp_path / "run", json=False)
    sentence = "No policy is shown to beat the logged behaviour."
    assert capsys.readouterr().out.startswith(sentence)
    assert sentence in (tmp_path / "run" / "report.html").read_text()


def test_rows_that_an_earlier_run_may_have_seen_grade_nothing(tmp_path):
    log, other = room_log(tmp_path / "log.csv"), tmp_path / "shorter.csv"
    other.write_text("\n".join(log.read_text().splitlines()[:2001]))
    first = anypref.learn(log, out=tmp_path / "first").path
    assert anypref.learn(from_run=first, out=tmp_path / "same").front.label == "estimated"
    assert anypref.learn(other, from_run=first, out=tmp_path / "other").front.label == "predicted"


@pytest.mark.parametrize("edited", [False, True])
def test_a_run_that_resumes_on_a_changed_log_grades_nothing(edited, tmp_path):
    log, run = room_log(tmp_path / "log.csv"), tmp_path / "run"

    def stop(event):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        anypref.learn(log, out=run, set={"checkpoint_seconds": 0}, callback=stop)
    lines = log.read_text().splitlines()
    log.write_text("\n".join([lines[0], *lines[1 + 4 * edited :], ""]))
    with pytest.raises(AnyprefError, match=r"log\.csv has changed"):
        anypref.resume(run)
    moved = log.rename(tmp_path / "moved.csv")
    assert anypref.resume(run, source=moved).front.label == ("predicted" if edited else "estimated")


@pytest.mark.slow
def test_a_format_1_run_that_resumes_is_not_called_estimated(tmp_path, monkeypatch):
    with tarfile.open(Path(toys.__file__).with_name("formats") / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    assert anypref.resume("stopped-logged").front.label == "predicted"


@pytest.mark.parametrize("algorithm", ["table", pytest.param("anchored", marks=pytest.mark.slow)])
def test_a_simulator_goes_on_from_what_a_log_taught(algorithm, tmp_path):
    anypref.collect(WORKSHOP, steps=2000, out=(collected := tmp_path / "collected.csv"))
    # Without the ranges that `collect` declares, the columns are encoded in another way.
    plain = tmp_path / "plain.csv"
    plain.write_text(re.sub(r"\{[^}]*\}", "", collected.read_text()))
    settings = {"steps": 1200, "set": SMALL} if algorithm == "anchored" else {}
    best = all_returns(Workshop(), 4).max(axis=0)
    for log in (collected, plain)[algorithm == "anchored" :]:
        first = anypref.learn(log, algorithm=algorithm, out=tmp_path / log.stem, **settings)
        out = tmp_path / f"{log.stem}-further"
        agent = anypref.learn(WORKSHOP, from_run=first.path, steps=8, out=out)
        assert agent.front.label == "measured"
        np.testing.assert_allclose(agent.front.returns.max(axis=0), best, atol=1e-6)


def test_a_simulator_with_actions_that_the_log_lacks_is_refused(tmp_path):
    log = narrow_log(tmp_path / "log.csv")
    log.write_text(re.sub(r"(?m)^(\d+,\d+),2,", r"\1,1,", log.read_text()))
    first = anypref.learn(log, algorithm="table", out=tmp_path / "first")
    with pytest.raises(AnyprefError, match="shows 2 actions"):
        anypref.learn(WORKSHOP, from_run=first.path, out=tmp_path / "further")


@pytest.mark.slow
def test_continuous_actions_follow_the_weights_and_stay_near_the_log(tmp_path):
    rng, log = np.random.default_rng(0), tmp_path / "log.csv"
    need = rng.uniform(-1, 1, 4000)
    dose = need + 0.2 * rng.normal(size=4000)
    table = np.column_stack([need, dose, dose - need, need - dose, 1 + 0 * need])
    header = "obs_need,action,reward_effect,reward_saving,terminated"
    np.savetxt(log, table, "%.5g", ",", header=header, comments="")
    agent = anypref.learn(log, steps=1000, out=tmp_path / "run", set={"network.hidden": [32, 32]})
    assert agent.front.label == "estimated" and agent.front.totals[:, 0].max() > 0.1
    needs = np.linspace(-0.8, 0.8, 9)
    for weights, sign in (([1, 0], 1), ([0, 1], -1)):
        departure = sign * (np.ravel(agent.act(needs, weights)) - needs)
        assert 0.1 < departure.mean() < 0.5
