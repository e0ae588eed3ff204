"""Read a sweep file as cells: one run each, with a folder name that follows from its content."""

import hashlib
import itertools
import json
import math
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anypref.algorithms.algorithm import Facts
from anypref.api.prepare import settle
from anypref.config.resolve import BUDGETS, Layer, env_args_of, flatten
from anypref.errors import AnyprefError, TooLargeError, unknown
from anypref.report.comparison import INCIDENTAL
from anypref.store.secrets import masked, scrubbed
from anypref.sweep.inputs import TEACHER, Inputs, gather

CELLS = 10_000


@dataclass(frozen=True)
class Cell:
    settings: Layer  # with `source`, and without the seed
    seed: int
    label: str  # what sets it apart from the file's other cells, but for the source
    inputs: Inputs

    @property
    def folder(self) -> Path:
        """It stays the same when the grid grows, and changes when a setting or a file does."""
        recipe = {
            key: value for key, value in _public(self.settings).items() if key not in INCIDENTAL
        }
        content = json.dumps([recipe, self.inputs.digest], sort_keys=True, default=str)
        name = f"{Path(recipe['source']).name} {recipe.get('algorithm', '')}"
        stem = re.sub(r"[^\w-]+", "-", name)[:60].strip("-")
        digest = hashlib.sha256(content.encode()).hexdigest()[:10]
        return Path("cells", f"{stem}-{digest}", f"seed-{self.seed}")

    def __str__(self) -> str:
        return " ".join(filter(None, (self.settings["source"], self.label, f"seed={self.seed}")))


def read_cells(path: Path) -> list[Cell]:
    """Every cell, with its settings checked."""
    try:
        top = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise AnyprefError(f"Cannot read the sweep in {path}: {error}") from error
    grids, patterns = _listed(top.pop("grid", {})), _listed(top.pop("files", []))
    if not grids or not all(isinstance(grid, dict) for grid in grids):
        raise AnyprefError(f"In {path}, `grid` should be a [grid] section, or several [[grid]].")
    points = [point for grid in grids for point in _points(flatten(top), flatten(grid))]
    keys = list(dict.fromkeys(key for point in points for key in point))
    varied = [
        key
        for key in keys
        if key not in ("source", "seed", "seeds")
        and any(point.get(key) != points[0].get(key) for point in points)
    ]
    cells: dict[Path, Cell] = {}
    known: dict[tuple, Inputs] = {}
    for point in points:
        shown = _public(point)
        label = " ".join(f"{key}={_text(shown[key])}" for key in varied if key in point)
        source = point.get("source")
        if not isinstance(source, str):
            raise AnyprefError(f'Every cell in {path} needs a source, as in source = "fruit-tree".')
        try:
            if (named := (source, point.get(TEACHER), point.get("algorithm"))) not in known:
                known[named] = gather(path.parent, *named, patterns)
            files = {key: str(known[named].home / file) for key, file in known[named].paths}
            given = {k: v for k, v in (point | files).items() if k != "source"}
            settings = settle([given], facts=Facts(name=source)).settings
        except AnyprefError as error:
            cause = scrubbed(str(error), env_args_of(point))
            raise AnyprefError(f"In {path}, {f'{source} {label}'.strip()}: {cause}") from None
        shared = {key: value for key, value in point.items() if key not in ("seed", "seeds")}
        for seed in range(settings.seed, settings.seed + settings.seeds):
            cell = Cell(shared, seed, label, known[named])
            first = cells.setdefault(cell.folder, cell)  # grids may overlap
            if first is not cell and env_args_of(first.settings) != env_args_of(shared):
                raise AnyprefError(
                    f"In {path}, two cells of {cell} differ only in a secret, which is not stored. "
                    "Give each a [[grid]] with another argument or setting that tells them apart."
                )
        _require_few(len(cells))
    return list(cells.values())


def select(cells: Sequence[Cell], only: Mapping[str, Any]) -> list[Cell]:
    """The cells that have one of the given values for each key."""
    rows = [cell.settings | {"seed": cell.seed} for cell in cells]
    keys = dict.fromkeys(key for row in rows for key in row)
    for key in only.keys() - keys:
        raise unknown("key of this sweep:", key, keys)

    def wanted(value: Any, given: Any) -> bool:
        return value == given or value in (
            given.split(",") if isinstance(given, str) else _listed(given)
        )

    chosen = [
        cell
        for cell, row in zip(cells, rows, strict=True)
        if all(wanted(row.get(key), given) for key, given in only.items())
    ]
    if not chosen:
        raise AnyprefError(f"No cell of the sweep has {_public(only)}.")
    return chosen


def _public(settings: Mapping[str, Any]) -> Layer:
    return {k: masked(v, k) if k.startswith("env_args") else v for k, v in settings.items()}


def _points(shared: Layer, grid: Layer) -> Iterator[Layer]:
    axes = {key: _listed(values) for key, values in grid.items()}
    if empty := [key for key, values in axes.items() if not values]:
        raise AnyprefError(f"The grid gives {empty[0]} no values.")
    _require_few(math.prod(map(len, axes.values())))
    if axes.keys() & {*BUDGETS}:  # a grid's budget replaces the shared one
        shared = {key: value for key, value in shared.items() if key not in BUDGETS}
    for values in itertools.product(*axes.values()):
        yield shared | flatten(dict(zip(axes, values, strict=True)))


def _require_few(count: int) -> None:
    if count > CELLS:
        raise TooLargeError(f"A sweep can have {CELLS:,} cells, and this has {count:,} or more.")


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)
