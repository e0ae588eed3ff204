"""Copies of a Gymnasium environment, stepped together, with flat and checked outputs."""

import contextlib
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from anypref.envs import faults
from anypref.envs.generators import OwnGenerators
from anypref.errors import AnyprefError
from anypref.spec import Observation, Outcome, Spec


@contextlib.contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators, which some environments draw from, and put them back after."""
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def call(method: Callable, length: int, *args: Any, **kwargs: Any) -> Any:
    """The result of an environment's `reset` or `step`, which Gymnasium fixes at `length` items."""
    doing = f"The environment's {method.__name__}()"
    try:
        result = method(*args, **kwargs)
    except Exception as error:
        raise faults.raised(doing, error) from error
    if not (isinstance(result, tuple) and len(result) == length and hasattr(result[-1], "get")):
        items = "obs, info" if length == 2 else "obs, reward, terminated, truncated, info"
        raise AnyprefError(f"{doing} must return ({items}), with a dict as info.")
    return result


def read_reward(reward: Any, info: dict, keys: Sequence[str] | None) -> np.ndarray:
    if keys is not None:
        if missing := [key for key in keys if key not in info]:
            raise AnyprefError(
                f"The reward is a scalar, so objectives are read from `info`, but it has no key "
                f"{missing[0]!r}. Its keys are {list(info)}. Or return a reward of shape "
                f"({len(keys)},)."
            )
        reward = [np.squeeze(info[key]) for key in keys]
    try:
        return np.array(reward, dtype=float)
    except (TypeError, ValueError) as error:
        raise AnyprefError(f"The reward {reward!r} is not numbers. {faults.NAMING}") from error


class HostBatch:
    """Lanes that each hold a copy, made when first used. No lane resets by itself.

    `observation` holds every lane's latest one, and is replaced, never overwritten.
    """

    def __init__(
        self,
        make: Callable[[], gymnasium.Env],
        spec: Spec,
        from_info: bool,
        lanes: int,
        limit: int,
        phase: str,
    ) -> None:
        self.make, self.spec, self.lanes, self.limit, self.phase = make, spec, lanes, limit, phase
        self.keys = spec.objectives if from_info else None
        self.decode = spec.actions.decoder()
        self.all_legal = spec.actions.flatten_mask(None)
        self.envs: list[gymnasium.Env] = []
        self.generators: dict[int, OwnGenerators] = {}
        self.latest: list[Any] = [None] * lanes
        self.given: list[Any] = [None] * lanes  # each observation as the environment gave it
        self.ages = [0] * lanes
        self.steps = 0

    def reset(self, seeds: Sequence[int]) -> Observation:
        """Start an episode in each of the first lanes."""
        self.used = len(seeds)
        while len(self.envs) < self.used:
            self.envs.append(self.make())
            self.generators[len(self.envs) - 1] = OwnGenerators(self.envs[-1])
        for lane, seed in enumerate(seeds):
            self.reset_lane(lane, int(seed))
        return self.observation()

    def reset_lane(self, lane: int, seed: int | None = None) -> None:
        if seed is not None:
            self.generators[lane].seed(int(seed))
        try:
            value, info = call(self.envs[lane].reset, 2, seed=seed)
            self.latest[lane], self.ages[lane] = self._observe(value, info, False), 0
            self.given[lane] = value
        except AnyprefError as error:
            message = f"{error} This came from reset()."
            raise faults.at_step(self.phase, self.steps, message) from error

    def step(self, actions: np.ndarray, live: np.ndarray) -> Outcome:
        """Step the lanes whose indices are in `live`."""
        reward = np.zeros((self.used, len(self.spec.objectives)))
        terminated, truncated = np.zeros((2, self.used), bool)
        for lane in live.tolist():
            self.steps += 1
            action = self.spec.actions.single(self.decode(actions[lane, None]))
            try:
                reward[lane], terminated[lane], truncated[lane] = self._step(lane, action)
            except AnyprefError as error:
                raise faults.at_step(self.phase, self.steps, error) from error
        return Outcome(self.observation(), reward, terminated, truncated)

    def observation(self) -> Observation:
        if self.used == 1:
            return self.latest[0]
        vectors, images, masks = zip(*self.latest[: self.used], strict=True)
        stacked = tuple(np.concatenate(image) for image in zip(*images, strict=True))
        return Observation(np.concatenate(vectors), stacked, np.concatenate(masks))

    def close(self) -> None:
        while self.envs:
            self.envs.pop().close()

    def _step(self, lane: int, action: Any) -> tuple[np.ndarray, bool, bool]:
        value, reward, terminated, truncated, info = call(self.envs[lane].step, 5, action)
        self.ages[lane] += 1
        truncated = truncated or self.ages[lane] >= self.limit
        reward = read_reward(reward, info, self.keys)
        if reward.shape != (len(self.spec.objectives),):
            raise faults.wrong_shape(reward.shape, self.spec.objectives)
        if not (finite := np.abs(reward) < 1e38).all():
            bad = int(finite.argmin())
            raise AnyprefError(f"The reward for {self.spec.objectives[bad]} is {reward[bad]}.")
        self.latest[lane] = self._observe(value, info, terminated or truncated)
        self.given[lane] = value
        return reward, terminated, truncated

    def _observe(self, value: Any, info: dict, ended: bool) -> Observation:
        vector, images, _ = self.spec.observations.flatten(value)
        if len(vector) != 1:
            raise AnyprefError(
                f"The observation is a batch of {len(vector)}, which its space does not declare."
            )
        if (given := info.get("action_mask")) is None:
            return Observation(vector, images, self.all_legal)
        mask = self.spec.actions.flatten_mask(given)
        if not ended and not mask.any():
            raise AnyprefError(faults.NO_LEGAL_ACTION)
        return Observation(vector, images, mask)
