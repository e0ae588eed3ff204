"""A network under temporal-difference updates, with its scales, wherever its batches come from."""

from typing import Any, NamedTuple

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Problem
from anypref.algorithms.learner import Clock, Learner, State, Status
from anypref.algorithms.off_policy.update import TWIN, TDUpdate, UpdateState
from anypref.components.optimiser import named_moments
from anypref.components.policy_type import Tensors
from anypref.components.scales import given_scales
from anypref.components.sections import Sections, refill
from anypref.components.trees import tree_map
from anypref.errors import DivergedError
from anypref.front.weights import read_weights, rescale
from anypref.spaces import Array

SETTLING = 0.25  # scales follow the returns for this share of the budget
REGROWTH = 4.0  # after that, one changes only if it proves this many times too small


class Learned(NamedTuple):
    td: UpdateState
    calibrated: Array  # whether the encoder has its statistics
    settles_at: Array  # the progress until which scales follow the returns
    weights: Array  # [M]: the one weighting that it trains for, in the user's units, or zeros
    experience: Any = ()


class TDLearner(Learner):
    knowledge = ("network", "target", "optimiser", "values")

    def __init__(self, td: TDUpdate, problem: Problem) -> None:
        self.td, self.network, self.settings = td, td.network, td.settings
        self.given_scales = given_scales(td.settings, td.network.objectives)
        self.weights = np.zeros(td.network.objectives, np.float32)
        if td.settings.weights is not None:
            self.weights[:] = read_weights(td.settings.weights, problem.spec.objectives)

    def init(self, rng: np.random.Generator, start: Tensors) -> State:
        constants = self.network.initial_constants() | {"scales": 0 * self.weights}
        constants |= {name: start[name] for name in constants if name in start}
        learned = Learned(
            self.td.init(self._parameters(rng, start), constants),
            calibrated=np.bool_("scales" in start),
            settles_at=np.float32(-1 if "scales" in start else SETTLING),
            weights=self.weights,
        )
        return State(self.with_scales(learned, constants["scales"]))

    def imitating(self, model: Model, condition: np.ndarray) -> Tensors:
        return self.network.borrow(model.policy_type, model.tensors)

    def restart(
        self, state: State, rng: np.random.Generator, start: Tensors, weights: np.ndarray
    ) -> State:
        old = state.learned.td
        parameters = self._parameters(rng, self.network.in_scales(start, old.constants["scales"]))
        td = self.td.init(parameters, old.constants)
        learned = state.learned._replace(
            td=td._replace(deterministic=old.deterministic, reward_range=old.reward_range),
            # An extreme weight means the same at any scale, and shows how far its objective goes.
            settles_at=np.float32(1 if weights.max() == 1 else -1),
            weights=np.float32(weights),
        )
        return State(self.with_scales(learned, old.constants["scales"]), state.acting)

    def _parameters(self, rng: np.random.Generator, start: Tensors) -> Tensors:
        """A twin starts as its network does. A new one's values near 0 would lower the targets."""
        drawn = self.td.draw_parameters(rng)
        return {name: np.array(start.get(name.removeprefix(TWIN), x)) for name, x in drawn.items()}

    def policy(self, state: State) -> Model:
        return Model(self.network, tree_map(np.array, state.learned.td.tensors))

    def status(self, state: State) -> Status:
        return Status(float(np.mean(np.asarray(state.learned.td.error))))

    def with_statistics(self, learned: Learned, statistics: Tensors) -> Learned:
        td = learned.td._replace(constants=learned.td.constants | statistics)
        return learned._replace(td=td, calibrated=np.True_)

    def with_scales(self, learned: Learned, scales: np.ndarray) -> Learned:
        scales = np.array(scales if self.given_scales is None else self.given_scales, np.float32)
        constants = learned.td.constants | {"scales": scales}
        if (weights := np.asarray(learned.weights)).any():
            constants["anchors"] = rescale(weights, scales)[None].astype(np.float32)
        return learned._replace(td=learned.td._replace(constants=constants))

    def rescaled(self, learned: Learned, estimate: np.ndarray, clock: Clock) -> Learned:
        scales, settles_at = np.asarray(learned.td.constants["scales"]), float(learned.settles_at)
        moving = (clock.progress <= settles_at) | (estimate > REGROWTH * scales)
        return self.with_scales(learned, np.where(moving, estimate, scales))

    def require_sound(self, learned: Learned, largest_reward: np.ndarray) -> None:
        """Refuse errors that are far beyond any return that the rewards allow."""
        errors, scales = np.asarray(learned.td.error), np.asarray(learned.td.constants["scales"])
        scaled = largest_reward / np.where(scales > 0, scales, np.inf)
        horizon = 1 / max(1 - self.settings.gamma, 1e-4)
        if not (errors <= 1000 * horizon * max(1, scaled.max())).all():
            worst = int(np.nan_to_num(errors, nan=np.inf).argmax())
            vector = self.network.architecture.vector
            name = self.network.spec.objectives[worst] if vector else "the utility"
            raise DivergedError(f"the error in the value of {name} is {errors[worst]:.3g}")

    def named(self, state: State) -> Sections:
        """Each array's place in a checkpoint."""
        learned, td = state.learned, state.learned.td
        return {
            "network": td.parameters | td.constants,
            "target": td.target | {"updates": td.updates},
            "optimiser": named_moments(td.opt_state),
            "values": {"reward_range": td.reward_range, "error": td.error},
            "calibration": {
                "calibrated": learned.calibrated,
                "settles_at": learned.settles_at,
                "weights": learned.weights,
                "deterministic": td.deterministic,
            },
        }

    def save(self, state: State) -> Sections:
        return self.named(state)

    def load(self, state: State, sections: Sections) -> State:
        return refill(state, self.named, sections)
