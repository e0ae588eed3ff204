"""Which columns of a logged table hold what, where the convention doesn't find them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from anypref.spaces import Record


def _name(value: Any) -> Any:
    """The command line reads a column named 0 as a number."""
    return str(value) if isinstance(value, int) else value


def _names(value: Any) -> Any:
    if isinstance(value, str | int):
        return [name.strip() for name in str(value).split(",")]
    return list(map(_name, value)) if isinstance(value, list | tuple) else value


def _numbers(value: Any) -> Any:
    return str(value).split(",") if isinstance(value, str | int | float) else value


Numbers = Annotated[tuple[float, ...], Field(min_length=1), BeforeValidator(_numbers)]
Name = Annotated[str, BeforeValidator(_name)]
Names = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_names)]


class LogSettings(Record):
    model_config = ConfigDict(use_attribute_docstrings=True)

    observations: Names | None = None
    """The observation's columns, in order. Unset: obs_*, observation_* or state_*."""
    next_observations: Names | None = None
    """The next observation's columns. Unset: next_ twins, else the episode's next row."""
    action: Names | None = None
    """The action's column, or one for each of its parts. Unset: action or action_*."""
    terminated: Name | None = None
    """The column that is true where the task itself ended. Unset: terminated."""
    truncated: Name | None = None
    """The column that is true where an episode was cut off. Unset: truncated."""
    done: Literal["terminated", "truncated"] | None = None
    """What an episode's end means where the table doesn't say: terminated or truncated."""
    episode: Names | None = None
    """The columns that identify an episode. Unset: episode, or a unit's id such as unit_id."""
    step: Name | None = None
    """The column that orders an episode's rows. Unset: step, else the time."""
    time: Names | None = None
    """The columns with a row's date and time. Unset: timestamp, else the file's order."""
    dates: Literal["dmy", "mdy"] | None = None
    """Whether 01/02/2025 has the day or the month first. Unset: the one that all dates fit."""
    independent: bool = False
    """Whether each row is a whole episode of one step, as in a recommender's log."""
    ignore: Names | None = None
    """Columns that play no part. * is all but observations, actions, rewards and the like."""
    words: Names | None = None
    """Observation or action columns to read as words, though they look like numbers."""
    continuous: bool | None = None
    """Whether actions are real numbers. Unset: only if some logged ones aren't whole."""
    action_low: Numbers | None = None
    """The least continuous action, for all parts or for each. Unset: the least logged."""
    action_high: Numbers | None = None
    """The greatest continuous action, for all parts or for each. Unset: the greatest logged."""
    mask: Names | None = None
    """A column for each action, true where it was legal. Unset: mask_*."""
    probability: Name | None = None
    """The logged policy's probability of each action. Unset: probability or propensity."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a CSV file. Unset: the one that its first rows show."""
    sheet: Name | None = None
    """The sheet of a workbook. Unset: the one whose header has a log's names."""
