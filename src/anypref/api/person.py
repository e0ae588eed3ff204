"""A person at the terminal as the teacher."""

import sys
from typing import Any

import numpy as np
from rich.console import Console

from anypref.envs.task import Task

SHOWN = 40  # the most elements of an observation, or actions, on the screen


class Person:
    """Asks on stderr, and reads a line from stdin."""

    def __init__(self, task: Task) -> None:
        self.spec, self.describe = task.spec, task.offers("describe")
        self.actions = task.spec.actions.table().tolist()
        self.names = list(map(str, task.offers("action_names") or self.actions))
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.present = True

    def __call__(self, obs: Any, weights: np.ndarray, mask: np.ndarray, intended: Any) -> Any:
        if not self.present:
            return None
        legal = np.flatnonzero(mask).tolist()
        wishes = ", ".join(map("{} {:.2g}".format, self.spec.objectives, weights))
        student = self.names[self.actions.index(np.asarray(intended).tolist())]
        self.console.print(f"\n{self._show(obs)}\nWeights: {wishes}. The student would: {student}")
        keys = {self._key(number): number for number in legal}
        menu = [
            key if key == self.names[n] else f"{key} {self.names[n]}" for key, n in keys.items()
        ]
        self.console.print(f"Actions: {_some(menu)}")
        keys |= {self.names[number].lower(): number for number in legal}
        while answer := self._ask("Your action (Enter passes, q stops teaching): "):
            if answer in keys:
                return self.actions[keys[answer]]
            self.console.print(f"{answer!r} is not one of the legal actions.")
        return None

    def _key(self, number: int) -> str:
        return ",".join(map(str, np.ravel(self.actions[number])))

    def _show(self, obs: Any) -> str:
        if self.describe:
            return "".join(c for c in str(self.describe(obs)) if c.isprintable() or c == "\n")
        names, vector = self.spec.observations.names, self.spec.observations.flatten(obs)[0][0]
        shown = np.flatnonzero(vector) if len(vector) > SHOWN else range(len(vector))
        return _some([f"{names[index]} = {vector[index]:g}" for index in shown])

    def _ask(self, prompt: str) -> str:
        """The answer, or "" once the person has left."""
        self.console.print(prompt, end="")
        line = sys.stdin.readline()
        answer = line.strip().lower().replace(", ", ",")
        self.present = bool(line) and answer not in ("q", "quit")
        return answer if self.present else ""


def _some(items: list[str]) -> str:
    return ", ".join(items[:SHOWN]) + (f", and {len(items) - SHOWN} more" * (len(items) > SHOWN))
