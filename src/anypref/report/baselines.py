"""A run's baselines as results, in the user's signs."""

from typing import Any

import numpy as np

from anypref.evaluation import versus
from anypref.front.intervals import Estimate
from anypref.front.metrics import best_utility
from anypref.report.data import RunData

CONSTANTS = 4  # constant actions that are listed. The verdict on them counts all
BASES = {"returns": True, "totals": False}  # and whether each is discounted


def baselines(run: RunData) -> dict[str, dict[str, Any]]:
    """Rules first. Lists of policies are in the front's order."""
    playback, names, signs = run.playback, run.objectives, run.spec.signs
    if playback is None:
        return {}
    results = {}
    for index, name in enumerate(playback.names[: playback.rules + CONSTANTS]):
        episodes = playback.baselines[:, index]
        kind = "rule" if index < playback.rules else "constant"
        result: dict[str, Any] = {"kind": kind, "episodes": episodes.shape[1]}
        for basis, sums in zip(BASES, episodes, strict=True):
            for key, values in _estimates(basis, sums * signs).items():
                result[key] = values and dict(zip(names, values, strict=True))
        results[name] = result | (_paired(run, index) if kind == "rule" else {})
    return results


def _estimates(basis: str, episodes: np.ndarray) -> dict[str, Any]:
    """Means of [..., episodes, M] with their intervals, or None if any episode was cut short."""
    if np.isnan(episodes).any():
        return {basis: None, f"{basis}_intervals": None}
    estimate = Estimate.of(episodes)
    ends = np.stack(estimate.interval(), axis=-1) + 0.0
    return {basis: (estimate.mean + 0.0).tolist(), f"{basis}_intervals": ends.tolist()}


def _paired(run: RunData, index: int) -> dict[str, Any]:
    playback, table = run.playback, run.table
    assert playback is not None
    gains = {basis: versus.gains(playback, index, flag) for basis, flag in BASES.items()}
    differences: dict[str, Any] = {}
    for basis, gain in gains.items():
        differences |= _estimates(basis, gain * run.spec.signs)
    judged = "totals" if differences["totals"] else "returns"
    surely, on_average = versus.outright(gains[judged])
    leads = versus.leads(playback, table, index, versus.importances(len(run.objectives)))
    return {
        "differences": differences,
        "judged_on": judged,
        "beaten_by": np.flatnonzero(surely).tolist(),
        "beaten_on_average_by": np.flatnonzero(on_average & ~surely).tolist(),
        "weightings": leads.shares(),
        "wins": _wins(run, leads),
    }


def _wins(run: RunData, leads: versus.Leads) -> dict[str, Any] | None:
    """Where a baseline is surely better than the policy that the weights select."""
    won = leads.importance[leads.mean < -leads.margin]
    if not len(won):
        return None
    clearest = leads.importance[(leads.mean + leads.margin).argmin()]
    weights = clearest / versus.front_ranges(run.table)
    columns = {
        "importance": clearest,
        "weights": weights / weights.sum(),
        "least_importance": won.min(axis=0),
        "most_importance": won.max(axis=0),
    }
    return {key: dict(zip(run.objectives, x.tolist(), strict=True)) for key, x in columns.items()}


def baseline_fronts(run: RunData) -> dict[str, np.ndarray]:
    """Mean returns [N, M] to score as fronts: each rule's, and the constant actions' together."""
    if run.behaviour is not None:
        return {"logged behaviour": run.behaviour.returns}
    if run.playback is None or not run.playback.names:
        return {}
    means, rules = run.playback.baselines[0].mean(axis=1), run.playback.rules
    fronts = {name: means[[index]] for index, name in enumerate(run.playback.names[:rules])}
    return fronts | ({"constant actions": means[rules:]} if len(means) > rules else {})


def utility_lead(run: RunData, front: np.ndarray, weights: np.ndarray) -> float | None:
    """The run's expected utility less that of one of `baseline_fronts`, on the same episodes."""
    if run.playback is None or run.behaviour is not None:
        return None
    means = np.full_like(run.table.returns, np.nan)
    means[run.playback.rows] = run.playback.policies[0].mean(axis=1)
    leads = (weights * means[run.table.best(weights)]).sum(axis=1) - best_utility(front, weights)
    return float(np.nanmean(leads)) if np.isnan(leads).mean() < 0.1 else None
