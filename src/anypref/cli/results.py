"""Print a run's front and metrics, or a comparison of runs."""

import sys
from pathlib import Path
from typing import Any

from anypref.cli.output import number, print_front, print_json, print_table, printable, with_error
from anypref.report import wording

MEANINGS = {"totals": "an episode's totals", "returns": "returns"}


def show(path: Path, json: bool) -> None:
    from anypref.api.analyse import outcome
    from anypref.api.compare import Comparison
    from anypref.api.report import read_run
    from anypref.store.folder import RunFolder

    folder = RunFolder(path)
    report = str(folder.report) if folder.report.exists() else None
    comparison = Comparison([read_run(run) for run in folder.runs()])
    print_results(outcome(comparison) | {"report": report}, json)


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
    if files := result.get("files"):
        print("\n" + printable(f"Wrote {wording.listed(files, 4)}"))
    if result["report"]:
        print("\n" + printable(f"Report: {result['report']}"))


def print_run(run: dict[str, Any]) -> None:
    metrics = run["metrics"]
    evaluation, front = metrics.get("evaluation", {}), metrics["front"]

    def say(topic: str, before: str = "", after: str = "") -> None:
        for sentence in run["summary"]:
            if sentence["topic"] == topic:
                print(before + printable(sentence["text"]) + after)

    say("compared", after="\n")
    heading = f"{metrics['source']}, {metrics['algorithm']}, seed {metrics['seed']}: {run['run']}"
    print(printable(heading))
    print(wording.effort(metrics))
    if "training_gamma" in metrics:
        print(f"It learned at γ {metrics['training_gamma']:g}, and was measured again for this.")
    if "log" in metrics:
        print()
        print_table(*wording.log_table(metrics), left=1)
    _print_front(run)
    _print_baselines(run)
    for name, rule in run["baselines"].items():
        if rule["kind"] == "rule":
            _print_differences(run, name, rule)
    print()
    print_table(*wording.front_table(metrics), left=2)
    known = next((name for name in ("exact", "published") if name in metrics), None)
    beside = f" The {known} front's is {number(metrics[known]['hypervolume'])}." if known else ""
    if front.get("hypervolume") is not None:
        print(f"Hypervolume is from ({', '.join(map(number, run['reference']))}).{beside}")
    say("optimum")
    header, rows = wording.metric_table(metrics)
    if rows:
        print()
        print_table(header, rows, left=1)
        if run["minimise"]:
            print(printable(wording.utility_note(run["minimise"])))
    elif run["label"] not in ("estimated", "predicted"):
        print("No steps were left to score the selection rules. Raise evaluation.steps.")
    if metrics.get("direct", {}).get("adaptation_quality", 0) is None:
        print("Adaptation quality is undefined, because optimal utility crosses zero: use regret.")
    if evaluation.get("capped_episodes"):
        print(
            f"{evaluation['capped_episodes']:,} evaluation episodes had not ended at the cap of "
            f"{evaluation['episode_cap']:,} steps and were stopped there (evaluation.max_steps)."
        )
    for choice in run["choices"]:
        means = ", ".join(f"{name} {number(x)}" for name, x in choice.get("returns", {}).items())
        text = choice.get("error") or f"{choice['goal']}: {means}. {choice['state']}"
        print("\n" + printable(f"{choice['file']}: {text}"))
    if auto := metrics["training"].get("auto"):
        print("\n" + printable(wording.announcement(auto)))
    say("training", before="\n")


def _labels(run: dict[str, Any]) -> list[str]:
    """The objectives with their units. `_directions` says the rest."""
    return [wording.labelled(name, (), run["units"]) for name in run["objectives"]]


def _directions(run: dict[str, Any]) -> str:
    costs = run["minimise"]
    return f"; lower is better for {wording.listed(costs, 32)}" if costs else ""


