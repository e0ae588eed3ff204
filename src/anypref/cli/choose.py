"""anypref choose"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from anypref.cli import options
from anypref.cli.output import (
    keep_stdout_clean,
    labelled,
    number,
    print_json,
    print_table,
    printable,
)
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
    minimise: Annotated[str | None, Parameter(alias="--minimize")] = None,
    at_least: Bounds = None,
    at_most: Bounds = None,
    derive: options.Derive = None,
    mix: bool = False,
    discounted: bool = False,
    train: bool = False,
    steps: int | None = None,
    minutes: float | None = None,
    env: options.Env = None,
    env_arg: options.EnvArgs = None,
    no_confirm: bool = False,
    episodes: int | None = None,
    seed: int = 0,
    out: Out = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Maximise or minimise one objective under bounds on others.

    Args:
        maximise: An objective, cvar(NAME, SHARE), or an expression of expected totals.
        minimise: The same, for a cost that is positive.
        at_least: Lower bounds on expected totals, as NAME=NUMBER or cvar(NAME, SHARE)=NUMBER.
        at_most: Upper bounds, as NAME=NUMBER.
        mix: Allow a draw between policies for each episode, to meet the bounds exactly.
        discounted: Bound, maximise and report discounted returns in place of totals.
        train: Train a policy towards the goal, which the choice then carries.
        steps: The budget of that training.
        minutes: Its budget in time.
        no_confirm: Pick from the front alone, and open no environment.
        episodes: How many fresh episodes confirm a policy.
        seed: The seed for training, the search and the episodes.
    """
    from anypref.agent.choice import require_replaceable
    from anypref.api.runs import load
    from anypref.config.resolve import read_assignments
    from anypref.store.folder import RunFolder

    agent = load(run)
    if out:
        require_replaceable(out)
    with keep_stdout_clean():
        choice = agent.choose(
            maximise,
            minimise=minimise,
            derive=derive,
            train=train,
            steps=steps,
            minutes=minutes,
            progress=not quiet,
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
    if choice.advice:
        words = ["--maximise", maximise] if maximise else ["--minimise", minimise or ""]
        for option, given in (
            ("--at-least", at_least),
            ("--at-most", at_most),
            ("--derive", derive),
        ):
            words += [word for text in given or () for word in (option, text)]
        again = RunFolder(run).command("choose", *words, *["--mix"] * mix, *where, "--train")
        offer = "" if train else f"\n  {again}"
        print(f"\n{printable(choice.advice)}{offer}", file=sys.stderr if json else sys.stdout)


def _bounds(words: Sequence[str], option: str) -> dict[str, Any]:
    items = [item for word in words for item in re.split(r",(?![^(]*\))", word) if item.strip()]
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
    from anypref.store.folder import RunFolder

    if not json:  # first, so that a folder that can't be written to doesn't lose it
        _print_returns(choice)
    if out:
        choice.save(out)
    path = out or keep(choice, run)

    def command(*words: str | Path) -> str:
        return RunFolder(run).command("run", *words, *where)

    exact = command("--choice", path.expanduser())
    plain = choice.weights and command("--weights", ",".join(map(str, choice.weights.values())))
    if json:
        commands = {"file": str(path), "command": exact, "weights_command": plain}
        print_json(choice.to_dict() | commands | {"carried": choice.trained})
        return
    print(f"\nRun it with:\n  {exact}")
    if plain:
        print(f"These weights select the same policy:\n  {plain}")


def _print_returns(choice: "Choice") -> None:
    print(f"Choice ({choice.label}; {choice.meaning})")
    columns: dict[str, list[Any]] = {"expected": list(choice.returns.values())}
    if choice.label != "predicted":
        columns["95% interval"] = [" to ".join(map(number, x)) for x in choice.intervals.values()]
    for key, title in (("at_least", "at least"), ("at_most", "at most")):
        if bounds := choice.basis.get(key):
            columns[title] = [bounds.get(name) for name in choice.objectives]
    names = [labelled(name, choice.costs, choice.units) for name in choice.objectives]
    print_table(["Objective", *columns], zip(names, *columns.values(), strict=True), left=1)
    target = choice.basis.get("maximise") or choice.basis.get("minimise")
    if target and target not in choice.objectives:
        print(printable(f"Of those expectations, {target} is {number(choice.value)}."))
    if choice.mixed:
        print("\nEach episode draws one of these, so the bounds hold on average only:")
        parts = zip(choice.shares.tolist(), choice.means.tolist(), strict=True)
        print_table(["share", *choice.objectives], [[share, *row] for share, row in parts])
    if choice.confirmed:
        print(f"Confirmed on {int(choice.policies.episodes.sum()):,} fresh episodes.")
    else:
        print(f"Not confirmed on fresh episodes. {choice.note}")
    if choice.trained:
        steps = choice.basis["training_steps"]
        how = f"trained for {steps:,} steps" if steps else "planned on the run's counts"
        print(f"The choice carries its own policy, {how}. `act` must give it `totals` and `step`.")
