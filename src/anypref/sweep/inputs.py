"""The user's files that a cell reads, and how they travel to a worker with no shared disk."""

import glob
import io
import os
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from anypref.api.teachers import PERSON
from anypref.errors import AnyprefError, TooLargeError
from anypref.logs import MINARI, is_log
from anypref.store.digests import digest, imported, within

TEACHER = "teaching.teacher"
SENT_BYTES = 2**30


class Inputs(NamedTuple):
    home: Path  # the sweep file's folder, which relative paths start from
    paths: tuple[tuple[str, str], ...]  # each setting that names a file, with its relative path
    files: tuple[Path, ...]
    digest: str  # of their contents

    @property
    def root(self) -> Path:
        """The deepest folder that holds them all. A worker copies its layout."""
        return Path(os.path.commonpath([self.home, *(file.parent for file in self.files)]))

    def packed(self) -> bytes:
        if (size := sum(file.stat().st_size for file in self.files)) > SENT_BYTES:
            raise TooLargeError(
                f"A cell can send 1 GiB of files to a worker, and these take {size / 2**30:.1f}. "
                "Run the sweep without --scheduler."
            )
        return pack(self.root, self.files)


def gather(
    home: Path, source: str, teacher: str | None, algorithm: str | None, patterns: Sequence[str]
) -> Inputs:
    if teacher == PERSON:
        raise AnyprefError("A sweep runs unattended, so its teacher cannot be a person.")
    home, paths = home.resolve(), []
    files: set[Path] = set()
    for key, text in {"source": source, TEACHER: teacher, "algorithm": algorithm}.items():
        if not isinstance(text, str):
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
        files.update(imported(path) if code else within(agent if agent.is_dir() else path))
        paths.append((key, os.path.relpath(path, home) + f":{name}" * code))
    for pattern in map(str, patterns):
        if not (matches := glob.glob(pattern, root_dir=home, recursive=True)):  # noqa: PTH207
            raise AnyprefError(f"`files` names {pattern!r}, and nothing in {home} matches it.")
        files.update(f for match in matches for f in within(Path(os.path.normpath(home / match))))
    return Inputs(home, tuple(paths), tuple(sorted(files)), digest(files))


def pack(root: Path, files: Iterable[Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", strict_timestamps=False) as archive:
        for file in files:
            archive.write(file, file.relative_to(root))
    return buffer.getvalue()


def unpack(data: bytes, root: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        archive.extractall(root)
