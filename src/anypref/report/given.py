"""Read another tool's fronts from a CSV file."""

import csv
from pathlib import Path

import numpy as np

from anypref.errors import AnyprefError, TooLargeError
from anypref.front.dominance import non_dominated
from anypref.report.data import Check, Entry, RunData
from anypref.store.files import unreadable

MOST_BYTES = 50_000_000
EXTRAS = ("seed", "steps", "seconds")


def read_fronts(path: Path, like: RunData) -> list[Entry]:
    """An entry for each seed. Its last `steps` hold the final front, and all of them its curve."""
    names = like.objectives
    header, rows = _table(path)
    keys = [name.lstrip("'").strip().casefold() for name in header]
    wanted = [name.strip().casefold() for name in names]
    extras = {key: keys.index(key) for key in EXTRAS if key in keys and key not in wanted}
    columns = [keys.index(name) for name in wanted if name in keys]
    if not columns:  # by place, as with no header or with objective_1, objective_2
        places = range(len(rows[0]))
        columns = [i for i in places if i not in extras.values() and (not keys or keys[i])]
    if len(columns) != len(names):
        raise AnyprefError(
            f"{path} needs a column for each of {', '.join(names)}: by name, or else just those "
            f"in that order. It has {', '.join(header) or f'{len(rows[0])} columns'}."
        )
    clocks = {key: column for key, column in extras.items() if key != "seed"}
    numbers = _numbers(path, rows, [*columns, *clocks.values()], bool(header))
    returns = numbers[:, : len(names)] * like.spec.signs
    _check_signs(path, returns, like)
    times = dict(zip(clocks, numbers[:, len(names) :].T, strict=True))
    clock = next(iter(times.values()), np.zeros(len(rows)))
    seeds = np.array([row[extras["seed"]].strip() if "seed" in extras else "0" for row in rows])
    entries = []
    for seed in dict.fromkeys(seeds.tolist()):
        checks = []
        for moment in np.unique(clock[seeds == seed]):
            now = (seeds == seed) & (clock == moment)
            spent = {key: float(times[key][now].max()) for key in times}
            front = returns[now][non_dominated(returns[now])]
            checks.append(Check(spent.get("steps", np.nan), spent.get("seconds", np.nan), front))
        number = int(seed) if seed.isdecimal() else seed
        entries.append(Entry(str(path), number, front, checks * (len(checks) > 1), {**spent}))
    return entries


def _table(path: Path) -> tuple[list[str], list[list[str]]]:
    """The header, if the first row is not numbers, and the other rows."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise TooLargeError(f"{path} is larger than the {MOST_BYTES // 10**6} MB of a front.")
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        separator = max(",;\t", key=(lines or [""])[0].count)
        rows = [row for row in csv.reader(lines, delimiter=separator) if "".join(row).strip()]
    except (OSError, UnicodeError, csv.Error) as error:
        raise unreadable(path, error) from error
    header = rows.pop(0) if rows and (_is_text(rows[0]) or _numbered_by_pandas(rows)) else []
    if not rows:
        raise AnyprefError(f"{path} holds no front. Give a row of returns for each policy.")
    if ragged := [i for i, row in enumerate(rows) if len(row) != len(header or rows[0])]:
        raise AnyprefError(
            f"Row {ragged[0] + 1 + bool(header)} of {path} has too few or too many cells."
        )
    return header, rows


def _numbered_by_pandas(rows: list[list[str]]) -> bool:
    """Whether the first row is 0, 1, ... above decimals, as pandas heads unnamed columns."""
    cells = list(filter(None, rows[0]))
    return cells == [*map(str, range(len(cells)))] and len(rows) > 1 and "." in "".join(rows[1])


def _is_text(cells: list[str]) -> bool:
    try:
        np.array(cells, float)
    except ValueError:
        return True
    return False


def _numbers(path: Path, rows: list[list[str]], columns: list[int], headed: bool) -> np.ndarray:
    table = [[row[column] for column in columns] for row in rows]
    for line, cells in enumerate(table, 1 + headed):
        if _is_text(cells) or not np.isfinite(np.array(cells, float)).all():
            raise AnyprefError(f"Row {line} of {path} needs finite numbers, and has {cells}.")
    return np.array(table, float)


def _check_signs(path: Path, returns: np.ndarray, like: RunData) -> None:
    """A cost that the other tool negated would make it look far better or worse than it is."""
    for name, theirs, ours in zip(like.objectives, returns.T, like.policies.returns.T, strict=True):
        if (
            name in like.spec.costs
            and theirs.min() >= 0 < theirs.max()
            and ours.max() <= 0 > ours.min()
        ):
            raise AnyprefError(
                f"{name!r} is a positive cost in {like.path}, and is never positive in {path}. "
                "Give the front in the same signs."
            )
