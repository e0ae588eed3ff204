"""Titles and sentences that the terminal and the pages share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

RULES = ("direct", "measured", "estimated", "predicted")
CONVEX, PARETO = "convex set", "Pareto front"
SCOPES = (
    "A score of the convex set counts only the policies that some weights select. One of the "
    "Pareto front counts those in its concave parts too."
)


class Metric(NamedTuple):
    title: str
    scores: str  # which of the policies count
    better: str  # "higher", "lower", or "" for neither


METRICS = {
    "expected_utility": Metric("Expected utility", CONVEX, "higher"),
    "f1": Metric("Coverage F1", CONVEX, "higher"),
    "adaptation_quality": Metric("Adaptation quality", CONVEX, "higher"),
    "regret": Metric("Mean regret", CONVEX, "lower"),
    "max_regret": Metric("Largest regret", CONVEX, "lower"),
    "normalised_regret": Metric("Normalised regret", CONVEX, "lower"),
    "unfinished": Metric("Share ended by time limit", CONVEX, ""),
}
FRONT_METRICS = {
    "hypervolume": Metric("Hypervolume", PARETO, "higher"),
    "igd": Metric("IGD", PARETO, "lower"),
    "sparsity": Metric("Sparsity", PARETO, "lower"),
    "policies": Metric("Policies", PARETO, ""),
    "max_utility_loss": Metric("Maximum utility loss", CONVEX, "lower"),
    "max_ccs_error": Metric("Max CCS error", CONVEX, "lower"),
}
NAMED = {
    "measured.expected_utility": Metric("Expected utility, best of the front", CONVEX, "higher"),
    "direct.expected_utility": Metric(
        "Expected utility, each weight's own policy", CONVEX, "higher"
    ),
    "checks.normalised_utility": Metric(
        "Utility on objectives scaled from 0 to 1", CONVEX, "higher"
    ),
    "checks.utility": Metric("Utility on 32 fixed weights", CONVEX, "higher"),
    "training.steps": Metric("Training steps", "", ""),
    "training.seconds": Metric("Training seconds", "", ""),
}


def metric(name: str, convex_target: bool = False) -> Metric:
    """For a key such as `direct.regret`. With `convex_target`, only the convex set is known."""
    rule, key = name.split(".")
    if name in NAMED:
        return NAMED[name]
    if rule == "front":
        found = FRONT_METRICS[key]
        return found._replace(scores=CONVEX) if key == "igd" and convex_target else found
    found = METRICS[key]
    return found if rule == "default" else found._replace(title=f"{found.title}, {rule}")


def labelled(name: str, costs: Sequence[str], units: Mapping[str, str]) -> str:
    """An objective's name, with its unit and, for a cost, its direction."""
    notes = [*filter(None, [units.get(name)]), *["lower is better"] * (name in costs)]
    return f"{name} ({', '.join(notes)})" if notes else name


def figure(value: float, digits: int = 4) -> str:
    return (
        f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"
    )


def listed(words: Sequence[str], most: int = 6) -> str:
    words = [*words[:most], *[f"{len(words) - most} more"] * (len(words) > most)]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def utility_note(costs: Sequence[str]) -> str:
    return (
        f"In a utility, {listed(costs)} count{'s' * (len(costs) == 1)} negative." if costs else ""
    )


def budget(group: Mapping[str, Any]) -> str:
    """A group's seeds, and the mean training of each."""
    units = {"steps": "steps", "updates": "updates", "seconds": "s"}
    spent = [f"{figure(row['mean'], 3)} {units[unit]}" for unit, row in group["budget"].items()]
    return ", ".join([counted(len(group["seeds"]), "seed"), *(spent or ["budget not given"])])


def effort(metrics: Mapping[str, Any]) -> str:
    training = metrics["training"]
    units = ("updates",) if "log" in metrics else ("steps", "episodes")
    counts = ", ".join(f"{training[unit]:,} {unit}" for unit in units)
    steps = metrics.get("evaluation", {}).get("steps")
    evaluation = f" Evaluation: {steps:,} steps." if steps else ""
    if more := metrics.get("evaluation", {}).get("baseline_steps"):
        evaluation += f" This analysis played {more:,} more."
    if teaching := training.get("teaching"):
        counts += ", {used:,} of {budget:,} turns taught ({how}, {when})".format(**teaching)
    return f"Training: {counts}, {training['seconds']:.1f} s.{evaluation}"


