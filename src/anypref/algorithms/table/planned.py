"""The policy type of `table` for derived objectives: a plan for each state, step and totals."""

import numpy as np

from anypref.algorithms.table.lookup import features, nearest_state
from anypref.components.policy_type import PolicyType, Shapes, Tensors
from anypref.planning.nodes import find_node, rows_at
from anypref.spaces import Array, Record
from anypref.spec import Observation


class Planned(PolicyType):
    """A condition is weights, and the number from 1 of a policy, or 0 for the best at the weights.

    It has the tensors of `state_index` and `Unrolled.tables`, and each policy's scaled `returns`.
    """

    name, description, closed = "planned", Record, True

    def shapes(self) -> Shapes:
        return {"scales": (self.objectives,)}

    def anchors(self, tensors: Tensors) -> np.ndarray:
        return tensors["conditions"].astype(float)

    def act(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        cells = self._cells(tensors, observation, conditions)
        action = rows_at(tensors["actions"].ravel(), cells).astype(np.int64)
        legal = np.broadcast_to(observation.mask, (action.shape[0], self.spec.actions.size))
        flags = legal.astype(np.float32)
        allowed = np.take_along_axis(flags, action, axis=1) > 0
        return np.where(allowed, action, flags.argmax(axis=1)[:, None]).astype(np.int32)

    def predict(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        values = tensors["values"].reshape(-1, self.objectives)
        return rows_at(values, self._cells(tensors, observation, conditions)) / tensors["scales"]

    def _cells(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        """The place [B, W] of each node and policy in a flat table of both."""
        vector, own = observation.vector, self.spec.base.observations.size
        seen = observation._replace(
            vector=vector[:, :own] if own else np.zeros((vector.shape[0], 0))
        )
        node = find_node(tensors, nearest_state(tensors, features(seen)), vector[:, own:])
        best = (self.weights_of(conditions) @ tensors["returns"].T).argmax(axis=-1)
        pinned = conditions[..., -1].astype(np.int64)
        return node[:, None] * len(tensors["returns"]) + np.where(pinned > 0, pinned - 1, best)
