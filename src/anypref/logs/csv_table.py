"""A log in a CSV file or a workbook, where every cell is text."""

import gzip
import itertools
import re
from collections.abc import Mapping

import duckdb

from anypref.errors import AnyprefError
from anypref.logs.names import Name
from anypref.logs.table import Data, Kind, Table, among, any_of, require_width, text_to_number, trim
from anypref.store.tables import TOTALS, Sheet, literal

_COMPARED = 20  # cells that tell a header or a total from a row of data
_COMMA = re.compile(r"[+−-]?\d*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2},\d{3}")


class CsvTable(Table):
    def __init__(
        self, sheet: Sheet, connection: duckdb.DuckDBPyConnection, decimal: str | None
    ) -> None:
        super().__init__(connection)
        # The optimiser would run the slow ways to read a number on every cell, and its own time
        # grows faster than the number of columns.
        connection.execute("PRAGMA disable_optimizer")
        require_width(len(sheet.header))
        sheet.check_row(sheet.skip, sheet.header)
        self.sheet, self.source, self.decimal = sheet, sheet.source(), decimal
        self.names = [Name.parse(cell) for cell in sheet.header]
        sample = "".join(sheet.head).encode(errors="replace")
        size = len(gzip.compress(sample, 6) if sheet.packed else sample)
        self.rows = len(sheet.head) * sheet.path.stat().st_size // size

    def read(self, kinds: Mapping[int, Kind]) -> Data:
        self.decimal = self.decimal or ("," if self._shows_commas(kinds) else ".")
        return super().read(kinds)

    def cell(self, column: int) -> str:
        return f"c{column}"

    def number(self, column: int, flag: bool) -> str:
        return text_to_number(f"c{column}", flag, self.decimal == ",")

    def row_checks(self, kinds: Mapping[int, Kind]) -> tuple[str, str]:
        width, filler = len(self.names), self._is_filler(list(kinds)[:_COMPARED])
        long = f"trim(c{width}) <> ''"
        short = f"CASE WHEN c{max(kinds)} IS NULL THEN NOT {filler} END"
        # A quote left open swallows the next rows, which nothing would notice in a text column.
        swallowed = [
            f"CASE WHEN contains(c{i}, chr(10)) "
            f"THEN regexp_matches(c{i}, '{self.sheet.swallowed_row}') END"
            for i in range(width)
        ]
        return filler, any_of([long, short, *swallowed])

    def _is_filler(self, used: list[int]) -> str:
        """SQL for an empty row, a note in the first cell, a total or a repeated header."""
        first = next(i for i, name in enumerate(self.names) if name.text)
        rest = ", ".join(f"c{i}" for i in range(len(self.names) + 1) if i != first)
        blank = [f"{trim(f'c{i}')} = ''" for i in used]
        header = [f"{trim(f'c{i}')} = {literal(self.sheet.header[i].strip())}" for i in used]
        totals = [word + colon for word in TOTALS for colon in ("", ":")]
        return (
            f"CASE WHEN c{first} >= '0' AND c{first} < ':' THEN false "  # it starts with a digit
            f"WHEN {among(f'c{first}', totals)} THEN {any_of(blank)} "
            f"WHEN {header[0]} THEN {' AND '.join(header)} "
            f"WHEN {used[0] != first} AND NOT {blank[0]} THEN false "  # most others, quickly
            f"ELSE NOT regexp_matches(concat({rest}), '[^\\s\\pZ]') END"
        )

    def find(self, row: int, column: int) -> tuple[str, str]:
        line, cells = self._row(row)
        place = f"{self.sheet.place} {line}" if line else f"row {row + 1} under the header"
        return place, cells[column].strip() if column < len(cells) else ""

    def misshapen(self, row: int) -> AnyprefError:
        self.sheet.check_row(*self._row(row))
        return AnyprefError(
            f"At {self.find(row, 0)[0]} there are fewer cells than the header's {len(self.names)}. "
            "Complete the row, or remove it."
        )

    def _row(self, row: int) -> tuple[int, list[str]]:
        return next(itertools.islice(self.sheet.rows(), row, None), (0, []))

    def _shows_commas(self, kinds: Mapping[int, Kind]) -> bool:
        """Whether a number has a comma that can't be a thousands separator."""
        numeric = [column for column, kind in kinds.items() if kind != "label"]
        rows = (cells for _, cells in self.sheet.rows(head=True))
        cells = (row[i].strip() for row in rows for i in numeric if i < len(row) and "," in row[i])
        return any(_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in cells)
