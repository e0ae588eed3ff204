"""Tables as people save them, in CSV files and workbooks: where the header is, and the rows."""

import contextlib
import csv
import glob
import gzip
import itertools
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TypeAlias

import duckdb
import python_calamine

from anypref.errors import AnyprefError, TooLargeError, unknown

Known: TypeAlias = Callable[[str], bool]  # whether a cell is a name that the header should have

MAX_WORKBOOK_BYTES = 2_000_000_000  # unpacked
TOTALS = ("total", "totals", "subtotal", "grand total")  # what the row of sums is called
NO_VALUE = ("", "n/a", "#n/a", "null", "#div/0!", "#value!", "#ref!", "#num!")
NO_NUMBER = (*NO_VALUE, "na", "-", "–", "—", "?")  # in a column of words, these are words too
_HEAD_CHARACTERS = 2**20
_HEAD_ROWS = 200  # in which to look for the header
_NUMBER = re.compile(r"\s*[+−-]?[\d.,][\d.,:/ eET+-]*")
_UNREADABLE = (
    duckdb.Error,
    csv.Error,
    OSError,
    zipfile.BadZipFile,
    python_calamine.CalamineError,
)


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
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        yield connection


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """SQL that names this one file. DuckDB takes a path for a pattern."""
    return literal(glob.escape(str(path.absolute())))


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Turn all that can go wrong in reading a table into one error that names the file."""
    try:
        yield
    except AnyprefError as error:
        raise type(error)(f"{source}: {error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise AnyprefError(f"Cannot read {source}: it is truncated or damaged ({error}).") from None
    except (UnicodeError, *_UNREADABLE) as error:
        # DuckDB goes on to suggest options of its own, which our users can't set.
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        if isinstance(error, UnicodeError) or "Invalid unicode" in str(error):
            reason = "It is not UTF-8 text. Save it as CSV UTF-8"
        raise AnyprefError(f"Cannot read {source}: {reason.rstrip('.')}.") from error


class Sheet:
    """A file of separated cells, and the header in it."""

    def __init__(self, path: Path, separator: str, known: Known, place: str = "line") -> None:
        self.path, self.separator, self.place = path, separator, place
        self.packed = _is_packed(path)
        self.head = _head(path)
        rows: list[list[str]] = []
        with contextlib.suppress(csv.Error):  # a quote left open, which `rows` reports
            rows.extend(itertools.islice(self._reader(self.head), _HEAD_ROWS))
        self.skip = _find_header(rows, known) + 1
        self.header = rows[self.skip - 1]

    def rows(self, head: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row under the header with its first line's number. Empty lines are no rows."""
        with _open(self.path) as file:
            reader, line = self._reader(self.head if head else file), 1
            try:
                for number, cells in enumerate(reader):
                    if number >= self.skip and cells:
                        yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                raise AnyprefError(f"At line {line} a quote may be left open: {error}.") from error

    def source(self) -> str:
        """SQL for the same rows, as text in c0, c1, ... and one more column to catch long rows."""
        types = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(self.header) + 1))
        return (
            f"read_csv({file_literal(self.path)}, columns={{{types}}}, skip={self.skip}, "
            f"delim={literal(self.separator)}, quote='\"', escape='\"', header=false, "
            f"compression='{'gzip' if self.packed else 'none'}', auto_detect=false, "
            "hive_partitioning=false, strict_mode=false, parallel=false, "
            "null_padding=true, nullstr=chr(1))"  # NULL past a short row's end, and nowhere else
        )

    @property
    def swallowed_row(self) -> str:
        """The pattern of a cell that holds a whole row, as it does after a quote left open."""
        separators = min(max(len(self.header) - 1, 2), 99)
        return f"\\n([^{self.separator}\\n]*[{self.separator}]){{{separators}}}"

    def check_row(self, line: int, cells: Sequence[str]) -> None:
        "".join([*self.header, *cells]).encode()  # raises if the file's bytes weren't UTF-8
        if "".join(cells[len(self.header) :]).strip():
            raise AnyprefError(
                f"At {self.place} {line} there are more cells than the header's "
                f"{len(self.header)}. Put quotes around a cell that holds {self.separator!r}."
            )
        if any("\n" in cell and re.search(self.swallowed_row, cell) for cell in cells):
            raise AnyprefError(f"At line {line} a quote is left open, and takes in the next rows.")

    def _reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)


