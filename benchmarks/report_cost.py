"""The CPU time that a report adds to a run: python benchmarks/report_cost.py RUN...

A run with more than three objectives is timed again with a made-up front of 2,000 policies.
"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import anypref
from anypref.agent.files import save_agent
from anypref.front.intervals import bootstrap_interval

REPEATS = 5
POLICIES = 2000
# In a new process each time, with no more imported than a run has by its end.
TIMED = """
import sys, time
import jax, scipy.spatial, anypref.training.results
from anypref.store.folder import RunFolder
start = time.process_time()
from anypref.api.report import write_report
write_report(RunFolder(sys.argv[1]))
print(time.process_time() - start)
"""


def measure(name: str, run: Path) -> None:
    command = [sys.executable, "-c", TIMED, str(run)]
    seconds = [float(subprocess.check_output(command)) for _ in range(REPEATS)]
    mean, low, high = bootstrap_interval(seconds)
    each = ", ".join(f"{value:.2f}" for value in seconds)
    size = (run / "report.html").stat().st_size / 1e6
    print(f"{name}: {mean:.2f} s ({low:.2f} to {high:.2f}; {each}), {size:.1f} MB")


def enlarge(run: Path) -> None:
    agent = anypref.load(run)
    table = agent.measured.policies
    sphere = np.abs(np.random.default_rng(0).normal(size=(POLICIES, len(agent.objectives))))
    returns = table.returns.max() * sphere / np.linalg.norm(sphere, axis=1, keepdims=True)
    policies = replace(table[np.arange(POLICIES) % len(table)], returns=returns)
    agent.measured = replace(agent.measured, policies=policies)
    save_agent(agent, run / "agent")


def main() -> None:
    for name in sys.argv[1:] or sys.exit(__doc__):
        with tempfile.TemporaryDirectory() as folder:
            run = shutil.copytree(name, Path(folder) / "run")
            measure(name, run)
            if len(anypref.load(run).objectives) > 3:
                enlarge(run)
                measure(f"{name} with {POLICIES:,} policies", run)


if __name__ == "__main__":
    main()
