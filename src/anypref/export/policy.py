"""The graph of `act` and `predict`: inputs, their checks, selection and outputs."""

import importlib.metadata
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx

from anypref.agent.agent import Agent
from anypref.agent.model import Policy
from anypref.errors import AnyprefError, TooLargeError
from anypref.export.graph import ML_DOMAIN, Graph
from anypref.export.tracer import Traced, lift
from anypref.front.weights import rescale
from anypref.spaces import ActionSpace, Field, ObservationSpace
from anypref.spec import Observation, Spec
from anypref.store.files import to_json

PRODUCER = "anypref"
MAX_BYTES = 2_000_000_000  # an ONNX file holds 2 GiB

Faults = dict[str, Traced]  # for each message, where the input is bad


def to_onnx(agent: Agent, policy: Policy | None = None) -> onnx.ModelProto:
    """With `policy`, the model follows it and takes no weights."""
    model = (policy and policy.model) or agent.model
    spec, actions = model.spec.base, model.spec.actions
    if (size := sum(tensor.nbytes for tensor in model.tensors.values())) > MAX_BYTES:
        raise TooLargeError(
            f"The agent's tensors take {size:,} bytes and the limit of an export is "
            f"{MAX_BYTES:,}. Serve it with anypref.load, or train a smaller network."
        )
    graph = Graph()
    faults: Faults = {}
    fields = _fields(graph, spec.observations, faults)
    so_far = _memory(graph, spec, faults) if model.spec.memory else []
    if policy is None:
        condition = _select(agent, _weights(graph, len(agent.objectives), faults))
    else:
        condition = lift(graph, policy.condition[None])
    *inputs, condition, mask = _share_batch([*fields, *so_far, condition, _mask(graph, actions)])
    vector, images = _flatten(spec.observations, inputs[: len(fields)])
    mask = spec.restrict(mask, vector)
    if not actions.continuous:
        faults["The mask must allow an action"] = ~mask.any(axis=1)
    observation = Observation(vector, images, mask)
    if so_far:
        observation = model.spec.remember(observation, *inputs[-2:])

    def apply(function: Callable[..., Any]) -> Any:
        return function(observation, condition[:, None])[:, 0]

    # Both outputs depend on the checks, so a runtime cannot skip them.
    zero = sum(_zero_or_fail(message, bad) for message, bad in faults.items())
    decode = partial(_worded, actions) if actions.words else actions.decoder(partial(lift, graph))
    outputs = {"action": decode(apply(model.actions) + zero)}
    if model.policy_type.predicts == "returns" and model is agent.model:
        outputs["returns"] = (
            apply(model.values).astype(float) * (model.scales * model.spec.signs) + zero
        )
    for name, value in outputs.items():
        graph.output(name, value.name, value.dtype, ["results", *value.shape[1:]])

    proto = graph.model()
    proto.producer_name, proto.producer_version = PRODUCER, importlib.metadata.version("anypref")
    metadata = {
        "anypref_version": proto.producer_version,
        "objectives": to_json(agent.objectives, indent=None),
        "gamma": str(agent.gamma),
        "selection": agent.selection if policy is None else "choice",
    }
    notes = {
        "minimise": agent.spec.costs,
        "units": agent.spec.units,
        "totals": so_far and spec.objectives,
    }
    metadata |= {name: to_json(note, indent=None) for name, note in notes.items() if note}
    words = {field.name: field.words for field in spec.observations.fields if field.words}
    if words := words | ({"action": actions.words} if actions.words else {}):
        metadata["words"] = to_json(words, indent=None)
    onnx.helper.set_model_props(proto, metadata)
    onnx.checker.check_model(proto, full_check=True)
    return proto


def _input(graph: Graph, name: str, dtype: Any, rows: str, shape: Sequence[int]) -> Traced:
    return Traced(graph, graph.input(name, dtype, [rows, *shape]), np.zeros((0, *shape), dtype))


def _fields(graph: Graph, space: ObservationSpace, faults: Faults) -> list[Traced]:
    """An input for each field, read as float32."""
    arrays: dict[str, Traced] = {}
    for field in space.fields:
        if field.name in arrays:
            raise AnyprefError(
                f"Two parts of the observation would both be the input {field.name!r}. Rename "
                "the key that has a dot in it, and train again."
            )
        array = _input(
            graph, field.name, object if field.words else field.dtype, "batch", field.shape
        )
        array = _numbered(array, field, faults) if field.words else array.astype(np.float32)
        arrays[field.name] = array
        if np.issubdtype(field.dtype, np.floating):
            faults[f"{field.name} must be finite"] = ~(abs(array) < np.inf)
        if field.kind == "category" and not field.strays:
            faults[f"{field.name} must be among its categories"] = field.outside(array)
    if len(arrays) > 1:
        counts = graph.node("Concat", *map(_rows, arrays.values()), axis=0)
        rows = Traced(graph, counts, np.zeros(len(arrays), np.int64))
        faults["The parts of the observation must have one batch size"] = rows != rows[:1]
    return list(arrays.values())


