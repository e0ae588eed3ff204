"""Exact planning from a source."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from anypref.config.resolve import resolve
from anypref.derived import Definitions
from anypref.errors import AnyprefError
from anypref.planning import solve
from anypref.planning.derived import plan_derived
from anypref.planning.tabular import Tabular


def plan(
    source: str | Path | Tabular,
    *,
    gamma: float | None = None,
    env_args: Mapping[str, Any] | None = None,
    pareto: bool = False,
    derive: Definitions | None = None,
    objectives: str | Sequence[str] | None = None,
    minimise: str | Sequence[str] = (),
    max_episode_steps: int | None = None,
) -> Any:
    """The exact convex coverage set and its policies.

    Args:
        source: A built-in tabular task, a `Tabular`, an .npz file of its arrays, or
            `file.py:Name` for a `Tabular` or a function that returns one.
        gamma: The discount. Unset: 0.99, or 1 with `derive`.
        env_args: Keyword arguments for the built-in task or the function.
        pareto: Give the whole Pareto front of a deterministic task, concave parts included.
        derive: More objectives by name, each an expression or a function of an episode's totals.
        objectives: With `derive`, the objectives to plan for. By default, all.
        minimise: The derived objectives in which lower is better.
        max_episode_steps: With `derive`, the time limit. By default, the task's own.
    """
    given = {"objectives": objectives, "minimise": minimise, "max_episode_steps": max_episode_steps}
    settings = resolve(given, {} if gamma is None else {"gamma": gamma})
    task, limit = _tabular(source, env_args or {})
    if not derive:
        if unused := [name for name, value in given.items() if value]:
            raise AnyprefError(f"`plan` takes {unused[0]} only with a derived objective.")
        return solve.plan(task, settings.gamma, pareto)
    if pareto or gamma not in (None, 1):
        raise AnyprefError("A derived objective is planned at γ 1, for the convex coverage set.")
    limit = settings.max_episode_steps or limit
    return plan_derived(task, derive, settings.objectives, settings.minimise, limit)


def _tabular(
    source: str | Path | Tabular, env_args: Mapping[str, Any]
) -> tuple[Tabular, int | None]:
    """The task, and its time limit if it has one."""
    if isinstance(source, Tabular) or str(source).endswith(".npz"):
        if env_args:
            raise AnyprefError("A task that is given as arrays takes no environment arguments.")
        return source if isinstance(source, Tabular) else Tabular.load(source), None
    from anypref.envs.source import find
    from anypref.envs.wrappers import time_limit

    maker = find(source)
    made = maker.make(**env_args)
    if isinstance(made, Tabular):
        return made, None
    env = getattr(made, "unwrapped", made)
    if not hasattr(env, "tabular"):
        raise AnyprefError(
            f"{maker.name} has no transition table to plan with. Give a built-in tabular task, or "
            "your own arrays as an .npz file or an anypref.Tabular. `anypref learn` needs none."
        )
    return env.tabular(), time_limit(made) or getattr(env, "max_episode_steps", None)
