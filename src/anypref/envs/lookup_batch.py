"""Copies of a task that is given by tables, stepped in NumPy. Importing JAX would take longer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anypref.envs.lookup import LookupEnv
from anypref.spec import Observation, Outcome, Spec


def is_lookup(env: Any) -> bool:
    """Whether it is a LookupEnv that overrides neither `reset` nor `step`."""
    methods = (getattr(type(env), name, None) for name in ("reset", "step"))
    return tuple(methods) == (LookupEnv.reset, LookupEnv.step)


class LookupBatch:
    """The same interface as JaxBatch. `rows` holds each copy's row of the tables."""

    num_envs = 256

    def __init__(self, env: LookupEnv, spec: Spec, limit: int) -> None:
        self.env, self.spec, self.limit, self.steps = env, spec, limit, 0
        self.vectors, self.images, _ = spec.observations.flatten(env.observations)
        self.decode = spec.actions.decoder()

    def observe(self, rows: np.ndarray) -> Observation:
        legal = np.ones((len(rows), self.spec.actions.size), bool)
        return Observation(self.vectors[rows], tuple(image[rows] for image in self.images), legal)

    def outcome(
        self, rows: np.ndarray, ages: np.ndarray, actions: np.ndarray
    ) -> tuple[Any, Outcome]:
        """The next rows and the outcomes, for episodes that have taken `ages` steps."""
        rows = self.env.successors[rows, self.decode(actions)]
        reward = self.env.arrival_rewards[rows].astype(np.float32)
        return rows, Outcome(
            self.observe(rows), reward, self.env.terminal[rows], ages + 1 >= self.limit
        )

    def reset(self, seeds: Sequence[int]) -> Observation:
        self.rows, self.ages = np.zeros((2, len(seeds)), int)
        return self.observe(self.rows)

    def step(self, actions: np.ndarray, live: np.ndarray) -> Outcome:
        self.rows, outcome = self.outcome(self.rows, self.ages, actions)
        self.ages, self.steps = self.ages + 1, self.steps + len(live)
        return outcome

    def close(self) -> None:
        """There is nothing to release."""
