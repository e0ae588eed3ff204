from types import SimpleNamespace

import numpy as np
import pytest

from anypref.components.episodes import EpisodeStats
from anypref.components.evidence import judge
from anypref.components.scales import return_scales
from anypref.spec import Observation, Outcome, Transition
from anypref.training.checks import learning_curve, new_check
from anypref.training.copies import Mover


@pytest.mark.parametrize(("copies", "group"), [(1, 1), (3, 1), (4, 2)])
def test_episodes_add_up_and_a_group_restarts_together(copies, group):
    rng = np.random.default_rng(0)
    reward, ends = rng.normal(size=(60, copies, 2)), rng.random((60, copies)) < 0.2
    mover = Mover(
        SimpleNamespace(copies=copies, group=group), SimpleNamespace(objectives="ab"), 0.5
    )
    state, rewards, count = mover.new_copies(rng, float), [[] for _ in range(copies)], 0
    for tick in range(60):
        moving = ~state.waiting
        outcome = Outcome(None, reward[tick], ends[tick], ends[tick])
        state, _, ended, episodes = mover.add_up(state, outcome, moving, np)
        assert (ended == ends[tick] & moving).all()
        for copy in np.flatnonzero(moving):
            rewards[copy].append(reward[tick, copy])
            if ended[copy]:
                own, rewards[copy], count = np.array(rewards[copy]), [], count + 1
                expected = [len(own), *own.sum(axis=0), *0.5 ** np.arange(len(own)) @ own]
                np.testing.assert_allclose(episodes[copy], expected)
        idle = np.array([not steps for steps in rewards]).reshape(-1, group)
        assert (state.first == idle.all(axis=1).repeat(group)).all()
    assert count > 5


def test_the_learning_curve_sees_an_objective_that_is_far_smaller_than_another():
    fronts = np.array([[[9, 0], [0, 0.5]], [[9, 0], [0, 1]]])
    for units in ([1, 1], [1e5, 1]):
        curve = learning_curve([new_check(0, 0, front * units) for front in fronts])
        np.testing.assert_allclose(curve, [0.59, 0.76], atol=0.01)


def test_scales_are_ranges_with_floors_for_constant_and_unseen_objectives():
    front = np.array([[0.0, -50.0, 0.0], [20.0, -50.0, 0.0]])
    assert return_scales(front, np.array([20.0, 1.0, 0.0])).tolist() == [20, 10, 0]


def transitions(states, rewards):
    seen = Observation(np.float32(states)[:, None], (), np.ones((len(states), 1), bool))
    no = np.zeros(len(states), bool)
    return Transition(
        seen, no.astype(np.int32), Outcome(seen, np.float32(rewards)[:, None], no, no)
    )


def test_determinism_needs_repeats_and_one_conflict_refutes_it():
    assert judge(transitions([1, 2, 3, 4], [1, 2, 3, 4])) == "unknown"
    assert judge(transitions([1, 2, 1, 2], [5, 6, 5, 6])) == "deterministic"
    assert judge(transitions([1, 2, 1, 2], [5, 6, 5, 7])) == "stochastic"


def test_one_lucky_episode_does_not_shrink_the_scale_of_a_noisy_objective():
    stats = EpisodeStats.new(2)
    returns = np.stack([-np.arange(1, 41) / 100, np.ones(40)], axis=1)  # the first dominates
    stats.add(returns, np.zeros(2), np.zeros((1, 2)))
    assert stats.scales(deterministic=True)[0] == pytest.approx(0.002)
    assert stats.scales(deterministic=False)[0] == pytest.approx(0.09)
