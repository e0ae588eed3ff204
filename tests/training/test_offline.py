"""Learning from logs."""

import json
import runpy

import numpy as np
import pytest
import toys
from toys import Workshop, all_returns, rollout
from untrained import usable

import anypref
from anypref import AnyprefError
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
def test_a_collected_log_gives_a_predicted_front_that_an_environment_then_measures(cli, tmp_path):
    log, run = tmp_path / "log.csv", tmp_path / "run"
    assert cli("collect", WORKSHOP, "--steps", 2000, "--out", log).returncode == 0
    agent = anypref.learn(log, steps=1200, out=run, set=SMALL)
    assert agent.front.label == "predicted" and agent.objectives == Workshop.objective_names
    assert "predicted" in cli("analyse", run).stdout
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
    assert anypref.load(run / "earlier" / "1").front.label == "predicted"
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
