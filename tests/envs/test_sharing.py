"""Simulators whose instances disturb each other, and where their copies end up."""

import contextlib
import faulthandler
import itertools
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import gymnasium as gym
import mo_gymnasium
import numpy as np
import psutil
import pytest
from awkward import (
    Licensed,
    Locked,
    Lottery,
    Noisy,
    SharedClock,
    Walk,
    draws,
    task_of,
    totals,
)
from untrained import untrained_run

import anypref
from anypref import AnyprefError
from anypref.api import execute
from anypref.envs import sharing


@pytest.fixture(autouse=True)
def no_worker_is_left(monkeypatch):
    monkeypatch.setattr(sharing, "SLOW_STEP", 1.0)  # or a busy machine would decide
    monkeypatch.setattr(sharing, "SLOW_STEP_FRESH", 1.0)
    before = psutil.Process().children()
    yield
    assert psutil.Process().children() == before


def walks_whole(task):
    return totals(task, range(5)).tolist() == [[10, 0]] * 5


@pytest.mark.parametrize("source", [Walk, lambda: Noisy(Walk()), Walk()])
def test_independent_copies_stay_in_this_process(source):
    task = task_of(source)
    assert task.placement.where == "here" and not task.exclusive and walks_whole(task)


def test_copies_may_return_one_and_the_same_array():
    class OneBuffer(Walk):
        buffer = np.zeros(2)

        def step(self, action):
            observation, self.buffer[:], *rest = super().step(action)
            return observation, self.buffer, *rest

    with contextlib.closing(task_of(OneBuffer).host_batch(2, 10, "training")) as batch:
        batch.reset([0, 1])
        assert batch.step(np.arange(2), np.arange(2)).reward.tolist() == [[1, 0], [0, 1]]


def crash():
    faulthandler.disable()
    os.kill(os.getpid(), signal.SIGKILL)


def singleton():
    env = Walk()
    return lambda: env


@pytest.mark.parametrize(
    "source",
    [
        SharedClock,
        SharedClock(),
        lambda: Noisy(SharedClock()),
        Licensed,
        lambda: Licensed(crash),
        singleton(),
    ],
)
def test_copies_that_share_a_process_badly_each_get_their_own(source):
    task = task_of(source)
    assert task.placement.where == "apart" and walks_whole(task)


def test_a_probe_that_hangs_is_survived(monkeypatch, tmp_path):
    monkeypatch.setattr(sharing, "PATIENCE", 1.0)
    assert walks_whole(task_of(lambda: Licensed(threading.Event().wait)))
    task = task_of(lambda: Locked(tmp_path / "lock", wait=True))
    assert task.exclusive and not (tmp_path / "lock").exists() and walks_whole(task)


