"""Analyse one run, or compare several."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from anypref.api.report import page_of, read_run
from anypref.api.runs import results
from anypref.errors import AnyprefError, TooLargeError
from anypref.front.metrics import hypervolume
from anypref.report import comparison
from anypref.report.data import RunData
from anypref.report.diagnosis import warnings
from anypref.report.page import MARK
from anypref.report.wording import FRONT_METRICS, METRICS
from anypref.store.files import write_csv, write_text
from anypref.store.folder import RunFolder

if TYPE_CHECKING:
    from anypref.envs.source import Source


def analyse(
    *runs: str | Path,
    out: str | Path | None = None,
    csv: str | Path | None = None,
    reference: Sequence[float] | None = None,
    env: "Source | None" = None,
    env_args: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Write the report of one run, or of a comparison, and return the results as JSON-ready data.

    Args:
        runs: Run folders, or folders of seeds.
        out: The folder for report.html. By default the run's own or, for several, a new one
            under `runs/`.
        csv: A file for the scores, with a row for each run and metric.
        reference: The hypervolume's reference point. By default, one below all the fronts.
        env: Measure each run on this environment first, and keep those results.
        env_args: Keyword arguments for `env`.
    """
    given = list({folder.path.resolve(): folder for folder in map(RunFolder, runs)}.values())
    if not given:
        raise AnyprefError("Name at least one run folder.")
    if env_args and env is None:
        raise AnyprefError("--env-arg needs --env, the environment to measure the runs on.")
    folders = list({run.path.resolve(): run for one in given for run in one.runs()}.values())
    own = given[0] if len(given) == 1 else None
    target = own if out is None else _destination(RunFolder(out), own)
    if csv is not None:
        csv = Path(csv).expanduser()
        _require_ours(csv, ",".join(comparison.CSV_HEADER), "--csv")
    data = [read_run(folder) for folder in folders]
    if reference is not None:
        reference = _read_reference(reference, data[0].objectives)
    if env is not None:
        from anypref.api.remeasure import remeasure

        for folder in folders:
            remeasure(folder, env, dict(env_args or {}))
        data = [read_run(folder) for folder in folders]
        for folder, run in zip(folders, data, strict=True):
            write_text(folder.report, page_of(run))  # the old one shows the old results
    if reference is not None:
        data = [_with_reference(run, reference) for run in data]
    result = outcome(data)
    if csv is not None:
        scores = result if len(data) > 1 else compare(data)
        write_csv(csv, comparison.CSV_HEADER, comparison.csv_rows(scores))
    page = comparison.comparison_page(result, data) if len(data) > 1 else page_of(data[0])
    try:
        target = target or RunFolder.unused("comparison")
        write_text(target.report, page)
    except (AnyprefError, OSError) as error:
        if out is not None:
            raise
        # Results can be read from a place that cannot be written to.
        return result | {"report": None, "report_error": f"{error} Pick a folder with --out."}
    return result | {"report": str(target.report)}


def outcome(runs: Sequence[RunData]) -> dict[str, Any]:
    """One run's results with its warnings, or the comparison of several with each one's."""
    each = [
        results(RunFolder(run.path)) | {"metrics": run.metrics, "warnings": warnings(run)}
        for run in runs
    ]
    return each[0] if len(runs) == 1 else compare(runs) | {"runs": each}


def compare(
    runs: Sequence[RunData], named: Mapping[str, Sequence[RunData]] | None = None
) -> dict[str, Any]:
    """Every run's scores on the same weights and reference point, by group of seeds."""
    from anypref.evaluation.assess import evaluation_weights

    comparison.require_one_task(runs)
    first = runs[0]
    weights = evaluation_weights(len(first.objectives))
    if played := all(run.scored for run in runs):
        weights = weights[: min(len(run.arrays["direct"]) for run in runs)]
    reference = np.min([run.metrics["reference"] for run in runs], axis=0).tolist()
    groups = [
        {
            "name": name,
            "seeds": [run.metrics["seed"] for run in members],
            "runs": [run.path for run in members],
            "summary": comparison.summarise(
                [_scores(run, weights, reference, played) for run in members]
            ),
        }
        for name, members in (named or comparison.group(runs)).items()
    ]
    return {
        "source": first.metrics["source"],
        "objectives": first.objectives,
        "gamma": first.metrics["gamma"],
        "label": first.metrics["front"]["label"],
        "weights": len(weights),
        "reference": reference,
        "groups": groups,
        "warnings": [{"run": run.path, **warning} for run in runs for warning in warnings(run)],
    }


def _scores(
    run: RunData, weights: np.ndarray, reference: list[float], played: bool
) -> dict[str, Any]:
    from anypref.evaluation.assess import EXECUTED, score_returns

    front = _with_reference(run, reference).metrics["front"]
    rules: dict[str, dict[str, Any]] = {}
    for rule in ("direct", "measured") if played else ():
        saved, returns = run.metrics[rule], run.arrays[rule][: len(weights)]
        tolerance = EXECUTED if "f1" in saved else None
        # What was saved as a mean alone holds only if the run tried no other weights.
        rules[rule] = saved if saved["weights"] == len(weights) else {}
        rules[rule] = rules[rule] | score_returns(
            weights, returns, run.arrays.get("ccs", run.arrays.get("exact")), tolerance
        )
    if played:
        default = rules[run.metrics["selection"]]
    else:
        served = run.policies.returns[run.policies.best(weights)]
        default = {"expected_utility": float((weights * served).sum(axis=1).mean())}
    return (
        {f"default.{key}": default.get(key) for key in ("expected_utility", "regret")}
        | {f"front.{key}": front.get(key) for key in FRONT_METRICS}
        | {f"{r}.{key}": rules[r].get(key) for r in rules for key in METRICS if key != "weights"}
    )


def _with_reference(run: RunData, reference: Sequence[float]) -> RunData:
    """The run with its hypervolumes taken from `reference`. Its folder is left as it is."""
    metrics: dict[str, Any] = run.metrics | {"reference": list(reference)}
    if metrics == run.metrics:
        return run
    known = {name: run.arrays.get(name) for name in ("exact", "published")}
    for name, returns in {"front": run.policies.returns, **known}.items():
        if returns is not None:
            try:
                volume = hypervolume(returns, reference)
            except TooLargeError:
                volume = None
            metrics[name] = metrics[name] | {"hypervolume": volume}
    return replace(run, metrics=metrics)


def _read_reference(reference: Sequence[float], objectives: Sequence[str]) -> list[float]:
    try:
        point = np.array(reference, float)
    except (TypeError, ValueError):
        point = np.array(np.nan)
    if point.shape != (len(objectives),) or not np.isfinite(point).all():
        raise AnyprefError(
            f"The reference point needs a finite number for each of {', '.join(objectives)}, in "
            f"that order, but got {reference}."
        )
    return point.tolist()


def _destination(out: RunFolder, own: RunFolder | None) -> RunFolder:
    if own is None or out.path.resolve() != own.path.resolve():
        if out.settings.exists():
            raise AnyprefError(f"{out.path} holds a run and its report. Pick another --out.")
        _require_ours(out.report, MARK, "--out")
    return out


def _require_ours(path: Path, mark: str, option: str) -> None:
    """Only the output of an earlier analysis may be replaced."""
    try:
        with path.open("rb") as file:
            ours = mark.encode() in file.read(256)
    except FileNotFoundError:
        return
    except OSError as error:
        raise AnyprefError(f"Cannot write {path}: {error.strerror}.") from error
    if not ours:
        raise AnyprefError(f"{path} exists, and no analysis wrote it. Pick another {option}.")
