"""The settings of `table`."""

from pydantic import Field

from anypref.config.schema import Settings
from anypref.config.section import Amount, Count, Section


class CountingSettings(Section):
    optimism: Amount = 0.5
    """The standard errors that exploration adds to each action's value."""
    pessimism: Amount = 1.0
    """The standard errors that the final plan takes off it."""
    stop_early: bool = True
    """Stop once the task is known. Unset: only if no budget is given."""
    support: Count = 10
    """How often a log with chance in it must have tried an action for the plan to use it."""


class TableSettings(Settings):
    table: CountingSettings = Field(default_factory=CountingSettings)
