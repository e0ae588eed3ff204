"""Put "this or that" questions to a callback, and read its answers."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anypref.errors import AnyprefError
from anypref.front.preference import Preference
from anypref.front.table import Front

Ask: TypeAlias = Callable[[dict[str, float], dict[str, float]], Any]

MAX_QUESTIONS = 200
ANSWERS = {
    **dict.fromkeys(("first", "1", "a", "true"), "first"),
    **dict.fromkeys(("second", "2", "b", "false"), "second"),
    **dict.fromkeys(("equal", "e", "="), "equal"),
    **dict.fromkeys(("quit", "q"), "quit"),
}


class Interview(NamedTuple):
    weights: np.ndarray  # [M], in the user's units
    answers: int
    settled: bool


def interview(front: Front, ask: Ask, questions: int, rng: np.random.Generator) -> Interview:
    if not isinstance(questions, int | np.integer) or not 1 <= questions <= MAX_QUESTIONS:
        raise AnyprefError(f"Ask from 1 to {MAX_QUESTIONS} questions, not {questions!r}.")
    preference, answers = Preference(front.returns * front.signs, rng), 0
    while (pair := preference.question()) is not None and answers < questions:
        outcomes = front[pair[0]], front[pair[1]]
        answer = _read_answer(ask(*outcomes), *outcomes)
        if answer == "quit":
            if not answers:
                raise AnyprefError("No question was answered, so there is nothing to choose by.")
            break
        better, worse = pair[::-1] if answer == "second" else pair
        preference.tell(better, worse, answer == "equal")
        answers += 1
    return Interview(preference.weights, answers, pair is None)


def _read_answer(answer: Any, first: dict[str, float], second: dict[str, float]) -> str:
    if answer is first or answer is second:
        return "first" if answer is first else "second"
    if (word := str(answer).strip().lower()) not in ANSWERS:
        raise AnyprefError(
            f"`ask` returned {answer!r}. Return the better outcome, or 'first', 'second', 'equal' "
            "or 'quit'."
        )
    return ANSWERS[word]
