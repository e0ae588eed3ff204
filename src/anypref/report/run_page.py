"""The page of one run."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from anypref.front.metrics import best_utility, ranges
from anypref.report import wording
from anypref.report.data import RunData, Sea
from anypref.report.diagnosis import warnings
from anypref.report.embedding import tsne
from anypref.report.page import brief, render

CLOUD = 1000  # the most evaluated returns that a chart shows
CURVE = 50  # points on a learning curve


def run_page(run: RunData, sea: Sea | None = None) -> str:
    metrics, policies, arrays = run.metrics, run.policies, run.arrays
    spread, exact = ranges(policies.returns), arrays.get("exact", arrays.get("published"))
    span = policies.returns if exact is None else np.concatenate([policies.returns, exact])
    data = {
        "objectives": run.objectives,
        "label": metrics["front"]["label"],
        "returns": policies.returns,  # every digit, so that the page selects as the agent does
        "merits": None if policies.bias is None else policies.merits,
        "behaviour": _behaviour(run),
        "ranges": spread,
        "intervals": brief(policies.estimate(discounted=True).margins().transpose(1, 2, 0)),
        "totals": _totals(run),
        "episodes": policies.episodes,
        "exact": None if exact is None else brief(exact),
        "exact_name": "published" if "published" in arrays else "exact",
        "box": [span.min(axis=0), ranges(span)],  # the control frontier's origin and units
        "predicted": brief(arrays["predicted"][:CLOUD]) if "predicted" in arrays else None,
        "command": _command(run),
        "map": _map(policies.returns, exact) if len(run.objectives) > 3 else None,
        "frontier": _frontier(run, span) if len(run.objectives) == 2 else None,
        "progress": brief(run.progress.T) if len(run.progress) else None,
        "progress_name": run.progress_name,
        "curves": _curves(run.episodes) if len(run.episodes) else None,
        "iterations": metrics.get("iterations"),
        "sea": sea and sea._asdict(),
        "tiles": _tiles(run),
        "metrics": wording.metric_table(metrics),
        "log": wording.log_table(metrics) if "log" in metrics else None,
    }
    return render(
        "run",
        data,
        metrics=metrics,
        measured=run.measured,
        verdict=wording.verdict(metrics),
        noisy=policies.stderr.any(),
        needs_env=_needs_env(run),
        effort=" ".join(
            [wording.effort(metrics), *wording.advice(metrics, str(Path(run.path).absolute()))]
        ),
        warnings=warnings(run),
        versions=run.origin.versions,
    )


def _totals(run: RunData) -> list[Any] | None:
    """Each policy's totals with their margins [M, 3], if they differ from its returns."""
    policies = run.policies
    if policies.totals is None or np.allclose(policies.totals, policies.returns, 1e-6, 0):
        return None
    table = np.dstack([policies.totals, *policies.estimate(discounted=False).margins()])
    rows = zip(brief(table), policies.played_out, strict=True)
    return [row if whole else None for row, whole in rows]


def _behaviour(run: RunData) -> dict[str, Any] | None:
    """The logged behaviour's returns with their margins [M, 3], and each policy's gains."""
    if run.behaviour is None:
        return None
    own, gains = run.behaviour.estimate(discounted=True), run.policies.gains(run.behaviour, True)
    returns, gained = (brief(np.dstack([each.mean, *each.margins()])) for each in (own, gains))
    return {"returns": returns[0], "gains": gained}


def _needs_env(run: RunData) -> bool:
    return run.task["source"] is None or not run.measured


def _command(run: RunData) -> list[str]:
    """What stands before the weights, and after them."""
    after = " --selection measured" * (run.metrics["selection"] != "measured")
    after += " --env SOURCE" * _needs_env(run)
    return [f"anypref run {shlex.quote(str(Path(run.path).absolute()))} --weights ", after]


def _map(returns: np.ndarray, exact: np.ndarray | None) -> list[Any]:
    """Places for the front, and then for the exact one."""
    points = returns if exact is None else np.concatenate([returns, exact])
    scaled = (points - points.min(axis=0)) / ranges(points)
    # A policy that is on the exact front gets that vector's place.
    distinct, inverse = np.unique(scaled.round(4), axis=0, return_inverse=True)
    return brief(tsne(distinct)[inverse])


def _frontier(run: RunData, span: np.ndarray) -> dict[str, Any] | None:
    """With two objectives, the evaluated weights cover the whole control frontier.

    Weights and utilities are on objectives scaled from 0 to 1 over `span`, so that both count.
    """
    if not run.scored:
        return None
    prefix = "balanced_" if "balanced_direct" in run.arrays else ""
    arrays = {
        name.removeprefix(prefix): x for name, x in run.arrays.items() if name.startswith(prefix)
    }
    weights = arrays["weights"][: min(CLOUD, len(arrays["direct"]))]
    utilities = {
        f"achieved, {rule}": (weights * arrays[rule][: len(weights)]).sum(axis=1)
        for rule in ("measured", "direct")
    }
    for name, title in (("exact", "optimal"), ("published", "published")):
        if name in run.arrays:
            utilities[title] = best_utility(run.arrays[name], weights)
    if "predicted_utility" in arrays:
        utilities["predicted"] = arrays["predicted_utility"][: len(weights)]
    origin, unit = weights @ span.min(axis=0), weights @ ranges(span)
    importance = weights * ranges(span) / unit[:, None]
    order = np.argsort(importance[:, 0])
    scaled = {name: brief(((x - origin) / unit)[order]) for name, x in utilities.items()}
    return {"weights": brief(importance[order]), "utilities": scaled}


def _curves(episodes: np.ndarray) -> dict[str, Any]:
    """Each objective's mean, and its 10th and 90th percentiles, in blocks of episodes."""
    blocks = np.array_split(episodes, min(CURVE, 1 + len(episodes) // 10))
    low, high = np.stack([np.quantile(block[:, 2:], [0.1, 0.9], axis=0) for block in blocks], 2)
    mean = np.stack([block.mean(axis=0) for block in blocks], axis=1)
    return {
        "steps": brief(mean[0]),
        "mean": brief(mean[2:]),
        "low": brief(low),
        "high": brief(high),
    }


def _tiles(run: RunData) -> list[tuple[str, Any, str]]:
    """The headline figures: a title, a value and a note for each."""
    metrics, front = run.metrics, run.metrics["front"]
    rule = metrics["selection"] if run.measured else front["label"]
    scores = metrics.get(rule, {})
    tiles = [("Trade-offs", front["policies"], f"{front['label']} policies")]
    if "exact_found" in front:
        found = f"{front['exact_found']:,} of {metrics['exact']['policies']:,}"
        convex = " that weights can select" * metrics["exact"].get("convex_only", False)
        tiles.append(("Exact front", found, f"trade-offs{convex} found"))
    if "published" in metrics:
        note = "a reference, not exact: this agent beats it"
        tiles.append(("Published front", metrics["published"]["policies"], note))
    if "expected_utility" in scores:
        note = f"over {scores['weights']:,} weightings" if run.measured else rule
        tiles.append(("Expected utility", scores["expected_utility"], note))
    if "regret" in scores:
        tiles.append(("Mean regret", scores["regret"], "utility lost to the optimum"))
    if front.get("hypervolume") is not None:
        point = ", ".join(f"{value:.4g}" for value in metrics["reference"])
        name = "Hypervolume" if run.measured else f"{rule.capitalize()} hypervolume"
        tiles.append((name, front["hypervolume"], f"from ({point})"))
    return tiles
