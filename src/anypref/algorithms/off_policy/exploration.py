"""How training strays from the greedy policy, under weights that are drawn once an episode."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import optax

from anypref.algorithms.off_policy.update import TDUpdate
from anypref.components.novelty import Novelty
from anypref.components.policy_type import Tensors
from anypref.components.sampling import normal, training_weights, uniform
from anypref.spaces import Array
from anypref.spec import Observation, Transition

DETOUR = 6  # about the median steps of one. The chance of n or more falls as 1 / n
WEIGHT_STEPS = (100, 1000)  # the limits on how long an episode keeps one draw of weights


class Explorer(NamedTuple):
    """Each copy's exploration state, [N, ...]."""

    weights: Array
    persistent: Array  # whether this episode repeats its random draws
    curious: Array  # whether it follows the novelty table instead of the network
    action: Array
    repeats: Array  # how many more times the draw is due
    age: Array  # steps since the weights were drawn
    offset: Any = None  # the draw that is added to a continuous action


class Chances(NamedTuple):
    """One step's random numbers for each copy."""

    explore: Array  # uniform: the action is random if this is below ε
    repeats: Array  # how many more times a random action is due
    actions: Array  # uniform, one for each discrete action or each continuous component


class Exploration(ABC):
    """`table` is whatever it remembers of the whole run."""

    def __init__(self, td: TDUpdate) -> None:
        self.td, self.spec = td, td.network.spec
        self.settings = settings = td.settings.exploration
        self.epsilon = optax.linear_schedule(settings.start, settings.end, settings.share)
        steps = (settings.horizons or np.inf) / max(1 - td.settings.gamma, 1e-9)
        self.weight_steps = round(np.clip(steps, *WEIGHT_STEPS))

    @abstractmethod
    def _stray(
        self,
        greedy: Array,
        tensors: Tensors,
        table: Any,
        explorer: Explorer,
        observation: Observation,
        epsilon: Array,
        chances: Chances,
    ) -> Explorer: ...

    def new_explorer(self, copies: int) -> Explorer:
        weights = np.zeros((copies, len(self.spec.objectives)), np.float32)
        flags, counters = ([np.zeros(copies, kind) for _ in range(2)] for kind in (bool, np.int32))
        return Explorer(weights, flags[0], flags[1], self.spec.actions.blank(copies), *counters)

    def named(self, explorer: Explorer) -> Tensors:
        return {name: part for name, part in explorer._asdict().items() if part is not None}

    def new_table(self) -> Any:
        return ()

    def named_table(self, table: Any) -> Tensors:
        return {}

    def remember(self, table: Any, tensors: Tensors, rows: Transition, new: bool) -> Any:
        """Take in rows that were just played, or that replay gave again."""
        return table

    def choose(
        self,
        tensors: Tensors,
        table: Any,
        explorer: Explorer,
        observation: Observation,
        first: Array,
        epsilon: Array,
        key: Array,
    ) -> Explorer:
        """Each copy's state with its next action."""
        actions, size = self.spec.actions, len(self.spec.objectives) + 1
        draws = uniform(key, len(first), 4 + size + (len(actions.low) or actions.size))
        persistent, curious, explore, duration = (draws[:, column] for column in range(4))
        weights = training_weights(draws[:, 4 : 4 + size], self.settings.corners)
        redraw = first | (explorer.age >= self.weight_steps)
        explorer = explorer._replace(
            weights=jnp.where(redraw[:, None], weights, explorer.weights),
            persistent=jnp.where(redraw, persistent < 0.5, explorer.persistent),
            curious=jnp.where(
                redraw, curious < self.settings.curiosity * epsilon, explorer.curious
            ),
            repeats=jnp.where(first, 0, explorer.repeats),
            age=jnp.where(redraw, 1, explorer.age + 1),
        )
        if share := self.settings.detours:
            # A curious episode that isn't persistent is on a detour, which may end at any step.
            starts, ends = curious > 1 - share, persistent * (explorer.age + DETOUR) < 1
            going = explorer.curious & (explorer.persistent | ~ends)
            lasting = (explorer.persistent | explorer.curious) & ~starts
            explorer = explorer._replace(
                curious=jnp.where(redraw, explorer.curious | starts, going),
                persistent=jnp.where(redraw, lasting, explorer.persistent),
            )
        # The chance of n steps or more is 1 / n (Dabney et al., 2021).
        repeats = jnp.minimum(1 / duration, self.settings.repeat).astype(jnp.int32) - 1
        chances = Chances(explore, repeats, draws[:, 4 + size :])
        greedy = self.td.greedy(tensors, observation, explorer.weights)
        return self._stray(greedy, tensors, table, explorer, observation, epsilon, chances)


class EpsilonGreedy(Exploration):
    """With chance ε, a random legal action. Some episodes follow the novelty table throughout."""

    def __init__(self, td: TDUpdate) -> None:
        super().__init__(td)
        own = self.spec.base.observations.size  # new totals at a known place are no discovery
        self.novelty = Novelty(td.network.encoder, self.spec.actions.size, own)

    def new_table(self) -> Any:
        return self.novelty.init()

    def named_table(self, table: Any) -> Tensors:
        return {"tries": table.tries, "worth": table.worth}

    def remember(self, table: Any, tensors: Tensors, rows: Transition, new: bool) -> Any:
        return (self.novelty.count if new else self.novelty.refresh)(table, tensors, rows)

    def _stray(
        self,
        greedy: Array,
        tensors: Tensors,
        table: Any,
        explorer: Explorer,
        observation: Observation,
        epsilon: Array,
        chances: Chances,
    ) -> Explorer:
        curious = explorer.curious
        # The noise breaks ties, so where all is new a curious episode acts at random.
        appeal = self.novelty.worth(table, tensors, observation) * (1 + 0.02 * chances.actions)
        appeal = jnp.where(curious[:, None], appeal, chances.actions)
        still_legal = observation.mask[jnp.arange(len(greedy)), explorer.action]
        repeating = (explorer.repeats > 0) & still_legal
        exploring = curious | (chances.explore < epsilon)
        action = jnp.where(
            exploring, jnp.where(observation.mask, appeal, -1).argmax(axis=1), greedy
        )
        repeats = chances.repeats * (exploring & explorer.persistent & ~curious)
        return explorer._replace(
            action=jnp.where(repeating, explorer.action, action).astype(jnp.int32),
            repeats=jnp.where(repeating, explorer.repeats - 1, repeats),
        )


class GaussianNoise(Exploration):
    """Continuous actions get normal noise whose deviation is ε times half their range."""

    def new_explorer(self, copies: int) -> Explorer:
        return super().new_explorer(copies)._replace(offset=self.spec.actions.blank(copies))

    def _stray(
        self,
        greedy: Array,
        tensors: Tensors,
        table: Any,
        explorer: Explorer,
        observation: Observation,
        epsilon: Array,
        chances: Chances,
    ) -> Explorer:
        repeating = explorer.repeats > 0
        offset = jnp.where(repeating[:, None], explorer.offset, normal(chances.actions))
        repeats = jnp.where(repeating, explorer.repeats - 1, chances.repeats * explorer.persistent)
        action = jnp.clip(greedy + epsilon * offset, -1, 1)
        return explorer._replace(action=action, repeats=repeats, offset=offset)
