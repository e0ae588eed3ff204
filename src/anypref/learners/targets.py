"""The next state's value in a Q-learning target, for one transition and K weights.

`chooser` and `judge` are values [A, V, K] at the next state: the first picks and the second
values the pick, which is double Q-learning (van Hasselt et al., 2016) when they are the online
and target networks. `weights` is [K, V] and `mask` is [A]. The result is [V, K].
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
    lambda values, weights: (scalarise(values, weights), weights),
    lambda weights, gradient: (gradient[..., None, :] * weights.T, None),
)


def widen(extremes: Array, outcome: Outcome, gamma: float) -> Array:
    """The lowest and highest reward seen [2, 2, M], of steps that go on and of steps that end.

    A step that ends by a share counts as ending, with what its repeats would add up to.
    """
    going = 1.0 - outcome.terminated[:, None]
    total = outcome.reward / jnp.maximum(1 - gamma * going, 1e-6)
    kinds = jnp.stack([(going == 1) * outcome.reward, (going < 1) * total])
    return jnp.stack(
        [jnp.minimum(extremes[0], kinds.min(1)), jnp.maximum(extremes[1], kinds.max(1))]
    )


def value_bounds(extremes: Array, gamma: float) -> tuple[Array, Array]:
    """The lowest and highest return [M] that rewards within `extremes` can add up to."""
    forever, last = extremes[:, 0] / max(1 - gamma, 1e-6), extremes[:, 1]
    return jnp.minimum(forever[0], last[0]), jnp.maximum(forever[1], last[1])


def own_value(chooser: Array, judge: Array, weights: Array, mask: Array) -> Array:
    """Each weight follows its own best action (Mossalam et al., 2016; Yang, 2018, section 3.2)."""
    utility = jnp.where(mask[:, None], scalarise(chooser, weights), -jnp.inf)
    return jnp.take_along_axis(judge, utility.argmax(axis=0)[None, None], axis=0)[0]


def envelope_value(
    chooser: Array, judge: Array, weights: Array, mask: Array, margin: float
) -> Array:
    """Each weight takes the best vector of any action and weight (Yang, 2018, section 3.3).

    Another weight's vector must win by `margin`. Without one, the maximum over many noisy
    estimates feeds on its own errors wherever states can recur.
    """
    actions, outputs, count = chooser.shape

    def candidates(values: Array) -> Array:  # [V, A × K]
        return jnp.swapaxes(values, 0, 1).reshape(outputs, -1)

    utility = weights @ candidates(chooser) + jnp.tile(margin * jnp.eye(count), actions)
    best = jnp.where(jnp.repeat(mask, count), utility, -jnp.inf).argmax(axis=1)
    return candidates(judge)[:, best]


def cautious(one: Array, other: Array, weights: Array) -> Array:
    """Of twin critics' vectors [..., M], the whole of the one with the lower utility."""
    lower = (weights * (one - other)).sum(axis=-1, keepdims=True) <= 0
    return jnp.where(lower, one, other)
