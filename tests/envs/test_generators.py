import random

import gymnasium as gym
import numpy as np
import pytest
from awkward import Lottery, Walk, draws, task_of


def python_generator():
    return random.Random(0).random


def closure():
    rng = np.random.default_rng(0)
    return lambda: rng.random()


def nested():
    parts = {"weather": [np.random.RandomState(0)]}
    return lambda: parts["weather"][0].rand()


@pytest.mark.parametrize("make_draw", [python_generator, closure, nested])
def test_the_seed_decides_an_episode_whatever_generator_the_environment_holds(make_draw):
    task = task_of(lambda: gym.wrappers.TimeLimit(Lottery(make_draw()), 5))
    first = draws(task, [1, 2, 3, 1])
    assert len(set(first)) == 3 and first[0] == first[3]
    assert draws(task, [3, 2]) == [first[2], first[1]]
    assert not set(first) & set(draws(task, [4, 5, 6, 7]))


def test_copies_of_an_instance_that_ignores_its_seed_do_not_replay_one_another():
    class Deaf(Lottery):
        def reset(self, *, seed=None, options=None):
            return 0, {}

    env = Deaf()
    env.np_random = np.random.default_rng(0)
    first = draws(task_of(env), [1, 2, 3, 1])
    assert len(set(first)) == 3 and first[0] == first[3]


SHARED, LEGACY = np.random.default_rng(0), np.random.RandomState(0)


@pytest.mark.parametrize("draw", [np.random.randn, random.random, SHARED.random, LEGACY.randn])
def test_each_copy_has_its_own_place_in_a_generator_that_all_share(draw):
    class Tolls(Walk):
        def __init__(self):
            np.random.seed(0)

        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward * draw(), *rest

    task = task_of(Tolls)
    first = draws(task, [1, 2, 3, 1])
    assert len(set(first)) == 3 and first[0] == first[3] and draws(task, [3]) == [first[2]]
    assert task.placement.where != "apart" and not task.exclusive
