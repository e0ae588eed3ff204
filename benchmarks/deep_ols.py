"""Deep OLS on deep sea treasure, raw and from pixels, and the figure of its error by iteration."""

from pathlib import Path

import numpy as np
from common import learned, parser, record
from matplotlib.figure import Figure

from anypref.front.intervals import bootstrap_interval

TASKS = {"raw": "deep-sea-treasure", "image": "deep-sea-treasure-image"}
CAR = "mo-mountaincar-timemove-v0"
VARIANTS = ("dol", "dol-fr", "dol-pr")
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "deep-ols.png"
FLOOR = 1e-4  # the log axis shows smaller errors, and none, here


def error_curves(runs, length):
    """[seeds, iterations]. A run that ended early keeps its last error."""
    errors = [[row["max_ccs_error"] for row in run["iterations"]] for run in runs]
    return np.array([np.pad(curve, (0, length - len(curve)), mode="edge") for curve in errors])


def draw(axes, task, results):
    length = max(len(run["iterations"]) for runs in results.values() for run in runs)
    steps = np.arange(1, length + 1)
    for variant, runs in results.items():
        curves = error_curves(runs, length)
        mean, low, high = np.maximum([bootstrap_interval(column) for column in curves.T], FLOOR).T
        axes.plot(steps, mean, label=variant)
        axes.fill_between(steps, low, high, alpha=0.2)
        for run, curve in zip(runs, curves, strict=True):
            kept = run["iterations"][-1]["policies"]
            figures = {"mean_error": curve[2:20].mean(), "policies": kept}
            record("deep_ols", task, variant, run["seed"], figures)
    axes.set(title=task.capitalize(), xlabel="Iteration", yscale="log")
    axes.grid(alpha=0.3)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="+", choices=[*TASKS, "car"], default=TASKS)
    arguments.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    options = arguments.parse_args()
    if "car" in options.tasks:
        for seed in options.seeds:
            _, run = learned("car", CAR, seed, algorithm="dol-pr", steps=200_000)
            figures = {"expected_utility": run["measured"]["expected_utility"]}
            record(
                "deep_ols", "car", "dol-pr", seed, figures | {"policies": run["front"]["policies"]}
            )
    tasks = [task for task in options.tasks if task in TASKS]
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, task in zip(panels, tasks, strict=False):
        results = {
            variant: [
                learned(f"{task}-{variant}", TASKS[task], seed, algorithm=variant)[1]
                for seed in options.seeds
            ]
            for variant in options.variants
        }
        draw(axes, task, results)
    if len(tasks) == len(TASKS) and len(options.variants) == len(VARIANTS):
        panels[0].set_ylabel("Max CCS error")
        panels[0].legend()
        figure.savefig(FIGURE, dpi=110)


if __name__ == "__main__":
    main()
