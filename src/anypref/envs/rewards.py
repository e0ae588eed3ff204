"""Read a step's objectives: from its reward, or from keys of its `info`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anypref.envs import faults
from anypref.errors import AnyprefError

REWARD = "reward"  # names the scalar reward, unless `info` has such a key
TOTAL, STEP = ":total", ":step"  # after a key: it holds a running total, or the step's own amount

_TOTAL_NAME = re.compile(r"total|cum|running|so_?far|episod|sum|balance", re.IGNORECASE)


class InfoKey(NamedTuple):
    name: str  # dots lead into nested dicts
    total: bool = False
    carried: bool = False  # whether the total runs on from one episode into the next


def plain_name(objective: str) -> str:
    return objective.removesuffix(TOTAL).removesuffix(STEP)


def as_numbers(reward: Any) -> np.ndarray:
    try:
        return np.array(reward, dtype=float)
    except (TypeError, ValueError) as error:
        raise AnyprefError(f"The reward {reward!r} is not numbers. {faults.NAMING}") from error


def look_up(info: Mapping, name: str) -> Any:
    """The value at a key, or None. A key that itself has dots in it wins over nested ones."""
    if name in info:
        return info[name]
    for key, inner in info.items():
        if isinstance(inner, Mapping) and name.startswith(f"{key}."):
            return look_up(inner, name.removeprefix(f"{key}."))
    return None


def key_names(info: Mapping) -> Iterator[str]:
    for key, value in info.items():
        if isinstance(value, Mapping):
            yield from (f"{key}.{inner}" for inner in key_names(value))
        else:
            yield str(key)


def read_key(name: str, reward: Any, info: Mapping) -> float | None:
    value = look_up(info, name)
    if value is None and name == REWARD and np.size(reward) == 1:
        value = reward
    if value is None or isinstance(value, float):
        return value
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError) as error:
        inner = [f"{name}.{key}" for key in key_names(value)] if isinstance(value, Mapping) else []
        hint = f" Name the keys inside it: {','.join(inner)}." if inner else ""
        raise AnyprefError(f"`info` has {value!r} at {name!r}, not a number.{hint}") from error


class InfoReader:
    """One copy's objectives. A key that a step leaves out pays nothing on that step."""

    def __init__(self, keys: Sequence[InfoKey]) -> None:
        self.keys = keys
        self.totals = [0.0] * len(keys)

    def start(self, info: Mapping) -> None:
        for index, key in enumerate(self.keys):
            if key.total and (value := read_key(key.name, None, info)) is not None:
                self.totals[index] = value
            elif not key.carried:
                self.totals[index] = 0.0

    def read(self, reward: Any, info: Mapping) -> list[float]:
        amounts = []
        for index, key in enumerate(self.keys):
            value = read_key(key.name, reward, info)
            if key.total and value is not None:
                value, self.totals[index] = value - self.totals[index], value
            amounts.append(0.0 if value is None else value)
        return amounts


def settle_key(objective: str, episodes: Sequence[np.ndarray]) -> InfoKey:
    """How to read a key, from what random play showed.

    Each episode is [steps, 2]: the key's value and the scalar reward, on the steps that had it.
    """
    name = plain_name(objective)
    played = [episode for episode in episodes if len(episode)]
    if objective.endswith(TOTAL):
        sizes = np.abs(np.concatenate(played)[:, 0])
        starts = np.array([abs(episode[0, 0]) for episode in played])
        rising = (np.diff(sizes) >= 0).all() and len(played) > 1 and (np.diff(starts) > 0).any()
        return InfoKey(name, True, bool(rising))
    if not objective.endswith(STEP) and name != REWARD and _looks_like_total(name, played):
        shown = ", ".join(f"{value:.4g}" for value in max(played, key=len)[-6:, 0])
        raise AnyprefError(
            f"{name!r} in `info` looks like a running total: it went {shown}. Which is it? In "
            f"--objectives write {name}{TOTAL} if it is the sum so far, or {name}{STEP} if it is "
            "each step's own amount."
        )
    return InfoKey(name)


def _looks_like_total(name: str, episodes: Sequence[np.ndarray]) -> bool:
    before = np.concatenate([episode[:-1, 0] for episode in episodes])
    after, reward = np.concatenate([episode[1:] for episode in episodes]).T
    change = after - before
    # Both readings agree on a key that is 0 until the last step.
    if np.count_nonzero(change) < 3 or not before.any():
        return False
    if (change >= 0).all() and (before >= 0).all():
        return True
    if (change <= 0).all() and (before <= 0).all():
        return True
    # A total of gains and losses rises and falls, as a speed does, so it needs other evidence.
    sums_reward = np.allclose(change, reward, 1e-3) or np.allclose(change, -reward, 1e-3)
    return sums_reward or bool(_TOTAL_NAME.search(name) and change.var() < after.var())
