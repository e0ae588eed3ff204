"""Tasks to log, the operators who run them, and each policy's true value.

Each task plays many episodes side by side. `advice` is a competent operator's action.
"""

import runpy
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import warehouse

SLIPS = {"random": 1.0, "competent": 0.2, "narrow": 0.02}  # the share of actions that are random
JITTER = {"competent": 0.1, "narrow": 0.02}  # on a continuous action, as a share of its range


class Task:
    gamma, truncates, continuous, exact = 0.99, False, False, False
    episodes, operator_episodes = 1000, 3000  # behind a true value

    def operator(self, kind, rng):
        """The narrow one follows a plain rule, and slips only to the next action up or down."""

        def act(obs):
            usual = self.rule(obs) if kind == "narrow" else self.advice(obs)
            top = self.actions - 1
            if self.continuous:
                if kind == "random":
                    return rng.uniform(0, top, len(obs))
                return (usual + JITTER[kind] * top * rng.normal(size=len(obs))).clip(0, top)
            other = rng.integers(self.actions, size=len(obs))
            if kind == "narrow":
                other = (usual + rng.choice([-1, 1], len(obs))).clip(0, top)
            return np.where(rng.random(len(obs)) < SLIPS[kind], other, usual).astype(int)

        return act

    def play(self, policy, count, rng):
        """For each step: the episodes that go on, and their observation, action, reward and end."""
        state, going = self.reset(count, rng), np.arange(count)
        for t in range(self.horizon):
            obs = self.observe(t, state).astype(np.float32)
            action = np.ravel(policy(obs))
            state, reward, ended = self.step(t, state, action, rng)
            yield going, obs, action, reward, (ended := ended | (t + 1 == self.horizon))
            going, state = going[~ended], state[~ended]
            if not len(going):
                return

    def value(self, policy, episodes=None):
        """Mean returns and totals [2, M], and their standard errors."""
        episodes = episodes or self.episodes
        sums = np.zeros((episodes, 2, len(self.objectives)))
        steps = self.play(policy, episodes, np.random.default_rng(99))
        for t, (going, _, _, reward, _) in enumerate(steps):
            sums[going] += np.stack([self.gamma**t * reward, reward], axis=1)
        return sums.mean(axis=0), sums.std(axis=0) / np.sqrt(episodes)

    def write_log(self, path, kind, steps, seed):
        rng = np.random.default_rng([seed, 1])
        played = list(self.play(self.operator(kind, rng), round(steps / self.length), rng))
        episode, obs, action, reward, ended = map(np.concatenate, zip(*played, strict=True))
        step = np.repeat(np.arange(len(played)), [len(each[0]) for each in played])
        columns = {"episode": episode, "step": step}
        columns |= {f"obs_{i}": x for i, x in enumerate(obs.astype(self.observed).T)}
        columns |= {"action": action, "truncated" if self.truncates else "terminated": ended}
        columns |= {f"reward_{name}": x for name, x in zip(self.objectives, reward.T, strict=True)}
        order = np.argsort(episode, stable=True)
        connection = duckdb.connect()
        connection.register("log", {name: x[order] for name, x in columns.items()})
        connection.table("log").write_parquet(str(path))
        return path

    observed = np.float32

    def observe(self, t, state):
        return state

    @property
    def length(self):
        return self.horizon


class Coin(Task):
    """No action changes the 80% chance of recovery."""

    objectives, actions, horizon, length, steps = ("recovery", "dose"), 8, 200, 1 / 0.15, 40_000
    observed, episodes, operator_episodes = np.int32, 10_000, 20_000

    def reset(self, count, rng):
        return rng.integers(300, size=(count, 1))

    def step(self, t, state, action, rng):
        ended = rng.random(len(state)) < 0.15
        reward = np.column_stack([ended & (rng.random(len(state)) < 0.8), -1.0 * action])
        return self.reset(len(state), rng), reward, ended

    def advice(self, obs):
        return obs[:, 0].astype(int) % 2

    def rule(self, obs):
        return np.full(len(obs), 3)


