"""Targets and losses on numbers worked by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from anypref.algorithms.off_policy.settings import OffPolicySettings
from anypref.algorithms.q_learning.update import QUpdate
from anypref.components.losses import homotopy_loss
from anypref.components.targets import (
    envelope_value,
    own_value,
    scalarise,
    value_bounds,
    widen,
)
from anypref.spec import Outcome

WEIGHTS = jnp.array([[1.0, 0.0], [0.5, 0.5]])
# By action, then by weight: the second weight's first action holds the best vector for both.
VALUES = jnp.array([[[1.0, 0.0], [4.0, 1.0]], [[2.0, 0.0], [0.0, 3.0]]]).transpose(0, 2, 1)
LEGAL = jnp.array([True, True])


def test_each_weight_follows_its_own_best_action():
    assert own_value(VALUES, VALUES, WEIGHTS, LEGAL).T.tolist() == [[2, 0], [4, 1]]


def test_the_envelope_borrows_another_weights_vector():
    assert envelope_value(VALUES, VALUES, WEIGHTS, LEGAL, 0).T.tolist() == [[4, 1], [4, 1]]


@pytest.mark.parametrize(("margin", "first"), [(1.9, [4, 1]), (2.1, [2, 0])])
def test_a_borrowed_vector_must_win_by_the_margin(margin, first):
    assert envelope_value(VALUES, VALUES, WEIGHTS, LEGAL, margin).T[0].tolist() == first


def test_double_q_picks_with_one_network_and_values_with_the_other():
    q_target = -10 * VALUES
    assert own_value(VALUES, q_target, WEIGHTS, LEGAL).T.tolist() == [[-20, 0], [-40, -10]]
    assert envelope_value(VALUES, q_target, WEIGHTS, LEGAL, 0).T.tolist() == [[-40, -10]] * 2


def test_masked_actions_never_enter_a_target():
    mask = jnp.array([False, True])
    assert own_value(VALUES, VALUES, WEIGHTS, mask).T.tolist() == [[2, 0], [0, 3]]
    assert envelope_value(VALUES, VALUES, WEIGHTS, mask, 0).T.tolist() == [[2, 0], [0, 3]]


@pytest.mark.parametrize(
    ("share", "vector_absolute", "scalar_absolute", "expected"),
    [(0, False, True, 25), (1, False, True, 0.5), (1, False, False, 0.25), (0.5, True, True, 3.75)],
)
def test_the_homotopy_loss(share, vector_absolute, scalar_absolute, expected):
    error, weights = jnp.array([[3.0], [-4.0]]), jnp.array([[0.5, 0.5]])
    assert homotopy_loss(error, weights, share, vector_absolute, scalar_absolute) == expected


@pytest.mark.parametrize(("path", "halfway"), [("linear", 0.5), ("exponential", 0.03065)])
def test_the_homotopy_path(path, halfway):
    settings = OffPolicySettings(loss={"homotopy": 1, "path": path})
    shares = QUpdate(None, settings).homotopy(jnp.array([0, 0.5, 1]))
    np.testing.assert_allclose(shares, [0, halfway, 1], atol=1e-5)


def test_the_written_gradient_of_scalarise_is_the_true_one():
    ours = jax.grad(lambda v, w: (scalarise(v, w) ** 2).sum(), (0, 1))(VALUES, WEIGHTS)
    plain = jax.grad(lambda v, w: ((v * w.T).sum(axis=1) ** 2).sum(), (0, 1))(VALUES, WEIGHTS)
    for one, other in zip(ours, plain, strict=True):
        np.testing.assert_allclose(one, other)


def test_bounds_count_a_last_reward_once_and_the_others_forever():
    reward, terminated = jnp.array([[0.0, -1.0], [20.0, -1.0]]), jnp.array([False, True])
    low, high = value_bounds(
        widen(jnp.zeros((2, 2, 2)), Outcome(None, reward, terminated, None), 0.9), 0.9
    )
    np.testing.assert_allclose([low, high], [[0, -10], [20, 0]], rtol=1e-6)


def test_the_authors_losses():
    error, weights = np.array([[3.0], [-1.0]]), np.array([[0.75, 0.25]])
    assert homotopy_loss(error, weights, 0.0, False, False, vector_mean=True) == 5
    assert homotopy_loss(error, weights, 1.0, False, False, scalar_huber=True) == 1.5
