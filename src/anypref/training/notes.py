"""The part of a run's state that is saved as JSON."""

from dataclasses import dataclass, field
from typing import Any

from anypref.components.episodes import Counts


@dataclass
class Notes:
    counts: Counts = field(default_factory=Counts)
    stage_start: Counts = field(default_factory=Counts)  # an outer loop has several stages
    head_start: float = 0.0  # the progress at which schedules begin
    earlier: Counts = field(default_factory=Counts)  # the training that it goes on from
    warming_up: bool = False
    finished: bool = False
    evaluation_steps: int = 0
    checks: list[dict[str, Any]] = field(default_factory=list)
    check_steps: int = 0  # the part of the evaluation steps that checks took
    third: dict[str, Any] | None = None  # what the policies earned a third of the way through
    checked: int = 0  # how many checks have come due
    iterations: list[dict[str, Any]] = field(default_factory=list)  # of an outer loop
    listed_bytes: int = 0  # of episodes.csv

    def __post_init__(self) -> None:
        for name in ("counts", "stage_start", "earlier"):
            setattr(self, name, Counts(*getattr(self, name)))
