"""Our metrics beside morl-baselines' functions, on the same arrays.

    python benchmarks/peer_metrics.py PEER_PYTHON [RUN...]

PEER_PYTHON is the interpreter of an environment that has morl-baselines. The fronts are random
ones in 2 to 6 objectives, and those of each run's checks.
"""

import json
import subprocess
import sys

import numpy as np

from anypref.api.report import read_run
from anypref.front import metrics
from anypref.front.weights import sample_weights
from anypref.store.folder import RunFolder

TOLERANCE = 1e-9
NAMES = ("hypervolume", "expected utility", "sparsity", "IGD", "maximum utility loss")
# The one file is loaded alone, because importing its package would import torch.
PEER = """
import importlib.metadata, json, runpy, sys
import numpy as np
package = importlib.metadata.distribution("morl-baselines")
peer = runpy.run_path(str(package.locate_file("morl_baselines/common/performance_indicators.py")))
rows = []
for case in json.load(sys.stdin):
    found, true, weights, reference = map(np.array, case)
    rows.append([
        peer["hypervolume"](reference, found), peer["expected_utility"](found, weights),
        peer["sparsity"](found), peer["igd"](true, found),
        peer["maximum_utility_loss"](found, true, weights),
    ])
print(json.dumps([package.version, rows]))
"""


def cases(runs: list[str]) -> list[list[np.ndarray]]:
    """A front, a true front, weights and a reference point for each."""
    rng, pairs = np.random.default_rng(0), []
    for objectives in range(2, 7):
        for count in (1, 2, 10, 40):
            units = 10 ** rng.uniform(-2, 3, objectives)
            pairs.append([units * rng.normal(size=(size, objectives)) for size in (count, 30)])
    for run in (read_run(folder) for path in runs for folder in RunFolder(path).runs()):
        pairs += [
            [check.front, run.arrays.get("exact", run.policies.returns)] for check in run.checks
        ]
    return [
        [
            found,
            true,
            sample_weights(rng, 100, true.shape[1]),
            true.min(axis=0) - np.ptp(true, axis=0),
        ]
        for found, true in pairs
    ]


def main() -> None:
    python, *runs = sys.argv[1:] or sys.exit(__doc__)
    arrays = cases(runs)
    text = json.dumps(arrays, default=np.ndarray.tolist)
    version, theirs = json.loads(
        subprocess.check_output([python, "-c", PEER], input=text, text=True)
    )
    ours = [
        [
            metrics.hypervolume(found, reference),
            metrics.expected_utility(found, weights),
            metrics.sparsity(found),
            metrics.igd(found, true),
            metrics.max_utility_loss(found, true, weights),
        ]
        for found, true, weights, reference in arrays
    ]
    gaps = np.abs(np.subtract(ours, theirs)) / np.maximum(np.abs(theirs), 1e-3)
    print(f"The largest relative difference from morl-baselines {version}, on {len(ours)} fronts")
    for name, gap in zip(NAMES, gaps.max(axis=0), strict=True):
        print(f"  {name}: {gap:.1e}")
    sys.exit(bool(gaps.max() > TOLERANCE))


if __name__ == "__main__":
    main()
