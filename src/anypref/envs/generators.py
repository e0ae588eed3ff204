"""Make an episode's seed decide the random numbers that an environment draws.

A generator that is seeded in `__init__`, or copied with its instance, gives every copy the same
numbers, so that episodes which should be independent replay one another. One that copies share,
such as NumPy's global one, makes each episode depend on those that run beside it.
"""

import contextlib
import gc
import pickle
import random
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, TypeAlias

import gymnasium
import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from anypref.envs.wrappers import layers

Generator: TypeAlias = np.random.BitGenerator | np.random.RandomState | random.Random

GLOBAL = (np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]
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


def _generators(things: Iterable[Any]) -> list[Generator]:
    found: dict[int, Any] = {}
    for thing in things:
        kind = type(thing)  # isinstance() would wake lazy proxies
        if issubclass(kind, np.random.Generator):
            found[id(thing.bit_generator)] = thing.bit_generator
        elif issubclass(kind, Generator) and not issubclass(kind, random.SystemRandom):
            found[id(thing)] = thing
    return list(found.values())


def reseed(generators: Iterable[Generator], seed: int) -> None:
    """Give each generator a stream of its own, in place."""
    for number, generator in enumerate(generators, 1):
        if isinstance(generator, random.Random):
            generator.seed(number << 64 | seed)
        elif isinstance(generator, np.random.RandomState):
            generator.seed([seed % 2**32, number])
        else:
            generator.state = type(generator)([seed, number]).state


def _state(generator: Generator) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        state = generator.get_state(legacy=False)
        if "key" in state["state"]:  # as a list, it is set many times faster
            state["state"]["key"] = state["state"]["key"].tolist()
        return state
    return generator.state


def _restore(generator: Generator, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.state = state


@contextlib.contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators, which some environments draw from, and put them back after."""
    Streams.release()
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        Streams.release()
        random.setstate(python)
        np.random.set_state(numpy)


class SharedGenerators(tuple):
    """Generators that all the copies in a process draw from."""

    def __reduce__(self) -> tuple:
        """Only the global ones can be found again in a new interpreter."""
        return _global_ones, ([generator in self for generator in GLOBAL],)


def _global_ones(wanted: Sequence[bool]) -> SharedGenerators:
    return SharedGenerators(one for one, keep in zip(GLOBAL, wanted, strict=True) if keep)


class Watch:
    """Tells which of the generators outside an environment it has drawn from since now."""

    def __init__(self, env: gymnasium.Env, given: Any) -> None:
        """`given` is whatever its constructor may have had them from."""
        classes = [kind for layer in layers(env) for kind in type(layer).__mro__]
        own_modules = {kind.__module__ for kind in classes}
        libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib"))
        things = [*GLOBAL, *reachable(given)]
        for holder in classes:
            things += vars(holder).values()
        for name, module in list(sys.modules.items()):
            names = vars(module) if type(module) is types.ModuleType else {}
            if name in own_modules or not str(names.get("__file__")).startswith(libraries):
                things += names.values()
        self.before = [(generator, self._mark(generator)) for generator in _generators(things)]

    def drawn_from(self) -> SharedGenerators:
        return SharedGenerators(one for one, mark in self.before if self._mark(one) != mark)

    @staticmethod
    def _mark(generator: Generator) -> bytes:
        return pickle.dumps(_state(generator))


class Streams:
    """The random numbers of one copy: its own generators, and its place in the shared ones."""

    holder: ClassVar["Streams | None"] = None  # whose states the shared generators now have
    outer_bits: ClassVar[Any] = None  # of NumPy's global generator, while no copy holds it

    def __init__(self, env: gymnasium.Env, shared: SharedGenerators) -> None:
        self.env, self.shared = env, shared
        # Swapping the bit generator of NumPy's global one is far faster than setting its state.
        self.bits = np.random.MT19937(0) if GLOBAL[0] in shared else None
        self.swapped = [generator for generator in shared if generator is not GLOBAL[0]]
        self.own: list[Generator] = []
        self.states: list[Any] = []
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
            # SciPy's distributions hold NumPy's global generator.
            others = [*GLOBAL, *self.shared, *_generators([inner.np_random])]
            self.own = [one for one in _generators(reachable(self.env)) if one not in others]
        self.resets += 1
        if self.shared:
            self.take()
        reseed([*self.shared, *self.own], seed)

    def take(self) -> None:
        """Put the shared generators where this copy left them."""
        if Streams.holder is not self:
            if Streams.holder is None:
                Streams.outer_bits = get_bit_generator()
            elif Streams.holder.swapped:
                Streams.holder.save()
            for generator, state in zip(self.swapped, self.states, strict=False):
                _restore(generator, state)
            Streams.holder = self
        if self.bits is not None:
            # Setting it drops NumPy's cached normal draw. Doing so every time gives a copy the
            # same numbers whether or not others step between its steps.
            set_bit_generator(self.bits)

    def save(self) -> None:
        self.states = [_state(generator) for generator in self.swapped]

    @staticmethod
    def release() -> None:
        if Streams.holder is not None:
            Streams.holder.save()
            Streams.holder = None
            set_bit_generator(Streams.outer_bits)
