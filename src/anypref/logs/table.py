"""A table that DuckDB reads, with errors that point at the cell."""

import contextlib
import glob
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import duckdb
import numpy as np

from anypref.errors import AnyprefError, TooLargeError
from anypref.logs.names import Name

MAX_COLUMNS = 10_000

Kind = Literal["observation", "reward", "action", "flag", "episode", "step", "image", "probability"]

_ADVICE = {
    "observation": "Number its values (0, 1, 2, ...) if they are categories, or leave the column "
    "out with --set log.observations=A,B.",
    "action": "Number the actions (0, 1, 2, ...). The agent returns those numbers.",
    "flag": "Write true or false, yes or no, or 1 or 0.",
    "step": "Write a number, or a time such as 2025-01-31 12:00:00.",
}


@contextlib.contextmanager
def database() -> Iterator[duckdb.DuckDBPyConnection]:
    """In memory, with no downloads, temporary files or progress bar."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
    }
    with duckdb.connect(config=config) as connection:
        connection.execute("SET enable_progress_bar = false")
        yield connection


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def any_of(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(['false', *conditions])})"


def require_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLargeError(
            f"The table has {columns:,} columns or more, and the limit is {MAX_COLUMNS:,}. "
            "Log a smaller observation."
        )


class Table(ABC):
    """Rows are numbered from 0, without the empty ones. The SQL gets the path as $path."""

    names: list[Name]
    rows: int  # perhaps an estimate

    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection) -> None:
        self.path, self.connection = path, connection

    @abstractmethod
    def select(self, kinds: Mapping[int, Kind]) -> tuple[list[str], str, str]:
        """SQL for each column's value, for whether a row is misshapen, and the FROM clause."""

    @abstractmethod
    def locate(self, row: int, column: int) -> tuple[str, str]:
        """Where a person finds the row, and the cell's text."""

    @abstractmethod
    def misshapen(self, row: int) -> AnyprefError:
        """The error for a row that doesn't fit the header."""

    def query(self, sql: str) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(sql, {"path": glob.escape(str(self.path))})

    def read(self, kinds: Mapping[int, Kind]) -> dict[int, np.ndarray]:
        """The columns' values, each checked for its kind."""
        values, misshapen, source = self.select(kinds)
        parts = [
            f"{_convert(value, kind)} AS v{column}"
            for value, (column, kind) in zip(values, kinds.items(), strict=True)
        ]
        sql = f"SELECT {', '.join(parts)}, coalesce({misshapen}, false) AS odd FROM {source}"
        result: Mapping[str, Any] = self.query(sql).fetchnumpy()
        if not len(result["odd"]):
            raise AnyprefError("There are no rows under the header.")
        if result["odd"].any():
            raise self.misshapen(int(result["odd"].argmax()))
        data = {column: result[f"v{column}"] for column in kinds}
        faults = [
            (int(good.argmin()), column)
            for column, kind in kinds.items()
            if not (good := _valid(data[column], kind)).all()
        ]
        if faults:
            row, column = min(faults)
            raise self._bad_cell(row, column, kinds[column], data[column][row])
        return data

    def fault(self, row: int, column: int, problem: str) -> AnyprefError:
        return AnyprefError(f"{self._cell(row, column)[0]} {problem}")

    def _cell(self, row: int, column: int) -> tuple[str, str]:
        place, text = self.locate(row, column)
        shown = repr(text[:60]) if text else "the empty cell"
        return f"At {place}, column {self.names[column].text!r}: {shown}", text

    def _bad_cell(self, row: int, column: int, kind: Kind, value: Any) -> AnyprefError:
        cell, text = self._cell(row, column)
        if not text:
            problem = "needs a value. Fill it in, or remove the row's episode."
        elif re.fullmatch(r"[\[{].*[\]}]", text, re.S):
            problem = "holds several values. Give each its own column, or use Parquet's lists."
        elif kind == "flag":
            problem = f"is not a flag. {_ADVICE[kind]}"
        elif kind == "action" and math.isfinite(value):
            problem = (
                "is not a whole number of up to nine digits, and Q-learning needs discrete "
                "actions. Round continuous ones to a few levels and log each level's number. If "
                "this column is not the action, use --set log.action=NAME."
            )
        elif text.lower() in ("na", "n/a", "null", "none", "-") or text.startswith("#"):
            problem = "stands for a missing value. Fill it in, or remove the row's episode."
        elif _is_float(text) and not abs(float(text)) < 1e38:
            problem = "is not a finite number within ±1e38."
        elif re.fullmatch(r"[+−-]?[\d.,]*\d[.,]\d+([eE][+-]?\d+)?", text):
            problem = (
                "has an unclear decimal mark. Write all numbers with the same one and no "
                "thousands separators. If it is a comma, use --set log.decimal=,"
            )
        else:
            problem = f"is not a number. {_ADVICE.get(kind, '')}"
        return AnyprefError(f"{cell} {problem}".rstrip())


def text_to_number(text: str, kind: Kind, comma: bool = False) -> str:
    """SQL that reads text as a double, or as NULL if it can't."""
    # With decimal commas, 1.234 may be a thousand: the point becomes a comma, which fails.
    plain = f"translate({text}, ',.', '.,')" if comma else text
    true, false = (", 't', 'y'", ", 'f', 'n'") if kind == "flag" else ("", "")
    rest = (
        f"CASE WHEN lower({_trim(text)}) IN ('true', 'yes'{true}) THEN 1 "
        f"WHEN lower({_trim(text)}) IN ('false', 'no'{false}) THEN 0 "
        f"ELSE try_cast(replace({_trim(plain)}, '−', '-') AS DOUBLE) END"
    )
    if kind == "step":
        rest += f", epoch(try_cast({_trim(text)} AS TIMESTAMPTZ))"
    return f"coalesce(try_cast({plain} AS DOUBLE), {rest})"


def _trim(text: str) -> str:
    """DuckDB leaves the quotes on a cell that has spaces before them."""
    return f"trim({text}, ' \"\t\u00a0')"


def _convert(value: str, kind: Kind) -> str:
    if kind == "image":
        return f"coalesce({value}, ''::BLOB)"
    if kind == "episode":  # any text can name an episode, and a 64-bit hash keeps it small
        return f"CASE WHEN {_trim(value)} <> '' THEN hash({_trim(value)}) ELSE 0 END"
    width = "DOUBLE" if kind in ("action", "step") else "FLOAT"
    return f"coalesce(try_cast({value} AS {width}), 'nan'::{width})"


def _valid(values: np.ndarray, kind: Kind) -> np.ndarray:
    if kind in ("image", "episode"):
        return values.astype(bool)
    if kind == "probability":
        return np.ones(len(values), bool)
    if kind == "flag":
        return (values == 0) | (values == 1)
    if kind == "action":
        return (values == np.round(values)) & (np.abs(values) < 1e9)
    return np.abs(values) < 1e38


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
