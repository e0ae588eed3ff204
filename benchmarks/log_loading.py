"""Time and memory for reading logs: python benchmarks/log_loading.py [ROWS...]

The plain table has 17 columns: four real observations with their twins, an action, three rewards,
two flags, episode, step and a text column. The exported one has 100 units that take turns, the
newest row first, with US dates, words and empty cells. Each reading runs in a fresh process.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from anypref.config.log import LogSettings
from anypref.front.intervals import bootstrap_interval
from anypref.logs.read import read_log
from anypref.store.tables import database


def write(path: Path, rows: int, exported: bool) -> None:
    def noise(row: str, salt: int) -> str:
        return f"(hash({row}, {salt}) / 2 ** 64)::FLOAT"

    columns = ["i // 50 AS episode", "i % 50 AS step", "'north' AS site", "hash(i) % 9 AS action"]
    columns += [f"{noise('i', k)} AS obs_{k}" for k in range(4)]
    columns += [f"{noise('i + 1', k)} AS next_obs_{k}" for k in range(4)]
    columns += [f"{noise('i', 4 + k)} AS reward_{k}" for k in range(3)]
    columns += ["(i % 50 = 49)::INT AS terminated", "0 AS truncated"]
    if exported:
        hour = "TIMESTAMP '2025-01-01' - to_hours(i // 100)"
        columns = [f"strftime({hour}, '%m/%d/%Y %H:%M') AS timestamp", "'U' || i % 100 AS unit_id"]
        columns += [
            "if(hash(i) % 2 = 0, 'on', 'off') AS action",
            "'w' || hash(i, 1) % 9 AS obs_sky",
        ]
        columns += [f"if(i % 9973 = 5, NULL, {noise('i', k)}) AS obs_{k}" for k in range(4)]
        columns += [f"{noise('i', 4 + k)} AS reward_{k}" for k in range(3)]
    with database() as connection:
        select = f"SELECT {', '.join(columns)} FROM range({rows}) t(i)"
        connection.execute(f"COPY ({select}) TO '{path}'")


def read(path: Path) -> tuple[float, float]:
    """CPU seconds, and the process's peak memory in GB."""
    start = time.process_time()
    read_log(path, LogSettings())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[10**5, 10**6])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name in ("plain.csv", "plain.parquet", "exported.csv"):
            for rows in arguments.rows:
                with tempfile.TemporaryDirectory() as folder:
                    path = Path(folder) / name
                    pool.submit(write, path, rows, name == "exported.csv").result()
                    runs = [pool.submit(read, path).result() for _ in range(arguments.repeats)]
                    seconds, peaks = zip(*runs, strict=True)
                    mean, low, high = bootstrap_interval(seconds)
                    print(
                        f"{rows:,} rows of {name} ({path.stat().st_size / 1e6:,.0f} MB): "
                        f"{mean:.2f} CPU s [{low:.2f}, {high:.2f}], peak {max(peaks):.2f} GB. "
                        f"Each: {', '.join(f'{one:.2f}' for one in seconds)}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
