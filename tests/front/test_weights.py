import numpy as np
import pytest

from anypref import AnyprefError, Front
from anypref.front.weights import (
    read_weights,
    rescale,
    sample_weights,
    spread_weights,
    training_weights,
    unscale,
)

NAMES = ("treasure", "time")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([70, 30], [0.7, 0.3]),
        ([0, 1], [0.0, 1.0]),
        (np.array([7, 3], np.uint8), [0.7, 0.3]),
        ({"time": 3, "treasure": 7}, [0.7, 0.3]),
        ({"time": 2}, [0.0, 1.0]),
        ([[1, 1], [3, 1]], [[0.5, 0.5], [0.75, 0.25]]),
        ({"treasure": [1, 3], "time": 1}, [[0.5, 0.5], [0.75, 0.25]]),
    ],
)
def test_weights_are_normalised(given, expected):
    np.testing.assert_allclose(read_weights(given, NAMES), expected)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([1, -1], "time is -1"),
        ([np.nan, 1], "treasure is nan"),
        ([1, np.inf], "time is inf"),
        ([0, 0], "all zero"),
        ([[1, 0], [0, 0]], "all zero"),
        ([1], "1 weight for 2"),
        ([1, 2, 3], "3 weights for 2"),
        (0.5, "1 weight for 2"),
        ({"gold": 1}, "no objective named 'gold'"),
        (["a", "b"], "not numbers"),
    ],
)
def test_bad_weights_name_the_objectives(given, cause):
    with pytest.raises(AnyprefError, match=f"{cause}.*treasure, time"):
        read_weights(given, NAMES)


def test_rescaling_keeps_the_ranking_of_policies():
    rng = np.random.default_rng(0)
    scales = np.array([1e-4, 1.0, 1e5])
    returns, weights = rng.normal(size=(30, 3)) * scales, sample_weights(rng, 50, 3) / scales
    scaled = rescale(weights, scales)
    assert ((weights @ returns.T).argsort() == (scaled @ (returns / scales).T).argsort()).all()
    np.testing.assert_allclose(unscale(scaled, scales), weights / weights.sum(1, keepdims=True))


def test_an_objective_never_seen_gets_no_weight():
    scales = np.array([2.0, 0.0])
    assert rescale(np.array([0.1, 0.9]), scales).tolist() == [1, 0]
    assert rescale(np.array([0.0, 1.0]), scales).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("objectives", [2, 3, 6])
def test_spread_weights_cover_the_simplex_better_than_chance(objectives):
    rng = np.random.default_rng(1)
    spread, targets = spread_weights(64, objectives), sample_weights(rng, 2000, objectives)

    def gap(points):
        return np.linalg.norm(targets[:, None] - points, axis=2).min(axis=1).mean()

    np.testing.assert_allclose(spread.sum(axis=1), 1)
    assert (spread[:objectives] == np.eye(objectives)).all()
    assert gap(spread) < gap(sample_weights(rng, 64, objectives))


def test_a_front_reads_by_name_and_by_row():
    returns = np.array([[1.0, -1.0], [8.0, -3.0]])
    front = Front(NAMES, "exact", 0.9, returns, 0 * returns, np.eye(2))
    assert front["time"].tolist() == [-1, -3]
    assert list(front) == [{"treasure": 1, "time": -1}, {"treasure": 8, "time": -3}]
    assert list(dict(front)) == list(NAMES)
    assert (np.asarray(front) == returns).all()
    assert "exact" in repr(front)
    with pytest.raises(AnyprefError, match="Did you mean 'time'"):
        front["tme"]


def test_training_weights_reach_the_corners_that_plain_ones_miss():
    plain, pushed = (training_weights(np.random.default_rng(0), (4000, 3), s) for s in (0, 0.5))
    np.testing.assert_allclose(pushed.sum(axis=1), 1, rtol=1e-5)
    assert (plain.max(axis=1) > 0.9).mean() < 0.03 < 0.15 < (pushed.max(axis=1) > 0.9).mean()
    assert np.isclose(plain, pushed).all(axis=1).mean() == pytest.approx(0.5, abs=0.03)
