"""What a run takes from its task and its process, and what it leaves as it was."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import pytest
import threadpoolctl
from jax_toys import Stalls
from toys import Workshop

import anypref
from anypref import AnyprefError
from anypref.api.prepare import prepare_run

TINY = {"network.hidden": [16], "network.heads": 8, "update.batch": 8, "update.every": 4}
TINY |= {"evaluation.steps": 500}


class Season(Workshop):
    """It ends after `length` steps or, with `quits`, when it rushes."""

    def __init__(self, length=365, ending="terminated", quits=False):
        self.length, self.ending, self.quits = length, ending, quits

    def reset(self, *, seed=None, options=None):
        self.day = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.day += 1
        over = self.day == self.length or (self.quits and action == 2 and self.day > 2)
        ends = over and self.ending == "terminated", over and self.ending == "truncated"
        return np.array([0, 0]), np.ones(3), *ends, {}


@pytest.mark.parametrize(
    ("source", "given", "gamma"),
    [
        (Season, {}, 1),
        (Stalls, {}, 1),
        (Season, {"gamma": 0.9}, 0.9),
        (lambda: Season(quits=True), {}, 0.99),
        (lambda: Season(ending="truncated"), {}, 0.99),
        ("fruit-tree", {}, 0.99),
        ("fishwood-v0", {}, 0.99),
    ],
)
def test_a_users_task_of_one_length_is_learned_for_its_totals(source, given, gamma):
    assert prepare_run(source, [{"algorithm": "anchored"}, given]).settings.gamma == gamma


@pytest.mark.parametrize(
    "source",
    [
        lambda: Season(8760),
        lambda: Season(8760, "truncated"),
        lambda: gym.wrappers.TimeLimit(Season(None), 8760),
    ],
)
def test_a_budget_below_one_episode_is_refused(source, tmp_path):
    with pytest.raises(AnyprefError, match=r"1,000 steps is less than one episode.*8,760"):
        anypref.learn(source, steps=1000, out=tmp_path)


def test_an_endless_task_takes_any_budget():
    assert prepare_run(lambda: Season(None), [{"steps": 1000}]).settings.steps == 1000


@pytest.mark.slow
@pytest.mark.parametrize("source", [Stalls, Workshop])
def test_other_jax_settings_change_nothing_and_are_left_as_found(source, tmp_path):
    usual = anypref.learn(source, steps=300, out=tmp_path / "usual", set=TINY)
    other = {
        "jax_enable_x64": True,
        "jax_default_prng_impl": "rbg",
        "jax_compilation_cache_dir": None,
    }
    before = {name: jax.config.values[name] for name in other}
    try:
        for name, value in other.items():
            jax.config.update(name, value)
        found = dict(jax.config.values)
        agent = anypref.learn(source, steps=300, out=tmp_path / "other", set=TINY)
        assert agent.choose(agent.objectives[0], env=source).confirmed
        assert dict(jax.config.values) == found
    finally:
        for name, value in before.items():
            jax.config.update(name, value)
    assert agent.fingerprint == usual.fingerprint


def test_training_and_measuring_use_one_blas_thread(tmp_path):
    def blas_threads():
        pools = threadpoolctl.threadpool_info()
        return max(pool["num_threads"] for pool in pools if pool["user_api"] == "blas")

    seen = set()

    class Watching(Workshop):
        def reset(self, *, seed=None, options=None):
            if watching and np.random.random() < 0.05:
                seen.add(blas_threads())
            return super().reset(seed=seed)

    watching = []
    with threadpoolctl.threadpool_limits(2, "blas"):
        anypref.learn(Watching, steps=300, out=tmp_path, set=TINY, callback=watching.append)
        assert blas_threads() == 2
    assert seen == {1}


def test_a_budget_in_minutes_ends_by_the_clock(tmp_path, monkeypatch):
    now = [0.0]

    class Slow(Workshop):
        def step(self, action):
            now[0] += 0.1
            return super().step(action)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    agent = anypref.learn(Slow, minutes=2, out=tmp_path, set=TINY | {"evaluation.checks": 0})
    training = json.loads((agent.path / "metrics.json").read_text())["training"]
    assert 95 < training["seconds"] < 120 and training["steps"] == pytest.approx(1020, abs=5)


HANGS = """
import pathlib, sys, time
sys.path.insert(0, {tests!r})
from toys import Workshop

class Hangs(Workshop):
    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 1200:
            pathlib.Path(__file__).with_name("hung").touch()
            {hang}
        return super().step(action)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hang", "status", "advice"),
    [
        ("time.sleep(600)", 128 + signal.SIGTERM, "from the last checkpoint"),
        # Compiled code that holds the interpreter's lock, and goes on after each signal.
        ("sum(range(10**13))", -signal.SIGKILL, "no checkpoint yet"),
    ],
)
def test_a_simulator_that_hangs_stops_on_sigterm(hang, status, advice, tmp_path):
    file = tmp_path / "hangs.py"
    file.write_text(HANGS.format(tests=str(Path(__file__).parents[1]), hang=hang))
    options = [f"--set={key}={value}" for key, value in TINY.items()]
    command = ["learn", f"{file}:Hangs", "--steps=5000", f"--out={tmp_path / 'run'}", *options]
    with subprocess.Popen(
        [sys.executable, "-m", "anypref", *command], stderr=subprocess.PIPE
    ) as process:
        try:
            while process.poll() is None and not (tmp_path / "hung").exists():
                time.sleep(0.05)
            time.sleep(0.2)
            process.terminate()
            errors = process.communicate(timeout=120)[1].decode()
        finally:
            process.kill()
    assert process.returncode == status and advice in errors
    assert (tmp_path / "run" / "checkpoint.safetensors").exists() == (status > 0)
