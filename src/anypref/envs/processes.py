"""A child process that calls methods of one object, and that never outlives its parent.

A fork starts in milliseconds and takes any object along. But it has none of its parent's threads,
so code that uses JAX or PyTorch needs a fresh interpreter, which gets the object by cloudpickle.
`multiprocessing` won't do: it runs the user's script again, and its daemons can have no children.
"""

import contextlib
import ctypes
import gc
import json
import os
import pickle
import signal
import sys
import threading
import time
import warnings
import weakref
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NoReturn

import cloudpickle

from anypref.envs import faults
from anypref.envs.source import files_named_in, load_module
from anypref.errors import AnyprefError

CLOSING_SECONDS = 5.0  # for an idle worker to close its copies
STOPPING_SECONDS = 2.0  # between SIGTERM and SIGKILL
STARTING_SECONDS = 30.0  # more patience for a fresh interpreter, which imports and compiles

_NEED_THREADS = ("jax", "jaxlib", "torch", "tensorflow")
_PR_SET_PDEATHSIG = 1
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from anypref.envs.processes import serve_fresh; serve_fresh(int(sys.argv[2]))"
)

_open_pipes: weakref.WeakSet[Connection] = weakref.WeakSet()
_inherited_streams: list[Any] = []  # kept, because dropping one would flush it


class Worker:
    """`send` starts a call and `receive` gives its result. The object's `close` ends it."""

    def __init__(self, target: Any, fresh: bool, patience: float | None = None) -> None:
        """A trial gives `patience`, the seconds to wait for each result. It prints nothing."""
        self.patience = patience and patience + fresh * STARTING_SECONDS
        self.busy = False
        self.status: int | None = None  # once it has ended
        payload = _pickled(target) if fresh else b""
        self.pipe, theirs = Pipe()
        _open_pipes.add(self.pipe)
        with theirs:
            self.pid = _spawn(theirs) if fresh else _fork(theirs, target, patience is not None)
        if fresh:
            self.pipe.send((files_named_in(payload), payload, patience is not None))

    def send(self, method: str, *args: Any) -> None:
        self.busy = True
        with contextlib.suppress(OSError):  # `receive` tells that it has ended
            self.pipe.send_bytes(pickle.dumps((method, args)))

    def receive(self) -> Any:
        try:
            if self.patience and not self.pipe.poll(self.patience):
                raise AnyprefError(f"The environment gave no answer in {self.patience:.0f} s.")
            result = pickle.loads(self.pipe.recv_bytes())
        except (EOFError, OSError):
            stop([self])
            status = self.status or 0
            how = f"signal {-status}" if status < 0 else f"status {status}"
            raise AnyprefError(f"The environment's process ended with {how}.") from None
        self.busy = False
        if isinstance(result, AnyprefError):
            raise result
        return result

    def has_ended(self) -> bool:
        if self.status is None:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:  # the program ignores SIGCHLD
                pid, status = self.pid, 0
            if pid:
                self.status = os.waitstatus_to_exitcode(status)
        return self.status is not None

    def signal(self, number: int) -> None:
        """To its process group, which holds any programs that the simulator started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)


def stop(workers: list[Worker]) -> None:
    """Let each close its copies, so that it gives up its locks, and kill those that won't."""

    def wait(waited: list[Worker], seconds: float) -> None:
        end = time.monotonic() + seconds
        while not all(worker.has_ended() for worker in waited) and time.monotonic() < end:
            time.sleep(0.001)

    running = [worker for worker in workers if worker.status is None]
    busy = [worker for worker in running if worker.busy]
    idle = [worker for worker in running if not worker.busy]
    try:
        # The busy go first, or one that waits for a lock could take it as another gives it up.
        for worker in busy:
            worker.signal(signal.SIGTERM)
        wait(busy, STOPPING_SECONDS)
        for worker in busy:
            worker.signal(signal.SIGKILL)
        for worker in idle:
            worker.send("")
        wait(idle, CLOSING_SECONDS)
    finally:
        for worker in running:
            worker.signal(signal.SIGKILL)
            worker.pipe.close()
        wait(running, STOPPING_SECONDS)


def _pickled(target: Any) -> bytes:
    try:
        return cloudpickle.dumps(target)
    except Exception as error:
        raise faults.raised("Sending the environment to another process", error) from error


def _spawn(pipe: Connection) -> int:
    os.set_inheritable(pipe.fileno(), True)
    command = [sys.executable, "-c", _START, json.dumps([*map(str, sys.path)]), str(pipe.fileno())]
    return os.posix_spawn(sys.executable, command, os.environ, setpgroup=0)


def _fork(pipe: Connection, target: Any, trial: bool) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about threads, which a trial has shown it not to need
        pid = os.fork()
    with contextlib.suppress(OSError):
        os.setpgid(pid, pid)  # on both sides, so that neither can run ahead of it
    if pid:
        return pid
    try:
        gc.freeze()  # the parent's garbage is the parent's to finalise
        gc.callbacks.clear()  # JAX has one
        for other in list(_open_pipes):
            other.close()
        _settle(trial)
        if trial:
            sys.setprofile(_refuse_threads)
        _serve(pipe, target)
    finally:
        os._exit(1)


def _refuse_threads(frame: Any, event: str, _: Any) -> None:
    """End a forked trial as it enters a library that would hang in it."""
    if event == "call" and frame.f_globals.get("__name__", "").partition(".")[0] in _NEED_THREADS:
        raise SystemExit


def serve_fresh(descriptor: int) -> NoReturn:
    os.set_inheritable(descriptor, False)
    pipe = Connection(descriptor)
    files, payload, trial = pipe.recv()
    _settle(trial)
    for file in files:
        load_module(Path(file))
    _serve(pipe, pickle.loads(payload))


def _settle(quiet: bool) -> None:
    """Set up a child's signals and output. Results alone belong on stdout."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    else:
        threading.Thread(target=_follow, args=[os.getppid()], daemon=True).start()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if quiet:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.dup2(2, 1)
    # New streams, as the parent's may be locked by its threads, or hold text not yet written.
    _inherited_streams.extend([sys.stdout, sys.stderr])
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def _serve(pipe: Connection, target: Any) -> NoReturn:
    try:
        while (call := pickle.loads(pipe.recv_bytes()))[0]:
            try:
                reply = pickle.dumps(getattr(target, call[0])(*call[1]))
            except Exception as error:
                reply = pickle.dumps(faults.raised("The environment", error))
            pipe.send_bytes(reply)
    finally:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            target.close()
        finally:
            os._exit(0)
