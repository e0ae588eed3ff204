"""A user's table of venues, from CSV, a workbook, JSON or a list of rows, as plain text."""

import itertools
import json
import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from anypref.errors import AnyprefError, TooLargeError
from anypref.spaces import fold_word
from anypref.store.tables import NO_NUMBER, TOTALS, SeveralSheetsError, Sheet, naming, open_sheet

Database: TypeAlias = str | os.PathLike | Sequence[Mapping[str, Any]]
Table: TypeAlias = dict[str, list[str | None]]  # by column. None is a cell that holds a structure

MAX_BYTES = 50_000_000
MAX_VENUES = 5000
MAX_COLUMNS = 1000
_HEADINGS = {"name", "address", "area", "food", "cuisine", "price", "phone"}  # mark the header
_MISSING = {*NO_NUMBER, "nan"}


def read_table(database: Database) -> Table:
    if not isinstance(database, str | os.PathLike):
        return _columns(database)
    path = Path(database).expanduser()
    with naming(database):
        if not path.is_file():
            raise AnyprefError("There is no such file.")
        if path.stat().st_size > MAX_BYTES:
            raise TooLargeError(f"It is over the limit of {MAX_BYTES // 10**6} MB.")
        if path.suffix.lower() in (".json", ".jsonl"):
            return _columns(_read_json(path))
        try:
            with open_sheet(path, lambda cell: fold_word(cell) in _HEADINGS) as sheet:
                return _columns(list(itertools.islice(_venues(sheet), MAX_VENUES + 1)))
        except SeveralSheetsError as error:
            raise AnyprefError(f"{error} Save the one with the venues by itself.") from None


def _read_json(path: Path) -> Any:
    text = path.read_text(encoding="utf-8-sig")
    try:
        return json.loads(text, parse_int=str, parse_float=str)  # numbers stay as written
    except (ValueError, RecursionError) as error:
        raise AnyprefError(f"It is not one JSON list of objects: {error}.") from error


def _venues(sheet: Sheet) -> Iterator[dict[str, str]]:
    header = [_text(cell) or "" for cell in sheet.header]
    keys = [fold_word(name) for name in header]
    if twice := next((key for key in keys[:MAX_COLUMNS] if key and keys.count(key) > 1), None):
        raise AnyprefError(f"Two columns are named {twice!r}. Rename one.")
    for line, cells in sheet.rows():
        sheet.check_row(line, cells)
        if _is_venue(list(map(fold_word, cells)), keys):
            yield {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _is_venue(cells: list[str], header: list[str]) -> bool:
    """A note or a subheading fills one cell, and a pasted export repeats the header."""
    filled = list(filter(None, cells))
    return len(filled) > 1 and cells != header and filled[0].rstrip(":") not in TOTALS


def _columns(rows: Any) -> Table:
    if not isinstance(rows, list | tuple) or not all(isinstance(row, Mapping) for row in rows):
        raise AnyprefError(
            "A table is a CSV or .xlsx file, or a list with an object for each venue: "
            '[{"name": ...}, ...].'
        )
    if not rows:
        raise AnyprefError("There are no venues in it.")
    if len(rows) > MAX_VENUES:
        raise TooLargeError(f"It has over {MAX_VENUES:,} venues, which is the limit.")
    spelt: dict[str, str] = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        spelt.setdefault(fold_word(str(key)), " ".join(str(key).split()))
    if len(spelt) > MAX_COLUMNS:
        raise TooLargeError(f"It has {len(spelt):,} columns, and the limit is {MAX_COLUMNS:,}.")
    cells = [{fold_word(str(key)): _text(cell) for key, cell in row.items()} for row in rows]
    return {name: [row.get(key, "") for row in cells] for key, name in spelt.items()}


def _shows(character: str) -> bool:
    return character.isprintable() or character in "\u200c\u200d"  # which shape Persian and emoji


def _text(cell: Any) -> str | None:
    if isinstance(cell, list | tuple | Mapping):
        return None
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    text = unicodedata.normalize("NFC", " ".join(str("" if cell is None else cell).split()))
    return "" if text.casefold() in _MISSING else "".join(filter(_shows, text))
