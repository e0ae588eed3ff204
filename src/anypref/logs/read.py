"""Read a log into the flat transitions that learners take."""

import csv
import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError
from anypref.logs import is_minari
from anypref.logs.columns import Columns, find_columns
from anypref.logs.csv_table import CsvTable
from anypref.logs.episodes import arrange, cut
from anypref.logs.layout import Data, describe_actions, describe_observations
from anypref.logs.logged import Logged, require_room, row_bytes
from anypref.logs.minari_dataset import Describe, read_minari
from anypref.logs.names import Name
from anypref.logs.parquet_table import ParquetTable
from anypref.logs.reading import with_reading
from anypref.logs.table import Kind, Table, database
from anypref.spaces import ActionSpace, Field, ObservationSpace
from anypref.spec import Observation, Outcome, Spec, Transition
from anypref.store.files import unreadable

__all__ = ["Logged", "read_log"]

_LESS = "Keep fewer episodes, or fewer columns with log.observations."


def read_log(
    source: str | Path,
    settings: LogSettings,
    objectives: tuple[str, ...] | None = None,
    describe: Describe | None = None,
) -> Logged:
    """`describe` holds the two functions that describe Gymnasium spaces. Minari needs them."""
    if "://" in str(source):
        raise AnyprefError(f"{source} is a URL, and logs are read from local files. Download it.")
    if is_minari(source):
        if describe is None:
            raise TypeError("Reading a Minari dataset needs `describe`.")
        return read_minari(source, objectives, describe)
    path = Path(source).expanduser().absolute()
    try:
        path.open("rb").close()
    except OSError as error:
        raise unreadable(Path(source), error) from error
    try:
        with database() as connection:
            parquet = path.suffix.lower() == ".parquet"
            table = (
                ParquetTable(path, connection) if parquet else CsvTable(path, connection, settings)
            )
            return _read(table, settings, objectives)
    except AnyprefError as error:
        raise type(error)(f"{source}: {error}") from None
    except (duckdb.Error, csv.Error, OSError, EOFError, zlib.error) as error:
        raise AnyprefError(f"Cannot read {source}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    """DuckDB goes on to suggest options of its own, which our users can't set."""
    first = str(error).partition("\n")[0]
    if "Invalid unicode" in str(error):
        return f"{first}. It is not UTF-8 text. Save it as CSV UTF-8."
    return first


def _read(table: Table, settings: LogSettings, objectives: tuple[str, ...] | None) -> Logged:
    columns = find_columns(table.names, settings, objectives)
    kinds = _kinds(table, columns)
    size = sum(_bytes(table.names[column]) for column in kinds)
    require_room("It", table.rows, size, _LESS)
    data = table.read(kinds)
    _check_ranges(table, data, columns.action)
    observations, elements = describe_observations(table.names, columns, data)
    actions, parts = describe_actions(table.names, columns, data)
    spec = Spec(observations=observations, actions=actions, objectives=columns.objectives)
    size = row_bytes(observations, len(columns.mask), len(spec.objectives))
    require_room("It", len(data[parts[0]]), size, _LESS)
    digits = [data[i].astype(int) - start for i, start in zip(parts, actions.starts, strict=True)]
    action = np.ravel_multi_index(digits, actions.counts).astype(np.int32)

    episodes = arrange(table, columns, data, settings)
    complete = bool(columns.next_observations and (columns.next_mask or not columns.mask))
    kept = np.flatnonzero(episodes.followed | episodes.terminated | complete)
    if not len(kept):
        raise AnyprefError(
            "No row has a next observation: none is followed by its episode's next step. Add "
            "next_ columns for observations and masks, or check log.episode and log.step."
        )
    # After a termination the next observation is never used, so the row's own stands in.
    rows, later = episodes.order[kept], episodes.order[kept + episodes.followed[kept]]
    twins = dict(zip(columns.observations, columns.next_observations, strict=False))
    now = Observation(
        *_observe(table, observations, data, elements, rows),
        _masks(actions, data, columns.mask, rows),
    )
    then = Observation(
        *_observe(
            table, observations, data, [twins.get(i, i) for i in elements], rows if twins else later
        ),
        _masks(
            actions, data, columns.next_mask or columns.mask, rows if columns.next_mask else later
        ),
    )
    starts, pieces = cut(episodes, kept)
    terminated, truncated = episodes.terminated[kept], episodes.truncated[kept]
    truncated[starts - 1] |= ~terminated[starts - 1]
    outcome = Outcome(then, _stack(data, columns.rewards, rows), terminated, truncated)
    transitions = Transition(now, action[rows], outcome)
    _check_masks(table, columns, transitions, rows)
    probabilities = data[columns.probability[0]][rows] if columns.probability else None
    if probabilities is not None and not (fit := (probabilities > 0) & (probabilities <= 1)).all():
        if settings.probability:
            raise table.fault(rows[fit.argmin()], columns.probability[0], "is not in (0, 1].")
        probabilities, columns = None, replace(columns, probability=[])
    dropped = len(action) - len(kept)
    log = Logged(spec, transitions, starts, dropped, probabilities, broken=pieces)
    roles = {role: members for role, members in vars(columns).items() if role != "objectives"}
    used = {column for members in roles.values() for column in members}
    names = [name.text for name in table.names]
    return with_reading(
        log,
        {role: [names[i] for i in members] for role, members in roles.items()},
        [name for i, name in enumerate(names) if name and i not in used],
        {"no next observation": dropped},
    )


def _kinds(table: Table, columns: Columns) -> dict[int, Kind]:
    flags = (columns.terminated, columns.truncated, columns.done, columns.mask, columns.next_mask)
    roles: dict[Kind, Sequence[int]] = {
        "observation": [*columns.observations, *columns.next_observations],
        "probability": columns.probability,
        "reward": columns.rewards,
        "step": columns.step,
        "action": columns.action,
        "flag": [column for role in flags for column in role],
    }
    kinds = {column: kind for kind, members in roles.items() for column in members}
    for column in roles["observation"]:
        if table.names[column].image:
            if not isinstance(table, ParquetTable):
                raise AnyprefError("Images need a Parquet file.")
            kinds[column] = "image"
    return dict.fromkeys(columns.episode, "episode") | kinds  # type: ignore[return-value]


def _bytes(name: Name) -> int:
    if not name.image:
        return 4
    return math.prod(Field(kind="image", shape=name.image, low=(), high=()).image_shape)


def _check_ranges(table: Table, data: Data, columns: list[int]) -> None:
    for column in columns:
        low, high = table.names[column].bounds or (-math.inf, math.inf)
        if (outside := (data[column] < low) | (data[column] > high)).any():
            problem = f"is outside the header's range, {low} to {high}."
            raise table.fault(int(outside.argmax()), column, problem)


def _stack(
    data: Data, columns: Sequence[int], rows: np.ndarray, dtype: type = np.float32
) -> np.ndarray:
    result: np.ndarray = np.empty((len(rows), len(columns)), dtype)
    for start in range(0, len(rows), 16_384):  # a block stays in the cache while it fills
        block = rows[start : start + 16_384]
        for position, column in enumerate(columns):
            result[start : start + len(block), position] = data[column][block]
    return result


def _observe(
    table: Table, space: ObservationSpace, data: Data, elements: list[int], rows: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    numbers, images, position = [], [], 0
    for field in space.fields:
        if field.kind != "image":
            numbers += elements[position : position + field.size]
            position += field.size
            continue
        column, size = elements[position], math.prod(field.image_shape)
        position += 1
        for row, blob in enumerate(data[column]):
            if not isinstance(blob, bytes | bytearray) or len(blob) != size:
                raise table.fault(row, column, f"is not the {size:,} bytes of an image.")
        pixels = np.frombuffer(bytearray().join(data[column][rows]), np.uint8)
        images.append(pixels.reshape(-1, *field.image_shape))
    return _stack(data, numbers, rows), tuple(images)


def _masks(actions: ActionSpace, data: Data, columns: list[int], rows: np.ndarray) -> np.ndarray:
    if columns:
        return _stack(data, columns, rows, bool)
    return np.broadcast_to(True, (len(rows), actions.size))  # takes no memory


def _check_masks(table: Table, columns: Columns, log: Transition, rows: np.ndarray) -> None:
    if not columns.mask:
        return
    legal = log.observation.mask[np.arange(len(rows)), log.action]
    if not legal.all():
        bad = legal.argmin()
        mask = table.names[columns.mask[log.action[bad]]].text
        raise table.fault(
            rows[bad],
            columns.action[0],
            f"is an action that {mask!r} forbids. A mask is true where the action is legal.",
        )
    stuck = ~(
        log.outcome.observation.mask.any(axis=1) | log.outcome.terminated | log.outcome.truncated
    )
    if stuck.any():
        raise AnyprefError(
            f"At {table.locate(rows[stuck.argmax()], 0)[0]} the next mask allows no action, "
            "but the episode has not ended."
        )
