"""Advantages from a trajectory [T, N], with the luck that a group shares taken out."""

import jax
import jax.numpy as jnp

from anypref.spaces import Array

MEMORY = 0.9  # the share of the running sizes that outlasts an update


def gae(errors: Array, decay: Array) -> Array:
    """Generalised advantage estimates (Schulman et al., 2016) from TD errors [T, N, M].

    `decay` [T, N] is γ λ, and 0 where the next step belongs to another episode or other weights.
    """

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = step[0] + step[1][:, None] * later
        return advantage, advantage

    return jax.lax.scan(back, jnp.zeros_like(errors[0]), (errors, decay), reverse=True)[1]


def without_luck(advantages: Array, live: Array, group: int) -> Array:
    """Advantages [T, N, M], less what the others of each group had at the same step.

    That baseline depends on the seed and on other episodes' actions alone, so it adds no bias
    (Mao et al., 2019). It is weighted by least squares, so where a simulator ignores its seeds, and
    the others' luck says nothing, it falls away.
    """
    if group == 1:
        return advantages
    steps, _, objectives = advantages.shape
    mask = live.reshape(steps, -1, group, 1)
    own = advantages.reshape(steps, -1, group, objectives) * mask
    count = mask.sum(axis=2, keepdims=True) - 1
    others = mask * (own.sum(axis=2, keepdims=True) - own) / jnp.maximum(count, 1)
    weight = (own * others).sum(axis=(0, 1, 2)) / ((others * others).sum(axis=(0, 1, 2)) + 1e-12)
    return (own - weight.clip(0, 1) * others).reshape(advantages.shape)


def typical_sizes(
    utility: Array, weights: Array, live: Array, anchors: Array, moments: Array
) -> tuple[Array, Array]:
    """The running root mean square of advantages [B] under weights like each row's [B, M].

    Dividing by it gives every weighting the same precision. It is a function of the weights and
    not of the episode, or a rare large loss would shrink itself. `moments` [2, K] holds the sum of
    squares and the count near each of `anchors` [K, M], and comes back brought up to date.
    """
    nearness = jax.nn.softmax(30 * jnp.sqrt(weights) @ jnp.sqrt(anchors).T) * live[:, None]
    moments = MEMORY * moments + jnp.stack([utility**2, jnp.ones_like(utility)]) @ nearness
    squares, counts = moments @ nearness.T
    overall = jnp.sqrt(moments[0].sum() / moments[1].sum())
    return jnp.sqrt(squares / (counts + 1e-30)) + 0.1 * overall + 1e-20, moments
