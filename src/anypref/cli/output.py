"""Results on stdout, as tables or JSON. Users' text is never read as markup."""

import contextlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from anypref.report.wording import labelled as labelled

FRONT_ROWS = 20  # more than this would bury the metrics


def keep_stdout_clean() -> contextlib.AbstractContextManager:
    """What an environment prints is no result, and would break --json."""
    return contextlib.redirect_stdout(sys.stderr)


def print_json(data: Any) -> None:
    from anypref.store.files import to_json

    print(to_json(data))


def number(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e12 else f"{value + 0.0:.5g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def with_error(mean: float, margin: float) -> str:
    """Whoever prints it also says what the margin is."""
    return f"{number(mean)} ± {number(float(f'{margin:.2g}'))}" if margin else number(mean)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 0) -> None:
    """The first `left` columns are text, and the rest align right. Nothing is cut to fit."""
    from rich.cells import cell_len

    cells = [[printable(number(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [row[i] + gap if i < left else gap + row[i] for i, gap in enumerate(gaps)]
        print(("  " + "  ".join(padded)).rstrip())


def print_front(objectives: Sequence[str], rows: Sequence[Sequence[Any]], rest: str) -> None:
    """A long front is thinned evenly. `rest` says where all of it is."""
    step = max(1, (len(rows) - 1) / (FRONT_ROWS - 1))
    shown = [rows[round(index * step)] for index in range(min(len(rows), FRONT_ROWS))]
    print_table(objectives, shown)
    if len(shown) < len(rows):
        print(f"  {len(shown)} of {len(rows)} shown. {rest}")


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
