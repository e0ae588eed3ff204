"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each matrix's gradient covariances."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from anypref.components.policy_type import Tensors
from anypref.components.trees import prefixed
from anypref.spaces import Array

LARGEST_SIDE = 256  # a longer side is not rotated, as that would cost more than it gains


class SoapState(NamedTuple):
    steps: Array
    mean: Tensors  # Adam's two moments, in the rotated basis
    square: Tensors
    covariances: Tensors  # "NAME/0" and "NAME/1", for the two sides of a matrix
    bases: Tensors


def soap(b1: float = 0.9, b2: float = 0.99, every: int = 20) -> optax.GradientTransformation:
    """The bases are brought up to date `every` so many steps, by a step of power iteration."""

    def init(parameters: Any) -> SoapState:
        sides = {
            f"{name}/{axis}": side
            for name, x in parameters.items()
            for axis, side in enumerate(x.shape)
            if x.ndim == 2 and 8 <= side <= LARGEST_SIDE
        }
        # NumPy's arrays, so that starting compiles nothing.
        mean, square = (jax.tree.map(np.zeros_like, parameters) for _ in range(2))
        covariances = {name: np.zeros((side, side), np.float32) for name, side in sides.items()}
        bases = {name: np.eye(side, dtype=np.float32) for name, side in sides.items()}
        return SoapState(np.int32(0), mean, square, covariances, bases)

    def update(gradients: Any, state: Any, parameters: Any = None) -> tuple[Any, SoapState]:
        count = state.steps + 1
        steps, mean, square, covariances = {}, {}, {}, {}
        for name, gradient in gradients.items():
            left, right = (state.bases.get(f"{name}/{axis}") for axis in (0, 1))
            rotated = _rotate(gradient, left, right)
            mean[name] = b1 * state.mean[name] + (1 - b1) * rotated
            square[name] = b2 * state.square[name] + (1 - b2) * rotated**2
            step = mean[name] / (1 - b1**count) / (jnp.sqrt(square[name] / (1 - b2**count)) + 1e-8)
            steps[name] = _rotate(step, *(x if x is None else x.T for x in (left, right)))
            for axis, x in enumerate((gradient, gradient.T)):
                if (side := f"{name}/{axis}") in state.bases:
                    covariances[side] = b2 * state.covariances[side] + (1 - b2) * x @ x.T
        state = SoapState(count, mean, square, covariances, state.bases)
        return steps, jax.lax.cond(count % every == 1, _refreshed, lambda same: same, state)

    return optax.GradientTransformation(init, update)


def named_state(state: SoapState) -> Tensors:
    """As a checkpoint names it."""
    moments = prefixed("mu/", state.mean) | prefixed("nu/", state.square)
    sides = prefixed("covariance/", state.covariances) | prefixed("basis/", state.bases)
    return {"count": state.steps} | moments | sides


def _rotate(x: Array, left: Array | None, right: Array | None) -> Array:
    x = x if left is None else left.T @ x
    return x if right is None else x @ right


def _refreshed(state: SoapState) -> SoapState:
    bases, mean, square = {}, dict(state.mean), dict(state.square)
    for side, old in state.bases.items():
        covariance, name = state.covariances[side], side[:-2]
        ridge = 1e-6 * jnp.trace(covariance) / len(old) + 1e-30  # keeps directions with no gradient
        bases[side] = jnp.linalg.qr(covariance @ old + ridge * old)[0]
        change = old.T @ bases[side]
        turn = (change, None) if side[-1] == "0" else (None, change)
        mean[name] = _rotate(mean[name], *turn)
        square[name] = _rotate(square[name], *(x if x is None else x * x for x in turn))
    return state._replace(mean=mean, square=square, bases=bases)
