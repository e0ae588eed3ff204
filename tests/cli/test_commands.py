import csv
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import toys

import anypref

WORKSHOP = f"{toys.__file__}:Workshop"
QUICK = ["--steps", 301, "--set", "network.hidden=32", "--set", "network.heads=4"]


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from anypref.cli import main; main(['--help']); main(['learn', '--help']);"
        "assert not {'jax', 'numpy', 'scipy', 'gymnasium', 'pydantic'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(word in printed for word in ("analyse", "resume", "--env-arg"))


def test_learn_prints_the_front_and_leaves_a_run_that_other_commands_use(
    cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    learned = cli("learn", WORKSHOP, *QUICK, "--objectives", "<b>cost</b>,=1+1,[red]steps")
    assert learned.returncode == 0 and "front" in learned.stderr
    assert all(text in learned.stdout for text in ("measured", "<b>cost</b>", "[red]steps"))
    run = Path("runs/Workshop-anchored")
    files = {"settings.json", "episodes.csv", "front.csv", "checkpoint.safetensors", "report.html"}
    assert files < {path.name for path in run.iterdir()}
    assert "jax" in json.loads((run / "settings.json").read_text())["versions"]
    for name in ("episodes.csv", "front.csv"):
        header = next(csv.reader((run / name).open()))
        assert "'=1+1" in header and "=1+1" not in header

    front = json.loads(cli("analyse", run, "--json").stdout)["front"]
    assert front == anypref.load(run).front.returns.tolist()
    for weights in (["1,0,0"], [5, 0, 0], ["<b>cost</b>=1,=1+1=0"]):
        played = cli("run", run, "--weights", *weights, "--selection", "measured", "--json")
        returns = list(json.loads(played.stdout)["returns"].values())
        np.testing.assert_allclose(returns, max(front))
    assert "already finished" in cli("resume", run).stdout
    for weights in ("1,-1,0", "-1,1,0", "nan,1,1", "0,0,0", "1,1", "a,b,c", "gold=1"):
        refused = cli("run", run, "--weights", weights)
        assert refused.returncode == 2 and "<b>cost</b>, =1+1, [red]steps" in refused.stderr


def test_what_an_environment_prints_stays_out_of_json(cli, tmp_path):
    file = tmp_path / "chatty.py"
    file.write_text("from toys import Workshop\nprint('hello')\n")
    learned = cli("learn", f"{file}:Workshop", *QUICK, "--out", tmp_path / "run", "--json")
    assert json.loads(learned.stdout)["label"] == "measured" and "hello" in learned.stderr


def test_plan_gives_the_exact_front_of_a_built_in_or_a_users_arrays(cli, tmp_path):
    built_in = json.loads(cli("plan", "fruit-tree", "--env-arg", "depth=5", "--json").stdout)
    assert built_in["label"] == "exact" and np.shape(built_in["front"]) == (32, 6)
    np.savez(tmp_path / "task.npz", transitions=[[0, 0]], rewards=[[[1, 0], [0, 2]]])
    own = json.loads(cli("plan", tmp_path / "task.npz", "--gamma", 0.5, "--json").stdout)
    np.testing.assert_allclose(own["front"], [[0, 4], [2, 0]])
    assert "19.778" in cli("plan", "deep-sea-treasure").stdout


def test_envs_lists_names_that_resolve(cli):
    import gymnasium
    import mo_gymnasium  # noqa: F401

    listed = json.loads(cli("envs", "--json").stdout)
    assert {row["name"] for row in listed["mo_gymnasium"]} <= set(gymnasium.registry)
    assert "treasure, time" in cli("envs").stdout


def test_config_shows_what_a_run_would_use(cli, tmp_path):
    (tmp_path / "mine.toml").write_text("[update]\nbatch = 256\nweights = 4")
    arguments = ["deep-sea-treasure", "--algorithm", "envelope", "--preset", "paper"]
    printed = cli(
        "config", *arguments, "--config", tmp_path / "mine.toml", "--set", "update.weights=8"
    )
    settings = tomllib.loads(printed.stdout)
    assert settings["episodes"] == 2000
    assert (settings["update"]["batch"], settings["update"]["weights"]) == (256, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lern"], "learn"),
        (["learn"], "SOURCE"),
        (["learn", "fruit-tree", "--stepz", "5"], "--steps"),
        (["learn", "fruit-tree", "--steps", "many"], "many"),
        (["learn", "fruit-tree", "--gamma", "-1"], "[0, 1]"),
        (["learn", "fruit-tree", "5000"], "one word too many"),
        (["learn", "deep-sea-treasure", "--algorithm", "fixed", "--weights", "-1", "2"], "is -1"),
        (["learn", "fruit-tree", "--set", "updat.batch=3"], "update.batch"),
        (["learn", "fruit-tree", "--config", "missing.toml"], "missing.toml"),
        (["learn", "fruit-tre"], "'fruit-tree'"),
        (["plan", "minecart-v0"], "no transition table"),
        (["plan", "fruit-tree", "--env-arg", "depth=16"], "limit"),
        (["plan", "task.npz", "--env-arg", "depth=5"], "no environment arguments"),
        (["analyse", "nowhere"], "nowhere"),
        (["resume", "nowhere"], "not a run folder"),
        (["run", "nowhere", "--weights", "1,1"], "nowhere"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message.lower() in result.stderr.lower() and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())
