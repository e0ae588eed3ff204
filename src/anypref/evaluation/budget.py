"""The limit on the steps that measuring and scoring may take."""

import math

from anypref.config.schema import Settings
from anypref.errors import AnyprefError

FEWEST_EPISODES = 4  # two measure a policy, and two more compare it with others
USUAL_EPISODES = 12  # that the default limit pays for, however long they are


def require_measurable(settings: Settings, episode_length: float) -> None:
    """Refuse an `evaluation.steps` that can't pay for a front. Call it before training."""
    limit = settings.evaluation.steps
    if limit is not None and limit < FEWEST_EPISODES * episode_length:
        raise unaffordable(limit, episode_length)


def unaffordable(limit: int, episode_length: float) -> AnyprefError:
    length = math.ceil(episode_length)
    return AnyprefError(
        f"evaluation.steps is {limit:,}, too few to measure a front: an episode takes at least "
        f"{length:,} steps, and measuring needs {FEWEST_EPISODES} episodes. Raise it to "
        f"{FEWEST_EPISODES * length:,} or more, or leave it unset."
    )


def default_limit(training_steps: int, episode_length: float, compiled: bool) -> int:
    """It depends on no clock, so that runs repeat. Compiled steps cost next to nothing."""
    factor, least, most = (20, 100_000, 5_000_000) if compiled else (2, 20_000, 300_000)
    usual = min(max(factor * training_steps, least), most)
    return max(usual, math.ceil(USUAL_EPISODES * episode_length))
