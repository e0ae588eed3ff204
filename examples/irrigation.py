"""A field over a twenty-day season: how much to water, with a limited tank and uncertain rain.

anypref learn examples/irrigation.py:Irrigation --steps 20000 --out runs/field
"""

import gymnasium as gym
import numpy as np

DAYS = 20
LITRES = (0, 400, 1200)  # for each action: nothing, drip, flood
TANK = 10_000


class Irrigation(gym.Env):
    # Every objective is maximised, so costs are negative. Their units can differ freely.
    objective_names = ("harvest", "water", "runoff")
    observation_space = gym.spaces.Dict(
        {
            "day": gym.spaces.Discrete(DAYS + 1),
            "moisture": gym.spaces.Box(0, 1, (1,)),
            "tank": gym.spaces.Box(0, TANK, (1,)),
        }
    )
    action_space = gym.spaces.Discrete(len(LITRES))

    def __init__(self, rain_chance=0.15):
        self.rain_chance = rain_chance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.moisture, self.tank = 0, 0.4, TANK
        return self.observe()

    def step(self, action):
        rain = 0.25 * (self.np_random.random() < self.rain_chance)
        wet = 0.75 * self.moisture + LITRES[action] / 3000 + rain
        self.day, self.moisture, self.tank = self.day + 1, min(wet, 1), self.tank - LITRES[action]
        growth = 5 * min(self.moisture / 0.7, 1) * np.sin(np.pi * self.day / (DAYS + 1))
        reward = [growth, -LITRES[action], -0.02 * max(wet - 0.6, 0)]
        observation, info = self.observe()
        return observation, reward, self.day == DAYS, False, info

    def observe(self):
        observation = {
            "day": self.day,
            "moisture": np.array([self.moisture], np.float32),
            "tank": np.array([self.tank], np.float32),
        }
        return observation, {"action_mask": np.array(LITRES) <= self.tank}


def keep_moist(obs, mask):
    """A hand rule to beat: drip whenever the soil is less than half wet."""
    return int(obs["moisture"][0] < 0.5 and mask[1])
