"""Signals, kills, a full disk and a busy folder lose nothing."""

import errno
import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest
import safetensors.numpy
from toys import Workshop
from untrained import usable

import anypref
from anypref import AnyprefError
from anypref.store.files import read_tensors
from anypref.store.folder import RunFolder

TINY = {"network.hidden": [16], "network.heads": 8, "update.batch": 8}
TINY |= {"update.every": 4, "evaluation.steps": 2000, "checkpoint_seconds": 0}
TREE = {"env_args.depth": 3}


def saved(folder):
    names = ("agent/agent.json", "agent/tensors.safetensors", "episodes.csv", "front.csv")
    metrics = json.loads((folder / "metrics.json").read_text())
    del metrics["training"]["seconds"]
    return metrics, [(folder / name).read_bytes() for name in names]


def signal_after(events, number=signal.SIGINT):
    seen = []

    def callback(event):
        seen.append(event)
        if len(seen) == events:
            signal.raise_signal(number)

    return callback


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["anchored", "dol-pr", "ppo", "table"])
def test_each_kind_of_learner_resumes_to_the_uninterrupted_agent(algorithm, tmp_path):
    settings = usable(
        algorithm, TINY | TREE | {"steps": 2400, "ols.steps": 300, "network.conditioned": [16]}
    )
    anypref.learn("fruit-tree", out=tmp_path / "whole", set=settings)
    stop = signal_after(random.Random(algorithm).randrange(5, 12))
    with pytest.raises(KeyboardInterrupt, match="anypref resume"):
        anypref.learn("fruit-tree", out=tmp_path / "cut", set=settings, callback=stop)
    with pytest.raises(AnyprefError, match="has not finished"):
        anypref.load(tmp_path / "cut")
    anypref.resume(tmp_path / "cut")
    assert saved(tmp_path / "cut") == saved(tmp_path / "whole")


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_real_signals_at_random_moments_change_nothing(tmp_path):
    settings = TINY | {"steps": 100_000, "checkpoint_seconds": 0.1}
    anypref.learn("deep-sea-treasure", out=tmp_path / "whole", set=settings)
    folder, moments = RunFolder(tmp_path / "cut"), random.Random(0)
    options = [f"--set={key}={value}" for key, value in settings.items()]
    command = ["learn", "deep-sea-treasure", "--out", folder.path, *options]
    steps = 0
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        process = subprocess.Popen(
            [sys.executable, "-m", "anypref", *command], stderr=subprocess.PIPE, text=True
        )
        try:
            while process.poll() is None and saved_steps(folder) == steps:
                time.sleep(0.02)
            if not steps:
                with pytest.raises(AnyprefError, match="in use by another process"):
                    anypref.resume(folder.path)
            time.sleep(moments.uniform(0, 0.1))
            process.send_signal(number)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number
            assert "anypref resume" in errors and "Traceback" not in errors
        assert saved_steps(folder) > steps
        steps, command = saved_steps(folder), ["resume", folder.path]
    anypref.resume(folder.path)
    assert saved(folder.path) == saved(tmp_path / "whole")


def saved_steps(folder):
    return (
        int(read_tensors(folder.checkpoint)[1]["notes"]["counts"][0])
        if folder.checkpoint.exists()
        else 0
    )


@pytest.mark.slow
def test_several_seeds_stop_and_resume_together(tmp_path):
    settings = TINY | TREE | {"steps": 2400}
    with pytest.raises(KeyboardInterrupt):
        anypref.learn("fruit-tree", seeds=3, out=tmp_path, set=settings, callback=signal_after(5))
    agents = anypref.resume(tmp_path)
    assert [agent.path.name for agent in agents] == ["seed-0", "seed-1", "seed-2"]
    anypref.learn("fruit-tree", seed=1, out=tmp_path / "alone", set=settings)
    assert saved(tmp_path / "seed-1") == saved(tmp_path / "alone")
    with pytest.raises(AnyprefError, match=r"3 seeds.*seed-0"):
        anypref.load(tmp_path)


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    save_file, calls = safetensors.numpy.save_file, []

    def filling(tensors, path, **options):
        save_file(tensors, path, **options)
        calls.append(path)
        if len(calls) == 3:
            os.truncate(path, 100)
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(safetensors.numpy, "save_file", filling)
    with pytest.raises(AnyprefError, match=r"checkpoint\.safetensors.*No space left"):
        anypref.learn(Workshop, steps=1500, out=tmp_path, set=TINY)
    assert saved_steps(RunFolder(tmp_path)) > 0 and not list(tmp_path.glob("*.partial"))
    with pytest.raises(AnyprefError, match="Python object"):
        anypref.resume(tmp_path)
    with pytest.raises(AnyprefError, match="have changed"):
        anypref.resume(tmp_path, source="deep-sea-treasure-v0")
    anypref.resume(tmp_path, source=Workshop)
    assert saved(tmp_path)[0]["training"]["steps"] == 1500


def test_a_folder_with_a_run_or_with_files_of_the_same_names_is_left_alone(tmp_path):
    (tmp_path / "front.csv").write_text("mine")
    with pytest.raises(AnyprefError, match=r"overwrite.*front\.csv"):
        anypref.learn(Workshop, out=tmp_path)
    (tmp_path / "settings.json").write_text("{}")
    with pytest.raises(AnyprefError, match=r"anypref resume.*another folder"):
        anypref.learn(Workshop, out=tmp_path)
    assert [(tmp_path / name).read_text() for name in ("front.csv", "settings.json")] == [
        "mine",
        "{}",
    ]
