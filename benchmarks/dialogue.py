"""The thesis's dialogue experiment: six learners and the hand-crafted policy.

Each learner trains for 3,000 dialogues with its default settings. Each is tested on 5,000
dialogues, with weights drawn afresh for every one. All of them meet the same users.
Rows go into dialogue.csv.
"""

import functools
from pathlib import Path

import numpy as np
from common import WORK, learned, parser, record

import anypref
from anypref.envs.dialogue.env import SUCCESS, RestaurantDialogue
from anypref.envs.dialogue.trials import Trials
from anypref.front.weights import sample_weights

TRAINING, TESTS, WINDOW = 3000, 5000, 500
IDEAL = np.array([-2, SUCCESS])  # every dialogue won in two turns, as the thesis has it
RULES = "hand-crafted"
CELLS = {
    "fixed-0.5-0.5": {"algorithm": "fixed", "weights": (0.5, 0.5)},
    "fixed-0.2-0.8": {"algorithm": "fixed", "weights": (0.2, 0.8)},
    "fixed-0.8-0.2": {"algorithm": "fixed", "weights": (0.8, 0.2)},
    "naive": {"algorithm": "naive"},
    "envelope": {"algorithm": "envelope"},
    "anchored": {"algorithm": "anchored"},
    RULES: {},
    "anchored-hang-up": {"algorithm": "anchored", "env_args": {"hang_up": True}},
}
FIGURES = ("success_percent", "turns", "utility", "regret")
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "dialogue.png"


@functools.cache
def simulator(**env_args):
    return Trials(RestaurantDialogue(**env_args))


def measure(cell, seed):
    """The test dialogues' weights and returns, and a learner's training returns."""
    weights = sample_weights(np.random.default_rng([1, seed]), TESTS, 2)
    result = {"weights": weights}
    folder = WORK / f"dialogue-{cell}" / f"seed-{seed}"
    if cell != RULES:
        name, settings = folder.parent.name, CELLS[cell] | {"episodes": TRAINING}
        learned(name, "restaurant-dialogue", seed, **settings)
        log = np.genfromtxt(folder / "episodes.csv", delimiter=",", names=True)
        result["training"] = np.column_stack([log["brevity"], log["success"]])[:TRAINING]
    if not (kept := folder / "test-returns.npy").exists():
        trials = simulator(**CELLS[cell].get("env_args", {}))
        if cell == RULES:
            folder.mkdir(parents=True, exist_ok=True)
            returns = trials.play(trials.hand_crafted, TESTS, seed)
        else:
            agent = anypref.load(folder)
            returns = trials.play(lambda obs, mask: agent.act(obs, weights, mask), TESTS, seed)
        np.save(kept, returns)
    return result | {"returns": np.load(kept)}


def scores(run):
    """Each test dialogue's success in per cent, turns, utility and regret."""
    weights, returns = run["weights"], run["returns"]
    utility = (weights * returns).sum(1)
    return np.array(
        [100 * returns[:, 1] / SUCCESS, -returns[:, 0], utility, weights @ IDEAL - utility]
    )


def keep(results, seeds):
    for cell, runs in results.items():
        for seed, run in zip(seeds, runs, strict=True):
            means = zip(FIGURES, scores(run).mean(axis=1), strict=True)
            record("dialogue", "thesis", cell, seed, dict(means))


def draw(results):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 7), layout="constrained")
    (*training, key), testing = figure.subplots(2, 3)
    centres = np.linspace(0.025, 0.975, 39)
    for cell, runs in results.items():
        style = {"label": cell, "color": f"C{list(CELLS).index(cell)}"}
        if cell == RULES:
            style |= {"color": "black", "linestyle": ":"}
        elif "env_args" in CELLS[cell]:
            style |= {"color": "C5", "linestyle": "--"}
        if cell != RULES:
            brevity, success = np.mean([run["training"] for run in runs], axis=0).T
            for axes, values in zip(training, (100 * success / SUCCESS, -brevity), strict=True):
                smooth = np.convolve(values, np.ones(WINDOW) / WINDOW, "valid")
                axes.plot(np.arange(WINDOW, TRAINING + 1), smooth, **style)
        weight = np.concatenate([run["weights"][:, 1] for run in runs])
        near = np.abs(weight - centres[:, None]) <= 0.05
        curves = np.hstack([scores(run) for run in runs]) @ near.T / near.sum(1)
        for axes, curve in zip(testing, curves, strict=False):
            axes.plot(centres, curve, **style)
    for axes, label in zip(training, ("Success %", "Turns"), strict=True):
        axes.set(xlabel="Training dialogues", ylabel=label)
        axes.set_title(f"Training, with exploration: mean of the last {WINDOW}")
    for axes, label in zip(testing, ("Success %", "Turns", "Utility"), strict=True):
        axes.set(xlabel="Weight of success", ylabel=label, title="Test: mean within ± 0.05")
    for axes in (*training, *testing):
        axes.grid(alpha=0.3)
    key.axis("off")
    key.legend(*testing[0].get_legend_handles_labels(), loc="center", frameon=False, fontsize=12)
    figure.savefig(FIGURE, dpi=90)


def main():
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("--cells", nargs="+", choices=CELLS, default=list(CELLS))
    options = arguments.parse_args()
    results = {cell: [measure(cell, seed) for seed in options.seeds] for cell in options.cells}
    keep(results, options.seeds)
    if len(results) == len(CELLS):
        draw(results)


if __name__ == "__main__":
    main()
