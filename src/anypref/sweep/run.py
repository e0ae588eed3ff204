"""Run what is left of a sweep, and summarise all of it."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from anypref.errors import AnyprefError
from anypref.machine import usable_cores
from anypref.store.folder import RunFolder
from anypref.sweep.cluster import run_on_cluster
from anypref.sweep.grid import read_cells, select
from anypref.sweep.local import run_locally
from anypref.sweep.summary import summarise


def run_sweep(
    file: str | Path,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    only: Mapping[str, Any] | None = None,
    tell: Callable[[str], Any] = lambda line: None,
) -> dict[str, Any]:
    """Run a grid of tasks, algorithms, settings and seeds. Finished cells are skipped.

    Args:
        file: The sweep's TOML file.
        out: Its folder. By default, the file's name under `runs/`.
        workers: Local processes. By default, one for each core. With 0, nothing is trained.
        scheduler: The address of a Dask scheduler, to use its workers instead.
        only: Run only the cells with these values, as in `{"seed": [0, 1]}`.
        tell: Called with a line of text as each cell ends.

    Returns:
        JSON-ready results. A failed cell raises nothing: it is among the `rows`, with its error.
    """
    if workers is not None and (workers < 0 or scheduler):
        raise AnyprefError("--workers counts local processes: 0 or more, and no --scheduler.")
    path = Path(file).expanduser()
    cells = read_cells(path)
    chosen = select(cells, only or {})
    folder = RunFolder(out or Path("runs", path.stem))
    mark = folder.path / "cells"
    if not mark.is_dir() and any(each.name != ".lock" for each in folder.path.glob("*")):
        raise AnyprefError(f"{folder.path} holds files, and no sweep. Pick another --out.")
    failures = {}
    with folder.locked():
        for cell in chosen:
            folder.inside(*cell.folder.parts)
        mark.mkdir(exist_ok=True)
        waiting = [cell for cell in chosen if not RunFolder(folder.path / cell.folder).finished]
        tell(f"{len(chosen) - len(waiting)} of {len(chosen)} cells are already finished.")
        if waiting and workers != 0:
            ended = (
                run_on_cluster(waiting, folder.path, scheduler)
                if scheduler
                else run_locally(waiting, folder.path, workers or usable_cores())
            )
            with contextlib.closing(ended):
                for count, (cell, failure) in enumerate(ended, 1):
                    if failure:
                        failures[cell.folder] = failure
                    outcome = f"failed: {failure}" if failure else "finished"
                    tell(f"[{count}/{len(waiting)}] {cell} {outcome}")
        return summarise(path.stem, cells, folder.path, failures)
