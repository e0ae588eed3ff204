"""Copies of a Gymnasium environment, stepped together, with flat and checked outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anypref.envs import faults
from anypref.envs.copies import Copies
from anypref.envs.generators import seeded_globals
from anypref.envs.rewards import as_numbers
from anypref.errors import AnyprefError
from anypref.spec import Observation, Outcome, Spec

__all__ = ["HostBatch", "flatten_one", "seeded_globals"]

LARGEST_REWARD = 1e38  # that float32 holds


def flatten_one(spec: Spec, value: Any, mask: Any, ended: bool) -> Observation:
    """One copy's observation as a batch of one, or the error that says what is wrong with it."""
    vector, images, _ = spec.observations.flatten(value)
    if len(vector) != 1:
        raise AnyprefError(
            f"The observation is a batch of {len(vector)}, which its space does not declare."
        )
    legal = spec.restrict(spec.actions.flatten_mask(mask), vector)
    if not ended and not legal.any():
        raise AnyprefError(faults.NO_LEGAL_ACTION)
    return Observation(vector, images, legal)


class HostBatch:
    """Up to `num_envs` copies, each made when first used. None resets by itself.

    `observation()` gives every copy's latest one, in arrays that later steps never overwrite.
    Outputs are flattened and checked for all copies at once, and one by one if that finds a flaw.
    """

    def __init__(
        self,
        copies: Copies,
        spec: Spec,
        num_envs: int,
        limit: int,
        phase: str,
        order: Sequence[int] | None = None,
        signs: Sequence[float] | float = 1,
    ) -> None:
        """The spec's objectives are `reward[order] * signs`. `phase` names the steps in errors."""
        self.copies, self.spec, self.order, self.signs = copies, spec, order and list(order), signs
        self.num_envs, self.limit, self.phase = num_envs, limit, phase
        self.decode = spec.actions.decoder()
        self.steps = 0
        self._all_legal = np.ones((num_envs, spec.actions.size), bool)
        self._used: list[int] = []
        self._given: list[Any] = [None] * num_envs
        self._ages = [0] * num_envs
        self._waiting: dict[int, int | None] = {}  # copies to reset, with their seeds

    @property
    def given(self) -> list[Any]:
        """Each copy's observation as the environment gave it."""
        self.observation()
        return self._given

    def reset(self, seeds: Sequence[int]) -> Observation:
        """Start an episode in each of the first copies."""
        self._used = list(range(len(seeds)))
        self._waiting = dict(enumerate(map(int, seeds)))
        return self.observation()

    def reset_at(self, index: int, seed: int | None = None) -> None:
        """Reset one copy. This waits until its observation is needed, so that resets batch."""
        self._waiting[int(index)] = None if seed is None else int(seed)

    def observation(self) -> Observation:
        if self._waiting:
            waiting, self._waiting = self._waiting, {}
            env_indices = sorted(waiting)
            rows, error = self.copies.reset(env_indices, [waiting[index] for index in env_indices])
            try:
                if error:
                    raise error
                values, masks = zip(*rows, strict=True)
                seen = self._flatten_all(values, masks) or _stack(
                    [flatten_one(self.spec, value, mask, False) for value, mask in rows]
                )
            except AnyprefError as fault:
                message = f"{fault} This came from reset()."
                raise faults.at_step(self.phase, self.steps, message) from fault
            for index in env_indices:
                self._ages[index] = 0
            self._keep(env_indices, values, seen)
        return self._latest

    def step(self, actions: np.ndarray, live: np.ndarray) -> Outcome:
        """Step the copies whose indices are in `live`."""
        self.observation()
        env_indices = live.tolist()
        if not env_indices:
            return self._spread(live, np.zeros((0, len(self.spec.objectives))), False, False)
        everyone = env_indices == self._used
        decoded = self.decode(actions[: len(env_indices)] if everyone else actions[live])
        rows, error = self.copies.step(env_indices, self.spec.actions.each(decoded))
        ages, limit = self._ages, self.limit
        for index in env_indices:
            ages[index] += 1
        if error:
            self._check_each(env_indices, rows)
            self.steps += 1
            raise faults.at_step(self.phase, self.steps, error) from error
        values, masks, rewards, ends, cuts = zip(*rows, strict=True)
        if max(ages) >= limit:
            cuts = tuple(cut or ages[i] >= limit for i, cut in zip(env_indices, cuts, strict=True))
        terminated, truncated = np.array(ends), np.array(cuts)
        reward, seen = self._read_all(rewards), self._flatten_all(values, masks)
        if reward is None or seen is None:
            reward, observations = self._check_each(env_indices, rows)
            reward, seen = np.array(reward), _stack(observations)
        else:
            self.steps += len(env_indices)
        self._keep(env_indices, values, seen)
        if everyone:
            return Outcome(self._latest, reward, terminated, truncated)
        return self._spread(live, reward, terminated, truncated)

    def close(self) -> None:
        self._waiting = {}
        self.copies.close()

    def _spread(self, live: np.ndarray, reward: Any, terminated: Any, truncated: Any) -> Outcome:
        """The outcome for all copies, in which those that did not step have zeros."""
        rewards = np.zeros((len(self._used), reward.shape[1]))
        ends = np.zeros((2, len(self._used)), bool)
        if len(live):
            rewards[live], ends[0, live], ends[1, live] = reward, terminated, truncated
        return Outcome(self._latest, rewards, *ends)

    def _keep(self, env_indices: list[int], values: Sequence[Any], seen: Observation) -> None:
        if env_indices == self._used:
            self._latest, self._given[: len(env_indices)] = seen, values
            return

        def replaced(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            merged = old.copy()
            merged[env_indices] = new
            return merged

        vector, images, mask = self._latest
        images = tuple(map(replaced, images, seen.images))
        self._latest = Observation(replaced(vector, seen.vector), images, replaced(mask, seen.mask))
        for index, value in zip(env_indices, values, strict=True):
            self._given[index] = value

    def _read_all(self, rewards: Sequence[Any]) -> np.ndarray | None:
        try:
            reward = np.array(rewards, float)
        except (TypeError, ValueError):
            return None
        fits = reward.shape[1:] == (len(self.spec.objectives),)
        if not (fits and np.abs(reward).max() < LARGEST_REWARD):
            return None
        return reward[:, self.order] * self.signs if self.order else reward

    def _flatten_all(self, values: Sequence[Any], masks: Sequence[Any]) -> Observation | None:
        if (flat := self.spec.observations.flatten_each(values)) is None:
            return None
        if not self.spec.mask_columns and all(mask is None for mask in masks):
            return Observation(*flat, self._all_legal[: len(values)])
        legal = self._all_legal[: len(values)]
        if any(mask is not None for mask in masks):
            if self.spec.actions.shape and any(isinstance(mask, tuple) for mask in masks):
                return None  # a mask for each component
            # A copy's mask from a method is None once it has terminated.
            given = [self._all_legal[0] if mask is None else mask for mask in masks]
            try:
                legal = self.spec.actions.flatten_mask(given)
            except AnyprefError:
                return None
            if len(legal) != len(values) or not np.ndim(given[0]):
                return None
        legal = self.spec.restrict(legal, flat[0])
        return Observation(*flat, legal) if legal.any(axis=1).all() else None

    def _check_each(
        self, env_indices: list[int], rows: list[tuple]
    ) -> tuple[Any, list[Observation]]:
        rewards, observations = [], []
        for index, row in zip(env_indices, rows, strict=False):
            value, mask, reward, terminated, truncated = row
            self.steps += 1
            ended = terminated or truncated or self._ages[index] >= self.limit
            try:
                rewards.append(self._read_one(reward))
                if value is None and ended:  # repeat the previous observation
                    vector, images, legal = self._latest
                    images = tuple(image[[index]] for image in images)
                    observations.append(Observation(vector[[index]], images, legal[[index]]))
                else:
                    observations.append(flatten_one(self.spec, value, mask, ended))
            except AnyprefError as error:
                raise faults.at_step(self.phase, self.steps, error) from error
        return rewards, observations

    def _read_one(self, given: Any) -> np.ndarray:
        reward, objectives = as_numbers(given), self.spec.objectives
        if reward.shape != (len(objectives),):
            raise faults.wrong_shape(reward.shape, objectives)
        reward = reward[self.order] * self.signs if self.order else reward
        if not (finite := np.abs(reward) < LARGEST_REWARD).all():
            bad = int(finite.argmin())
            raise AnyprefError(f"The reward for {objectives[bad]} is {reward[bad]}.")
        return reward


def _stack(observations: Sequence[Observation]) -> Observation:
    vectors, images, masks = zip(*observations, strict=True)
    stacked = tuple(np.concatenate(image) for image in zip(*images, strict=True))
    return Observation(np.concatenate(vectors), stacked, np.concatenate(masks))
