"""Play one copy at random, to see what only real steps show."""

import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from anypref.envs import faults
from anypref.envs.copies import Copies, LocalCopies, Recipe
from anypref.envs.describe import describe_actions, describe_observations, refine
from anypref.envs.host import flatten_one
from anypref.envs.rewards import InfoKey, as_numbers, key_names, plain_name, read_key, settle_key
from anypref.errors import AnyprefError
from anypref.spaces import ActionSpace, ObservationSpace
from anypref.spec import Observation, Spec

# Play takes STEPS steps, or KEY_STEPS to see how keys of `info` behave. A slow simulator stops
# after SECONDS, or ten times that for keys, but not before FEWEST_STEPS.
STEPS, KEY_STEPS, FEWEST_STEPS, SECONDS = 48, 400, 6, 0.25
# A missing key is given up on after one whole episode and either of these.
MISSING_STEPS, MISSING_SECONDS = 5000, 5.0


class Move(NamedTuple):
    """A reset, which has no reward, or a step."""

    given: tuple  # the row that `Copies` gave
    seen: Observation
    reward: Any = None
    ended: bool = False
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # of this thread


def random_play(
    copies: Copies, spec: Spec, limit: int, index: int = 0, seed: int = 0
) -> Iterator[Move]:
    """Endless legal play, in which the same outputs always lead to the same actions."""
    rng, decode = np.random.default_rng(seed), spec.actions.decoder()

    def call(method: Any, value: Any) -> tuple[tuple, float, float]:
        cpu, started = time.thread_time(), time.perf_counter()
        rows, error = method([index], [value])
        if error:
            raise error
        return rows[0], time.perf_counter() - started, time.thread_time() - cpu

    for episode in itertools.count(seed):
        row, seconds, _ = call(copies.reset, episode)
        seen = flatten_one(spec, row[0], row[1], False)
        yield Move(row, seen, seconds=seconds)
        for age in range(1, limit + 1):
            action = spec.actions.single(decode(random_action(spec.actions, seen, rng)))
            row, seconds, cpu = call(copies.step, action)
            value, mask, reward, *ends = row
            ended = any(ends) or age == limit
            if value is not None or not ended:
                seen = flatten_one(spec, value, mask, ended)
            yield Move(row, seen, as_numbers(reward), ended, seconds, cpu)
            if ended:
                break


def random_action(actions: ActionSpace, seen: Observation, rng: np.random.Generator) -> np.ndarray:
    if actions.continuous:
        return rng.uniform(-1, 1, (1, len(actions.low))).astype(np.float32)
    legal = np.flatnonzero(seen.mask[0])
    return legal[[int(rng.random() * len(legal))]]


