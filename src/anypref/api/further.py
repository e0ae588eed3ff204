"""What training further takes from an earlier run: its task, its settings and its agents."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from anypref.agent.agent import Agent
from anypref.algorithms.algorithm import Facts
from anypref.algorithms.registry import AUTO, built_in, find_algorithm
from anypref.algorithms.resolve import used_fields
from anypref.api.fitting import fitted
from anypref.api.from_log import learned_from_log
from anypref.api.runs import load
from anypref.api.tasks import permitted
from anypref.api.words import words_of
from anypref.components.episodes import Counts
from anypref.config.resolve import BUDGETS, Layer, env_args_of, fields_of, flatten
from anypref.config.schema import Settings
from anypref.envs.source import Source
from anypref.envs.task import Task
from anypref.errors import AnyprefError
from anypref.logs import is_log
from anypref.spaces import ActionSpace, ObservationSpace, fold_word
from anypref.spec import Spec
from anypref.store.files import read_json
from anypref.store.folder import RunFolder, command
from anypref.store.named import require_named
from anypref.store.origin import Origin
from anypref.training.setup import Earlier

RANGE_SLACK = 0.1  # the share of their range by which logged actions may fall short of each end
# What belongs to one run alone. The preset's values are among the settings already.
_NOT_KEPT = (*BUDGETS, "preset", "from_run", "teaching", "env_args", "device", "tensorboard")


def inherited(path: Path, source: Source | None, given: Layer) -> tuple[Source, Layer, Layer]:
    """The source, the earlier run's settings, and the `given` ones, which override those."""
    folder, agent = _opened(path)
    asked = given.get("algorithm", AUTO)
    if not folder.settings.exists():
        if source is None:
            raise AnyprefError(f"{path} is an agent without its run, so name its environment too.")
        spec = agent.spec
        kept: Layer = {"gamma": agent.gamma, "minimise": (*spec.costs, *spec.base.costs)}
        if spec.memory:
            kept |= {"derive": spec.memory.definitions, "pareto": not spec.memory.definitions}
            kept |= {"objectives": spec.objectives}
        makers = [name for name, each in built_in().items() if each.made(agent.model)]
        address = makers[0] if makers else AUTO
    else:
        origin = folder.origin()
        address = origin.settings.algorithm
        kept = flatten(origin.settings.model_dump(exclude_unset=True))
        kept = {key: value for key, value in kept.items() if key.partition(".")[0] not in _NOT_KEPT}
        if is_log(log := source or origin.source or ""):
            source = log
        else:
            source, arguments = permitted(folder.runs()[0], source, env_args_of(given))
            given = given | flatten({"env_args": arguments})
    if isinstance(asked, str) and asked == AUTO:
        require_named(address, command("learn", "--from", path, "--algorithm", address))
        asked = address
    found = find_algorithm(asked)
    if found.address != address:
        if not found.algorithm.made(agent.model):
            raise AnyprefError(f"{found.algorithm.name} cannot go on from what {address} learned.")
        kept = {key: value for key, value in kept.items() if key in fields_of(Settings)}
    facts = Facts(logged=is_log(source), continuous=agent.spec.actions.continuous)
    used = used_fields(found.algorithm, facts)
    if layers := [
        key for key in given if key.startswith("network.") and given[key] != kept.get(key)
    ]:
        raise AnyprefError(f"Training further keeps the network, so {layers[0]} cannot change.")
    kept = {key: value for key, value in kept.items() if key in used}
    return source, kept, given | {"algorithm": found, "from_run": str(folder.path.resolve())}


def _opened(path: Path) -> tuple[RunFolder, Agent]:
    """The run at or around `path`, or else the bare agent's folder, and its first agent."""
    if (folder := RunFolder(path)).settings.exists():
        return folder, load(folder.runs()[0].path)
    agent = load(path)
    return RunFolder(agent.path or path), agent


def as_learned(origin: Origin, task: Task) -> Task:
    """`task`, with its observations encoded as a log's were if training goes on from one."""
    if origin.settings.from_run is None or not Path(origin.settings.from_run).exists():
        return task
    folder, agent = _opened(Path(origin.settings.from_run))
    if agent.spec == task.spec:
        return task
    logged = agent.measured.label in ("estimated", "predicted")
    if not (logged or (folder.settings.exists() and learned_from_log(folder))):
        return task
    matched = fitted(agent, task)
    _require_same_actions(agent.spec.actions, task)
    ours = agent.spec.observations.vector_fields
    elements = [(f.kind, *ends) for f in ours for ends in zip(f.low, f.high, strict=True)]
    fields = []
    for field in matched.spec.observations.fields:
        if field.kind != "image":
            kinds, low, high = zip(*elements[: field.size], strict=True)
            del elements[: field.size]
            # The simulator may show categories that the log never did.
            strays = field.strays or (field.kind, field.low, field.high) != (kinds[0], low, high)
            update = {"kind": kinds[0], "low": low, "high": high, "strays": strays}
            field = field.model_copy(update=update)
        fields.append(field)
    observations = ObservationSpace(fields=tuple(fields))
    names = agent.spec.model_dump(include={"objectives", "costs", "units"})
    spec = Spec(observations=observations, actions=task.spec.actions, **names)
    return dataclasses.replace(matched, spec=spec)


