"""How a log was read, as JSON-ready data and as lines for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anypref.logs.logged import Logged

_SHOWN = 8  # names in a line


def with_reading(
    log: Logged,
    columns: Mapping[str, list[str]],
    ignored: list[str],
    dropped: Mapping[str, int],
    notes: Sequence[str] = (),
) -> Logged:
    """`columns` lists the names in each role, and `dropped` counts rows by reason."""
    pieces, transitions = log.pieces, len(log.transitions.action)
    reading = {
        "rows": transitions + log.dropped,
        "transitions": transitions,
        "columns": {role: names for role, names in columns.items() if names},
        "ignored": ignored,
        "episodes": {
            "count": int(pieces.episode[-1]) + 1,
            "terminated": int(log.transitions.outcome.terminated.sum()),
            "with_holes": len(np.unique(pieces.episode[~pieces.whole])),
            "longest": int(np.bincount(pieces.episode, np.diff([*log.starts, transitions])).max()),
        },
        "dropped": {reason: int(count) for reason, count in dropped.items() if count},
        "notes": list(notes),
    }
    return log._replace(reading=reading)


def reading_lines(reading: Mapping[str, Any]) -> list[str]:
    """A few lines of plain text. They hold the user's own names, so print them without markup."""
    episodes = reading["episodes"]
    holes = f", {episodes['with_holes']:,} with rows missing" if episodes["with_holes"] else ""
    parts = {role.replace("_", " "): some(names) for role, names in reading["columns"].items()}
    parts["minimised, as costs"] = some(reading.get("minimise", ()))
    parts["ignored"] = some(reading["ignored"])
    parts["episodes"] = (
        f"{episodes['count']:,} ({episodes['terminated']:,} terminated{holes}), "
        f"the longest of {episodes['longest']:,} step{'s' * (episodes['longest'] > 1)}"
    )
    parts["rows dropped"] = ", ".join(f"{n:,} ({why})" for why, n in reading["dropped"].items())
    return [
        f"Read {reading['rows']:,} rows as {reading['transitions']:,} transitions.",
        *(f"  {label}: {text}" for label, text in parts.items() if text),
        *(f"  {note}" for note in reading["notes"]),
    ]


def some(names: Sequence[str]) -> str:
    shown = ", ".join(
        name[:60] if name.isprintable() else repr(name[:60]) for name in names[:_SHOWN]
    )
    return shown + (f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else "")
