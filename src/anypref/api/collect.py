"""Play an environment, and write the transitions to a file that `learn` reads."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress

from anypref.agent.agent import Agent
from anypref.api.fitting import fitted
from anypref.api.runs import load
from anypref.config.resolve import resolve
from anypref.envs.host import HostBatch, seeded_globals
from anypref.envs.source import Source, find
from anypref.envs.task import EPISODE_CAP, open_task
from anypref.errors import AnyprefError
from anypref.evaluation.trials import draw_seeds
from anypref.front.weights import Weights, read_weights, sample_weights
from anypref.logs.logged import Logged, join, require_room, row_bytes
from anypref.logs.write import require_writable, write_log
from anypref.spec import Transition

DEFAULT_STEPS = 10_000
_BLOCK = 1000  # steps that are joined at a time, as single ones take far more memory


def collect(
    source: Source,
    *,
    out: str | Path,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    objectives: Sequence[str] | str | None = None,
    agent: Agent | str | Path | None = None,
    weights: Weights | None = None,
    epsilon: float | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Log random legal play, or an agent's, and return a summary as JSON-ready data.

    Args:
        source: The environment, as for `learn`.
        out: A new .csv, .csv.gz, .tsv or .parquet file.
        steps: How many transitions to log. By default, 10,000.
        episodes: How many episodes to log, in place of steps.
        seed: The random seed.
        env_args: Keyword arguments for the environment.
        objectives: Names for the reward's components or, with a scalar reward, keys of `info`.
        agent: An agent, or its run folder.
        weights: The agent's weights. By default, new random ones for each episode.
        epsilon: The chance that a random legal action replaces the agent's. By default, 0.
        progress: Show a progress bar on stderr.
    """
    if agent is None and (weights is not None or epsilon is not None):
        raise AnyprefError("Weights and epsilon steer an agent. Give one with --agent RUN.")
    if epsilon is not None and not 0 <= epsilon <= 1:
        raise AnyprefError(f"epsilon is a chance in [0, 1], but got {epsilon}.")
    if "://" in str(out):
        raise AnyprefError(f"{out} is a URL, and logs are written to local files.")
    given = {"steps": steps, "episodes": episodes, "env_args": env_args, "objectives": objectives}
    settings = resolve({"seed": seed}, {k: v for k, v in given.items() if v is not None})
    task = open_task(find(source), settings)
    player = load(agent) if isinstance(agent, str | Path) else agent
    if player is not None:
        own, task = task.spec.objectives, fitted(player, task)
        names = tuple(own[place] for place in task.order or range(len(own)))
        task.spec = task.spec.model_copy(update={"objectives": names})
        if weights is not None and read_weights(weights, player.objectives).ndim > 1:
            raise AnyprefError("Give one weighting, or none for random ones.")
    path, spec = Path(out).expanduser(), task.spec
    require_writable(path, spec)
    episodes = settings.episodes
    steps = None if episodes else settings.steps or DEFAULT_STEPS
    size = row_bytes(spec.observations, spec.actions.size, 2 * len(spec.objectives))

    blocks, rows, ended = [], 0, 0
    console = Console(stderr=True)
    with (
        contextlib.closing(task.host_batch(1, task.limit or EPISODE_CAP, "collection")) as envs,
        seeded_globals(seed),
        Progress(
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not (progress and console.is_terminal),
        ) as bar,
    ):
        job = bar.add_task("collecting", total=steps or episodes)
        rng = np.random.default_rng([seed, 4])
        played = itertools.islice(_play(envs, rng, episodes, player, weights, epsilon or 0), steps)
        require_room(path, steps or episodes or 0, size, "Collect fewer.")
        while block := list(itertools.islice(played, _BLOCK)):
            blocks.append(join(block))
            rows += len(block)
            ended += int((blocks[-1].outcome.terminated | blocks[-1].outcome.truncated).sum())
            if episodes:
                expected = rows * episodes // (ended + 1)
                require_room(path, expected, size, "Collect fewer episodes.")
            bar.update(job, completed=ended if episodes else rows)
    transitions = join(blocks)
    blocks.clear()
    _, reward, terminated, truncated = transitions.outcome
    truncated[-1] |= not terminated[-1]
    starts = np.flatnonzero(np.append(True, (terminated | truncated)[:-1]))
    write_log(path, Logged(spec, transitions, starts, 0))
    totals = (reward.sum(axis=0) / len(starts)).tolist()
    return {
        "file": str(path),
        "steps": rows,
        "episodes": len(starts),
        "terminated": int(terminated.sum()),
        "actions": spec.actions.size,
        "actions_taken": len(np.unique(transitions.action)),
        "undiscounted": dict(zip(spec.objectives, totals, strict=True)),
    }


def _play(
    envs: HostBatch,
    rng: np.random.Generator,
    episodes: int | None,
    agent: Agent | None,
    weights: Weights | None,
    epsilon: float,
) -> Iterator[Transition]:
    lane = np.zeros(1, int)
    for _ in itertools.islice(itertools.count(), episodes):
        observation, ended = envs.reset(draw_seeds(rng, 1)), False
        if agent is not None:
            # Drawn on scaled objectives, or the one with the largest units would always win.
            drawn = agent.from_importance(sample_weights(rng, len(agent.objectives)))
            policy = agent.select(drawn if weights is None else weights)
        while not ended:
            if agent is None or rng.random() < epsilon:
                legal = np.flatnonzero(observation.mask[0])
                action = legal[[rng.integers(len(legal))]]
            else:
                action = agent.model.actions(observation, policy.condition[None, None])[0]
            outcome = envs.step(action, lane)
            yield Transition(observation, action, outcome)
            observation, ended = outcome.observation, outcome.terminated[0] or outcome.truncated[0]
