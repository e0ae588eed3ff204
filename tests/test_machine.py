import threading
from types import SimpleNamespace

import pytest

from anypref import machine
from anypref.sweep import local


@pytest.mark.parametrize(
    ("files", "cores", "limited"),
    [
        ({}, 64, False),
        ({"cpu.max": "max 100000", "memory.max": "max"}, 64, False),
        ({"cpu.max": "250000 100000", "memory.max": "1000"}, 3, True),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, False),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1, False),
        ({"memory/memory.limit_in_bytes": "1000"}, 64, True),
    ],
)
def test_a_containers_limits_count(files, cores, limited, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert machine.usable_cores() == cores and (machine.free_memory() < 1000) == limited


def test_a_sweeps_workers_take_the_gpus_in_turn(tmp_path, monkeypatch):
    together = threading.Barrier(4, timeout=30)

    def train(*arguments):
        together.wait()
        return arguments[-1]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(local, "train", train)
    cell = SimpleNamespace(settings={}, seed=0, folder="x", inputs=SimpleNamespace(home=tmp_path))
    assert sorted(gpu for _, gpu in local.run_locally([cell] * 4, tmp_path, 4)) == [*"3355"]
