"""Play a finished run again: on an environment, at another discount, or with baselines."""

import itertools
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from anypref.agent.agent import Agent
from anypref.agent.files import load_agent
from anypref.api.baselines import replay
from anypref.api.fitting import open_for
from anypref.api.report import read_run
from anypref.api.tasks import arguments, environment, hiding_secrets
from anypref.components.threads import one_blas_thread
from anypref.config.schema import Settings
from anypref.derived import Function, derivation_of
from anypref.envs.source import Source, find
from anypref.envs.task import Task
from anypref.errors import AnyprefError
from anypref.report.data import RunData
from anypref.store.files import read_json
from anypref.store.folder import RunFolder
from anypref.store.origin import is_described, record_task
from anypref.store.secrets import lacks_secret
from anypref.training.results import Effort, Learned, conclude


@dataclass
class Remeasurer:
    """The three ways to play a run again, on the environment that `analyse` was given."""

    source: Source | None  # by default the run's own
    env_args: dict[str, Any]
    functions: Mapping[str, Function]  # that derive objectives

    def in_place(self, folder: RunFolder) -> None:
        """Replace the run's front and metrics. The ones it had move to `earlier/`."""
        folder.require_finished()
        source, env_args = self.source, self.env_args
        assert source is not None
        with folder.locked(wait=True), hiding_secrets(env_args):
            agent, origin, maker = load_agent(folder.path), folder.origin(), find(source)
            derivation_of(agent.spec, self.functions)  # which refuses to go on without them
            if maker.address == origin.source or origin.source is None:
                stored = {"source": origin.source, "env_args": origin.settings.env_args}
                env_args = arguments(folder, stored, source, env_args)
            settings = origin.settings.model_copy(update={"env_args": env_args})
            task = replace(open_for(agent, source, settings), functions=self.functions)
            _keep_earlier(folder)
            before = read_json(folder.metrics) | {"task": record_task(maker.address, env_args)}
            _measure(folder, agent, task, settings, before)

    def at_gamma(self, run: RunData, gamma: float, scratch: RunFolder) -> RunData:
        """The run as it measures at `gamma`, without what holds at its own discount alone."""
        agent, task, settings = self._open(run)
        if (episodes := RunFolder(run.path).episodes).exists():  # intervals allow for their tails
            shutil.copy(episodes, scratch.episodes)
        with hiding_secrets(self.env_args):
            before = {key: x for key, x in run.metrics.items() if key != "iterations"}
            settings = settings.model_copy(update={"gamma": float(gamma)})
            _measure(scratch, agent, task, settings, before)
        scratch.start(run.origin)
        found = read_run(scratch)
        metrics = {key: x for key, x in found.metrics.items() if key != "predicted"}
        return replace(
            found,
            path=run.path,
            stored=found.path,
            metrics=metrics | {"training_gamma": run.metrics["gamma"]},
            arrays={name: x for name, x in found.arrays.items() if "predicted" not in name},
        )

    def with_baselines(
        self, run: RunData, rules: Mapping[str, Callable[..., Any]], episodes: int | None
    ) -> RunData:
        agent, task, settings = self._open(run)
        settings = settings.model_copy(update={"gamma": run.metrics["gamma"]})
        with hiding_secrets(self.env_args):
            return replay(run, agent, task, settings, rules, episodes)

    def _open(self, run: RunData) -> tuple[Agent, Task, Settings]:
        agent = load_agent(run.path)
        stored = run.task["env_args"]
        given = self.env_args if self.source is None else {}
        if changed := [key for key, x in given.items() if not _changes_nothing(stored.get(key), x)]:
            raise AnyprefError(
                f"--env-arg {changed[0]} changes the task that the front was measured on. Add "
                "--env, to measure the run there first."
            )
        task, settings = environment(agent, self.source, self.env_args)
        return agent, replace(task, functions=self.functions), settings


def _changes_nothing(stored: Any, given: Any) -> bool:
    """Whether `given` only fills in what the run could not store, or repeats what it has."""
    return lacks_secret(stored) or is_described(stored) or stored == given


def _measure(
    folder: RunFolder, agent: Agent, task: Task, settings: Settings, before: Mapping[str, Any]
) -> None:
    # A log's run took no steps, so its size stands in for them in the evaluation budget.
    steps = before["training"]["steps"] or min(100_000, before.get("log", {}).get("transitions", 0))
    history = before.get("iterations", ()) if "log" not in before else ()
    learned = Learned(agent.model, settings.seed, Effort(steps, 0, 0, 0), False, history)
    kept = {key: before[key] for key in ("training", "log", "task") if key in before}
    with one_blas_thread():
        conclude(folder, learned, task, settings, kept)


def _keep_earlier(folder: RunFolder) -> None:
    earlier = folder.inside("earlier")
    places = (earlier / str(number) for number in itertools.count(1))
    place = next(path for path in places if not os.path.lexists(path))
    agent = folder.inside(folder.agent.name)
    try:
        # A link is kept as a link, because its target can be any file of this user's.
        shutil.copytree(agent, place / agent.name, symlinks=True)
        for path in (folder.front, folder.metrics, folder.evaluation, folder.playback):
            if os.path.lexists(path):
                shutil.copy(path, place, follow_symlinks=False)
    except OSError as error:
        raise AnyprefError(f"Cannot keep the earlier results in {place}: {error}") from error
