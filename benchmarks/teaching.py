"""The twelve teaching schemes beside learning alone, on the restaurant dialogue.

All use the `careful` exploration schedule, but for the cells whose names say otherwise.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from common import WORK
from dialogue import TESTS, simulator

import anypref
from anypref.front.intervals import bootstrap_interval
from anypref.front.safety import hitting_time, moving_success, risk_index
from anypref.front.weights import sample_weights

SEEDS, DIALOGUES, FIRST, BUDGET, THRESHOLD = 5, 2000, 1000, 1500, 0.9
HOWS, WHENS = ("ea", "ca", "eapc"), ("early", "sit", "sut", "fpt")
# Fewer heads than the default make the eighty runs affordable.
SHARED = {"episodes": DIALOGUES, "preset": "careful", "network.heads": 16, "update.every": 4}
SHARED |= {"evaluation.checks": 0, "evaluation.steps": 80_000}
CELLS = {
    "alone": {},
    "alone-exploring-less": {"exploration.start": 0.02},
    **{
        f"{how}-{when}": {"teaching": {"how": how, "when": when, "budget": BUDGET}}
        for how in HOWS
        for when in WHENS
    },
}
USUAL = {"start": 1.0, "end": 0.2, "repeat": 100, "curiosity": 0.5, "warmup": 1000}
CELLS |= {
    f"{x}-usual-exploration": CELLS[x] | {"exploration": USUAL} for x in ("alone", "eapc-fpt")
}
CELLS["taught-by-default"] = {"preset": None, "teaching": {"budget": 1000}}
COLUMNS = {  # and their digits
    f"Failed of the first {FIRST:,}": 0,
    "Risk index": 0,
    "Hitting time": 0,
    "Turns taught": 0,
    "Final utility": 2,
}
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "teaching.png"


def measure(cell):
    """For each seed, which training dialogues succeeded, and the columns."""
    folder = WORK / f"teaching-{cell}"
    if (folder / "settings.json").exists():
        anypref.resume(folder)
    else:
        anypref.learn("restaurant-dialogue", seeds=SEEDS, out=folder, set=SHARED | CELLS[cell])
    results = []
    for seed in range(SEEDS):
        run = folder / f"seed-{seed}"
        succeeded = np.genfromtxt(run / "episodes.csv", delimiter=",", names=True)["success"] > 0
        training = json.loads((run / "metrics.json").read_text())["training"]
        row = (
            (~succeeded[:FIRST]).sum(),
            risk_index(succeeded, THRESHOLD),
            hitting_time(succeeded, THRESHOLD) or DIALOGUES,
            training.get("teaching", {}).get("used", 0),
            final_utility(run, seed),
        )
        results.append((succeeded, row))
    return [np.array(part) for part in zip(*results, strict=True)]


def final_utility(run, seed):
    """Without the teacher, under new weights for each test dialogue."""
    if not (kept := run / "test-utility.txt").exists():
        weights = sample_weights(np.random.default_rng([1, seed]), TESTS, 2)
        agent = anypref.load(run)
        returns = simulator().play(lambda obs, mask: agent.act(obs, weights, mask), TESTS, seed)
        kept.write_text(str((weights * returns).sum(axis=1).mean()))
    return float(kept.read_text())


def print_table(results):
    print(f"| Scheme | {' | '.join(COLUMNS)} |\n" + "|---" * (1 + len(COLUMNS)) + "|")
    for cell, (_, rows) in results.items():
        parts = []
        for values, digits in zip(rows.T, COLUMNS.values(), strict=True):
            mean, low, high = (f"{x:.{digits}f}" for x in bootstrap_interval(values))
            seeds = ", ".join(f"{x:.{digits}f}" for x in values)
            parts.append(f"**{mean}** ({low} to {high})<br>{seeds}" if np.ptp(values) else mean)
        print(f"| {cell} | {' | '.join(parts)} |")


def draw(results):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.8), layout="constrained")
    panels = figure.subplots(1, len(HOWS), sharey=True)
    for axes, how in zip(panels, HOWS, strict=True):
        styles = {f"{how}-{when}": {"color": f"C{i}"} for i, when in enumerate(WHENS)}
        styles["alone"] = {"color": "black"}
        styles["alone-exploring-less"] = {"color": "grey", "linestyle": "--"}
        for cell, style in styles.items():
            curves = 100 * np.array([moving_success(row) for row in results[cell][0]])
            steps = np.arange(DIALOGUES - curves.shape[1], DIALOGUES)[::10] + 1
            mean, low, high = np.array([bootstrap_interval(x) for x in curves.T[::10]]).T
            axes.plot(steps, mean, label=cell.removeprefix(f"{how}-").replace("-", " "), **style)
            axes.fill_between(steps, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set(title=how, xlabel="Training dialogues", ylim=(30, 100))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Success % of the last 100")
    panels[-1].legend(loc="lower right")
    figure.savefig(FIGURE, dpi=90)


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--cells", nargs="+", choices=CELLS, default=list(CELLS))
    options = arguments.parse_args()
    results = {cell: measure(cell) for cell in options.cells}
    print_table(results)
    if len(results) == len(CELLS):
        draw(results)


if __name__ == "__main__":
    main()
