"""Atomic writes, and reads whose errors name the file."""

import contextlib
import csv
import io
import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from anypref.errors import AnyprefError

FORMAT = 2  # of agents, run folders and checkpoints
SUBFOLDERS = ("agent", "choices", "earlier", "tensorboard")  # that a run folder can have


def require_inside(folder: Path, path: Path) -> Path:
    """`path`, unless a symbolic link leads it out of `folder`, which may itself be a link."""
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(os.path.realpath(folder)):
        raise AnyprefError(
            f"{path} leads out of the run folder, to {target}, and nothing is written there. "
            "Remove the symbolic link, or replace it with a copy of what it points to."
        )
    return path


def is_link(path: Path) -> bool:
    """Whether writing into the file at `path` would change a file of another name too."""
    return path.is_symlink() or (path.is_file() and path.stat().st_nlink > 1)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path to write to. It is flushed and renamed to `path` only if all goes well.

    Its name is random, so no other writer shares it and no link can be planted there. Renaming
    replaces a link at `path`, and leaves the link's target alone.
    """
    partial = path.with_name(f".{path.name}.{secrets.token_hex(8)}.partial")
    try:
        if path.parent.name in SUBFOLDERS and (path.parents[1] / "settings.json").exists():
            require_inside(path.parents[1], path.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise _unwritable(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def to_json(data: Any, indent: int | None = 2) -> str:
    return json.dumps(
        data, indent=indent, ensure_ascii=False, allow_nan=False, default=lambda x: x.tolist()
    )


def write_json(path: Path, data: Mapping[str, Any]) -> None:
    write_text(path, to_json({"format": FORMAT, **data}) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return _versioned(path, json.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, json.JSONDecodeError, UnicodeError) as error:
        raise unreadable(path, error) from error


def write_tensors(
    path: Path, tensors: Mapping[str, Any], record: Mapping[str, Any] | None = None
) -> None:
    arrays = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    header = to_json({"format": FORMAT, **(record or {})}, indent=None)
    with replacing(path) as partial:
        safetensors.numpy.save_file(arrays, partial, metadata={"anypref": header})
        partial.chmod(path.parent.stat().st_mode & 0o666)  # safetensors leaves it private


def read_record(path: Path) -> dict[str, Any]:
    """The record that was saved with some tensors."""
    return read_tensors(path, names=())[1]


def read_tensors(
    path: Path, names: Iterable[str] | None = None
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The tensors, and the record that was saved with them."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            record = _versioned(path, json.loads((file.metadata() or {}).get("anypref", "{}")))
            return {
                name: file.get_tensor(name) for name in (file.keys() if names is None else names)
            }, record
    except (OSError, json.JSONDecodeError, safetensors.SafetensorError) as error:
        raise unreadable(path, error) from error


def unreadable(path: Path, error: object) -> AnyprefError:
    if isinstance(error, OSError):
        return AnyprefError(f"Cannot read {path}: {error.strerror or 'it is missing'}.")
    return AnyprefError(f"{path} is truncated or damaged: {error}")


def _unwritable(path: Path, error: object) -> AnyprefError:
    return AnyprefError(f"Cannot write {path}: {error}. What was saved before is unchanged.")


def _versioned(path: Path, data: Any) -> dict[str, Any]:
    version = data.pop("format", None) if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise unreadable(path, "it has no format version")
    if version > FORMAT:
        raise AnyprefError(
            f"{path} has the newer format {version}, and this anypref reads up to {FORMAT}. "
            "Upgrade anypref."
        )
    return data


def as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    formula = isinstance(cell, str) and cell.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    return f"'{cell}" if formula else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)


def append_csv(path: Path, rows: Iterable[Sequence[Any]], keep_bytes: int) -> int:
    """Cut the file to `keep_bytes`, append the rows, flush, and return the new size.

    With `keep_bytes` 0 the file starts afresh, so the first row should be its header.
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    try:
        size = path.stat().st_size if path.is_file() else 0
        if size < keep_bytes:
            raise unreadable(path, f"it has {size:,} of the {keep_bytes:,} bytes that were saved")
        if is_link(path) or not path.is_file():
            with replacing(path) as partial:  # a file of its own, with the same start
                partial.write_bytes(path.read_bytes()[:keep_bytes] if keep_bytes else b"")
        with path.open("rb+") as file:
            file.seek(file.truncate(keep_bytes))
            file.write(text.getvalue().encode())
            file.flush()
            os.fsync(file.fileno())
            return file.tell()
    except OSError as error:
        raise _unwritable(path, error) from error


def beside(objectives: Sequence[str], *columns: str) -> list[str]:
    """Names for our own columns, with underscores added where an objective has the name."""
    names = []
    for name in columns:
        while name in objectives or name in names:
            name += "_"
        names.append(name)
    return names
