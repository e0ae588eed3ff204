"""Run cells on a Dask cluster. Inputs and results travel as bytes, so no disk is shared."""

import contextlib
import importlib.metadata
import shutil
import tempfile
import threading
import warnings
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from anypref.api.report import write_report
from anypref.config.resolve import Layer
from anypref.errors import AnyprefError, require
from anypref.store.folder import RunFolder
from anypref.store.named import remember
from anypref.store.origin import Origin, record_task
from anypref.sweep.grid import Cell
from anypref.sweep.inputs import pack, unpack
from anypref.sweep.process import train


def run_on_cluster(
    cells: Sequence[Cell], out: Path, address: str
) -> Generator[tuple[Cell, str | None], None, None]:
    """Each cell as it ends, with why it failed. Dask gives a lost worker's cells to another."""
    distributed = require("distributed", "dask", "A sweep on a cluster")
    packed = {inputs: inputs.packed() for inputs in {cell.inputs for cell in cells}}
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AnyprefError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client, warnings.catch_warnings():
        # As tasks, the scheduler can make these again. Scattered data dies with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = {inputs: client.submit(bytes, data) for inputs, data in packed.items()}
        version, futures = importlib.metadata.version("anypref"), {}
        for cell in cells:
            inputs = cell.inputs
            settings = cell.settings | dict(inputs.paths) | {"seed": cell.seed}
            home = inputs.home.relative_to(inputs.root).as_posix()
            arguments = settings, sent[inputs], home, str(inputs.root), version
            futures[client.submit(_work, *arguments, pure=False)] = cell
        for future in distributed.as_completed(list(futures), loop=client.loop):
            cell = futures.pop(future)
            try:
                _receive(future.result(), out / cell.folder)
            except Exception as error:  # whatever a worker raised, or Dask's word that it died
                yield cell, str(error) or type(error).__name__
            else:
                yield cell, None
            future.release()


def _work(settings: Layer, inputs: bytes, home: str, root: str, version: str) -> bytes:
    """On a worker: the finished run's files, as if it had been trained on the sender's `root`."""
    if (own := importlib.metadata.version("anypref")) != version:
        raise AnyprefError(f"The worker has anypref {own}, and the sweep was sent from {version}.")
    with tempfile.TemporaryDirectory(prefix="anypref-") as name, _cancellation() as stop:
        copy, run = Path(name).resolve() / "inputs", RunFolder(Path(name) / "run")
        (copy / home).mkdir(parents=True)
        unpack(inputs, copy)
        if failure := train(settings, run.path, copy / home, stop):
            raise AnyprefError(failure.replace(str(copy), root))
        run.start(_moved(run.origin(), copy, Path(root)))
        unsent = (run.checkpoint, run.report, run.path / ".lock")
        return pack(run.path, (f for f in run.path.rglob("*") if f.is_file() and f not in unsent))


@contextlib.contextmanager
def _cancellation() -> Iterator[threading.Event]:
    """On a worker: set once no one waits for this task, however the sweep's process has ended.

    Dask cannot stop a task that has started. It only marks it as cancelled.
    """
    import distributed

    worker, stop = distributed.get_worker(), threading.Event()
    task = worker.state.tasks[worker.get_current_task()]

    def watch() -> None:
        while not stop.wait(0.2):
            if task.state == "cancelled":
                stop.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield stop
    finally:
        stop.set()


def _moved(origin: Origin, old: Path, new: Path) -> Origin:
    """`origin` with the paths under `old` moved to `new`."""

    def move(address: str | None) -> str | None:
        inside = address is not None and Path(address).is_relative_to(old)
        return str(new / Path(str(address)).relative_to(old)) if inside else address

    data = origin.model_dump(exclude_unset=True)
    data["source"] = move(origin.source)
    data["settings"]["algorithm"] = move(origin.settings.algorithm)
    if teacher := origin.settings.teaching.teacher:
        data["settings"]["teaching"]["teacher"] = move(teacher)
    return Origin.model_validate(data)


def _receive(data: bytes, folder: Path) -> None:
    """The folder appears whole, in place of any unfinished local try."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", f".{folder.name}.", folder.parent) as name:
        unpack(data, partial := Path(name, folder.name))
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    origin = RunFolder(folder).origin()  # of a run that this user started, on another machine
    record_task(origin.source, origin.settings.env_args)
    remember(origin.settings.algorithm)
    write_report(RunFolder(folder))
