"""What an earlier release stored still opens. make_sample.py wrote each sample."""

import json
import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest

import anypref
from anypref.config.log import LogSettings
from anypref.logs.read import read_log
from anypref.store.files import FORMAT, read_tensors
from anypref.training.compiled import CompiledDriver
from anypref.training.host import HostDriver
from anypref.training.replayed import LogDriver


@pytest.fixture(params=range(1, FORMAT + 1))
def sample(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_agents_behave_as_when_they_were_saved(sample):
    for name, saved in json.loads((sample / "expected.json").read_text()).items():
        agent, arguments = anypref.load(sample / name), (saved["obs"], saved["weights"])
        first = {"totals": 0, "step": 0}
        np.testing.assert_allclose(agent.act(*arguments, **first), saved["action"], atol=1e-5)
        np.testing.assert_allclose(agent.predict(*arguments, **first), saved["returns"], 1e-4, 1e-4)
        assert agent.front.returns.tolist() == saved["front"]


@pytest.mark.parametrize("sample", range(2, FORMAT + 1), indirect=True)
def test_a_trained_choice_earns_what_it_did(sample, cli):
    file = sample / "trained-choice.json"
    played = json.loads(cli("run", sample / "table", "--choice", file, "--json").stdout)
    assert played["undiscounted"] == pytest.approx(anypref.Choice.load(file).returns)


def test_runs_choices_and_logs_open(sample, cli):
    for name in ("deep-ols", "logged"):
        result = json.loads(cli("analyse", sample / name, "--json").stdout)
        assert result["front"] == anypref.load(sample / name).front.returns.tolist()
    agent, choice = anypref.load(sample / "anchored"), anypref.Choice.load(sample / "choice.json")
    assert choice.returns["protein"] == agent.front.returns[:, 0].max()
    assert agent.act([0, 0], choice) in (0, 1)
    assert len(read_log(sample / "log.csv", LogSettings(), None).transitions.action) == 40


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sample", "kind"),
    [(1, kind) for kind in ("", "-deep-ols", "-actor-critic", "-taught", "-logged")] + [(2, "")],
    indirect=["sample"],
)
def test_a_stopped_run_goes_on_from_all_that_it_had(sample, kind, monkeypatch, optimised):
    monkeypatch.chdir(sample)
    run, seen = sample / f"stopped{kind}", []
    before, stored = (
        (run / "episodes.csv").read_text(),
        read_tensors(run / "checkpoint.safetensors"),
    )

    def compare(self, jobs):
        """The state that the first chunk starts from holds every trained tensor and stored row."""
        if not seen:
            sections = jax.device_get(self.learner.save(jobs[0].state))
            held = {np.asarray(x).tobytes() for named in sections.values() for x in named.values()}
            kept = ("learner/", "replay/data/", "network/", "optimiser/", "replay/observation")
            seen.extend(
                x.tobytes() in held for n, x in stored[0].items() if n.startswith(kept) and x.size
            )
        return advance[type(self)](self, jobs)

    advance = {driver: driver.advance for driver in (CompiledDriver, HostDriver, LogDriver)}
    for driver in advance:
        monkeypatch.setattr(driver, "advance", compare)
    anypref.resume(run)
    training = json.loads((run / "metrics.json").read_text())["training"]
    assert len(seen) > 10 and all(seen) and training.get("updates", training["steps"]) == 1200
    after = (run / "episodes.csv").read_text()
    assert after.startswith(before) and after.count("\n") == training["episodes"] + 1


@pytest.mark.parametrize("sample", [1], indirect=True)
def test_a_format_1_log_keeps_the_order_that_it_was_read_in(sample, monkeypatch):
    monkeypatch.chdir(sample)
    header, *rows = Path("log.csv").read_text().splitlines()
    rows = [f"{row},{number % 3}" for number, row in enumerate(rows)]
    Path("log.csv").write_text("\n".join([f"{header},machine_id", *rows]))
    anypref.resume("stopped-logged")
    log = json.loads(Path("stopped-logged/metrics.json").read_text())["log"]
    assert (log["transitions"], log["episodes"]) == (40, 20)
    assert json.loads(Path("stopped-logged/settings.json").read_text())["settings"]["log"]["ignore"]


@pytest.mark.slow
def test_a_run_trains_further(sample):
    agent = anypref.learn(from_run=sample / "anchored", steps=100, out=sample / "further")
    assert agent.model.scales.tolist() == anypref.load(sample / "anchored").model.scales.tolist()
