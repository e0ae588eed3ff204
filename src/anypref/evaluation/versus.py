"""How policies compare with baselines, from episodes that both played and that picked neither."""

from typing import Any, NamedTuple

import numpy as np

from anypref.agent.selection import Policies
from anypref.evaluation.playback import Playback
from anypref.front.intervals import TAIL, Estimate, student
from anypref.front.scaling import FLOAT32_ROUNDING, magnitudes, ranges
from anypref.front.weights import sample_weights

WEIGHTS = 1000


class Leads(NamedTuple):
    """At each of some weightings, how far its policy is ahead, in shares of the front's ranges."""

    importance: np.ndarray  # [W, M]
    mean: np.ndarray  # [W]
    margin: np.ndarray  # [W]: of the 95% interval

    def shares(self) -> dict[str, float]:
        """Of the weightings at which the policy is surely better, and surely worse."""
        signs = {"better": 1, "worse": -1}
        return {name: float((s * self.mean > self.margin).mean()) for name, s in signs.items()}


def importances(objectives: int) -> np.ndarray:
    """Weights on objectives that are scaled to their ranges, corners first."""
    drawn = sample_weights(np.random.default_rng(1), WEIGHTS - objectives, objectives)
    return np.concatenate([np.eye(objectives), drawn])


def front_ranges(table: Policies) -> np.ndarray:
    """What `Agent.from_importance` divides by."""
    return ranges(table.returns if table.on_front is None else table.returns[table.on_front])


def leads(playback: Playback, table: Policies, baseline: int, importance: np.ndarray) -> Leads:
    """At those of the weightings whose policy was played. The table picks it, as in `act`."""
    weights = importance / front_ranges(table)
    place = np.full(len(table), -1)
    place[playback.rows] = np.arange(len(playback.rows))
    picked = place[table.best(weights)]
    weights, importance, picked = (x[picked >= 0] for x in (weights, importance, picked))
    utility = np.einsum("wm,wsm->ws", weights, gains(playback, baseline, True)[picked])
    estimate = Estimate.of(utility[..., None])
    margin = estimate.stderr[:, 0]
    if margin.any():
        margin = margin * student(estimate.episodes[:, 0], TAIL)
    return Leads(importance, estimate.mean[:, 0], margin)


def gains(playback: Playback, baseline: int, discounted: bool) -> np.ndarray:
    """What each policy that was played earns beyond a baseline in each episode: [R, seeds, M]."""
    theirs = playback.baselines[int(not discounted), baseline]
    gain = playback.policies[int(not discounted)] - theirs
    return gain * (np.abs(gain) > FLOAT32_ROUNDING * magnitudes(np.nan_to_num(theirs)))


def outright(gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which policies [R] are no worse in any objective and better in one: surely, and on average.

    The risk is shared among the policies, because the best of many would win by luck.
    """
    estimate = Estimate.of(gain)
    ends = estimate.interval(TAIL / len(gain))[0], estimate.mean
    surely, on_average = ((end >= 0).all(axis=1) & (end > 0).any(axis=1) for end in ends)
    return np.asarray(surely), np.asarray(on_average)


def against_constants(playback: Playback, table: Policies) -> dict[str, Any]:
    """A policy is better where it beats every constant action, and worse where one beats it."""
    importance = importances(table.returns.shape[1])
    constants = range(playback.rules, len(playback.names))
    each = [leads(playback, table, baseline, importance) for baseline in constants]
    if not each or not len(each[0].mean):
        return {}
    mean, margin = np.array([one[1:] for one in each]).swapaxes(0, 1)
    return {
        "weights": mean.shape[1],
        "episodes": playback.baselines.shape[2],
        "better": float((mean > margin).all(axis=0).mean()),
        "ahead": float((mean > 0).all(axis=0).mean()),
        "worse": float((mean < -margin).any(axis=0).mean()),
    }
