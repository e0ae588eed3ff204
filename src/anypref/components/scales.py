"""What each objective is divided by in training, so that all of them count alike."""

import numpy as np

from anypref.config.schema import Settings
from anypref.front.dominance import non_dominated

FRONT_ROWS = 256  # of a running front; more would not change its ranges
RECENT = 256  # episodes from which the good ones are picked


def given_scales(settings: Settings, objectives: int) -> np.ndarray | None:
    """None if they are to follow the data."""
    if settings.scales == "auto":
        return None
    return np.full(objectives, 1 if settings.scales == "none" else settings.scales, np.float32)


def thin_front(returns: np.ndarray) -> np.ndarray:
    """The non-dominated rows or, if they are many, those that set the ranges and the newest."""
    front = returns[non_dominated(returns)]
    keep = np.arange(len(front)) >= len(front) - FRONT_ROWS
    keep[[*front.argmax(axis=0), *front.argmin(axis=0)]] = True
    return front[keep]


def with_runners_up(front: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """`front`, and the least dominated quarter of the latest `returns`.

    Where chance has a part, one lucky episode can dominate all others and leave no range.
    """
    returns = returns[-RECENT:]
    dominated = (returns[:, None] <= returns).all(axis=2).sum(axis=1)
    best = np.argsort(dominated, kind="stable")[: len(returns) // 4]
    return np.concatenate([front, returns[best]])


def return_scales(front: np.ndarray, largest_reward: np.ndarray) -> np.ndarray:
    """Each objective's range over good episodes' returns.

    The floors keep scaled values near 1 when an objective is constant or far from zero. An
    objective that has only given zero rewards gets 0, which leaves it out of training.
    """
    floor = np.maximum(0.2 * np.abs(front).max(axis=0), 0.5 * largest_reward)
    return np.maximum(np.ptp(front, axis=0), floor)
