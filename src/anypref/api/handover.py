"""What a run records of `auto`'s pick, and how it hands over from a table to a network."""

import shlex
import shutil
from typing import Any

from anypref.algorithms.registry import find_algorithm
from anypref.algorithms.resolve import restore
from anypref.api.prepare import Prepared, facts_of
from anypref.config.resolve import BUDGETS, flatten
from anypref.config.schema import Settings
from anypref.store.folder import RunFolder
from anypref.store.origin import Origin
from anypref.training.run import UnfitError


def with_pick(origin: Origin, prepared: Prepared) -> Origin:
    """`origin` with what `auto` picked and why, and the network that it holds in reserve."""
    update: dict[str, Any] = {"pilot_steps": prepared.pilot_steps}
    if prepared.pick:
        update["auto"] = _account(prepared.pick.reason, prepared.settings, prepared.pick.settings)
    if (spare := prepared.spare) and spare.pick:
        settings = spare.settings.model_dump(exclude_unset=True, exclude={"env_args"})
        update["spare"] = {
            "settings": settings,
            "reason": spare.pick.reason,
            "picked": [*spare.pick.settings],
        }
    return origin.model_copy(update=update)


def hand_over(
    folder: RunFolder, origin: Origin, prepared: Prepared, unfit: UnfitError
) -> tuple[Origin, Prepared]:
    """Start the run again with the spare algorithm, on the rest of the budget, or a tenth."""
    assert origin.spare is not None and prepared.task is not None
    layer = flatten(origin.spare["settings"])
    spent = (unfit.spent.steps, unfit.spent.episodes, unfit.spent.seconds / 60)
    for unit, amount in zip(BUDGETS, spent, strict=True):
        if given := getattr(origin.settings, unit):
            layer[unit] = max(given - amount, type(given)(given / 10)) or 1
    algorithm = find_algorithm(layer["algorithm"]).algorithm
    settings = restore(algorithm, layer, facts_of(prepared.task))
    settings = settings.model_copy(update={"env_args": origin.settings.env_args})
    reason = (
        f"after {unfit.spent.steps:,} steps a table proved unsuitable ({unfit.reason}), and "
        f"{origin.spare['reason']}"
    )
    account = _account(reason, settings, origin.spare["picked"])
    account["table_steps"] = unfit.spent.steps
    origin = origin.model_copy(update={"settings": settings, "auto": account, "spare": None})
    for run in folder.runs():
        for path in (run.checkpoint, run.episodes, run.progress):
            path.unlink(missing_ok=True)
        shutil.rmtree(run.inside("tensorboard"), ignore_errors=True)
    folder.start(origin)
    return origin, Prepared(prepared.task, algorithm, settings)


def _account(reason: str, settings: Settings, picked: Any) -> dict[str, Any]:
    keys = dict.fromkeys(["algorithm", "steps", "episodes", *picked, "gamma"])
    values = {key: value for key in keys if (value := getattr(settings, key)) is not None}
    options = shlex.join(word for key, value in values.items() for word in (f"--{key}", str(value)))
    return {"algorithm": settings.algorithm, "reason": reason, "options": options}
