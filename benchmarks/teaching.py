"""The twelve teaching schemes beside learning alone, on the restaurant dialogue.

All use the `careful` exploration schedule, but for the cells whose names say otherwise.
Rows go into teaching.csv.
"""

from pathlib import Path

import numpy as np
from common import learned, parser, record
from dialogue import TESTS, simulator

import anypref
from anypref.front.intervals import bootstrap_interval
from anypref.front.safety import hitting_time, moving_success, risk_index
from anypref.front.weights import sample_weights

DIALOGUES, FIRST, BUDGET, THRESHOLD = 2000, 1000, 1500, 0.9
HOWS, WHENS = ("ea", "ca", "eapc"), ("early", "sit", "sut", "fpt")
# Fewer heads than the default make so many runs affordable.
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
CELLS["eapc-fpt-usual-exploration"] = CELLS["eapc-fpt"] | {"exploration": USUAL}
CELLS["alone-by-default"] = {"preset": None}
CELLS["taught-by-default"] = {"preset": None, "teaching": {"budget": 1000}}
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "teaching.png"


def measure(cell, seed):
    """Which training dialogues succeeded."""
    settings = SHARED | CELLS[cell]
    run, metrics = learned(f"teaching-{cell}", "restaurant-dialogue", seed, set=settings)
    succeeded = np.genfromtxt(run / "episodes.csv", delimiter=",", names=True)["success"] > 0
    # The test has no teacher, and new weights for each dialogue.
    weights, agent = sample_weights(np.random.default_rng([1, seed]), TESTS, 2), anypref.load(run)
    returns = simulator().play(lambda obs, mask: agent.act(obs, weights, mask), TESTS, seed)
    figures = {
        "failed": (~succeeded[:FIRST]).sum(),
        "risk_index": risk_index(succeeded, THRESHOLD),
        "hitting_time": hitting_time(succeeded, THRESHOLD) or DIALOGUES,
        "taught": metrics["training"].get("teaching", {}).get("used", 0),
        "utility": (weights * returns).sum(axis=1).mean(),
    }
    record("teaching", "dialogue", cell, seed, figures)
    return succeeded


def draw(results):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.8), layout="constrained")
    panels = figure.subplots(1, len(HOWS), sharey=True)
    for axes, how in zip(panels, HOWS, strict=True):
        styles = {f"{how}-{when}": {"color": f"C{i}"} for i, when in enumerate(WHENS)}
        styles["alone"] = {"color": "black"}
        styles["alone-exploring-less"] = {"color": "grey", "linestyle": "--"}
        for cell, style in styles.items():
            curves = 100 * np.array([moving_success(row) for row in results[cell]])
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
    arguments = parser(__doc__)
    arguments.add_argument("--cells", nargs="+", choices=CELLS, default=list(CELLS))
    options = arguments.parse_args()
    results = {cell: [measure(cell, s) for s in options.seeds] for cell in options.cells}
    if len(results) == len(CELLS):
        draw(results)


if __name__ == "__main__":
    main()
