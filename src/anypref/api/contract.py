"""The contract that every algorithm keeps, as a check that its author can run."""

import tempfile
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from anypref.agent.agent import Agent
from anypref.algorithms.registry import AlgorithmSource, find_algorithm
from anypref.api.learn import learn
from anypref.api.resume import resume
from anypref.api.runs import load
from anypref.envs.protocol import Observation, Step
from anypref.errors import AnyprefError
from anypref.spaces import Array
from anypref.training.events import Event, Saved

WEIGHTS = np.array([[1, 0], [0, 1], [1, 0.006], [1, 0.016]])
RANGES = np.array([2, 200])


class Pushes:
    """Two pushes of 0, 1 or 2. Gain has diminishing returns, and cost is a hundred times larger.

    A fourth action is masked and would pay NaN. Continuous pushes lie between 0 and 2.
    """

    objective_names = ("gain", "cost")
    observation_space = gymnasium.spaces.Discrete(3)

    def __init__(self, continuous: bool = False) -> None:
        self.mask = None if continuous else np.arange(4) < 3
        box = gymnasium.spaces.Box(0, 2, ())
        self.action_space = box if continuous else gymnasium.spaces.Discrete(4)

    def reset(self, key: Array) -> tuple[Array, Observation]:
        return np.int32(0), Observation(np.int32(0), self.mask)

    def step(self, count: Array, action: Array, key: Array) -> tuple[Array, Step]:
        import jax.numpy as jnp

        reward = jnp.where(action > 2, jnp.nan, jnp.array(self.reward(action)))
        return count + 1, Step(Observation(count + 1, self.mask), reward, count == 1)

    @staticmethod
    def reward(push: Array) -> list[Array]:
        return [1.1 * push - 0.3 * push**2, -50.0 * push]


def check_algorithm(algorithm: AlgorithmSource, steps: int = 4000, **settings: Any) -> None:
    """Raise AnyprefError unless `algorithm` does what every command relies on.

    It must learn a tiny task with masks and unequal scales in `steps`, keep to that budget,
    resume to the same agent bit for bit, load again, and train further.

    Args:
        algorithm: As for `learn`.
        steps: The budget.
        **settings: Any others, as for `learn`. Smaller networks make it quicker.
    """
    found = find_algorithm(algorithm)
    for kind in ("discrete", "continuous"):
        if kind in found.algorithm.takes:
            with tempfile.TemporaryDirectory() as folder:
                given = {"gamma": 1, "steps": steps, "checkpoint_seconds": 0} | settings
                _check(Path(folder), kind == "continuous", given | {"algorithm": found})


def _check(folder: Path, continuous: bool, settings: dict[str, Any]) -> None:
    def require(holds: Any, promise: str) -> None:
        if not holds:
            actions = "continuous" if continuous else "discrete"
            raise AnyprefError(f"With {actions} actions, the algorithm does not {promise}.")

    def source() -> Pushes:
        return Pushes(continuous)

    seen: list[Event] = []
    whole = learn(source, out=folder / "whole", callback=seen.append, **settings)
    require(seen[-1].steps <= settings["steps"], "keep to its budget")
    require(_regret(whole, settings.get("weights")) < 0.03, "learn a two-step task")

    def stop(event: Event) -> None:
        if isinstance(event, Saved) and event.steps >= seen[-1].steps / 3:
            raise _StopError

    try:
        learn(source, out=folder / "cut", callback=stop, **settings)
    except _StopError:
        resume(folder / "cut", source=source, algorithm=settings["algorithm"])
    same = load(folder / "cut").fingerprint == whole.fingerprint
    require(same, "give the same agent after a stop. `save` must hold all of its state")

    more = {"algorithm": settings["algorithm"], "steps": settings["steps"] // 4}
    further = learn(source, from_run=whole.path, out=folder / "further", **more)
    require(
        _regret(further, settings.get("weights")) < 0.03, "keep what it knew when trained further"
    )


class _StopError(Exception):
    pass


def _regret(agent: Agent, own: Any) -> float:
    """The mean normalised regret, on the algorithm's own weights if it has any."""
    pushes = np.linspace(0, 2, 201 if agent.spec.actions.continuous else 3)
    options, mask = 2 * np.transpose(Pushes.reward(pushes)), Pushes(len(pushes) > 3).mask
    regrets = []
    for weights in WEIGHTS if own is None else [np.array(own)]:
        totals = sum(np.array(Pushes.reward(agent.act(count, weights, mask))) for count in (0, 1))
        regrets.append(((options @ weights).max() - totals @ weights) / (weights @ RANGES))
    return float(np.mean(regrets))
