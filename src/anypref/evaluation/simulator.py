"""Roll out many policies at little more than the cost of their distinct trajectories.

Policies that share a seed share one episode for as long as they choose the same actions. Those
that act otherwise are queued as a branch, and a later episode replays the actions up to there.
"""

import bisect
import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from anypref.agent.model import Model
from anypref.config.schema import Settings
from anypref.derived import Derivation
from anypref.envs.task import Task
from anypref.spec import Observation, Outcome

# (observations [B], policy indices [B, W], totals so far [B, M], step [B]) -> actions [B, W, ...].
Act = Callable[[Observation, np.ndarray, np.ndarray, np.ndarray], np.ndarray]

# These bound the memory of one call of the network.
CELLS = 4096  # environment copies × policies
VALUES = 2**24  # those × the action values of each
COPIES, SLOW_COPIES = 16, 4
SLOW_STEP = 0.002  # seconds. Beside a slower step, the network's call costs little


class Batch(Protocol):
    """Copies of an environment that step together. `live` holds the indices of those to step."""

    num_envs: int
    limit: int  # on an episode's steps
    steps: int  # taken so far

    def reset(self, seeds: Sequence[int]) -> Observation: ...
    def step(self, actions: np.ndarray, live: np.ndarray) -> Outcome: ...
    def close(self) -> None: ...


class Episodes(NamedTuple):
    returns: np.ndarray  # [policies, seeds, M], discounted
    totals: np.ndarray  # [policies, seeds, M], plain sums
    lengths: np.ndarray  # [policies, seeds]: 0 where the steps ran out first
    terminated: np.ndarray  # [policies, seeds]: False where a time limit ended it
    capped: np.ndarray  # [policies, seeds]: True where that was our cap, and not the task's limit


class _Branch(NamedTuple):
    episode: int
    members: np.ndarray  # the policies that have acted alike so far
    actions: np.ndarray = np.zeros(0, np.int32)  # to replay
    seen: bytes = b""  # the observation and returns before the last of those actions


class _NotRepeatableError(Exception):
    """The same seed and actions led somewhere else."""


def episode_cap(task: Task, settings: Settings) -> int:
    """The task's own limit if it has one, else a length after which rewards hardly count."""
    horizon = int(np.clip(round(10 / max(1 - settings.gamma, 1e-9)), 1000, 10_000))
    return min(settings.evaluation.max_steps or task.limit or horizon, task.limit or 2**31)


def _copies(task: Task, settings: Settings) -> int:
    """Many copies share the cost of calling the network. Slow or large ones gain nothing by it."""
    heavy = task.spec.observations.image_fields or task.step_seconds > SLOW_STEP
    return settings.evaluation.copies or (SLOW_COPIES if heavy else COPIES)