def verdict(metrics: Mapping[str, Any]) -> str | None:
    """How a front that is estimated from a log compares with the logged behaviour."""
    if (shares := metrics.get("improvement")) is None:
        return None
    worse = ""
    if shares["worse"]:
        worse = f" For {share(shares['worse'])} of weightings, the logged behaviour is better."
    if not shares["better"]:
        return f"No policy is shown to beat the logged behaviour.{worse}"
    return (
        f"For {share(shares['better'])} of weightings, the recommended policy is shown to beat "
        f"the logged behaviour.{worse}"
    )


def share(part: float) -> str:
    return f"{part:.0%}" if part in (0, 1) or 0.01 <= part <= 0.99 else f"{part:.1%}"


def announcement(auto: Mapping[str, Any]) -> str:
    return "auto picked {algorithm}: {reason}. To repeat this run, add: {options}".format(**auto)


def metric_table(metrics: Mapping[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """A header and rows: a column for each way to turn weights into returns."""
    rules = [rule for rule in RULES if rule in metrics]
    header = [rule + " (default)" * (rule == metrics["selection"]) for rule in rules]
    titles = {key: headed(one) for key, one in METRICS.items()} | {"weights": "Weights tried"}
    rows = [[name, *(metrics[rule].get(key) for rule in rules)] for key, name in titles.items()]
    known = [row for row in rows if any(value is not None for value in row[1:])]
    return ["Scores of the convex set", *header], known


def front_table(metrics: Mapping[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """A header and rows: the scores of the front's own vectors."""
    front, convex = metrics["front"], metrics.get("exact", {}).get("convex_only", False)
    known = {k: metric(f"front.{k}", convex) for k in FRONT_METRICS if front.get(k) is not None}
    rows = [[headed(one), one.scores, front[key]] for key, one in known.items()]
    return ["The front", "scores the", front["label"]], rows


def headed(one: Metric) -> str:
    return one.title + " (lower is better)" * (one.better == "lower")


def log_table(metrics: Mapping[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """A header and rows: how much of the task the log covers."""
    log = metrics["log"]
    behaviour = zip(metrics["objectives"], log.get("behaviour_returns") or (), strict=False)
    rows = [["Transitions", log["transitions"]]]
    if log.get("held_out"):
        rows += [["Held out from training", log["held_out"]]]
    rows += [["Episodes", log["episodes"]], ["Dropped", log["dropped"]]]
    if "actions" in log:
        rows += [["Actions logged", f"{log['actions_logged']:,} of {log['actions']:,}"]]
    if "supported_share" in log:
        rows += [["Legal actions supported at an observation", f"{log['supported_share']:.0%}"]]
    if "improvement" not in metrics:  # or else it is shown beside the front
        rows += [[f"Logged behaviour's return: {name}", value] for name, value in behaviour]
    return ["The log", ""], rows


def with_interval(score: Mapping[str, Any] | None) -> str:
    if score is None:
        return "-"
    low, high = score["interval"] or (0, 0)
    return figure(score["mean"]) + f" ({figure(low)} to {figure(high)})" * (low != high)


def sweep_table(rows: Sequence[Mapping[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """A header and rows: each group of seeds, with the scores that any group has."""
    scores = ("default.expected_utility", "front.hypervolume", "default.regret", "direct.f1")
    names = (*scores, "training.steps", "training.seconds")
    shown = [name for name in names if any(name in row["summary"] for row in rows)]

    def seeds(row: Mapping[str, Any]) -> str:
        counts = Counter(cell["status"] for cell in row["cells"])
        words = [f"{count} {status}" for status, count in counts.items()]
        unmeasured = row.get("label", "measured") != "measured"
        return ", ".join(words) + " (not measured)" * unmeasured

    return ["Source", "Settings", "Seeds", *(headed(metric(name)) for name in shown)], [
        [row["source"], row["settings"], seeds(row)]
        + [with_interval(row["summary"].get(name)) for name in shown]
        for row in rows
    ]


SWEEP_NOTE = (
    "Means over seeds, with 95% bootstrap intervals. One seed gives none. Hypervolume scores the "
    "whole Pareto front and the rest the convex set, and costs count negative in a utility."
)
