"""Find an algorithm by its name, by `file.py:Name`, by an entry point, or as an object."""

import importlib
import importlib.metadata
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from anypref.algorithms.algorithm import Algorithm
from anypref.errors import AnyprefError, unknown


class Found(NamedTuple):
    algorithm: Algorithm
    address: str  # by which a run remembers it


AlgorithmSource: TypeAlias = str | Algorithm | type[Algorithm] | Found

# Each of these folders lists its algorithms in ALGORITHMS.
FOLDERS = ("q_learning", "actor_critic", "deep_ols", "table", "ppo")
ENTRY_POINTS = "anypref.algorithms"
AUTO = "auto"


@cache
def built_in() -> dict[str, Algorithm]:
    modules = [importlib.import_module(f"anypref.algorithms.{folder}") for folder in FOLDERS]
    return {algorithm.name: algorithm for module in modules for algorithm in module.ALGORITHMS}


def installed() -> importlib.metadata.EntryPoints:
    return importlib.metadata.entry_points(group=ENTRY_POINTS)


def find_algorithm(source: AlgorithmSource) -> Found:
    if isinstance(source, Found):
        return source
    if not isinstance(source, str):
        algorithm = _instance(source, repr(source))
        known = type(built_in().get(algorithm.name)) is type(algorithm)
        return Found(algorithm, algorithm.name if known else f"<{algorithm.name}>")
    if source in built_in():
        return Found(built_in()[source], source)
    if source.startswith("<"):
        raise AnyprefError(
            f"The algorithm {source[1:-1]} was a Python object, which a run folder cannot hold. "
            "Give it again, with --algorithm FILE.py:Name or as an argument."
        )
    file, _, name = source.rpartition(":")
    if file.endswith(".py"):
        from anypref.envs.source import load_name

        path = Path(file).expanduser().resolve()
        return Found(_instance(load_name(path, name), source), f"{path}:{name}")
    if source.endswith(".py"):
        raise AnyprefError(f"Name the algorithm in the file too, as in {source}:MyAlgorithm.")
    if source not in installed().names:
        raise unknown("algorithm", source, [AUTO, *built_in(), *sorted(installed().names)])
    return Found(_instance(installed()[source].load(), source), source)


def _instance(thing: object, shown: str) -> Algorithm:
    if isinstance(thing, type) and issubclass(thing, Algorithm):
        try:
            return thing()
        except TypeError as error:
            raise AnyprefError(f"Cannot make the algorithm {shown}: {error}") from error
    if not isinstance(thing, Algorithm):
        raise AnyprefError(f"{shown} is not an algorithm. Subclass anypref.algorithms.Algorithm.")
    return thing
