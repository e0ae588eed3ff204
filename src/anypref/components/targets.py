"""The next state's value in a Q-learning target, for one transition and K weights.

`q_online` and `q_target` are values [A, V, K] at the next state. The first picks the action and the
second values it, which is double Q-learning (van Hasselt et al., 2016) unless they are the same.
`weights` is [K, V] and `mask` is [A]. The result is [V, K].
"""

import jax
import jax.numpy as jnp

from anypref.spaces import Array
from anypref.spec import Outcome


@jax.custom_vjp
def scalarise(values: Array, weights: Array) -> Array:
    """[..., V, K] and [K, V] to [..., K]. On CPU this sum is many times faster than a reduction."""
    return sum(values[..., index, :] * column for index, column in enumerate(weights.T))


# Left to itself, the gradient of those slices is a sum of paddings, which doesn't vectorise.
scalarise.defvjp(
    lambda values, weights: (scalarise(values, weights), (values, weights)),
    lambda inputs, gradient: (
        gradient[..., None, :] * inputs[1].T,
        jnp.einsum("...vk,...k->kv", inputs[0], gradient),
    ),
)


def widen(reward_range: Array, outcome: Outcome, gamma: float) -> Array:
    """The lowest and highest reward seen [2, 2, M], of steps that go on and of steps that end.

    Shaping can make `terminated` a fraction. Such a step counts as ending, with the reward that
    repeating it would add up to.
    """
    going = 1.0 - outcome.terminated[:, None]
    total = outcome.reward / jnp.maximum(1 - gamma * going, 1e-6)
    kinds = jnp.stack([(going == 1) * outcome.reward, (going < 1) * total])
    return jnp.stack(
        [jnp.minimum(reward_range[0], kinds.min(1)), jnp.maximum(reward_range[1], kinds.max(1))]
    )


def value_bounds(reward_range: Array, gamma: float) -> tuple[Array, Array]:
    """The lowest and highest return [M] that rewards within `reward_range` can add up to."""
    forever, last = reward_range[:, 0] / max(1 - gamma, 1e-6), reward_range[:, 1]
    return jnp.minimum(forever[0], last[0]), jnp.maximum(forever[1], last[1])


def own_value(q_online: Array, q_target: Array, weights: Array, mask: Array) -> Array:
    """Each weight follows its own best action (Mossalam et al., 2016; Yang, 2018, section 3.2)."""
    utility = jnp.where(mask[:, None], scalarise(q_online, weights), -jnp.inf)
    return jnp.take_along_axis(q_target, utility.argmax(axis=0)[None, None], axis=0)[0]


def envelope_value(
    q_online: Array, q_target: Array, weights: Array, mask: Array, margin: float
) -> Array:
    """Each weight takes the best vector of any action and weight (Yang, 2018, section 3.3).

    Another weight's vector must win by `margin`. Without one, the maximum over many noisy
    estimates feeds on its own errors wherever states can recur.
    """
    actions, outputs, count = q_online.shape

    def candidates(values: Array) -> Array:  # [V, A × K]
        return jnp.swapaxes(values, 0, 1).reshape(outputs, -1)

    utility = weights @ candidates(q_online) + jnp.tile(margin * jnp.eye(count), actions)
    best = jnp.where(jnp.repeat(mask, count), utility, -jnp.inf).argmax(axis=1)
    return candidates(q_target)[:, best]


def clipped_double_q(one: Array, other: Array, weights: Array) -> Array:
    """Of twin critics' vectors [..., M], the whole of the one with the lower utility."""
    lower = (weights * (one - other)).sum(axis=-1, keepdims=True) <= 0
    return jnp.where(lower, one, other)
