"""Backward induction, for tasks without loops: one pass solves a whole batch of weights."""

import numpy as np

from anypref.planning.limits import Work
from anypref.planning.model import Model, action_rows, state_graph

_MAX_LAYERS = 10_000  # each costs a pass of Python


def find_layers(model: Model) -> list[np.ndarray] | None:
    """Groups of states that lead only to earlier groups, or None if the task has a loop."""
    graph = state_graph(model.transitions, model.legal & (model.gamma > 0))
    waiting, parents = np.diff(graph.indptr), graph.T.tocsr()
    layers: list[np.ndarray] = []
    layer = np.flatnonzero(waiting == 0)
    while len(layer) and len(layers) < _MAX_LAYERS:
        layers.append(layer)
        # A long episode has many small layers, for which scipy's indexing is slow.
        edges = (
            [parents.indices[parents.indptr[s] : parents.indptr[s + 1]] for s in layer.tolist()]
            if len(layer) < 100
            else [parents[layer].indices]
        )
        above, counts = np.unique(np.concatenate(edges), return_counts=True)
        waiting[above] -= counts
        layer = above[waiting[above] == 0]
    return layers if sum(map(len, layers)) == len(waiting) else None


class Induction:
    def __init__(self, model: Model, layers: list[np.ndarray], work: Work) -> None:
        self.model, self.work = model, work
        actions = model.legal.shape[1]
        onward = model.gamma * model.transitions[action_rows(np.concatenate(layers), actions)]
        ends = actions * np.cumsum([len(layer) for layer in layers])
        self.layers = [
            (s, onward[end - actions * len(s) : end]) for s, end in zip(layers, ends, strict=True)
        ]
        self.batch = 1 + 500_000 // model.legal.size  # weights at once, to bound the memory

    def solve(
        self, weights: np.ndarray, guesses: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The optimal utility [W] and an optimal policy [W, S]. One pass needs no `guesses`."""
        values, policies = self.optimal(weights)
        return self.model.start @ values, policies

    def optimal(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The optimal utility of each state [S, W], and an optimal policy [W, S]."""
        model = self.model
        self._charge(len(weights))
        values = np.zeros((len(model.states), len(weights)))
        policies = np.zeros(values.shape, dtype=np.int32)
        for states, onward in self.layers:
            q = onward @ values + model.rewards[states].reshape(-1, weights.shape[1]) @ weights.T
            q = q.reshape(len(states), -1, len(weights))
            q[~model.legal[states]] = -np.inf
            values[states], policies[states] = q.max(axis=1), q.argmax(axis=1)
        return values, policies.T

    def evaluate(self, policies: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """The returns [W, K] of `policies` [W, S] under `rewards` [S, A, K]."""
        return np.tensordot(self.model.start, self.values(policies, rewards), axes=1)

    def values(self, policies: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """Their returns from each state: [S, W, K]."""
        self._charge(len(policies) * rewards.shape[2])
        values = np.zeros((len(rewards), len(policies), rewards.shape[2]))
        for states, onward in self.layers:
            future = onward @ values.reshape(len(values), -1)
            future = future.reshape(len(states), -1, *values.shape[1:])  # [layer, A, W, K]
            actions = policies.T[states]
            taken = future[np.arange(len(states))[:, None], actions, np.arange(len(policies))]
            values[states] = rewards[states[:, None], actions] + taken
        return values

    def _charge(self, columns: int) -> None:
        per_column = 10 * self.model.legal.size + self.model.transitions.nnz
        self.work.spend(columns * per_column + 30_000 * len(self.layers))
