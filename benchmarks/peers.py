"""Run a script in morl-baselines' own environment, which the first use installs into .peer."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from common import WORK

HERE = Path(__file__).parent
REQUIREMENTS = ("torch==2.13.0", "morl-baselines[jax]==1.3.0", "box2d", "gymnasium[mujoco]")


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
