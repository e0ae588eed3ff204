"""Training in two parts beside training at once, on the cluster task. Rows go into suite.csv."""

import tempfile

from common import parser
from suite import record
from suite_tasks import TASKS

import anypref


def main():
    task = TASKS["cluster"]
    settings = task.settings | {"algorithm": "anchored", "evaluation": {"checks": 0}}
    for seed in parser(__doc__).parse_args().seeds:
        with tempfile.TemporaryDirectory() as out:
            whole, _ = (
                anypref.learn(task.source, steps=steps, seed=seed, out=f"{out}/{steps}", **settings)
                for steps in (100_000, 20_000)
            )
            second = anypref.learn(from_run=f"{out}/20000", steps=80_000, out=f"{out}/second")
            for agent, label in ((whole, "100k at once"), (second, "20k then 80k")):
                record("cluster", label, seed, "anchored", task.score(agent.act))


if __name__ == "__main__":
    main()
