"""anypref elicit"""

import itertools
import sys

from anypref.cli import options
from anypref.cli.choose import Out, present
from anypref.cli.output import keep_stdout_clean, labelled, number, print_table


def elicit(
    run: options.Run,
    /,
    *,
    questions: int = 15,
    seed: int = 0,
    out: Out = None,
    json: options.Json = False,
) -> None:
    """Find the trade-off you like best by answering "this or that".

    Args:
        questions: The most to ask. It stops sooner once the choice is settled.
        seed: The seed for the questions.
    """
    from anypref.agent.choice import require_replaceable
    from anypref.api.runs import load

    agent, count = load(run), itertools.count(1)
    if out:
        require_replaceable(out)

    def ask(first: dict[str, float], second: dict[str, float]) -> str:
        print(f"\nQuestion {next(count)} of at most {questions} ({agent.measured.label} returns)")
        costs, units = agent.spec.costs, agent.spec.units
        rows = [[labelled(x, costs, units), *_told_apart(first[x], second[x])] for x in first]
        print_table(["Objective" if costs else "Higher is better", "1", "2"], rows, left=1)
        return _answer()

    with keep_stdout_clean():
        choice = agent.elicit(ask, questions, seed)
        state = "Settled" if choice.basis["settled"] else "The best so far"
        answers = choice.basis["questions"]
        print(f"\n{state} after {answers} answer{'s' * (answers != 1)}.\n")
    present(choice, run, out, json)


def _told_apart(first: float, second: float) -> tuple[str, str]:
    """With more digits where the usual ones would hide the difference."""
    if number(first) == number(second):
        return f"{first:.7g}", f"{second:.7g}"
    return number(first), number(second)


def _answer() -> str:
    from anypref.agent.questions import ANSWERS

    while True:
        print("Which do you prefer? 1, 2, equal or quit: ", end="", flush=True)
        if not (line := sys.stdin.readline()):
            print()
            return "quit"
        if (word := line.strip().lower()) in ANSWERS:
            return word
        print(f"{line.strip()!r} is not an answer.")
