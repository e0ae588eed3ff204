"""What an earlier run, or a failed try, hands on to the next run."""

from collections import OrderedDict

import gymnasium as gym
import numpy as np
import pytest
from goal_tasks import Tenants
from toys import Workshop
from untrained import prepared, untrained_run

import anypref
from anypref import AnyprefError
from anypref.api.further import earlier_runs
from anypref.api.teachers import find_teacher
from anypref.envs.objectives import learned_spec
from anypref.store.folder import Origin, RunFolder


class Reversed(Workshop):
    objective_names = Workshop.objective_names[::-1]

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward[::-1], *rest


def gauges(*names):
    env, box = Workshop(), gym.spaces.Box(0, 4, (1,))
    return gym.wrappers.TransformObservation(
        env,
        lambda obs: {"shift": np.float32(obs[:1]), "tired": np.float32(obs[1:])},
        gym.spaces.Dict(OrderedDict.fromkeys(names, box)),
    )


def test_a_teacher_gets_the_weights_in_its_own_order(tmp_path, monkeypatch):
    teacher = anypref.load(untrained_run(Workshop, tmp_path))
    monkeypatch.setattr(type(teacher), "act", lambda self, obs, weights, mask: weights.tolist())
    advise = find_teacher(teacher, *prepared(Reversed, {"teaching.how": "ea"}))
    assert advise([0, 0], weights=np.array([0.7, 0.2, 0.1]), mask=None) == [0.1, 0.2, 0.7]


def test_training_further_refuses_observations_in_another_order(tmp_path):
    first = untrained_run(lambda: gauges("shift", "tired"), tmp_path / "first")
    with pytest.raises(AnyprefError, match="another order"):
        anypref.learn(lambda: gauges("tired", "shift"), from_run=first, out=tmp_path / "second")


def test_training_further_refuses_a_log_with_other_meanings(tmp_path):
    def log(name, header, words):
        rows = [f"{i % 7 / 9},{i % 3 / 9},{words[i % 2]},{i % 2},{i % 3},1" for i in range(200)]
        header += ",action,reward_a,reward_b,terminated"
        (tmp_path / name).write_text("\n".join([header, *rows]))
        return tmp_path / name

    first = log("a.csv", "obs_heat,obs_price", ["off", "on"])
    settings = {"algorithm": "anchored", "steps": 10, "network": {"hidden": [16], "heads": 4}}
    run = anypref.learn(first, out=tmp_path / "first", **settings).path
    for header, words, problem in (
        ("obs_price,obs_heat", ["off", "on"], "another order"),
        ("obs_heat,obs_price", ["on", "up"], "other words"),
    ):
        with pytest.raises(AnyprefError, match=problem):
            anypref.learn(log("b.csv", header, words), from_run=run, out=tmp_path / "second")


def test_replay_is_not_kept_for_a_redefined_objective(tmp_path):
    given = {"algorithm": "table", "derive": "fair=min(ann, bob)", "gamma": 1}
    anypref.learn(Tenants, steps=600, out=tmp_path, evaluation={"steps": 500}, **given)
    for derive, kept in ((given["derive"], True), ("fair=max(ann, bob)", False)):
        task, settings = prepared(Tenants, given | {"derive": derive, "from_run": str(tmp_path)})
        origin = Origin.new(task.maker.name, None, settings)
        [earlier] = earlier_runs(origin, learned_spec(task, settings), task, False)
        assert earlier.same_task == kept


def test_a_run_that_fails_before_its_first_checkpoint_leaves_no_obstacle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for out in ("mine", None):
        with pytest.raises(AnyprefError, match="no finite value"):
            anypref.learn(Tenants, derive="x=log(ann)", steps=600, seeds=2, out=out)
    RunFolder("mine").require_free()
    assert not [*(tmp_path / "runs").iterdir()]


def test_a_default_folder_that_cannot_be_made_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").symlink_to("unmounted")
    with pytest.raises(AnyprefError, match=r"under runs/.*--out"):
        RunFolder.unused("task")
