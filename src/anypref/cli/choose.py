"""anypref choose"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean, number, print_json, print_table
from anypref.errors import AnyprefError
from anypref.store.secrets import masked

if TYPE_CHECKING:
    from anypref.agent.choice import Choice

Bounds = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Out = Annotated[
    Path | None, Parameter(help="The file for the choice. By default, a new one in RUN/choices.")
]


def choose(
    run: options.Run,
    /,
    *,
    maximise: Annotated[str | None, Parameter(alias="--maximize")] = None,
    at_least: Bounds = None,
    at_most: Bounds = None,
    mix: bool = False,
    discounted: bool = False,
    env: options.Env = None,
    env_arg: options.EnvArgs = None,
    no_confirm: bool = False,
    episodes: int | None = None,
    seed: int = 0,
    out: Out = None,
    json: options.Json = False,
) -> None:
    """Maximise one objective under bounds on others.

    Args:
        maximise: The objective to get the most of. Costs are negative, so this lowers them.
        at_least: Lower bounds on an episode's expected totals, as NAME=NUMBER.
        at_most: Upper bounds, as NAME=NUMBER.
        mix: Allow a draw between policies for each episode, to meet the bounds exactly.
        discounted: Bound, maximise and report discounted returns in place of totals.
        no_confirm: Pick from the front alone, and open no environment.
        episodes: How many fresh episodes confirm a policy.
        seed: The seed for the search and the episodes.
    """
    from anypref.agent.choice import require_replaceable
    from anypref.api.runs import load
    from anypref.config.resolve import read_assignments

    agent = load(run)
    if maximise is None:
        raise AnyprefError(f"Give --maximise, with one of: {', '.join(agent.objectives)}.")
    if out:
        require_replaceable(out)
    with keep_stdout_clean():
        choice = agent.choose(
            maximise,
            at_least=_bounds(at_least or (), "--at-least"),
            at_most=_bounds(at_most or (), "--at-most"),
            mix=mix,
            discounted=discounted,
            env=env,
            env_args=read_assignments(env_arg or (), "--env-arg"),
            confirm=not no_confirm,
            episodes=episodes,
            seed=seed,
        )
    where = ["--env", env] if env else []
    where += [word for text in env_arg or () for word in ("--env-arg", masked(text))]
    present(choice, run, out, json, where)


def _bounds(words: Sequence[str], option: str) -> dict[str, Any]:
    items = [item for word in words for item in word.split(",") if item.strip()]
    pairs = [item.rpartition("=") for item in items]
    bounds = {name.strip(): value for name, _, value in pairs}
    if "" in bounds or len(bounds) < len(pairs):
        raise AnyprefError(f"{option} takes NAME=NUMBER, each name once: got {' '.join(words)!r}.")
    return bounds


def present(
    choice: "Choice", run: Path, out: Path | None, json: bool, where: Sequence[str] = ()
) -> None:
    """Save a choice, and print it with its command. `where` holds the environment's options."""
    from anypref.api.choose import keep

    if not json:  # first, so that a folder that can't be written to doesn't lose it
        _print_returns(choice)
    if out:
        choice.save(out)
    path = out or keep(choice, run)

    def command(*words: str) -> str:
        return shlex.join(["anypref", "run", _word(run), *words, *where])

    exact = command("--choice", _word(path))
    plain = choice.weights and command("--weights", ",".join(map(str, choice.weights.values())))
    if json:
        commands = {"file": str(path), "command": exact, "weights_command": plain}
        print_json(choice.to_dict() | commands)
        return
    print(f"\nRun it with:\n  {exact}")
    if plain:
        print(f"These weights select the same policy:\n  {plain}")


def _word(path: Path) -> str:
    """A path that no command takes for an option."""
    text = str(path.expanduser())
    return f"./{text}" if text.startswith("-") else text


def _print_returns(choice: "Choice") -> None:
    print(f"Choice ({choice.label}; {choice.meaning})")
    columns: dict[str, list[Any]] = {"expected": list(choice.returns.values())}
    if choice.label != "predicted":
        columns["95% interval"] = [" to ".join(map(number, x)) for x in choice.intervals.values()]
    for key, title in (("at_least", "at least"), ("at_most", "at most")):
        if bounds := choice.basis.get(key):
            columns[title] = [bounds.get(name) for name in choice.objectives]
    rows = zip(choice.objectives, *columns.values(), strict=True)
    print_table(["Objective", *columns], rows, left=1)
    if choice.mixed:
        print("\nEach episode draws one of these, so the bounds hold on average only:")
        means = choice.policies.estimate(choice.discounted).mean
        parts = zip(choice.shares.tolist(), means.tolist(), strict=True)
        print_table(["share", *choice.objectives], [[share, *row] for share, row in parts])
    if choice.confirmed:
        print(f"Confirmed on {int(choice.policies.episodes.sum()):,} fresh episodes.")
    else:
        print(f"Not confirmed on fresh episodes. {choice.note}")
