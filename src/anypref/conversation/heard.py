"""The context that `understand` takes beside the text, and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Context:
    """The system's last act."""

    asked: tuple[str, ...] = ()  # the columns that it asked about, or offered to give
    confirming: Mapping[str, str | None] = field(default_factory=dict)


@dataclass
class Heard:
    values: dict[str, str | None] = field(default_factory=dict)  # None is "don't care"
    backups: list[tuple[str, str]] = field(default_factory=list)  # "Thai, or else Indian"
    refused: list[tuple[str, str]] = field(default_factory=list)  # "not Thai"
    changing: list[str] = field(default_factory=list)  # "a different area"
    checks: dict[str, str] = field(default_factory=dict)  # "is it cheap?"
    unknown: dict[str, str] = field(default_factory=dict)  # wishes that the domain has no value for
    requests: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # the venues that the name heard could mean
    stranger: str | None = None  # a name that no venue has
    refused_names: list[str] = field(default_factory=list)
    acts: set[str] = field(default_factory=set)  # keys of `cues.ACTS`, and "any"
