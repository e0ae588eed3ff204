"""The exact best policies of a tabular task for derived objectives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anypref.derived import Definitions, Derivation, derived_spec, read_definitions
from anypref.errors import AnyprefError, TooLargeError
from anypref.front.dominance import supporting_weights
from anypref.front.weights import Weights, read_weighting
from anypref.planning.induction import find_layers
from anypref.planning.limits import MAX_BRANCHES, MAX_OPERATIONS, MAX_VECTORS, check_size
from anypref.planning.model import build_model
from anypref.planning.nodes import find_node
from anypref.planning.tabular import Tabular
from anypref.planning.unroll import Outcomes, Unrolled
from anypref.spaces import ActionSpace, Field, ObservationSpace
from anypref.spec import Spec


@dataclass(frozen=True, eq=False)
class DerivedPlan:
    """The convex coverage set of expected values, in ascending order of the first objective."""

    spec: Spec
    returns: np.ndarray  # [N, K]
    weights: np.ndarray  # [N, K], at which that vector alone is best
    tables: Mapping[str, np.ndarray]
    gamma: float = 1.0

    @property
    def objectives(self) -> tuple[str, ...]:
        return self.spec.objectives

    def act(self, state: int, weights: Weights, *, totals: Any = None, step: Any = None) -> int:
        """The action of the policy that is best for `weights`, after `step` steps and `totals`."""
        vector = self.spec.observe(state, None, totals, step)[0].vector
        node = find_node(self.tables, vector[:, 0].astype(int), vector[:, 1:])[0]
        utility = (self.returns * self.spec.signs) @ read_weighting(weights, self.objectives)
        return int(self.tables["actions"][node, utility.argmax()])


def plan_derived(
    task: Tabular,
    derive: Definitions,
    objectives: Sequence[str] | None,
    minimise: Sequence[str],
    limit: int | None,
) -> DerivedPlan:
    (states, actions), (texts, functions) = task.mask.shape, read_definitions(derive)
    if strays := [name for name in minimise if name not in texts]:
        raise AnyprefError(f"`plan` minimises only derived objectives, not {strays[0]!r}.")
    model = build_model(task, 1.0)
    if not len(model.states):
        raise AnyprefError("Every episode of this task is over before its first step.")
    if (layers := find_layers(model)) is None and limit is None:
        raise AnyprefError(
            "This task has loops, so its episodes need a time limit to have totals. Give "
            "--max-episode-steps."
        )
    state = Field(kind="category", shape=(), low=(0,), high=(states - 1,))
    base = Spec(
        observations=ObservationSpace(fields=(state,)),
        actions=ActionSpace(counts=(actions,), starts=(0,)),
        objectives=task.objectives,
    )
    spec, entries = derived_spec(base, texts, objectives, minimise), task.transitions.tocoo()
    if task.start[task.terminal].any():
        raise AnyprefError("A derived objective needs episodes that don't start at their end.")
    target = np.where(task.terminal[entries.col], -1, entries.col)
    outcomes = Outcomes(
        entries.row, target, entries.data, task.outcome_rewards, task.mask, task.start
    )
    horizon = min(limit or np.inf, len(layers) if layers else np.inf)
    unrolled = Unrolled(outcomes, Derivation(spec, functions), int(horizon), np.inf)
    cost = 30 * unrolled.branches * len(spec.objectives) + 100_000 * len(unrolled.layers)
    most = min(2 * MAX_VECTORS, MAX_OPERATIONS // cost)
    returns, recipes, whole = unrolled.coverage(most)
    if not whole:
        raise TooLargeError(
            f"Exact planning can solve {most:,} weightings of this task, and its front needs more. "
            "Name fewer --objectives, or learn the task instead."
        )
    rows, weights = supporting_weights(returns, 1e-9)
    nodes = sum(len(layer.state) for layer in unrolled.layers)
    check_size(nodes * len(rows) * returns.shape[1], 4 * MAX_BRANCHES, "values", "objectives")
    order = np.lexsort((returns[rows] * spec.signs).T[::-1])
    tables = unrolled.tables(recipes[rows[order]], nodes)
    return DerivedPlan(spec, returns[rows[order]] * spec.signs + 0.0, weights[order], tables)
