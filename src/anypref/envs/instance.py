"""An environment that was given as an instance, and not as a way to make one."""

import copy
import types
from typing import Any

import gymnasium

from anypref.envs.generators import reachable
from anypref.envs.wrappers import layers


class Instance:
    """Calling it gives a copy of the instance as it is now."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def __call__(self) -> Any:
        if not isinstance(self.env, gymnasium.Env):  # it is pure, or only ever used as it is
            return self.env
        # A plain deep copy rebuilds each EzPickle from its arguments, which loses later changes.
        rebuilt = [one for one in reachable(self.env) if isinstance(one, gymnasium.utils.EzPickle)]
        memo: dict[int, Any] = {id(part): object.__new__(type(part)) for part in rebuilt}
        for part in rebuilt:
            vars(memo[id(part)]).update(copy.deepcopy(vars(part), memo))
        return copy.deepcopy(self.env, memo)

    def can_be_copied(self) -> bool:
        """Not if it holds a socket or the like, or a function that leads back to the original."""
        try:
            parts = list(reachable(self()))
        except Exception:
            return False
        for function in [part for part in parts if isinstance(part, types.FunctionType)]:
            parts += [function.__globals__.get(name) for name in function.__code__.co_names]
        held = {id(getattr(part, "__self__", None)) for part in parts if _is_method(part)}
        return not (held | set(map(id, parts))) & set(map(id, layers(self.env)))


def _is_method(thing: Any) -> bool:
    return isinstance(thing, types.MethodType)


class Lent:
    """Gives the same open instance every time."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def __call__(self, **_: Any) -> Any:
        return self.env
