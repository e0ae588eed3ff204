"""A sweep's table and pages, from whichever of its cells have finished."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from anypref.api.compare import Comparison
from anypref.api.report import read_run
from anypref.errors import AnyprefError
from anypref.report import comparison
from anypref.report.comparison_page import comparison_page
from anypref.report.data import RunData
from anypref.report.groups import task_of
from anypref.report.page import render
from anypref.report.wording import SWEEP_NOTE, sweep_table
from anypref.store.files import write_csv, write_text
from anypref.store.folder import RunFolder
from anypref.sweep.grid import Cell

CSV_HEADER = (
    "source",
    "settings",
    "seed",
    "status",
    "run",
    "metric",
    "value",
    "mean",
    "low",
    "high",
)


def summarise(
    name: str, cells: Sequence[Cell], out: Path, failures: Mapping[Path, str]
) -> dict[str, Any]:
    """Write table.csv and the reports. Gives a row for each group of seeds."""
    rows: dict[Path, dict[str, Any]] = {}
    tasks: dict[str, dict[Path, list[RunData]]] = {}
    for cell in cells:
        folder, error = RunFolder(out / cell.folder), failures.get(cell.folder)
        if folder.finished and not error:
            try:
                run = read_run(folder)
            except AnyprefError as damage:
                error = f"{damage} Delete {folder.path} to run it again."
            else:
                task = json.dumps(task_of(run), sort_keys=True)
                tasks.setdefault(task, {}).setdefault(cell.folder.parent, []).append(run)
        row = rows.setdefault(
            cell.folder.parent,
            {"source": cell.settings["source"], "settings": cell.label, "cells": [], "summary": {}},
        )
        status = "failed" if error else "finished" if folder.finished else "not run"
        row["cells"].append(
            {"seed": cell.seed, "status": status, "run": str(folder.path), "error": error}
        )
    verdicts = []
    for number, members in enumerate(tasks.values(), 1):
        page = f"comparison-{number}.html"
        groups = {rows[key]["settings"] or "defaults": runs for key, runs in members.items()}
        runs = [run for seeds in members.values() for run in seeds]
        if len(groups) < len(members):  # two spellings of one source
            groups = {f"{rows[k]['source']} {rows[k]['settings']}": v for k, v in members.items()}
        compared = Comparison(runs, groups)
        result, entries = compared.result, [*compared.entries.values()]
        write_text(out / page, comparison_page(result, entries, compared.charts))
        verdicts.append(
            {key: result[key] for key in ("source", "summary", "leader")} | {"page": page}
        )
        for (key, seeds), group in zip(members.items(), compared.groups, strict=True):
            costs = comparison.summarise([_costs(run) for run in seeds])
            rows[key] |= {
                "summary": group["summary"] | costs,
                "comparison": page,
                "label": group["label"],
            }
    table, report = list(rows.values()), out / "report.html"
    write_csv(out / "table.csv", CSV_HEADER, (line for row in table for line in _lines(row)))
    header, lines = sweep_table(table)
    shown = {"rows": table, "header": header, "lines": lines, "tasks": verdicts}
    write_text(report, render("sweep", None, sweep=name, note=SWEEP_NOTE, **shown))
    return {
        "rows": table,
        "tasks": verdicts,
        "table": str(out / "table.csv"),
        "report": str(report),
    }


def _costs(run: RunData) -> dict[str, float]:
    training, evaluation = run.metrics["training"], run.metrics["evaluation"]
    return {
        "training.seconds": training["seconds"],
        "training.steps": training["steps"],
        "evaluation.steps": evaluation["steps"],
    }


def _lines(row: Mapping[str, Any]) -> Iterator[list[Any]]:
    done = 0
    for cell in row["cells"]:
        start = [row["source"], row["settings"], cell["seed"], cell["status"], cell["run"]]
        if cell["status"] != "finished":
            yield [*start, *[None] * 5]
            continue
        for metric, scores in row["summary"].items():
            interval = scores["interval"] or (None, None)
            yield [*start, metric, scores["seeds"][done], scores["mean"], *interval]
        done += 1
