"""Copies of a Gymnasium environment in this process, with their outputs as they give them."""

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

# A row for each lane, up to the first that failed, and that lane's error. A reset's row is
# (observation, mask) and a step's (observation, mask, reward, terminated, truncated).
Results: TypeAlias = tuple[list[tuple], AnyprefError | None]


class Copies(Protocol):
    """Lanes that each hold a copy, which is made at the lane's first reset."""

    def reset(self, lanes: Sequence[int], seeds: Sequence[int | None]) -> Results: ...
    def step(self, lanes: Sequence[int], actions: Sequence[Any]) -> Results: ...
    def close(self, lane: int | None = None) -> None: ...


class Recipe(NamedTuple):
    """How to make and read a copy."""

    make: Callable[..., gymnasium.Env]
    keys: tuple[InfoKey, ...] | None = None  # set if the objectives are in `info`
    shared: SharedGenerators = SharedGenerators()
    overwrites: bool = False  # whether it reuses the arrays it returns, which copies may share
    keep_open: bool = False  # whether `make` lends an instance that others will use again
    variants: int = 1  # how many environments `make(variant=...)` gives. The seed picks one


class Copy:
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
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.copies: dict[int, Copy] = {}
        self.seeds: dict[int, int] = {}  # each lane's last, if there are variants

    def reset(self, lanes: Sequence[int], seeds: Sequence[int | None]) -> Results:
        rows = []
        try:
            for lane, seed in zip(lanes, seeds, strict=True):
                variant = 0
                if self.recipe.variants > 1:
                    seed = self._seed_for(lane) if seed is None else seed
                    self.seeds[lane], variant = seed, seed % self.recipe.variants
                    if lane in self.copies and self.copies[lane].variant != variant:
                        self.close(lane)
                if lane not in self.copies:
                    self.copies[lane] = Copy(self.recipe, variant)
                rows.append(self.copies[lane].reset(seed))
        except AnyprefError as error:
            return rows, error
        return rows, None

    def step(self, lanes: Sequence[int], actions: Sequence[Any]) -> Results:
        rows, copies = [], self.copies
        try:
            for lane, action in zip(lanes, actions, strict=True):
                rows.append(copies[lane].step(action))
        except AnyprefError as error:
            return rows, error
        return rows, None

    def close(self, lane: int | None = None) -> None:
        """One lane's copy, or all."""
        Streams.release()
        for one in list(self.copies) if lane is None else [lane]:
            copy = self.copies.pop(one)
            if not self.recipe.keep_open:
                copy.env.close()

    def _seed_for(self, lane: int) -> int:
        return int(np.random.default_rng([self.seeds[lane], lane]).integers(2**31))
