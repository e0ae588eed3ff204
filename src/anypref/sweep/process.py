"""Train one cell in a process of its own, so that a crash or a leak ends with it."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from anypref.config.resolve import Layer, env_args_of
from anypref.errors import AnyprefError
from anypref.store.folder import RunFolder
from anypref.store.named import is_code
from anypref.store.secrets import scrubbed
from anypref.sweep.inputs import TEACHER

TRIES = 3  # for a process that is killed


def train(
    settings: Layer, folder: Path, home: Path, stop: threading.Event, gpu: str | None = None
) -> str | None:
    """Finish the run in `folder`, from its checkpoint if it has one. Returns any failure."""
    for _ in range(TRIES):
        status, output = _attempt(settings, folder, home, stop, gpu)
        if status == 0:
            return None
        if stop.is_set() or 0 < status < 128:
            last_line = scrubbed(output, env_args_of(settings)).strip().rpartition("\n")[2]
            return last_line or f"Its process ended with status {status}."
    return f"Its process was killed {TRIES} times, last by signal {abs(status) % 128}."


def _attempt(
    settings: Layer, folder: Path, home: Path, stop: threading.Event, gpu: str | None
) -> tuple[int, str]:
    # Otherwise the first process on a GPU takes most of its memory.
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
    environment |= {"CUDA_VISIBLE_DEVICES": gpu} if gpu else {}
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd=home,
            env=environment,
            start_new_session=True,  # Ctrl-C reaches it through `stop`, and so only once
        ) as process,
    ):
        assert process.stdin is not None
        pickle.dump((settings, folder), process.stdin)
        process.stdin.flush()
        while process.poll() is None:
            if stop.wait(0.1):
                process.stdin.close()
                process.wait()
        errors.seek(0)
        return process.returncode, errors.read().decode(errors="replace")


def _end_with_parent() -> None:
    """The pipe closes when the parent asks for a stop, and also when it dies."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _main() -> None:
    from anypref.api.learn import learn
    from anypref.api.resume import resume

    settings, path = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    source = settings.pop("source")
    try:
        if RunFolder(path).settings.exists():
            # The sweep file names the code and holds the secrets, whatever the folder says.
            named = {"teacher": settings.get(TEACHER), "env_args": env_args_of(settings)}
            algorithm = settings.get("algorithm")
            named["algorithm"] = algorithm if is_code(algorithm) else None
            resume(path, source=source, **named)
        else:
            learn(source, out=path, set=settings)
    except AnyprefError as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    _main()
