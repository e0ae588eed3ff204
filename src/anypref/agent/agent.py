"""The agent that users hold: act and predict under any weights."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias, get_args

import numpy as np

from anypref.agent.actors import Actor, Actors, plain_numbers
from anypref.agent.choice import Choice
from anypref.agent.choosing import UNPLAYED, choose_from_table, make_choice
from anypref.agent.model import Model, Policy
from anypref.agent.questions import Ask, interview
from anypref.agent.request import read_request
from anypref.agent.selection import Policies, Rule, Selection
from anypref.derived import Definitions
from anypref.errors import AnyprefError, unknown
from anypref.front.goal import Bounds
from anypref.front.inference import fit_weights, read_returns
from anypref.front.intervals import Estimate
from anypref.front.scaling import ranges
from anypref.front.table import Front
from anypref.front.weights import Weights, read_weights, rescale, unscale

Wish: TypeAlias = Weights | Policy | Choice

MAX_EPISODES = 1_000_000  # that confirm one policy


class Agent:
    """Policies for all weights. Observations, actions, weights and returns are the user's own.

    Methods take one observation or a batch, and one weighting or one for each observation.
    """

    def __init__(
        self,
        model: Model,
        measured: Selection,
        gamma: float,
        selection: Rule | None = None,
        path: Path | None = None,
    ) -> None:
        if selection is not None and selection not in get_args(Rule):
            raise unknown("selection", selection, get_args(Rule))
        self.model = model
        self.measured = measured
        self.gamma = gamma
        self.selection: Rule = selection or measured.default
        self.path = path
        self.spec = model.spec
        self.objectives = self.spec.objectives
        self._decode = self.spec.actions.decoder()
        self._actors = Actors(model)
        # `anypref.load` supplies it, because an agent knows nothing of environments.
        self.choose_by_playing: Callable[..., Choice] | None = None

    def __repr__(self) -> str:
        return (
            f"Agent(objectives={self.objectives}, policies={len(self.measured.front)}, "
            f"selection={self.selection!r})"
        )

    @property
    def front(self) -> Front:
        """The non-dominated policies' discounted returns and totals, a column per objective."""
        table = self.measured.front.at_gamma(self.gamma)
        weights = unscale(self.model.weights_of(table.condition), self.model.scales)
        costs = self.spec.costs
        front = self._front(table, weights, table.estimate).as_costs(costs)
        if self.measured.behaviour is None:
            return front
        logged = self.measured.behaviour.at_gamma(self.gamma)
        return replace(
            front,
            behaviour=self._front(logged, np.nan * weights[:1], logged.estimate).as_costs(costs),
            gains=self._front(table, weights, partial(table.gains, logged)).as_costs(costs),
        )

    def _front(
        self, table: Policies, weights: np.ndarray, estimate: Callable[[bool], Estimate]
    ) -> Front:
        """`estimate` gives the table's discounted returns, or else its totals."""
        label, returns = self.measured.label, estimate(True)
        means, stderr = returns.mean.copy(), returns.stderr.copy()
        front = Front(
            self.objectives, label, self.gamma, means, stderr, weights, units=self.spec.units
        )
        if label != "predicted":
            front = replace(front, intervals=np.stack(returns.interval(), axis=-1))
        if table.totals is None or not table.played_out.any():
            return front
        known, totals = np.where(table.played_out, 1, np.nan)[:, None], estimate(False)
        spans = np.stack(totals.interval(), axis=-1) * known[..., None]
        front = replace(front, totals=totals.mean * known)
        return front if label == "predicted" else replace(front, totals_intervals=spans)

    def act(
        self, obs: Any, weights: Wish, mask: Any = None, *, totals: Any = None, step: Any = None
    ) -> Any:
        """The action for `obs`, never one that `mask` forbids.

        A policy for a derived objective also needs `totals`, the plain sums of the environment's
        rewards so far, in order or by name, and `step`, counted from 0. Others ignore them.
        """
        policy, actor = self._actors.serving(weights, self.selection, self.select)
        actions, batched = self._apply(actor, policy, obs, mask, totals, step)
        chosen = self._decode(actions)
        return chosen if batched else self.spec.actions.single(chosen)

    def predict(
        self, obs: Any, weights: Wish, mask: Any = None, *, totals: Any = None, step: Any = None
    ) -> np.ndarray:
        """The network's estimate of each objective's discounted return from `obs` on: [M]."""
        if self.model.policy_type.predicts != "returns":
            raise AnyprefError(
                "This agent learned utilities, not a return for each objective. Use `utility`, "
                "read measured returns from `front`, or train `anchored` or `envelope`."
            )
        if (policy := self.select(weights)).model is not None:
            raise AnyprefError(
                "This choice carries a policy that was trained for its goal, and predicts none of "
                "the agent's objectives. `choice.returns` holds what it was measured to earn."
            )
        values, batched = self._apply(self.model.values, policy, obs, mask, totals, step)
        returns = values.astype(float) * self.model.scales * self.spec.signs
        return returns if batched else returns[0]

    def utility(
        self, obs: Any, weights: Weights, mask: Any = None, *, totals: Any = None, step: Any = None
    ) -> Any:
        """The estimate of normalised weights · returns from `obs` on, with costs negated."""
        public = read_weights(weights, self.objectives)
        if self.model.policy_type.predicts == "returns":
            returns = self.predict(obs, public, mask, totals=totals, step=step)
            return (returns * self.spec.signs * public).sum(axis=-1)
        own = self.model.weights_of(self.model.anchors[0])
        scaled = rescale(public, self.model.scales)
        if self.model.policy_type.predicts != "utility" and not np.allclose(scaled, own, atol=1e-4):
            trained = unscale(own, self.model.scales).round(4).tolist()
            raise AnyprefError(f"This agent knows the utility of its own weights alone: {trained}.")
        policy = Policy(self.model.condition(scaled))
        values, batched = self._apply(self.model.values, policy, obs, mask, totals, step)
        utility = values[:, 0] * (public @ self.model.scales)
        return utility if batched else utility[0]

    def from_importance(self, importance: Weights) -> np.ndarray:
        """The weights that treat each objective's range on the front as one unit."""
        spread = ranges(self.measured.front.returns)
        return unscale(read_weights(importance, self.objectives), spread)

    def choose(
        self,
        maximise: str | None = None,
        *,
        minimise: str | None = None,
        at_least: Bounds | None = None,
        at_most: Bounds | None = None,
        derive: Definitions | None = None,
        mix: bool = False,
        discounted: bool = False,
        train: bool = False,
        steps: int | None = None,
        minutes: float | None = None,
        progress: bool = False,
        env: Any = None,
        env_args: Mapping[str, Any] | None = None,
        confirm: bool = True,
        episodes: int | None = None,
        seed: int = 0,
    ) -> Choice:
        """The policy with the most of one objective whose expected totals meet the bounds.

        Args:
            maximise: An objective, `cvar(NAME, SHARE)`, or an expression of expected totals.
            minimise: The same for a cost.
            at_least: Lower bounds on an episode's plain sums, by name or by `cvar(NAME, SHARE)`.
            at_most: Upper bounds.
            derive: More objectives by name, each an expression of one episode's totals or a
                function of a dict of them.
            mix: Allow a draw between policies at the start of each episode.
            discounted: Bound, maximise and report discounted returns in place of totals.
            train: Train a policy towards the goal, which the choice then carries.
            steps: The budget of that training.
            minutes: Its budget in time.
            progress: Show its progress on stderr.
            env: The environment to search and confirm in. By default the run's own, if it opens.
            env_args: Keyword arguments for it, over those that the run recorded.
            confirm: False picks from the front alone, and opens no environment.
            episodes: How many confirm a policy. By default, as many as the step budget allows.
            seed: The seed for training, the search and the episodes.
        """
        wishes = maximise, minimise, at_least, at_most, derive, mix, discounted
        request, table = read_request(self.spec, *wishes), self.measured.policies
        request.goal.check_signs(table.estimate(discounted or table.totals is None).mean)
        _check_seed(seed)
        whole = isinstance(episodes, int | np.integer)
        if episodes is not None and not (whole and 2 <= episodes <= MAX_EPISODES):
            raise AnyprefError(f"Confirm on 2 to {MAX_EPISODES:,} episodes, not {episodes!r}.")
        budget = {k: x for k, x in {"steps": steps, "minutes": minutes}.items() if x is not None}
        if budget and not train:
            raise AnyprefError(f"--{next(iter(budget))} is a budget for training. Add --train.")
        if confirm and self.choose_by_playing:
            training = (budget, progress) if train else None
            return self.choose_by_playing(self, request, env, env_args, episodes, seed, training)
        if env is not None or train:
            what = "Training" if train else "An environment"
            raise AnyprefError(f"{what} needs confirmation on, and `anypref.load`'s agent.")
        return choose_from_table(self, request, UNPLAYED)

    def elicit(self, ask: Ask, questions: int = 15, seed: int = 0) -> Choice:
        """Choose by "this or that" between outcomes on the front.

        Args:
            ask: Called with two dicts of returns. It returns the better one, or "first",
                "second", "equal" or "quit".
            questions: The most to ask. It stops sooner once the choice is settled.
            seed: The seed for the questions.
        """
        _check_seed(seed)
        weights, answers, settled = interview(
            self.front, ask, questions, np.random.default_rng(seed)
        )
        table = self.measured.front
        basis, best = {"questions": answers, "settled": settled}, table[table.best(weights[None])]
        # Weights apply to discounted returns, so those are what the questions showed.
        return make_choice(self, best, np.ones(1), basis, True, UNPLAYED, weights)

    def infer_weights(self, returns: Any, scores: Any) -> dict[str, float]:
        """As `anypref.infer_weights`. The front's ranges settle what the episodes leave open."""
        table = read_returns(returns, self.objectives)[1]
        weights = fit_weights(table * self.spec.signs, scores, ranges(self.measured.front.returns))
        return dict(zip(self.objectives, weights.tolist(), strict=True))

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the network. Moving the run or measuring it again leaves it as it is."""
        digest = hashlib.sha256()
        for name, tensor in sorted(self.model.tensors.items()):
            digest.update(name.encode() + np.asarray(tensor).tobytes())
        return digest.hexdigest()[:16]

    def require_own(self, choice: Choice) -> None:
        if choice.agent != self.fingerprint:
            raise AnyprefError(
                f"The choice was made for another agent ({choice.agent}, and this one is "
                f"{self.fingerprint}). Choose again with this one."
            )

    def select(self, weights: Wish) -> Policy:
        """The policy that serves each weighting, with conditions [..., C]."""
        if isinstance(weights, Policy):
            return weights
        if isinstance(weights, Choice):
            self.require_own(weights)
            return weights.policy
        public = self._read_weights(weights)
        if self.selection == "direct":
            scaled = rescale(public, self.model.scales)
            return Policy(self.model.condition(scaled, self.measured.direct_rule))
        table = self.measured.policies
        return Policy(table.condition[table.best(public)])

    def _read_weights(self, weights: Weights) -> np.ndarray:
        """As `read_weights`. For a few good numbers, plain Python takes a quarter of its time."""
        numbers = plain_numbers(weights) or ()
        fits = len(numbers) == len(self.objectives) and min(numbers) >= 0
        if fits and 0 < (total := sum(numbers)) < math.inf:
            return np.array([number / total for number in numbers])
        return read_weights(weights, self.objectives)

    def _apply(self, function: Actor, policy: Policy, *inputs: Any) -> tuple[np.ndarray, bool]:
        """`function` for each pair of observation and weights: [B, ...]."""
        model, condition = policy.model or self.model, policy.condition
        observation, batched = model.spec.observe(*inputs)
        if not batched and condition.ndim == len(observation.mask) == 1:
            return function(observation, condition[None, None])[0], False
        rows, count = len(observation.vector), len(condition) if condition.ndim == 2 else 1
        if len(observation.mask) not in (1, rows) or (count not in (1, rows) and rows != 1):
            raise AnyprefError(
                f"Got {rows} observations, {count} weightings and {len(observation.mask)} masks. "
                "Give one of each, or one for each observation."
            )
        # One observation serves many weightings in a single pass.
        grid = condition.reshape((1, count, -1) if rows == 1 else (count, 1, -1))
        result = function(observation, grid)
        result = result.reshape(result.shape[0] * result.shape[1], *result.shape[2:])
        return result, batched or condition.ndim == 2


def _check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise AnyprefError(f"The seed must be a whole number that is not negative, not {seed!r}.")
