"""Ask a policy for each copy's action number, or −1 to pass: compiled, or as any Python code."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from anypref.algorithms.off_policy.exploration import Explorer
from anypref.envs import faults
from anypref.errors import AnyprefError
from anypref.front.weights import unscale
from anypref.spaces import Array
from anypref.spec import Observation, Spec


class CompiledTeacher:
    """A pure JAX environment's own `teacher(obs, mask)`."""

    def __init__(self, policy: Callable, spec: Spec) -> None:
        self.policy, self.spec = policy, spec

    def __call__(self, seen: Observation) -> Array:
        def number(vector: Array, mask: Array) -> Array:
            action = self.policy(self.spec.observations.unflatten(vector), mask)
            return _number(self.spec, jnp.asarray(action), jnp)

        return jax.vmap(number)(seen.vector, seen.mask)


class HostTeacher:
    """Any Python function of the environment's own observation. It is called only when wanted."""

    def __init__(self, policy: Callable, spec: Spec) -> None:
        self.policy, self.spec, self.decode = policy, spec, spec.actions.decoder()
        parameters = inspect.signature(policy).parameters
        takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        self.extras = [n for n in ("weights", "mask", "intended") if takes_all or n in parameters]

    def __call__(
        self, wanted: Array, seen: Observation, explorer: Explorer, scales: Array, given: list[Any]
    ) -> Array:
        spec, advice = self.spec, np.full(len(wanted), -1, np.int32)
        for copy in np.flatnonzero(wanted):
            intended = self.decode(np.asarray(explorer.action)[copy, None])
            known = {
                "weights": unscale(np.asarray(explorer.weights, float)[copy], np.asarray(scales)),
                "mask": seen.mask[copy].copy(),
                "intended": spec.actions.single(intended),
            }
            try:
                action = self.policy(given[copy], **{n: known[n] for n in self.extras})
            except Exception as error:
                raise faults.raised("The teacher", error) from error
            if action is not None:
                advice[copy] = self._check(action)
        return advice

    def _check(self, action: Any) -> int:
        actions, array = self.spec.actions, np.squeeze(action)
        fits = array.size == len(actions.counts) and array.dtype.kind in "biuf"
        if not fits or (number := _number(self.spec, array, np)) < 0:
            first, last = actions.table()[[0, -1]].tolist()
            raise AnyprefError(f"The teacher gave {action!r}. Actions run from {first} to {last}.")
        return number


def _number(spec: Spec, action: Array, xp: Any) -> Array:
    """The number of one of the environment's actions, or −1."""
    same = (spec.actions.table().reshape(spec.actions.size, -1) == action.reshape(-1)).all(axis=1)
    return xp.where(same.any(), same.argmax(), -1).astype(xp.int32)
