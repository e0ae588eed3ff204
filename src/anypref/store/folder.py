"""The run folder: its files, its lock, and the record of how the run was started."""

import contextlib
import importlib.metadata
import itertools
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from pydantic import ValidationError

from anypref.config.schema import Settings
from anypref.errors import AnyprefError
from anypref.spaces import Record
from anypref.store.files import read_json, to_json, unreadable, write_json

LIBRARIES = ("anypref", "jax", "jaxlib", "optax", "numpy", "gymnasium", "mo-gymnasium")


class Origin(Record):
    """What settings.json holds."""

    name: str  # of the source, for people
    source: str | None  # None if it was a Python object, which only the caller can give again
    settings: Settings
    versions: dict[str, str]

    @classmethod
    def new(cls, name: str, source: str | None, settings: Settings) -> "Origin":
        try:
            to_json(settings.env_args)
        except (AttributeError, TypeError, ValueError):
            shown = {
                key: re.sub(" at 0x[0-9a-f]+", "", repr(v)) for key, v in settings.env_args.items()
            }
            source, settings = None, settings.model_copy(update={"env_args": shown})
        if any(hasattr(value, "__array__") and value.ndim for value in settings.env_args.values()):
            source = None  # JSON would hand the environment a list in place of its array
        versions = {library: importlib.metadata.version(library) for library in LIBRARIES}
        versions["python"] = platform.python_version()
        return cls(name=name, source=source, settings=settings, versions=versions)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.settings = self.path / "settings.json"
        self.episodes = self.path / "episodes.csv"
        self.progress = self.path / "progress.csv"
        self.iterations = self.path / "iterations.csv"
        self.front = self.path / "front.csv"
        self.metrics = self.path / "metrics.json"
        self.evaluation = self.path / "evaluation.safetensors"
        self.agent = self.path / "agent"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.report = self.path / "report.html"

    @classmethod
    def unused(cls, name: str) -> "RunFolder":
        """A new folder under runs/, made at once so that no other process picks it."""
        stem = re.sub(r"[^\w.-]+", "-", name).strip("-.")
        for count in itertools.count(1):
            path = Path("runs", stem if count == 1 else f"{stem}-{count}")
            with contextlib.suppress(FileExistsError):
                path.mkdir(parents=True)
                break
        return cls(path)

    def inside(self, *parts: str) -> Path:
        """A path to write to, refused if a symbolic link would lead it out of the folder."""
        path = self.path.joinpath(*parts)
        target = Path(os.path.realpath(path))
        if not target.is_relative_to(os.path.realpath(self.path)):
            raise AnyprefError(
                f"{path} leads out of the run folder, to {target}, and nothing is written there. "
                "Remove the symbolic link, or replace it with a copy of what it points to."
            )
        return path

    def seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.path / f"seed-{seed}")

    def runs(self) -> list["RunFolder"]:
        """This run, or the runs inside it if it was started with several seeds."""
        settings = self.origin().settings
        if settings.seeds == 1:
            return [self]
        return [self.seed(settings.seed + index) for index in range(settings.seeds)]

    @property
    def finished(self) -> bool:
        return self.metrics.exists()  # it is written last

    def require_finished(self) -> None:
        if not self.finished:
            raise AnyprefError(
                f"The run in {self.path} has not finished. If it has stopped, continue it with "
                f"`anypref resume {self.path}`."
            )

    def origin(self) -> Origin:
        if not self.settings.exists():
            raise AnyprefError(f"{self.path} is not a run folder: it has no {self.settings.name}.")
        try:
            return Origin.model_validate(read_json(self.settings))
        except ValidationError as error:
            raise unreadable(self.settings, first_problem(error)) from error

    def start(self, origin: Origin) -> None:
        write_json(self.settings, origin.model_dump())

    def require_free(self) -> None:
        if self.settings.exists():
            raise AnyprefError(
                f"{self.path} holds another run. Continue it with `anypref resume {self.path}`, "
                "or pick another folder with --out."
            )
        ours = [path for name, path in vars(self).items() if name != "path"]
        if taken := [path for path in (*ours, *self.path.glob("seed-*")) if path.exists()]:
            raise AnyprefError(f"A run would overwrite {taken[0]}. Pick another folder with --out.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system releases the lock however the process ends."""
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise AnyprefError(
                f"{self.path} is in use by another process. Wait for it to end and then `anypref "
                "resume` if need be, or pick another folder with --out."
            ) from None
        except OSError as error:
            raise AnyprefError(f"Cannot use {self.path} as a run folder: {error}") from error
        try:
            yield
        finally:
            lock.release()


def first_problem(error: ValidationError) -> str:
    problem: Any = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
