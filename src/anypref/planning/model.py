"""The part of a task that the solvers see: the states where a choice can still be made."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from anypref.planning.tabular import Tabular


class Model(NamedTuple):
    """Reachable states that aren't terminal. What a row lacks of 1 is the chance of ending."""

    states: np.ndarray  # [S], each state's number in the task
    transitions: sparse.csr_array  # [S·A, S]
    rewards: np.ndarray  # [S, A, M]
    legal: np.ndarray  # bool [S, A]
    ends: np.ndarray  # bool [S, A], whether the action can end the episode
    start: np.ndarray  # [S]
    gamma: float

    def may_enter(self, states: np.ndarray) -> np.ndarray:
        """Which actions, bool [S, A], can lead to one of `states`, bool [S]."""
        return (self.transitions @ states > 0).reshape(self.legal.shape)

    @property
    def deterministic(self) -> bool:
        """Whether each action has one outcome."""
        return bool((np.diff(self.transitions.indptr) + self.ends.ravel()).max(initial=0) <= 1)

    def successors(self) -> np.ndarray:
        """The next state [S, A] in a deterministic task. It is S where the episode ends."""
        following, entries = np.full(self.legal.size, len(self.legal)), self.transitions.tocoo()
        following[entries.row] = entries.col
        return following.reshape(self.legal.shape)

    def chain(self, policies: np.ndarray) -> sparse.csr_array:
        """The Markov chains of `policies` [W, S], as blocks on one diagonal: [W·S, W·S].

        They go together because scipy's overhead outweighs a small system.
        """
        (states, actions), total = self.legal.shape, policies.size
        picked = self.transitions[(np.arange(states) * actions + policies).ravel()]
        shift = np.repeat(np.arange(total) // states * states, np.diff(picked.indptr))
        return sparse.csr_array((picked.data, picked.indices + shift, picked.indptr), (total,) * 2)


def build_model(task: Tabular, gamma: float) -> Model:
    live = np.isfinite(steps_from(task.start > 0, state_graph(task.transitions, task.mask)))
    states = np.flatnonzero(live & ~task.terminal)
    actions = task.mask.shape[1]
    rows = task.transitions[action_rows(states, actions)]
    ends = (rows @ task.terminal > 0).reshape(-1, actions)
    rewards, legal, start = task.rewards[states], task.mask[states], task.start[states]
    return Model(states, rows[:, states], rewards, legal, ends, start, gamma)


def action_rows(states: np.ndarray, actions: int) -> np.ndarray:
    """The rows of a transition matrix that belong to `states`."""
    return (states[:, None] * actions + np.arange(actions)).ravel()


def state_graph(transitions: sparse.csr_array, allowed: np.ndarray) -> sparse.csr_array:
    """[S, S], non-zero where an allowed action can lead from one state to the other."""
    states, actions = allowed.shape
    entries = transitions.tocoo()
    keep = allowed.ravel()[entries.row]
    edges = (entries.row[keep] // actions, entries.col[keep])
    return sparse.csr_array((np.ones(keep.sum()), edges), (states, states))


def steps_from(sources: np.ndarray, graph: sparse.sparray) -> np.ndarray:
    """The fewest steps to each state from any of `sources`, bool [S]; inf if there is no path."""
    return csgraph.dijkstra(graph, indices=np.flatnonzero(sources), unweighted=True, min_only=True)
