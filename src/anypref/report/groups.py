"""Which runs can be compared, and which of them are seeds of one another."""

import json
from collections.abc import Sequence
from typing import Any

from anypref.config.resolve import flatten
from anypref.errors import AnyprefError
from anypref.report.comparison import INCIDENTAL
from anypref.report.data import RunData


def require_one_task(runs: Sequence[RunData]) -> None:
    first = task_of(runs[0])
    for run in runs[1:]:
        for what, value in task_of(run).items():
            if value != first[what]:
                hint = "Compare runs of one task and one discount."
                if what == "discount γ":
                    hint = "Measure them at one discount, with --gamma."
                if run.measured != runs[0].measured:
                    hint = "Measure the run from a log first: anypref analyse RUN --env SOURCE."
                raise AnyprefError(
                    f"The runs differ in their {what}: {runs[0].path} has {first[what]} and "
                    f"{run.path} has {value}. {hint}"
                )


def task_of(run: RunData) -> dict[str, Any]:
    task, metrics = run.task, run.metrics
    return {
        "source": task["source"] or metrics["source"],
        "environment arguments": task["env_args"],
        "objectives": run.objectives,
        "costs": list(run.spec.costs),
        "derived objectives": run.spec.memory.definitions if run.spec.memory else {},
        "time limit": metrics.get("evaluation", {}).get("episode_cap"),
        "discount γ": metrics["gamma"],
        "kind of front": metrics["front"]["label"],
    }


def group(runs: Sequence[RunData]) -> dict[str, list[RunData]]:
    """Runs that differ by seed alone, under a name that says what sets them apart."""
    groups: list[tuple[dict[str, Any], list[RunData]]] = []
    for run in runs:
        recipe, seed = _recipe(run), run.metrics["seed"]
        for other, members in groups:
            # A seed that comes twice is no new evidence, and would narrow the interval.
            if other == recipe and all(member.metrics["seed"] != seed for member in members):
                members.append(run)
                break
        else:
            groups.append((recipe, [run]))
    named: dict[str, list[RunData]] = {}
    for recipe, members in groups:
        name = stem = _name(recipe, [other for other, _ in groups])
        count = 1
        while name in named:
            count += 1
            name = f"{stem} ({count})"
        named[name] = sorted(members, key=lambda member: member.metrics["seed"])
    return named


def _name(recipe: dict[str, Any], others: list[dict[str, Any]]) -> str:
    """The algorithm, and no more settings than it takes to tell its groups apart."""
    words = [recipe["algorithm"]]
    rivals = [other for other in others if other["algorithm"] == recipe["algorithm"]]
    for key, value in recipe.items():
        alike = [other for other in rivals if other.get(key) == value]
        if len(alike) < len(rivals) and value is not None:
            words.append(f"{key}={_text(value)}")
        rivals = alike
    return " ".join(words)


def _recipe(run: RunData) -> dict[str, Any]:
    origin = run.origin
    settings = flatten(origin.settings.model_dump(mode="json", exclude={"env_args"}))
    # A measured run can have learned elsewhere: from a log, or on another environment.
    learned = {"source": origin.source or origin.name, "env_args": origin.settings.env_args or None}
    return learned | {key: value for key, value in settings.items() if key not in INCIDENTAL}


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.rpartition("/")[2]
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
