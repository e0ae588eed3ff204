"""Front quality of the Q-learners with their default settings, against exact solutions."""

from common import Solved, learned, parser, report

import anypref

FRUIT = {"env_args": {"depth": 7}, "episodes": 5000}
CELLS = {
    f"{task}-{algorithm}": (source, settings | {"algorithm": algorithm})
    for task, source, settings, algorithms in (
        ("fruit", "fruit-tree", FRUIT, ("anchored", "envelope")),
        ("treasure", "deep-sea-treasure", {"steps": 40_000}, ("anchored", "envelope", "naive")),
        ("gym", "deep-sea-treasure-v0", {"steps": 40_000}, ("anchored", "envelope", "naive")),
    )
    for algorithm in algorithms
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--cells", nargs="*", choices=CELLS, default=CELLS)
    arguments.add_argument("--simulator", help=Solved.__doc__)
    options = arguments.parse_args()
    for cell in options.cells:
        source, settings = CELLS[cell]
        runs = [learned(cell, source, seed, **settings)[1] for seed in options.seeds]
        columns = [("direct", "f1"), ("direct", "adaptation_quality")]
        columns += [("measured", "adaptation_quality"), ("predicted", "adaptation_quality")]
        if not cell.startswith("fruit"):
            columns = [("front", "exact_found"), ("direct", "unfinished")]
            columns += [("direct", "normalised_regret"), ("measured", "normalised_regret")]
        for rule, metric in [*columns, ("evaluation", "steps")]:
            values = [run[rule][metric] for run in runs]
            report(f"{cell}: {rule} {metric}", values, 0 if isinstance(values[0], int) else 4)
        report(f"{cell}: seconds", [run["wall_seconds"] for run in runs], 0)
    if options.simulator:
        solved = Solved(options.simulator)
        settings = {"steps": 20_000, "gamma": 0.99, "algorithm": "anchored"}
        runs = [learned("simulator", options.simulator, s, **settings) for s in options.seeds]
        for rule in ("direct", "measured"):
            regrets = [solved.normalised_regret(anypref.load(run, rule)) for run, _ in runs]
            report(f"simulator: {rule} normalised_regret", regrets)


if __name__ == "__main__":
    main()
