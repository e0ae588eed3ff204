"""Which runs can be compared, which of them are seeds of one another, and their summary."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from anypref.config.resolve import flatten
from anypref.errors import AnyprefError
from anypref.front.intervals import bootstrap_interval
from anypref.report.data import RunData
from anypref.report.page import brief, render
from anypref.report.wording import title

# Settings that don't change what is learned.
INCIDENTAL = (
    "seed",
    "seeds",
    "device",
    "checkpoint_seconds",
    "tensorboard",
    "evaluation.reference",
)
CSV_HEADER = ("group", "metric", "seed", "run", "value", "mean", "low", "high", "label", "weights")


def require_one_task(runs: Sequence[RunData]) -> None:
    first = task_of(runs[0])
    for run in runs[1:]:
        for what, value in task_of(run).items():
            if value != first[what]:
                hint = "Compare runs of one task and one discount."
                if run.measured != runs[0].measured:
                    hint = "Measure the run from a log first: anypref analyse RUN --env SOURCE."
                raise AnyprefError(
                    f"The runs differ in their {what}: {runs[0].path} has {first[what]} and "
                    f"{run.path} has {value}. {hint}"
                )


def task_of(run: RunData) -> dict[str, Any]:
    task, metrics = run.task, run.metrics
    return {
        "source": task["source"] or metrics["source"],
        "environment arguments": task["env_args"],
        "objectives": run.objectives,
        "time limit": metrics.get("evaluation", {}).get("episode_cap"),
        "discount γ": metrics["gamma"],
        "kind of front": metrics["front"]["label"],
    }


def group(runs: Sequence[RunData]) -> dict[str, list[RunData]]:
    """Runs that differ by seed alone, under a name that says what sets them apart."""
    groups: list[tuple[dict[str, Any], list[RunData]]] = []
    for run in runs:
        recipe, seed = _recipe(run), run.metrics["seed"]
        for other, members in groups:
            # A seed that comes twice is no new evidence, and would narrow the interval.
            if other == recipe and all(member.metrics["seed"] != seed for member in members):
                members.append(run)
                break
        else:
            groups.append((recipe, [run]))
    named: dict[str, list[RunData]] = {}
    for recipe, members in groups:
        name = stem = _name(recipe, [other for other, _ in groups])
        count = 1
        while name in named:
            count += 1
            name = f"{stem} ({count})"
        named[name] = sorted(members, key=lambda member: member.metrics["seed"])
    return named


def _name(recipe: dict[str, Any], others: list[dict[str, Any]]) -> str:
    """The algorithm, and no more settings than it takes to tell its groups apart."""
    words = [recipe["algorithm"]]
    rivals = [other for other in others if other["algorithm"] == recipe["algorithm"]]
    for key, value in recipe.items():
        alike = [other for other in rivals if other.get(key) == value]
        if len(alike) < len(rivals) and value is not None:
            words.append(f"{key}={_text(value)}")
        rivals = alike
    return " ".join(words)


def _recipe(run: RunData) -> dict[str, Any]:
    origin = run.origin
    settings = flatten(origin.settings.model_dump(mode="json", exclude={"env_args"}))
    # A measured run can have learned elsewhere: from a log, or on another environment.
    learned = {"source": origin.source or origin.name, "env_args": origin.settings.env_args or None}
    return learned | {key: value for key, value in settings.items() if key not in INCIDENTAL}


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.rpartition("/")[2]
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def summarise(scores: Sequence[Mapping[str, float | None]]) -> dict[str, dict[str, Any]]:
    """Each metric in every seed, their mean and, given several, its 95% bootstrap interval."""
    summary = {}
    for name in scores[0]:
        values: list[Any] = [score.get(name) for score in scores]
        if None not in values:
            mean, *interval = bootstrap_interval(values)
            several = len(values) > 1
            summary[name] = {
                "seeds": values,
                "mean": mean,
                "interval": interval if several else None,
            }
    return summary


def csv_rows(comparison: Mapping[str, Any]) -> Iterator[list[Any]]:
    """A row for each run and metric, with its group's mean and interval."""
    common = comparison["label"], comparison["weights"]
    for one in comparison["groups"]:
        for name, row in one["summary"].items():
            for seed, path, value in zip(one["seeds"], one["runs"], row["seeds"], strict=True):
                interval = row["interval"] or (None, None)
                yield [one["name"], name, seed, path, value, row["mean"], *interval, *common]


def comparison_page(comparison: Mapping[str, Any], runs: Sequence[RunData]) -> str:
    by_path = {run.path: run for run in runs}
    groups = [[by_path[path] for path in one["runs"]] for one in comparison["groups"]]
    exact = runs[0].arrays.get("exact")
    names = dict.fromkeys(name for one in comparison["groups"] for name in one["summary"])
    # Curves of different kinds can't share an axis, so the normalised ones go first.
    curve = max((run.progress_name for run in runs if len(run.progress)), default="")
    data = {
        "objectives": comparison["objectives"],
        "groups": comparison["groups"],
        "titles": [(name, title(name)) for name in names],
        "exact": None if exact is None else brief(exact),
        "fronts": [[brief(run.policies.returns) for run in one] for one in groups],
        "progress": [
            [brief(run.progress.T) for run in one if run.progress_name == curve] for one in groups
        ],
        "progress_name": curve,
        "errors": [[_errors(run) for run in one] for one in groups],
    }
    return render(
        "comparison",
        data,
        comparison=comparison,
        reference=", ".join(f"{value:.5g}" for value in comparison["reference"]),
        warnings=comparison["warnings"],
        has_progress=any(len(run.progress) for run in runs),
        has_errors=any(_errors(run)[0] for run in runs),
    )


def _errors(run: RunData) -> list[list[float]]:
    """Deep OLS's iterations, and the true error after each."""
    rows = [row for row in run.metrics.get("iterations", ()) if row["max_ccs_error"] is not None]
    return [[row[key] for row in rows] for key in ("iteration", "max_ccs_error")]
