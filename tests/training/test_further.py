"""Training further, from a run or from its agent alone."""

import json
import shutil

import numpy as np
import pytest
import toys
from toys import Workshop

import anypref
from anypref import AnyprefError
from anypref.store.files import read_tensors

pytestmark = pytest.mark.slow


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rows_in_replay(run):
    return len(read_tensors(run / "checkpoint.safetensors")[0]["replay/action"])


def assert_still_knows(before, after):
    assert after.gamma == before.gamma and after.fingerprint != before.fingerprint
    np.testing.assert_array_equal(after.model.scales, before.model.scales)
    weights = before.from_importance(np.eye(3))
    change = after.predict([0, 0], weights) - before.predict([0, 0], weights)
    assert (np.abs(np.diag(change)) < 0.25 * np.ptp(before.front.returns, axis=0)).all()


def test_it_keeps_the_network_replay_and_scales_and_leaves_the_first_run(trained, cli, tmp_path):
    first, second = trained("workshop"), tmp_path / "second"
    before = contents(first)
    assert cli("learn", "--from", first, "--steps", 200, "--out", second).returncode == 0
    assert contents(first) == before and rows_in_replay(second) == 6200
    assert_still_knows(anypref.load(first), anypref.load(second))
    training = json.loads((second / "metrics.json").read_text())["training"]
    assert (training["steps"], training["earlier"]["steps"]) == (200, 6000)


def test_an_agent_alone_is_enough(trained, tmp_path):
    first = trained("workshop")
    (first / "checkpoint.safetensors").unlink()
    bare = shutil.copytree(first / "agent", tmp_path / "bare")
    with pytest.raises(AnyprefError, match="name its environment"):
        anypref.learn(from_run=bare, steps=200)
    for name, source, earlier in (("run", None, first), ("agent", Workshop, bare)):
        agent = anypref.learn(source, from_run=earlier, steps=200, out=tmp_path / name)
        assert_still_knows(anypref.load(first), agent)
        assert rows_in_replay(agent.path) == 200


@pytest.mark.usefixtures("optimised")
def test_a_changed_simulator_is_learned_without_the_old_transitions(trained, tmp_path):
    class Swapped(Workshop):
        def step(self, action):
            return super().step(2 - action)

    first = trained("workshop")
    agent = anypref.learn(Swapped, from_run=first, steps=3000, out=tmp_path / "second")
    assert rows_in_replay(agent.path) == 3000
    assert (anypref.load(first).act([0, 0], [0, 0, 1]), agent.act([0, 0], [0, 0, 1])) == (0, 2)


def test_a_stop_before_the_first_checkpoint_still_goes_on_from_the_earlier_run(trained, tmp_path):
    first = trained("workshop")
    whole = anypref.learn(from_run=first, steps=200, out=tmp_path / "whole")
    (tmp_path / "cut").mkdir()
    shutil.copy(whole.path / "settings.json", tmp_path / "cut")
    assert anypref.resume(tmp_path / "cut").fingerprint == whole.fingerprint


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"source": f"{toys.__file__}:Gamble"}, "objectives"),
        ({"network": {"hidden": [8]}}, "network.hidden cannot change"),
        ({"algorithm": "envelope"}, "envelope cannot go on from what anchored learned"),
        ({"out": "."}, "as it is"),
    ],
)
def test_what_cannot_be_trained_further_is_refused(given, message, trained, monkeypatch):
    monkeypatch.chdir(trained("workshop"))
    with pytest.raises(AnyprefError, match=message):
        anypref.learn(from_run=".", steps=200, **{"out": "../second"} | given)
