"""Roll out many policies at little more than the cost of their distinct trajectories.

Policies that share a seed share one episode for as long as they choose the same actions. Those
that part from it wait as a branch, and a later episode replays the actions up to that point.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from anypref.config.schema import Settings
from anypref.envs.task import Task
from anypref.spec import Observation, Outcome

# From observations [B] and the numbers of the policies [B, W] to their actions [B, W, ...].
Act = Callable[[Observation, np.ndarray], np.ndarray]

CELLS = 4096  # lanes × policies in one call of the network, which bounds its memory


class Batch(Protocol):
    lanes: int
    limit: int
    steps: int

    def reset(self, seeds: Sequence[int]) -> Observation: ...
    def step(self, actions: np.ndarray, live: np.ndarray) -> Outcome: ...
    def close(self) -> None: ...


class Episodes(NamedTuple):
    returns: np.ndarray  # [policies, seeds, M], discounted
    lengths: np.ndarray  # [policies, seeds]
    terminated: np.ndarray  # [policies, seeds]: False where a time limit ended it


class _Branch(NamedTuple):
    episode: int
    members: np.ndarray
    actions: Sequence[int] = ()
    seen: bytes = b""  # the observation and returns before the last of those actions


class _NotRepeatableError(Exception):
    """The same seed and actions led somewhere else."""


def episode_cap(task: Task, settings: Settings) -> int:
    """The task's own limit if it has one, else a length after which rewards hardly count."""
    horizon = int(np.clip(round(10 / max(1 - settings.gamma, 1e-9)), 1000, 10_000))
    return min(settings.evaluation.max_steps or task.limit or horizon, task.limit or 2**31)


class Simulator:
    def __init__(self, task: Task, settings: Settings) -> None:
        self.gamma = settings.gamma
        self.objectives = len(task.spec.objectives)
        self.cap = episode_cap(task, settings)
        self._cap_is_ours = self.cap != task.limit
        self.batch: Batch
        if task.pure is None:
            self.batch = task.host_batch(settings.evaluation.copies, self.cap, "evaluation")
        else:
            from anypref.envs.flat import FlatEnv, JaxBatch

            self.batch = JaxBatch(FlatEnv(task.pure, task.spec, self.cap))
        self.actions = task.spec.actions
        self.repeatable = not self.actions.continuous  # or policies would part at the first step
        self.capped = 0  # episodes that our cap, and not the task, ended

    @property
    def steps(self) -> int:
        return self.batch.steps

    def close(self) -> None:
        self.batch.close()

    def run(self, act: Act, count: int, seeds: Sequence[int]) -> Episodes:
        """An episode of each of `count` policies from each seed."""
        shape = (count, len(seeds))
        episodes = Episodes(
            np.zeros((*shape, self.objectives)), np.zeros(shape, int), np.zeros(shape, bool)
        )
        size = CELLS if self.repeatable else 1
        groups = np.split(np.arange(count), range(size, count, size))
        waiting = [_Branch(episode, group) for episode in range(len(seeds)) for group in groups]
        try:
            while waiting:
                # Branches of like size go together, so that little of the padded grid is waste.
                waiting.sort(key=lambda branch: len(branch.members))
                width = len(waiting[-1].members)
                lanes = min(self.batch.lanes, CELLS // width)
                wave = [b for b in waiting[-lanes:] if 2 * len(b.members) + 8 >= width]
                waiting[-len(wave) :] = self._wave(wave, act, seeds, episodes)
        except _NotRepeatableError:
            # Sharing would now favour the episodes in which policies happen to agree.
            self.repeatable = False
            return self.run(act, count, seeds)
        return episodes

    def _wave(
        self, wave: list[_Branch], act: Act, seeds: Sequence[int], episodes: Episodes
    ) -> list[_Branch]:
        """Play each branch in a lane. Fills `episodes`, and returns the branches that parted."""
        sizes = np.array([len(branch.members) for branch in wave])
        members = np.stack([np.resize(branch.members, sizes.max()) for branch in wave])
        following = np.arange(sizes.max()) < sizes[:, None]
        known = np.array([len(branch.actions) for branch in wave])
        history = self.actions.blank(self.cap, len(wave))
        for lane, branch in enumerate(wave):
            history[: known[lane], lane].flat[:] = branch.actions
        returns = np.zeros((len(wave), self.objectives))
        observation = self.batch.reset([seeds[branch.episode] for branch in wave])

        def fingerprint(lane: int) -> bytes:
            parts = (observation.vector, *observation.images, observation.mask, returns)
            return b"".join(part[lane].tobytes() for part in parts)

        parted, live = [], np.arange(len(wave))
        for step, actions in enumerate(history):
            replaying = known[live] > step
            for lane in live[replaying]:
                strayed = known[lane] == step + 1 and fingerprint(lane) != wave[lane].seen
                if strayed or not observation.mask[lane, actions[lane]]:
                    raise _NotRepeatableError
            if len(free := live[~replaying]):
                chosen = act(rows_of(observation, free), members[free])
                actions[free] = chosen[:, 0]
                differing = (chosen != chosen[:, :1]).reshape(*chosen.shape[:2], -1).any(axis=2)
                leaving = following[free] & differing
                following[free] &= ~leaving
                for row in np.flatnonzero(leaving.any(axis=1)):
                    lane = free[row]
                    for action in np.unique(chosen[row, leaving[row]]):
                        group = members[lane, leaving[row] & (chosen[row] == action)]
                        route = [*history[:step, lane], action]
                        parted.append(_Branch(wave[lane].episode, group, route, fingerprint(lane)))
            observation, reward, terminated, truncated = self.batch.step(actions, live)
            returns[live] += self.gamma**step * reward[live].astype(float)
            ended = (terminated | truncated)[live]
            for lane in live[ended]:
                if known[lane] > step + 1:
                    raise _NotRepeatableError
                place = members[lane, following[lane]], wave[lane].episode
                episodes.returns[place] = returns[lane]
                episodes.lengths[place] = step + 1
                episodes.terminated[place] = terminated[lane]
                self.capped += self._cap_is_ours and step + 1 == self.cap and not terminated[lane]
            if not len(live := live[~ended]):
                break
        return parted


def rows_of(observation: Observation, rows: np.ndarray) -> Observation:
    images = tuple(image[rows] for image in observation.images)
    return Observation(observation.vector[rows], images, observation.mask[rows])
