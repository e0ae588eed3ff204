"""Make, reset and step copies of a Gymnasium environment. Their outputs are not yet flattened."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Protocol, TypeAlias

import gymnasium
import numpy as np

from anypref.envs import faults
from anypref.envs.describe import describe_actions
from anypref.envs.generators import SharedGenerators, Streams
from anypref.envs.rewards import InfoKey, InfoReader
from anypref.envs.wrappers import mask_method
from anypref.errors import AnyprefError

# A row for each copy, up to the first that failed, and that copy's error. A reset's row is
# (observation, mask) and a step's (observation, mask, reward, terminated, truncated).
Results: TypeAlias = tuple[list[tuple], AnyprefError | None]


class Copies(Protocol):
    """Numbered copies of an environment. Each is made at its first reset."""

    def reset(self, env_indices: Sequence[int], seeds: Sequence[int | None]) -> Results: ...
    def step(self, env_indices: Sequence[int], actions: Sequence[Any]) -> Results: ...
    def close(self, index: int | None = None) -> None: ...


class Recipe(NamedTuple):
    """How to make and read a copy."""

    make: Callable[..., gymnasium.Env]
    keys: tuple[InfoKey, ...] | None = None  # set if the objectives are in `info`
    shared: SharedGenerators = SharedGenerators()
    overwrites: bool = False  # whether it reuses the arrays it returns, which copies may share
    keep_open: bool = False  # whether `make` lends an instance that others will use again
    variants: int = 1  # how many environments `make(variant=...)` gives. The seed picks one


class Copy:
    """One open environment, with its random streams and the way to read its rewards and masks."""

    def __init__(self, recipe: Recipe, variant: int) -> None:
        Streams.release()  # a constructor may seed the global generators
        self.env = recipe.make(variant=variant) if variant else recipe.make()
        self.variant = variant
        self.streams = Streams(self.env, recipe.shared)
        self.reader = InfoReader(recipe.keys) if recipe.keys else None
        self.actions = describe_actions(self.env.action_space)
        self.action_masks = None if self.actions.continuous else mask_method(self.env)
        self.overwrites = recipe.overwrites
        self.info: Any = {}

    def reset(self, seed: int | None) -> tuple:
        if seed is not None:
            self.streams.seed(seed)
        elif self.streams.shared:
            self.streams.take()
        try:
            result = self.env.reset(seed=seed)
        except Exception as error:
            raise faults.raised("The environment's reset()", error) from error
        if not (isinstance(result, tuple) and len(result) == 2 and hasattr(result[1], "get")):
            raise _wrong_result("reset", "obs, info")
        value, self.info = result
        if self.reader:
            self.reader.start(self.info)
        mask = self.info.get("action_mask")
        if self.action_masks:
            mask = self._ask_for_mask(mask, False)
        return (_detach(value), _detach(mask)) if self.overwrites else (value, mask)

    def step(self, action: Any) -> tuple:
        if self.streams.shared:
            self.streams.take()
        try:
            result: Any = self.env.step(action)
        except Exception as error:
            raise faults.raised("The environment's step()", error) from error
        try:
            value, reward, terminated, truncated, self.info = result
            mask = self.info.get("action_mask")
            terminated, truncated = bool(terminated), bool(truncated)
        except (AttributeError, TypeError, ValueError):
            raise _wrong_result("step", "obs, reward, terminated, truncated, info") from None
        if self.reader:
            reward = self.reader.read(reward, self.info)
        if self.action_masks and not terminated:
            mask = self._ask_for_mask(mask, truncated)
        if self.overwrites:
            value, mask, reward = _detach(value), _detach(mask), _detach(reward)
        return value, mask, reward, terminated, truncated

    def _ask_for_mask(self, from_info: Any, ended: bool) -> Any:
        assert self.action_masks is not None
        try:
            mask = self.action_masks()
        except Exception as error:
            if ended:  # it may have run off the end of its data
                return from_info
            raise faults.raised("The environment's action_masks()", error) from error
        if from_info is None and not self.actions.shape:
            return mask
        legal = self.actions.flatten_mask(mask, by_component=True)
        return (legal & self.actions.flatten_mask(from_info))[0]


def _detach(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.copy()
    return None if value is None else deepcopy(value)


def _wrong_result(method: str, items: str) -> AnyprefError:
    return AnyprefError(f"The environment's {method}() must return ({items}), with a dict as info.")


class LocalCopies:
    """Copies in this process, which step one after another."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.copies: dict[int, Copy] = {}
        self.seeds: dict[int, int] = {}  # each copy's last seed, if there are variants

    def reset(self, env_indices: Sequence[int], seeds: Sequence[int | None]) -> Results:
        rows = []
        try:
            for index, seed in zip(env_indices, seeds, strict=True):
                variant = 0
                if self.recipe.variants > 1:
                    seed = self._seed_for(index) if seed is None else seed
                    self.seeds[index], variant = seed, seed % self.recipe.variants
                    if index in self.copies and self.copies[index].variant != variant:
                        self.close(index)
                if index not in self.copies:
                    self.copies[index] = Copy(self.recipe, variant)
                rows.append(self.copies[index].reset(seed))
        except AnyprefError as error:
            return rows, error
        return rows, None

    def step(self, env_indices: Sequence[int], actions: Sequence[Any]) -> Results:
        rows, copies = [], self.copies
        try:
            for index, action in zip(env_indices, actions, strict=True):
                rows.append(copies[index].step(action))
        except AnyprefError as error:
            return rows, error
        return rows, None

    def close(self, index: int | None = None) -> None:
        """One copy, or all."""
        Streams.release()
        for one in list(self.copies) if index is None else [index]:
            copy = self.copies.pop(one)
            if not self.recipe.keep_open:
                copy.env.close()

    def _seed_for(self, index: int) -> int:
        return int(np.random.default_rng([self.seeds[index], index]).integers(2**31))
