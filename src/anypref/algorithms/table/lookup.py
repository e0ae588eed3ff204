"""The policy type of `table`: stored policies, and their values in each state that was seen."""

import numpy as np

from anypref.components.policy_type import PolicyType, Shapes, Tensors
from anypref.planning.nodes import rows_at
from anypref.spaces import Array, Record
from anypref.spec import Observation

MASK_DISTANCE = 1e-6  # a mask only decides between states whose observations are equally near
ROUNDING = 2e-6  # an action must gain more than this share to replace a stored policy's own


class Lookup(PolicyType):
    """A condition is weights, and the number from 1 of a stored policy to follow, or 0.

    Under 0 each step takes the stored policy that is best from that state for the weights, and
    improves on its action by looking one step ahead. That is generalised policy improvement with
    one policy's action values, so it earns at least as much as any stored policy.

    The tensors are for S states, K policies, of which the first J have action values, A actions,
    M objectives and F features. Their sizes depend on the data.

        keys [S, F], order [S], metric [F]    the states, their order as bytes, and distance
        actions [S, K], values [S, K, M]      values are pessimistic
        caution [S, K or 1, M]                what pessimism took off them
        q [S, J, A, M], tried [S, A]
        conditions [N, M + 1]                 the anchors
    """

    name, description, repeats = "table", Record, "observations"

    def shapes(self) -> Shapes:
        return {"scales": (self.objectives,)}

    def condition(self, weights: Array, rule: int) -> Array:
        return super().condition(weights, 0)  # the last number is a policy's, and not a rule

    def anchors(self, tensors: Tensors) -> np.ndarray:
        return tensors["conditions"].astype(float)

    def act(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        return self._decide(tensors, observation, conditions, False)[0].astype(np.int32)

    def predict(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        return self._decide(tensors, observation, conditions, True)[1]

    def _decide(
        self, tensors: Tensors, observation: Observation, conditions: Array, predicting: bool
    ) -> tuple[Array, Array]:
        """Actions [B, W] and, if `predicting`, their values [B, W, M]."""
        state = nearest_state(tensors, features(observation))
        weights, pinned = self.weights_of(conditions), conditions[..., -1].astype(np.int64)
        utilities = weights @ rows_at(tensors["values"], state).transpose(0, 2, 1)  # [B, W, K]
        policy = np.where(pinned > 0, pinned - 1, utilities.argmax(axis=-1))
        action = _cells(tensors["actions"], state, policy).astype(np.int64)

        guide = utilities[..., : tensors["q"].shape[1]].argmax(axis=-1)
        q = _cells(tensors["q"], state, guide)  # [B, W, A, M]
        scores = (q @ weights[..., None])[..., 0]
        scores = np.where(rows_at(tensors["tried"], state)[:, None], scores, np.float32(-1e30))
        scores = np.where(observation.mask[:, None], scores, np.float32(-np.inf))
        improved, utility = scores.argmax(axis=-1), utilities.max(axis=-1)

        gains = scores.max(axis=-1) > utility + ROUNDING * (1 + abs(utility))
        allowed = np.take_along_axis(scores, action[..., None], axis=2)[..., 0] > -np.inf
        keep = allowed & ((pinned > 0) | ~gains)
        values = None
        if predicting:
            ahead = np.take_along_axis(q, improved[..., None, None], axis=2)[:, :, 0]
            values = np.where(keep[..., None], _cells(tensors["values"], state, policy), ahead)
            followed = np.minimum(np.where(keep, policy, guide), tensors["caution"].shape[1] - 1)
            values = values + _cells(tensors["caution"], state, followed)
        return np.where(keep, action, improved), values


def features(observation: Observation) -> Array:
    """All that tells states apart, as float32 [B, F]: the vector, any pixels, and the mask."""
    vector, images, mask = observation
    pixels = [image.reshape(-1, np.prod(image.shape[1:])).astype(np.float32) for image in images]
    if isinstance(mask, np.ndarray) and len(mask) < len(vector):
        mask = np.broadcast_to(mask, (len(vector), mask.shape[1]))
    parts = [*[vector] * bool(vector.shape[1]), *pixels, mask.astype(np.float32)]
    return np.concatenate(parts, axis=1) + np.float32(0)  # which turns −0 into 0


def as_bytes(rows: np.ndarray) -> np.ndarray:
    """Each row [B, F] as one item that can be sorted and compared."""
    return np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]


def state_index(keys: np.ndarray, actions: int) -> Tensors:
    """What `nearest_state` needs, from the features [S, F] of the states."""
    spread = np.ptp(keys, axis=0)
    metric = np.where(spread > 0, 1 / spread.clip(1e-30), 0).astype(np.float32)
    metric[-actions:] = MASK_DISTANCE / actions
    return {"keys": np.array(keys), "metric": metric, "order": np.argsort(as_bytes(keys))}


def nearest_state(tensors: Tensors, rows: Array) -> Array:
    """The state [B] of each row of features. One that was never seen gets the nearest."""
    keys, order = tensors["keys"], tensors["order"]

    def search(some: Array) -> Array:
        return (abs(some[:, None] - keys) * tensors["metric"]).sum(axis=-1).argmin(axis=-1)

    if not isinstance(rows, np.ndarray):
        return search(rows)
    places = np.searchsorted(as_bytes(keys), as_bytes(rows), sorter=order)
    state = order[np.minimum(places, len(order) - 1)]
    for row in np.flatnonzero((keys[state] != rows).any(axis=1)):
        state[row] = search(rows[row : row + 1])[0]
    return state


def _cells(table: np.ndarray, state: Array, column: Array) -> Array:
    """`table[state, column]` for states [B] and columns [B, W]."""
    return rows_at(table.reshape(-1, *table.shape[2:]), state[:, None] * table.shape[1] + column)
