"""Turn a goal into objectives that a learner can weigh.

The target and each bound become objectives of a policy that remembers its episode's totals. A
weight on a bound is then its Lagrange multiplier, which the usual search finds.
"""

import numpy as np

from anypref.api.searching import Searcher
from anypref.derived import derived_spec
from anypref.evaluation.trials import draw_seeds
from anypref.spec import Spec

QUANTILE_EPISODES = 400


def goal_spec(searcher: Searcher, start: np.ndarray) -> Spec:
    """The objectives whose weighted sums hold the goal's answer."""
    request, goal = searcher.request, searcher.request.goal
    definitions, names = dict(request.definitions), list[str]()

    def add(text: str) -> None:
        names.append(f"goal {len(names)}")
        definitions[names[-1]] = text

    def raised(name: str) -> str:
        """The objective as an expression to maximise, with a cost negated."""
        name = request.cvars[name].objective if name in request.cvars else name
        return f"-{name!r}" if name in goal.costs else repr(name)

    def favour(column: int, sign: int) -> None:
        name = goal.objectives[column]
        if name in request.cvars and searcher.chance and sign > 0:
            for threshold in _thresholds(searcher, start, name):
                add(f"min({raised(name)} - {threshold!r}, 0)")
        elif sign < 0 or name in request.cvars:
            add(f"{sign} * {raised(name)}")
        elif name not in names:
            names.append(name)

    # In a deterministic task, a goal on the mean is a goal on each episode. That form can reach
    # the concave parts of the front, which no weighted sum does.
    each = not (searcher.chance or goal.mix)
    if isinstance(goal.target, str) or not each or request.cvars:
        for column, slope in zip(goal.targets, _slopes(searcher), strict=True):
            favour(column, slope)
    else:
        add(f"-({goal.target.text})" if goal.minimise else goal.target.text)
    for column, sign, limit in zip(
        goal.columns, goal.signs.tolist(), goal.limits.tolist(), strict=True
    ):
        if each:
            add(f"min({sign} * ({raised(goal.objectives[column])} - {limit!r}), 0)")
        else:
            favour(column, sign)
    return derived_spec(searcher.task.spec, definitions, names, goal.costs, searcher.task.limit)


def _slopes(searcher: Searcher) -> list[int]:
    """For each column that the target reads, −1 if it can only gain by less of it, and else 1."""
    goal, known = searcher.request.goal, searcher.agent.measured.policies.returns
    points = np.pad(known, ((0, 0), (0, len(searcher.request.added))), constant_values=1)
    slopes = []
    for column in goal.targets:
        nudged = points.copy()
        nudged[:, column] += 1e-3 * (1 + np.abs(points[:, column]))
        before, after = goal.value(points), goal.value(nudged)
        slopes.append(-1 if (after < before).any() and not (after > before).any() else 1)
    return slopes


def _thresholds(searcher: Searcher, start: np.ndarray, name: str) -> list[float]:
    """Guesses at the best policy's value at risk: the starting policy's, and two higher ones.

    Maximising a CVaR is minimising the mean shortfall below that value.
    """
    request = searcher.request
    objective, share = request.cvars[name]
    with searcher.playing(searcher.agent.model, 6) as (trials, rng):
        played = trials.simulator.play(
            trials.model,
            start[None],
            draw_seeds(rng, QUANTILE_EPISODES),
            searcher.budget,
            trials.derivation,
        )
    totals = played.totals[played.lengths > 0][:, request.spec.objectives.index(objective)]
    levels = np.quantile(totals, [share, (3 * share + 1) / 4, (share + 1) / 2], method="lower")
    return sorted({*levels.tolist()})
