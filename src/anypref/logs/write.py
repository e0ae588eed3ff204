"""Write transitions as a table from which `read_log` rebuilds the same spaces."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np

from anypref.components.networks.encoder import LEVELS
from anypref.errors import AnyprefError
from anypref.logs import TEXT_SUFFIXES
from anypref.logs.layout import small_whole_numbers
from anypref.logs.logged import Logged, half_widths
from anypref.logs.names import COST_NOTES, Name, escape, spell
from anypref.logs.table import quoted, require_width
from anypref.spaces import ActionSpace, Field, ObservationSpace
from anypref.spec import Observation, Spec
from anypref.store.files import replacing
from anypref.store.tables import database


def require_writable(path: Path, spec: Spec) -> None:
    """All that can be refused before there is anything to write."""
    name = path.name.lower()
    if not name.endswith((*TEXT_SUFFIXES, ".parquet")):
        raise AnyprefError(f"The name {path} must end in .csv, .csv.gz, .tsv or .parquet.")
    if spec.observations.image_fields and not name.endswith(".parquet"):
        raise AnyprefError("Images don't fit in a CSV file. Write to a .parquet file.")
    if path.exists():
        raise AnyprefError(f"{path} exists. Remove it, or pick another name.")
    require_width(2 * spec.observations.size)


def write_log(path: Path, log: Logged) -> None:
    columns = dict(_columns(log))
    require_width(len(columns))
    name = path.name.lower()
    options = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 16384"
    if not name.endswith(".parquet"):
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        packing = "gzip" if name.endswith(".gz") else "none"
        options = f"FORMAT csv, HEADER, DELIMITER '{separator}', COMPRESSION {packing}"
    parts = ", ".join(f"c{i} AS {quoted(header)}" for i, header in enumerate(columns))
    arrays = {f"c{i}": np.ascontiguousarray(values) for i, values in enumerate(columns.values())}
    with database() as connection, replacing(path) as partial:
        connection.register("log", arrays)
        try:
            connection.execute(
                f"COPY (SELECT {parts} FROM log) TO ? ({options}, USE_TMP_FILE false)",
                [str(partial.absolute())],
            )
        except duckdb.IOException as error:
            raise OSError(error) from error
        require_writable(path, log.spec)  # collecting takes a while, and the name may be gone


def _columns(log: Logged) -> Iterator[tuple[str, np.ndarray]]:
    spec, (now, action, outcome) = log.spec, log.transitions
    lengths = np.diff(log.starts, append=len(action))
    yield "episode", np.repeat(np.arange(len(lengths)), lengths)
    yield "step", np.arange(len(action)) - np.repeat(log.starts, lengths)
    observed = list(_observations(spec.observations, now, outcome.observation))
    yield from ((str(name), values) for name, values, _ in observed)
    space = spec.actions
    yield from ((str(name), values) for name, values in _actions(space, action))
    if log.probabilities is not None:
        scale = np.prod(half_widths(space)) if space.continuous else 1
        yield "probability", log.probabilities / scale
    paid = outcome.reward * spec.signs + 0.0
    for objective, rewards in zip(spec.objectives, paid.T, strict=True):
        note = COST_NOTES[0] * (objective in spec.costs)
        yield str(Name(f"reward_{escape(objective, spec.objectives)}", note)), rewards
    yield from ((f"next_{name}", values) for name, _, values in observed)
    yield "terminated", outcome.terminated.astype(np.uint8)
    yield "truncated", outcome.truncated.astype(np.uint8)
    if not (now.mask.all() and outcome.observation.mask.all()):
        first = 0 if space.shape else space.starts[0]
        for prefix, mask in (("mask", now.mask), ("next_mask", outcome.observation.mask)):
            for number, flags in enumerate(mask.T, first):
                yield f"{prefix}_{number}", flags.astype(np.uint8)


def _actions(space: ActionSpace, flat: np.ndarray) -> Iterator[tuple[Name, np.ndarray]]:
    parts = space.decoder()(flat).reshape(len(flat), -1).T
    for i, index in enumerate(np.ndindex(space.shape)):
        if space.continuous:
            values = parts[i].astype(np.float32)
            note = f"real {np.float32(space.low[i])!s}..{np.float32(space.high[i])!s}"
        else:
            values, low = parts[i].astype(np.int64), space.starts[i]
            high = low + space.counts[i] - 1
            note = "" if (values.min(), values.max()) == (low, high) else f"{low}..{high}"
        yield Name(spell("action", (), index), note), values


def _observations(
    space: ObservationSpace, now: Observation, then: Observation
) -> Iterator[tuple[Name, np.ndarray, np.ndarray]]:
    keys = [step for field in space.fields for step in field.path if isinstance(step, str)]
    numbers = zip(now.vector.T, then.vector.T, strict=True)
    images = zip(now.images, then.images, strict=True)
    for field in space.fields:
        if field.kind == "image":
            note = f"image {'x'.join(map(str, field.shape))} 0..{field.high[0]:g}"
            pair = [np.array([one.tobytes() for one in part], object) for part in next(images)]
            yield Name(spell("obs", field.path, (), keys), note), pair[0], pair[1]
            continue
        for element, index in enumerate(np.ndindex(field.shape)):
            pair = list(next(numbers))
            # A note is written only where the values would suggest something else.
            bounds = _levels(field, element)
            note = f"{bounds[0]}..{bounds[1]}" if bounds else "real"
            note = "" if bounds == small_whole_numbers(*pair) else note
            if field.kind != "real" and all(
                (abs(v) < 2**31).all() and (v % 1 == 0).all() for v in pair
            ):
                pair = [values.astype(np.int32) for values in pair]
            yield Name(spell("obs", field.path, index, keys), note), pair[0], pair[1]


def _levels(field: Field, element: int) -> tuple[int, int] | None:
    """The element's range, if the network gives each of its values an input."""
    low, high = field.low[element], field.high[element]
    if field.kind == "real" or low is None or high is None:
        return None
    return (int(low), int(high)) if field.kind == "category" or high - low < LEVELS else None
