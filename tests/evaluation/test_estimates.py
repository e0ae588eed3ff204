"""Estimates from logs, for policies whose true values are known. Nothing is trained."""

import numpy as np
import pytest

from anypref.agent.model import Model
from anypref.algorithms.dataset import piece_returns
from anypref.algorithms.holdout import hold_out, places, without
from anypref.components.policy_type import PolicyType
from anypref.config.log import LogSettings
from anypref.evaluation.logged.gains import improvement
from anypref.evaluation.logged.grade import Grader
from anypref.evaluation.logged.pooled import Pooled
from anypref.evaluation.logged.stepwise import Stepwise
from anypref.logs.logged import Logged
from anypref.logs.read import read_log
from anypref.spaces import ActionSpace, Field, ObservationSpace
from anypref.spec import Observation, Outcome, Spec, Transition


class Constant(PolicyType):
    """The condition is the action."""

    def shapes(self):
        return {}

    def act(self, tensors, observation, conditions):
        actions = np.repeat(conditions, len(observation.vector), axis=0)
        return actions if self.spec.actions.continuous else actions[..., 0].astype(int)

    predict = None


def logged(obs, action, reward, after, ended, actions=2, cut=False, probabilities=None):
    """Arrays with a row for each step. `actions` 0 means continuous ones."""
    obs, after, reward = (np.float32(x).reshape(len(action), -1) for x in (obs, after, reward))
    unbounded = (None,) * obs.shape[1]
    field = Field(kind="real", shape=obs.shape[1:], low=unbounded, high=unbounded)
    space = ActionSpace(counts=(actions,), starts=(0,))
    spec = Spec(
        observations=ObservationSpace(fields=(field,)),
        actions=space if actions else ActionSpace(shape=(1,), low=(-1,), high=(1,)),
        objectives=tuple("abc"[: reward.shape[1]]),
    )
    mask, ended = np.ones((len(obs), max(actions, 1)), bool), np.array(ended, bool).ravel()
    outcome = Outcome(Observation(after, (), mask), reward, ended & (not cut), ended & cut)
    starts = np.flatnonzero([True, *ended[:-1]])
    rows = Transition(Observation(obs, (), mask), action, outcome)
    return Logged(spec, rows, starts, 0, probabilities)


def grade(log, actions, gamma=1.0):
    grader = Grader(log, hold_out(log), gamma)
    model = Model(Constant(log.spec, None), {"scales": np.full(len(log.spec.objectives), np.inf)})
    return grader, grader.grade(model, np.array(actions, float)[:, None])


def holds(estimate, truth):
    """At a level that a right interval misses once in a few thousand."""
    low, high = estimate.interval(2e-4)
    return ((low - 1e-5 <= truth) & (truth <= high + 1e-5)).all()


def coin(seed, steps=40_000, slips=1):
    """No action changes the 80% chance of recovery."""
    rng = np.random.default_rng(seed)
    obs, action = rng.integers(300, size=steps + 1), rng.integers(8, size=steps)
    ended = rng.random(steps) < 0.15
    recovered = ended & (rng.random(steps) < 0.8)
    action = np.where(rng.random(steps) < slips, action, obs[:-1] % 2)
    reward = np.column_stack([recovered, -action])
    return logged(obs[:-1], action, reward, obs[1:], ended, actions=8)


def tank(seed, continuous=False, episodes=600, steps=20):
    """A level leaks, and the action fills it at a cost. The operator fills it when it is low."""
    rng, level, rows = np.random.default_rng(seed), np.zeros(episodes), []
    for step in range(steps):
        action = 1 * ((level < 2) ^ (rng.random(episodes) < 0.25))
        if continuous:
            action = (0.3 - 0.2 * level + 0.3 * rng.normal(size=episodes)).clip(-1, 1)
        after = 0.7 * level + action + 0.5 * rng.normal(size=episodes)
        clock = np.full(episodes, step)
        rows.append([clock, level, action, after, -action, clock + 1, after, clock == steps - 1])
        level = after
    table = np.transpose(rows, (2, 0, 1)).reshape(-1, 8)
    action = np.float32(table[:, 2:3]) if continuous else table[:, 2].astype(int)
    parts = table[:, :2], action, table[:, 3:5], table[:, 5:7], table[:, 7]
    return logged(*parts, actions=0 if continuous else 2)


def tank_returns(action, gamma, steps=20):
    ages = np.arange(steps)
    return action * np.array([gamma**ages @ ((1 - 0.7 ** (ages + 1)) / 0.3), -(gamma**ages).sum()])


def test_outcomes_that_are_pure_chance_get_intervals_that_hold_the_chance():
    grader, front = grade(coin(0), range(8), gamma=0.99)
    totals, behaviour = front.estimate(discounted=False), grader.behaviour()
    assert holds(totals, np.column_stack([np.full(8, 0.8), -np.arange(8) / 0.15]))
    widths = totals.margins().sum(axis=0)[:, 0]
    assert widths.min() > 0.05 and widths.max() < 0.1
    assert totals.ceiling[:, 0].tolist() == [1] * 8  # only an ending pays it
    gains = front.gains(behaviour, discounted=False)
    assert holds(gains, np.column_stack([np.zeros(8), (3.5 - np.arange(8)) / 0.15]))
    assert improvement(front[:1], behaviour)["better"] > 0.5
    assert improvement(front[7:], behaviour)["better"] == 0