def _require_same_actions(logged: ActionSpace, task: Task) -> None:
    """A network has an output for each action, or for their range, so it can't gain more."""
    offered = task.spec.actions
    if logged.continuous:
        gaps = np.abs(np.subtract([logged.low, logged.high], [offered.low, offered.high]))
        if (gaps > RANGE_SLACK * np.subtract(offered.high, offered.low)).any():
            raise AnyprefError(
                f"The log's actions run from {logged.low} to {logged.high}, and those of "
                f"{task.maker.name} from {offered.low} to {offered.high}. Learn from the log again "
                "with that range in log.action_low and log.action_high."
            )
    elif (logged.counts, logged.starts) != (offered.counts, offered.starts):
        raise AnyprefError(
            f"The log shows {logged.size:,} actions, and {task.maker.name} has {offered.size:,}. "
            "Give the whole range in the log's header, as in action{0..8}, and learn from it again."
        )


def earlier_runs(
    origin: Origin, spec: Spec, task: Task | None, started: bool, columns: Sequence[str] = ()
) -> list[Earlier]:
    """One for each seed. With as many seeds as the earlier run had, each goes on from its own.

    Without a `task`, `columns` names the log's observations.
    """
    settings = origin.settings
    if settings.from_run is None:
        return []
    whole = RunFolder(settings.from_run)
    if started and not whole.path.exists():
        return []  # its checkpoints hold all that it took
    folders = whole.runs() if whole.settings.exists() else [whole]
    if len(folders) > 1:
        folders = [whole.seed(settings.seed + index) for index in range(settings.seeds)]
    earlier = [_earlier(folder, origin, spec, task) for folder in folders]
    if columns and whole.settings.exists():
        reading = read_json(folders[0].metrics).get("log", {}).get("reading", {})
        _require_same_order(reading.get("columns", {}).get("observations", ()), columns, origin)
    return earlier * (settings.seeds // len(earlier))


def _earlier(folder: RunFolder, origin: Origin, spec: Spec, task: Task | None) -> Earlier:
    agent = load(folder.path)
    if task is not None:
        fitted(agent, task)
    kind, ours, theirs = agent.model.policy_type, agent.spec.actions, spec.actions
    alike = (ours.counts, ours.starts) == (theirs.counts, theirs.starts)
    alike &= (spec.objectives, spec.costs) == (agent.objectives, agent.spec.costs)
    if task is None or not folder.settings.exists() or not learned_from_log(folder):
        alike &= (ours.low, ours.high) == (theirs.low, theirs.high)
    if not alike or type(kind)(spec, kind.architecture).shapes() != kind.shapes():
        raise AnyprefError(
            f"The agent in {folder.path} has other observations, actions, objectives or costs than "
            f"{origin.name}, so it cannot be trained further there. Start a new run."
        )
    _require_same_encoding(agent.spec.base, spec.base, origin)
    if not folder.settings.exists():
        return Earlier(agent.model, Counts(), None, False)
    before, training = folder.origin(), read_json(folder.metrics)["training"]
    older: Mapping[str, Any] = training.get("earlier", {})
    training["steps"] = training.get("updates", training["steps"])
    counts = Counts(*(training[unit] + older.get(unit, 0) for unit in Counts._fields))
    usable = folder.checkpoint.exists() and before.settings.algorithm == origin.settings.algorithm
    same = _task(before) == _task(origin) and before.digest in (None, origin.digest)
    return Earlier(agent.model, counts, folder.checkpoint if usable else None, same and usable)


def _require_same_encoding(ours: Spec, theirs: Spec, origin: Origin) -> None:
    """A network's inputs and outputs must keep their meanings, which equal shapes don't show."""
    before, now = ([field.name for field in spec.observations.fields] for spec in (ours, theirs))
    _require_same_order(before, now, origin)
    words = [[[*map(fold_word, x)] for x in words_of(spec).values()] for spec in (ours, theirs)]
    if words[0] != words[1]:
        raise AnyprefError(
            f"The earlier agent learned on other words than {origin.name} has in its observations "
            "or actions, so it cannot be trained further there. Start a new run."
        )


def _require_same_order(before: Sequence[str], now: Sequence[str], origin: Origin) -> None:
    ours, theirs = ([name.casefold() for name in names] for names in (before, now))
    if ours != theirs and sorted(ours) == sorted(theirs):
        raise AnyprefError(
            f"The earlier agent observed {', '.join(before)}, and {origin.name} has them in "
            "another order. Put them in the agent's order to train it further."
        )


def _task(origin: Origin) -> tuple:
    """All that decides the rewards of stored transitions."""
    settings = origin.settings
    return origin.source or origin.name, settings.env_args, settings.objectives, settings.derive