class Simulator:
    def __init__(self, task: Task, settings: Settings) -> None:
        self.gamma = settings.gamma
        self.objectives = len(task.spec.objectives)
        self.limit = task.limit
        self.cap = episode_cap(task, settings)  # it may be changed between runs
        self.batch: Batch
        limit = task.limit or 2**31 - 1
        if task.pure is None:
            self.batch = task.host_batch(_copies(task, settings), limit, "evaluation")
        elif tables := task.lookup_batch(limit):
            self.batch = tables
        else:
            from anypref.envs.flat import FlatEnv, JaxBatch

            self.batch = JaxBatch(FlatEnv(task.pure, task.spec, limit))
        self.actions = task.spec.actions
        # About how many numbers a network works through to pick one policy's action.
        self.values = self.actions.size * (self.objectives + 16)
        self.cells = int(np.clip(VALUES // self.values, 16, CELLS))
        self.repeatable = not self.actions.continuous  # continuous actions never coincide
        self.capped = 0  # episodes that our cap, and not the task, ended
        self.shortest = self.longest = 0  # of the episodes so far

    @property
    def steps(self) -> int:
        return self.batch.steps

    def close(self) -> None:
        self.batch.close()

    @contextlib.contextmanager
    def cut_at(self, steps: float) -> Iterator[None]:
        """A lower cap, for episodes that no result rests on. They don't count among `capped`."""
        cap, capped, longest = self.cap, self.capped, self.longest
        self.cap = math.ceil(min(cap, steps))
        self.longest = min(longest, self.cap)
        try:
            yield
        finally:
            self.longest = max(longest, self.longest)
            self.cap, self.capped = cap, capped if self.cap < cap else self.capped

    def play(
        self,
        model: Model,
        conditions: np.ndarray,
        seeds: Sequence[int],
        until: float,
        derivation: Derivation | None,
    ) -> Episodes:
        """As `run`, for a model's policies. A derived objective's return is its total."""

        def act(observation: Observation, rows: np.ndarray, *so_far: np.ndarray) -> np.ndarray:
            return model.actions(model.spec.remember(observation, *so_far), conditions[rows])

        episodes = self.run(act, len(conditions), seeds, until)
        if derivation is None:
            return episodes
        totals = np.zeros((*episodes.lengths.shape, len(derivation.spec.objectives)))
        totals[episodes.lengths > 0] = derivation.of_episodes(episodes.totals[episodes.lengths > 0])
        return episodes._replace(returns=derivation.beside(totals, episodes.returns), totals=totals)

    def run(self, act: Act, count: int, seeds: Sequence[int], until: float = math.inf) -> Episodes:
        """An episode of each of `count` policies from each seed, while `steps` is under `until`."""
        shape = (count, len(seeds))
        sums, flags = np.zeros((2, *shape, self.objectives)), np.zeros((2, *shape), bool)
        episodes = Episodes(sums[0], sums[1], np.zeros(shape, int), flags[0], flags[1])
        size = self.cells if self.repeatable else 1
        groups = [np.arange(start, min(start + size, count)) for start in range(0, count, size)]
        waiting = [_Branch(episode, group) for episode in range(len(seeds)) for group in groups]
        # Branches of like size go together, so that little of the padded grid is waste.
        waiting.sort(key=_size)
        try:
            while waiting and (room := until - self.steps) >= max(self.shortest, 1):
                width = len(waiting[-1].members)
                # Only episodes that can end are begun, or the short ones would be favoured.
                affordable = max(1, room / (self.longest or self.cap))
                num_envs = int(min(self.batch.num_envs, self.cells // width, affordable))
                wave = [b for b in waiting[-num_envs:] if 2 * len(b.members) + 8 >= width]
                del waiting[-len(wave) :]
                for branch in self._play_branches(wave, act, seeds, episodes, until):
                    bisect.insort(waiting, branch, key=_size)
        except _NotRepeatableError:
            # Sharing would now favour the episodes in which policies happen to agree.
            self.repeatable = False
            return self.run(act, count, seeds, until)
        return episodes

    def _play_branches(
        self, wave: list[_Branch], act: Act, seeds: Sequence[int], episodes: Episodes, until: float
    ) -> list[_Branch]:
        """Play each branch in a copy. Fills `episodes`, and returns the branches that split off."""
        sizes = np.array([len(branch.members) for branch in wave])
        members = np.stack([np.resize(branch.members, sizes.max()) for branch in wave])
        following = np.arange(sizes.max()) < sizes[:, None]
        known = np.array([len(branch.actions) for branch in wave])
        history = self.actions.blank(self.cap, len(wave))
        for env in np.flatnonzero(known):
            history[: known[env], env] = wave[env].actions
        returns, totals = np.zeros((2, len(wave), self.objectives))
        observation = self.batch.reset([seeds[branch.episode] for branch in wave])

        def fingerprint(env: int) -> bytes:
            parts = (observation.vector, *observation.images, observation.mask, returns)
            return b"".join(part[env].tobytes() for part in parts)

        split, live, replayed, shared = [], np.arange(len(wave)), known.max(), sizes.max() > 1
        for step, actions in enumerate(history):
            if self.steps + len(live) > until and not len(live := live[: int(until - self.steps)]):
                break
            free = live
            if step < replayed:
                replaying, free = live[known[live] > step], live[known[live] <= step]
                due = replaying[known[replaying] == step + 1]
                strayed = any(fingerprint(env) != wave[env].seen for env in due)
                if strayed or not observation.mask[replaying, actions[replaying]].all():
                    raise _NotRepeatableError
            if len(free):
                chosen = act(
                    rows_of(observation, free), members[free], totals[free], 0 * free + step
                )
                actions[free] = chosen[:, 0]
                if shared and (leaving := following[free] & (chosen != chosen[:, :1])).any():
                    following[free] &= ~leaving
                    for row in np.flatnonzero(leaving.any(axis=1)):
                        env = free[row]
                        episode, seen = wave[env].episode, fingerprint(env)
                        for action in np.unique(chosen[row, leaving[row]]):
                            group = members[env, leaving[row] & (chosen[row] == action)]
                            route = np.append(history[:step, env], action)
                            split.append(_Branch(episode, group, route, seen))
                    members, following = _packed(members, following)
            observation, reward, terminated, truncated = self.batch.step(actions, live)
            reward = reward[live].astype(float)
            returns[live] += self.gamma**step * reward
            totals[live] += reward
            over = terminated | truncated
            ended = over[live] | (step + 1 == self.cap)
            for env in live[ended]:
                if known[env] > step + 1:
                    raise _NotRepeatableError
                place = members[env, following[env]], wave[env].episode
                results = returns[env], totals[env], step + 1, terminated[env], not over[env]
                for array, result in zip(episodes, results, strict=True):
                    array[place] = result
                self.capped += not over[env]
                self.shortest = min(self.shortest or self.cap, step + 1)
                self.longest = max(self.longest, step + 1)
            if not len(live := live[~ended]):
                break
        return split


def _size(branch: _Branch) -> int:
    return len(branch.members)


def _packed(members: np.ndarray, following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The grid without the policies that have split off, which would waste the network's work."""
    order = np.argsort(~following, axis=1, kind="stable")[:, : following.sum(axis=1).max()]
    return np.take_along_axis(members, order, 1), np.take_along_axis(following, order, 1)


def rows_of(observation: Observation, rows: np.ndarray) -> Observation:
    images = tuple(image[rows] for image in observation.images)
    return Observation(observation.vector[rows], images, observation.mask[rows])
