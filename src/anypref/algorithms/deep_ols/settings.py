"""The settings of Deep OLS's outer loop, and those of the authors' code."""

from typing import Literal, Self

from pydantic import model_validator

from anypref.algorithms.off_policy.algorithm import CAREFUL, PLAIN_DQN
from anypref.config.resolve import Layer
from anypref.config.section import Amount, Count, Section, Whole

Reuse = Literal["none", "full", "partial"]


class OlsSettings(Section):
    steps: Count | None = None
    """Training steps for each weight. Unset: a quarter of the task's default budget."""
    episodes: Count | None = None
    """Training episodes for each weight, in place of steps."""
    iterations: Count = 48
    """The most weights to train for."""
    tolerance: Amount = 1e-4
    """Stop when no corner weight promises more scaled utility than this."""
    retries: Whole = 2
    """How often to retry a corner of the set, or a weight whose policy came out worse than it."""
    keep_replay: bool = True
    """Keep the transitions from earlier weights."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.steps and self.episodes:
            raise ValueError("Give ols.steps or ols.episodes, not both.")
        return self


PRESETS: dict[str, Layer] = {
    "careful": CAREFUL,
    "paper": PLAIN_DQN
    | {
        "gamma": 0.97,
        "max_episode_steps": 1000,
        "network.hidden": (40,),
        "target.double": False,
        "loss.homotopy": 0.0,
        "exploration.start": 1.0,
        "exploration.end": 0.05,
        "exploration.share": 0.5,
        "replay.capacity": 10_000,
        "ols.episodes": 4000,
        "ols.keep_replay": False,
        "ols.retries": 0,
    },
    "paper/deep-sea-treasure": {"env_args.treasures": "deep-ols"},
    "paper/deep-sea-treasure-image": {"env_args.treasures": "deep-ols"},
    "paper/image": {
        "network.hidden": (),
        "network.convolutions": ((16, 3, 1), (32, 3, 1)),
        "ols.episodes": 6000,
    },
}
