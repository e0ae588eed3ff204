"""Print a run's front and metrics, or a comparison of runs."""

import sys
from pathlib import Path
from typing import Any

from anypref.cli.output import number, print_front, print_json, print_table, printable, with_error
from anypref.report import wording


def show(path: Path, json: bool) -> None:
    from anypref.api.analyse import outcome
    from anypref.api.report import read_run
    from anypref.store.folder import RunFolder

    folder = RunFolder(path)
    report = str(folder.report) if folder.report.exists() else None
    print_results(outcome([read_run(run) for run in folder.runs()]) | {"report": report}, json)


def print_results(result: dict[str, Any], json: bool) -> None:
    if "report_error" in result:
        print(f"No report was written. {result['report_error']}", file=sys.stderr)
    if json:
        print_json(result)
        return
    (_print_comparison if "groups" in result else print_run)(result)
    for warning in result["warnings"]:
        where = f"{warning['run']}: " if "run" in warning else ""
        print("\n" + printable(f"Warning: {where}{warning['message']}"))
    if result["report"]:
        print("\n" + printable(f"Report: {result['report']}"))


def print_run(run: dict[str, Any]) -> None:
    metrics = run["metrics"]
    evaluation, front = metrics.get("evaluation", {}), metrics["front"]
    heading = f"{metrics['source']}, {metrics['algorithm']}, seed {metrics['seed']}: {run['run']}"
    if verdict := wording.verdict(metrics):
        print(verdict, end="\n\n")
    print(printable(heading))
    print(wording.effort(metrics))
    if "log" in metrics:
        print()
        print_table(*wording.log_table(metrics), left=1)
    _print_front(run)
    known = next((name for name in ("exact", "published") if name in metrics), None)
    beside = f" ({known}: {number(metrics[known]['hypervolume'])})" if known else ""
    if front.get("hypervolume") is not None:
        reference = ", ".join(map(number, metrics["reference"]))
        print(f"\nHypervolume from ({reference}): {number(front['hypervolume'])}{beside}")
    if "exact_found" in front:
        exact = metrics["exact"]
        print(
            f"Found {front['exact_found']} of the {exact['policies']} exact trade-offs"
            f"{' that weights can select' * exact.get('convex_only', False)}."
        )
    if known == "published":
        print("This agent beats the task's published front, which is therefore only a reference.")
    if front.get("max_ccs_error") is not None:
        print(f"Max CCS error: {number(front['max_ccs_error'])}")
    header, rows = wording.metric_table(metrics)
    if rows:
        print()
        print_table(header, rows, left=1)
    elif run["label"] not in ("estimated", "predicted"):
        print("No steps were left to score the selection rules. Raise evaluation.steps.")
    if metrics.get("direct", {}).get("adaptation_quality", 0) is None:
        print("Adaptation quality is undefined, because optimal utility crosses zero: use regret.")
    if evaluation.get("capped_episodes"):
        print(
            f"{evaluation['capped_episodes']:,} evaluation episodes had not ended at the cap of "
            f"{evaluation['episode_cap']:,} steps and were stopped there (evaluation.max_steps)."
        )
    for line in wording.advice(metrics, run["run"]):
        print("\n" + printable(line))


def _print_front(run: dict[str, Any]) -> None:
    """The discounted returns and, where they differ, the totals."""
    names, gamma = run["objectives"], run["metrics"]["gamma"]
    header, meaning = list(names), f"returns discounted by γ {gamma:g}"
    if run["totals_differ"]:
        header += [f"total {name}" for name in names]
        meaning += ", and an episode's totals"

    def cells(table: dict[str, Any]) -> list[list[str]]:
        rows = _cells(table["front"], table["intervals"], len(names))
        if not run["totals_differ"]:
            return rows
        totals = _cells(table["totals"], table["totals_intervals"], len(names))
        return [returns + total for returns, total in zip(rows, totals, strict=True)]

    print(f"\nFront ({run['label']}; {meaning})")
    print_front(header, rows := cells(run), "All are in front.csv.")
    if any("±" in cell for row in rows for cell in row):
        print("  ± is the wider side of the mean's 95% interval. front.csv has both ends.")
    if run.get("behaviour"):
        print("\nThe logged behaviour")
        print_table(header, cells(run["behaviour"]))
        print("\nEach policy's gain over it")
        print_front(header, cells(run["gains"]), "All are in front.csv.")


def _cells(means: list[Any], intervals: list[Any] | None, objectives: int) -> list[list[str]]:
    rows = []
    for index, row in enumerate(means):
        if row is None or intervals is None:
            rows.append([number(mean) for mean in row or [None] * objectives])
        else:
            pairs = zip(row, intervals[index], strict=True)
            rows.append([with_error(x, max(x - low, high - x)) for x, (low, high) in pairs])
    return rows


def _print_comparison(result: dict[str, Any]) -> None:
    reference = ", ".join(map(number, result["reference"]))
    print(printable(f"{result['source']}: {len(result['runs'])} runs"))
    print(f"Returns are {result['label']} and discounted by γ {result['gamma']:g}.")
    print(f"Scored on the same {result['weights']:,} weights, with hypervolume from ({reference}).")
    print("A score that names no selection rule uses each run's default.")
    for group in result["groups"]:
        rows = [
            [wording.title(name), row["mean"], _interval(row), *row["seeds"]]
            for name, row in group["summary"].items()
        ]
        seeds = [f"seed {seed}" for seed in group["seeds"]]
        print()
        print_table([group["name"], "mean", "95% interval", *seeds], rows, left=1)
        print(printable(f"  From {', '.join(group['runs'])}"))
    if any(len(group["seeds"]) < 5 for group in result["groups"]):
        print("\nWith under five seeds, bootstrap intervals are too narrow. One seed gives none.")


def _interval(row: dict[str, Any]) -> str | None:
    return row["interval"] and " to ".join(map(number, row["interval"]))
