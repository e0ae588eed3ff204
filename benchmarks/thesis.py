"""Print the finished cells of thesis.toml beside the thesis's figures, and those of ablation.toml.

It trains nothing. Run both files with `anypref sweep FILE --out runs/thesis`: they share cells.
thesis.csv holds the means in tables 4-1 to 4-6 of Runzhe Yang's thesis.
"""

import argparse
import csv
from pathlib import Path

import anypref

HERE = Path(__file__).parent


def ours(row, metric):
    scores = row["summary"].get(metric)
    if scores is None:
        return "none"
    interval = " ({:.3f} to {:.3f})".format(*scores["interval"]) if scores["interval"] else ""
    return f"{scores['mean']:.3f}{interval}: " + ", ".join(f"{x:.3f}" for x in scores["seeds"])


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
            measured = ours(row, metric) if row["summary"] else "not run"
            line(row["settings"], metric, measured, theirs[metric])
    print()
    line("Ablation", *metrics)
    for row in anypref.run_sweep(HERE / "ablation.toml", out=out, workers=0)["rows"]:
        line(row["settings"], *(ours(row, m) if row["summary"] else "not run" for m in metrics))


if __name__ == "__main__":
    main()
