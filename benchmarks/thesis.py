"""Print the finished cells of thesis.toml beside the thesis's figures, and those of ablation.toml.

It trains nothing. Run both files with `anypref sweep FILE --out runs/thesis`: they share cells.
thesis.csv holds the means in tables 4-1 to 4-6 of Runzhe Yang's thesis.
"""

import argparse
import csv
import json
from pathlib import Path

import anypref
from anypref.front.intervals import bootstrap_interval

HERE = Path(__file__).parent


def ours(row, metric):
    """The mean, its interval and every seed."""
    rule, name = metric.split(".")
    runs = [Path(cell["run"]) for cell in row["cells"] if cell["status"] == "finished"]
    seeds = [json.loads((run / "metrics.json").read_text())[rule].get(name) for run in runs]
    if not seeds or None in seeds:
        return "none" if seeds else "not run"
    summary = "{:.3f} ({:.3f} to {:.3f}): ".format(*bootstrap_interval(seeds))
    return summary + ", ".join(f"{x:.3f}" for x in seeds)


def line(*cells):
    print("| " + " | ".join(cells) + " |")


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--out", default="runs/thesis")
    out = arguments.parse_args().out
    with (HERE / "thesis.csv").open(newline="") as file:
        published = list(csv.DictReader(file))
    metrics = [key for key in published[0] if "." in key]
    line("Cell", "Metric", "Ours: seeds", "Thesis")
    rows = anypref.run_sweep(HERE / "thesis.toml", out=out, workers=0)["rows"]
    for row, theirs in zip(rows, published, strict=True):  # in the same order
        for metric in filter(theirs.get, metrics):
            line(row["settings"], metric, ours(row, metric), theirs[metric])
    print()
    line("Ablation", *metrics)
    for row in anypref.run_sweep(HERE / "ablation.toml", out=out, workers=0)["rows"]:
        line(row["settings"], *(ours(row, metric) for metric in metrics))


if __name__ == "__main__":
    main()