def _print_baselines(run: dict[str, Any]) -> None:
    if not (baselines := run["baselines"]):
        return
    basis = "totals" if all(one["totals"] for one in baselines.values()) else "returns"
    if all(one["totals"] == one["returns"] for one in baselines.values()):
        basis = "returns"
    means, ends = (
        [[*one[key].values()] for one in baselines.values()]
        for key in (basis, f"{basis}_intervals")
    )
    episodes = wording.counted(next(iter(baselines.values()))["episodes"], "episode")
    print(
        "\n" + printable(f"Baselines ({MEANINGS[basis]}, measured on {episodes}{_directions(run)})")
    )
    rows = zip(baselines, _cells(means, ends, 0), strict=True)
    print_table(["", *_labels(run)], [[name, *row] for name, row in rows], left=1)


def _print_differences(run: dict[str, Any], name: str, rule: dict[str, Any]) -> None:
    basis, differences = rule["judged_on"], rule["differences"]
    verdicts = dict.fromkeys(rule["beaten_on_average_by"], "on average")
    verdicts |= dict.fromkeys(rule["beaten_by"], "yes")
    cells = _cells(differences[basis], differences[f"{basis}_intervals"], 0)
    rows = [[row + 1, *cell, verdicts.get(row, "")] for row, cell in enumerate(cells)]
    meaning = f"{MEANINGS[basis]}, paired by episode{_directions(run)}"
    print("\n" + printable(f"Each policy less {name} ({meaning})"))
    print_front(["policy", *_labels(run), "beats it outright"], rows, "All are in --json.")


def _print_front(run: dict[str, Any]) -> None:
    """The discounted returns and, where they differ, the totals."""
    names, gamma = run["objectives"], run["metrics"]["gamma"]
    header, meaning = _labels(run), f"returns discounted by γ {gamma:g}"
    if run["totals_differ"]:
        header += [f"total {name}" for name in names]
        meaning += ", and an episode's totals"

    def cells(table: dict[str, Any]) -> list[list[str]]:
        rows = _cells(table["front"], table["intervals"], len(names))
        if not run["totals_differ"]:
            return rows
        totals = _cells(table["totals"], table["totals_intervals"], len(names))
        return [returns + total for returns, total in zip(rows, totals, strict=True)]

    print("\n" + printable(f"Front ({run['label']}; {meaning}{_directions(run)})"))
    print_front(header, rows := cells(run), "All are in front.csv.")
    if any("±" in cell for row in rows for cell in row):
        print("  ± is the wider side of the mean's 95% interval. front.csv has both ends.")
    if run.get("behaviour"):
        print("\nThe logged behaviour")
        print_table(header, cells(run["behaviour"]))
        print("\nEach policy less the logged behaviour")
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
    from anypref.report.comparison import method

    print(printable(" ".join(sentence["text"] for sentence in result["summary"])), end="\n\n")
    print(printable(f"{result['source']}: {wording.counted(len(result['runs']), 'run')}"))
    print(printable(method(result)))
    print("A score that names no selection rule uses each run's default.")
    about = {key: wording.Metric(**one) for key, one in result["definitions"].items()}
    for group in result["groups"]:
        rows = [
            [wording.headed(about[key]), about[key].scores, x["mean"], _interval(x), *x["seeds"]]
            for key, x in group["summary"].items()
        ]
        seeds = [f"seed {seed}" for seed in group["seeds"]]
        print("\n" + printable(f"{group['name']} ({group['label']}; {wording.budget(group)})"))
        print_table(["", "scores the", "mean", "95% interval", *seeds], rows, left=2)
        print(printable(f"  From {', '.join(dict.fromkeys(group['runs']))}"))
    if any(len(group["seeds"]) < 5 for group in result["groups"]):
        print("\nWith under five seeds, bootstrap intervals are too narrow. One seed gives none.")
    _print_baselines(result)
    if levels := result["baseline_scores"]:
        keys = [key for key in ("default.expected_utility", "front.hypervolume") if key in about]
        rows = [[name, *(scores[key] for key in keys)] for name, scores in levels.items()]
        print()
        print_table(["", *(about[key].title for key in keys)], rows, left=1)


def _interval(row: dict[str, Any]) -> str | None:
    return row["interval"] and " to ".join(map(number, row["interval"]))
