"""A comparison's plots as SVG or PDF files, with the numbers behind them as CSV."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from anypref.errors import require
from anypref.report import wording
from anypref.report.comparison_page import points
from anypref.report.data import Entry
from anypref.store.files import replacing

CREATOR = "anypref plot"  # in a file's metadata. It tells our plots from a user's
FORMATS = ("svg", "pdf")
CURVES_HEADER = ("group", "seed", "run", "metric", "steps", "seconds", "value")
PANELS = 15  # pairs of objectives: all of them for up to six
STYLE = {
    "text.parse_math": False,  # a $ in a name is text
    "svg.fonttype": "none",
    "svg.hashsalt": CREATOR,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
MARKERS = "osD^vPX"


def matplotlib() -> Any:
    return require("matplotlib", "plots", "--plots")


def plot_names(charts: Sequence[Mapping[str, Any]]) -> dict[str, tuple[Mapping[str, Any], str]]:
    """The chart and the axis of each learning curve, by its file's stem."""
    axes = ("steps", "seconds")
    return {f"{c['key'].replace('.', '-')}-{x}": (c, x) for c in charts for x in axes if x in c}


def write_plots(
    folder: Path,
    suffix: str,
    result: Mapping[str, Any],
    entries: Sequence[Sequence[Entry]],
    charts: Sequence[Mapping[str, Any]],
) -> list[str]:
    undated = {"Date" if suffix == "svg" else "CreationDate": None, "Creator": CREATOR}
    with matplotlib().rc_context(STYLE):
        figures = {"front": _front(result, entries)}
        figures |= {name: _curve(result, *what) for name, what in plot_names(charts).items()}
        for name, figure in figures.items():
            with replacing(folder / f"{name}.{suffix}") as partial:
                figure.savefig(partial, format=suffix, metadata=undated)
    return [str(folder / f"{name}.{suffix}") for name in figures]


def curve_rows(
    entries: Mapping[str, Sequence[Entry]], curves: Sequence[Sequence[Mapping[str, np.ndarray]]]
) -> Iterator[list[Any]]:
    for (name, group), seeds in zip(entries.items(), curves, strict=True):
        for entry, own in zip(group, seeds, strict=True):
            for key, rows in own.items():
                for row in np.where(np.isnan(rows), np.array(None), rows).tolist():
                    yield [name, entry.seed, entry.path, key, *row]


def _figure(columns: int, rows: int) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    size = (4.2, 3.4) if columns == 1 else (2.4 * columns, 2.1 * rows + 0.7)
    figure = Figure(size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def _legend(figure: Any, handles: Mapping[str, Any]) -> None:
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", frameon=False)


def _label(group: Mapping[str, Any]) -> str:
    return f"{group['name']} ({wording.budget(group)})"


def _curve(result: Mapping[str, Any], chart: Mapping[str, Any], across: str) -> Any:
    figure, [axes] = _figure(1, 1)
    handles = {}
    for line in chart[across]:
        colour, alone = f"C{line['group']}", line["low"] is None
        style = {"color": colour, "marker": ".", "linestyle": "--" if alone else "-"}
        [handle] = axes.plot(line["x"], line["mean"], **style)
        handles[_label(result["groups"][line["group"]])] = handle
        if not alone:
            axes.fill_between(line["x"], line["low"], line["high"], color=colour, alpha=0.2, lw=0)
        if final := line.get("final"):
            margin = None if final["low"] is None else final["high"] - final["mean"]
            face = "white" if margin is None else colour
            axes.errorbar(final["x"], final["mean"], margin, fmt="D", color=colour, mfc=face, ms=4)
    for (name, level), dashes in zip(chart["levels"].items(), itertools.cycle([":", "-."])):
        handles[name] = axes.axhline(level, color="0.35", linestyle=dashes, linewidth=1)
    logged = across == "steps" and chart["title"].startswith("Predicted")
    axes.set_xlabel("Updates" if logged else f"Training {across}")
    axes.set_title(f"{chart['title']}\nScores the {chart['scores']}", fontsize=8)
    _legend(figure, handles)
    return figure


def _front(result: Mapping[str, Any], entries: Sequence[Sequence[Entry]]) -> Any:
    run = next(entry.run for group in entries for entry in group if entry.run)
    spec, count = run.spec, len(run.objectives)
    pairs = [*itertools.combinations(range(count), 2)] or [(0, 0)]
    if len(pairs) > PANELS:  # neighbours, so that each objective is in one
        pairs = [(index, min(index + 1, count - 1)) for index in range(0, count, 2)]
    columns = min(len(pairs), 3)
    figure, panels = _figure(columns, -(-len(pairs) // columns))
    sets: dict[str, tuple[Any, dict[str, Any]]] = {}
    for name in {"exact", "published"} & run.arrays.keys():
        sets[name] = run.arrays[name] * spec.signs, {"s": 60, "facecolors": "none", "color": "0.6"}
    for index, (group, seeds) in enumerate(zip(result["groups"], entries, strict=True)):
        style = {"s": 14, "color": f"C{index}", "marker": MARKERS[index % 7], "alpha": 0.7, "lw": 0}
        sets[_label(group)] = np.concatenate([one.front for one in seeds]) * spec.signs, style
    baselines = points(result["baselines"], run)
    if constants := [one["means"] for one in baselines if one["kind"] == "constant"]:
        sets["constant actions"] = constants, {"s": 20, "color": "0.35", "marker": "x"}
    for one, marker in zip(baselines, itertools.cycle("*P^")):
        if one["kind"] != "constant":
            sets[one["name"]] = [one["means"]], {"s": 60, "color": "black", "marker": marker}
    labels = [wording.labelled(name, spec.costs, spec.units) for name in spec.objectives]
    for axes, (x, y) in zip(panels, pairs, strict=False):
        handles = {
            name: axes.scatter(*np.array(rows)[:, [x, y]].T, **style)
            for name, (rows, style) in sets.items()
        }
        axes.set(xlabel=labels[x], ylabel=labels[y])
    for axes in panels[len(pairs) :]:
        axes.remove()
    figure.suptitle(f"{result['label'].capitalize()} returns, γ {result['gamma']:g}", fontsize=8)
    _legend(figure, handles)
    return figure
