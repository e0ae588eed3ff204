"""anypref plan"""

import math

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean, print_front, print_json


def plan(
    source: str,
    /,
    *,
    gamma: float = 0.99,
    pareto: bool = False,
    env_arg: options.EnvArgs = None,
    json: options.Json = False,
) -> None:
    """Compute the exact convex coverage set of a tabular task.

    Args:
        source: A built-in name, an .npz file of arrays, or file.py:Name for an anypref.Tabular.
        gamma: The discount.
        pareto: Give the whole Pareto front of a deterministic task, dents included.
    """
    from anypref.api.plan import plan
    from anypref.config.resolve import read_assignments

    with keep_stdout_clean():
        env_args = read_assignments(env_arg or (), "--env-arg")
        result = plan(source, gamma=gamma, env_args=env_args, pareto=pareto)
    if json:
        print_json(
            {
                "objectives": result.objectives,
                "gamma": result.gamma,
                "label": "exact",
                "pareto": pareto,
                "front": result.returns,
                "weights": [None if math.isnan(w[0]) else w for w in result.weights.tolist()],
                "policies": result.policies,
            }
        )
        return
    kind = "Pareto front" if pareto else "Front"
    print(f"{kind} (exact; returns discounted by γ {gamma:g}): {len(result.returns)} policies")
    print_front(result.objectives, result.returns.tolist(), "--json gives all, with policies.")
