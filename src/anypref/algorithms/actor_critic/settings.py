"""What `actor-critic` adds to the off-policy settings."""

from pydantic import Field

from anypref.algorithms.off_policy.settings import OfflineSettings, OffPolicySettings
from anypref.config.section import Amount

DEPARTURE = 1.0


class ImitationSettings(OfflineSettings):
    departure: Amount = DEPARTURE
    """How far actions stray from the logged ones, in deviations of those. 0 imitates the log."""


class ActorCriticSettings(OffPolicySettings):
    offline: ImitationSettings = Field(default_factory=ImitationSettings)
