"""PPO's advantages on numbers worked by hand, and its learning where a simulator is awkward."""

import gymnasium as gym
import numpy as np
import pytest
from runs import advance, begun, setup_for

import anypref
from anypref.algorithms.ppo.advantage import gae, typical_sizes, without_luck
from anypref.front.weights import rescale

SMALL = {"algorithm": "ppo", "network.hidden": [32], "copies": 16, "ppo.horizon": 16}
SMALL |= {"update.batch": 64, "evaluation.checks": 0}


def test_advantages_stop_at_an_episodes_end():
    errors, decay = np.float32([1, 2, 4])[:, None, None], np.float32([[0.5], [0], [0.5]])
    assert gae(errors, decay).ravel().tolist() == [2, 2, 4]


def test_shared_luck_cancels_and_unshared_luck_is_left_alone():
    rng, live = np.random.default_rng(0), np.ones((200, 16), bool)
    own, luck = rng.normal(size=(200, 16, 2)), 30 * rng.normal(size=(200, 4, 2)).repeat(4, axis=1)
    left = without_luck(own + luck * [1, 0], live, 4)
    assert (
        left[..., 0].std() < 1.3
        and np.corrcoef(left[..., 0].ravel(), own[..., 0].ravel())[0, 1] > 0.8
    )
    np.testing.assert_allclose(left[..., 1], own[..., 1], atol=0.2)


def test_a_copy_that_waits_gives_no_baseline():
    advantages, live = (
        np.float32([3, 3, 99, 3])[None, :, None],
        np.array([[True, True, False, True]]),
    )
    np.testing.assert_allclose(without_luck(advantages, live, 4).ravel(), 0, atol=1e-5)


def test_a_rare_large_advantage_does_not_shrink_itself():
    weights, utility = np.eye(2)[[0] * 50 + [1] * 50], np.repeat([1.0, 0.1], 50)
    utility[0] = -50
    sizes, _ = typical_sizes(utility, weights, np.ones(100), np.eye(2), np.zeros((2, 2)))
    assert np.ptp(sizes[:50]) == 0 and sizes[0] > 10 * sizes[-1]


class Market(gym.Env):
    """Sell, split or save. Prices swing by a hundred times what the choice is worth.

    The best action is 0, 1 and 2 for weights (1, 0), (1, 1) and (0, 1).
    """

    objective_names = ("cash", "stock")
    observation_space = gym.spaces.Box(-5, 5, (1,))
    action_space = gym.spaces.Discrete(4)
    PAY = np.array([[1, 0], [0.8, 0.8], [0, 1], [np.nan, np.nan]])

    def __init__(self, swing=100.0, stop=0.0, length=4, seeded=True):
        self.swing, self.stop, self.length, self.seeded = swing, stop, length, seeded

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self.seeded else None)
        self.age = 0
        return self.np_random.normal(size=1), {"action_mask": [1, 1, 1, 0]}

    def step(self, action):
        self.age += 1
        reward = self.PAY[action] + self.swing * self.np_random.normal(size=2)
        # Lengths differ within a group too, because the chance of stopping is its own.
        ended = self.age == self.length or np.random.random() < self.stop
        return self.np_random.normal(size=1), reward, ended, False, {"action_mask": [1, 1, 1, 0]}


def share_right(**env_args):
    given = {"steps": 20_000, "gamma": 0.9, "scales": [1, 1], "env_args": env_args}
    run = begun(setup_for(Market, SMALL, given))
    while not run.notes.finished:
        advance(run)
    model = run.model()
    seen = model.spec.observe(np.linspace(-1.5, 1.5, 20)[:, None], [1, 1, 1, 0])[0]
    conditions = model.condition(rescale(np.array([[1.0, 0], [1, 1], [0, 1]]), model.scales))
    assert run.notes.counts.steps == 20_000
    return (model.actions(seen, conditions[None]) == [0, 1, 2]).mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    "env_args",
    [
        {},
        {"swing": 0.5, "seeded": False},
        {"swing": 0.5, "length": None},
        {"swing": 0.5, "length": 200, "stop": 0.1},
    ],
    ids=["buried in luck", "ignores seeds", "never ends", "lengths vary"],
)
def test_it_finds_the_best_actions(env_args):
    assert share_right(**env_args) > 0.9


@pytest.mark.slow
def test_an_agent_with_every_kind_of_observation_exports(tmp_path):
    import onnxruntime

    class Seeing(Market):
        observation_space = gym.spaces.Dict(
            picture=gym.spaces.Box(0, 255, (8, 8, 1), np.uint8), day=gym.spaces.Discrete(5)
        )

        def reset(self, *, seed=None, options=None):
            info = super().reset(seed=seed)[1]
            return self.see(), info

        def step(self, action):
            return self.see(), *super().step(action)[1:]

        def see(self):
            return {
                "picture": self.np_random.integers(256, size=(8, 8, 1), dtype=np.uint8),
                "day": 1,
            }

    settings = SMALL | {"steps": 1000, "evaluation.steps": 500}
    agent, obs = anypref.learn(Seeing, out=tmp_path, set=settings), Seeing().see()
    session = onnxruntime.InferenceSession(anypref.export_onnx(agent, selection="direct"))
    weights, direct = np.linspace([0, 1], [1, 0], 9), anypref.load(tmp_path, "direct")
    feed = {"obs.picture": obs["picture"][None], "obs.day": np.array([1]), "weights": weights}
    action, returns = session.run(None, feed)
    assert action.tolist() == direct.act(obs, weights).tolist()
    np.testing.assert_allclose(returns, direct.predict(obs, weights), rtol=1e-3, atol=1e-3)
