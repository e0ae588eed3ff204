"""Make an episode's seed decide the random numbers that an environment draws.

A generator that is seeded in `__init__`, or copied with its instance, gives every copy the same
numbers, so that episodes which should be independent replay one another.
"""

import gc
import random
import types
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import gymnasium
import numpy as np

Generator: TypeAlias = np.random.BitGenerator | np.random.RandomState | random.Random

_GLOBAL = (np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]
_MOST_OBJECTS = 50_000  # that a search visits, nearest first
_LONGEST_CONTAINER = 10_000  # longer ones hold data


def reachable(root: Any) -> Iterator[Any]:
    """The objects that `root` holds, through attributes, containers and closures."""
    seen, queue = {id(root)}, [root]
    for thing in queue:
        yield thing
        if isinstance(thing, types.FunctionType):
            held = [thing.__closure__, thing.__defaults__]
        elif isinstance(thing, type | types.ModuleType | np.random.RandomState) or (
            type(thing) in (list, tuple, set, dict) and len(thing) > _LONGEST_CONTAINER
        ):
            continue
        else:
            held = gc.get_referents(thing)
        for part in filter(gc.is_tracked, held):
            if id(part) not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(id(part))
                queue.append(part)


def generators_among(things: Iterable[Any]) -> list[Generator]:
    """Without the global ones, which SciPy's distributions hold."""
    return [thing for thing in things if isinstance(thing, Generator) and thing not in _GLOBAL]


def reseed(generators: Iterable[Generator], seed: int) -> None:
    """Give each generator a stream of its own, in place."""
    for number, generator in enumerate(generators, 1):
        if isinstance(generator, random.Random):
            generator.seed(number << 64 | seed)
        elif isinstance(generator, np.random.RandomState):
            generator.seed([seed % 2**32, number])
        else:
            generator.state = type(generator)([seed, number]).state


class OwnGenerators:
    """The generators that one copy and its wrappers hold."""

    def __init__(self, env: gymnasium.Env) -> None:
        self.env = env
        self.found: list[Generator] = []
        self.resets = 0
        self.np_random: Any = None
        self.passes_seed_on = False  # whether its reset() seeds `np_random`, as Gymnasium asks

    def seed(self, seed: int) -> None:
        """Call it before `reset(seed=seed)`."""
        inner = self.env.unwrapped
        if self.resets == 1:
            self.passes_seed_on = inner.np_random is not self.np_random
        if not self.passes_seed_on:
            gymnasium.Env.reset(inner, seed=seed)
            self.np_random = inner.np_random
        if self.resets < 2:  # the first episode may make more
            seeded = inner.np_random.bit_generator if hasattr(inner.np_random, "spawn") else None
            self.found = [g for g in generators_among(reachable(self.env)) if g is not seeded]
        self.resets += 1
        reseed(self.found, seed)