class Survey:
    """What a short play of one instance shows. The instance is left open."""

    def __init__(self, env: Any, objectives: Sequence[str] | None, limit: int) -> None:
        self.declared = describe_observations(env.observation_space)
        self.actions = describe_actions(env.action_space)
        self.observations: ObservationSpace = self.declared
        self.objectives = objectives or ()
        self.shape: tuple[int, ...] = ()  # of the reward
        self.from_info = False
        self.keys_seen: dict[str, None] = {}
        self.episodes: list[list[list[float]]] = []  # for each step, each key and the reward
        self.step_seconds: list[float] = []
        self.cpu_seconds: list[float] = []
        self.reset_seconds = 0.0
        self.steps = 0  # how many a trial of this simulator can afford
        self.overwrites = False  # whether a step changes what the one before returned
        self.found: set[str] = set()  # the objectives' keys that have appeared
        self._play(env, limit)

    def info_keys(self) -> tuple[InfoKey, ...]:
        if missing := self._missing():
            raise AnyprefError(
                f"The reward is a scalar, so objectives are read from `info`, but it had no key "
                f"{missing[0]!r} in {len(self.step_seconds):,} steps of random play. Its keys are "
                f"{list(self.keys_seen)}, and `reward` names the reward. If the key is rare, give "
                f"it as 0 on other steps. Or return a reward of shape ({len(self.objectives)},)."
            )
        tables = [np.array(steps) for steps in self.episodes if steps]
        return tuple(
            settle_key(name, [table[~np.isnan(table[:, i])][:, [i, -1]] for table in tables])
            for i, name in enumerate(self.objectives)
        )

    def _play(self, env: Any, limit: int) -> None:
        spec = Spec(observations=self.declared, actions=self.actions, objectives=("unknown",))
        flags = len(self.declared.mask_columns)
        if not self.actions.continuous and flags and not spec.mask_columns:
            raise AnyprefError(
                f"The observation's action_mask has {flags} flags. Expected "
                f"one for each of the {self.actions.size} actions. If it is no mask, rename it."
            )
        copies = LocalCopies(Recipe(lambda: env))
        started, last = time.perf_counter(), None
        try:
            for move in random_play(copies, spec, limit):
                self._note(move, copies.copies[0].info)
                self.overwrites |= last is not None and _was_overwritten(spec, last)
                last = None if move.ended else move
                if move.reward is not None and self._enough(time.perf_counter() - started):
                    break
        except AnyprefError as error:
            # A later fault is left for training, which keeps what it has learned until then.
            if not self.step_seconds or (self.from_info and self._missing()):
                step = len(self.step_seconds) + bool(self.episodes)
                raise faults.at_step("training", step, error) from error
        self.steps = self.steps or len(self.step_seconds)

    def _note(self, move: Move, info: Any) -> None:
        if not move.ended and len(self.step_seconds) <= STEPS:
            self.observations = refine(self.observations, move.given[0])
        if move.reward is None:
            self.episodes.append([])
            self.reset_seconds = max(self.reset_seconds, move.seconds)
            return
        names = [plain_name(name) for name in self.objectives]
        if not self.step_seconds:
            self.shape = move.reward.shape
            named = all(name in key_names(info) for name in names)
            scalar = not self.shape or (self.shape == (1,) and len(names) > 1)
            self.from_info = bool(names) and (scalar or (self.shape != (len(names),) and named))
        if self.from_info:
            self.keys_seen |= dict.fromkeys(key_names(info))
            values = [read_key(name, move.reward, info) for name in names]
            self.found |= {name for name, v in zip(names, values, strict=True) if v is not None}
            row = [np.nan if value is None else value for value in values]
            self.episodes[-1].append([*row, move.reward.sum()])
        self.step_seconds.append(move.seconds)
        self.cpu_seconds.append(move.cpu_seconds)

    def usual_seconds(self) -> float:
        """A step's cost, without the pauses of a busy machine. The median counts a simulator's
        waiting, and the mean its occasional heavy steps. The first step may load something.
        """
        first = int(len(self.step_seconds) > 1)
        return float(max(np.median(self.step_seconds[first:]), np.mean(self.cpu_seconds[first:])))

    def _missing(self) -> list[str]:
        return [name for name in map(plain_name, self.objectives) if name not in self.found]

    def _enough(self, seconds: float) -> bool:
        steps = len(self.step_seconds)
        if not self.steps and (steps >= STEPS or (steps >= FEWEST_STEPS and seconds > SECONDS)):
            self.steps = steps
        if not self.steps or not self.from_info:
            return bool(self.steps)
        if self._missing():  # it may come only at an episode's end
            return len(self.episodes) > 1 and (steps >= MISSING_STEPS or seconds > MISSING_SECONDS)
        return steps >= KEY_STEPS or seconds > 10 * SECONDS


def _was_overwritten(spec: Spec, move: Move) -> bool:
    value, mask, *rest = move.given
    try:
        vector, images, legal = flatten_one(spec, value, mask, True)
    except AnyprefError:
        return True
    now = vector, *images, legal, *map(as_numbers, rest[:1])
    then = move.seen.vector, *move.seen.images, move.seen.mask, move.reward
    return not all(map(np.array_equal, now, then))
