"""Read a log for a run, and settle which of its rows training may see."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anypref.agent.files import load_agent
from anypref.algorithms.algorithm import Facts
from anypref.config.resolve import resolve
from anypref.envs.describe import describe_actions, describe_observations
from anypref.envs.source import Source
from anypref.errors import AnyprefError
from anypref.store.digests import source_digest
from anypref.store.files import read_json, write_json
from anypref.store.folder import RunFolder

if TYPE_CHECKING:
    from anypref.training.offline import Split

# In a run whose training has never seen the held-out rows. Format 1 runs trained on all rows.
MARK = "held-out.json"


def open_log(source: Source, layer: Mapping[str, Any], holding_out: bool) -> tuple["Split", Facts]:
    """`layer` holds the settings by dotted key."""
    from anypref.logs.read import read_log
    from anypref.training.offline import Split

    if any(key.startswith("env_args.") for key in layer):
        raise AnyprefError("A log takes no environment arguments. Give them to `analyse --env`.")
    settings = resolve(
        {k: v for k, v in layer.items() if k.startswith("log.") or k == "objectives"}
    )
    describers = (describe_observations, describe_actions)
    log = read_log(str(source), settings.log, settings.objectives, describers)
    split = Split.of(log, holding_out)
    continuous = log.spec.actions.continuous
    return split, Facts(spec=log.spec, logged=True, continuous=continuous, log=split.training)


def mark(folder: RunFolder, split: "Split") -> None:
    if split.held is None:
        folder.inside(MARK).unlink(missing_ok=True)
    else:
        write_json(folder.inside(MARK), {"rows": len(split.held.rows)})


def learned_from_log(folder: RunFolder) -> bool:
    return "log" in read_json(folder.runs()[0].metrics)


def holds_out(folder: RunFolder) -> bool:
    """Whether a stopped run has kept rows from training, or has yet to train on any."""
    return all(
        (run.path / MARK).exists() or not (run.finished or run.checkpoint.exists())
        for run in folder.runs()
    )


def unseen_by(earlier: str | Path | None, address: str, layer: Mapping[str, Any]) -> bool:
    """Whether a run that is trained further can't have seen the rows that this log holds out.

    Another log may overlap with it, and the same one read in another way is split in another way.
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
    return same and reading == origin.settings.log and holds_out(folder)
