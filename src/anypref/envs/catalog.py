"""The built-in tasks, and the objective names of MO-Gymnasium's."""

import pkgutil
import sys
from typing import Any, NamedTuple


class BuiltIn(NamedTuple):
    gymnasium_id: str
    entry_point: str
    objectives: tuple[str, ...]
    max_episode_steps: int | None
    arguments: str

    def make(self, **env_args: Any) -> Any:
        kind = pkgutil.resolve_name(f"anypref.envs.{self.entry_point}")
        if "jax" not in sys.modules:
            return kind(**env_args)
        from anypref.envs.precision import usual_jax

        with usual_jax():
            return kind(**env_args)


TREASURE = ("treasure", "time")
TREASURE_STEPS = 100
NUTRIENTS = ("protein", "carbs", "fats", "vitamins", "minerals", "water")
LANDER = ("fuel", "speed", "height")
DIALOGUE = ("brevity", "success")

BUILT_IN = {
    "deep-sea-treasure": BuiltIn(
        "anypref/DeepSeaTreasure-v0",
        "deep_sea_treasure:DeepSeaTreasure",
        TREASURE,
        TREASURE_STEPS,
        "treasures=convex|concave|deep-ols",
    ),
    "deep-sea-treasure-image": BuiltIn(
        "anypref/DeepSeaTreasureImage-v0",
        "deep_sea_treasure:DeepSeaTreasureImage",
        TREASURE,
        TREASURE_STEPS,
        "treasures=convex|concave|deep-ols",
    ),
    "fruit-tree": BuiltIn(
        "anypref/FruitTree-v0", "fruit_tree:FruitTree", NUTRIENTS, None, "depth=6, seed=N"
    ),
    "lunar-lander": BuiltIn(
        "anypref/LunarLander-v0",
        "lander:LunarLander",
        LANDER,
        None,  # it truncates by itself, because the limit depends on `frame_skip`
        "continuous=false, frame_skip=4",
    ),
    "restaurant-dialogue": BuiltIn(
        "anypref/RestaurantDialogue-v0",
        "dialogue.env:RestaurantDialogue",
        DIALOGUE,
        None,  # it ends by itself, after `turns`
        "error_rate=0.15, turns=25, channel=single|graded, hang_up=false, database=FILE, "
        "objectives=brevity,success,coherence,clarity",
    ),
}

_ORES = ("ore_1", "ore_2", "fuel")
_DRIVING = ("speed", "right_lane", "collision")
_RUNNING = ("speed", "energy")
_LANDING = ("landing", "shaping", "main_fuel", "side_fuel")

MO_GYMNASIUM_OBJECTIVES = {
    "breakable-bottles-v0": ("time", "bottles", "potential"),
    "deep-sea-treasure-v0": TREASURE,
    "deep-sea-treasure-concave-v0": TREASURE,
    "deep-sea-treasure-mirrored-v0": TREASURE,
    "fishwood-v0": ("fish", "wood"),
    "four-room-v0": ("squares", "triangles", "circles"),
    "fruit-tree-v0": NUTRIENTS,
    "minecart-v0": _ORES,
    "minecart-deterministic-v0": _ORES,
    "minecart-rgb-v0": _ORES,
    "mo-ant-v5": ("x_speed", "y_speed", "energy"),
    "mo-ant-2obj-v5": ("x_speed", "y_speed"),
    "mo-halfcheetah-v5": _RUNNING,
    "mo-highway-v0": _DRIVING,
    "mo-highway-fast-v0": _DRIVING,
    "mo-hopper-v5": ("speed", "height", "energy"),
    "mo-hopper-2obj-v5": ("speed", "height"),
    "mo-humanoid-v5": _RUNNING,
    "mo-lunar-lander-v3": _LANDING,
    "mo-lunar-lander-continuous-v3": _LANDING,
    "mo-mountaincar-v0": ("time", "reverse", "forward"),
    "mo-mountaincar-3d-v0": ("time", "move", "speed"),
    "mo-mountaincar-timemove-v0": ("time", "move"),
    "mo-mountaincar-timespeed-v0": ("time", "speed"),
    "mo-mountaincarcontinuous-v0": ("time", "fuel"),
    "mo-reacher-v5": ("target_1", "target_2", "target_3", "target_4"),
    "mo-swimmer-v5": _RUNNING,
    "mo-walker2d-v5": _RUNNING,
    "resource-gathering-v0": ("enemy", "gold", "diamond"),
}


def is_adapter(env: Any) -> bool:
    """Whether it is a GymnasiumAdapter. `isinstance` would import JAX."""
    return type(env).__module__ == "anypref.envs.adapter"


def identify(env: Any) -> tuple[bool, str]:
    """Whether `env` is built in or MO-Gymnasium's, and if so the name that presets know it by."""
    inner = getattr(env, "unwrapped", env)
    if is_adapter(inner):
        inner = inner.pure
    module, name = type(inner).__module__, type(inner).__name__
    if module.startswith("mo_gymnasium.envs."):
        return True, getattr(inner.spec, "id", "")
    for key, task in BUILT_IN.items():
        package, _, entry = f"anypref.envs.{task.entry_point}".partition(":")
        if name == entry and module.startswith(package):
            return True, key
    return False, ""


def name_for_presets(source: object) -> str:
    """The same name from a source alone, for presets that give the environment its arguments."""
    if not isinstance(source, str) or ".py:" in source:
        return ""
    name = source.rpartition(":")[2]
    return next((key for key, task in BUILT_IN.items() if task.gymnasium_id == name), name)


def mo_gymnasium_objectives(inner: Any) -> tuple[str, ...] | None:
    """The names for an unwrapped environment. The caller checks their number."""
    if type(inner).__module__ == "mo_gymnasium.envs.mountain_car.mountain_car":
        # Its arguments can change the objectives and leave their number as it is.
        moves = ("move",) if inner.merge_move_penalty else ("reverse", "forward")
        speed = ("speed",) * inner.add_speed_objective
        return ("time", *(() if inner.remove_move_penalty else moves), *speed)
    return MO_GYMNASIUM_OBJECTIVES.get(getattr(inner.spec, "id", ""))
