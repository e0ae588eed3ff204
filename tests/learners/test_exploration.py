"""How long an exploring episode keeps its weights."""

import jax
import numpy as np
import pytest
from toys import Gamble
from untrained import untrained_model

from anypref.api.learn import prepare
from anypref.components.replay.ring import blank
from anypref.learners.exploration import EpsilonGreedy
from anypref.learners.qlearner import QLearner


@pytest.mark.parametrize(
    ("given", "steps"),
    [
        ({"gamma": 0.99}, 200),
        ({"gamma": 0.5}, 100),
        ({"gamma": 1}, 1000),
        ({"gamma": 0.99, "exploration.horizons": None}, 1000),
    ],
)
def test_a_long_episode_draws_new_weights_after_two_horizons(given, steps):
    task, settings = prepare(Gamble, [{"max_episode_steps": 5000, "network.heads": 2}, given])
    model = untrained_model(task.spec, settings)
    exploration = EpsilonGreedy(QLearner(model.policy_type, settings))
    explorer = exploration.new_explorer(2)._replace(age=np.array([steps - 1, steps]))
    noise = exploration.noise(np.random.default_rng(0), 2)
    observation, ended = blank(task.spec, 2).observation, np.zeros(2, bool)
    after = jax.jit(exploration.choose)(
        model.tensors, exploration.new_table(), explorer, observation, ended, 0.5, noise
    )
    np.testing.assert_array_equal(after.weights, [explorer.weights[0], noise.weights[1]])
