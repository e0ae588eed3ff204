"""A progress bar for each seed on stderr, with the front as it improves."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from anypref.training import events

_BLOCKS = "▁▂▃▄▅▆▇█"


def sparkline(values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    return "".join(_BLOCKS[round(7 * (value - low) / (high - low or 1))] for value in values)


@contextlib.contextmanager
def progress_bars(seeds: Iterable[int]) -> Iterator[Callable[[events.Event], None]]:
    """Where stderr is not a terminal, each measurement of the front gets a line instead."""
    console = Console(stderr=True, highlight=False)
    bars = Progress(
        TextColumn("{task.description}"),
        BarColumn(bar_width=16),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}"),
        console=console,
        disable=not console.is_terminal,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    tasks = {seed: bars.add_task(f"seed {seed}", total=1, status="starting") for seed in seeds}

    def show(event: events.Event) -> None:
        task = tasks[event.seed]
        if isinstance(event, events.Trained):
            bars.update(task, completed=min(event.progress, 0.99))
            return
        if isinstance(event, events.Checked):
            status = f"front {event.policies}, learning curve {sparkline(event.curve[-12:])}"
        elif isinstance(event, events.Iterated):
            bound = "" if event.bound is None else f", estimated error {event.bound:.3g}"
            status = f"weight {event.iteration}, front {event.policies}{bound}"
        elif isinstance(event, events.Measuring):
            status = "measuring the front"
        elif isinstance(event, events.Finished):
            status = f"front {event.metrics['front']['policies']}"
            bars.update(task, completed=1)
        else:
            return
        bars.update(task, status=status)
        if bars.disable:
            console.print(f"seed {event.seed}, step {event.steps:,}: {status}", soft_wrap=True)

    with bars:
        yield show
