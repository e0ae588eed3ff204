"""The run folder: its files and its lock."""

import contextlib
import itertools
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from pydantic import ValidationError

from anypref.errors import AnyprefError
from anypref.store.files import (
    is_link,
    read_json,
    replacing,
    require_inside,
    unreadable,
    write_json,
)
from anypref.store.origin import Origin, stored_args


def command(*words: str | Path) -> str:
    """An anypref command to suggest, quoted for a shell."""
    # A path that starts with a hyphen would be read as an option.
    typed = (f"./{w}" if isinstance(w, Path) and str(w)[0] == "-" else str(w) for w in words)
    return shlex.join(["anypref", *typed])


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.settings = self.path / "settings.json"
        self.episodes = self.path / "episodes.csv"
        self.progress = self.path / "progress.csv"
        self.checks = self.path / "checks.json"
        self.iterations = self.path / "iterations.csv"
        self.front = self.path / "front.csv"
        self.metrics = self.path / "metrics.json"
        self.evaluation = self.path / "evaluation.safetensors"
        self.playback = self.path / "playback.safetensors"
        self.agent = self.path / "agent"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.report = self.path / "report.html"

    @classmethod
    def unused(cls, name: str) -> "RunFolder":
        """A new folder under runs/, made at once so that no other process picks it."""
        stem = re.sub(r"[^\w.-]+", "-", name).strip("-.")
        try:
            Path("runs").mkdir(exist_ok=True)
            for count in itertools.count(1):
                path = Path("runs", stem if count == 1 else f"{stem}-{count}")
                with contextlib.suppress(FileExistsError):
                    path.mkdir()
                    break
        except OSError as error:
            raise AnyprefError(
                f"Cannot make a folder under runs/: {error.strerror}. Pick a folder with --out."
            ) from error
        return cls(path)

    def inside(self, *parts: str) -> Path:
        """A path to write to, refused if a symbolic link would lead it out of the folder."""
        return require_inside(self.path, self.path.joinpath(*parts))

    def command(self, name: str, *words: str | Path) -> str:
        """`anypref NAME RUN WORDS`, quoted for a shell."""
        return command(name, self.path, *words)

    def seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.inside(f"seed-{seed}"))

    def runs(self) -> list["RunFolder"]:
        """This run, or the runs inside it if it was started with several seeds."""
        settings = self.origin().settings
        if settings.seeds == 1:
            return [self]
        return [self.seed(settings.seed + index) for index in range(settings.seeds)]

    @property
    def finished(self) -> bool:
        return self.metrics.exists()  # it is written last

    def metrics_so_far(self) -> dict[str, Any]:
        return read_json(self.metrics) if self.finished else {}

    def require_finished(self) -> None:
        if not self.finished:
            raise AnyprefError(
                f"The run in {self.path} has not finished. If it has stopped, continue it with "
                f"`{self.command('resume')}`."
            )

    def origin(self) -> Origin:
        if not self.settings.exists():
            raise AnyprefError(f"{self.path} is not a run folder: it has no {self.settings.name}.")
        try:
            origin = Origin.model_validate(read_json(self.settings))
        except ValidationError as error:
            raise unreadable(self.settings, first_problem(error)) from error
        env_args = stored_args(origin.source, origin.settings.env_args)  # format 1 kept secrets
        settings = origin.settings.model_copy(update={"env_args": env_args})
        return origin.model_copy(update={"settings": settings})

    def start(self, origin: Origin) -> None:
        write_json(self.settings, origin.model_dump(exclude_unset=True))

    def require_free(self) -> None:
        if self.settings.exists():
            raise AnyprefError(
                f"{self.path} holds another run. Continue it with `{self.command('resume')}`, "
                "or pick another folder with --out."
            )
        ours = [path for name, path in vars(self).items() if name != "path"]
        if taken := [path for path in (*ours, *self.path.glob("seed-*")) if path.exists()]:
            raise AnyprefError(f"A run would overwrite {taken[0]}. Pick another folder with --out.")

    @contextlib.contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Take the folder for writing. The system releases the lock however the process ends."""
        file = self.path / ".lock"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._guard_subfolders()
            if is_link(file):  # locking empties the file
                file.unlink(missing_ok=True)
            lock = filelock.FileLock(file, timeout=-1 if wait else 0)
            lock.acquire()
            for partial in self.path.glob(f".{self.checkpoint.name}*.partial"):
                partial.unlink()  # a killed process left it, and it can be large
        except filelock.Timeout:
            raise AnyprefError(
                f"{self.path} is in use by another process. Wait for it to end and then "
                f"`{self.command('resume')}` if need be, or pick another folder with --out."
            ) from None
        except OSError as error:
            raise AnyprefError(f"Cannot use {self.path} as a run folder: {error}") from error
        try:
            yield
        finally:
            lock.release()

    def _guard_subfolders(self) -> None:
        """Other libraries write into these folders, and they follow links."""
        for name in (self.agent.name, "earlier", "tensorboard"):
            self.inside(name)
        for path in (self.path / "tensorboard").glob("*"):
            if is_link(path) and not path.is_dir():
                with replacing(path) as partial:  # a file of its own, with the same events
                    partial.write_bytes(path.read_bytes() if path.is_file() else b"")


def first_problem(error: ValidationError) -> str:
    problem: Any = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
