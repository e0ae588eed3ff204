"""Train in a run folder, with listeners and signals attached."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anypref.agent.agent import Agent
from anypref.api.from_log import mark
from anypref.api.further import as_learned, earlier_runs
from anypref.api.handover import hand_over
from anypref.api.prepare import Prepared
from anypref.api.report import write_report
from anypref.api.runs import load
from anypref.api.teachers import PERSON, TeacherSource, find_teacher
from anypref.envs.objectives import learned_spec
from anypref.envs.source import Source
from anypref.errors import Interrupted, require
from anypref.logs.reading import reading_lines
from anypref.report.wording import announcement
from anypref.store.folder import RunFolder
from anypref.store.origin import Origin
from anypref.training.events import Event, Finished
from anypref.training.loop import train
from anypref.training.online import OnlineSetup
from anypref.training.progress import progress_bars
from anypref.training.run import UnfitError
from anypref.training.setup import Setup
from anypref.training.signals import Signals
from anypref.training.tensorboard import tensorboard_logs

if TYPE_CHECKING:
    from anypref.training.offline import Split

Callback = Callable[[Event], Any]


def _new_setup(
    source: Source,
    prepared: Prepared,
    origin: Origin,
    signals: Signals,
    teacher: TeacherSource | None,
    started: bool,
    split: "Split | None" = None,
) -> Setup:
    task, algorithm, settings = prepared[:3]
    if task is not None:
        task = as_learned(origin, task)
        earlier = earlier_runs(origin, learned_spec(task, settings), task, started)
        policy = find_teacher(teacher, task, settings)
        setup = OnlineSetup(task, algorithm, settings, signals, policy, earlier)
        setup.may_hand_over = origin.spare is not None
        return setup
    from anypref.training.offline import OfflineSetup

    assert split is not None
    columns = split.whole.reading.get("columns", {}).get("observations", ())
    earlier = earlier_runs(origin, split.whole.spec, None, started, columns)
    return OfflineSetup(split, Path(str(source)).name, algorithm, settings, earlier)


def train_until_signal(
    setup: Setup,
    runs: Sequence[tuple[int, RunFolder]],
    signals: Signals,
    listeners: Sequence[Callback],
    again: str,
) -> None:
    """Train each seed in its folder. `again` is the command that resumes after a signal."""
    checkpoints = [run.checkpoint for _, run in runs]
    saved = f"Continue from the last checkpoint with {again}."
    unsaved = f"There is no checkpoint yet, so {again} starts afresh."
    try:
        with contextlib.ExitStack() as stack:
            stack.enter_context(signals.handled())
            if setup.watched:
                stack.enter_context(signals.watched(checkpoints, saved, unsaved))
            for event in stack.enter_context(contextlib.closing(train(setup, runs, signals))):
                setup.may_hand_over &= not isinstance(event, Finished)
                for listener in listeners:
                    listener(event)
    except Interrupted as stop:
        advice = saved if any(path.exists() for path in checkpoints) else unsaved
        raise Interrupted(stop.signal, f"Stopped. {advice}") from None


@dataclass
class Session:
    """The constructor checks all that can fail before there is a folder. Close it afterwards."""

    source: Source
    prepared: Prepared
    origin: Origin
    teacher: TeacherSource | None
    callback: Callback | None
    progress: bool
    started: bool = False  # whether every seed has a checkpoint or is finished
    split: "Split | None" = None  # of a log

    def __post_init__(self) -> None:
        self.signals = Signals()
        self._set_up()
        if self.origin.settings.tensorboard:
            require("tensorboardX", "tensorboard", "The setting tensorboard")

    def close(self) -> None:
        self.setup.close()

    def finish(self, folder: RunFolder) -> Agent | list[Agent]:
        """Train in a folder that is locked, and that holds the origin."""
        try:
            self._train(folder)
        except UnfitError as unfit:
            self.close()
            self.origin, self.prepared = hand_over(folder, self.origin, self.prepared, unfit)
            self._set_up()
            self._train(folder)
        return agents_of(folder)

    def _set_up(self) -> None:
        origin = self.origin
        self.setup = _new_setup(
            self.source, self.prepared, origin, self.signals, self.teacher, self.started, self.split
        )
        about = {"auto": origin.auto, "pilot_steps": origin.pilot_steps}
        self.setup.about = {key: value for key, value in about.items() if value}

    def _train(self, folder: RunFolder) -> None:
        settings = self.origin.settings
        waiting = [
            (n, run) for n, run in enumerate(folder.runs(), settings.seed) if not run.finished
        ]
        self.setup.may_hand_over &= len(waiting) == settings.seeds  # finished seeds are kept
        if self.progress and self.split:
            print(*reading_lines(self.split.whole.reading), sep="\n", file=sys.stderr)
        if self.progress and self.origin.auto:
            print(announcement(self.origin.auto), file=sys.stderr)
        with contextlib.ExitStack() as stack:
            for seed, run in waiting if settings.seeds > 1 else ():
                stack.enter_context(run.locked())
                alone = settings.model_copy(update={"seed": seed, "seeds": 1})
                run.start(self.origin.model_copy(update={"settings": alone}))
            if self.split:
                for _, run in waiting:
                    mark(run, self.split)
            listeners = [self.callback] if self.callback else []
            if settings.tensorboard:
                listeners.append(stack.enter_context(tensorboard_logs()))
            if self.progress and settings.teaching.teacher != PERSON:  # bars would hide prompts
                listeners.append(stack.enter_context(progress_bars(n for n, _ in waiting)))
            again = f"`{folder.command('resume')}`"
            train_until_signal(self.setup, waiting, self.signals, listeners, again)


def agents_of(folder: RunFolder) -> Agent | list[Agent]:
    """The run's agents. Any report that a stop has left unwritten is written first."""
    for each in {folder.path: folder, **{run.path: run for run in folder.runs()}}.values():
        if not each.report.exists():
            write_report(each)
    agents = [load(run.path) for run in folder.runs()]
    return agents if len(agents) > 1 else agents[0]
