"""Read a log into the flat transitions that learners take."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError
from anypref.logs import is_minari
from anypref.logs.actions import read_actions, read_probabilities
from anypref.logs.cells import Cells, column_kinds, read_cells
from anypref.logs.columns import Columns, find_columns, is_known
from anypref.logs.costs import with_costs
from anypref.logs.csv_table import CsvTable
from anypref.logs.episodes import Episodes, cut, find_ends, usable_rows
from anypref.logs.layout import describe_observations
from anypref.logs.logged import LastSteps, Logged, require_room, row_bytes
from anypref.logs.masks import with_observed_masks
from anypref.logs.minari_dataset import Describe, read_minari
from anypref.logs.names import COST_NOTES, Name
from anypref.logs.order import Order, put_in_order
from anypref.logs.parquet_table import ParquetTable
from anypref.logs.reading import some, with_reading
from anypref.logs.suspects import check_unused
from anypref.logs.table import Data, Table
from anypref.spaces import ActionSpace, Field, ObservationSpace
from anypref.spec import Observation, Outcome, Spec, Transition
from anypref.store.tables import SeveralSheetsError, database, naming, open_sheet

__all__ = ["Logged", "read_log"]

_LESS = "Keep fewer episodes, or fewer columns with log.observations."


def read_log(
    source: str | Path,
    settings: LogSettings,
    objectives: tuple[str, ...] | None = None,
    describe: Describe | None = None,
    minimise: Sequence[str] = (),
    units: dict[str, str] | None = None,
) -> Logged:
    """`describe` holds the two functions that describe Gymnasium spaces. Minari needs them.

    `minimise` names costs, beside those that the header marks.
    """
    if "://" in str(source):
        raise AnyprefError(f"{source} is a URL, and logs are read from local files. Download it.")
    if is_minari(source):
        if describe is None:
            raise TypeError("Reading a Minari dataset needs `describe`.")
        log = read_minari(source, objectives, describe)
    else:
        with naming(source), _open(Path(source).expanduser().absolute(), settings) as table:
            log = _read(table, settings, objectives)
    with naming(source):
        return with_costs(with_observed_masks(log), [*log.spec.costs, *minimise], units or {})


@contextlib.contextmanager
def _open(path: Path, settings: LogSettings) -> Iterator[Table]:
    path.stat()  # a missing file gets the system's own words
    with database() as connection:
        if path.is_dir() or path.suffix.lower() == ".parquet":
            yield ParquetTable(path, connection)
            return
        try:
            with open_sheet(path, is_known(settings), settings.sheet) as sheet:
                yield CsvTable(sheet, connection, settings.decimal)
        except SeveralSheetsError as error:
            raise AnyprefError(f"{error} Choose with --set log.sheet=NAME.") from None


def _read(table: Table, settings: LogSettings, objectives: tuple[str, ...] | None) -> Logged:
    columns = find_columns(table.names, settings, objectives)
    kinds = column_kinds(table, columns)
    if "image" in kinds.values() and not isinstance(table, ParquetTable):
        raise AnyprefError("Images need a Parquet file.")
    require_room("It", table.rows, sum(_bytes(table.names[column]) for column in kinds), _LESS)
    cells = read_cells(table, columns)
    observations, elements = describe_observations(table.names, columns, cells)
    actions, action = read_actions(table, columns, cells, settings)
    paid = zip(columns.objectives, columns.rewards, strict=True)
    costs = tuple(name for name, column in paid if table.names[column].note in COST_NOTES)
    spec = Spec(
        observations=observations, actions=actions, objectives=columns.objectives, costs=costs
    )
    size = row_bytes(observations, len(columns.mask), len(spec.objectives))
    require_room("It", table.rows, size, _LESS)
    probabilities, notes = None, []
    for column in columns.probability:
        probabilities = read_probabilities(
            table, column, cells, actions, bool(settings.probability)
        )
        if probabilities is None:
            notes.append(f"Not every row has a probability in {some([table.names[column].text])}.")
            columns = replace(columns, probability=[])

    order = put_in_order(table, columns, cells.data, settings)
    episodes = find_ends(table, order, cells, settings)
    check_unused(table, order, episodes.last)
    kept, last, dropped = usable_rows(table, order, cells, episodes)

    def steps(places: np.ndarray) -> tuple[Transition, np.ndarray | None]:
        rows = order.rows[places]
        now, then = _observations(table, spec, order, cells, episodes, elements, places)
        ends = episodes.terminated[places], episodes.truncated[places]
        outcome = Outcome(then, _stack(cells.data, columns.rewards, rows), *ends)
        _check_masks(table, columns, transitions := Transition(now, action[rows], outcome), rows)
        return transitions, None if probabilities is None else probabilities[rows]

    (transitions, chances), (starts, pieces) = steps(kept), cut(episodes, kept)
    transitions.outcome.truncated[starts - 1] |= ~transitions.outcome.terminated[starts - 1]
    log = Logged(spec, transitions, starts, table.rows - len(kept), chances, broken=pieces)
    if len(last):
        log = log._replace(last_steps=LastSteps(np.searchsorted(kept, last - 1), *steps(last)))

    names, roles = [name.text for name in table.names], order.columns.roles
    used = {column for members in roles.values() for column in members}
    return with_reading(
        log,
        {role: [names[i] for i in members] for role, members in roles.items()},
        [name for i, name in enumerate(names) if name and i not in used],
        dropped,
        [*notes, *_notes(table, order, cells, log)],
    )


def _notes(table: Table, order: Order, cells: Cells, log: Logged) -> Iterator[str]:
    """What the reader decided, where the user may know better."""
    columns, actions = order.columns, log.spec.actions
    for column, words in list(cells.words.items())[-8:]:
        yield f"The words in {some([table.names[column].text])} are {some(words)}."
    if actions.continuous:
        spans = [
            f"{low:g} to {high:g}" for low, high in zip(actions.low, actions.high, strict=True)
        ]
        yield f"Actions are continuous, from {some(spans)}."
    if cells.empty:
        yield f"There are empty cells in {some([table.names[i].text for i in cells.empty])}."
    if order.uneven:
        yield "The steps or times are uneven: they order the rows, but can't show missing ones."
    if log.pieces.episode[-1] == 0 and not (
        columns.episode or log.transitions.outcome.terminated.any()
    ):
        yield "The rows are read as one run. If each stands alone, use --set log.independent=true."


def _observations(
    table: Table,
    spec: Spec,
    order: Order,
    cells: Cells,
    episodes: Episodes,
    elements: list[int],
    kept: np.ndarray,
) -> tuple[Observation, Observation]:
    """Before and after each kept row. After a termination, the row's own may stand in."""
    columns, data, twins = order.columns, cells.data, order.columns.twins
    rows, later = order.rows[kept], order.rows[kept + episodes.followed[kept]]
    now = Observation(
        *_observe(table, spec.observations, data, elements, rows),
        _masks(spec.actions, data, columns.mask, rows),
    )
    following = [twins.get(i, i) for i in elements]
    then = Observation(
        *_observe(table, spec.observations, data, following, rows if twins else later),
        _masks(
            spec.actions,
            data,
            columns.next_mask or columns.mask,
            rows if columns.next_mask else later,
        ),
    )
    return now, then


def _bytes(name: Name) -> int:
    if not name.image:
        return 4
    return math.prod(Field(kind="image", shape=name.image, low=(), high=()).image_shape)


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
