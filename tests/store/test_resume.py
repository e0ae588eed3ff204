import json
import math
import shlex
from datetime import date
from pathlib import Path

import pytest
from untrained import untrained_run

import anypref
from anypref import AnyprefError
from anypref.api.tasks import reopen
from anypref.config.resolve import resolve
from anypref.store.digests import source_digest
from anypref.store.folder import Origin, RunFolder
from anypref.store.named import remember
from anypref.store.origin import code_digests

TINY = {"algorithm": "anchored", "steps": 200, "evaluation.steps": 500}
TINY |= {"network.hidden": [16], "network.heads": 4}


def test_a_changed_simulator_is_refused_until_it_is_named_again(
    plant, stopped, imported, cli, tmp_path
):
    run = stopped(plant, env_args={"api_key": "right-key", "rooms": 2}, **TINY)
    secret = ("--env-arg", "api_key=right-key")
    assert "api_key must be given again" in cli("resume", run).stderr
    assert "another rooms" in cli("resume", run, *secret, "--env-arg", "rooms=3").stderr
    with (tmp_path / "project" / "toys.py").open("a") as file:
        file.write("# a module that the simulator imports\n")
    imported()
    refused = cli("resume", run, *secret)
    assert refused.returncode == 2 and not imported()
    assert shlex.join(["anypref", "resume", str(run), "--env", plant]) in refused.stderr
    assert cli("resume", run, "--env", plant, *secret).returncode == 0
    assert RunFolder(run).finished and RunFolder(run).origin().digest == source_digest(plant)
    assert not any(b"right-key" in f.read_bytes() for f in run.rglob("*") if f.is_file())


def test_a_changed_log_is_refused(tmp_path):
    (log := tmp_path / "log.csv").write_text("obs,action,reward_a\n0,0,1\n")
    RunFolder(tmp_path / "run").start(
        Origin.new(log.name, str(log), resolve({"algorithm": "anchored"}))
    )
    log.write_text("obs,action,reward_a\n0,0,2\n")
    with pytest.raises(AnyprefError, match=r"log\.csv has changed"):
        anypref.resume(tmp_path / "run")


@pytest.mark.parametrize(
    ("address", "file"),
    [
        ("{home}/main.py:Env", "parts/inner/rates.py"),
        ("main:Env-v0", "main.py"),
        ("minari:parts", "parts/inner/rates.py"),
        ("{home}/parts", "parts/pump.py"),
    ],
)
def test_the_digest_follows_what_a_source_reads(tmp_path, monkeypatch, address, file):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    (tmp_path / "parts/inner").mkdir(parents=True)
    (tmp_path / "main.py").write_text("import numpy\nfrom parts import pump")
    (tmp_path / "parts/pump.py").write_text("from .inner.rates import FLOW")
    (tmp_path / "parts/inner/rates.py").write_text("FLOW = 1")
    before = source_digest(address := address.format(home=tmp_path))
    (tmp_path / "unrelated.py").write_text("import main")
    assert source_digest(address) == before
    (tmp_path / file).write_text("FLOW = 2")
    assert source_digest(address) != before


def test_a_finished_run_says_so(cli, tmp_path):
    run = untrained_run("deep-sea-treasure-v0", tmp_path / "a b")
    said = cli("resume", run)
    assert said.returncode == 0 and "already finished" in said.stdout
    assert f"anypref analyse '{run}'" in said.stdout and "Front" not in said.stdout
    said = cli("resume", run, "--json")
    assert json.loads(said.stdout)["front"] and "already finished" in said.stderr


def test_suggested_commands_are_quoted(stopped, cli):
    run = stopped("fruit-tree")
    for result in (cli("analyse", run), cli("learn", "fruit-tree", "--out", run)):
        assert f"`anypref resume '{run}'`" in result.stderr
    assert RunFolder("-x").command("resume") == "anypref resume ./-x"


def test_a_changed_teacher_is_refused_until_it_is_named_again(plant, stopped, cli, tmp_path):
    teacher = plant.replace(":Plant", ":advise")
    run = stopped(plant, **TINY, **{"teaching.teacher": teacher, "teaching.how": "ea"})
    remember(teacher)
    with (tmp_path / "project" / "sim.py").open("a") as file:
        file.write("def advise(observation):\n    return 7\n")
    both = ["resume", str(run), "--env", plant, "--teacher", teacher]
    for some in (both[:2], both[:4]):
        assert f"`{shlex.join(['anypref', *both])}`" in cli(*some).stderr
    assert "The teacher gave 7" in cli(*both).stderr
    assert "The teacher gave 7" in cli("resume", run).stderr


def test_a_teacher_that_was_trained_again_is_refused(stopped, tmp_path):
    teacher = untrained_run("deep-sea-treasure", tmp_path / "teacher")
    run = stopped("deep-sea-treasure", **{"teaching.teacher": str(teacher)})
    before = RunFolder(run).origin()
    (teacher / "report.html").write_text("no part of the agent")
    assert code_digests(before.settings) == before.digests
    untrained_run("deep-sea-treasure", teacher, seed=1)
    with pytest.raises(AnyprefError, match=r"teacher has changed.*--teacher"):
        anypref.resume(run)


def test_a_changed_algorithm_is_refused(tmp_path):
    (file := tmp_path / "mine.py").write_text("")
    settings = resolve({"algorithm": f"{file}:Mine"})
    RunFolder(tmp_path / "run").start(Origin.new("fruit-tree", "fruit-tree", settings))
    file.write_text("RATE = 1")
    with pytest.raises(AnyprefError, match=r"Mine has changed.*--algorithm"):
        anypref.resume(tmp_path / "run")


def test_resuming_adds_no_teacher(stopped):
    with pytest.raises(AnyprefError, match="has no teaching"):
        anypref.resume(stopped("fruit-tree"), teacher=lambda observation: 0)


@pytest.mark.parametrize("value", [date(2025, 1, 31), math.inf, Path("a.csv"), {1: 0.5}], ids=repr)
def test_an_argument_that_json_cannot_hold_is_asked_for_again(plant, stopped, value):
    folder = RunFolder(stopped(plant, env_args={"start": value, "rooms": 2}))
    for source in (None, plant):
        with pytest.raises(AnyprefError, match=r"cannot hold 'start'.*Give it again"):
            reopen(folder, source)
    assert reopen(folder, None, {"start": value}).env_args == {"start": value, "rooms": 2}
