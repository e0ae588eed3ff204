"""The settings of measuring a front."""

from typing import Annotated

from pydantic import Field

from anypref.config.section import Count, Section, Whole


class EvaluationSettings(Section):
    steps: Count | None = None
    """The most steps that measuring and scoring take. Unset: in proportion to training."""
    episodes: Annotated[int, Field(ge=2)] = 256
    """Episodes for each probe of a stochastic task, where the budget allows."""
    max_steps: Count | None = None
    """The cap on an episode. Unset: the task's limit, else 10 / (1 − γ) within 1,000 to 10,000."""
    copies: Count | None = None
    """Copies of a Gymnasium environment that evaluation steps together. Unset: 16, or 4 if slow."""
    checks: Whole = 10
    """Quick measurements of the front during training."""
    reference: tuple[float, ...] | None = None
    """The hypervolume's reference point. Unset: the task's own, else just below the front."""
