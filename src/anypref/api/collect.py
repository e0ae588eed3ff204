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
from anypref.evaluation.rollout import by_model, transitions
from anypref.evaluation.trials import draw_seeds
from anypref.front.weights import Weights, read_weights, sample_weights
from anypref.logs.explorer import Explorer
from anypref.logs.logged import Logged, join, require_room, row_bytes
from anypref.logs.write import require_writable, write_log
from anypref.spec import Observation, Transition

DEFAULT_STEPS = 10_000
NOISE = 0.1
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
    noise: float | None = None,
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
        noise: The standard deviation of the noise on an agent's continuous actions, as a share
            of half their range. By default, 0.1.
        progress: Show a progress bar on stderr.
    """
    if agent is None and (weights is not None or epsilon is not None):
        raise AnyprefError("Weights and epsilon steer an agent. Give one with --agent RUN.")
    if epsilon is not None and not 0 <= epsilon <= 1:
        raise AnyprefError(f"epsilon is a chance in [0, 1], but got {epsilon}.")
    if noise is not None and not 0 <= noise <= 1:
        raise AnyprefError(f"noise is a share of half the range, in [0, 1], but got {noise}.")
    if "://" in str(out):
        raise AnyprefError(f"{out} is a URL, and logs are written to local files.")
    given = {"steps": steps, "episodes": episodes, "env_args": env_args, "objectives": objectives}
    settings = resolve({"seed": seed}, {k: v for k, v in given.items() if v is not None})
    task = open_task(find(source), settings)
    player = load(agent) if isinstance(agent, str | Path) else agent
    if player is not None:
        own, task = task.spec.objectives, fitted(player, task)
        names = tuple(own[place] for place in task.order or range(len(own)))
        # The file has the environment's own names and signs, whatever the agent's log had.
        costs = tuple(name for name, sign in zip(names, task.signs or (), strict=False) if sign < 0)
        task.spec = task.spec.model_copy(update={"objectives": names, "costs": costs})
        if weights is not None and read_weights(weights, player.objectives).ndim > 1:
            raise AnyprefError("Give one weighting, or none for random ones.")
    path, spec = Path(out).expanduser(), task.spec
    require_writable(path, spec)
    if noise is not None and (player is None or not spec.actions.continuous):
        raise AnyprefError("Noise is for an agent with continuous actions. Leave it out.")
    explorer = Explorer(
        spec.actions, 1 if player is None else epsilon or 0, NOISE if noise is None else noise
    )
    episodes = settings.episodes
    steps = None if episodes else settings.steps or DEFAULT_STEPS
    size = row_bytes(spec.observations, spec.actions.size, 2 * len(spec.objectives))

    blocks, chances, rows, ended = [], [], 0, 0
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
        rng = np.random.default_rng([seed, 9])  # a stream that no measuring draws seeds from
        played = itertools.islice(_play(envs, rng, episodes, player, weights, explorer), steps)
        require_room(path, steps or episodes or 0, size, "Collect fewer.")
        while block := list(itertools.islice(played, _BLOCK)):
            blocks.append(join([transition for transition, _ in block]))
            chances.append(np.array([chance for _, chance in block]))
            rows += len(block)
            ended += int((blocks[-1].outcome.terminated | blocks[-1].outcome.truncated).sum())
            if episodes:
                expected = rows * episodes // (ended + 1)
                require_room(path, expected, size, "Collect fewer episodes.")
            bar.update(job, completed=ended if episodes else rows)
    steps_played = join(blocks)
    blocks.clear()
    _, reward, terminated, truncated = steps_played.outcome
    truncated[-1] |= not terminated[-1]
    starts = np.flatnonzero(np.append(True, (terminated | truncated)[:-1]))
    # Without exploring, a chance of 1 is true only if every episode has the same weights.
    known = explorer.explores or (weights is not None and not spec.actions.continuous)
    write_log(path, Logged(spec, steps_played, starts, 0, join(chances) if known else None))
    actions = steps_played.action
    if spec.actions.continuous:  # count the action's parts, and those that varied
        offered, taken = len(spec.actions.low), int(np.count_nonzero(np.ptp(actions, axis=0)))
    else:
        offered, taken = spec.actions.size, len(np.unique(actions))
    return {
        "file": str(path),
        "steps": rows,
        "episodes": len(starts),
        "terminated": int(terminated.sum()),
        "continuous": spec.actions.continuous,
        "actions": offered,
        "actions_taken": taken,
        "undiscounted": spec.named(reward.sum(axis=0) / len(starts)),
    }


def _play(
    envs: HostBatch,
    rng: np.random.Generator,
    episodes: int | None,
    agent: Agent | None,
    weights: Weights | None,
    explorer: Explorer,
) -> Iterator[tuple[Transition, float]]:
    """Each step, with its action's probability or density."""
    policy, chance = None, 1.0

    def explore(observation: Observation, *so_far: Any) -> np.ndarray:
        nonlocal chance
        intended = policy(observation, *so_far)[0] if policy else None
        action, chance = explorer.draw(rng, intended, observation.mask[0])
        return np.array([action])

    for _ in itertools.islice(itertools.count(), episodes):
        [seed] = draw_seeds(rng, 1)
        if agent is not None:
            # Drawn on scaled objectives, or the one with the largest units would always win.
            drawn = agent.from_importance(sample_weights(rng, len(agent.objectives)))
            condition = agent.select(drawn if weights is None else weights).condition
            policy = by_model(agent.model, condition[None])
        for transition in transitions(envs, explore, seed):
            yield transition, chance
