"""What a pilot of random play shows about a task, for choosing a learner and its defaults."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from anypref.spec import Spec

if TYPE_CHECKING:
    from anypref.envs.pilot import Pilot

NEW_SHARE = 0.5  # observations repeat if fewer of the pilot's steps than this are at a unique one


def count_states(pilot: "Pilot") -> tuple[float, float]:
    """The number of observations, by Chao's estimate, and the share of steps at unique ones."""
    seen = Counter(pilot.observations)
    often = Counter(seen.values())
    once, twice = often[1], often[2]
    return len(seen) + once * (once - 1) / (2 * (twice + 1)), once / pilot.steps


def deterministic(pilot: "Pilot") -> bool:
    """Whether each observation and action always had the same outcome."""
    causes = list(zip(pilot.observations, pilot.actions, strict=True))
    return len({*zip(causes, pilot.outcomes, strict=True)}) == len({*causes})


def sparse_objective(spec: Spec, pilot: "Pilot") -> str | None:
    """An objective that random play seldom moves, if that shows a goal that must be searched for.

    A rare mishap is no such sign. Most objectives being idle is, and so is one that pays the same
    at nearly every step of a task whose episodes seldom reach their end.
    """
    totals = pilot.totals
    steady = np.ptp(np.quantile(pilot.rewards, [0.01, 0.99], axis=0), axis=0) == 0
    idle = (np.ptp(totals, axis=0) == 0) | ((totals != 0).mean(axis=0) <= 1 / 3)
    searching = steady & (idle | (np.median(pilot.rewards, axis=0) != 0))
    if idle.mean() > 0.5 or (searching.any() and pilot.terminated.mean() <= 1 / 3):
        return repr(spec.objectives[int((idle.astype(int) + searching).argmax())])
    return None


def needs_search(spec: Spec, pilot: "Pilot") -> bool:
    """Whether its best outcomes must be searched for: rewards are sparse, or it is a maze."""
    maze = count_states(pilot)[1] < NEW_SHARE and deterministic(pilot)
    return maze or sparse_objective(spec, pilot) is not None
