"""A comparison's summary over seeds: who leads and how surely, and its rows and page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from anypref.front.intervals import TAIL, bootstrap_interval, student
from anypref.front.scaling import FLOAT32_ROUNDING
from anypref.report import summary, wording
from anypref.report.data import RunData
from anypref.report.wording import counted, figure, listed, share

# Settings that don't change what is learned.
INCIDENTAL = (
    "seed",
    "seeds",
    "device",
    "checkpoint_seconds",
    "tensorboard",
    "evaluation.reference",
)
CSV_HEADER = ("group", "metric", "seed", "run", "value", "mean", "low", "high", "label", "weights")
CSV_MORE = ("scores", "better", "training_steps", "training_seconds")
LEADING = "default.expected_utility"
UNEQUAL = 1.2  # budgets that differ by more than this ratio are pointed out


def summarise(scores: Sequence[Mapping[str, float | None]]) -> dict[str, dict[str, Any]]:
    """Each metric in every seed, their mean and, given several, its 95% bootstrap interval."""
    rows = {}
    for name in scores[0]:
        values: list[Any] = [score.get(name) for score in scores]
        if None not in values:
            mean, *interval = bootstrap_interval(values) if len(values) > 1 else (float(values[0]),)
            rows[name] = {"seeds": values, "mean": mean, "interval": interval or None}
    return rows


def leader(groups: Sequence[Mapping[str, Any]]) -> dict[str, Any] | None:
    """The group with the highest expected utility, and its gap to each of the others."""
    if len(groups) < 2:
        return None
    first, *rest = sorted(groups, key=lambda group: -group["summary"][LEADING]["mean"])
    # The leader is picked by these same seeds, so the risk is shared among all pairs.
    tail = TAIL / (len(groups) * len(rest) / 2)
    gaps = {
        other["name"]: _gap(first["summary"][LEADING], other["summary"][LEADING], tail)
        for other in rest
    }
    return {"name": first["name"], "metric": LEADING, "gaps": gaps}


def _gap(ours: Mapping[str, Any], theirs: Mapping[str, Any], tail: float) -> dict[str, Any]:
    """With Welch's interval, which needs two seeds on each side."""
    gap, sides = ours["mean"] - theirs["mean"], [np.array(x["seeds"]) for x in (ours, theirs)]
    gap *= gap > FLOAT32_ROUNDING * abs(ours["mean"])
    counts = np.array([len(side) for side in sides])
    if counts.min() < 2:
        return {"gap": gap, "interval": None, "clear": False}
    variances, margin = np.array([side.var(ddof=1) for side in sides]) / counts, 0.0
    if variances.any():
        shares = variances / variances.sum()
        freedom = 1 / (shares**2 / (counts - 1)).sum()
        margin = float(student(freedom + 1, tail) * np.sqrt(variances.sum()))
    return {"gap": gap, "interval": [gap - margin, gap + margin], "clear": bool(gap > margin)}


def sentences(
    result: Mapping[str, Any], runs: Sequence[RunData], rules: Sequence[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """In the form that `summary.summary` gives. `rules` holds each run's baselines."""
    groups = {group["name"]: group for group in result["groups"]}
    texts = []
    if behind := {run.path for run in runs if any(x for _, x in summary.constants(run.metrics))}:
        names = [name for name, group in groups.items() if behind & {*group["runs"]}]
        of = f"{len(behind)} of {counted(len(runs), 'run')}, from {_names(names)}"
        texts.append((f"Constant actions are not clearly beaten in {of}.", True))
    if result["leader"]:
        texts.append((" ".join(_lead(result["leader"], groups)), False))
    else:
        [only] = groups.values()
        utility = wording.with_interval(only["summary"][LEADING])
        texts.append((f"Expected utility is {utility}, from {wording.budget(only)}.", False))
    for name in [name for name, one in rules[0].items() if one["kind"] == "rule"]:
        beaten = sum(bool(each[name]["beaten_by"]) for each in rules)
        wins = sorted(each[name]["weightings"]["worse"] for each in rules)
        span = " to ".join(dict.fromkeys([share(wins[0]), share(wins[-1])]))
        text = f"A policy beats `{name}` outright in {beaten} of {counted(len(runs), 'run')}"
        texts.append((f"{text}, and `{name}` still wins for {span} of weightings.", wins[0] > 0.5))
    if given := [name for name, group in groups.items() if group["label"] == "given"]:
        texts.append(
            (
                f"The returns of {_names(given)} are taken as given, and as discounted by γ "
                f"{result['gamma']:g}. Nothing here measured them.",
                False,
            )
        )
    return [{"topic": "compared", "text": text, "alert": alert} for text, alert in texts]


def _lead(lead: Mapping[str, Any], groups: Mapping[str, Any]) -> Iterator[str]:
    name, gaps = lead["name"], lead["gaps"]
    second, gap = next(iter(gaps.items()))
    ours, theirs = (
        f"{figure(groups[one]['summary'][LEADING]['mean'])} ({wording.budget(groups[one])})"
        for one in (name, second)
    )
    verb = "leads" if gap["gap"] else "ties with"
    yield f"`{name}` {verb} `{second}` in expected utility, with {ours} against {theirs}."
    unsure = [other for other, each in gaps.items() if not each["clear"]]
    if gap["interval"] is None:
        yield "One seed can't show that this is more than chance. Train five, with `--seeds 5`."
    elif gap["gap"]:
        low, high = map(figure, gap["interval"])
        verdict = "The lead is clear" if gap["clear"] else "The lead could be chance"
        yield f"{verdict}: the gap is {figure(gap['gap'])}, with a 95% interval of {low} to {high}."
    if rest := [other for other in unsure if other != second]:
        yield f"`{name}` is not shown to be ahead of {_names(rest)}."
    elif len(gaps) > 1:
        yield f"`{name}` is clearly ahead of {_names([*gaps][1:])}."
    steps = [g["budget"]["steps"]["mean"] for g in groups.values() if "steps" in g["budget"]]
    if steps and max(steps) > UNEQUAL * min(steps):
        yield f"Training was unequal: from {min(steps):,.0f} to {max(steps):,.0f} steps a seed."


def _names(names: Sequence[str]) -> str:
    return listed([f"`{name}`" for name in names])


def csv_rows(comparison: Mapping[str, Any]) -> Iterator[list[Any]]:
    """A row for each run and metric, with its group's mean and interval."""
    for one in comparison["groups"]:
        for name, row in one["summary"].items():
            about = comparison["definitions"][name]
            for index, value in enumerate(row["seeds"]):
                spent = [one["budget"].get(unit) for unit in ("steps", "seconds")]
                yield [
                    *(one["name"], name, one["seeds"][index], one["runs"][index], value),
                    *(row["mean"], *(row["interval"] or (None, None))),
                    *(one["label"], comparison["weights"], about["scores"], about["better"]),
                    *(each and each["seeds"][index] for each in spent),
                ]


def method(comparison: Mapping[str, Any]) -> str:
    """How the runs were scored."""
    reference = ", ".join(figure(value, 5) for value in comparison["reference"])
    target = comparison["target"]
    parts = [
        f"Returns are {comparison['label']} and discounted by γ {comparison['gamma']:g}.",
        f"Scored on the same {comparison['weights']:,} weights.",
        f"Hypervolume is from ({reference}).",
        f"IGD and utility loss are measured from the {target}." if target else "",
        wording.utility_note(comparison["minimise"]),
    ]
    return " ".join(filter(None, parts))
