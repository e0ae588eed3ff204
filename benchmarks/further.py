"""Training in two parts beside training at once, on the cluster task. Rows go into suite.csv."""

import tempfile

from common import parser
from suite import print_table, record
from suite_tasks import TASKS

import anypref


def main():
    task = TASKS["cluster"]
    # Direct selection needs no measured front, so measuring is kept short.
    settings = task.settings | {"algorithm": "anchored", "evaluation": {"steps": 2000, "checks": 0}}
    for seed in parser(__doc__).parse_args().seeds:
        with tempfile.TemporaryDirectory() as out:
            for name, steps in (("whole", 100_000), ("first", 20_000)):
                anypref.learn(task.source, steps=steps, seed=seed, out=f"{out}/{name}", **settings)
            anypref.learn(from_run=f"{out}/first", steps=80_000, out=f"{out}/second")
            for name, label in (("whole", "100k at once"), ("second", "20k then 80k")):
                figures = task.score(anypref.load(f"{out}/{name}", "direct").act)
                print(name, seed, figures, anypref.load(f"{out}/{name}").model.scales)
                record("cluster", label, seed, "anchored", figures)
    print_table()


if __name__ == "__main__":
    main()
