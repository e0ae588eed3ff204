"""Exact planning from a source."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anypref.config.resolve import resolve
from anypref.errors import AnyprefError
from anypref.planning import solve
from anypref.planning.tabular import Tabular


def plan(
    source: str | Path | Tabular,
    *,
    gamma: float = 0.99,
    env_args: Mapping[str, Any] | None = None,
    pareto: bool = False,
) -> solve.Plan:
    """The exact convex coverage set and its policies.

    Args:
        source: A built-in tabular task, a `Tabular`, an .npz file of its arrays, or
            `file.py:Name` for a `Tabular` or a function that returns one.
        gamma: The discount.
        env_args: Keyword arguments for the built-in task or the function.
        pareto: Give the whole Pareto front of a deterministic task, dents included.
    """
    gamma = resolve({"gamma": gamma}).gamma
    if isinstance(source, Tabular):
        return solve.plan(source, gamma, pareto)
    if str(source).endswith(".npz"):
        return solve.plan(Tabular.load(source), gamma, pareto)
    from anypref.envs.source import find

    maker = find(source)
    made = maker.make(**env_args or {})
    if isinstance(made, Tabular):
        return solve.plan(made, gamma, pareto)
    env = getattr(made, "unwrapped", made)
    if not hasattr(env, "tabular"):
        raise AnyprefError(
            f"{maker.name} has no transition table to plan with. Give a built-in tabular task, or "
            "your own arrays as an .npz file or an anypref.Tabular. `anypref learn` needs none."
        )
    return solve.plan(env.tabular(), gamma, pareto)
