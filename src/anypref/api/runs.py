"""Open what a run left: its agent and its results."""

from pathlib import Path
from typing import Any

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.choice import Choice
from anypref.agent.files import load_agent
from anypref.agent.selection import Rule
from anypref.front.table import Front
from anypref.store.files import read_json
from anypref.store.folder import RunFolder


def load(path: str | Path, selection: Rule | None = None) -> Agent:
    """The agent of a run folder. It needs no environment, and runs none of the run's code.

    Args:
        path: A run folder, or a copy of the `agent` folder in one.
        selection: "direct" or "measured". By default, the one that validated better.
    """
    agent = load_agent(path, selection)
    agent.choose_by_playing = _choose_by_playing
    return agent


def _choose_by_playing(*args: Any) -> Choice:
    from anypref.api.choose import choose_by_playing

    return choose_by_playing(*args)


def results(folder: RunFolder) -> dict[str, Any]:
    """A finished run's metrics, with its front under "front"."""
    folder.require_finished()
    metrics, front = read_json(folder.metrics), load_agent(folder.path).front
    return {
        "run": str(folder.path),
        **_table(front),
        "totals_differ": front.totals_differ,
        "weights": front.weights.tolist(),
        "label": front.label,
        "objectives": list(front.objectives),
        "minimise": list(front.costs),
        "units": dict(front.units),
        "behaviour": None if front.behaviour is None else _table(front.behaviour),
        "gains": None if front.gains is None else _table(front.gains),
        "metrics": metrics,
    }


def _table(front: Front) -> dict[str, Any]:
    return {
        "front": front.returns.tolist(),
        "stderr": front.stderr.tolist(),
        "intervals": _listed(front.intervals),
        "totals": _listed(front.totals),
        "totals_intervals": _listed(front.totals_intervals),
    }


def _listed(table: np.ndarray | None) -> list[Any] | None:
    """A row of totals is None where the policy's episodes were cut short."""
    return None if table is None else [None if np.isnan(x).any() else x.tolist() for x in table]
