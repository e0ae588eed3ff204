"""anypref sweep"""

import sys
from pathlib import Path

from anypref.cli import options
from anypref.cli.output import print_json, print_table, printable
from anypref.errors import AnyprefError


def sweep(
    file: Path,
    *,
    out: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    only: list[str] | None = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run a grid of tasks, algorithms, settings and seeds. Finished cells are skipped.

    Args:
        file: The sweep's TOML file.
        out: Its folder. By default, the file's name under runs/.
        workers: Local processes. By default, one for each core. With 0, nothing is trained.
        scheduler: The address of a Dask scheduler, to use its workers instead.
        only: KEY=VALUE or KEY=A,B: run only such cells. Repeat it for more keys.
    """
    from anypref.config.resolve import read_assignments
    from anypref.report.wording import SWEEP_NOTE, sweep_table
    from anypref.sweep.run import run_sweep

    def tell(line: str) -> None:
        if not quiet:
            print(printable(line), file=sys.stderr)

    chosen = read_assignments(only or (), "--only")
    result = run_sweep(file, out=out, workers=workers, scheduler=scheduler, only=chosen, tell=tell)
    if json:
        print_json(result)
    else:
        print_table(*sweep_table(result["rows"]), left=3)
        print(f"\n{SWEEP_NOTE}")
        for task in result["tasks"]:
            text = " ".join(sentence["text"] for sentence in task["summary"])
            print("\n" + printable(f"{task['source']}: {text}"))
        print(f"\nEvery seed: {result['table']}")
        print(f"Report: {result['report']}")
    if failed := [cell for row in result["rows"] for cell in row["cells"] if cell["error"]]:
        causes = dict.fromkeys(printable(cell["error"]) for cell in failed)
        head = f"Cells that failed: {len(failed)}. The same command tries them again."
        raise AnyprefError("\n  ".join([head, *causes]))
