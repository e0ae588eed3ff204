"""The cores, memory and GPUs that this process may use, within a container's limits."""

import contextlib
import math
import os
import subprocess
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(cores or 1, math.ceil(quota[0] / quota[1])) if quota else cores or 1


def free_memory() -> int:
    """In bytes. A container's use includes a file cache that it can drop, so only ours counts."""
    import psutil

    free = psutil.virtual_memory().available
    limit = _numbers("memory.max") or _numbers("memory/memory.limit_in_bytes")
    return min(free, max(limit[0] - psutil.Process().memory_info().rss, 0)) if limit else free


def gpus() -> list[str]:
    """What `CUDA_VISIBLE_DEVICES` calls each NVIDIA card."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
            listed = subprocess.check_output(command, text=True, timeout=30)
    return (listed or "").replace(",", " ").split()


def _numbers(*files: str) -> list[int]:
    """The numbers in some cgroup files. Empty if one is missing, or sets no limit."""
    try:
        words = [word for name in files for word in (CGROUP / name).read_text().split()]
    except OSError:
        return []
    return [*map(int, words)] if all(map(str.isdigit, words)) else []
