"""gymnax and MuJoCo Playground, where they are installed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from awkward import task_of, totals

from anypref import AnyprefError
from anypref.envs import check_env


@pytest.fixture
def gymnax():
    return pytest.importorskip("gymnax")


def test_gymnax_gives_its_scalar_reward_and_keys_of_info(gymnax):
    task = task_of(gymnax.make("CartPole-v1"), objectives="reward,discount")
    assert task.limit == 500 and task.pure is not None
    check_env(task.pure, steps=40)
    steps, alive = totals(task, [0])[0]
    assert 8 <= steps <= 11 and alive == steps - 1
    with pytest.raises(AnyprefError, match="keys of `info`: reward, discount"):
        task_of(lambda: gymnax.make("CartPole-v1"))
    with pytest.raises(AnyprefError, match="Did you mean 'discount'"):
        task_of(gymnax.make("CartPole-v1"), objectives="reward,discont")


def test_gymnax_gives_a_vector_reward_its_last_observation_and_a_longer_limit(gymnax):
    class Car(type(gymnax.make("MountainCar-v0")[0])):
        def step_env(self, key, state, action, params):
            _, state, reward, terminated, info = super().step_env(key, state, action, params)
            return jnp.full(2, state.time / 1000), state, jnp.r_[reward, action], terminated, info

    with pytest.raises(AnyprefError, match=r"expected shape \(3,\)"):
        task_of(Car, objectives="time,push,spare")
    task = task_of(Car, objectives="time,push", max_episode_steps=210)
    batch = task.host_batch(1, task.limit, "evaluation")
    batch.reset([0])
    outcomes = [batch.step(np.ones(1, int), np.zeros(1, int)) for _ in range(210)]
    assert [bool(outcome.truncated[0]) for outcome in outcomes] == [False] * 209 + [True]
    assert outcomes[-1].reward.tolist() == [[-1, 1]] and not outcomes[-1].terminated[0]
    assert outcomes[-1].observation.vector[0] == pytest.approx(0.21)


@pytest.mark.slow
def test_playground_gives_objectives_from_its_metrics():
    registry = pytest.importorskip("mujoco_playground").registry
    env = registry.load("CartpoleBalance", config_overrides={"impl": "jax"})
    names = ("reward/upright", "reward/small_control")
    task = task_of(env, objectives=names)
    assert task.limit == 1000 and task.spec.actions.continuous
    key, push = jax.random.key(0), jnp.full(1, 0.5)
    state, _ = jax.jit(task.pure.reset)(key)
    _, step = jax.jit(task.pure.step)(state, push, key)
    own = jax.jit(lambda: env.step(env.reset(jax.random.key_data(key)), push))()
    assert np.array(step.reward) == pytest.approx([float(own.metrics[name]) for name in names])
    assert np.array(step.observation.value) == pytest.approx(np.array(own.obs))
