"""Run cells on this machine, straight into their folders."""

import itertools
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from anypref.machine import gpus
from anypref.sweep.grid import Cell
from anypref.sweep.process import train


def run_locally(
    cells: Sequence[Cell], out: Path, workers: int
) -> Generator[tuple[Cell, str | None], None, None]:
    """Each cell as it ends, with why it failed. Closing this leaves checkpoints to go on from."""
    stop, own, cards = threading.Event(), threading.local(), itertools.cycle(gpus() or [None])

    def take_a_card() -> None:
        own.gpu = next(cards)

    pool = ThreadPoolExecutor(workers, initializer=take_a_card)

    def run(cell: Cell) -> tuple[Cell, str | None]:
        settings = cell.settings | {"seed": cell.seed}
        return cell, train(settings, out.resolve() / cell.folder, cell.inputs.home, stop, own.gpu)

    try:
        for future in as_completed([pool.submit(run, cell) for cell in cells]):
            yield future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
