"""anypref plan"""

import math
from typing import Annotated

from cyclopts import Parameter

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean, print_front, print_json


def plan(
    source: str,
    /,
    *,
    gamma: float | None = None,
    pareto: bool = False,
    derive: options.Derive = None,
    objectives: str | None = None,
    minimise: Annotated[str | None, Parameter(alias="--minimize")] = None,
    max_episode_steps: int | None = None,
    env_arg: options.EnvArgs = None,
    json: options.Json = False,
) -> None:
    """Compute the exact convex coverage set of a tabular task.

    Args:
        source: A built-in name, an .npz file of arrays, or file.py:Name for an anypref.Tabular.
        gamma: The discount. Unset: 0.99, or 1 with --derive.
        pareto: Give the whole Pareto front of a deterministic task, concave parts included.
        objectives: With --derive, the objectives to plan for, as A,B. By default, all.
        minimise: The derived objectives in which lower is better, as A,B.
        max_episode_steps: With --derive, the time limit. By default, the task's own.
    """
    from anypref.api.plan import plan
    from anypref.config.resolve import read_assignments

    with keep_stdout_clean():
        env_args = read_assignments(env_arg or (), "--env-arg")
        result = plan(
            source,
            gamma=gamma,
            env_args=env_args,
            pareto=pareto,
            derive=derive,
            objectives=objectives,
            minimise=minimise or (),
            max_episode_steps=max_episode_steps,
        )
    if json:
        print_json(
            {
                "objectives": result.objectives,
                "gamma": result.gamma,
                "label": "exact",
                "pareto": pareto,
                "front": result.returns,
                "weights": [None if math.isnan(w[0]) else w for w in result.weights.tolist()],
                "policies": None if derive else result.policies,
            }
        )
        return
    kind = "Pareto front" if pareto else "Front"
    print(
        f"{kind} (exact; returns discounted by γ {result.gamma:g}): {len(result.returns)} policies"
    )
    print_front(result.objectives, result.returns.tolist(), "--json gives all.")
