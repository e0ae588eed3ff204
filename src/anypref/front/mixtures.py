"""The best mixture of N policies under C bounds, as each policy's share of the episodes.

`room` [N, C] is each policy's slack in each bound. A mixture is feasible if `shares @ room >= 0`.
"""

from collections.abc import Callable

import numpy as np

CUTS, NUDGE, TOLERANCE = 60, 1e-6, 1e-6


def best_mixture(values: np.ndarray, room: np.ndarray) -> np.ndarray | None:
    """Maximise `min(values @ shares)` for `values` [V, N]. None if no mixture is feasible.

    The simplex method ends on a vertex, so it mixes at most V + C policies.
    """
    from scipy.optimize import linprog

    count = len(room)
    least = np.append(np.ones(len(values)), np.zeros(room.shape[1]))  # one more variable
    solution = linprog(
        np.append(np.zeros(count), -1),
        A_ub=np.column_stack([-np.vstack([values, room.T]), least]),
        b_ub=0 * least,
        A_eq=np.append(np.ones(count), 0)[None],
        b_eq=[1],
        bounds=[(0, None)] * count + [(None, None)],
        method="highs-ds",
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not solution.success:
        return None
    shares = np.where(solution.x[:-1] > 1e-12, solution.x[:-1], 0)
    return shares / shares.sum()


def best_concave_mixture(worth: Callable, room: np.ndarray) -> np.ndarray | None:
    """Maximise `worth(shares)`, which takes [..., N], by Kelley's cutting planes.

    If it isn't concave, the result is the best of the mixtures tried.
    """
    corners, planes, best = np.eye(len(room)), list[np.ndarray](), None
    point = even = corners.mean(axis=0)
    for _ in range(CUTS):
        # Move a little inside the simplex, where log has a finite slope and min seldom a kink.
        point = point + 1e-4 * (np.random.default_rng(len(planes)).dirichlet(1 + 0 * even) - point)
        if not np.isfinite(here := worth(point)):
            point = (point + even) / 2
            continue
        planes.append(here + (worth(point + NUDGE * (corners - point)) - here) / NUDGE)
        if (
            not np.isfinite(planes[-1]).all()
            or (found := best_mixture(np.array(planes), room)) is None
        ):
            break
        point = found
        if worth(point) > (-np.inf if best is None else worth(best)):
            best = point
        if best is not None and (planes @ point).min() - worth(best) < TOLERANCE:
            break
    return best
