"""Deep sea treasure (Vamplew et al., 2011): the farther treasures are worth more."""

import gymnasium
import numpy as np

from anypref.envs.catalog import TREASURE, TREASURE_STEPS
from anypref.envs.lookup import LookupEnv
from anypref.errors import unknown

SIDE = 11
DEPTHS = (1, 2, 3, 4, 4, 4, 7, 7, 9, 10)  # the row of the treasure in each column; rock lies below
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))  # up, down, left, right
# The treasures' values, and what both rewards are divided by.
TREASURES = {
    "convex": ((0.7, 8.2, 11.5, 14.0, 15.1, 16.1, 19.6, 20.3, 22.4, 23.7), 1.0),
    "concave": ((1, 2, 3, 5, 8, 16, 24, 50, 74, 124), 1.0),
    "deep-ols": ((0.5, 28, 52, 73, 82, 90, 115.5, 120.4, 134.6, 143.5), 143.5),
}
WATER, ROCK, GOLD, SUBMARINE = (20, 70, 150), (60, 50, 40), (250, 200, 30), (255, 255, 255)


class DeepSeaTreasure(LookupEnv):
    """The observation is the submarine's row and column."""

    max_episode_steps = TREASURE_STEPS
    default_steps = 40_000

    def __init__(self, treasures: str = "convex") -> None:
        if treasures not in TREASURES:
            raise unknown("treasures", treasures, TREASURES)
        values, unit = TREASURES[treasures]
        self.reference = (0.0, -19 / unit)
        self.gold = np.zeros((SIDE, SIDE))
        self.gold[DEPTHS, range(len(DEPTHS))] = values
        self.rock = np.arange(SIDE)[:, None] > np.array([*DEPTHS, SIDE])
        cells = np.indices((SIDE, SIDE), np.int32).reshape(2, -1).T
        rows, columns = np.clip(cells[:, None] + MOVES, 0, SIDE - 1).transpose(2, 0, 1)
        stay = np.arange(SIDE * SIDE)[:, None]
        super().__init__(
            TREASURE,
            gymnasium.spaces.Box(0, SIDE - 1, (2,), np.int32),
            observations=cells,
            successors=np.where(self.rock[rows, columns], stay, rows * SIDE + columns),
            arrival_rewards=np.stack([self.gold.ravel(), np.full(SIDE * SIDE, -1)], 1) / unit,
            terminal=(self.gold > 0).ravel() | self.rock.ravel(),
        )

    def picture(self, state: int) -> np.ndarray:
        """A pixel a cell: [11, 11, 3]. All treasures share one colour."""
        image = np.full((SIDE, SIDE, 3), WATER, np.uint8)
        image[self.rock] = ROCK
        image[self.gold > 0] = GOLD
        image[divmod(int(state), SIDE)] = SUBMARINE
        return image

    def draw(self, state: int) -> np.ndarray:
        return self.picture(state).repeat(32, axis=0).repeat(32, axis=1)


class DeepSeaTreasureImage(DeepSeaTreasure):
    """The observation is a picture of the sea, channels first."""

    def __init__(self, treasures: str = "convex") -> None:
        super().__init__(treasures)
        self.observation_space = gymnasium.spaces.Box(0, 255, (3, SIDE, SIDE), np.uint8)
        pictures = [self.picture(state).transpose(2, 0, 1) for state in range(SIDE * SIDE)]
        self.observations = np.stack(pictures)
