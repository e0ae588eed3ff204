"""Score fronts by one yardstick, and follow the scores through training, over seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anypref.errors import TooLargeError
from anypref.front import metrics
from anypref.front.intervals import TAIL, student
from anypref.front.scaling import ranges
from anypref.report.data import Entry

POINTS = 40  # on a curve of several seeds
VOLUME_OBJECTIVES = 9  # with more, the hypervolume of every check takes seconds
NEVER_NEGATIVE = ("front.hypervolume", "front.igd", "front.sparsity")
KEYS = (
    "measured.expected_utility",
    "direct.expected_utility",
    "front.hypervolume",
    "front.igd",
    "front.max_utility_loss",
    "front.sparsity",
    "checks.normalised_utility",
    "checks.utility",
)


@dataclass(frozen=True)
class Yardstick:
    weights: np.ndarray  # [W, M]: all the evaluation weights
    shared: int  # how many of them every run has played
    reference: np.ndarray
    target: np.ndarray | None  # the front that IGD and utility loss are measured from

    def score(self, front: np.ndarray, volume: bool = True) -> dict[str, Any]:
        utility = metrics.expected_utility(front, self.weights[: self.shared])
        scores: dict[str, Any] = {"measured.expected_utility": utility}
        if volume:
            scores["front.hypervolume"] = hypervolume(front, self.reference)
        if self.target is not None:
            found = metrics.snapped(front, self.target)
            loss = metrics.max_utility_loss(found, self.target, self.weights)
            scores |= {"front.igd": metrics.igd(found, self.target), "front.max_utility_loss": loss}
        return scores | {"front.sparsity": metrics.sparsity(front)}


def hypervolume(front: np.ndarray, reference: Any) -> float | None:
    try:
        return metrics.hypervolume(front, reference)
    except TooLargeError:
        return None


def seed_curves(entries: Sequence[Entry], yardstick: Yardstick) -> list[dict[str, np.ndarray]]:
    """For each entry and score, a row [steps, seconds, value] for each check."""
    every = np.concatenate([x for e in entries for x in (e.front, *(c.front for c in e.checks))])
    low, spread = every.min(axis=0), ranges(every)
    curves = []
    for entry in entries:
        rows: dict[str, list[Any]] = {key: [] for key in KEYS}
        for check in entry.checks:
            scores = yardstick.score(check.front, len(low) <= VOLUME_OBJECTIVES)
            scores["direct.expected_utility"] = scores["measured.expected_utility"] - check.own_loss
            scaled = (check.front - low) / spread
            scores["checks.normalised_utility"] = metrics.expected_utility(
                scaled, yardstick.weights
            )
            for key, value in scores.items():
                if value is not None and not np.isnan(value):
                    rows[key].append([check.steps, check.seconds, value])
        if entry.run is not None and not entry.checks:
            rows["checks.utility"] = [[steps, np.nan, value] for steps, value in entry.run.progress]
        curves.append({key: np.array(found) for key, found in rows.items() if found})
    return curves


def band(seeds: Sequence[np.ndarray]) -> dict[str, Any] | None:
    """The mean of curves [n, 2] over the stretch that all cover, with Student's 95% interval."""
    seeds = [curve for curve in seeds if not np.isnan(curve).any()]
    if not seeds:
        return None
    first, last = max(curve[0, 0] for curve in seeds), min(curve[-1, 0] for curve in seeds)
    places = np.unique(np.concatenate([curve[:, 0] for curve in seeds]))
    x = places[(places >= first) & (places <= last)]
    if len(x) > POINTS:
        x = np.linspace(first, last, POINTS)
    elif not len(x):  # they share no stretch, so those that ended first keep their last value
        x = np.array([first])
    values = np.array([np.interp(x, *curve.T) for curve in seeds])
    return {"x": x, **over_seeds(values)}


def over_seeds(values: np.ndarray) -> dict[str, Any]:
    """From [seeds, ...]. One seed has no interval."""
    count, mean = len(values), values.mean(axis=0)
    if count == 1:
        return {"seeds": 1, "mean": mean, "low": None, "high": None}
    margin = student(np.array(count), TAIL) * values.std(axis=0, ddof=1) / np.sqrt(count)
    return {"seeds": count, "mean": mean, "low": mean - margin, "high": mean + margin}


def group_curves(
    groups: Sequence[Mapping[str, Any]], curves: Sequence[Sequence[Mapping[str, np.ndarray]]]
) -> dict[str, dict[str, list[dict[str, Any]]]]:
    """By score and axis, a line for each group that has one, with its final measurement."""
    charts: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for key in KEYS:
        for column, axis in enumerate(("steps", "seconds")):
            lines = []
            for index, (group, seeds) in enumerate(zip(groups, curves, strict=True)):
                line = band([own[key][:, [column, 2]] for own in seeds if key in own])
                if line and line["low"] is not None and key in NEVER_NEGATIVE:
                    line["low"] = line["low"].clip(0)
                final, spent = group["summary"].get(key), group["budget"].get(axis)
                # A budget includes the runs that this one continues. Its checks don't.
                if line and final and spent and group["label"] == "measured":
                    x = max(spent["mean"] - group["earlier"].get(axis, 0), line["x"][-1])
                    line["final"] = {"x": x, **over_seeds(np.array(final["seeds"]))}
                if line:
                    lines.append({"group": index, **line})
            if any(len(line["x"]) > 1 for line in lines):
                charts.setdefault(key, {})[axis] = lines
    return charts
