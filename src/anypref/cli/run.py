"""anypref run"""

import os
from pathlib import Path
from typing import Any

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean, labelled, number, print_json, print_table
from anypref.errors import AnyprefError


def run(
    run: options.Run,
    /,
    *more: options.More,
    weights: options.SignedWeights = None,
    importance: options.SignedImportance = None,
    choice: Path | None = None,
    episodes: int = 1,
    seed: int = 0,
    selection: options.Selection = None,
    render: Path | None = None,
    env: options.Env = None,
    env_arg: options.EnvArgs = None,
    json: options.Json = False,
) -> None:
    """Play episodes under the weights or the choice that you give.

    Args:
        choice: A file from `anypref choose` or `anypref elicit`.
        episodes: How many to play.
        seed: The seed for the episodes.
        render: A GIF to write the first episode to.
    """
    from anypref.agent.choice import Choice
    from anypref.api import execute
    from anypref.api.runs import load
    from anypref.config.resolve import read_assignments

    if sum(map(bool, (weights, importance, choice))) != 1:
        names = ", ".join(load(run).objectives)
        raise AnyprefError(f"Give either --weights or --importance, for: {names}. Or a --choice.")
    if choice and more:
        raise AnyprefError(f"Did not expect {more[0]!r}.")
    words = [*(weights or importance or ()), *more]
    options.refuse_selection_with_choice(selection, choice)
    if render:  # or pygame looks for a screen and speakers, and complains when it finds none
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    with keep_stdout_clean():
        result = execute.run(
            run,
            Choice.load(choice) if choice else options.weights_from(words),
            importance=bool(importance),
            episodes=episodes,
            seed=seed,
            selection=selection,
            source=env,
            env_args=read_assignments(env_arg or (), "--env-arg"),
            render=render,
        )
    if json:
        print_json(result)
    else:
        _print(result)


def _print(result: dict[str, Any]) -> None:
    episodes, returns = result["episodes"], result["returns"]
    steps = sum(episode["length"] for episode in episodes)
    print(f"Episodes: {len(episodes):,}. Steps: {steps:,}. Selection: {result['selection']}.")
    columns = {"weight": result["weights"]} if result["weights"] else {}
    if result["gamma"] < 1:
        columns[f"return (γ {result['gamma']:g})"] = _cells(returns, result["returns_interval"])
    columns["total"] = _cells(result["undiscounted"], result["undiscounted_interval"])
    labels = {name: labelled(name, result["minimise"], result["units"]) for name in returns}
    rows = [[labels[name], *(column.get(name) for column in columns.values())] for name in returns]
    print_table(["Objective", *columns], rows, left=1)
    print("A total is an episode's plain, undiscounted sum.", end=" ")
    if len(episodes) == 1:
        print("Give --episodes N for means with intervals.")
    elif any(result["undiscounted_stderr"].values()) or any(result["stderr"].values()):
        print("Each mean has its 95% interval in brackets, unless all episodes gave the same.")
    else:
        print("All episodes gave the same.")
    if result["utility"] is not None:
        print(f"Utility: {number(result['utility'])}")
    if cut := result["capped_episodes"]:
        print(
            f"{cut:,} of {len(episodes):,} episodes did not end, and were cut at the cap of "
            f"{result['episode_cap']:,} steps. The numbers cover only those steps."
        )
    if film := result["render"]:
        stride = film["steps_per_frame"]
        print(f"Wrote {film['path']}" + f", with a frame every {stride} steps" * (stride > 1))


def _cells(means: dict[str, float], intervals: dict[str, list[float]] | None) -> dict[str, str]:
    def cell(name: str) -> str:
        low, high = intervals[name] if intervals else (0, 0)
        return number(means[name]) + f" [{number(low)}, {number(high)}]" * (low < high)

    return {name: cell(name) for name in means}
