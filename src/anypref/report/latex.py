"""A comparison's scores as a LaTeX table."""

import re
from collections.abc import Mapping
from typing import Any

from anypref.report import comparison, wording

MARK = "% Written by anypref."
ARROWS = {"higher": r" $\uparrow$", "lower": r" $\downarrow$", "": ""}
ESCAPES = {letter: "\\" + letter for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "γ": r"$\gamma$",
    "\n": " ",
    "\r": " ",
}


def latex_table(result: Mapping[str, Any]) -> str:
    """A column for each group, and a row for each score."""
    groups = result["groups"]
    head = ["", "Scores the", *(_text(group["name"]) for group in groups)]
    rows = [["Seeds", "", *(str(len(group["seeds"])) for group in groups)]]
    for unit in dict.fromkeys(unit for group in groups for unit in group["budget"]):
        means = [group["budget"].get(unit) for group in groups]
        rows.append([f"Training {unit}", "", *(_number(x["mean"]) if x else "--" for x in means)])
    scores = [
        [_text(about["title"]) + ARROWS[about["better"]], about["scores"]]
        + [_cell(group["summary"].get(key)) for group in groups]
        for key, about in result["definitions"].items()
    ]
    caption = (
        f"{result['source']}: means over seeds, with 95% bootstrap intervals where seeds differ. "
        + comparison.method(result)
    )

    def lines(table: list[list[str]]) -> list[str]:
        return [" & ".join(row) + r" \\" for row in table]

    parts = [
        MARK + r" It needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_text(caption)}}}",
        rf"\begin{{tabular}}{{ll{'r' * len(groups)}}}",
        *(r"\toprule", *lines([head]), r"\midrule", *lines(rows), r"\midrule", *lines(scores)),
        *(r"\bottomrule", r"\end{tabular}", r"\end{table}"),
    ]
    return "\n".join(parts) + "\n"


def _text(text: str) -> str:
    return "".join(ESCAPES.get(letter, letter) for letter in text)


def _number(value: float) -> str:
    text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", wording.figure(value))
    return "$" + text.replace(",", "{,}") + "$"


def _cell(score: Mapping[str, Any] | None) -> str:
    if score is None:
        return "--"
    low, high = score["interval"] or (0, 0)
    return _number(score["mean"]) + f" ({_number(low)}, {_number(high)})" * (low != high)
