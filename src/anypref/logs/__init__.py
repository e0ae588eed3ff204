"""Logged transitions: tables in CSV, workbooks or Parquet, and Minari datasets."""

import re
from pathlib import Path

TEXT_SUFFIXES = tuple(kind + packed for kind in (".csv", ".tsv", ".txt") for packed in ("", ".gz"))
MINARI = "minari:"


def is_log(source: object) -> bool:
    """Whether `source` names logged transitions, and not an environment."""
    if not isinstance(source, str | Path):
        return False
    named = str(source).lower().endswith((*TEXT_SUFFIXES, ".xlsx", ".parquet"))
    return named or is_minari(source) or bool(source and parquet_parts(Path(source).expanduser()))


def parquet_parts(folder: Path) -> list[Path]:
    """The Parquet files in a folder and its key=value partitions, part-2 before part-10."""
    try:
        entries = [path for path in folder.iterdir() if not path.name.startswith((".", "_"))]
    except (OSError, ValueError):  # not a folder
        return []
    parts = []
    for path in sorted(entries, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.name)):
        if path.suffix.lower() == ".parquet" and path.is_file():
            parts.append(path)
        elif "=" in path.name:
            parts += parquet_parts(path)
    return parts


def is_minari(source: str | Path) -> bool:
    return str(source).startswith(MINARI) or minari_data(Path(source).expanduser()) is not None


def minari_data(folder: Path) -> Path | None:
    """The data folder of a Minari dataset, given either it or its parent."""
    try:
        return next((f for f in (folder / "data", folder) if (f / "metadata.json").is_file()), None)
    except OSError:  # not a usable path
        return None
