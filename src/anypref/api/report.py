"""Read a run folder as plain data, and write its report. None of the run's own code is run."""

import csv
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from anypref.agent.files import load_agent
from anypref.api.compare import Comparison
from anypref.api.sea import sea_of
from anypref.evaluation.playback import Playback
from anypref.front.dominance import non_dominated
from anypref.front.metrics import best_utility
from anypref.report.choices import saved_choices
from anypref.report.comparison_page import comparison_page
from anypref.report.data import Check, RunData
from anypref.report.run_page import run_page
from anypref.store.files import read_json, read_tensors, unreadable, write_text
from anypref.store.folder import RunFolder

EPISODES = 20_000  # at most about this many rows of episodes.csv are parsed, evenly spaced


def write_report(folder: RunFolder) -> None:
    """The page of a finished run or, for a folder of seeds, their comparison."""
    write_text(folder.report, page_of(Comparison([read_run(run) for run in folder.runs()])))


def page_of(comparison: Comparison) -> str:
    if comparison.alone:
        return run_page(comparison.runs[0], comparison.charts, sea_of(comparison.runs[0]))
    return comparison_page(comparison.result, [*comparison.entries.values()], comparison.charts)


def read_run(folder: RunFolder) -> RunData:
    origin = folder.origin()
    folder.require_finished()
    metrics, agent = read_json(folder.metrics), load_agent(folder.path)
    stride = 1 + metrics["training"].get("episodes", 0) // EPISODES
    episodes = _read_numbers(folder.episodes, 3 + len(agent.objectives), stride)
    table = agent.measured.policies.at_gamma(agent.gamma)
    return RunData(
        path=str(folder.path),
        origin=origin,
        metrics=metrics,
        spec=agent.spec,
        table=table,
        arrays=read_tensors(folder.evaluation)[0] if folder.evaluation.exists() else {},
        episodes=episodes[:, 1:] * [1, 1, *agent.spec.signs],
        checks=_read_checks(folder.checks, metrics),
        progress=_read_progress(folder.progress),
        playback=Playback.load(folder.playback, table),
        choices=saved_choices(agent, folder.path),
        behaviour=agent.measured.behaviour,
    )


def _read_checks(path: Path, metrics: dict[str, Any]) -> list[Check]:
    """Deep OLS has its iterations in place of checks."""
    if iterations := metrics.get("iterations"):
        found = np.array([row["returns"] for row in iterations])
        fronts = [found[:n][non_dominated(found[:n])] for n in range(1, len(found) + 1)]
        return [Check(row["steps"], np.nan, x) for row, x in zip(iterations, fronts, strict=True)]
    saved, checks = read_json(path) if path.exists() else {"checks": ()}, []
    try:
        for row in saved["checks"]:
            front, weights = np.array(row["front"], float), np.array(saved["own_weights"], float)
            loss = best_utility(front, weights) - (weights * row["own"]).sum(axis=1)
            spent = float(row["steps"]), float(row["seconds"])
            checks.append(Check(*spent, front, loss.mean(), int(row.get("episodes", 1))))
    except (KeyError, TypeError, ValueError) as error:
        raise unreadable(path, error) from error
    return checks


def _read_progress(path: Path) -> np.ndarray:
    """Steps and utilities [n, 2]."""
    if not path.exists():
        return np.zeros((0, 2))
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = [(row["steps"], row["expected_utility"]) for row in csv.DictReader(file)]
        return np.array(rows, float).reshape(-1, 2)
    except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
        raise unreadable(path, error) from error


def _read_numbers(path: Path, columns: int, stride: int = 1) -> np.ndarray:
    """Every `stride`-th row of a CSV file, or no rows if there is no file."""
    if not path.exists():
        return np.zeros((0, columns))
    try:
        with path.open(encoding="utf-8", newline="") as file:
            next(csv.reader(file), None)  # a quoted name can span lines
            rows = list(csv.reader(itertools.islice(file, 0, None, stride)))
        return np.array(rows, float).reshape(len(rows), columns)
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
