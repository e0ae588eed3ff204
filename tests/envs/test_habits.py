"""Masks, objectives in `info`, wrappers and observations, as real simulators give them."""

import contextlib

import gymnasium as gym
import mo_gymnasium
import numpy as np
import pytest
from awkward import Shifts, Walk, reporting, task_of, totals
from gymnasium import spaces
from mo_gymnasium.wrappers import MONormalizeReward
from untrained import untrained_run

import anypref
from anypref import AnyprefError
from anypref.api import execute


@pytest.mark.parametrize("where", ["method", "observation"])
def test_masks_are_obeyed_in_measuring_playing_and_collecting(where, tmp_path):
    def source():  # which fails on an illegal action
        return gym.wrappers.TimeLimit(Shifts(where), 5)

    run = untrained_run(source, tmp_path / "run", gamma=1.0)
    assert np.max(anypref.load(run).front) <= 5
    assert execute.run(run, [1, 0], source=source)["episodes"][0]["length"] == 2
    assert anypref.collect(source, out=tmp_path / "log.csv", episodes=20)["steps"] == 40


@pytest.mark.parametrize("in_info", [False, True])
def test_masks_of_components_come_in_a_tuple_or_end_to_end(in_info):
    class Pair(Walk):
        action_space = spaces.MultiDiscrete([2, 2])
        action_masks = None if in_info else lambda self: [False, True, True, True]

        def reset(self, **options):
            info = {"action_mask": ([0, 1], [1, 1])} if in_info else {}
            return super().reset(**options)[0], info

        def step(self, action):
            return super().step(action[0])

    with contextlib.closing(task_of(Pair).host_batch(2, 10, "training")) as batch:
        assert batch.reset([0, 1]).mask.tolist() == [[False, False, True, True]] * 2


def test_the_scalar_reward_nested_keys_and_a_key_at_the_end_are_objectives():
    def info(env, action):
        return {"parts": {"speed": -action}} | ({"won": bool(action)} if env.clock == 10 else {})

    env = reporting(info, reward=2.0)
    task = task_of(env, objectives="reward,parts.speed,won")
    assert task.spec.objectives == ("reward", "parts.speed", "won")
    assert totals(task, [0, 1], action=1).tolist() == [[20, -10, 1]] * 2
    with pytest.raises(AnyprefError, match=r"no key 'wn'.*\['parts.speed', 'won'\]"):
        task_of(env, objectives="reward,wn")
    with pytest.raises(AnyprefError, match=r"Name the keys inside it: parts\.speed"):
        task_of(env, objectives="reward,parts")


@pytest.mark.parametrize(
    ("name", "amounts"), [("fuel", (2, 3)), ("fuel", (-2, 0)), ("total_profit", (2, -1))]
)
def test_a_running_total_is_asked_about_and_can_be_named_either_way(name, amounts):
    def info(env, action):
        env.so_far = (env.so_far if env.clock > 1 else 0) + amounts[action]
        return {name: env.so_far}

    with pytest.raises(AnyprefError, match=f"running total.*{name}:total.*{name}:step"):
        task_of(reporting(info), objectives=f"reward,{name}")
    task = task_of(reporting(info), objectives=f"reward,{name}:total")
    assert task.spec.objectives == ("reward", name)
    assert totals(task, range(6))[:, 1].tolist() == [10 * amounts[0]] * 6
    task = task_of(reporting(info), objectives=f"reward,{name}:step")
    assert totals(task, [0])[0, 1] == 55 * amounts[0]


def test_a_total_that_runs_on_across_episodes_counts_each_episodes_part():
    def info(env, action):
        env.meter = getattr(env, "meter", 0) + 2
        return {"meter": env.meter}

    task = task_of(reporting(info), objectives="reward,meter:total")
    assert totals(task, range(6))[:, 1].tolist() == [20] * 6


def test_amounts_that_are_no_total_are_not_asked_about():
    def info(env, action):
        return {"total_cost": 5 + env.np_random.random(), "time": -1, "speed": action}

    task = task_of(reporting(info), objectives="total_cost,time,speed")
    assert totals(task, [0], action=1)[0, 1:].tolist() == [-10, 10]


class Centred(gym.ObservationWrapper):
    def observation(self, observation):
        self.mean = 0.99 * getattr(self, "mean", 0) + 0.01 * observation
        return observation - self.mean


@pytest.mark.parametrize(
    "wrap", [gym.wrappers.NormalizeObservation, lambda env: MONormalizeReward(env, 0), Centred]
)
def test_running_statistics_are_refused(wrap):
    with pytest.raises(AnyprefError, match=r"keeps running statistics.*Drop the wrapper"):
        task_of(wrap(mo_gymnasium.make("mo-mountaincar-v0")))


def test_frozen_statistics_are_kept():
    env = gym.wrappers.NormalizeObservation(Walk())
    env.obs_rms.mean[:], env.update_running_mean = 3, False
    with contextlib.closing(task_of(env).host_batch(1, 10, "training")) as batch:
        assert batch.reset([0]).vector[0, 0] == pytest.approx(-3)


def test_none_may_be_the_last_observation_and_no_other():
    class Blank(Walk):
        at = 10

        def step(self, action):
            observation, *rest = super().step(action)
            return None if self.clock == self.at else observation, *rest

    assert totals(task_of(Blank), range(3)).tolist() == [[10, 0]] * 3
    Blank.at = 9
    with pytest.raises(AnyprefError, match=r"evaluation step 9: .*obs"):
        totals(task_of(Blank), [0])


@pytest.mark.parametrize("shape", [(32, 16), (3, 12, 12)])
@pytest.mark.parametrize(("level", "images"), [(0.401, 0), (7 / 255, 1)])
def test_floats_are_a_picture_only_if_bytes_hold_them(shape, level, images):
    class Panel(Walk):
        observation_space = spaces.Box(0, 1, shape)

        def reset(self, **options):
            return np.zeros(shape), super().reset(**options)[1]

        def step(self, action):
            return np.full(shape, level), *super().step(action)[1:]

    observations = task_of(Panel).spec.observations
    vector, pictures, _ = observations.flatten(np.full(shape, level))
    assert len(pictures) == images and (vector == np.float32(level)).all()


@pytest.mark.parametrize("source", ["mo-mountaincar-v0", mo_gymnasium.make("mo-mountaincar-v0")])
def test_a_longer_time_limit_is_applied(source):
    assert totals(task_of(source, max_episode_steps=300), [0], action=1)[0, 0] == -300


def test_names_follow_the_arguments_that_change_the_objectives():
    env_args = {"merge_move_penalty": True, "add_speed_objective": True}
    task = task_of("mo-mountaincar-v0", env_args=env_args)
    assert task.spec.objectives == ("time", "move", "speed")
    task = task_of("mo-mountaincar-timespeed-v0", env_args={"add_speed_objective": False})
    assert task.spec.objectives == ("time",)
