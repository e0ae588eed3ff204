"""Noisy tasks with real-valued states, which `Plant` grades by dynamic programming."""

import numpy as np
from cluster import Plant


class Reservoir(Plant):
    """A week of hours: how much water to let through a turbine, as the river and the price move."""

    objective_names = ("revenue", "flooding", "dry_river")
    horizon, levels, start = 168, 5, (50.0, 0.0)
    grid = (np.linspace(0, 100, 41), np.linspace(-3, 3, 13))

    def dynamics(self, t, state, action, noise, xp):
        level, rain = state
        rain = xp.clip(0.95 * rain + 0.31 * noise, -3, 3)
        level = level + 3 * xp.exp(0.5 * rain)
        release = xp.minimum(2.0 * action, level)
        spill = xp.maximum(level - release - 100, 0)
        level = level - release - spill
        price = 1 + 0.8 * xp.sin(2 * np.pi * (t - 12) / 24)
        revenue = price * release * (0.5 + level / 100)
        flooding = (xp.maximum(level - 60, 0) / 40) ** 2 + spill
        return (level, rain), (revenue, -flooding, -xp.maximum(3 - release - spill, 0))


class Stock(Plant):
    """A year of weeks: how much of a perishable good to order, for a demand with seasons."""

    objective_names = ("profit", "shortage", "waste", "deliveries")
    horizon, levels, start = 52, 7, (20.0, 0.0)
    grid = (np.linspace(0, 120, 41), np.linspace(-3, 3, 13))

    def dynamics(self, t, state, action, noise, xp):
        stock, mood = state
        mood = xp.clip(0.7 * mood + 0.71 * noise, -3, 3)
        demand = (20 + 10 * xp.sin(2 * np.pi * t / 52)) * xp.exp(0.3 * mood)
        stock = xp.minimum(stock + 12.0 * action, 120)
        sold = xp.minimum(stock, demand)
        waste = 0.15 * (stock - sold)
        reward = (
            5 * sold - 36.0 * action,
            sold - demand,
            -waste,
            -xp.minimum(action, 1.0) + 0 * sold,
        )
        return (stock - sold - waste, mood), reward
