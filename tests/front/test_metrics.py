import numpy as np
import pytest
from geometry_cases import sphere

from anypref.errors import AnyprefError, TooLargeError
from anypref.front.metrics import (
    adaptation_quality,
    best_utility,
    coverage,
    expected_utility,
    hypervolume,
    igd,
    max_ccs_error,
    max_utility_loss,
    ranges,
    snapped,
    sparsity,
)


def test_coverage_counts_each_found_vector_once():
    true = [[10, 0], [0, 10], [7, 7], [0, 0]]
    found = [[10, 0], [10, 0], [0, 9], [3, 3]]
    assert coverage(found, true, 1e-6) == pytest.approx((1 / 3, 1 / 4, 2 / 7))
    assert coverage(found, true, 0.2) == pytest.approx((2 / 3, 1 / 2, 4 / 7))
    assert coverage(true, true, 0).f1 == 1
    assert coverage([[3, 3]], true, 0.2) == (0, 0, 0)


def test_adaptation_quality():
    assert adaptation_quality([9, 20], [10, 20]) == pytest.approx(1 / 1.5)
    assert adaptation_quality([-11, -20], [-10, -20]) == pytest.approx(1 / 1.5)
    assert adaptation_quality([1, -1], [1, -1]) is None
    assert adaptation_quality([1, 0], [1, 0]) is None


def test_best_utility_is_the_same_in_blocks():
    returns, weights = sphere(1_000, 3), sphere(2_500, 3, seed=1)
    np.testing.assert_allclose(best_utility(returns, weights), (weights @ returns.T).max(axis=1))


def test_ranges_are_safe_to_divide_by():
    returns = [[1e-9, -5, 0, 3], [4e-9, -5, 0, 3 + 1e-8]]
    np.testing.assert_allclose(ranges(returns), [3e-9, 5, 1, 3])


def test_max_ccs_error_peaks_at_a_corner():
    found, true = [[1, 0], [0, 1]], [[1, 0], [0, 1], [0.8, 0.8]]
    assert max_ccs_error(found, true) == pytest.approx(0.3)
    assert max_ccs_error(true, found) == 0


def test_max_ccs_error_bounds_the_gap_at_every_weight():
    true = sphere(20, 3)
    weights = np.random.default_rng(1).dirichlet([0.3] * 3, size=50_000)
    sampled = (best_utility(true, weights) - best_utility(true[:8], weights)).max()
    assert sampled - 1e-12 <= max_ccs_error(true[:8], true) < sampled + 0.005


def test_hypervolume():
    assert hypervolume([[3, 1], [1, 3], [1, 1], [9, -2]], [0, -1]) == pytest.approx(8)
    assert hypervolume([[3], [5]], [1]) == pytest.approx(4)
    assert hypervolume([[1, 1]], [2, 0]) == 0
    assert hypervolume([[3e-6, 1e9], [1e-6, 3e9]], 0) == pytest.approx(5e3)


def test_hypervolume_refuses_a_wrong_reference_and_a_large_front():
    with pytest.raises(AnyprefError, match="2 finite numbers"):
        hypervolume([[1, 1]], [0, 0, 0])
    with pytest.raises(TooLargeError, match="limited to 50 "):
        hypervolume(sphere(500, 10), np.zeros(10))


def test_the_metrics_of_papers_on_numbers_worked_by_hand():
    found, true = [[4, 0], [0, 2], [1, 1]], [[4, 0], [0, 2], [4, 5]]
    weights = [[1, 0], [0.5, 0.5], [0, 1]]
    assert expected_utility(found, weights) == pytest.approx((4 + 2 + 2) / 3)
    assert max_utility_loss(found, true, weights) == pytest.approx(3)  # 5 against 2
    assert igd(found, true) == pytest.approx((0 + 0 + 5) / 3)
    assert sparsity(found) == pytest.approx((1 + 9 + 1 + 1) / 2)
    assert sparsity([[1, 2]]) == 0


def test_rounding_alone_leaves_no_distance():
    true = sphere(5, 3) * [1e-6, 1, 1e6]
    found = np.concatenate([true.astype(np.float32), 0.99 * true])
    np.testing.assert_array_equal(snapped(found, true), np.concatenate([true, 0.99 * true]))
