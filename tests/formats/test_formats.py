"""What an earlier release stored still opens. make_sample.py wrote each sample."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import anypref
from anypref.config.log import LogSettings
from anypref.logs.read import read_log


@pytest.fixture(params=[1])
def sample(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_agents_behave_as_when_they_were_saved(sample):
    for name, saved in json.loads((sample / "expected.json").read_text()).items():
        agent, arguments = anypref.load(sample / name), (saved["obs"], saved["weights"])
        np.testing.assert_allclose(agent.act(*arguments), saved["action"], atol=1e-5)
        np.testing.assert_allclose(agent.predict(*arguments), saved["returns"], 1e-4, 1e-4)
        assert agent.front.returns.tolist() == saved["front"]


def test_runs_choices_and_logs_open(sample, cli):
    for name in ("deep-ols", "logged"):
        result = json.loads(cli("analyse", sample / name, "--json").stdout)
        assert result["front"] == anypref.load(sample / name).front.returns.tolist()
    agent, choice = anypref.load(sample / "anchored"), anypref.Choice.load(sample / "choice.json")
    assert choice.returns["protein"] == agent.front.returns[:, 0].max()
    assert agent.act([0, 0], choice) in (0, 1)
    assert len(read_log(sample / "log.csv", LogSettings(), None).transitions.action) == 40


@pytest.mark.slow
def test_a_stopped_run_goes_on(sample):
    before = (sample / "stopped" / "episodes.csv").read_text()
    agent = anypref.resume(sample / "stopped")
    after = (agent.path / "episodes.csv").read_text()
    assert after.startswith(before) and before.count("\n") < after.count("\n") == 601
