"""Policy iteration with exact evaluation, for tasks with loops."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from anypref.front.scaling import FLOAT64_ROUNDING
from anypref.planning.endings import endless_states, resting_policy, unbounded
from anypref.planning.limits import MAX_LOOPING_STATES, Work, check_size
from anypref.planning.model import Model

_SWEEPS = 20  # between evaluations; a sweep costs far less, and backs values up one more step


class PolicyIteration:
    def __init__(self, model: Model, work: Work) -> None:
        states = len(model.states)
        if np.diff(model.transitions.indptr).max() > 1:
            what = "reachable states when a task has both chance and loops"
            check_size(states, MAX_LOOPING_STATES, what, "states")
        self.model, self.work = model, work
        self.batch = 1 + MAX_LOOPING_STATES // model.legal.size  # weights at once
        self.first, self.allowed = model.legal.argmax(axis=1), model.legal
        self.doomed = self.idle = np.zeros(states, dtype=bool)
        if model.gamma == 1:
            first, self.allowed, self.idle = resting_policy(model, work)
            self.doomed = self.allowed.sum(axis=1) == 0  # no allowed action leads to these
            self.first = np.where(self.doomed, self.first, first)

    def solve(
        self, weights: np.ndarray, guesses: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The optimal utility [W] and an optimal policy [W, S], from earlier ones as `guesses`."""
        model = self.model
        # [S, A, W] each. The second gives the size of the terms summed, and so of their rounding.
        rewards, sizes = model.rewards @ weights.T, np.abs(model.rewards) @ weights.T
        policies = np.tile(self.first[:, None], len(weights))  # [S, W]
        if guesses is not None:
            # Values only rise from here, so a state that can idle must start from that zero.
            policies = np.where(self.idle[:, None], policies, guesses.T)
        while True:
            paid = [
                np.take_along_axis(x, policies[:, None], axis=1)[:, 0] for x in (rewards, sizes)
            ]
            values, size = self._values(policies.T, np.stack(paid).T).T
            # Switching only for more than rounding is what stops ties from closing a loop.
            margin = FLOAT64_ROUNDING * (sizes + self._onward(size) + size[:, None])
            base = np.where(self.allowed[..., None], rewards - margin, -np.inf)
            for sweep in range(_SWEEPS):
                q = base + self._onward(values)
                best = q.max(axis=1)
                better = best > values
                if not better.any():
                    if sweep == 0:
                        return model.start @ values, policies.T
                    break
                policies = np.where(better, q.argmax(axis=1), policies)
                values = np.maximum(best, values)

    def evaluate(self, policies: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """The returns [W, K] of `policies` [W, S] under `rewards` [S, A, K]."""
        paid = rewards[np.arange(len(rewards)), policies]
        return self.model.start @ self._values(policies, paid)

    def _onward(self, values: np.ndarray) -> np.ndarray:
        """The discounted value of the next state: [S, W] -> [S, A, W]."""
        model = self.model
        self.work.spend(20_000 + values.shape[1] * (15 * model.legal.size + model.transitions.nnz))
        return (model.transitions @ (model.gamma * values)).reshape(*model.legal.shape, -1)

    def _values(self, policies: np.ndarray, paid: np.ndarray) -> np.ndarray:
        """The values [W, S, K] of `policies` [W, S] that pay `paid` [W, S, K] in each state."""
        model = self.model
        states, actions = model.legal.shape
        total = policies.size
        rows = (np.arange(states) * actions + policies).ravel()
        chain = model.chain(policies)
        discount = np.full(total, model.gamma)
        if model.gamma == 1:
            doomed = np.tile(self.doomed, len(policies))
            endless = endless_states(chain, model.ends.ravel()[rows] | doomed)
            gaining = endless & (paid != 0).any(axis=2).ravel()
            for state in model.states[np.flatnonzero(gaining)[:1] % states]:
                raise unbounded(f"a policy can loop through state {state} and gain for ever")
            discount[endless | doomed] = 0
        system = sparse.eye_array(total) - sparse.diags_array(discount) @ chain
        # The system is diagonally dominant, and without pivoting no state takes another's rounding.
        factors = splu(system.tocsc(), diag_pivot_thresh=0)
        self.work.spend(500_000 + 500 * total + factors.nnz * (30 + factors.nnz / total / 2))
        return factors.solve(paid.reshape(total, -1)).reshape(paid.shape)
