"""Measure a trained model, and write the agent and its results to the run folder."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.files import save_agent
from anypref.agent.model import Model
from anypref.config.schema import Settings
from anypref.derived import derivation_of
from anypref.envs.host import seeded_globals
from anypref.envs.task import Task
from anypref.errors import TooLargeError
from anypref.evaluation.assess import assess
from anypref.evaluation.budget import default_limit, unaffordable
from anypref.evaluation.measure import measure
from anypref.evaluation.recorder import Recorder
from anypref.evaluation.rollout import Player
from anypref.evaluation.showcase import Showcase
from anypref.evaluation.tails import training_totals
from anypref.evaluation.trials import Trials, draw_seeds
from anypref.front.metrics import max_ccs_error
from anypref.spec import Spec
from anypref.store.files import beside, write_csv, write_json, write_tensors
from anypref.store.folder import RunFolder
from anypref.training.checks import write_checks

# The steps for playback and for the constant-action baselines: a share on top of the default
# limit or, if the user gave a limit, a share of what measuring the front leaves of it.
ON_TOP, OF_THE_REST = 0.1, 0.35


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
    guidance: Mapping[str, Any] = {}  # more training metrics, such as a teacher's


def conclude(
    folder: RunFolder,
    learned: Learned,
    task: Task,
    settings: Settings,
    notes: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Measure on `task` and save. Returns the metrics, with `notes` among them."""
    model, seed, effort = learned.model, learned.seed, learned.effort
    with contextlib.closing(Recorder(task, settings)) as simulator, seeded_globals(seed):
        simulator.recorded = []
        trials = Trials(model, simulator, derivation_of(model.spec, task.functions))
        rng = np.random.default_rng([seed, 2])
        trials.tails.chance = learned.stochastic
        trials.tails.add_training(training_totals(folder, model.spec, trials.derivation))
        trials.until = settings.evaluation.steps or math.inf
        # The first episodes show how long one takes, which the default limit must allow for.
        first = trials.run(model.anchors[:1], draw_seeds(rng, 2))
        trained = effort.steps / effort.episodes if effort.episodes else 0
        length = max(trials.length, trained)
        usual = default_limit(effort.steps, length, compiled=task.pure is not None)
        limit = settings.evaluation.steps or usual
        if first.episodes[0] < 2:
            raise unaffordable(limit, max(trials.length, limit / 2))
        trials.until = limit
        measurement = measure(trials, first, settings.evaluation.episodes, rng, trained or math.inf)
        agent = Agent(model, measurement.selection, settings.gamma)
        table, length = agent.measured.policies, trials.length
        samples, seeds = simulator.recall(table)
        if settings.evaluation.steps:
            trials.allow((1 - OF_THE_REST) * trials.room)
        else:
            limit += int(ON_TOP * limit)
        # The agent is final by now, so the true front can have no part in it.
        own = model.spec.objectives == task.spec.objectives
        published = task.published_front(settings.gamma) if own else None
        reference = task.reference if own else None
        if settings.evaluation.reference:
            reference = tuple((model.spec.signs * settings.evaluation.reference).tolist())
        scores, arrays = assess(
            agent, trials, measurement.episodes, published, task.front_is_planned, reference
        )
        measured = simulator.steps
        until = limit if settings.evaluation.steps else min(limit, measured + ON_TOP * usual)
        batch, cap = simulator.batch, simulator.cap
        player = Player(batch, task.spec, settings.gamma, cap, trials.derivation, until)
        showcase = Showcase(player, model, table, length, task)
        showcase.after_measuring(samples, seeds)
    showcase.playback.save(folder.playback)
    scores["constants"] = showcase.constants
    scores["validation"] = measurement.validation
    scores["evaluation"] = {
        "steps": effort.evaluation_steps + simulator.steps,
        "measuring_steps": simulator.steps,
        "playback_steps": simulator.steps - measured,
        "step_limit": limit,
        "longest_episode": simulator.longest,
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
        metrics["iterations"] = _write_iterations(folder, agent.spec, learned.iterations, exact)
    write_checks(folder)
    write_front(folder, agent)
    write_tensors(folder.evaluation, arrays)
    write_json(folder.metrics, metrics)
    return metrics


def write_front(folder: RunFolder, agent: Agent) -> None:
    front, names = agent.front, agent.objectives
    columns = {"stderr": front.stderr, "weight": front.weights}
    last: dict[str, np.ndarray] = {}
    if front.intervals is not None:
        last |= {"low": front.intervals[..., 0], "high": front.intervals[..., 1]}
    if front.totals is not None and front.totals_differ:
        last["total"] = front.totals
        if (ends := front.totals_intervals) is not None:
            last |= {"total_low": ends[..., 0], "total_high": ends[..., 1]}
    if (gains := front.gains) is not None and gains.intervals is not None:
        last["gain"] = gains.returns
        last |= {"gain_low": gains.intervals[..., 0], "gain_high": gains.intervals[..., 1]}
    before, after = ([f"{kind}_{name}" for kind in x for name in names] for x in (columns, last))
    table = np.column_stack([front.returns, *columns.values(), *last.values()])
    rows = np.where(np.isnan(table), np.array(None), table).tolist()
    split = len(names) + len(before)
    episodes = agent.measured.front.episodes.tolist()
    write_csv(
        folder.front,
        [*names, *beside(names, *before, "episodes", "label", *after)],
        (
            [*row[:split], count, front.label, *row[split:]]
            for row, count in zip(rows, episodes, strict=True)
        ),
    )


def _write_iterations(
    folder: RunFolder,
    spec: Spec,
    iterations: Sequence[dict[str, Any]],
    exact: np.ndarray | None,
) -> list[dict[str, Any]]:
    """Deep OLS's history, with the true error after each iteration where that is known."""
    found, objectives = np.array([row["returns"] for row in iterations]), spec.objectives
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
        (
            [*(row[name] for name in columns), *row["weights"], *spec.named(returns).values()]
            for row, returns in zip(rows, found, strict=True)
        ),
    )
    return rows
