"""The page of one run."""

from typing import Any

import numpy as np

from anypref.front.metrics import best_utility
from anypref.front.scaling import ranges
from anypref.report import wording
from anypref.report.baselines import baselines
from anypref.report.data import RunData, Sea
from anypref.report.diagnosis import warnings
from anypref.report.embedding import tsne
from anypref.report.explorer import explorer, needs_env
from anypref.report.page import brief, objectives, render
from anypref.report.summary import summary

CLOUD = 1000  # the most evaluated returns that a chart shows
CURVE = 50  # points on a curve of training episodes


def run_page(run: RunData, charts: list[dict[str, Any]], sea: Sea | None = None) -> str:
    metrics, arrays, signs = run.metrics, run.arrays, run.spec.signs
    returns, exact = run.policies.returns, arrays.get("exact", arrays.get("published"))
    span, beside = returns if exact is None else np.concatenate([returns, exact]), baselines(run)
    data = objectives(run.spec) | explorer(run, beside)
    others = [np.array(one["returns"])[None, :, 0] * signs for one in data["baselines"]]
    placed = np.concatenate([run.table.returns, *others, span[len(returns) :]])
    data |= {
        "label": metrics["front"]["label"],
        "exact": None if exact is None else brief(exact * signs),
        "exact_name": "published" if "published" in arrays else "exact",
        "box": [span.min(axis=0), ranges(span)],  # the control frontier's origin and units
        "predicted": brief(arrays["predicted"][:CLOUD] * signs) if "predicted" in arrays else None,
        "map": _map(placed, span) if len(run.objectives) > 3 else None,
        "frontier": _frontier(run, span) if len(run.objectives) == 2 else None,
        "charts": charts,
        "first_chart": f"{metrics['selection']}.expected_utility",
        "curves": _curves(run.episodes, signs) if len(run.episodes) else None,
        "iterations": metrics.get("iterations"),
        "sea": sea and sea._asdict(),
        "tiles": _tiles(run),
        "metrics": wording.metric_table(metrics),
        "front_metrics": wording.front_table(metrics),
        "log": wording.log_table(metrics) if "log" in metrics else None,
    }
    auto = metrics["training"].get("auto")
    return render(
        "run",
        data,
        metrics=metrics,
        summary=summary(run, beside),
        choices=run.choices,
        figure=wording.figure,
        costs=wording.listed(run.spec.costs, 9),
        utility_note=wording.utility_note(run.spec.costs),
        scopes=wording.SCOPES,
        needs_env=needs_env(run),
        check_episodes=min((check.episodes for check in run.checks), default=0),
        effort=wording.effort(metrics),
        announcement=auto and wording.announcement(auto),
        warnings=warnings(run),
        versions=run.origin.versions,
    )


def _map(points: np.ndarray, span: np.ndarray) -> list[Any]:
    """Places for the policies, the baselines, and then the exact front."""
    scaled = (points - span.min(axis=0)) / ranges(span)
    # A policy that is on the exact front gets that vector's place.
    distinct, inverse = np.unique(scaled.clip(-1, 2).round(4), axis=0, return_inverse=True)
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


def _curves(episodes: np.ndarray, signs: np.ndarray) -> dict[str, Any]:
    """Each objective's mean, and its 10th and 90th percentiles, in blocks of episodes."""
    episodes = episodes * [1, 1, *signs]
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
        how = {"measured": "best of the front", "direct": "each weight's own policy"}
        note = f"{how.get(rule, rule)}, over {scores['weights']:,} weightings. Convex set"
        tiles.append(("Expected utility", scores["expected_utility"], note))
    if "regret" in scores:
        tiles.append(
            (
                "Mean regret",
                scores["regret"],
                "utility lost to the optimum, so lower is better. Convex set",
            )
        )
    if front.get("hypervolume") is not None:
        point = ", ".join(map(wording.figure, run.spec.signs * metrics["reference"]))
        name = "Hypervolume" if run.measured else f"{rule.capitalize()} hypervolume"
        tiles.append((name, front["hypervolume"], f"from ({point}). Whole Pareto front"))
    return tiles
