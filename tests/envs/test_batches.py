"""Batches in worker processes and from vector environments give what plain ones do."""

import contextlib
import time

import gymnasium as gym
import mo_gymnasium
import numpy as np
import pytest
from awkward import Walk, reporting, task_of, totals
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from mo_gymnasium.wrappers.vector import MOAsyncVectorEnv, MOSyncVectorEnv

from anypref import AnyprefError
from anypref.envs import sharing

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


class Slow(Walk):
    """Its episodes have random lengths, and it draws from its own generator and the global one."""

    def step(self, action):
        time.sleep(1e-3)
        observation, reward, ended, _, _ = super().step(action)
        luck = self.np_random.random()
        return observation, reward * np.random.rand(), ended or luck < 0.2, False, {}


def history(task, num_envs=5):
    rng, outcomes = np.random.default_rng(0), []
    with contextlib.closing(task.host_batch(num_envs, 6, "training")) as batch:
        batch.reset(range(num_envs))
        for step in range(20):
            live = np.flatnonzero(rng.random(num_envs) < 0.8)
            seen, reward, terminated, truncated = batch.step(rng.integers(2, size=num_envs), live)
            outcomes.append(np.c_[seen.vector, reward, terminated, truncated, batch.given])
            for index in np.flatnonzero(terminated | truncated):
                batch.reset_at(index, step if step % 2 else None)
        return np.array(outcomes), batch.steps, len(getattr(batch.copies, "workers", ()))


def test_a_slow_simulator_steps_on_all_cores_with_the_same_results(monkeypatch):
    monkeypatch.setattr(sharing, "usable_cores", lambda: 3)
    task = task_of(Slow)
    spread, steps, workers = history(task)
    assert task.step_seconds >= 1e-3 and workers == 3
    monkeypatch.setattr(sharing, "usable_cores", lambda: 1)
    together, same_steps, workers = history(task_of(Slow))
    assert workers == 0 and steps == same_steps and np.array_equal(spread, together)


@pytest.mark.parametrize("where", ["here", "cores"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda o, r, *rest: (o, r * np.nan, *rest), "reward for north is nan"),
        (lambda o, r, *rest: (o, r[:1], *rest), r"shape \(1,\)"),
        (lambda o, *rest: (o * np.inf, *rest), r"obs\[0\] is inf"),
        (lambda *step: (*step[:4], {"action_mask": [0, 0]}), "allows no action"),
        (lambda *step: 1 / 0, r"ZeroDivisionError.*test_batches\.py"),
    ],
)
def test_a_fault_in_one_of_many_copies_gives_its_own_step(where, spoil, message):
    class Faulty(Walk):
        def step(self, action):
            step = super().step(action)
            return spoil(*step) if self.np_random_seed == 77 and self.clock == 2 else step

    task = task_of(Faulty)
    task.placement = sharing.Placement(where)
    with pytest.raises(AnyprefError, match=f"evaluation step 7: .*{message}"):
        totals(task, [1, 2, 77, 3])


def scalar(length):
    env = reporting(lambda env, action: {"end": 1} if env.clock == env.length else {})()
    env.length = length
    return env


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_vector_environment_gives_each_of_its_kinds_of_episode(mode, wrapped):
    def source():
        vector = SyncVectorEnv([lambda: scalar(3), lambda: scalar(7)], autoreset_mode=mode)
        if wrapped:
            return gym.wrappers.vector.TransformReward(vector, lambda reward: 2 * reward)
        return vector

    sums = totals(task_of(source, objectives="reward,end"), range(4))
    assert sums.tolist() == [[length * (1 + wrapped), 1] for length in (3, 7, 3, 7)]


@pytest.mark.parametrize("kind", [MOSyncVectorEnv, MOAsyncVectorEnv])
def test_mo_gymnasiums_vector_environments_are_their_task(kind):
    task = task_of(lambda: kind([lambda: mo_gymnasium.make("deep-sea-treasure-v0")] * 2))
    assert task.spec.objectives == ("treasure", "time") and task.standard and task.limit == 100
    assert len(task.published_front(0.99)) == 10
    assert totals(task, [0, 1], action=1) == pytest.approx(np.array([[0.7, -1]] * 2))


@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_a_vector_instance_is_taken_as_it_was_changed_and_left_open(kind):
    with contextlib.closing(kind([lambda: scalar(3)] * 2)) as vector:
        vector.set_attr("length", 5)
        assert totals(task_of(vector, objectives="reward,end"), [0, 1]).tolist() == [[5, 1]] * 2
        assert not vector.closed


def test_a_natively_vectorised_environment_plays_whole_episodes():
    task = task_of(lambda: gym.make_vec("CartPole-v1", 3), objectives="reward")
    lengths = totals(task, range(6))
    assert ((lengths >= 8) & (lengths <= 11)).all()  # always pushing left topples the pole


def test_a_vector_wrapper_with_running_statistics_is_refused():
    with pytest.raises(AnyprefError, match="NormalizeReward keeps running statistics"):
        task_of(gym.wrappers.vector.NormalizeReward(gym.make_vec("CartPole-v1", 2)))
