"""Read a log for a run, and settle which of its rows training may see."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anypref.agent.files import load_agent
from anypref.algorithms.algorithm import Facts
from anypref.components.evidence import row_hashes
from anypref.config.resolve import resolve
from anypref.envs.describe import describe_actions, describe_observations
from anypref.envs.source import Source
from anypref.errors import AnyprefError
from anypref.store.digests import source_digest
from anypref.store.files import read_json, write_json
from anypref.store.folder import RunFolder

if TYPE_CHECKING:
    from anypref.logs.logged import Logged
    from anypref.training.offline import Split

# This file marks a run that never saw the held-out rows. Format 1 runs trained on all rows.
MARK = "held-out.json"


def open_log(
    source: Source, layer: Mapping[str, Any], holding_out: bool | set[str | None]
) -> tuple["Split", Facts]:
    """`holding_out` says whether to hold rows out. On resuming, it is what `holds_out` returns."""
    from anypref.logs.read import read_log
    from anypref.training.offline import Split

    if any(key.startswith("env_args.") for key in layer):
        raise AnyprefError("A log takes no environment arguments. Give them to `analyse --env`.")
    read = ("log", "objectives", "minimise", "objective_units")
    settings = resolve({k: v for k, v in layer.items() if k.partition(".")[0] in read})
    describers = (describe_observations, describe_actions)
    log = read_log(
        str(source),
        settings.log,
        settings.objectives,
        describers,
        settings.minimise,
        settings.objective_units,
    )
    if isinstance(holding_out, set):  # a log that has changed is split in another way
        holding_out = holding_out <= {_fingerprint(log)}
    split = Split.of(log, holding_out)
    continuous = log.spec.actions.continuous
    return split, Facts(spec=log.spec, logged=True, continuous=continuous, log=split.training)


def mark(folder: RunFolder, split: "Split") -> None:
    if split.held is None:
        folder.inside(MARK).unlink(missing_ok=True)
    else:
        write_json(
            folder.inside(MARK), {"rows": len(split.held.rows), "log": _fingerprint(split.whole)}
        )


def _fingerprint(log: "Logged") -> str:
    return hashlib.sha256(row_hashes(log.transitions).tobytes() + log.starts.tobytes()).hexdigest()


def learned_from_log(folder: RunFolder) -> bool:
    return "log" in read_json(folder.runs()[0].metrics)


def holds_out(folder: RunFolder) -> set[str | None]:
    """For each seed that has trained, the fingerprint of the log that it held rows out of.

    None stands for a seed that trained on every row.
    """
    further = folder.origin().settings.from_run is not None
    marks = [
        run.path / MARK
        for run in folder.runs()
        if further or run.finished or run.checkpoint.exists()
    ]
    return {read_json(path).get("log", "") if path.exists() else None for path in marks}


def unseen_by(earlier: str | Path | None, address: str, layer: Mapping[str, Any]) -> bool:
    """Whether the `earlier` run surely never trained on the rows that this log holds out.

    A run on another log may have, as logs overlap. So may one that read this log in another way.
    """
    if earlier is None:
        return True
    folder = RunFolder(earlier)
    if not folder.settings.exists():
        return not folder.path.exists() or load_agent(earlier).measured.label == "measured"
    origin = folder.origin()
    if not learned_from_log(folder):
        return unseen_by(origin.settings.from_run, address, layer)
    reading = resolve({key: x for key, x in layer.items() if key.startswith("log.")}).log
    same = origin.digest == source_digest(address) if origin.digest else origin.source == address
    return same and reading == origin.settings.log and None not in holds_out(folder)