def _memory(graph: Graph, spec: Spec, faults: Faults) -> list[Traced]:
    """The inputs for an episode's totals so far, and for its step."""
    totals = _input(graph, "totals", np.float64, "episodes", [len(spec.objectives)])
    step = _input(graph, "step", np.int64, "steps", [])
    faults["The totals must be finite"] = ~(abs(totals) < np.inf)
    faults["The step must not be negative"] = step < 0
    return [totals * spec.signs, step]


def _numbered(texts: Traced, field: Field, faults: Faults) -> Traced:
    """A tensor has one type, so in a field with words the numbers are strings too."""
    rows, elements = texts.reshape(-1, field.size), []
    for element, words in enumerate(field.words):
        cells = rows[:, element : element + 1]
        if words:
            cells = cells.then(
                np.zeros((0, 1), np.int64),
                "LabelEncoder",
                domain=ML_DOMAIN,
                keys_strings=list(words),
                values_int64s=list(range(len(words))),
                default_int64=-1,
            )
            name = field.name + f"[{element}]" * (field.size > 1)
            faults[f"{name} must be a word that the log has"] = cells < 0
        elements.append(cells.astype(np.float32))
    return np.concatenate(elements, axis=1).reshape(-1, *field.shape)  # type: ignore


def _worded(actions: ActionSpace, flat: Traced) -> Any:
    """onnxruntime gathers only the first string of a row, so each is gathered by itself."""
    table = actions.table().astype(str).astype(object)
    places = lift(flat.graph, np.arange(table.size).reshape(table.shape))[flat]
    return lift(flat.graph, table.ravel())[places]


def _weights(graph: Graph, objectives: int, faults: Faults) -> Traced:
    weights = _input(graph, "weights", np.float64, "weightings", [objectives])
    total = weights.sum(axis=-1, keepdims=True)
    good = (weights >= 0) & (total > 0) & (total < np.inf)
    faults["Weights must be finite, not negative and not all zero"] = ~good
    return weights / total


def _mask(graph: Graph, actions: ActionSpace) -> Traced:
    legal = np.ones((1, actions.size), bool)
    if actions.continuous:
        return lift(graph, legal)
    name = graph.optional_input("mask", legal, ["masks", actions.size])
    return Traced(graph, name, legal[:0])


def _select(agent: Agent, weights: Any) -> Any:
    """As `Agent.select`: conditions [B, C]."""
    if agent.selection == "direct":
        scaled = rescale(weights, agent.model.scales)
        return agent.model.condition(scaled, agent.measured.direct_rule)
    table = agent.measured.policies
    return lift(weights.graph, table.condition)[table.best(weights)]


def _rows(array: Traced) -> str:
    return array.graph.node("Shape", array.name, end=1)


def _share_batch(arrays: Sequence[Traced]) -> list[Traced]:
    """Repeat each array that has one row. Any other mismatch fails the run."""
    graph = arrays[0].graph
    label = "Give one observation, weighting or mask, or as many as of the others"
    column = graph.integers([0])
    for index, array in enumerate(arrays):
        column = graph.node("Expand", column, _rows(array), label=f"{label} ({index})")
    shared = []
    for array in arrays:
        ones = [graph.integers([1])] * (array.ndim - 1)
        shape = graph.node("Concat", graph.node("Shape", column), *ones, axis=0)
        shared.append(array.then(array.example[:0], "Expand", shape))
    return shared


def _flatten(space: ObservationSpace, arrays: Sequence[Traced]) -> tuple[Any, tuple[Any, ...]]:
    root: dict[Any, Any] = {}
    for field, array in zip(space.fields, arrays, strict=True):
        *parents, key = ("obs", *field.path)
        reduce(lambda node, parent: node.setdefault(parent, {}), parents, root)[key] = array
    # `asarray` is the one NumPy function here that a traced array cannot take over.
    xp = SimpleNamespace(**vars(np) | {"asarray": Traced.astype})
    return space.flatten(root["obs"], xp)[:2]


def _zero_or_fail(message: str, bad: Traced) -> Traced:
    """ONNX has no assertion. But one number cannot be reshaped into several, and a runtime's
    error quotes the name of the node that tried.
    """
    graph, one = bad.graph, np.zeros(1, np.int64)
    count = bad.reshape(-1).astype(np.int64).then(one, "ReduceSum")
    return lift(graph, one).then(one, "Reshape", (count + 1).name, label=message)
