"""An environment that was given as an instance, and not as a way to make one."""

import contextlib
import copy
import types
from typing import Any

import gymnasium
from gymnasium.utils.env_checker import data_equivalence

from anypref.envs.generators import reachable
from anypref.envs.wrappers import layers

COMPARED_STEPS = 200


class Instance:
    """Calling it gives a copy of the instance as it is now."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.partly_rebuilt = False  # whether copies get uncopyable attributes from __init__

    def __call__(self) -> Any:
        if not isinstance(self.env, gymnasium.Env):  # it is pure, or only ever used as it is
            return self.env
        # A plain deep copy rebuilds each EzPickle from its arguments, which loses later changes.
        parts = [one for one in reachable(self.env) if isinstance(one, gymnasium.utils.EzPickle)]
        memo: dict[int, Any] = {id(part): object.__new__(type(part)) for part in parts}
        for part in parts:
            copied = {}
            for name, value in vars(part).items():
                known = len(memo)
                try:
                    copied[name] = copy.deepcopy(value, memo)
                except TypeError:
                    while len(memo) > known:  # forget the half-made objects
                        memo.popitem()
            if len(copied) < len(vars(part)):
                self.partly_rebuilt, copied = True, vars(copy.copy(part)) | copied
            vars(memo[id(part)]).update(copied)
        return copy.deepcopy(self.env, memo)

    def can_be_copied(self) -> bool:
        """Not if it holds a socket or the like, or a function that leads back to the original."""
        try:
            twin = self()
            if self.partly_rebuilt and not _play_alike(twin, self.env):
                return False
        except Exception:
            return False
        parts = list(reachable(twin))
        for function in [part for part in parts if isinstance(part, types.FunctionType)]:
            parts += [function.__globals__.get(name) for name in function.__code__.co_names]
        return not set(map(id, parts)) & set(map(id, layers(self.env)))


def _play_alike(twin: gymnasium.Env, original: gymnasium.Env) -> bool:
    twin.action_space.seed(0)
    actions = [twin.action_space.sample() for _ in range(COMPARED_STEPS)]

    def play(env: gymnasium.Env) -> list[Any]:
        outputs = [env.reset(seed=0)[0]]
        for action in actions:
            outputs.append(copy.deepcopy(step := env.step(action)[:4]))
            if any(step[2:]):
                break
        return outputs

    with contextlib.closing(twin):
        return data_equivalence(tuple(play(twin)), tuple(play(original)))


class Lent:
    """Gives the same open instance every time."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def __call__(self, **_: Any) -> Any:
        return self.env
