"""An ONNX graph under construction. Values are known by their names."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 18, 8  # ONNX 1.13's, so that older runtimes open the file
ML_DOMAIN, ML_OPSET = "ai.onnx.ml", 2  # it has the operator that numbers words


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def declare(name: str, dtype: Any, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


class Graph:
    """Equal constants and equal nodes are stored once, so code that runs twice costs once."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, np.ndarray] = {}
        self._names: dict[tuple[Any, ...], str] = {}

    def _name(self, *key: Any) -> tuple[str, bool]:
        """The name of the value that `key` identifies, and whether it is new."""
        new = key not in self._names
        return self._names.setdefault(key, f"v{len(self._names)}"), new

    def constant(self, value: Any, dtype: Any = None) -> str:
        array = np.asarray(value, dtype)
        content = (array.astype(str) if array.dtype == object else array).tobytes()
        name, _ = self._name(array.dtype, array.shape, hashlib.sha256(content).digest())
        self._constants[name] = array
        return name

    def integers(self, values: Any) -> str:
        return self.constant(values, np.int64)

    def node(self, operator: str, *inputs: str, label: str = "", **attributes: Any) -> str:
        name, new = self._name(operator, inputs, label, repr(attributes))
        if new:
            node = helper.make_node(operator, inputs, [name], label or name, **attributes)
            self._nodes.append(node)
        return name

    def input(self, name: str, dtype: Any, shape: Sequence[int | str]) -> str:
        self._inputs.append(declare(name, dtype, shape))
        return name

    def optional_input(self, name: str, default: np.ndarray, shape: Sequence[int | str]) -> str:
        # An initialiser with the input's name would do, but onnxruntime warns at every load.
        kind = declare(name, default.dtype, shape).type
        self._inputs.append(helper.make_value_info(name, helper.make_optional_type_proto(kind)))

        def branch(operator: str, *inputs: str, **attributes: Any) -> onnx.GraphProto:
            result = f"{name}.{operator}"
            node = helper.make_node(operator, inputs, [result], **attributes)
            output = declare(result, default.dtype, shape)
            return helper.make_graph([node], result, [], [output])

        return self.node(
            "If",
            self.node("OptionalHasElement", name),
            then_branch=branch("OptionalGetElement", name),
            else_branch=branch("Constant", value=numpy_helper.from_array(default)),
        )

    def output(self, name: str, value: str, dtype: Any, shape: Sequence[int | str]) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name], name))
        self._outputs.append(declare(name, dtype, shape))

    def model(self) -> onnx.ModelProto:
        """The finished model, without what no output needs."""
        needed, nodes = {output.name for output in self._outputs}, []
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        constants = [
            numpy_helper.from_array(array, name)
            for name, array in self._constants.items()
            if name in needed
        ]
        graph = helper.make_graph(nodes[::-1], "agent", self._inputs, self._outputs, constants)
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain == ML_DOMAIN for node in nodes):
            opsets.append(helper.make_opsetid(ML_DOMAIN, ML_OPSET))
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
