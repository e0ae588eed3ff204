"""The model that a trained choice carries, as part of that choice's one JSON file."""

import base64
import binascii
import zlib

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from anypref.agent.model import Model, ModelRecord
from anypref.errors import AnyprefError

MAX_BYTES = 2**30  # of its tensors


class Carried(ModelRecord):
    tensors: str  # safetensors, deflated, in base64

    @classmethod
    def of(cls, model: Model) -> "Carried":
        arrays = {name: np.asarray(x, order="C") for name, x in model.tensors.items()}
        packed = base64.b64encode(zlib.compress(safetensors.numpy.save(arrays), 3))
        return cls(**model.record(), tensors=packed.decode())

    def unpack(self) -> Model:
        try:
            data = zlib.decompressobj().decompress(base64.b64decode(self.tensors), MAX_BYTES)
            return self.model(safetensors.numpy.load(data))
        except (
            binascii.Error,
            zlib.error,
            safetensors.SafetensorError,
            KeyError,
            ValidationError,
        ) as error:
            raise AnyprefError(f"The policy in this choice is damaged: {error}") from error
