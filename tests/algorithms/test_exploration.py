"""Where an exploring episode goes, and how long it keeps its weights."""

import jax
import numpy as np
import pytest
from toys import Gamble
from untrained import prepared, untrained_model

from anypref.algorithms.off_policy.exploration import EpsilonGreedy
from anypref.algorithms.q_learning.update import QUpdate
from anypref.components.replay.ring import blank
from anypref.spec import Observation, Outcome, Transition


def explorer_for(source, **given):
    task, settings = prepared(source, {"algorithm": "anchored", "network.heads": 2}, given)
    model = untrained_model(task.spec, settings)
    return EpsilonGreedy(QUpdate(model.policy_type, settings)), model.tensors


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
    exploration, tensors = explorer_for(Gamble, max_episode_steps=5000, **given)
    explorer = exploration.new_explorer(2)._replace(age=np.array([steps - 1, steps]))
    observation, first = blank(exploration.spec, 2).observation, np.zeros(2, bool)
    after = jax.jit(exploration.choose)(
        tensors, exploration.new_table(), explorer, observation, first, 0.5, jax.random.key(0)
    )
    np.testing.assert_allclose(after.weights.sum(axis=1), [0, 1], atol=1e-6)


def sea(*cells):
    return Observation(np.float32(cells), (), np.ones((len(cells), 4), bool))


def test_novelty_falls_with_tries_and_passes_back_along_a_route():
    exploration, tensors = explorer_for("deep-sea-treasure")
    novelty, no = exploration.novelty, np.zeros(1, bool)

    def played(table, cell, action, onward, terminated=no):
        outcome = Outcome(sea(onward), np.zeros((1, 2)), terminated, no)
        return novelty.count(table, tensors, Transition(sea(cell), np.int32([action]), outcome))

    table = jax.device_put(novelty.init())
    for _ in range(3):
        table = played(table, [0, 0], 1, [1, 0], ~no)
        table = played(table, [0, 0], 3, [0, 1])
    # Untried, an ending tried three times, untried, and one step from four untried actions.
    np.testing.assert_allclose(novelty.worth(table, tensors, sea([0, 0])), [[1, 1 / 4, 1, 0.95]])


def test_curious_episodes_alone_reach_the_end_of_a_lock_that_random_actions_cannot_open():
    """One of four actions leads on from each of ten cells, and the others end the episode."""

    def furthest(curiosity):
        given = {"exploration.curiosity": curiosity, "exploration.repeat": 1}
        exploration, tensors = explorer_for("deep-sea-treasure", **given)

        tensors = jax.device_put(tensors)

        def step(carry, key):
            table, explorer, cell = carry
            seen = jax.device_put(sea([0, 0]))._replace(vector=cell * np.float32([[0, 1]]))
            explorer = exploration.choose(tensors, table, explorer, seen, cell[None] == 0, 1.0, key)
            wrong = explorer.action != cell % 4
            outcome = Outcome(seen._replace(vector=seen.vector + np.float32([0, 1])), 0, wrong, 0)
            table = exploration.remember(
                table, tensors, Transition(seen, explorer.action, outcome), True
            )
            return (table, explorer, (cell + 1) * ~wrong[0] % 11), cell

        start = (exploration.new_table(), exploration.new_explorer(1), np.int32(0))
        return jax.lax.scan(step, start, jax.random.split(jax.random.key(0), 1000))[1].max()

    assert furthest(1.0) == 10 > furthest(0.0)


def test_a_detour_hands_back_to_the_policy_and_a_curious_episode_does_not():
    given = {"exploration.detours": 0.4, "exploration.curiosity": 1}
    exploration, tensors = explorer_for(Gamble, **given)
    explorer, table, choose = (
        exploration.new_explorer(4000),
        exploration.new_table(),
        jax.jit(exploration.choose),
    )
    observation, shares = blank(exploration.spec, 4000).observation, []
    for step in range(74):
        first = np.full(4000, step == 0)
        explorer = choose(tensors, table, explorer, observation, first, 0.1, jax.random.key(step))
        shares.append(float(explorer.curious.mean()))
    # A tenth stay curious. Of the detours, 7 / (7 + steps) are still under way.
    assert [shares[step] for step in (0, 7, 73)] == pytest.approx([0.5, 0.3, 0.135], abs=0.03)
