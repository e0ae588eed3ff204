"""An exported model on disk."""

import json
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from anypref.errors import AnyprefError
from anypref.export.policy import PRODUCER
from anypref.store.files import replacing, unreadable


def write_model(path: Path, model: onnx.ModelProto) -> None:
    """It replaces an earlier export, and no other file."""
    if path.suffix.lower() != ".onnx":
        raise AnyprefError(f"An export is one file whose name ends in .onnx, but got {path}.")
    with replacing(path) as partial:
        if path.exists() and _read(path).producer_name != PRODUCER:
            raise AnyprefError(
                f"{path} exists and is not an anypref export. Pick another file with --out."
            )
        partial.write_bytes(model.SerializeToString())


def describe(path: Path) -> dict[str, Any]:
    """What a caller of the file must know. A free axis has a name in place of a length."""
    model = _read(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return {
        "objectives": json.loads(metadata["objectives"]),
        "selection": metadata["selection"],
        "inputs": [_describe(value) for value in model.graph.input],
        "outputs": [_describe(value) for value in model.graph.output],
    }


def _describe(value: onnx.ValueInfoProto) -> dict[str, Any]:
    optional = value.type.HasField("optional_type")
    tensor = (value.type.optional_type.elem_type if optional else value.type).tensor_type
    dtype = str(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return {
        "name": value.name,
        "dtype": "string" if dtype == "object" else dtype,
        "shape": [axis.dim_param or axis.dim_value for axis in tensor.shape.dim],
        "optional": optional,
    }


def _read(path: Path) -> onnx.ModelProto:
    """An empty model if the file holds something else."""
    try:
        return onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        return onnx.ModelProto()
    except OSError as error:
        raise unreadable(path, error) from error