def test_a_lock_on_the_machine_gets_one_instance_at_a_time(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()

    class Serving(Walk):
        def __init__(self):
            self.server = socket.create_server(address)

        def close(self):
            self.server.close()

    class NeverCloses(Locked):
        def close(self):
            pass

    for source in (Serving, lambda: Locked(tmp_path / "a"), lambda: NeverCloses(tmp_path / "b")):
        task = task_of(source)
        assert task.exclusive and task.host_batch(64, 10, "training").num_envs == 1
        assert walks_whole(task) and walks_whole(task)
    assert not (tmp_path / "a").exists()
    with contextlib.closing(Serving()) as given:
        assert walks_whole(task_of(given)) and given.server.fileno() >= 0


def test_a_generator_out_of_reach_gets_one_copy_whose_episodes_never_repeat():
    def hidden():
        counter = itertools.count()  # as opaque as a generator in C
        return Lottery(lambda: np.sin(next(counter)))

    task = task_of(hidden)
    assert task.exclusive and len({*draws(task, range(8)), *draws(task, range(8))}) == 16


def test_an_instance_that_holds_the_only_licence_is_used_itself():
    with contextlib.closing(Licensed()) as env:
        env.reset()
        assert walks_whole(task_of(env))


def test_an_instance_is_learned_as_it_was_changed():
    env = mo_gymnasium.make("deep-sea-treasure-v0")
    env.unwrapped.sea_map = env.unwrapped.sea_map * np.where(env.unwrapped.sea_map > 0, 10, 1)
    task = task_of(env)
    assert not task.exclusive and totals(task, [0], action=1)[0, 0] == pytest.approx(7)


def test_an_instance_with_native_parts_is_copied_only_if_its_copies_play_alike():
    class Native(Walk, gym.utils.EzPickle):
        def __init__(self):
            gym.utils.EzPickle.__init__(self)
            self.engine = memoryview(bytearray([1]))  # which cannot be copied

        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward * self.engine[0], *rest

    env = Native()
    env.length = 4
    task = task_of(env)
    assert not task.exclusive and totals(task, [0]).tolist() == [[4, 0]]
    env.engine[0] = 3
    assert totals(task_of(env), [0]).tolist() == [[12, 0]]


def test_an_instance_that_its_own_functions_refer_to_is_used_itself():
    walk = Walk()
    env = gym.wrappers.TransformReward(walk, lambda reward: reward * walk.clock)
    assert totals(task_of(env), range(3))[:, 0].tolist() == [55] * 3


@pytest.mark.slow
def test_a_simulator_that_uses_jax_is_tried_in_a_fresh_interpreter(tmp_path):
    (tmp_path / "on_jax.py").write_text(
        "import jax.numpy as jnp\n"
        "from awkward import Walk\n"
        "class OnJax(Walk):\n"
        "    def step(self, action):\n"
        "        return super().step(int(jnp.abs(action)))\n"
    )
    task = task_of(f"{tmp_path}/on_jax.py:OnJax")
    assert not task.exclusive and walks_whole(task)


@pytest.mark.slow
@pytest.mark.parametrize("locked", [False, True])
def test_every_command_plays_whole_episodes(locked, tmp_path):
    source = (lambda: Locked(tmp_path / "lock")) if locked else SharedClock
    run = untrained_run(source, tmp_path / "run", gamma=1.0)
    assert np.sum(anypref.load(run).front, axis=1) == pytest.approx(10)
    played = execute.run(run, [1, 1], episodes=3, source=source)
    assert sum(played["returns"].values()) == pytest.approx(10)
    choice = anypref.load(run).choose(maximise="north", env=source)
    assert sum(choice.returns.values()) == pytest.approx(10)
    assert anypref.collect(source, out=tmp_path / "log.csv", episodes=3)["steps"] == 30


def test_a_worker_that_dies_names_the_step():
    class Fragile(SharedClock):
        def reset(self, *, seed=None, options=None):
            self.doomed = seed == 77
            return super().reset(seed=seed)

        def step(self, action):
            return crash() if self.doomed else super().step(action)

    with pytest.raises(AnyprefError, match=r"evaluation step 2: .*process ended with signal 9"):
        totals(task_of(Fragile), [1, 77, 2])


HANGS = """
import ctypes, os, signal
from awkward import SharedClock, task_of, totals

class Hangs(SharedClock):
    def reset(self, *, seed=None, options=None):
        if seed == 77:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            print(os.getpid())
            ctypes.PyDLL(None).sleep(600)  # holds the interpreter's lock
        return super().reset(seed=seed)

signal.signal(signal.SIGINT, signal.default_int_handler)
totals(task_of(Hangs), [77])
"""


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_hung_worker_neither_blocks_a_signal_nor_outlives_its_parent(number):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", HANGS]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as parent:
        worker = psutil.Process(int(parent.stderr.readline()))
        parent.send_signal(number)
        assert parent.wait(60) != 0
    with pytest.raises(psutil.NoSuchProcess):
        for _ in range(600):
            if worker.status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(worker.pid)
            time.sleep(0.1)
