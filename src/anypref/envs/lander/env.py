"""The lander's actions, observations, rewards and endings."""

import math
from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from anypref.envs.catalog import LANDER
from anypref.envs.lander.physics import Craft, advance, airborne
from anypref.envs.lander.potential import landing_chances
from anypref.envs.lander.terrain import PAD_REACH, PAD_X, PADS, random_terrain
from anypref.envs.protocol import Observation, Step
from anypref.errors import AnyprefError
from anypref.spaces import Array

OUTCOMES = (*PADS, "ground", "crashed", "flying")
GROUND, CRASHED, FLYING = range(len(PADS), len(OUTCOMES))

START, START_SPEED = (15.0, 20.0, 0.0), 4.0
TIME_LIMIT, MAX_FRAME_SKIP = 2000, 50  # in physics steps
REST_SPEED, REST_STEPS = 0.01, 4

POWERS = np.array([(0, 0), (0, -1), (1, 0), (0, 1)], np.float32)  # idle, left, main, right
FUEL_COSTS = np.array([0.3, 0.03])  # of a physics step at full power: main, side
TOUCHDOWN_COST = 40.0  # for each unit of speed
BREAKING_SPEED = 2.5  # a faster touchdown is a crash, so none costs more than resting pays
CRASH = -100.0
# What each outcome pays. Height rises faster than the pads do, or discounting would hide it.
PRIZES = np.array(
    [(0, 100, 100), (0, 100, 25), (0, 100, 50), (0, 100, 0), (CRASH,) * 3, (0, 0, 0)], np.float32
)

# The first six observations are (x, y, vx, vy, angle, spin), shifted and scaled.
ORIGIN = np.array([15, 5.6, 0, 0, 0, 0])
SCALE = np.array([1 / 15, 1 / 15, 0.3, 0.2, 1, 0.4])


class State(NamedTuple):
    craft: Craft
    terrain: Array  # the ground's height at each of TERRAIN_X
    power: Array  # [2]: the main engine, and the side engines' push to the right
    still: Array  # physics steps spent motionless on both feet
    age: Array  # decisions so far
    outcome: Array  # an index into OUTCOMES


class LunarLander:
    """An action is held for `frame_skip` physics steps of 0.02 s."""

    objective_names = LANDER
    default_steps = 500_000
    reference = (CRASH,) * 3

    def __init__(self, continuous: bool = False, frame_skip: int = 4) -> None:
        if not isinstance(continuous, bool | np.bool_):
            raise AnyprefError(f"continuous is {continuous!r}. Give true or false.")
        whole = isinstance(frame_skip, int | np.integer) and not isinstance(frame_skip, bool)
        if not whole or not 1 <= frame_skip <= MAX_FRAME_SKIP:
            raise AnyprefError(
                f"frame_skip is {frame_skip!r}. Give a whole number from 1 to {MAX_FRAME_SKIP}."
            )
        self.continuous, self.frame_skip = continuous, frame_skip
        self.max_episode_steps = math.ceil(TIME_LIMIT / frame_skip)
        spaces = gymnasium.spaces
        self.action_space = spaces.Box(-1, 1, (2,)) if continuous else spaces.Discrete(len(POWERS))
        low, high = np.array([(-np.inf, np.inf)] * 6 + [(0, 1)] * 2, np.float32).T
        self.observation_space = spaces.Box(low, high)

    def reset(self, key: Array) -> tuple[State, Observation]:
        terrain_key, push_key = jax.random.split(key)
        push = jax.random.uniform(push_key, (2,), minval=-START_SPEED, maxval=START_SPEED)
        craft, zero = airborne(jnp.array(START), jnp.append(push, 0)), jnp.int32(0)
        terrain = random_terrain(terrain_key)
        return State(craft, terrain, jnp.zeros(2), zero, zero, jnp.int32(FLYING)), observe(craft)

    def step(self, state: State, action: Array, key: Array) -> tuple[State, Step]:
        state = state._replace(power=self._power(action), age=state.age + 1)
        noise = jax.random.uniform(key, (self.frame_skip, 3), minval=-1)
        state, costs = jax.lax.scan(_tick, state, noise)
        costs = jnp.where(state.outcome == CRASHED, 0, costs.sum(axis=0))
        reward = jnp.asarray(PRIZES)[state.outcome] - costs
        ended = state.outcome != FLYING
        late = ~ended & (state.age >= self.max_episode_steps)
        return state, Step(observe(state.craft), reward, ended, late)

    def potential(self, obs: Array) -> Array:
        """A guess at each objective's value, for reward shaping. No reward includes it."""
        chances = landing_chances(obs[:6] / SCALE + ORIGIN, obs[6:])
        # The centre pad is the cheapest and the left one the highest. Any will do for speed.
        chance = jnp.stack([chances[1], chances.max(), chances[0]])
        return chance * PRIZES[0] + (1 - chance) * CRASH

    def draw(self, state: State) -> np.ndarray:
        from anypref.envs.lander.drawing import draw

        craft = state.craft
        return draw(state.terrain, craft.pose, state.power, bool(state.outcome == CRASHED))

    def _power(self, action: Array) -> Array:
        if not self.continuous:
            return jnp.asarray(POWERS)[action]
        main, side = jnp.clip(jnp.asarray(action, jnp.float32), -1, 1)
        return jnp.stack(
            [jnp.where(main > 0, (1 + main) / 2, 0), jnp.where(abs(side) > 0.5, side, 0)]
        )


def observe(craft: Craft) -> Observation:
    (x, y, angle), (vx, vy, spin) = craft.pose, craft.velocity
    angle -= 2 * np.pi * jnp.round(angle / (2 * np.pi))
    motion = (jnp.stack([x, y, vx, vy, angle, spin]) - ORIGIN) * SCALE
    return Observation(jnp.concatenate([motion, craft.contacts]))


def _tick(state: State, noise: Array) -> tuple[State, Array]:
    """One physics step and its cost in each objective. An episode that has ended stands still."""
    craft, crashed = advance(state.craft, state.terrain, state.power, noise)
    touchdown = craft.contacts.any() & ~state.craft.contacts.any()
    impact = touchdown * jnp.linalg.norm(state.craft.velocity[:2])
    crashed |= impact > BREAKING_SPEED
    motionless = craft.contacts.all() & (abs(craft.velocity) < REST_SPEED).all()
    still = jnp.where(motionless, state.still + 1, 0)
    over = abs(craft.pose[0] - PAD_X) <= PAD_REACH
    place = jnp.where(over, np.arange(len(PADS)), GROUND).min()
    outcome = jnp.where(crashed, CRASHED, jnp.where(still >= REST_STEPS, place, FLYING))

    # The impact is charged now and not at rest, when the observation would no longer show it.
    costs = jnp.stack([(FUEL_COSTS * abs(state.power)).sum(), TOUCHDOWN_COST * impact, 0])

    live = state.outcome == FLYING
    craft, still, outcome = jax.tree.map(
        lambda new, old: jnp.where(live, new, old),
        (craft, still, outcome),
        (state.craft, state.still, state.outcome),
    )
    return state._replace(craft=craft, still=still, outcome=outcome), live * costs
