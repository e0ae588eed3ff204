"""The user's files that a cell reads, and how they travel to a worker with no shared disk."""

import glob
import hashlib
import io
import modulefinder
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from anypref.api.teachers import PERSON
from anypref.errors import AnyprefError, TooLargeError
from anypref.logs import MINARI, is_log

TEACHER = "teaching.teacher"
SENT_BYTES = 2**30


class Inputs(NamedTuple):
    home: Path  # the sweep file's folder, which relative paths start from
    paths: tuple[tuple[str, str], ...]  # the settings that name a file, as seen from there
    files: tuple[Path, ...]
    digest: str  # of their contents

    @property
    def root(self) -> Path:
        """The folder that a worker rebuilds a part of."""
        return Path(os.path.commonpath([self.home, *(file.parent for file in self.files)]))

    def packed(self) -> bytes:
        if (size := sum(file.stat().st_size for file in self.files)) > SENT_BYTES:
            raise TooLargeError(
                f"A cell can send 1 GiB of files to a worker, and these take {size / 2**30:.1f}. "
                "Run the sweep without --scheduler."
            )
        return pack(self.root, self.files)


def gather(home: Path, source: str, teacher: str | None, patterns: Sequence[str]) -> Inputs:
    if teacher == PERSON:
        raise AnyprefError("A sweep runs unattended, so its teacher cannot be a person.")
    home, paths = home.resolve(), []
    files: set[Path] = set()
    for key, text in {"source": source, TEACHER: teacher}.items():
        if text is None:
            continue
        file, _, name = text.rpartition(":")
        code = file.endswith(".py")
        path = (home / Path(file if code else text).expanduser()).resolve()
        logged = is_log(path) and not text.startswith(MINARI)
        if not (code or logged or key == TEACHER):
            continue
        if not path.exists():
            raise AnyprefError(f"There is no file {path}.")
        agent = path / "agent"  # the rest of a teacher's run folder isn't read
        files.update(_imported(path) if code else _within(agent if agent.is_dir() else path))
        paths.append((key, os.path.relpath(path, home) + f":{name}" * code))
    for pattern in map(str, patterns):
        if not (matches := glob.glob(pattern, root_dir=home, recursive=True)):  # noqa: PTH207
            raise AnyprefError(f"`files` names {pattern!r}, and nothing in {home} matches it.")
        files.update(f for match in matches for f in _within(Path(os.path.normpath(home / match))))
    digest = hashlib.sha256()
    for path in sorted(files):
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return Inputs(home, tuple(paths), tuple(sorted(files)), digest.hexdigest())


def pack(root: Path, files: Iterable[Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", strict_timestamps=False) as archive:
        for file in files:
            archive.write(file, file.relative_to(root))
    return buffer.getvalue()


def unpack(data: bytes, root: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        archive.extractall(root)


def _imported(script: Path) -> list[Path]:
    """The script, and the modules beside it that it imports, found without running it."""
    finder = modulefinder.ModuleFinder(path=[str(script.parent)])
    try:
        finder.run_script(str(script))
    except SyntaxError as error:
        raise AnyprefError(f"Cannot read {script}: {error}") from error
    found = (vars(module)["__file__"] for module in finder.modules.values())
    return [Path(file) for file in found if file]


def _within(path: Path) -> Iterator[Path]:
    for file in (path, *path.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            yield file
