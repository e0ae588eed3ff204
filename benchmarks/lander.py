"""Learn the three-pad lander with defaults, and draw one agent's flights under three weightings."""

from pathlib import Path

import jax
import numpy as np
from common import learned, parser, record
from matplotlib.figure import Figure

import anypref
from anypref.envs.lander import OUTCOMES, LunarLander
from anypref.envs.lander.terrain import PAD_X, PAD_Y, TERRAIN_X

FLIGHTS, DRAWN = 500, 25
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "lander.png"


def fly(env, agent, weights):
    """Positions [steps, flights, 2], the last states, and each flight's undiscounted returns."""
    keys = jax.random.split(jax.random.key(1), (1 + env.max_episode_steps, FLIGHTS))
    state, observation = jax.vmap(env.reset)(keys[0])
    step, live = jax.jit(jax.vmap(env.step)), np.ones(FLIGHTS, bool)
    path, totals = [state.craft.pose[:, :2]], np.zeros((FLIGHTS, 3))
    for key in keys[1:]:
        state, (observation, reward, terminated, _) = step(
            state, agent.act(observation.value, weights), key
        )
        path.append(state.craft.pose[:, :2])
        totals += live[:, None] * np.asarray(reward)
        if not (live := live & ~np.asarray(terminated)).any():
            break
    return np.array(path), state, totals


def draw(flights):
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for axes, (name, (path, state, _)) in zip(figure.subplots(1, 3), flights.items(), strict=True):
        axes.fill_between(TERRAIN_X, state.terrain.mean(axis=0), color="0.85")
        axes.hlines(PAD_Y, PAD_X - 1.15, PAD_X + 1.15, color="black", linewidth=3)
        axes.plot(*path[:, :DRAWN].transpose(2, 0, 1), color="C0", linewidth=0.8, alpha=0.7)
        axes.set(title=f"All weight on {name}", xlim=(0, 30), ylim=(0, 24), xticks=[], yticks=[])
    figure.savefig(FIGURE, dpi=90)


def main():
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("--modes", nargs="+", default=["continuous", "discrete"])
    options = arguments.parse_args()
    for mode in options.modes:
        env_args = {"continuous": mode == "continuous"}
        env = LunarLander(**env_args)
        for seed in options.seeds:
            folder, metrics = learned(f"lander-{mode}", "lunar-lander", seed, env_args=env_args)
            agent = anypref.load(folder)
            flights = {name: fly(env, agent, {name: 1}) for name in agent.objectives}
            for name, (_, state, totals) in flights.items():
                shares = {x: (state.outcome == i).mean() for i, x in enumerate(OUTCOMES)}
                means = dict(zip(agent.objectives, totals.mean(axis=0), strict=True))
                record("lander", mode, name, seed, shares | means)
            burnt = {name: totals[:, 0].mean() for name, (*_, totals) in flights.items()}
            saved = {"fuel_saved": 1 - burnt["fuel"] / burnt["height"]}
            record("lander", mode, "run", seed, saved | {"seconds": metrics["wall_seconds"]})
            if mode == "continuous" and seed == 0:
                draw(flights)


if __name__ == "__main__":
    main()
