"""Read a run folder as plain data, and write its report. None of the run's own code is run."""

import csv
import itertools
from pathlib import Path

import numpy as np

from anypref.agent.files import load_agent
from anypref.agent.model import Policy
from anypref.report.data import RunData, Sea
from anypref.report.run_page import run_page
from anypref.spec import Observation
from anypref.store.files import read_json, read_tensors, unreadable, write_text
from anypref.store.folder import RunFolder

EPISODES = 20_000  # at most about this many rows of episodes.csv are parsed, evenly spaced

# MO-Gymnasium's default map, moves and observations are those of our own.
SEAS = {
    "deep-sea-treasure": "deep-sea-treasure",
    "anypref/DeepSeaTreasure-v0": "deep-sea-treasure",
    "deep-sea-treasure-v0": "deep-sea-treasure",
    "deep-sea-treasure-image": "deep-sea-treasure-image",
    "anypref/DeepSeaTreasureImage-v0": "deep-sea-treasure-image",
}


def write_report(folder: RunFolder) -> None:
    """The page of a finished run or, for a folder of seeds, their comparison."""
    runs = folder.runs()
    if len(runs) == 1:
        write_text(folder.report, page_of(read_run(folder)))
        return
    from anypref.api.analyse import compare
    from anypref.report.comparison import comparison_page

    data = [read_run(run) for run in runs]
    write_text(folder.report, comparison_page(compare(data), data))


def read_run(folder: RunFolder) -> RunData:
    origin = folder.origin()
    folder.require_finished()
    metrics, agent = read_json(folder.metrics), load_agent(folder.path)
    stride = 1 + metrics["training"].get("episodes", 0) // EPISODES
    progress, progress_name = _read_progress(folder.progress)
    return RunData(
        path=str(folder.path),
        origin=origin,
        metrics=metrics,
        policies=agent.measured.front.at_gamma(agent.gamma),
        arrays=read_tensors(folder.evaluation)[0] if folder.evaluation.exists() else {},
        episodes=_read_numbers(folder.episodes, 3 + len(agent.objectives), stride)[:, 1:],
        progress=progress,
        progress_name=progress_name,
        behaviour=agent.measured.behaviour,
    )


def page_of(run: RunData) -> str:
    return run_page(run, _sea(run))


def _read_progress(path: Path) -> tuple[np.ndarray, str]:
    """Steps and utilities [n, 2], and the utility's name. Format 1 has no normalised one."""
    if not path.exists():
        return np.zeros((0, 2)), "normalised utility"
    try:
        with path.open(encoding="utf-8", newline="") as file:
            table = list(csv.DictReader(file))
            normalised = all(row.get("normalised_utility", "nan") != "nan" for row in table)
            column = "normalised_utility" if normalised else "expected_utility"
            rows = [(float(row["steps"]), float(row[column])) for row in table]
    except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
        raise unreadable(path, error) from error
    return np.reshape(rows, (-1, 2)), column.replace("_", " ")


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


def _sea(run: RunData) -> Sea | None:
    task = run.task
    if task["source"] not in SEAS or set(task["env_args"]) - {"treasures"}:
        return None
    from anypref.envs.catalog import BUILT_IN
    from anypref.envs.describe import describe_observations

    sea, agent = BUILT_IN[SEAS[task["source"]]].make(**task["env_args"]), load_agent(run.path)
    # The sea's own space, because an agent from a log lays its observations out as columns.
    space, actions = describe_observations(sea.observation_space), agent.spec.actions
    vectors, images, _ = space.flatten(sea.observations)
    cells = Observation(vectors, images, np.ones((len(vectors), actions.size), bool))
    cap = run.metrics["evaluation"]["episode_cap"]

    def route(policy: Policy) -> list[tuple[int, int]]:
        choices = agent.model.actions(cells, policy.condition[None, None])[:, 0]
        moves, states = actions.table()[choices], [0]
        # The task is deterministic, so a route that meets itself will only repeat.
        while not sea.terminal[states[-1]] and states[-1] not in states[:-1]:
            states.append(int(sea.successors[states[-1], moves[states[-1]]]))
        return [divmod(state, len(sea.gold)) for state in states[: cap + 1]]

    policies = map(run.policies.policy, range(len(run.policies)))
    return Sea(sea.rock, sea.gold, [route(policy) for policy in policies])
