"""Continuous actions, against a task with a closed-form solution."""

import json

import gymnasium as gym
import jax.numpy as jnp
import numpy as np
import pytest
from toys import Throttle, rollout

import anypref
from anypref.components.targets import clipped_double_q
from anypref.envs import Observation, Step, check_env
from anypref.envs.describe import describe_actions

RANGES = np.array([11.92, 31.84])
WEIGHTS = np.linspace([0, 1], [1, 0], 9) / RANGES
SMALL = {"network.hidden": [32, 32], "update.batch": 32, "evaluation.steps": 2000, "gamma": 0.99}


class JaxThrottle:
    objective_names = Throttle.objective_names
    observation_space = Throttle.observation_space
    action_space = Throttle.action_space

    def reset(self, key):
        return jnp.int32(0), Observation(jnp.int32(0))

    def step(self, pushes, action, key):
        reward = jnp.array([(pushes + 1) * action[0], -(action[0] ** 2)])
        return pushes + 1, Step(Observation(pushes + 1), reward, pushes == 1)

    def potential(self, obs):
        return jnp.array([5.0, -9.0]) * (2 - obs)


def regrets(agent):
    achieved = [rollout(Throttle(), lambda obs, _, w=w: agent.act(obs, w)) for w in WEIGHTS]
    gaps = [Throttle.optimal_returns(w) for w in WEIGHTS] - np.array(achieved)
    return (WEIGHTS * gaps).sum(axis=1), achieved


def require_solved(agent, tolerance=0.01):
    gaps, achieved = regrets(agent)
    assert gaps.mean() < tolerance
    assert np.abs((agent.predict(0, WEIGHTS) - achieved) / RANGES).mean() < 0.05


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_box_actions_get_the_actor_critic_and_every_later_phase(trained, cli, tmp_path):
    run = trained("throttle")
    assert json.loads((run / "metrics.json").read_text())["algorithm"] == "actor-critic"
    for selection in ("direct", "measured"):
        require_solved(agent := anypref.load(run, selection))
    action = agent.act(0, [1, 1])
    assert action.shape == (1,) and action.dtype == np.float32
    assert agent.act([0, 1, 1], [1, 1]).shape == (3, 1)
    choice = agent.choose("gain", at_least={"effort": -5})
    assert choice.returns["effort"] >= -5 and choice.returns["gain"] > 0.93 * (5 * 4.96) ** 0.5
    assert cli("run", run, "--weights", "1,1").returncode == 0
    assert "effort" in (run / "report.html").read_text()
    assert anypref.collect(Throttle, out=tmp_path / "log.csv", steps=9, agent=run)["steps"] == 9


@pytest.mark.slow
def test_the_envelope_target_with_shaping_learns_true_values_and_resumes_exactly(tmp_path):
    check_env(JaxThrottle(), steps=5)
    settings = SMALL | {"steps": 4000, "target.envelope": True, "checkpoint_seconds": 0}

    def stop(event):
        if event.steps > 1000:
            raise KeyboardInterrupt

    whole = anypref.learn(JaxThrottle, out=tmp_path / "whole", set=settings)
    require_solved(anypref.load(whole.path, "direct"))
    with pytest.raises(KeyboardInterrupt):
        anypref.learn(JaxThrottle, out=tmp_path / "cut", set=settings, callback=stop)
    assert anypref.resume(tmp_path / "cut", source=JaxThrottle).fingerprint == whole.fingerprint


@pytest.mark.slow
def test_deep_ols_solves_with_the_actor_critic(tmp_path):
    settings = SMALL | {"ols.steps": 800, "ols.iterations": 7}
    agent = anypref.learn(JaxThrottle, algorithm="dol-pr", out=tmp_path, set=settings)
    assert agent.model.tensors["output.actor.weight"].shape[0] >= 5
    require_solved(agent, 0.02)


def test_the_lower_twin_gives_its_whole_vector():
    one, other = jnp.array([[1.0, 4.0]] * 2), jnp.array([[3.0, 0.0]] * 2)
    chosen = clipped_double_q(one, other, jnp.array([[0.9, 0.1], [0.5, 0.5]]))
    assert chosen.tolist() == [[1, 4], [3, 0]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_decoded_actions_fill_their_box_and_never_leave_it(dtype):
    space = gym.spaces.Box(
        dtype([[-0.1, 7.0], [3.0, 0.0]]), dtype([[0.7, 7.0], [1e6, 0.3]]), None, dtype
    )
    low, middle, high = describe_actions(space).decoder()(np.outer([-1, 0, 1], [1] * 4))
    assert all(map(space.contains, (low, middle, high)))
    expected = [space.low, (space.low + space.high) / 2, space.high]
    np.testing.assert_allclose([low, middle, high], expected, rtol=1e-6)


def test_a_box_of_integers_is_discrete():
    actions = describe_actions(gym.spaces.Box(-1, 1, (2,), np.int8))
    assert actions.size == 9 and actions.table()[[0, -1]].tolist() == [[-1, -1], [1, 1]]
