"""`choose --train`: learn policies for a goal's own objectives, and pick among those too."""

import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from anypref.agent.choice import Choice
from anypref.agent.model import Model
from anypref.algorithms.algorithm import Algorithm
from anypref.algorithms.registry import built_in, find_algorithm
from anypref.algorithms.resolve import restore
from anypref.api.goal_spec import goal_spec
from anypref.api.prepare import facts_of, require_totals, settle
from anypref.api.searching import Searcher
from anypref.api.session import train_until_signal
from anypref.config.resolve import flatten, resolve
from anypref.config.schema import Settings
from anypref.derived import Derivation
from anypref.envs.pilot import fly
from anypref.errors import AnyprefError, TooLargeError
from anypref.front.goal import UnmetError
from anypref.spec import Spec
from anypref.store.digests import source_digest
from anypref.store.files import read_json, require_inside, to_json, write_json
from anypref.store.folder import RunFolder
from anypref.training.goal import GoalSetup
from anypref.training.progress import progress_bars
from anypref.training.signals import Signals


def train_and_choose(searcher: Searcher, budget: dict[str, Any], progress: bool) -> Choice:
    """The better of what the agent's own policies and newly trained ones are confirmed to earn."""
    agent, goal, pilot = searcher.agent, searcher.request.goal, cache(partial(fly, searcher.task))
    resolve(budget)  # to refuse a bad one at once
    if goal.discounted and agent.gamma < 1:
        raise AnyprefError("--train works towards an episode's totals. Leave out --discounted.")
    require_totals(searcher.task, pilot(), 1)
    own = None
    with contextlib.suppress(UnmetError):
        own = searcher.among_own(searches=2)
    even = agent.select(agent.from_importance(np.ones(len(agent.objectives)))).condition
    start = even if own is None else own.policies.condition[own.shares.argmax()]
    spec = goal_spec(searcher, start)
    with _training_folder(searcher, spec, budget) as folder:
        model, steps = _planned(searcher, spec), 0
        if model is None:
            model, steps = _train(searcher, spec, start, budget, pilot, folder, progress)
        assert spec.memory is not None
        memory = spec.memory.model_copy(update={"base": agent.spec.base})  # as the agent is fed
        kind = model.policy_type
        kind = type(kind)(spec.model_copy(update={"memory": memory}), kind.architecture)
        try:
            choice = searcher.among(Model(kind, model.tensors), steps)
        except UnmetError as error:
            if own is None:
                more = f" That is after {steps:,} steps of training, and more may help."
                raise UnmetError(f"{error}{more if steps else ''}") from None
            choice = own
    sign = -1 if goal.minimise else 1
    if own is not None and sign * (choice.value or 0) <= sign * (own.value or 0):
        choice = replace(own, advice="Training found no better policy than the agent's own.")
    return replace(choice, basis=choice.basis | {"training_steps": steps})


def _planned(searcher: Searcher, spec: Spec) -> Model | None:
    """A policy for the goal, planned on the agent's own model of its task, if it has one."""
    model, derivation = searcher.agent.model, Derivation(spec, searcher.request.functions)
    if searcher.own_task:
        for algorithm in built_in().values():
            if algorithm.derives and algorithm.made(model):
                with contextlib.suppress(TooLargeError):  # a network can take over
                    return algorithm.derive(model, derivation)
    return None


def _train(
    searcher: Searcher,
    spec: Spec,
    start: np.ndarray,
    budget: dict[str, Any],
    pilot: Any,
    folder: RunFolder,
    progress: bool,
) -> tuple[Model, int]:
    """The trained model, and its steps."""
    task, signals = replace(searcher.task, functions=searcher.request.functions), Signals()
    algorithm, settings = _settings(searcher, budget, pilot, folder)
    setup = GoalSetup(task, algorithm, settings, signals, spec, searcher.agent.model, start)
    if progress:
        verb = "Resuming training" if folder.checkpoint.exists() else "Training"
        print(f"{verb} towards the goal, with {algorithm.name}.", file=sys.stderr)
    with contextlib.closing(setup), contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(progress_bars([settings.seed]))] if progress else []
        train_until_signal(setup, [(settings.seed, folder)], signals, listeners, "the same command")
    return setup.learned.model, setup.learned.effort.steps


def _settings(
    searcher: Searcher, budget: dict[str, Any], pilot: Any, folder: RunFolder
) -> tuple[Algorithm, Settings]:
    """What `auto` picks among the networks. That depends on timing, so it is saved to resume."""
    task, path = searcher.task, folder.path / "training.json"
    facts = replace(facts_of(task, 0, pilot), task_steps=None)
    if not path.exists():
        given = budget | {"gamma": 1.0, "seed": searcher.seed, "evaluation.checks": 0}
        given |= {"copies": 1} if task.exclusive else {}
        given["checkpoint_seconds"] = searcher.settings.checkpoint_seconds
        write_json(
            path, settle([given], None, facts, tables=False).settings.model_dump(exclude_unset=True)
        )
    layer = flatten(read_json(path))
    if layer.get("algorithm") not in built_in():
        raise AnyprefError(f"{path} names no built-in algorithm. Delete its folder.")
    algorithm = find_algorithm(layer["algorithm"]).algorithm
    return algorithm, restore(algorithm, layer, facts)


@contextlib.contextmanager
def _training_folder(searcher: Searcher, spec: Spec, budget: dict[str, Any]) -> Iterator[RunFolder]:
    """A folder that the same request finds again.

    It is removed unless it holds a checkpoint worth resuming: after a signal, or after an error
    that came later than one checkpoint interval.
    """
    agent, task = searcher.agent, searcher.task
    functions = [
        (code.co_code.hex(), repr(code.co_consts))
        for function in searcher.request.functions.values()
        if (code := getattr(function, "__code__", None))
    ]
    identity = [
        agent.fingerprint,
        task.maker.name,
        source_digest(task.maker.address),
        repr(task.env_args),
        budget,
        searcher.seed,
        functions,
    ]
    digest = hashlib.sha256(to_json([*identity, spec.model_dump()]).encode()).hexdigest()[:12]
    with contextlib.ExitStack() as stack:
        lasting = agent.path is not None and os.access(agent.path, os.W_OK)
        if agent.path is not None and lasting:
            parent = RunFolder(agent.path).inside("choices")
        else:
            parent = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = RunFolder(require_inside(parent, parent / f"training-{digest}"))
        stack.enter_context(folder.locked())
        keep, resumed, began = False, folder.checkpoint.exists(), time.monotonic()
        try:
            yield folder
        except KeyboardInterrupt:
            keep = folder.checkpoint.exists()
            raise
        except AnyprefError as error:
            late = resumed or time.monotonic() - began > searcher.settings.checkpoint_seconds
            saved = lasting and folder.checkpoint.exists()
            if not (keep := late and saved and not isinstance(error, UnmetError)):
                raise
            raise type(error)(
                f"{error} The same command resumes training from {folder.path}, which you may "
                "delete."
            ) from error.__cause__
        finally:
            if not keep:
                shutil.rmtree(folder.path, ignore_errors=True)
