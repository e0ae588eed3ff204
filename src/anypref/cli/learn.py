"""anypref learn"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean
from anypref.cli.results import show
from anypref.errors import AnyprefError


def learn(
    source: str | None = None,
    /,
    *more: options.More,
    algorithm: options.Algorithm = None,
    preset: options.Preset = None,
    steps: int | None = None,
    episodes: int | None = None,
    minutes: float | None = None,
    from_run: Annotated[Path | None, Parameter(name="--from")] = None,
    seed: int | None = None,
    seeds: int | None = None,
    gamma: float | None = None,
    env_arg: options.EnvArgs = None,
    objectives: str | None = None,
    minimise: Annotated[str | None, Parameter(alias="--minimize")] = None,
    derive: options.Derive = None,
    pareto: bool = False,
    weights: options.SignedWeights = None,
    column: list[str] | None = None,
    teacher: options.Teacher = None,
    copies: int | None = None,
    device: Literal["auto", "cpu", "gpu"] | None = None,
    tensorboard: bool = False,
    config: options.Config = None,
    set: options.Set = None,
    out: Path | None = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn policies for all weights, and measure their front.

    Args:
        source: A built-in name, a Gymnasium id, file.py:Name, or a file of logged transitions.
        steps: The training budget in environment steps or, for a log, in updates.
        episodes: The training budget in episodes.
        minutes: The budget in time.
        from_run: A finished run or an agent to train further, into a new folder.
        seed: The random seed, or the first of several.
        seeds: How many seeds to train.
        gamma: The discount. Unset: 0.99, or 1 for your own task if it always ends at the same step.
        objectives: Names, as A,B. With a scalar reward, the keys of info that hold them. If
            it names a derived objective, the ones to learn.
        minimise: The objectives that are paid as positive costs, as A,B.
        pareto: Also learn the concave parts of a deterministic task's front, by Chebyshev targets.
        column: ROLE=NAMES for a log whose columns have other names, as in action=choice.
        copies: Copies of the environment to step together.
        device: Where to train.
        tensorboard: Write TensorBoard logs into the run folder.
        out: The run folder. By default, a new one under runs/.
    """
    from anypref.api.learn import learn
    from anypref.config.resolve import read_assignments

    if more and not weights:
        raise AnyprefError(f"learn takes one source, so {more[0]!r} is one word too many.")
    with keep_stdout_clean():
        agents = learn(
            source,
            out=out,
            config=config,
            set=read_assignments(set or (), "--set"),
            teacher=teacher,
            progress=not quiet,
            log=read_assignments(column or (), "--column"),
            algorithm=algorithm,
            preset=preset,
            steps=steps,
            episodes=episodes,
            minutes=minutes,
            from_run=from_run,
            seed=seed,
            seeds=seeds,
            gamma=gamma,
            env_args=read_assignments(env_arg or (), "--env-arg"),
            objectives=objectives,
            minimise=minimise,
            derive=derive,
            pareto=pareto or None,
            weights=options.weights_from([*weights, *more]) if weights else None,
            copies=copies,
            device=device,
            tensorboard=tensorboard or None,
        )
    show(agents[0].path.parent if isinstance(agents, list) else agents.path, json)
