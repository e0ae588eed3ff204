"""Analyse one run, or compare several."""

import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from anypref.agent.agent import MAX_EPISODES
from anypref.api.compare import Comparison
from anypref.api.outputs import Outputs
from anypref.api.report import page_of, read_run
from anypref.api.runs import results
from anypref.derived import Definitions, read_definitions
from anypref.errors import AnyprefError
from anypref.report.baselines import baselines
from anypref.report.curves import hypervolume
from anypref.report.data import RunData
from anypref.report.diagnosis import warnings
from anypref.report.given import read_fronts
from anypref.report.summary import summary
from anypref.store.files import write_text
from anypref.store.folder import RunFolder

if TYPE_CHECKING:
    from anypref.api.baselines import Rules
    from anypref.envs.source import Source


def analyse(
    *runs: str | Path,
    baseline: "Rules | None" = None,
    episodes: int | None = None,
    gamma: float | None = None,
    out: str | Path | None = None,
    csv: str | Path | None = None,
    latex: str | Path | None = None,
    plots: str | Path | None = None,
    format: str = "svg",
    reference: Sequence[float] | None = None,
    env: "Source | None" = None,
    env_args: Mapping[str, Any] | None = None,
    derive: Definitions | None = None,
) -> dict[str, Any]:
    """Write the report of one run, or of a comparison, and return the results as JSON-ready data.

    Args:
        runs: Run folders, folders of seeds, and CSV files of other tools' fronts.
        baseline: A rule to play on the same episodes as the front: a function from an observation
            to an action, or "file.py:function". Or several, in a list or by name.
        episodes: How many episodes the policies and the baselines each play.
        gamma: Measure the runs again at this discount. Their folders keep their own results.
        out: The folder for report.html. By default the run's own or else a new one under `runs/`.
        csv: A file for the scores, with a row for each run and metric.
        latex: A file for the scores as a LaTeX table.
        plots: A folder for plots of the fronts and the learning curves.
        format: Of the plots: "svg" or "pdf".
        reference: The hypervolume's reference point. By default, one beyond all the fronts.
        env: Measure each run on this environment first, and keep those results.
        env_args: Keyword arguments for the environment.
        derive: The Python functions that derived the runs' objectives, to play them again.
    """
    paths = list({path.resolve(): path for path in (Path(x).expanduser() for x in runs)}.values())
    files = [path for path in paths if path.suffix.lower() == ".csv" and not path.is_dir()]
    given = [RunFolder(path) for path in paths if path not in files]
    if not given:
        raise AnyprefError("Name at least one run folder.")
    playing = bool(baseline) or episodes is not None
    _check(episodes, gamma)
    if env_args and env is None and not playing and gamma is None:
        raise AnyprefError("--env-arg needs --env, the environment to measure the runs on.")
    folders = list({run.path.resolve(): run for one in given for run in one.runs()}.values())
    data = [read_run(folder) for folder in folders]
    other_gamma = any(gamma not in (None, run.metrics["gamma"]) for run in data)
    own = given[0] if len(paths) == 1 and not other_gamma else None
    outputs = Outputs(own, out, csv, latex, plots, format)
    point = None if reference is None else _read_reference(reference, data[0])
    fronts = {
        path.stem if [f.stem for f in files].count(path.stem) == 1 else str(path): entries
        for path in files
        if (entries := read_fronts(path, data[0]))
    }
    with contextlib.ExitStack() as stack:
        if env is not None or playing or other_gamma:
            from anypref.api.baselines import find_rules
            from anypref.api.remeasure import Remeasurer

            rules = find_rules(baseline)
            again = Remeasurer(env, dict(env_args or {}), read_definitions(derive)[1])
            for index, folder in enumerate(folders):
                if env is not None:
                    again.in_place(folder)
                    data[index] = read_run(folder)
                    write_text(folder.report, page_of(Comparison([data[index]])))
                if gamma is not None and gamma != data[index].metrics["gamma"]:
                    scratch = stack.enter_context(tempfile.TemporaryDirectory())
                    data[index] = again.at_gamma(data[index], gamma, RunFolder(scratch))
                if playing:
                    data[index] = again.with_baselines(data[index], rules, episodes)
        if point is not None:
            data = [_with_reference(run, point) for run in data]
        comparison = Comparison(data, given=fronts, own_reference=point is not None)
        return outcome(comparison) | outputs.write(comparison)


def outcome(comparison: Comparison) -> dict[str, Any]:
    """One run's results, or the comparison of several with each one's."""
    each = [_results(run) for run in comparison.runs]
    return each[0] if comparison.alone else comparison.result | {"runs": each}


def _results(run: RunData) -> dict[str, Any]:
    compared = baselines(run)
    return results(RunFolder(run.stored or run.path)) | {
        "run": run.path,
        "metrics": run.metrics,
        "reference": (run.spec.signs * run.metrics["reference"] + 0.0).tolist(),
        "summary": summary(run, compared),
        "baselines": compared,
        "choices": run.choices,
        "warnings": warnings(run),
    }


def _check(episodes: Any, gamma: Any) -> None:
    whole = isinstance(episodes, int | np.integer)
    if episodes is not None and not (whole and 2 <= episodes <= MAX_EPISODES):
        raise AnyprefError(f"Compare on 2 to {MAX_EPISODES:,} episodes, not {episodes!r}.")
    if gamma is not None and not (isinstance(gamma, int | float) and 0 <= gamma <= 1):
        raise AnyprefError(f"The discount γ must be in [0, 1], not {gamma!r}.")


def _with_reference(run: RunData, reference: list[float]) -> RunData:
    """The run with its hypervolumes taken from `reference`. Its folder is left as it is."""
    metrics: dict[str, Any] = run.metrics | {"reference": reference}
    if metrics == run.metrics:
        return run
    known = {name: run.arrays.get(name) for name in ("exact", "published")}
    for name, returns in {"front": run.policies.returns, **known}.items():
        if returns is not None:
            metrics[name] = metrics[name] | {"hypervolume": hypervolume(returns, reference)}
    return replace(run, metrics=metrics)


def _read_reference(reference: Sequence[float], run: RunData) -> list[float]:
    """The user's point, with its costs negated as they are inside."""
    try:
        point = np.array(reference, float)
    except (TypeError, ValueError):
        point = np.array(np.nan)
    if point.shape != (len(run.objectives),) or not np.isfinite(point).all():
        raise AnyprefError(
            f"The reference point needs a finite number for each of {', '.join(run.objectives)}, "
            f"in that order, but got {reference}."
        )
    return (point * run.spec.signs + 0.0).tolist()
