"""Measure a finished run on an environment, as a run learned from a log needs."""

import itertools
import os
import shutil
from typing import Any

from anypref.agent.files import load_agent
from anypref.api.fitting import open_for
from anypref.api.tasks import arguments, hiding_secrets
from anypref.components.threads import one_blas_thread
from anypref.envs.source import Source, find
from anypref.errors import AnyprefError
from anypref.store.files import read_json
from anypref.store.folder import RunFolder
from anypref.store.origin import record_task
from anypref.training.results import Effort, Learned, conclude


def remeasure(folder: RunFolder, source: Source, env_args: dict[str, Any]) -> None:
    """Replace the run's front and metrics. The ones it had move to `earlier/`."""
    folder.require_finished()
    with folder.locked(wait=True), hiding_secrets(env_args), one_blas_thread():
        agent, before, origin = load_agent(folder.path), read_json(folder.metrics), folder.origin()
        maker = find(source)
        if maker.address == origin.source or origin.source is None:
            stored = {"source": origin.source, "env_args": origin.settings.env_args}
            env_args = arguments(folder, stored, source, env_args)
        settings = origin.settings.model_copy(update={"env_args": env_args})
        task = open_for(agent, source, settings)
        _keep_earlier(folder)
        training = before["training"]
        # A log's run took no steps, so its size stands in for them in the evaluation budget.
        steps = training["steps"] or min(100_000, before.get("log", {}).get("transitions", 0))
        history = before.get("iterations", ()) if "log" not in before else ()
        learned = Learned(agent.model, settings.seed, Effort(steps, 0, 0, 0), False, history)
        kept = {key: before[key] for key in ("training", "log") if key in before}
        identity = record_task(maker.address, env_args)
        conclude(folder, learned, task, settings, kept | {"task": identity})


def _keep_earlier(folder: RunFolder) -> None:
    earlier = folder.inside("earlier")
    places = (earlier / str(number) for number in itertools.count(1))
    place = next(path for path in places if not os.path.lexists(path))
    agent = folder.inside(folder.agent.name)
    try:
        # A link is kept as a link, because its target can be any file of this user's.
        shutil.copytree(agent, place / agent.name, symlinks=True)
        for path in (folder.front, folder.metrics, folder.evaluation):
            shutil.copy(path, place, follow_symlinks=False)
    except OSError as error:
        raise AnyprefError(f"Cannot keep the earlier results in {place}: {error}") from error
