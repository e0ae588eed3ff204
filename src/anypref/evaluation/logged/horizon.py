"""How a log's episodes end, and what its rewards can add up to."""

from typing import NamedTuple

import numpy as np

from anypref.algorithms.holdout import FEWEST_EPISODES, places
from anypref.logs.logged import Logged

LONGER = 10  # without a time limit, an episode may last this many times the longest logged one


class Horizon(NamedTuple):
    limit: int  # the length at which most episodes stop, or 0 if there is none
    discounts: tuple[float, ...]  # for returns and then, if episodes end, for totals
    bounds: np.ndarray  # [len(discounts), 2, M]: the least and the most that an episode can earn


def horizon_of(log: Logged, gamma: float) -> Horizon:
    (episode, age), outcome = places(log), log.transitions.outcome
    last = np.flatnonzero(np.diff(episode, append=-1))
    lengths, ended = age[last] + 1, outcome.terminated[last]
    longest = int(lengths.max())
    timed = len(last) >= FEWEST_EPISODES and np.mean(lengths == longest) > 0.5
    final = outcome.terminated | (timed & (age == longest - 1))
    at_limit = np.count_nonzero(~ended & (lengths == longest))
    if timed or ended.mean() >= 0.5:
        cut_off = timed or at_limit > 1
        steps = np.arange(1.0, longest * (1 if cut_off else LONGER) + 1)
        steps = steps[-1:] if timed and (age[final] == longest - 1).all() else steps
        discounts: tuple[float, ...] = (gamma, 1.0)
    else:
        # The task goes on. Without a discount, it is taken to stop as often as the log does.
        steps = np.array([1.0, np.inf] if final.any() else [np.inf])
        discounts = (gamma if gamma < 1 else 1 - 1 / lengths.mean(),)
    bounds = [
        [sign * _most(sign * outcome.reward, final, steps, discount) for sign in (-1, 1)]
        for discount in discounts
    ]
    return Horizon(longest * timed, discounts, np.array(bounds))


def _most(rewards: np.ndarray, final: np.ndarray, steps: np.ndarray, discount: float) -> np.ndarray:
    """Over episodes of any of those lengths. A reward that only an ending pays comes once."""
    usual, ending = (rewards[rows if rows.any() else ~rows].max(axis=0) for rows in (~final, final))
    last = discount ** (steps - 1)
    before = steps - 1 if discount == 1 else (1 - last) / (1 - discount)
    return (before[:, None] * usual + last[:, None] * ending).max(axis=0)