class Hvac(Task):
    objectives, actions, horizon, steps, episodes = ("cost", "comfort", "wear"), 9, 12, 40_000, 1
    operator_episodes = 100_000
    spread = np.array([833, 10.86, 0.0095])

    def __init__(self, cases):
        self.module = runpy.run_path(str(Path(cases) / "hvac.py"))
        outcomes = [self.module["transition"](*key) for key in np.ndindex(12, 5, 5, 9)]
        self.after = np.reshape([each[:2] for each in outcomes], (12, 5, 5, 9, 2))
        self.paid = np.reshape([each[2] for each in outcomes], (12, 5, 5, 9, 3))
        self.best, value = np.zeros((12, 5, 5), int), np.zeros((5, 5))
        for t in reversed(range(12)):
            q = self.paid[t] @ (1 / self.spread) + 0.99 * value[*np.moveaxis(self.after[t], -1, 0)]
            self.best[t], value = q.argmax(axis=-1), q.max(axis=-1)

    def reset(self, count, rng):
        return np.tile([0, 2], (count, 1))

    def observe(self, t, state):
        clock = np.full((len(state), 1), t / 12)
        return np.column_stack([clock, state / 4, 0 * clock + self.module["PRICE"][t] / 100])

    def step(self, t, state, action, rng):
        key = (t, *state.T, action)
        return self.after[key], self.paid[key], np.zeros(len(state), bool)

    def advice(self, obs):
        return self.best[*np.rint(obs[:, :3] * [12, 4, 4]).astype(int).T]

    def rule(self, obs):
        return np.where(obs[:, 2] < 0.7, 3, 0)

    def optima(self):
        weights = np.random.default_rng(7).dirichlet(np.ones(3), 40) / self.spread
        return weights, np.array([self.module["optimal_returns"](w) for w in weights])

    def best_within(self, log, weights):
        """The best utilities of policies that only do what some row of the log did."""
        columns = duckdb.read_parquet(str(log)).fetchnumpy()
        state = [columns[f"obs_{i}"] * scale for i, scale in enumerate([12, 4, 4])]
        tried, value = np.zeros((12, 5, 5, 9, 1), bool), np.zeros((5, 5, len(weights)))
        tried[*np.rint(state).astype(int), columns["action"]] = True
        for t in reversed(range(12)):
            q = self.paid[t] @ weights.T + 0.99 * value[*np.moveaxis(self.after[t], -1, 0)]
            value = np.where(tried[t], q, -np.inf).max(axis=2)
        return value[0, 2]


class Home(Task):
    """A state is the battery's charge, the car's need, and the number of the day."""

    objectives, actions, horizon, steps, gamma = ("bill", "wear", "co2", "unmet"), 8, 48, 96_000, 1
    episodes = 400

    def __init__(self, cases):
        self.module = runpy.run_path(str(Path(cases) / "home.py"))

    @cache  # noqa: B019
    def days(self, count, seed):
        home, days = self.module["Home"](), []
        for day in range(count):
            home.reset(seed=None if day else seed)
            plugged = (home.arrive <= np.arange(49)) & (np.arange(49) < home.leave)
            series = [np.append(x, 0) for x in (home.price, home.carbon, home.load)]
            days.append([plugged, *series, np.full(49, home.need)])
        return np.array(days)

    def reset(self, count, rng):
        self.day = self.days(count, int(rng.integers(2**31)))
        return np.column_stack([np.zeros(count), self.day[:, 4, 0]])

    def observe(self, t, state):
        now = self.day[:, :4, t]
        return np.column_stack([np.full(len(now), t), state[:, 0], state[:, 1] * now[:, 0], now])

    def step(self, t, state, action, rng):
        (plugged, price, carbon, load), (stored, need) = self.day[:, :4, t].T, state.T
        battery, car = np.divmod(action, 2)
        car = np.minimum(3.5, need) * car * plugged
        net, need = load + car, need - car
        wanted = 1.5 * (battery == 1) + (-net).clip(0, 1.5) * (battery == 3)
        charge = np.minimum(wanted, (10 - stored) / 0.95)
        discharge = np.minimum(net.clip(0, 1.5), stored * 0.95) * (battery == 2)
        grid = net + charge - discharge
        bill = grid.clip(0) * price + grid.clip(max=0) * 0.04
        unmet = need * (plugged > self.day[:, 0, t + 1])
        state = np.column_stack([(stored + charge * 0.95 - discharge / 0.95).clip(0, 10), need])
        costs = np.column_stack([bill, discharge, grid.clip(0) * carbon, unmet])
        return state, -costs, np.zeros(len(state), bool)

    def advice(self, obs):
        t = obs[:, 0]
        battery = np.where(obs[:, 6] < 0, 3, 2 * (((t >= 9) & (t < 22)) | (t >= 36)))
        return 2 * battery + (t >= 26)

    def rule(self, obs):
        return np.ones(len(obs), int)


