"""Gymnasium's vector environments as sources.

Learners reset and pause single copies, which no autoreset mode allows. So a vector environment is
taken apart into its sub-environments where that is possible, and else played one at a time.
"""

import io
import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import iterate

from anypref.envs.generators import Generator
from anypref.envs.instance import Instance
from anypref.envs.wrappers import from_gymnasium, layers, refuse_running_statistics

_PASSIVE = ("RecordEpisodeStatistics", "MORecordEpisodeStatistics", "DictInfoToList")
_PLAIN_DATA = (int, float, str, np.number, np.ndarray)


class Variants:
    """Makes a copy of any of a vector environment's distinct sub-environments."""

    def __init__(self, makers: Sequence[Callable[[], gymnasium.Env]]) -> None:
        self.makers = makers

    def __call__(self, variant: int = 0) -> gymnasium.Env:
        return self.makers[variant]()


def take_apart(vector: VectorEnv, lent: bool) -> Variants | Instance:
    """A way to make single environments. Unless it is `lent`, it is closed once not needed."""
    refuse_running_statistics(vector)
    *wrappers, inner = layers(vector)
    plain = all(type(wrapper).__name__ in _PASSIVE for wrapper in wrappers)
    plain &= from_gymnasium(inner)
    if not (plain and isinstance(inner, SyncVectorEnv | AsyncVectorEnv)):
        return Instance(OneAtATime(vector))
    distinct: dict[Any, Callable[[], gymnasium.Env]] = {}
    fetched: dict[str, Sequence[Any]] = {}
    for index, make in enumerate(inner.env_fns):
        if isinstance(inner, SyncVectorEnv) and Instance(inner.envs[index]).can_be_copied():
            env = Instance(inner.envs[index])()
            distinct.setdefault(_fingerprint(env) or index, Instance(env))
            continue
        env = make()
        changed = {}  # by `set_attr`, since it was made
        for name, value in _settable(env).items():
            if name not in fetched:
                fetched[name] = inner.get_attr(name)
            if not np.array_equal(value, fetched[name][index]):
                changed[name] = fetched[name][index]
        mark = _fingerprint(env) or id(make), pickle.dumps(changed)
        distinct.setdefault(mark, partial(_remade, make, changed))
        env.close()
    if not lent:
        vector.close()
    return Variants(list(distinct.values()))


def _settable(env: gymnasium.Env) -> dict[str, Any]:
    holders = (*reversed(type(env.unwrapped).__mro__), env.unwrapped)
    own = {name: value for holder in holders for name, value in vars(holder).items()}
    return {k: v for k, v in own.items() if k[0] != "_" and isinstance(v, _PLAIN_DATA)}


def _remade(make: Callable[[], gymnasium.Env], changed: Mapping[str, Any]) -> gymnasium.Env:
    env = make()
    for name, value in changed.items():
        env.set_wrapper_attr(name, value)
    return env


class _StatePickler(cloudpickle.Pickler):
    def persistent_id(self, thing: Any) -> Any:
        if isinstance(thing, Generator | np.random.Generator | gymnasium.Space):
            return "seeded for each episode"
        return vars(thing) if isinstance(thing, gymnasium.utils.EzPickle) else None


def _fingerprint(env: gymnasium.Env) -> bytes | None:
    """The same for environments that differ only in their random numbers."""
    file = io.BytesIO()
    try:
        _StatePickler(file).dump(env)
    except Exception:
        return None
    return file.getvalue()


class OneAtATime(gymnasium.Env):
    """One sub-environment, which the episode's seed picks. The others step along unseen."""

    def __init__(self, vector: VectorEnv) -> None:
        self.vector = vector
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.mode = AutoresetMode(vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        subs = getattr(vector.unwrapped, "envs", [])
        for holder in (*layers(vector), *(layer for sub in subs[:1] for layer in layers(sub))):
            if hasattr(holder, "objective_names"):
                self.objective_names = holder.objective_names
                break
        self.index = 0
        self.infos: Any = {}

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        self.index = (self.index + 1 if seed is None else seed) % self.vector.num_envs
        values, self.infos = self.vector.reset(seed=seed)
        return self._own(values), self._own_info(self.infos)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        actions = np.array([action] * self.vector.num_envs, self.action_space.dtype)
        if actions.ndim == 1 and isinstance(self.infos, dict) and "action_mask" in self.infos:
            first = getattr(self.action_space, "start", 0)
            actions[:] = [first + np.argmax(mask) for mask in self.infos["action_mask"]]
            actions[self.index] = action
        values, rewards, terminated, truncated, self.infos = self.vector.step(actions)
        value, info = self._own(values), self._own_info(self.infos)
        ended = np.logical_or(terminated, truncated)
        if ended[self.index]:
            if self.mode == AutoresetMode.SAME_STEP:  # the next episode has begun
                value, info = info.get("final_obs"), info.get("final_info", info)
        elif self.mode == AutoresetMode.DISABLED and ended.any():
            self.vector.reset(options={"reset_mask": ended})
        return value, rewards[self.index], terminated[self.index], truncated[self.index], info

    def close(self) -> None:
        self.vector.close()

    def _own(self, values: Any) -> Any:
        return list(iterate(self.vector.observation_space, values))[self.index]

    def _own_info(self, infos: Any) -> dict:
        """Beside each key, `_key` says which sub-environments gave it."""
        if isinstance(infos, list):
            return infos[self.index]
        return {
            key: self._own_info(value) if isinstance(value, dict) else value[self.index]
            for key, value in infos.items()
            if not str(key).startswith("_")
            and (f"_{key}" not in infos or infos[f"_{key}"][self.index])
            and (isinstance(value, dict) or np.ndim(value))
        }
