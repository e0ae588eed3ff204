"""morl-baselines on the suite's MO-Gymnasium tasks. Rows go into suite.csv.

It runs in an environment of its own, which the first use installs into .peer. Envelope and GPI-LS
stop at the task's steps or after --minutes, and CAPQL takes all the steps.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import mo_gymnasium
import numpy as np
import suite
from common import WORK, parser
from suite_tasks import TASKS

HERE = Path(__file__).parent
REQUIREMENTS = ("torch==2.13.0", "morl-baselines[jax]==1.3.0", "box2d", "gymnasium[mujoco]")
STANDARD = [name for name, task in TASKS.items() if task.weights]


def peer_python():
    python = HERE / ".peer" / "bin" / "python"
    if not (HERE / ".peer" / "ready").exists():
        subprocess.check_call([sys.executable, "-m", "venv", HERE / ".peer"])
        subprocess.check_call([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS])
        (HERE / ".peer" / "ready").touch()
    return python


def peer_result(name, script, *arguments, weights):
    """The JSON that `script` prints last. A finished run is reused."""
    saved = WORK / f"{name}.json"
    if not saved.exists():
        WORK.mkdir(exist_ok=True)
        np.save(saved.with_suffix(".npy"), weights)
        command = [peer_python(), HERE / script, *map(str, arguments), saved.with_suffix(".npy")]
        output = subprocess.check_output(command, env=os.environ | {"WANDB_MODE": "disabled"})
        saved.write_bytes(output.splitlines()[-1])
    return json.loads(saved.read_text())


def measure(name, peer, seed, minutes):
    task, steps = TASKS[name].source, TASKS[name].settings["steps"]
    weights = TASKS[name].weights()
    script = ["peer_tasks.py", peer, task, steps, TASKS[name].settings["gamma"], seed, 60 * minutes]
    script = ["peer_capql.py", task, steps, seed] if peer == "capql" else script
    result = peer_result(f"{peer}-{name}-{minutes}-{seed}", *script, weights=weights)
    utility = (weights * result["returns"]).sum(axis=1).mean()
    figures = {"steps": result.get("steps", steps), "cpu_seconds": result["seconds"]}
    return figures | {"expected_utility": utility}


def main():
    arguments = parser(__doc__, seeds=1)
    arguments.add_argument("--tasks", nargs="+", choices=STANDARD, default=STANDARD)
    arguments.add_argument("--minutes", type=int, default=10)
    options = arguments.parse_args()
    for seed in options.seeds:
        for name in options.tasks:
            continuous = mo_gymnasium.make(TASKS[name].source).action_space.shape
            for peer in ["capql"] if continuous else ["envelope", "gpi-ls"]:
                label = "gpi-ls" if peer == "gpi-ls" else "morl-baselines"
                suite.record(name, label, seed, peer, measure(name, peer, seed, options.minutes))


if __name__ == "__main__":
    main()