@pytest.mark.parametrize(
    ("continuous", "episodes", "kind"),
    [(False, 600, Stepwise), (True, 600, Stepwise), (False, 70, Pooled)],
)
def test_real_valued_states_are_estimated_over_a_long_horizon(continuous, episodes, kind):
    action = 0.2 if continuous else 1
    grader, front = grade(tank(0, continuous, episodes), [action], gamma=0.9)
    assert isinstance(grader.estimator, kind)
    for discounted, gamma in ((True, 0.9), (False, 1)):
        estimate, truth = front.estimate(discounted), tank_returns(action, gamma)
        assert holds(estimate, truth)
        assert kind is Pooled or (estimate.margins() < 0.5 * np.abs(truth)).all()


def test_an_action_that_the_log_never_took_gets_a_wide_interval():
    rng = np.random.default_rng(0)
    obs, action = rng.normal(size=2000), rng.integers(2, size=2000)
    log = logged(obs, action, rng.random(2000) < 0.5, obs, np.ones(2000), actions=3)
    low, high = grade(log, [0, 2])[1].estimate(discounted=True).interval()
    assert high[0] - low[0] < 0.2 and (low[1], high[1]) == (0, 1)


def test_a_rare_loss_that_only_training_saw_widens_the_interval():
    zeros, action = np.zeros(1000), np.arange(1000) % 2
    held = hold_out(logged(zeros, action, np.arange(1000), zeros, zeros + 1)).rows
    reward = -100 * (np.arange(1000) == np.setdiff1d(np.arange(1000), held)[0])
    front = grade(logged(zeros, action, reward, zeros, zeros + 1), [0])[1]
    low, high = front.estimate(discounted=True).interval()
    assert low[0, 0] < -0.5 and high[0, 0] == 0


def test_logged_probabilities_undo_what_the_operator_saw_and_the_table_lacks():
    rng = np.random.default_rng(0)
    ill = rng.random(20_000) < 0.5
    chance = np.where(ill, 0.8, 0.2)
    action = 1 * (rng.random(len(ill)) < chance)
    rows = 0 * ill, action, ~ill, 0 * ill, np.ones(len(ill))
    known = logged(*rows, probabilities=np.where(action, chance, 1 - chance))
    assert grade(known, [0, 1])[1].returns[:, 0] == pytest.approx([0.5, 0.5], abs=0.04)
    assert grade(logged(*rows), [0, 1])[1].returns[:, 0] == pytest.approx([0.8, 0.2], abs=0.04)


def test_a_thousand_different_starts_all_count():
    start = np.random.default_rng(0).exponential(size=1000) ** 2
    log = logged(start, np.arange(1000) % 2, start, start, np.ones(1000))
    assert grade(log, [0])[1].returns[0, 0] == pytest.approx(start.mean(), rel=0.01)


def test_pieces_with_holes_do_not_pass_for_episodes():
    step = np.tile(np.arange(10), 100)
    whole = logged(step, np.arange(1000) // 10 % 2, np.ones(1000), step + 1, step == 9)
    holed = without(whole, np.flatnonzero(np.random.default_rng(0).random(1000) < 0.1))
    assert not holed.pieces.whole.all()
    assert places(holed).age.tolist() == holed.transitions.observation.vector[:, 0].tolist()
    grader, front = grade(holed, [0])
    assert [front.totals[0, 0], grader.behaviour().totals[0, 0]] == pytest.approx([10, 10])


def test_one_endless_episode_has_returns_but_no_totals():
    heat = np.random.default_rng(0).integers(2, size=1800)
    warm = np.append(0, heat[:-1])
    log = logged(
        warm, heat, np.column_stack([warm, -heat]), heat, np.arange(1800) == 1799, cut=True
    )
    front = grade(log, [0, 1], gamma=0.9)[1]
    np.testing.assert_allclose(front.returns, [[0, 0], [9, -10]], atol=1e-4)
    assert front.totals is None


def test_training_and_the_held_out_rows_share_no_episode():
    log = coin(0, 2000)
    held = hold_out(log).rows
    training = without(log, held)
    assert len(held) + len(training.transitions.action) == 2000 and training.pieces.whole.all()
    assert not set(places(log).episode[held]) & set(training.pieces.episode)


def test_intervals_for_a_pick_among_many_are_wider():
    front = grade(coin(1, 8000), range(8))[1]
    plain, picked = (x.estimate(True).margins()[0, :, 0] for x in (front, front.simultaneous()))
    assert (picked > 1.2 * plain).all()


@pytest.mark.parametrize("ending", [0, 5])
def test_the_last_reward_of_a_truncated_episode_counts_without_a_next_observation(ending, tmp_path):
    """Each step pays 1, and the last one 50 more for action 1. `ending` episodes terminate."""
    rng, lines = np.random.default_rng(0), ["obs,action,reward_a,terminated,truncated"]
    for episode, step in np.ndindex(200, 10):
        action, ends = rng.integers(2), [episode < ending, episode >= ending]
        flags = ",".join(str(int(end and step == 9)) for end in ends)
        lines.append(f"{step},{action},{1 + 50 * action * (step == 9)},{flags}")
    (tmp_path / "log.csv").write_text("\n".join(lines))
    log = read_log(tmp_path / "log.csv", LogSettings())
    assert log.dropped == 200 - ending
    paid = sum(int(line.split(",")[2]) for line in lines[1:])
    assert piece_returns(log.completed()[0], 1).sum() == paid
    grader, front = grade(log, [0, 1])
    assert front.totals[:, 0] == pytest.approx([10, 60], abs=0.01)
    assert holds(grader.behaviour().estimate(discounted=False), 35)


def test_a_table_with_chance_gaps_is_about_as_sure_as_its_rows_allow():
    """With its action taken one time in forty, no estimate from the 24,000 held-out rows has an
    interval narrower than 0.165.
    """
    front = grade(coin(0, slips=0.2), [5], gamma=0.99)[1].estimate(discounted=False)
    assert holds(front, [0.8, -5 / 0.15]) and 0.15 < front.margins().sum(axis=0)[0, 0] < 0.4
