import random

import numpy as np
import pytest
from jax_toys import Stalls
from toys import Gamble, Workshop, rollout
from untrained import prepared

from anypref.evaluation.simulator import Simulator


def simulator(source, **settings):
    return Simulator(*prepared(source, settings))


class Noisy(Workshop):
    def chance(self):
        return self.np_random.random()

    def step(self, action):
        obs, reward, *rest = super().step(action)
        self.tired = obs[1] = int(self.chance() < 0.5)
        return obs, reward, *rest


class Unseeded(Noisy):
    def chance(self):
        return random.SystemRandom().random()


TABLES = np.random.default_rng(0).integers(3, size=(300, 4, 2))  # a policy: shift, tired → action


def act(observation, policies, *_):
    shift, tired = observation.vector.astype(int).T
    return TABLES[policies, shift[:, None], tired[:, None]]


@pytest.mark.parametrize("env", [Workshop, Noisy])
def test_shared_episodes_give_each_policy_its_own_returns_for_fewer_steps(env):
    shared, seeds = simulator(env), [5, 6, 7]
    episodes = shared.run(act, len(TABLES), seeds)
    alone = [[rollout(env(), lambda obs, _, t=t: t[*obs], seed=s) for s in seeds] for t in TABLES]
    np.testing.assert_allclose(episodes.returns, alone)
    assert shared.steps <= 3**4 * 4 * len(seeds) < episodes.lengths.sum()
    assert episodes.terminated.all()


def test_an_environment_that_ignores_its_seed_gets_an_episode_for_each_policy():
    unseeded = simulator(Unseeded)
    episodes = unseeded.run(act, len(TABLES), [0])
    assert not unseeded.repeatable
    assert (episodes.lengths == 4).all()


def test_compiled_lanes_meet_the_same_chance_under_the_same_seed():
    def first_legal(observation, policies, *_):
        return np.broadcast_to(observation.mask.argmax(axis=1)[:, None], policies.shape)

    returns = simulator(Stalls, gamma=1).run(first_legal, 1, [*range(300), 0]).returns[0]
    assert (returns[0] == returns[-1]).all() and (returns[0] != returns[1]).all()
    np.testing.assert_allclose(returns.mean(axis=0), [6, 3], atol=0.05)


def test_three_ones_at_a_half_are_one_and_three_quarters():
    class Ones(Workshop):
        def step(self, action):
            obs, *_ = super().step(action)
            return obs, [1, 1, 1], self.shift == 3, False, {}

    assert simulator(Ones, gamma=0.5).run(act, 1, [0]).returns.tolist() == [[[1.75] * 3]]


@pytest.mark.parametrize(("settings", "cap"), [({}, 1000), ({"evaluation.max_steps": 7}, 7)])
def test_an_endless_episode_stops_at_the_cap_and_is_counted(settings, cap):
    class Endless(Gamble):
        def step(self, action):
            return 0, [1, 0], False, False, {}

    endless = simulator(Endless, **settings)
    episodes = endless.run(lambda _, policies, *__: 0 * policies, 1, [0])
    assert (episodes.lengths.item(), endless.cap, endless.capped) == (cap, cap, 1)
