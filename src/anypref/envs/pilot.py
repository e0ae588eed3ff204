"""A few random episodes, from which defaults are chosen. They are never trained on."""

import contextlib
import time
from typing import Any, NamedTuple

import numpy as np

from anypref.envs.generators import seeded_globals
from anypref.envs.task import EPISODE_CAP, Task
from anypref.spec import Observation

FEWEST, MOST = 3, 64  # episodes
STEPS = 1000  # once FEWEST episodes are over, no more start after this many steps
SLOW = 5.0  # seconds, after which one whole episode will do, or STEPS steps of an endless one


class Pilot(NamedTuple):
    lengths: np.ndarray  # [episodes]
    terminated: np.ndarray  # [episodes]
    cut: bool  # whether an episode was still going when the pilot gave up on it
    observations: list[bytes]  # before each step
    actions: list[bytes]
    outcomes: list[bytes]  # the reward, the next observation and whether the task ended
    rewards: np.ndarray  # [steps, M]

    @property
    def steps(self) -> int:
        return len(self.rewards)

    @property
    def totals(self) -> np.ndarray:
        """Of each episode: [episodes, M]."""
        starts = np.cumsum(self.lengths) - self.lengths
        return np.add.reduceat(self.rewards[: self.lengths.sum()], starts)

    @property
    def fixed_length(self) -> int | None:
        """The step at which every episode terminated, if there is one."""
        fixed = self.terminated.all() and not np.ptp(self.lengths)
        return int(self.lengths[0]) if fixed else None


def fly(task: Task) -> Pilot:
    """Play the pilot. Every third episode has sticky actions, to reach other endings."""
    rng, actions, live = np.random.default_rng(0), task.spec.actions, np.zeros(1, int)
    lengths: list[int] = []
    seen: list[bytes] = []
    ends, taken, outcomes, rewards = [], [], [], []
    action: Any
    limit = task.limit or EPISODE_CAP
    envs: Any = task.lookup_batch(limit) or task.host_batch(1, limit, "training")
    with contextlib.closing(envs), seeded_globals(0):
        start, cut = 0.0, False
        while not cut and len(lengths) < MOST and (len(lengths) < FEWEST or len(seen) < STEPS):
            observation, ended = envs.reset([int(rng.integers(2**31))]), False
            change, action, first = 0.05 if len(lengths) % 3 == 2 else 1, None, len(seen)
            while not (ended or cut):
                legal = observation.mask[0]
                if actions.continuous and (action is None or rng.random() < change):
                    action = rng.uniform(-1, 1, actions.blank(1).shape).astype(np.float32)
                elif not actions.continuous and (
                    action is None or not legal[action[0]] or rng.random() < change
                ):
                    choices = np.flatnonzero(legal)
                    action = choices[[rng.integers(len(choices))]]
                seen.append(_key(observation))
                observation, reward, terminated, truncated = envs.step(action, live)
                start = start or time.perf_counter()  # after any compilation
                taken.append(action.tobytes())
                outcomes.append(reward.tobytes() + (b"" if terminated[0] else _key(observation)))
                rewards.append(reward[0])
                ended = terminated[0] or truncated[0]
                slow = time.perf_counter() - start > SLOW
                cut = not ended and slow and (bool(lengths) or len(seen) >= STEPS)
            if not (cut and lengths):
                lengths.append(len(seen) - first)
                ends.append(terminated[0])
            cut |= task.limit is None and lengths[-1] == EPISODE_CAP and not ends[-1]
            if slow:
                break
    endless = cut and not ends[-1] and len(lengths) == 1
    arrays = np.array(lengths), np.array(ends)
    return Pilot(*arrays, endless, seen, taken, outcomes, np.array(rewards))


def _key(observation: Observation) -> bytes:
    return b"".join(
        x.tobytes() for x in (observation.vector, *observation.images, observation.mask)
    )
