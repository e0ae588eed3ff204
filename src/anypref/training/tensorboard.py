"""TensorBoard logs of training events, in each run's folder."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from anypref.errors import require
from anypref.training import events


@contextlib.contextmanager
def tensorboard_logs() -> Iterator[Callable[[events.Event], None]]:
    library = require("tensorboardX", "tensorboard", "The setting tensorboard")
    writers: dict[Path, Any] = {}

    def log(event: events.Event) -> None:
        if event.folder not in writers:
            # After a resume, `purge_step` hides what was logged past the checkpoint.
            path = str((event.folder / "tensorboard").resolve())
            writers[event.folder] = library.SummaryWriter(path, purge_step=event.steps)
        for tag, value in _scalars(event).items():
            writers[event.folder].add_scalar(tag, value, event.steps)
        if isinstance(event, events.Saved):
            writers[event.folder].flush()

    try:
        yield log
    finally:
        for writer in writers.values():
            writer.close()


def _scalars(event: events.Event) -> dict[str, float]:
    if isinstance(event, events.Trained):
        means = event.returns.mean(axis=0) if len(event.returns) else ()
        returns = {f"returns/{name}": x for name, x in zip(event.objectives, means, strict=False)}
        return {"training/error": event.error, "training/episodes": event.episodes} | returns
    if isinstance(event, events.Checked):
        names = ("expected_utility", "normalised_utility", "policies")
        return {f"front/{name}": getattr(event, name) for name in names}
    if isinstance(event, events.Iterated):
        bound = {} if event.bound is None else {"front/estimated_bound": event.bound}
        return {"front/policies": event.policies} | bound
    return {}
