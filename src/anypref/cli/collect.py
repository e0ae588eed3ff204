"""anypref collect"""

from pathlib import Path

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean, print_json, print_table


def collect(
    source: str,
    /,
    *,
    out: str,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    env_arg: options.EnvArgs = None,
    objectives: str | None = None,
    agent: Path | None = None,
    weights: options.Weights = None,
    epsilon: float | None = None,
    noise: float | None = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Log random play, or an agent's, to a file that `learn` reads.

    Args:
        source: A built-in name, a Gymnasium id, or file.py:Name.
        out: A new .csv, .csv.gz, .tsv or .parquet file.
        steps: How many transitions to log. By default, 10,000.
        episodes: How many episodes to log, in place of steps.
        seed: The random seed.
        objectives: A,B: names for the reward's components or, with a scalar reward, keys of info.
        agent: A run folder whose agent plays, with new weights each episode unless you give them.
        epsilon: The chance that a random legal action replaces the agent's. By default, 0.
        noise: The deviation of the noise on an agent's continuous actions, as a share of half
            their range. By default, 0.1.
    """
    from anypref.api.collect import collect
    from anypref.config.resolve import read_assignments

    with keep_stdout_clean():
        result = collect(
            source,
            out=out,
            steps=steps,
            episodes=episodes,
            seed=seed,
            env_args=read_assignments(env_arg or (), "--env-arg"),
            objectives=objectives,
            agent=agent,
            weights=options.weights_from(weights) if weights else None,
            epsilon=epsilon,
            noise=noise,
            progress=not quiet,
        )
    if json:
        print_json(result)
        return
    print(f"Wrote {result['file']}.")
    taken = f" Actions taken: {result['actions_taken']:,} of {result['actions']:,}."
    print(
        f"Steps: {result['steps']:,}. Episodes: {result['episodes']:,}, of which "
        f"{result['terminated']:,} terminated.{taken * (not result['continuous'])}"
    )
    print_table(["Objective", "mean total"], result["undiscounted"].items(), left=1)
