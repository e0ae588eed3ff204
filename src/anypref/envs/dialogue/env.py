"""Restaurant dialogue (Yang, 2018, chapter 5): a simulated user, a noisy channel and the system."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from anypref.envs.catalog import DIALOGUE
from anypref.envs.dialogue import policies
from anypref.envs.dialogue.acts import Replies, Says, SystemAct, UserAct
from anypref.envs.dialogue.arrays import below, either
from anypref.envs.dialogue.channels import CHANNELS
from anypref.envs.dialogue.columns import Columns, choose_columns
from anypref.envs.dialogue.domain import UNSAID
from anypref.envs.dialogue.generated import generated_domain
from anypref.envs.dialogue.goals import possible_goals
from anypref.envs.dialogue.habits import dice_size, roll
from anypref.envs.dialogue.manners import clarity, coherence
from anypref.envs.dialogue.reactions import react
from anypref.envs.dialogue.summary import block_sizes, describe
from anypref.envs.dialogue.system import System
from anypref.envs.dialogue.table import Database, read_table
from anypref.envs.dialogue.tracker import Belief
from anypref.envs.dialogue.user import User, new_user, succeeded, user_size
from anypref.envs.protocol import Observation, Step
from anypref.errors import AnyprefError, unknown
from anypref.spaces import Array

SUCCESS = 20
OBJECTIVES = (*DIALOGUE, "coherence", "clarity")
MAX_TURNS = 1000


class Dialogue(NamedTuple):
    """The state just after the user has spoken."""

    user: User
    said: UserAct  # before any error
    belief: Belief
    turns: Array
    stated: Array = None  # bool [S]: the slots that the user has given. Only coherence needs it


class RestaurantDialogue:
    """A step is the system's reply and the user's next act. The docs list the options."""

    default_steps = 30_000

    def __init__(
        self,
        error_rate: float = 0.15,
        turns: int = 25,
        channel: str = "single",
        hang_up: bool = False,
        database: Database | None = None,
        search_columns: Columns | None = None,
        request_columns: Columns | None = None,
        name_column: str | None = None,
        objectives: Sequence[str] | str = DIALOGUE,
    ) -> None:
        self.objective_names = names = _read_objectives(objectives)
        _check_options(error_rate, turns, channel, hang_up)
        columns = search_columns, request_columns, name_column
        self.saved_args: dict[str, Any] = {}
        if database is not None:
            self.domain = domain = choose_columns(read_table(database), *columns)
            self.saved_args = {
                "database": [dict(zip(domain.items, row, strict=True)) for row in domain.venues],
                "search_columns": list(domain.slots),
                "request_columns": list(domain.items[domain.name_item + 1 :]),
                "name_column": domain.items[domain.name_item],
            }
        elif columns != (None, None, None):
            raise AnyprefError("Columns can be named only for your own table. Give database=FILE.")
        else:
            self.domain = domain = generated_domain()
        self.system = System(domain, bool(hang_up), grounded=not {*names} <= {*DIALOGUE})
        self.channel = CHANNELS[channel](domain, error_rate)
        self.goals = possible_goals(domain)
        self.max_episode_steps = turns
        slots = len(domain.slots)
        bounds = dict(zip(OBJECTIVES, [(-1, -1), (0, SUCCESS), (-2, 0), (0, slots)], strict=True))
        self.reward_bounds = np.array([bounds[name] for name in names], np.float32).T
        self.reference = tuple((turns * self.reward_bounds[0] - 1).tolist())
        size = sum(block_sizes(domain)) + 3 * slots * self.system.grounded
        self.observation_space = gymnasium.spaces.Box(0, 1, (size,))
        self.action_space: gymnasium.Space = gymnasium.spaces.Discrete(
            len(self.system.action_names)
        )
        self.action_names = self.system.action_names
        self._turn_size = dice_size(len(domain.slots), len(domain.items)) + self.channel.size

    def reset(self, key: Array) -> tuple[Dialogue, Observation]:
        size = user_size(self.domain)
        draws = jax.random.uniform(key, (1 + size + self._turn_size,))
        patience = jnp.array(self.channel.patience)[below(len(self.channel.patience), draws[0])]
        user = new_user(self.domain, self.goals, draws[1 : 1 + size], patience)
        belief = self.system.start()
        user, said, belief = self._listen(user, belief, np.False_, draws[1 + size :])
        stated = said.values[:-1] != UNSAID if self.system.grounded else None
        return Dialogue(user, said, belief, jnp.int32(0), stated), self.system.observe(belief)

    def step(self, state: Dialogue, action: Array, key: Array) -> tuple[Dialogue, Step]:
        draws = jax.random.uniform(key, (1 + self._turn_size,))
        belief, act = self.system.speak(state.belief, action, draws[0])
        turns = state.turns + 1
        # Running out of turns terminates: success is paid then, so no value may follow it.
        parted = (state.said.kind == Says.GOODBYE) | (act.kind == Replies.GOODBYE)
        over = parted | (turns >= self.max_episode_steps)
        paid = {"brevity": -1.0, "success": SUCCESS * (over & succeeded(self.domain, state.user))}
        reply = self._listen(state.user, belief, _same(act, state.belief.last), draws[1:])
        user, said, belief = either(over, (state.user, state.said, belief), reply)
        stated = None
        if (grounding := state.belief.grounding) is not None:
            paid["coherence"] = coherence(state.stated, state.said, act)
            paid["clarity"] = clarity(grounding, self.system.believed(state.belief), act)
            # After a change of mind, asking again is no fault.
            stated = (state.stated & (user.goal == state.user.goal)) | (said.values[:-1] != UNSAID)
        reward = jnp.array([paid[name] for name in self.objective_names], jnp.float32)
        step = Step(self.system.observe(belief), reward, over)
        return Dialogue(user, said, belief, turns, stated), step

    def teacher(self, observation: Array, mask: Array) -> Array:
        """The hand-crafted policy's action or, where that is masked, the simple policy's."""
        mask = jnp.asarray(mask, bool)
        action = policies.hand_crafted(self.system, observation, mask)
        return jnp.where(mask[action], action, policies.simple(self.system, observation, mask))

    def describe(self, observation: Array) -> str:
        return describe(self.domain, np.asarray(observation))

    def _listen(
        self, user: User, belief: Belief, repeated: Array, draws: Array
    ) -> tuple[User, UserAct, Belief]:
        dice = roll(user.habits, draws[self.channel.size :], len(self.domain.slots))
        user, said = react(self.domain, user, belief.last, repeated, dice)
        heard = self.channel.transmit(said, draws[: self.channel.size])
        return user, said, self.system.hear(belief, heard)


def _same(one: SystemAct, other: SystemAct) -> Array:
    """Whether the user hears the same words. An offer and an answer can sound alike."""
    alike = jax.tree.map(jnp.array_equal, one, other)
    return jnp.array(alike._replace(kind=alike.kind | (one.venue >= 0))).all()


def _read_objectives(given: Any) -> tuple[str, ...]:
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not isinstance(names, Sequence) or not names or len({*map(str, names)}) < len(names):
        raise AnyprefError(f"objectives is {given!r}. List some of {', '.join(OBJECTIVES)}, once.")
    for name in names:
        if name not in OBJECTIVES:
            raise unknown("objective", str(name), OBJECTIVES)
    return tuple(names)


def _check_options(error_rate: Any, turns: Any, channel: Any, hang_up: Any) -> None:
    number = isinstance(error_rate, int | float | np.number) and not isinstance(error_rate, bool)
    if not (number and 0 <= error_rate <= 1):
        raise AnyprefError(f"error_rate is {error_rate!r}. Give a share from 0 to 1, such as 0.15.")
    if not isinstance(turns, int | np.integer) or not 2 <= turns <= MAX_TURNS:
        raise AnyprefError(f"turns is {turns!r}. Give a whole number from 2 to {MAX_TURNS:,}.")
    if not isinstance(channel, str) or channel not in CHANNELS:
        raise unknown("channel", channel, CHANNELS)
    if hang_up not in (True, False):
        raise AnyprefError(f"hang_up is {hang_up!r}. Give true or false.")
