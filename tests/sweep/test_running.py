import contextlib
import csv
import json
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import anypref
from anypref.api.tasks import reopen
from anypref.store.folder import RunFolder

pytestmark = pytest.mark.slow

# The first process to make a Stalling waits, so that a test can kill it or its worker.
SIMULATOR = """
import os, pathlib, time
from toys import Workshop

def Stalling(mark, token, broken=False):
    assert token == "hunter2"
    if broken:
        raise RuntimeError(f"<b>no licence</b> for {token}")
    if not os.path.exists(mark):
        pathlib.Path(mark).write_text(str(os.getpid()))
        time.sleep(300)
    return Workshop()
"""


@pytest.fixture
def sweep(tmp_path):
    home = tmp_path / "project"
    home.mkdir()
    shutil.copy(Path(__file__).parents[1] / "toys.py", home)
    (home / "sim.py").write_text(SIMULATOR)
    (home / "sweep.toml").write_text(f"""
        source = "sim.py:Stalling"
        steps = 200
        evaluation.steps = 500
        network = {{ hidden = [16], heads = 4 }}
        env_args.mark = "{tmp_path / "mark"}"
        env_args.token = "hunter2"
        [[grid]]
        seeds = 2
        [[grid]]
        env_args.broken = true
    """)
    return home / "sweep.toml"


def eventually(get):
    for _ in range(1200):
        with contextlib.suppress(OSError, ValueError, psutil.Error):
            if value := get():
                return value
        time.sleep(0.1)
    raise TimeoutError


def stalled(tmp_path):
    return eventually(lambda: psutil.Process(int((tmp_path / "mark").read_text())))


def check(result, out):
    good, bad = result["rows"]
    assert [cell["status"] for cell in good["cells"]] == ["finished", "finished"]
    assert bad["cells"][0]["status"] == "failed" and "no licence" in bad["cells"][0]["error"]
    runs = [cell["run"] for cell in good["cells"]]
    compared = anypref.analyse(*runs, out=out.parent / "analysis")["groups"][0]["summary"]
    utility = good["summary"]["default.expected_utility"]
    assert utility == compared["default.expected_utility"]
    with (out / "table.csv").open() as file:
        table = list(csv.DictReader(file))
    listed = [float(row["value"]) for row in table if row["metric"] == "default.expected_utility"]
    assert listed == utility["seeds"] and table[-1]["status"] == "failed"
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;no licence" in page and f'href="{good["comparison"]}"' in page
    assert (out / good["comparison"]).exists()
    assert not any(b"hunter2" in f.read_bytes() for f in out.rglob("*") if f.is_file())
    assert reopen(RunFolder(runs[0]), env_args={"token": "hunter2"})
    return runs


def test_local_processes_survive_a_kill_and_a_failure_and_are_not_repeated(sweep, cli, tmp_path):
    out = tmp_path / "out"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(anypref.run_sweep, sweep, out=out, workers=2)
        stalled(tmp_path).kill()
        runs = check(running.result(), out)

    written = [(Path(run) / "metrics.json").stat().st_mtime_ns for run in runs]
    again = cli("sweep", sweep, "--out", out)
    assert again.returncode == 2 and "2 of 3 cells are already finished" in again.stderr
    assert "2 finished" in again.stdout and "1 failed" in again.stdout
    assert written == [(Path(run) / "metrics.json").stat().st_mtime_ns for run in runs]

    listing = cli("sweep", sweep, "--out", out, "--workers", 0)
    assert listing.returncode == 0 and "1 not run" in listing.stdout


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address. It and two workers are on loopback, each in its own folder."""
    pytest.importorskip("distributed")
    processes, address = [], tmp_path / "scheduler.json"

    def start(kind, *arguments):
        (folder := tmp_path / f"machine-{len(processes)}").mkdir()
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *loopback, *arguments]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0", "--scheduler-file", address)
        where = eventually(lambda: json.loads(address.read_text())["address"])
        for _ in range(2):
            start("worker", where, "--nthreads", "1", "--no-nanny")
        yield where
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_needs_no_shared_files_and_survives_a_killed_worker(sweep, cluster, tmp_path):
    out = tmp_path / "out"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(anypref.run_sweep, sweep, out=out, scheduler=cluster)
        cell = stalled(tmp_path)
        assert not Path(cell.cwd()).is_relative_to(tmp_path)
        sweep.parent.rename(hidden := tmp_path / "hidden")
        cell.parent().kill()
        result = running.result()
    hidden.rename(sweep.parent)
    assert eventually(lambda: not cell.is_running() or cell.status() == psutil.STATUS_ZOMBIE)
    run = Path(check(result, out)[0])
    source = json.loads((run / "settings.json").read_text())["source"]
    assert source == f"{sweep.parent.resolve()}/sim.py:Stalling"
    assert (run / "report.html").exists() and len(anypref.load(run).front.returns)


def test_ctrl_c_stops_the_cells_on_a_cluster(sweep, cluster, tmp_path):
    command = [sys.executable, "-m", "anypref", "sweep", sweep, "--scheduler", cluster]
    command += ["--out", tmp_path / "out", "--only", "seed=1"]
    # A shell's background job, as the tests may be, hands down an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command) as process:
        signal.signal(signal.SIGINT, before)
        cell = stalled(tmp_path)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert eventually(lambda: not cell.is_running())
