import shutil
from dataclasses import replace

import numpy as np
import pytest
from toys import __file__ as TOYS
from untrained import untrained_run

from anypref.agent.files import load_agent, save_agent
from anypref.agent.selection import Policies
from anypref.store.files import read_json, read_tensors, write_json, write_tensors
from anypref.store.folder import RunFolder


@pytest.fixture(scope="session")
def workshop_runs(tmp_path_factory):
    """Three seeds of one algorithm, and one of another."""
    home, source = tmp_path_factory.mktemp("workshop"), f"{TOYS}:Workshop"
    for seed in range(3):
        untrained_run(source, home / f"seed-{seed}", seed=seed)
    untrained_run(source, home / "naive", algorithm="naive")
    return home


@pytest.fixture
def runs(workshop_runs, tmp_path, monkeypatch):
    """A private copy of those, in the working folder."""
    shutil.copytree(workshop_runs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def with_front():
    """Give a run these returns as its front."""

    def change(path, returns, stderr=0.0):
        agent, count = load_agent(path), len(returns)
        weights = np.random.default_rng(0).dirichlet(np.ones(returns.shape[1]), count)
        columns = returns, returns * 0 + stderr, np.full(count, 30)
        policies = Policies(agent.model.condition(weights), *columns, np.zeros(count))
        agent.measured = replace(agent.measured, policies=policies)
        save_agent(agent, RunFolder(path).agent)

    return change


@pytest.fixture
def as_logged():
    """Leave a run as learning from a log does."""

    def change(path):
        folder, agent = RunFolder(path), load_agent(path)
        agent.measured = replace(agent.measured, label="predicted", default="direct")
        save_agent(agent, folder.agent)
        metrics, arrays = read_json(folder.metrics), read_tensors(folder.evaluation)[0]
        for rule in ("direct", "measured"):
            del metrics[rule], arrays[rule]
        metrics["front"]["label"], metrics["selection"] = "predicted", "direct"
        metrics["training"]["updates"] = 1234
        metrics["evaluation"] = {"steps": 0, "capped_episodes": 0}
        counts = {"transitions": 4321, "episodes": 99, "dropped": 1, "actions_logged": 2}
        shares = {"actions": 3, "supported_share": 0.42, "behaviour_returns": [7.5, -1.0, 0.0]}
        metrics["log"] = counts | shares
        del metrics["constants"]
        folder.playback.unlink()
        write_json(folder.metrics, metrics)
        write_tensors(folder.evaluation, arrays)

    return change
