"""Deep OLS Learning: an outer loop that trains a learner for one weighting after another."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, create_model

from anypref.agent.model import Model
from anypref.algorithms.actor_critic import ActorCritic
from anypref.algorithms.algorithm import Algorithm, Facts, Problem
from anypref.algorithms.deep_ols.ensemble import Ensemble
from anypref.algorithms.deep_ols.settings import PRESETS, OlsSettings, Reuse
from anypref.algorithms.learner import Learner, OuterLoop
from anypref.algorithms.off_policy.settings import OffPolicySettings
from anypref.algorithms.q_learning import Anchored, QLearning
from anypref.components.episodes import UNLIMITED, Counts
from anypref.components.networks.network import Network
from anypref.config.resolve import Layer
from anypref.errors import AnyprefError

if TYPE_CHECKING:
    from anypref.algorithms.off_policy.update import TDUpdate

_DISCRETE: Layer = {
    "network.hidden": (64, 64),
    "target.double": True,
    "target.every": 5,
    "replay.priority": 0.8,
}


class Solver(QLearning):
    """The usual learner inside: a vector network, or an actor and critics, for one weighting."""

    trains_for, presets = "one", PRESETS
    takes = ("discrete", "continuous", "log", "teacher")
    replay_budgets = 1.5  # older rows would keep priorities that were set for other weights

    def defaults(self, facts: Facts) -> Layer:
        return ActorCritic().defaults(Facts()) if facts.continuous else _DISCRETE

    def update(self, network: Network, settings: OffPolicySettings) -> "TDUpdate":
        algorithm = ActorCritic() if network.spec.actions.continuous else Anchored()
        return algorithm.update(network, settings)


class DeepOls(Algorithm):
    """`DeepOls(inner, reuse)` runs any algorithm's learner. `reuse` says what each weighting
    takes from the nearest one's policy: nothing, all, or all but the tensors named `output.*`.
    """

    def __init__(self, inner: Algorithm, reuse: Reuse = "partial", name: str = "deep-ols") -> None:
        self.inner, self.reuse, self.name = inner, reuse, name
        self.takes, self.presets, self.needs_jax = inner.takes, inner.presets, inner.needs_jax
        self.summary = (
            "Deep OLS Learning: "
            + {
                "none": "a new network for each corner weight",
                "full": "each corner weight starts from the nearest one's network",
                "partial": "the same as dol-fr, with the last layer drawn again",
            }[reuse]
        )
        ols: Any = (OlsSettings, Field(default_factory=OlsSettings))
        self.settings = create_model(
            "DeepOlsSettings",
            __base__=inner.settings,
            __cls_kwargs__={"use_attribute_docstrings": False},
            ols=ols,
        )

    def defaults(self, facts: Facts) -> Layer:
        return self.inner.defaults(facts)

    def taught_defaults(self, facts: Facts) -> Layer:
        return self.inner.taught_defaults(facts)

    def unused(self, facts: Facts) -> list[str]:
        return self.inner.unused(facts) + ["ols.episodes", "ols.keep_replay"] * bool(facts.logged)

    def check(self, settings: Any) -> None:
        self.inner.check(settings)
        if settings.from_run and not (settings.steps or settings.episodes or settings.minutes):
            raise AnyprefError("Say how much further to train, with --steps.")

    def budget(self, settings: Any, task_steps: int) -> int:
        return UNLIMITED  # it ends when no corner weight is left

    def made(self, model: Model) -> bool:
        # A model doesn't show which variant trained it, so one of them answers for all three.
        return self.reuse == "partial" and self.inner.made(model)

    def learner(self, problem: Problem, settings: Any) -> Learner:
        earlier = problem.earlier
        earlier = earlier.member if isinstance(earlier, Ensemble) else earlier
        stage = replace(problem, budget=_stage(problem, settings), earlier=earlier, earlier_steps=0)
        return self.inner.learner(stage, settings)

    def outer_loop(
        self, learner: Learner, problem: Problem, settings: Any, rng: np.random.Generator
    ) -> OuterLoop:
        from anypref.algorithms.deep_ols.loop import DeepOlsLoop

        objectives, budget = len(problem.spec.objectives), _stage(problem, settings)
        return DeepOlsLoop(learner, objectives, settings.ols, self.reuse, budget, rng)


def _stage(problem: Problem, settings: Any) -> Counts:
    """The budget for one weighting. A whole run's is split between the weightings it may need."""
    ols = settings.ols
    if ols.steps or ols.episodes:
        return Counts(ols.steps or UNLIMITED, ols.episodes or UNLIMITED, UNLIMITED)
    if min(problem.budget) == UNLIMITED:
        return Counts(problem.default_steps // 4, UNLIMITED, UNLIMITED)
    shares = max(1, min(ols.iterations, max(ols.iterations // 3, 2 * len(problem.spec.objectives))))
    return Counts._make(n if n == UNLIMITED else math.ceil(n / shares) for n in problem.budget)


ALGORITHMS = (
    DeepOls(Solver(), "none", "dol"),
    DeepOls(Solver(), "full", "dol-fr"),
    DeepOls(Solver(), "partial", "dol-pr"),
)
