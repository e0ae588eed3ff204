"""Pick an algorithm for a task."""

from typing import NamedTuple

from anypref.algorithms.algorithm import Facts
from anypref.config.resolve import Layer


class Pick(NamedTuple):
    algorithm: str
    settings: Layer


def pick(facts: Facts, given: Layer, file: Layer) -> Pick:
    return Pick("actor-critic" if facts.continuous else "anchored", {})
