"""anypref analyse"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from anypref.cli import options
from anypref.cli.output import keep_stdout_clean
from anypref.cli.results import print_results


def analyse(
    *runs: Path,
    baseline: list[str] | None = None,
    episodes: int | None = None,
    gamma: float | None = None,
    csv: Path | None = None,
    latex: Path | None = None,
    plots: Path | None = None,
    format: Literal["svg", "pdf"] = "svg",
    out: Path | None = None,
    reference: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    env: str | None = None,
    env_arg: options.EnvArgs = None,
    json: options.Json = False,
) -> None:
    """Show a run's front and metrics, or compare runs, and write a report.

    Args:
        runs: Run folders, folders of seeds, and CSV files of other tools' fronts.
        baseline: file.py:function, a rule from an observation to an action, to play on the same
            episodes as the front. Repeat it for more.
        episodes: How many episodes the policies and the baselines each play.
        gamma: Measure the runs again at this discount. Their folders keep their own results.
        csv: Write the scores to this file, with a row for each run and metric.
        latex: Write the scores to this file as a LaTeX table.
        plots: Write plots of the fronts and the learning curves to this folder.
        format: Of the plots.
        out: The folder for report.html. By default the run's own or, for several, a new one
            under runs/.
        reference: The hypervolume's reference point, in your own signs, as 0,-19.
        env: Measure each run on this environment first, and keep those results.
    """
    from anypref.api.analyse import analyse
    from anypref.config.resolve import read_assignments

    with keep_stdout_clean():
        result = analyse(
            *runs,
            out=out,
            baseline=baseline,
            episodes=episodes,
            gamma=gamma,
            csv=csv,
            latex=latex,
            plots=plots,
            format=format,
            reference=None if reference is None else options.weights_from([reference]),
            env=env,
            env_args=read_assignments(env_arg or (), "--env-arg"),
        )
    print_results(result, json)