@contextlib.contextmanager
def open_sheet(path: Path, known: Known, name: str | None = None) -> Iterator[Sheet]:
    """The table in a CSV file, or in the workbook's sheet of that name."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "table.csv")
        if path.suffix.lower() == ".xlsx":
            with scratch.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(_workbook_rows(path, known, name))
            yield Sheet(scratch, ",", known, "row")
            return
        if _is_packed(path):  # DuckDB skips the checksum, which gzip checks at the end
            with gzip.open(path) as packed:
                while packed.read(2**24):
                    pass
        yield Sheet(path, _sniff(_head(path), known, scratch), known)


class SeveralSheetsError(AnyprefError):
    """The caller knows how its user can pick one."""


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> IO[str]:
    # Bytes that aren't UTF-8 do no harm in a title. In the table, they are refused.
    opener = gzip.open if _is_packed(path) else open
    return opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape")


def _head(path: Path) -> list[str]:
    with _open(path) as file:
        lines = file.readlines(_HEAD_CHARACTERS)
    if not any(map(str.strip, lines)):
        raise AnyprefError("The file is empty, so there is no header.")
    if "\0" in lines[0]:
        raise UnicodeError
    return lines


def _hits(cells: Iterable[str], known: Known) -> int:
    filled = [cell for cell in cells if cell.strip()]
    return sum(map(known, filled)) if len(filled) > 1 else 0


def _sniff(head: list[str], known: Known, scratch: Path) -> str:
    """The separator. Titles and quotes left open mislead DuckDB, so it is shown neither."""
    lines = [line for line in head[:_HEAD_ROWS] if line.strip()]
    hits = [_hits(re.split(r'[,;\t|"]', line), known) for line in lines]
    lines = [re.sub(r'"[^"]*"?', "x", line.rstrip("\n")) for line in lines[hits.index(max(hits)) :]]
    scratch.write_text("\n".join(lines), "utf-8", "replace")
    with database() as connection:
        found = connection.execute(
            f"SELECT Delimiter FROM sniff_csv({file_literal(scratch)}, all_varchar=true, quote='', "
            f"comment='', ignore_errors=true, null_padding={not max(hits)})"
        )
        return found.fetchall()[0][0]


def _find_header(rows: list[list[str]], known: Known) -> int:
    """The row with the most known names, else the first that is over half as full as any."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if max(filled, default=0) < 2:
        raise AnyprefError(
            "There is no header: no line has names separated by commas, semicolons, tabs or bars."
        )
    hits = [(_hits(row, known), count) for row, count in zip(rows, filled, strict=True)]
    if max(hits)[0]:
        return hits.index(max(hits))
    first = next(i for i, count in enumerate(filled) if 2 * count > max(filled))
    if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in rows[first]) >= filled[first]:
        raise AnyprefError(
            "There is no header: the first row holds numbers. Add a row above it that names the "
            "columns."
        )
    return first


def _workbook_rows(path: Path, known: Known, name: str | None) -> Iterator[list[str]]:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise TooLargeError("A workbook can unpack to at most 2 GB. Save the sheet as CSV.")
    with python_calamine.CalamineWorkbook.from_path(str(path)) as book:
        if name is not None and name not in book.sheet_names:
            raise unknown("sheet", name, book.sheet_names)
        names = book.sheet_names if name is None else [name]
        sheets = [book.get_sheet_by_name(one, load_merged_cells=False) for one in names]
    scores = [
        max(
            (_hits(map(_cell, row), known) for row in sheet.to_python(nrows=_HEAD_ROWS)), default=-1
        )
        for sheet in sheets
    ]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores) >= 0:
        raise SeveralSheetsError(
            f"The sheets {best[0].name!r} and {best[1].name!r} both hold tables."
        )
    for row in best[0].to_python(skip_empty_area=False):
        yield list(map(_cell, row))


def _cell(value: Any) -> str:
    """A workbook stores 3 as 3.0. Without line breaks, a line's number is its row's."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        str(value).removesuffix(".0")
        if isinstance(value, float)
        else " ".join(str(value).splitlines())
    )
