"""The routes that policies take through the deep sea."""

import itertools
from collections.abc import Iterable

import numpy as np

from anypref.agent.files import load_agent
from anypref.envs.catalog import BUILT_IN
from anypref.envs.describe import describe_observations
from anypref.report.data import RunData, Sea
from anypref.spec import Observation

# MO-Gymnasium's default map, moves and observations are those of our own.
SEAS = {
    "deep-sea-treasure": "deep-sea-treasure",
    "anypref/DeepSeaTreasure-v0": "deep-sea-treasure",
    "deep-sea-treasure-v0": "deep-sea-treasure",
    "deep-sea-treasure-image": "deep-sea-treasure-image",
    "anypref/DeepSeaTreasureImage-v0": "deep-sea-treasure-image",
}


def sea_of(run: RunData) -> Sea | None:
    task = run.task
    if task["source"] not in SEAS or set(task["env_args"]) - {"treasures"}:
        return None
    sea, agent = BUILT_IN[SEAS[task["source"]]].make(**task["env_args"]), load_agent(run.path)
    spec, count = agent.spec, len(run.table)
    if spec.actions.words or len(spec.base.objectives) != sea.arrival_rewards.shape[1]:
        return None
    # The sea's own space, because an agent from a log lays its observations out as columns.
    vectors, images, _ = describe_observations(sea.observation_space).flatten(sea.observations)
    states, totals = np.zeros(count, int), np.zeros((count, len(spec.base.objectives)))
    legal, visited = np.ones((count, spec.actions.size), bool), [states]
    for step in range(min(run.metrics["evaluation"]["episode_cap"], len(vectors))):
        if (over := sea.terminal[states]).all():
            break
        cells = Observation(vectors[states], tuple(image[states] for image in images), legal)
        seen = spec.remember(cells, totals, np.full(count, step))
        moves = agent.model.actions(seen, run.table.condition[:, None])[:, 0]
        moves = spec.actions.table()[moves]
        states = np.where(over, states, sea.successors[states, moves])
        totals = totals + sea.arrival_rewards[states] * spec.base.signs
        visited.append(states)

    def cells_of(route: Iterable[int]) -> list[tuple[int, int]]:
        """Without the steps that stand still."""
        return [divmod(int(state), len(sea.gold)) for state, _ in itertools.groupby(route)]

    rules = {}
    if (playback := run.playback) and len(playback.spans):
        for name, (first, last, _) in zip(playback.names, playback.spans[1:, 0], strict=False):
            moves = playback.steps[first:last, 0].astype(int)
            route = itertools.accumulate(moves, lambda s, move: sea.successors[s, move], initial=0)
            rules[name] = cells_of(route)
    routes = [cells_of(route) for route in np.transpose(visited)]
    return Sea(sea.rock, sea.gold, routes, rules)
