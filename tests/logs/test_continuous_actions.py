from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from untrained import prepared, untrained_run

import anypref
from anypref.api.fitting import fitted
from anypref.config.log import LogSettings
from anypref.errors import AnyprefError
from anypref.logs.explorer import Explorer
from anypref.logs.read import read_log
from anypref.spaces import ActionSpace

LOG = "obs,action,probability,reward_a,terminated\n0,2.5,4,0,1\n0,4.5,0.5,0,1\n0,3,1,0,1\n"
WHOLE = LOG.replace(".5,", ",")


class Valves(gym.Env):
    """Its reward is the action."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Box(np.float32([-0.1, 1e-5]), np.float32([0.7, 10]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, np.array(action), True, False, {}


def test_bounds_come_from_the_data_or_the_settings(read):
    log = read(LOG)
    assert (log.spec.actions.low, log.spec.actions.high) == ((2.5,), (4.5,))
    assert log.transitions.action.tolist() == [[-1], [1], [-0.5]]
    log = read(LOG, action_low=0, action_high=[8])
    assert log.spec.actions.decoder()(log.transitions.action).tolist() == [2.5, 4.5, 3]
    assert log.probabilities.tolist() == [16, 2, 4]  # a flat unit is 4 of the log's
    with pytest.raises(AnyprefError, match=r"line 3, .*outside the declared range, 2\.5 to 4"):
        read(LOG, action_high=4)


def test_the_setting_overrules_the_values(read):
    assert not read(WHOLE).spec.actions.continuous
    assert read(WHOLE, continuous=True).spec.actions.low == (2,)
    assert read(LOG, words="action").spec.actions.table().tolist() == ["2.5", "3", "4.5"]
    with pytest.raises(AnyprefError, match=r"line 2, .*not a whole number"):
        read(LOG, continuous=False)


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_random_play_keeps_the_space_the_actions_and_the_density(tmp_path, name):
    anypref.collect(Valves, out=tmp_path / name, steps=50)
    log = read_log(tmp_path / name, LogSettings())
    space, (_, action, outcome) = log.spec.actions, log.transitions
    assert np.array_equal(
        [space.low, space.high], [Valves.action_space.low, Valves.action_space.high]
    )
    np.testing.assert_allclose(space.decoder()(action), outcome.reward, atol=1e-5)
    np.testing.assert_allclose(log.probabilities, 0.25, rtol=1e-6)


def test_a_logs_agent_fits_an_environment_with_wider_bounds_and_no_words(read):
    task, _ = prepared(Valves)
    text = "obs,action_a,action_b,reward_a,reward_b,terminated\n0,0.1,2.5,0,0,1\n0,0.5,3,0,0,1\n"

    def fit(content, **settings):
        return fitted(SimpleNamespace(spec=read(content, **settings).spec), task).spec.actions

    assert fit(text).high == (0.5, 3)
    with pytest.raises(AnyprefError, match="agent's actions"):
        fit(text, action_high=5)
    with pytest.raises(AnyprefError, match="log with words"):
        fit(text, words="obs")


def test_an_agent_plays_with_noise(tmp_path):
    run = untrained_run(Valves, tmp_path / "run")

    def played(name, **options):
        anypref.collect(
            Valves, out=tmp_path / name, steps=300, agent=run, weights=[1, 1], **options
        )
        return read_log(tmp_path / name, LogSettings())

    exact, noisy = played("exact.csv", noise=0), played("noisy.csv")
    assert exact.probabilities is None and noisy.probabilities.min() > 0
    assert 0.05 < (noisy.transitions.action - exact.transitions.action).std() < 0.15


@pytest.mark.parametrize(
    ("space", "intended", "volume"),
    [
        (ActionSpace(shape=(2,), low=(0, 0), high=(1, 9)), np.float32([0.95, -0.2]), 4),
        (ActionSpace(counts=(4,), starts=(0,)), 2, 3),
    ],
)
def test_probabilities_are_those_of_the_draws(space, intended, volume):
    """The mean of 1/p over draws from p is the size of the space."""
    explorer, rng, mask = Explorer(space, 0.3, 0.4), np.random.default_rng(0), [1, 0, 1, 1]
    chances = np.array([explorer.draw(rng, intended, mask)[1] for _ in range(5000)])
    assert (1 / chances).mean() == pytest.approx(volume, rel=0.08)
