"""Choose a trade-off with the environment at hand, and keep the choice."""

import contextlib
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from anypref.agent.agent import Agent
from anypref.agent.choice import Choice
from anypref.agent.choosing import choose_from_table, make_choice
from anypref.errors import AnyprefError
from anypref.front.goal import Goal
from anypref.store.files import write_json
from anypref.store.folder import RunFolder

if TYPE_CHECKING:
    from anypref.envs.source import Source

STEPS, COMPILED_STEPS = 100_000, 1_000_000


def choose_by_playing(
    agent: Agent,
    goal: Goal,
    env: "Source | None",
    env_args: Mapping[str, Any] | None,
    episodes: int | None,
    seed: int,
) -> Choice:
    """Search and confirm in `env` or the run's own task. Without either, the table decides."""
    from anypref.api.tasks import environment

    try:
        task, settings = environment(agent, env, env_args)
    except AnyprefError as error:
        if env is not None or env_args:
            raise
        return choose_from_table(agent, goal, str(error))
    from anypref.components.threads import one_blas_thread
    from anypref.envs.host import seeded_globals
    from anypref.evaluation.boundary import search
    from anypref.evaluation.simulator import Simulator
    from anypref.evaluation.tails import training_totals
    from anypref.evaluation.trials import Trials

    simulator = Simulator(task, settings)
    budget = STEPS if task.pure is None else COMPILED_STEPS
    # Streams of their own, so that no episode repeats one that measured the front.
    rng = np.random.default_rng([seed, 4])
    with contextlib.closing(simulator), one_blas_thread(), seeded_globals(int(rng.integers(2**31))):
        trials = Trials(agent.model, simulator)
        known, own = agent.measured.policies, env is None and not env_args
        if agent.path is not None:
            trials.tails.add_training(training_totals(RunFolder(agent.path), len(agent.objectives)))
        trials.tails.add_stored(known)
        trials.tails.chance |= bool(known.stderr.any())
        policies, shares = search(trials, known, goal, budget, episodes, rng, same_task=own)
    return make_choice(agent, policies, shares, goal.to_dict(), goal.discounted)


def keep(choice: Choice, run: Path) -> Path:
    """Save it in the run's choices/ under a new name, claimed at once so that no one else does."""
    folder = RunFolder(run).inside("choices")
    paths = (folder / f"choice-{count}.json" for count in itertools.count(1))
    path = next(paths)
    try:
        path.parent.mkdir(exist_ok=True)
        while not _claim(path):
            path = next(paths)
    except OSError as error:
        raise AnyprefError(f"Cannot write {path}: {error.strerror}. Give --out FILE.") from error
    try:
        write_json(path, choice.to_dict())
    except AnyprefError:
        path.unlink()
        raise
    return path


def _claim(path: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
