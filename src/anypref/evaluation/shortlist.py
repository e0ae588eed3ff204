"""Thin many noisy policies to a few that differ by more than chance."""

from dataclasses import replace

import numpy as np

from anypref.agent.selection import Policies
from anypref.front.dominance import non_dominated
from anypref.front.scaling import FLOAT32_ROUNDING, ranges
from anypref.front.weights import spread_weights

WEIGHTS = 64
RESOLUTION = 0.002  # predictions nearer than this share of each range count as one policy
GAPS = 0.25  # how much a gap in the front counts beside a loss of utility


def undominated(policies: Policies) -> Policies:
    """Those that no other beats in returns, and those that no other beats in totals."""
    if not len(policies):
        return policies
    rows = non_dominated(policies.returns)
    if policies.totals is not None and len(ended := np.flatnonzero(policies.played_out)):
        rows = np.union1d(rows, ended[non_dominated(policies.totals[ended])])
    return policies[rows]


def shortlist(policies: Policies, count: int, episodes: int) -> Policies:
    """At most `count` policies that differ by more than the noise of `episodes` each.

    The best in each objective come first. Each next one adds most to the utility over spread
    weights, and to how near the list comes to every other policy, which keeps concave parts.
    """
    policies = undominated(policies)
    points, deviation = _points(policies)
    objectives = policies.returns.shape[1]
    utility = spread_weights(WEIGHTS, objectives) @ points[:, :objectives].T
    targets = points[:: 1 + len(points) // 256]
    nearness = np.array([(points - target).min(axis=1).clip(max=0) for target in targets])
    benefit = np.concatenate([utility / len(utility), GAPS * nearness / len(nearness)])
    noise = 2 * deviation / np.sqrt(episodes) + FLOAT32_ROUNDING
    leaders = (points[:, :objectives] + 1e-3 * points.mean(axis=1, keepdims=True)).argmax(axis=0)
    chosen: list[int] = []
    reached, open_ = benefit.min(axis=1), np.ones(len(points), bool)
    while open_.any() and len(chosen) < count:
        gains = (benefit - reached[:, None]).clip(0).sum(axis=0)
        first = leaders[open_[leaders] & (count > objectives)]
        chosen.append(row := int(first[0] if len(first) else np.where(open_, gains, -1).argmax()))
        reached = np.maximum(reached, benefit[:, row])
        open_ &= (points - points[row] > np.maximum(noise, noise[row])).any(axis=1)
    return policies[np.sort(chosen)]


def close_calls(policies: Policies, episodes: int) -> np.ndarray:
    """The rows that `episodes` each would leave within four standard errors of another."""
    points, deviation = _points(policies)
    noise = 4 * deviation / np.sqrt(episodes)
    near = [
        (point - points <= own).all(axis=1).sum() for point, own in zip(points, noise, strict=True)
    ]
    return np.flatnonzero(np.array(near) > 1)


def _points(policies: Policies) -> tuple[np.ndarray, np.ndarray]:
    """Returns and totals side by side in units of their ranges, and one episode's deviation."""
    both = policies.estimate(discounted=True), policies.estimate(discounted=False)
    means = np.concatenate([each.mean for each in both], axis=1)
    errors = np.concatenate([each.stderr for each in both], axis=1)
    spread = ranges(means)
    return (means - means.min(axis=0)) / spread, errors * np.sqrt(both[0].episodes) / spread


def thinned_predictions(policies: Policies, count: int) -> Policies:
    """At most `count` of the policies that a model predicts to differ, in order."""
    cells = np.round(policies.returns / ranges(policies.returns) / RESOLUTION)
    policies = undominated(policies[np.unique(cells, axis=0, return_index=True)[1]])
    if len(policies) <= count:
        return policies
    single = replace(policies.at_gamma(1), episodes=policies.episodes + 1)
    kept = shortlist(single, count, 1).condition
    return policies[(policies.condition[:, None] == kept).all(axis=2).any(axis=1)]
