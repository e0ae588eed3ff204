"""A checkpoint on disk: named sections of tensors, each with its own version, and a record."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from anypref.components.sections import Sections, as_numpy
from anypref.components.trees import under
from anypref.errors import AnyprefError
from anypref.store.files import read_tensors, write_tensors


class Checkpoint(NamedTuple):
    sections: Sections
    record: dict[str, Any]  # JSON: counters, the random generator and the spaces


def write_checkpoint(path: Path, checkpoint: Checkpoint, versions: Mapping[str, int]) -> None:
    tensors = {
        f"{section}/{name}": as_numpy(tensor)
        for section, named in checkpoint.sections.items()
        for name, tensor in named.items()
    }
    listed = {section: versions.get(section, 1) for section in checkpoint.sections}
    write_tensors(path, tensors, checkpoint.record | {"sections": listed})


def read_checkpoint(path: Path, versions: Mapping[str, int], blank: Sections) -> Checkpoint:
    """`blank` is a new run's sections, which stand in for what format 1 didn't store."""
    tensors, record = read_tensors(path)
    if "sections" not in record:
        from anypref.training.format_1 import migrate

        return Checkpoint(*migrate(path, tensors, record, blank))
    for section, version in record["sections"].items():
        if version != versions.get(section, 1):
            raise AnyprefError(
                f"The section {section!r} of {path} has version {version}, and this algorithm "
                f"reads version {versions.get(section, 1)}. Use the release that wrote it."
            )
    return Checkpoint({name: under(f"{name}/", tensors) for name in record["sections"]}, record)
