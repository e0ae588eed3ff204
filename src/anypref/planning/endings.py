"""What γ = 1 needs: only policies that come to rest have a return.

A policy rests when the episode ends, or when it stays for ever among actions that pay nothing.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from anypref.errors import AnyprefError
from anypref.planning.limits import Work
from anypref.planning.model import Model, state_graph, steps_from


def unbounded(reason: str) -> AnyprefError:
    return AnyprefError(
        f"Returns are unbounded at gamma 1: {reason}. Use a gamma below 1, or make episodes end."
    )


def idle_actions(model: Model, work: Work) -> np.ndarray:
    """The actions, bool [S, A], with which a policy can go on for ever and be paid nothing."""
    idle = model.legal & ~model.rewards.any(axis=2)
    while (leaving := idle & model.may_enter(~idle.any(axis=1))).any():
        work.spend(20 * (model.transitions.nnz + idle.size))
        idle &= ~leaving
    return idle


def resting_policy(model: Model, work: Work) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A policy [S] that is sure to come to rest, and idles wherever it can.

    Also gives the actions [S, A] that keep resting certain, and the states [S] that can idle.
    """
    idle, safe = idle_actions(model, work), model.legal.copy()
    while True:
        work.spend(200 * (model.transitions.nnz + safe.size))
        final = safe & (model.ends | idle)
        steps = steps_from(final.any(axis=1), state_graph(model.transitions, safe).T)
        doomed = np.isinf(steps)
        if not (risky := safe & model.may_enter(doomed)).any():
            break
        safe &= ~risky
    for state in model.states[doomed & (model.start > 0)][:1]:
        raise unbounded(f"from state {state}, no policy is sure to end the episode")
    for state in model.states[doomed & (model.rewards > 0).any(axis=(1, 2))][:1]:
        raise unbounded(f"state {state} pays a reward, and no policy is sure to end from there")
    entries = model.transitions.tocoo()
    nearer = np.zeros(safe.size, dtype=bool)
    nearer[entries.row[steps[entries.col] < steps[entries.row // safe.shape[1]]]] = True
    preference = 4 * idle + 2 * final + (safe & nearer.reshape(safe.shape))
    return preference.argmax(axis=1), safe, idle.sum(axis=1) > 0


def endless_states(chain: sparse.csr_array, ends: np.ndarray) -> np.ndarray:
    """The states of a Markov chain, bool [S], in a loop with no way out."""
    _, group = csgraph.connected_components(chain, connection="strong")
    entries = chain.tocoo()
    exits = entries.row[group[entries.row] != group[entries.col]]
    return ~np.isin(group, np.concatenate([group[exits], group[ends]]))
