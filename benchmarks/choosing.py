"""Score `elicit` and `infer_weights`: python benchmarks/choosing.py FRUIT_TREE_RUN..."""

import argparse
import itertools
from collections.abc import Sequence

import numpy as np

import anypref
from anypref.agent.questions import interview
from anypref.front.inference import infer_weights
from anypref.front.intervals import bootstrap_interval
from anypref.front.weights import sample_weights
from anypref.store.folder import RunFolder

QUESTIONS = 15


def report(name: str, values: Sequence[float], each: bool = True) -> None:
    mean, low, high = bootstrap_interval(values)
    seeds = f"; each: {', '.join(f'{value:.4g}' for value in values)}" if each else ""
    print(f"{name}: {mean:.4g} (95% interval {low:.4g} to {high:.4g}{seeds})")


def regrets(front: anypref.Front, exact: np.ndarray, people: int, slip: bool) -> list[float]:
    """Each simulated person's loss, in % of their best utility on the exact front."""
    rng, losses = np.random.default_rng(0), []
    for weights in sample_weights(np.random.default_rng(1), people, len(front.objectives)):
        # Among the first ten, so that an early stop seldom comes before it.
        count, wrong = itertools.count(), rng.integers(10) if slip else None

        def ask(first, second, weights=weights, count=count, wrong=wrong):
            prefers = weights @ list(first.values()) > weights @ list(second.values())
            return prefers != (next(count) == wrong)

        chosen = front.returns[
            (front.returns @ interview(front, ask, QUESTIONS, rng).weights).argmax()
        ]
        losses.append(100 * max(1 - chosen @ weights / (exact @ weights).max(), 0))
    return losses


def fruit(agents: list[anypref.Agent], people: int) -> None:
    env_args = RunFolder(agents[0].path).origin().settings.env_args
    plan = anypref.plan("fruit-tree", gamma=agents[0].gamma, env_args=env_args)
    returns = plan.returns
    exact = anypref.Front(plan.objectives, "exact", plan.gamma, returns, 0 * returns, plan.weights)
    for slip in (False, True):
        name = f"% regret after {QUESTIONS} questions{', one wrong' * slip}"
        report(f"{name}, exact front", regrets(exact, returns, people, slip), each=False)
        losses = [regrets(agent.front, returns, people, slip) for agent in agents]
        if len(agents) > 1:
            report(f"{name}, measured fronts", np.mean(losses, axis=1))
        else:
            report(f"{name}, measured front", losses[0], each=False)
    rng = np.random.default_rng(2)
    for episodes, noise in ((0, 0), (3, 0), (6, 0), (6, 0.05), (15, 0.05)):
        losses = []
        for weights in sample_weights(rng, 1000, returns.shape[1]):
            seen = rng.choice(returns, episodes, replace=False)
            scores = 10 * (seen @ weights) * (1 + noise * rng.standard_normal(episodes))
            inferred = infer_weights(seen, scores) if episodes else np.ones_like(weights)
            utility = returns @ weights
            losses.append(100 * (1 - utility[(returns @ inferred).argmax()] / utility.max()))
        report(f"% regret from {episodes} scores with {noise:.0%} noise", losses, each=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--people", type=int, default=100, help="simulated, for each front")
    arguments = parser.parse_args()
    agents = [anypref.load(run.path) for path in arguments.runs for run in RunFolder(path).runs()]
    fruit(agents, arguments.people)


if __name__ == "__main__":
    main()
