"""Turn Ctrl-C and SIGTERM into a stop at the next point where the run is whole."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from anypref.errors import Interrupted


class _AtOnce:
    """A plain class, as it is entered on every step and a generator would cost too much."""

    active = False

    def __enter__(self) -> None:
        self.active = True

    def __exit__(self, *error: object) -> None:
        self.active = False


class Signals:
    def __init__(self) -> None:
        self.received: int | None = None
        self._deferring, self._at_once = False, _AtOnce()
        self._watchdog: subprocess.Popen | None = None

    def stopping(self) -> bool:
        return self.received is not None

    def at_once(self) -> _AtOnce:
        """Around a call that may hang, and whose work can be dropped: signals don't wait."""
        return self._at_once

    @contextlib.contextmanager
    def handled(self) -> Iterator[None]:
        """Raise Interrupted on a signal. Only the main thread can take signals."""
        numbers = (signal.SIGINT, signal.SIGTERM) if _in_main_thread() else ()
        previous = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Only note the first signal, and raise it on leaving. A second one doesn't wait."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        if self.received is not None:
            raise Interrupted(self.received)

    @contextlib.contextmanager
    def watched(self, checkpoints: list[Path], with_one: str, without: str) -> Iterator[None]:
        """Have another process end this one if SIGTERM can't, and print one of the messages.

        Python runs no handler while a simulator hangs in compiled code, but it still writes each
        signal's number to its wake-up file.
        """
        if os.name != "posix" or not _in_main_thread():
            yield
            return
        script = Path(__file__).with_name("watchdog.py")
        command = [sys.executable, "-IS", str(script), with_one, without, *map(str, checkpoints)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as watchdog:
            assert watchdog.stdin is not None
            os.set_blocking(watchdog.stdin.fileno(), False)
            previous = signal.set_wakeup_fd(watchdog.stdin.fileno(), warn_on_full_buffer=False)
            self._watchdog = watchdog
            try:
                yield
            finally:
                signal.set_wakeup_fd(previous)
                self.responding()

    def responding(self) -> None:
        """The run is stopping by itself, however long its checkpoint takes."""
        if self._watchdog is not None:
            self._watchdog.kill()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        waits = self._deferring and self.received is None and not self._at_once.active
        self.received = number
        if not waits:
            raise Interrupted(number)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
