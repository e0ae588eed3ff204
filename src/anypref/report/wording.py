"""Titles and sentences that the terminal and the pages share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

RULES = ("direct", "measured", "estimated", "predicted")
METRICS = {
    "expected_utility": "Expected utility",
    "f1": "Coverage F1",
    "adaptation_quality": "Adaptation quality",
    "regret": "Mean regret",
    "max_regret": "Largest regret",
    "normalised_regret": "Normalised regret",
    "unfinished": "Share ended by time limit",
    "weights": "Weights tried",
}
FRONT_METRICS = {
    "hypervolume": "Hypervolume",
    "max_ccs_error": "Max CCS error",
    "policies": "Policies",
}


def title(name: str) -> str:
    """For a compared metric, such as `direct.regret`."""
    rule, key = name.split(".")
    if rule == "front":
        return FRONT_METRICS[key]
    return METRICS[key] if rule == "default" else f"{METRICS[key]}, {rule}"


def effort(metrics: Mapping[str, Any]) -> str:
    training = metrics["training"]
    counted = ("updates",) if "log" in metrics else ("steps", "episodes")
    counts = ", ".join(f"{training[unit]:,} {unit}" for unit in counted)
    steps = metrics.get("evaluation", {}).get("steps")
    evaluation = f" Evaluation: {steps:,} steps." if steps else ""
    if teaching := training.get("teaching"):
        counts += ", {used:,} of {budget:,} turns taught ({how}, {when})".format(**teaching)
    return f"Training: {counts}, {training['seconds']:.1f} s.{evaluation}"


def advice(metrics: Mapping[str, Any], run: str) -> list[str]:
    """Sentences on why `auto` picked the algorithm, and on whether more training would help."""
    from anypref.store.folder import command

    training, lines = metrics["training"], []
    if auto := training.get("auto"):
        lines.append(announcement(auto))
    if (more := training.get("more")) and "gain" not in more:
        lines.append("More training would not help: every action has been tried in every state.")
    elif more:
        low, high = more["interval"]
        further = command("learn", "--from", Path(run), "--steps", str(more["steps"]))
        verdict = {
            True: f"More training would probably help: {further}",
            False: "More of the same training is unlikely to help.",
            None: f"That is too close to tell whether more would help. To try: {further}",
        }[more["helps"]]
        lines.append(
            f"The last two thirds of training changed utility by {more['gain']:+.1%} of the "
            f"objectives' scales (95% interval {low:+.1%} to {high:+.1%}, on {more['episodes']:,} "
            f"paired episodes). {verdict}"
        )
    return lines


def verdict(metrics: Mapping[str, Any]) -> str | None:
    """How a front that is estimated from a log compares with the logged behaviour."""
    if (shares := metrics.get("improvement")) is None:
        return None
    worse = ""
    if shares["worse"]:
        worse = f" For {_share(shares['worse'])} of weightings, the logged behaviour is better."
    if not shares["better"]:
        return f"No policy is shown to beat the logged behaviour.{worse}"
    return (
        f"For {_share(shares['better'])} of weightings, the recommended policy is shown to beat "
        f"the logged behaviour.{worse}"
    )


def _share(share: float) -> str:
    return f"{share:.0%}" if share == 1 or 0.01 <= share <= 0.99 else f"{share:.1%}"


def announcement(auto: Mapping[str, Any]) -> str:
    return "auto picked {algorithm}: {reason}. To repeat this run, add: {options}".format(**auto)


def metric_table(metrics: Mapping[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """A header and rows: a column for each way to turn weights into returns."""
    rules = [rule for rule in RULES if rule in metrics]
    header = [rule + " (default)" * (rule == metrics["selection"]) for rule in rules]
    rows = [[name, *(metrics[rule].get(key) for rule in rules)] for key, name in METRICS.items()]
    return ["Selection", *header], [row for row in rows if any(v is not None for v in row[1:])]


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


def sweep_table(rows: Sequence[Mapping[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """A header and rows: each group of seeds, with the scores that any group has."""
    scores = ("default.expected_utility", "front.hypervolume", "default.regret", "direct.f1")
    titles = {name: title(name) for name in scores} | {"training.seconds": "Training seconds"}
    shown = [name for name in titles if any(name in row["summary"] for row in rows)]

    def text(score: Mapping[str, Any] | None) -> str:
        if score is None:
            return "-"
        low, high = score["interval"] or (0, 0)
        return f"{score['mean']:.4g}" + f" ({low:.4g} to {high:.4g})" * (low != high)

    def seeds(row: Mapping[str, Any]) -> str:
        counts = Counter(cell["status"] for cell in row["cells"])
        predicted = row["summary"] and "direct.expected_utility" not in row["summary"]
        words = [f"{count} {status}" for status, count in counts.items()]
        return ", ".join(words) + " (not measured)" * bool(predicted)

    return ["Source", "Settings", "Seeds", *map(titles.__getitem__, shown)], [
        [row["source"], row["settings"], seeds(row), *(text(row["summary"].get(n)) for n in shown)]
        for row in rows
    ]
