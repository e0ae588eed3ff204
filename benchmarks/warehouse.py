"""A noisy task with an exact solution: a warehouse that stocks two goods and shares one lorry.

It has 3 × 13 × 13 = 507 states and 25 actions. `optimal_returns` and `policy_returns` are exact.
"""

from functools import cache

import gymnasium
import numpy as np
from scipy.stats import poisson

SHELF, ORDERS, DAYS = 12, 5, 40  # units of each good, order sizes of each, and an episode's steps
PALLET = 2  # units in each size of order
DEMAND = np.array([[1.0, 3.5], [2.5, 2.0], [4.5, 1.0]])  # the mean of each good, in each season
SEASONS = np.array([[0.8, 0.2, 0.0], [0.1, 0.8, 0.1], [0.0, 0.2, 0.8]])
PRICE, COST, STORAGE = np.array([9.0, 6.0]), np.array([4.0, 3.0]), np.array([0.7, 0.4])
LORRY, LORRY_LOAD = 5.0, 8  # each trip's cost, and the units that it carries
START = (1, 4, 4)
GAMMA = 0.95


def rewards(order, sold, missed, left):
    """Profit, unmet demand and emissions, from units [..., 2]."""
    trips = np.ceil(order.sum(axis=-1) / LORRY_LOAD)
    profit = sold @ PRICE - order @ COST - left @ STORAGE - LORRY * trips
    emissions = 30 * trips + left @ [4.0, 1.0]
    return np.stack(np.broadcast_arrays(profit, -missed.sum(axis=-1), -emissions), axis=-1)


class Warehouse(gymnasium.Env):
    """The observation is the season and the stock of each good. What overflows a shelf is lost."""

    objective_names = ("profit", "service", "emissions")
    observation_space = gymnasium.spaces.MultiDiscrete([len(SEASONS), SHELF + 1, SHELF + 1])
    action_space = gymnasium.spaces.Discrete(ORDERS**2)
    max_episode_steps = DAYS

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.day = START, 0
        return self.state, {}

    def step(self, action):
        season, *stock = self.state
        order = [PALLET * size for size in divmod(int(action), ORDERS)]
        trips = -(-sum(order) // LORRY_LOAD)
        profit, missed, left = -LORRY * trips, 0, []
        for good, (mean, price, cost, storage) in enumerate(_GOODS[season]):
            held, wanted = min(stock[good] + order[good], SHELF), self.np_random.poisson(mean)
            sold = min(held, wanted)
            left.append(held - sold)
            profit += price * sold - cost * order[good] - storage * left[good]
            missed += wanted - sold
        draw = self.np_random.random()
        self.state = (sum(draw > edge for edge in _EDGES[season]), *left)
        self.day += 1
        reward = [profit, -missed, -30 * trips - 4 * left[0] - left[1]]
        return self.state, reward, False, self.day == DAYS, {}


# Plain numbers, with which a step takes a few microseconds.
_GOODS = [np.column_stack([means, PRICE, COST, STORAGE]).tolist() for means in DEMAND]
_EDGES = SEASONS.cumsum(axis=1)[:, :-1].tolist()

STATES = np.indices(Warehouse.observation_space.nvec).reshape(3, -1).T
FIRST = np.ravel_multi_index(START, Warehouse.observation_space.nvec)


@cache
def tables():
    """The chances [S, A, S] and the expected rewards [S, A, M], for the states in `STATES`."""
    order = PALLET * np.transpose(np.divmod(np.arange(ORDERS**2), ORDERS))
    held = np.minimum(STATES[:, None, 1:] + order, SHELF)  # [S, A, 2]
    means, units = DEMAND[STATES[:, 0]][:, None], np.arange(SHELF + 1)
    chances = poisson.pmf(held[..., None] - units, means[..., None])  # of the units that are left
    chances[..., 0] = poisson.sf(held - 1, means)
    left = chances @ units
    seasons = SEASONS[STATES[:, 0]]
    moves = np.einsum("sx,say,saz->saxyz", seasons, chances[:, :, 0], chances[:, :, 1])
    paid = rewards(order, held - left, means - (held - left), left)
    return moves.reshape(*held.shape[:2], -1), paid


def policy_returns(actions, gamma=GAMMA):
    """The returns of the policy that takes `actions` [S]."""
    moves, paid = (table[np.arange(len(STATES)), actions] for table in tables())
    values = np.zeros_like(paid)
    for _ in range(DAYS):
        values = paid + gamma * moves @ values
    return values[FIRST]


def greedy_policies(moves, utility, gamma=GAMMA):
    """The best actions [W, S] with all days ahead, from chances [S·A, S] and utility [S, A, W]."""
    values = np.zeros((len(utility), utility.shape[2]))
    for _ in range(DAYS):
        q = utility + gamma * (moves @ values).reshape(utility.shape)
        values = q.max(axis=1)
    return q.argmax(axis=1).T


def optimal_returns(weights, gamma=GAMMA):
    """For weights [M] or [W, M]. The day isn't observed, so the policy doesn't use it."""
    moves, paid = tables()
    utility = paid @ np.atleast_2d(weights).T
    best = greedy_policies(moves.reshape(-1, len(STATES)), utility, gamma)
    return np.reshape([policy_returns(actions, gamma) for actions in best], np.shape(weights))
