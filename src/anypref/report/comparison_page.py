"""The page that compares runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from anypref.report import comparison, wording
from anypref.report.data import Entry, RunData
from anypref.report.page import brief, objectives, render


def comparison_page(
    result: Mapping[str, Any], entries: Sequence[Sequence[Entry]], charts: list[dict[str, Any]]
) -> str:
    runs = [entry.run for group in entries for entry in group if entry.run]
    spec, exact = runs[0].spec, runs[0].arrays.get("exact")
    data = objectives(spec) | {
        "groups": [group | {"effort": wording.budget(group)} for group in result["groups"]],
        "definitions": [
            {"key": key, "heading": wording.headed(wording.Metric(**about)), **about}
            for key, about in result["definitions"].items()
        ],
        "exact": None if exact is None else brief(exact * spec.signs),
        "fronts": [[brief(entry.front * spec.signs) for entry in group] for group in entries],
        "baselines": points(result["baselines"], runs[0]),
        "levels": [*result["baseline_scores"].items()],
        "charts": charts,
        "errors": [[_errors(entry.run) for entry in group if entry.run] for group in entries],
    }
    return render(
        "comparison",
        data,
        comparison=result,
        method=comparison.method(result),
        summary=result["summary"],
        warnings=result["warnings"],
        scopes=wording.SCOPES,
        has_errors=any(_errors(run)[0] for run in runs),
    )


def points(baselines: Mapping[str, Any], run: RunData) -> list[dict[str, Any]]:
    """Each baseline's mean returns, in the user's signs."""
    found = [(name, one["kind"], [*one["returns"].values()]) for name, one in baselines.items()]
    if run.behaviour is not None:
        found.append(("logged behaviour", "logged", run.behaviour.returns[0] * run.spec.signs))
    return [{"name": name, "kind": kind, "means": means} for name, kind, means in found]


def _errors(run: RunData) -> list[list[float]]:
    """Deep OLS's iterations, and the true error after each."""
    rows = [row for row in run.metrics.get("iterations", ()) if row["max_ccs_error"] is not None]
    return [[row[key] for row in rows] for key in ("iteration", "max_ccs_error")]
