"""What the wrappers around a Gymnasium environment mean for a task."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
from gymnasium import wrappers

from anypref.errors import AnyprefError

_PASSIVE = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_WRAPPERS = (gymnasium.Wrapper, gymnasium.vector.VectorWrapper)


def layers(env: Any) -> Iterator[Any]:
    """From the outermost wrapper to the environment itself."""
    yield env
    while isinstance(env, _WRAPPERS):
        env = env.env
        yield env


def from_gymnasium(layer: Any) -> bool:
    """Whether its class is Gymnasium's or MO-Gymnasium's own."""
    return type(layer).__module__.startswith(("gymnasium.", "mo_gymnasium."))


def outermost_active(env: Any) -> Any:
    """The outermost layer that may change rewards or observations."""
    return next(layer for layer in layers(env) if not isinstance(layer, _PASSIVE))


def time_limit(env: Any) -> int | None:
    limits = [one._max_episode_steps for one in layers(env) if isinstance(one, wrappers.TimeLimit)]
    return min(limits, default=None)


def extend_time_limit(env: Any, steps: int) -> None:
    for layer in layers(env):
        if isinstance(layer, wrappers.TimeLimit):
            layer._max_episode_steps = max(layer._max_episode_steps, steps)


def mask_method(env: Any) -> Callable[[], Any] | None:
    """`action_masks`, as sb3-contrib names it, unless a wrapper has changed the actions since."""
    for layer in layers(env):
        if layer.action_space != env.action_space:
            break
        if callable(method := getattr(layer, "action_masks", None)):
            return method
    return None


def refuse_running_statistics(env: Any) -> None:
    """Gymnasium's and MO-Gymnasium's normalising wrappers, unless they are frozen."""
    for layer in layers(env):
        held = [type(value).__name__ for value in vars(layer).values()]
        if "RunningMeanStd" in held and getattr(layer, "update_running_mean", True):
            raise _running_statistics(layer)


def refuse_drifting_wrapper(env: Any) -> None:
    """For an environment whose episodes were seen to depend on those before them."""
    for layer in layers(env):
        name = type(layer).__name__
        rescales = re.search("normali[sz]|standardi[sz]|running|whiten", name, re.IGNORECASE)
        transforms = isinstance(layer, gymnasium.ObservationWrapper | gymnasium.RewardWrapper)
        own = isinstance(layer, _WRAPPERS) and not from_gymnasium(layer)
        if own and (rescales or (transforms and _has_statistic(layer))):
            raise _running_statistics(layer)


def _has_statistic(layer: Any) -> bool:
    """Whether it has an attribute by the name of a statistic."""
    statistic = r"mean|var|std|rms|stats|count|sum|avg|scaler|seen|peak|max|min"
    return any(re.search(statistic, name) for name in vars(layer))


def _running_statistics(layer: Any) -> AnyprefError:
    return AnyprefError(
        f"{type(layer).__name__} keeps running statistics. Each copy would have its own and the "
        "saved agent none, so it would be measured and used on other numbers than it learned on. "
        "Drop the wrapper: anypref scales observations and objectives by itself."
    )