class Cluster(Task):
    objectives, actions, horizon, steps = ("money", "delay", "restarts"), 6, 96, 200_000
    episodes = 300

    def __init__(self, cases, continuous=False):
        self.module, self.continuous = runpy.run_path(str(Path(cases) / "cluster.py")), continuous
        self.plant = self.module["Cluster"](continuous)
        self.expert = None

    def reset(self, count, rng):
        return np.tile(self.plant.start, (count, 1))

    def observe(self, t, state):
        return np.column_stack([np.full(len(state), t), state])

    def step(self, t, state, action, rng):
        after, reward = self.plant.dynamics(t, state.T, action, rng.normal(size=len(state)), np)
        return np.column_stack(after), np.column_stack(reward), np.zeros(len(state), bool)

    def advice(self, obs):
        self.expert = self.expert or self.plant.best_policy(self.optima()[0].mean(axis=0))
        return self.expert(obs)

    def rule(self, obs):
        racks = (2.2 - 1.5 * np.cos(2 * np.pi * obs[:, 0] / 96) + obs[:, 1] / 40).clip(0, 5)
        return racks if self.continuous else np.rint(racks).astype(int)

    def optima(self):
        return self.module["reference"](self.module["Cluster"], self.continuous)


class Warehouse(Task):
    objectives, actions = warehouse.Warehouse.objective_names, warehouse.ORDERS**2
    horizon, gamma, truncates, steps = warehouse.DAYS, warehouse.GAMMA, True, 100_000
    observed, episodes = np.int32, 2000

    def __init__(self):
        moves, paid = warehouse.tables()
        utility = paid @ np.array([[1.0], [2.0], [0.1]])
        self.best = warehouse.greedy_policies(moves.reshape(-1, moves.shape[2]), utility)[0]

    def reset(self, count, rng):
        return np.tile(warehouse.START, (count, 1))

    def step(self, t, state, action, rng):
        order = warehouse.PALLET * np.column_stack(np.divmod(action, warehouse.ORDERS))
        held = np.minimum(state[:, 1:] + order, warehouse.SHELF)
        wanted = rng.poisson(warehouse.DEMAND[state[:, 0]])
        sold = np.minimum(held, wanted)
        edges = warehouse.SEASONS.cumsum(axis=1)[state[:, 0], :-1]
        season = (rng.random((len(state), 1)) > edges).sum(axis=1)
        reward = warehouse.rewards(order, sold, wanted - sold, held - sold)
        return np.column_stack([season, held - sold]), reward, np.zeros(len(state), bool)

    def advice(self, obs):
        return self.best[np.ravel_multi_index(obs.astype(int).T, (3, 13, 13))]

    def rule(self, obs):
        sizes = ((7 - obs[:, 1:].astype(int)) // warehouse.PALLET).clip(0, warehouse.ORDERS - 1)
        return sizes @ [warehouse.ORDERS, 1]


def task_named(name, cases):
    """`cases` is the folder that holds hvac.py, home.py and cluster.py."""
    return {
        "coin": Coin,
        "hvac": lambda: Hvac(cases),
        "home": lambda: Home(cases),
        "cluster": lambda: Cluster(cases),
        "cluster-continuous": lambda: Cluster(cases, continuous=True),
        "warehouse": Warehouse,
    }[name]()
