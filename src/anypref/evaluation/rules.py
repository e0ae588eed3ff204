"""Baselines that need no learning: a user's rule, and constant actions."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from anypref.envs import faults
from anypref.envs.host import HostBatch
from anypref.errors import AnyprefError
from anypref.evaluation.rollout import Act, Player
from anypref.spaces import ActionSpace
from anypref.spec import Observation


def by_rule(name: str, rule: Callable[..., Any], player: Player) -> Act:
    """`player` must use one copy, so that a stateful rule sees each episode's steps in order."""
    try:
        wanted = [*inspect.signature(rule).parameters][1:]
    except ValueError:  # a function that is written in C
        wanted = []
    envs, spec, space = player.batch, player.spec, player.spec.actions

    def act(observation: Observation, _: np.ndarray, totals: np.ndarray, step: int) -> np.ndarray:
        legal = observation.mask[0]
        offered = {"mask": legal.copy(), "totals": totals[0] * spec.signs + 0.0, "step": step}
        if isinstance(envs, HostBatch):
            obs = envs.given[0]
        else:
            obs = spec.observations.unflatten(observation.vector[0])
        try:
            given = rule(obs, **{k: x for k, x in offered.items() if k in wanted})
        except Exception as error:
            raise faults.raised(f"The baseline {name}", error) from error
        flat = flat_action(space, given)
        if flat is None or not (space.continuous or legal[flat]):
            kind = f"{len(space.low)} finite numbers" if space.continuous else _choices(space)
            problem = f"but an action is {kind}" if flat is None else "which the mask forbids"
            raise AnyprefError(
                f"The baseline {name} returned {given!r:.80} at step {step} of an episode, "
                f"{problem}. A baseline takes one observation, and `mask`, `totals` or `step` by "
                "name, and returns one action."
            )
        return flat[None]

    return act


def _choices(space: ActionSpace) -> str:
    spans = (f"{s} to {s + count - 1}" for s, count in zip(space.starts, space.counts, strict=True))
    return f"a whole number from {', one from '.join(spans)}"


def flat_action(space: ActionSpace, action: Any) -> np.ndarray | None:
    """None if it is no action. A continuous one is clipped to its bounds."""
    try:
        parts = np.array(action, float).reshape(len(space.low or space.counts))
    except (TypeError, ValueError):
        return None
    if not np.isfinite(parts).all():
        return None
    if space.continuous:
        low, high = np.array([space.low, space.high])
        return ((2 * parts - low - high) / np.where(high > low, high - low, 1)).clip(-1, 1)
    digits = parts - space.starts
    if ((digits % 1 > 0) | (digits < 0) | (digits >= space.counts)).any():
        return None
    return np.array(np.ravel_multi_index(tuple(digits.astype(int)), space.counts))


def by_constant(actions: np.ndarray) -> Act:
    """Where a mask forbids the action, the first legal one stands in."""

    def act(observation: Observation, who: np.ndarray, *_: Any) -> np.ndarray:
        if actions.ndim > 1:
            return actions[who]
        legal = observation.mask[np.arange(len(who)), actions[who]]
        return np.where(legal, actions[who], observation.mask.argmax(axis=1))

    return act


def constant_actions(space: ActionSpace, taken: list[np.ndarray], count: int) -> np.ndarray:
    """Up to `count` flat actions to try. `taken` holds the actions [steps, parts] of policies.

    Each policy's usual action comes first, so that a policy that has collapsed to it is noticed.
    """
    rng, usual = np.random.default_rng(0), []
    for steps in taken[:: 1 + len(taken) // (4 * count)]:
        distinct, counts = np.unique(steps, axis=0, return_counts=True)
        usual.append(steps.mean(axis=0) if space.continuous else distinct[counts.argmax()])
    first = [flat for action in usual if (flat := flat_action(space, action)) is not None]
    if space.continuous:  # the centre, the ends of the diagonal and of each axis, then anywhere
        axes = np.eye(len(space.low))
        centre, ones = 0 * axes[0], axes.sum(axis=0)
        rest = [centre, ones, -ones, *axes, *-axes, *rng.uniform(-1, 1, (count, len(axes)))]
        first = first[:: 1 + 2 * len(first) // count]
    else:
        rest = [0, *rng.permutation(space.size)[:count]]
    every = np.array([*first, *rest], space.blank(1).dtype)
    return every[np.sort(np.unique(every, axis=0, return_index=True)[1])[:count]]
