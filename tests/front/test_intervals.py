import numpy as np
import pytest
from scipy import stats

from anypref.errors import AnyprefError
from anypref.front.intervals import Estimate, bootstrap_interval, mean_interval


def test_one_value_is_its_own_interval():
    assert bootstrap_interval([2.5]) == (2.5, 2.5, 2.5)


def test_the_interval_matches_the_normal_one_on_a_large_sample():
    values = np.random.default_rng(1).normal(size=400)
    mean, half = values.mean(), 1.96 * values.std() / 20
    assert bootstrap_interval(values) == pytest.approx((mean, mean - half, mean + half), abs=0.005)


def test_the_interval_depends_only_on_the_values():
    assert bootstrap_interval([1, 5, 2.5, 8]) == bootstrap_interval([8, 2.5, 1, 5])


def test_no_values_are_refused():
    with pytest.raises(AnyprefError, match="at least one"):
        bootstrap_interval([])


@pytest.mark.parametrize("events", [0, 1, 7, 16])
@pytest.mark.parametrize(("usual", "event"), [(0, 1), (0, -1), (3e5, -1e5), (0.1, 0.1007)])
def test_two_outcomes_of_any_scale_get_the_exact_binomial_interval(events, usual, event):
    samples = np.where(np.arange(16) < events, event, usual)[:, None]
    ends = usual + (event - usual) * np.array(stats.binomtest(events, 16).proportion_ci())
    interval = np.ravel(mean_interval(samples, seen=[[usual], [event]]))
    assert interval == pytest.approx(np.sort(ends), abs=1e-6 * abs(event - usual))


def test_a_constant_objective_has_no_width_beside_a_noisy_one():
    low, high = mean_interval([[0.1, 1], [0.1, 2], [0.1, 4]])
    assert low[0] == high[0] == 0.1 and low[1] < 1 and high[1] > 4


def test_normal_episodes_get_little_more_than_the_t_interval():
    samples = np.random.default_rng(0).normal(size=(400, 1))
    low, high = mean_interval(samples)
    assert 1 <= (high - low).item() / (2 * 1.966 * samples.std(ddof=1) / 20) < 1.15


@pytest.mark.parametrize("episodes", [16, 64, 400])
def test_skewed_episodes_are_covered(episodes):
    low, high = mean_interval(-np.random.default_rng(0).gamma(2, size=(episodes, 2000)))
    assert np.mean((low <= -2) & (high >= -2)) > 0.93


def test_a_loss_seen_elsewhere_widens_one_side():
    samples = -2 - np.random.default_rng(0).random((64, 1))
    low, high = mean_interval(samples, seen=[[-1002]])
    assert low < -22.5 and high < -2.3


def test_pooling_equals_one_sample():
    samples = np.random.default_rng(0).lognormal(size=(3, 50, 2))
    played = np.arange(50) < np.array([[5], [20], [50]])
    pooled = Estimate.of(samples, played).pool(Estimate.of(samples, ~played))
    for ours, whole in zip(pooled, Estimate.of(samples), strict=True):
        np.testing.assert_allclose(ours, whole)
