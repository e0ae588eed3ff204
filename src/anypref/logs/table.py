"""A table that DuckDB reads column by column, with errors that point at the cell."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import duckdb
import numpy as np

from anypref.errors import AnyprefError, TooLargeError
from anypref.logs.names import Name
from anypref.spaces import fold_word
from anypref.store.tables import NO_NUMBER, NO_VALUE, literal

MAX_COLUMNS = 10_000
EMPTY = 1.8125 * 2.0**127  # what an empty cell reads as: a float32 that no log may hold

Kind = Literal["float", "double", "flag", "label", "image"]
Data = dict[int, np.ndarray]  # by column


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def any_of(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(['false', *conditions])})"


def among(text: str, words: Iterable[str]) -> str:
    return f"lower({trim(text)}) IN ({', '.join(map(literal, words))})"


def trim(text: str) -> str:
    """DuckDB leaves the quotes on a cell that has spaces before them."""
    return f"trim(coalesce({text}, ''), ' \"\t\r\u00a0\u200b\ufeff')"


def require_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLargeError(
            f"The table has {columns:,} columns or more, and the limit is {MAX_COLUMNS:,}. "
            "Log a smaller observation."
        )


class Table(ABC):
    """Rows are numbered from 0, without those that hold no data. `read` finds which those are."""

    names: list[Name]
    rows: int  # an estimate, until `read`
    source: str  # SQL to select from

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self.kept: np.ndarray | None = None  # the source's rows, if any were left out

    @abstractmethod
    def cell(self, column: int) -> str:
        """SQL for the cell as it is stored."""

    @abstractmethod
    def number(self, column: int, flag: bool) -> str:
        """SQL for the cell as a number: EMPTY if it has no value, and NULL if it has another."""

    @abstractmethod
    def row_checks(self, kinds: Mapping[int, Kind]) -> tuple[str, str]:
        """SQL for whether a row holds no data, and for whether it doesn't fit the header."""

    @abstractmethod
    def find(self, row: int, column: int) -> tuple[str, str]:
        """Where a person finds this row of the source, and the cell's text."""

    @abstractmethod
    def misshapen(self, row: int) -> AnyprefError:
        """The error for a row of the source that doesn't fit the header."""

    def text(self, column: int) -> str:
        return trim(f"{self.cell(column)}::VARCHAR")

    def read(self, kinds: Mapping[int, Kind]) -> Data:
        """The first pass over the rows, which also checks their shape."""
        values = [self.value(column, kind) for column, kind in kinds.items()]
        checks = [f"coalesce({check}, false)" for check in self.row_checks(kinds)]
        *arrays, filler, odd = self.fetch([*values, *checks])
        if odd.any():
            raise self.misshapen(int(odd.argmax()))
        if filler.all():
            raise AnyprefError("There are no rows under the header.")
        if filler.any():
            self.kept = np.flatnonzero(~filler)
            for i, array in enumerate(arrays):
                arrays[i] = array[self.kept]
        self.rows = len(arrays[0])
        return dict(zip(kinds, arrays, strict=True))

    def fetch(self, values: Sequence[str], source: str | None = None) -> list[np.ndarray]:
        """An array for each SQL value, with an entry for each row."""
        parts = ", ".join(f"{value} AS v{i}" for i, value in enumerate(values))
        query = self.connection.execute(f"SELECT {parts} FROM {source or self.source}")
        arrays: Iterable[Any] = query.fetchnumpy().values()
        return [array if self.kept is None else array[self.kept] for array in arrays]

    def value(self, column: int, kind: Kind) -> str:
        if kind == "image":
            return f"coalesce(try_cast({self.cell(column)} AS BLOB), ''::BLOB)"
        width = "DOUBLE" if kind in ("double", "label") else "FLOAT"
        number = self.number(column, kind == "flag")
        return f"coalesce(try_cast({number} AS {width}), 'nan'::{width})"

    def texts(self, columns: Sequence[int]) -> dict[int, tuple[np.ndarray, list[str]]]:
        """Each column's distinct texts, and each row's place among them."""
        if not columns:
            return {}
        parts = ", ".join(f"{self.text(i)} AS t{i}" for i in columns)
        self.connection.execute(
            f"CREATE OR REPLACE TABLE texts AS SELECT {parts} FROM {self.source}"
        )
        found = {}
        for column in columns:  # one at a time, as Python's strings take far more memory
            places: dict[str, int] = {}
            (cells,) = self.fetch([f"t{column}"], "texts")
            codes = np.fromiter((places.setdefault(c, len(places)) for c in cells), np.int32)
            found[column] = codes, list(places)
        self.connection.execute("DROP TABLE texts")
        return found

    def labels(self, columns: Sequence[int], exact: bool = False) -> Data:
        """A number for each label, or 0 for none. Unless `exact`, spellings of one are merged."""
        found = {}
        for column, (codes, texts) in self.texts(columns).items():
            numbers = dict.fromkeys(NO_VALUE, 0)
            keys = texts if exact else map(fold_word, texts)
            found[column] = np.array([numbers.setdefault(key, len(numbers)) for key in keys])[codes]
        return found

    def sample(self, columns: Sequence[int]) -> dict[int, list[str]]:
        """The filled cells in each column's first rows."""
        parts = ", ".join(map(self.text, columns))
        rows = self.connection.execute(f"SELECT {parts} FROM {self.source} LIMIT 200").fetchall()
        return {column: [row[i] for row in rows if row[i]] for i, column in enumerate(columns)}

    def locate(self, row: int, column: int) -> tuple[str, str]:
        return self.find(int(row if self.kept is None else self.kept[row]), column)

    def fault(self, row: int, column: int, problem: str) -> AnyprefError:
        place, text = self.locate(row, column)
        shown = repr(text[:60]) if text else "the empty cell"
        return AnyprefError(f"At {place}, column {self.names[column].text!r}: {shown} {problem}")


def text_to_number(text: str, flag: bool, comma: bool = False) -> str:
    """SQL as `Table.number` describes."""
    # With decimal commas, 1.234 may be a thousand: the point becomes a comma, which fails.
    plain = f"translate({text}, ',.', '.,')" if comma else text
    meanings = {"true": 1, "yes": 1, "false": 0, "no": 0} | dict.fromkeys(NO_NUMBER, EMPTY)
    meanings |= {"t": 1, "y": 1, "f": 0, "n": 0} if flag else {}
    place = f"list_position([{', '.join(map(literal, meanings))}], lower({trim(text)}))"
    return (
        f"coalesce(try_cast({plain} AS DOUBLE), {list(meanings.values())}[{place}], "
        f"try_cast(replace({trim(plain)}, '−', '-') AS DOUBLE))"
    )
