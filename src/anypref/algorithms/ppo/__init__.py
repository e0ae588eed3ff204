"""An on-policy learner for noisy tasks, in which groups of episodes share a seed and weights."""

import math
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Algorithm, Facts, Problem
from anypref.algorithms.learner import Learner
from anypref.algorithms.ppo.network import PpoNetwork
from anypref.algorithms.ppo.settings import PpoSettings
from anypref.components.memory import require_room
from anypref.components.networks.architecture import Architecture
from anypref.components.networks.encoder import convolutions_for
from anypref.config.resolve import Layer

STEPS = 3_000_000
ROUND, FEWEST_ROUNDS = 3072, 64  # steps between updates, unless the budget then allows too few
WHOLE = 256  # episodes of one length up to this are played whole between updates
# For continuous control that can fail, such as walking. A good policy outlasts random play, and
# leaves the range that the Fourier features were fitted to. Extra noise only makes it fall.
BALANCING: Layer = {"network.octaves": 0, "ppo.gae": 0.95, "ppo.entropy": 0.0}


class Ppo(Algorithm):
    summary = "PPO with a vector critic, on groups of episodes that share a seed and weights"
    settings, takes = PpoSettings, ("discrete", "continuous")

    def defaults(self, facts: Facts) -> Layer:
        layer: Layer = {"copies": 64} | ({"ppo.entropy": 0.01} if facts.continuous else {})
        if facts.pilot is None:
            return layer
        lengths = facts.pilot().lengths
        steps = facts.steps or (facts.episodes or np.inf) * lengths.mean()
        size = int(np.clip(steps / FEWEST_ROUNDS, 64, ROUND))
        length = int(lengths[0]) if not np.ptp(lengths) and lengths[0] <= WHOLE else 0
        copies = 4 * int(np.clip(math.ceil(2 * size / (length or 96) / 4), 2, 16))
        copies = min(copies, facts.most_copies or copies)
        horizon = max(1, round(size / copies / (length or 1))) * (length or 1)
        batch = int(np.clip(copies * horizon // 6, 16, 512))
        # A longer episode needs credit from further ahead, and a finer clock.
        typical = float(lengths.mean())
        layer["ppo.gae"] = round(float(np.clip(1 - 9 / typical, 0.9, 0.95)), 2)
        layer["network.octaves"] = 5 if length > 128 else 4
        if facts.continuous and np.ptp(lengths):
            layer, horizon = layer | BALANCING, 2 * horizon
        return layer | {"copies": copies, "ppo.horizon": horizon, "update.batch": batch}

    def budget(self, settings: Any, task_steps: int) -> int:
        return STEPS

    def made(self, model: Model) -> bool:
        return isinstance(model.policy_type, PpoNetwork)

    def learner(self, problem: Problem, settings: PpoSettings) -> Learner:
        from anypref.algorithms.ppo.learner import PpoLearner

        spec, given = problem.spec, settings.network
        images = spec.observations.image_fields
        architecture = Architecture(
            kind="joined",
            vector=True,
            hidden=given.hidden,
            octaves=given.octaves,
            convolutions=tuple(convolutions_for(field, given.convolutions) for field in images),
        )
        network = PpoNetwork(
            spec, problem.earlier.architecture if problem.earlier else architecture
        )
        pixels = sum(math.prod(field.image_shape) for field in images)
        numbers = network.encoder.size + 4 * pixels + spec.actions.size + sum(given.hidden)
        parameters = sum(map(math.prod, network.parameter_shapes().values()))
        needs = {
            "a round's steps": (
                24 * settings.copies * settings.ppo.horizon * numbers,
                "copies or ppo.horizon",
            ),
            "the network": (20 * parameters, "network.hidden"),
        }
        require_room(needs, problem.memory)
        return PpoLearner(network, problem, settings)


ALGORITHMS = (Ppo(),)
