"""Measure a trained model, and write the agent and its results to the run folder."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.files import save_agent
from anypref.agent.model import Model
from anypref.config.schema import Settings
from anypref.envs.host import seeded_globals
from anypref.envs.task import Task
from anypref.errors import TooLargeError
from anypref.evaluation.assess import assess
from anypref.evaluation.measure import SCORING, measure
from anypref.evaluation.simulator import Simulator
from anypref.evaluation.trials import Trials
from anypref.front.metrics import max_ccs_error
from anypref.store.files import beside, write_csv, write_json, write_tensors
from anypref.store.folder import RunFolder


class Effort(NamedTuple):
    """What training took."""

    steps: int
    episodes: int
    seconds: float
    evaluation_steps: int  # of the checks on the way


class Learned(NamedTuple):
    model: Model
    seed: int
    effort: Effort
    stochastic: bool = False  # whether training showed that the task is
    iterations: Sequence[dict[str, Any]] = ()  # of Deep OLS
    guidance: Mapping[str, Any] = {}  # what a teacher adds to the training metrics


def conclude(
    folder: RunFolder,
    learned: Learned,
    task: Task,
    settings: Settings,
    notes: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Measure on `task` and save. Returns the metrics, with `notes` among them."""
    model, seed, effort, stochastic, *_ = learned
    # Steps of a compiled environment cost next to nothing.
    usual = max(20_000, 2 * effort.steps) if task.pure is None else max(100_000, 20 * effort.steps)
    budget = settings.evaluation.steps or usual
    with contextlib.closing(Simulator(task, settings)) as simulator, seeded_globals(seed):
        trials, rng = Trials(model, simulator), np.random.default_rng([seed, 2])
        measurement = measure(trials, budget, settings.evaluation.episodes, stochastic, rng)
        agent = Agent(model, measurement.selection, settings.gamma)
        # The agent is final by now, so the true front can have no part in it.
        exact = task.exact_front(settings.gamma)
        reference = settings.evaluation.reference or task.reference
        scores, arrays = assess(
            agent, trials, measurement.episodes, SCORING * budget, exact, reference
        )
    scores["validation"] = measurement.validation
    scores["evaluation"] = {
        "steps": effort.evaluation_steps + simulator.steps,
        "episodes_per_weight": measurement.episodes,
        "episode_cap": simulator.cap,
        "capped_episodes": int(simulator.capped),
    }
    return publish(
        folder, agent, learned, task.maker.name, settings, scores | (notes or {}), arrays
    )


def publish(
    folder: RunFolder,
    agent: Agent,
    learned: Learned,
    source: str,
    settings: Settings,
    scores: dict[str, Any],
    arrays: dict[str, np.ndarray],
) -> dict[str, Any]:
    """Write the agent and its results, the metrics last, and return those."""
    effort = learned.effort
    scores["front"]["label"] = agent.measured.label
    metrics = {
        "source": source,
        "algorithm": settings.algorithm,
        "seed": learned.seed,
        "gamma": settings.gamma,
        "objectives": agent.objectives,
        "selection": agent.selection,
        "training": {
            "steps": effort.steps,
            "episodes": effort.episodes,
            "seconds": effort.seconds,
            **learned.guidance,
        },
        **scores,
    }
    save_agent(agent, folder.agent)
    if learned.iterations:
        exact = arrays.get("exact")
        rows = _write_iterations(folder, agent.objectives, learned.iterations, exact)
        metrics["iterations"] = rows
    write_front(folder, agent)
    write_tensors(folder.evaluation, arrays)
    write_json(folder.metrics, metrics)
    return metrics


def write_front(folder: RunFolder, agent: Agent) -> None:
    front, names = agent.front, agent.objectives
    extra = [f"{kind}_{name}" for kind in ("stderr", "weight") for name in names]
    table = np.column_stack([front.returns, front.stderr, front.weights]).tolist()
    episodes = agent.measured.policies.episodes.tolist()
    write_csv(
        folder.front,
        [*names, *beside(names, *extra, "episodes", "label")],
        ([*row, count, front.label] for row, count in zip(table, episodes, strict=True)),
    )


def _write_iterations(
    folder: RunFolder,
    objectives: Sequence[str],
    iterations: Sequence[dict[str, Any]],
    exact: np.ndarray | None,
) -> list[dict[str, Any]]:
    """Deep OLS's history, with the true error after each iteration where that is known."""
    found = np.array([row["returns"] for row in iterations])
    rows = []
    for count, row in enumerate(iterations, 1):
        try:
            error = None if exact is None else float(max_ccs_error(found[:count], exact))
        except TooLargeError:
            error = None
        rows.append({**row, "iteration": count, "max_ccs_error": error})
    columns = ("iteration", "steps", "policies", "max_ccs_error", "bound")
    header = [*columns[:-1], "estimated_bound", *(f"weight_{name}" for name in objectives)]
    write_csv(
        folder.iterations,
        [*beside(objectives, *header), *objectives],
        ([*(row[name] for name in columns), *row["weights"], *row["returns"]] for row in rows),
    )
    return rows
