"""The thesis's dialogue experiment: six learners and the hand-crafted policy, beside Table 5-1.

Each learner trains for 3,000 dialogues with its default settings. Each is tested on 5,000
dialogues, with weights drawn afresh for every one. All of them meet the same users.
"""

import functools
from pathlib import Path

import numpy as np
from common import WORK, learned, parser

import anypref
from anypref.envs.dialogue.env import SUCCESS, RestaurantDialogue
from anypref.envs.dialogue.trials import Trials
from anypref.front.intervals import bootstrap_interval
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
THESIS = {  # success and turns
    "fixed-0.5-0.5": ("88.2 ± 0.9", "8.93 ± 0.13"),
    "fixed-0.2-0.8": ("85.3 ± 1.0", "9.40 ± 0.16"),
    "fixed-0.8-0.2": ("87.6 ± 0.9", "7.42 ± 0.10"),
    "naive": ("86.4 ± 1.0", "8.08 ± 0.12"),
    "envelope": ("89.5 ± 0.9", "8.08 ± 0.12"),
}
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "dialogue.png"


@functools.cache
def simulator(**env_args):
    return Trials(RestaurantDialogue(**env_args))


def measure(cell, seed):
    """The test dialogues' weights and returns, and a learner's training returns and seconds."""
    weights = sample_weights(np.random.default_rng([1, seed]), TESTS, 2)
    result = {"weights": weights}
    folder = WORK / f"dialogue-{cell}" / f"seed-{seed}"
    if cell != RULES:
        name, settings = folder.parent.name, CELLS[cell] | {"episodes": TRAINING}
        metrics = learned(name, "restaurant-dialogue", seed, **settings)[1]
        log = np.genfromtxt(folder / "episodes.csv", delimiter=",", names=True)
        result["training"] = np.column_stack([log["brevity"], log["success"]])[:TRAINING]
        result["seconds"] = metrics["wall_seconds"]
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


def print_table(results):
    print("| Policy | Success % | Thesis | Turns | Thesis | Utility | Regret | Seconds |")
    print("|---" * 8 + "|")
    for cell, runs in results.items():
        means = np.array([scores(run).mean(1) for run in runs]).T
        success, turns, utility, regret = (
            "{0:.{3}f} ({1:.{3}f} to {2:.{3}f})".format(*bootstrap_interval(values), digits)
            for values, digits in zip(means, (1, 2, 2, 2), strict=True)
        )
        published = THESIS.get(cell, ("", ""))
        seconds = ", ".join(f"{run['seconds']:.0f}" for run in runs if "seconds" in run)
        row = cell, success, published[0], turns, published[1], utility, regret, seconds
        print(f"| {' | '.join(row)} |")
    print("\nSuccess % and turns of each seed")
    for cell, runs in results.items():
        seeds = ("{:.1f} in {:.2f}".format(*scores(run).mean(1)) for run in runs)
        print(f"{cell}: {', '.join(seeds)}")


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
    print_table(results)
    if len(results) == len(CELLS):
        draw(results)


if __name__ == "__main__":
    main()
