"""The files behind a source or a teacher, and a hash that shows whether they have changed."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from anypref.store.files import unreadable
from anypref.store.named import python_file


def source_digest(address: str | None) -> str | None:
    """Of Python code or of a log. None if `address` leads to no file."""
    files = _files(address) if address else []
    return digest(files) if files else None


def teacher_digest(address: str | None) -> str | None:
    """Of a teacher's code, or of a saved agent without the rest of its run folder."""
    if address is None or python_file(address):
        return source_digest(address)
    folders = (Path(address), Path(address, "agent")) if Path(address).is_absolute() else ()
    paths = [folder / name for folder in folders for name in ("agent.json", "tensors.safetensors")]
    files = [path for path in paths if path.is_file()]
    return digest(files) if files else None


def digest(files: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in sorted(files):
        try:
            with path.open("rb") as stream:
                total.update(hashlib.file_digest(stream, "sha256").digest())
        except OSError as error:
            raise unreadable(path, error) from error
    return total.hexdigest()


def imported(script: Path) -> set[Path]:
    """The script, and the modules beside it that it imports, found without running it."""
    found, waiting = set(), [script]
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imports(file, script.parent)
    return found


def within(path: Path) -> Iterator[Path]:
    for file in (path, *path.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            yield file


def _files(address: str) -> list[Path]:
    if file := python_file(address):
        return list(imported(file)) if file.is_file() else []
    prefix, _, name = address.rpartition(":")
    if prefix == "minari":
        root = os.environ.get("MINARI_DATASETS_PATH", Path.home() / ".minari" / "datasets")
        return list(within(Path(root, name)))
    if Path(address).is_absolute():
        return list(within(Path(address)))
    modules = (_module_files(Path(root), prefix) for root in sys.path)
    return next(filter(None, modules), []) if prefix else []


def _imports(file: Path, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # importing it gives the error, with its place
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(root, alias.name)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
            start = file.parents[node.level - 1] if node.level else root
            for alias in node.names:
                yield from _module_files(start, f"{node.module or ''}.{alias.name}")


def _module_files(folder: Path, module: str) -> list[Path]:
    """What importing `module` from `folder` runs: each package on the way, then the module."""
    candidates = []
    for part in filter(None, module.split(".")):
        candidates += [folder / f"{part}.py", folder / part / "__init__.py"]
        folder /= part
    return [path for path in candidates if path.is_file()]
