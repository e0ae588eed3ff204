"""A policy's NumPy calls for one observation, recorded once and then repeated on the same arrays.

On one row, the time goes to Python and to making arrays, not to arithmetic. A tape leaves out all
that doesn't depend on its inputs, and every reshape, since a view follows its base.
"""

from collections.abc import Callable
from functools import partial, partialmethod
from threading import Lock
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from anypref.components.trees import tree_map
from anypref.spec import Observation

Tape = list[Callable[[], Any]]


class Taped(NDArrayOperatorsMixin):
    """An array that depends on a tape's inputs. Each call on it joins the tape."""

    def __init__(self, tape: Tape, value: np.ndarray) -> None:
        self.tape, self.value = tape, value
        self.shape, self.ndim, self.dtype = value.shape, value.ndim, value.dtype

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> Any:
        result = getattr(ufunc, method)(*_values(inputs))
        if ufunc is np.matmul:
            product = np.ndarray.dot if result.ndim == 2 else np.matmul  # quicker, if they agree
            self.tape.append(partial(product, *_values(inputs), result))
            return Taped(self.tape, result)
        # NumPy is quickest with scalars, with equal shapes, and without keywords.
        spread = partial(np.full, result.shape, dtype=np.result_type(*_values(inputs)))
        operands = [x.value if isinstance(x, Taped) else spread(x) for x in inputs]
        *operands, target = (
            x.squeeze() if all(y.size in (1, result.size) for y in operands) else x
            for x in (*operands, result)
        )
        if ufunc in (np.maximum, np.minimum):  # which insist on the keyword
            self.tape.append(partial(ufunc, *operands, out=target))
        else:
            self.tape.append(partial(ufunc, *operands, target))
        return Taped(self.tape, result)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.concatenate:  # which can write in place
            result = function(*_values(args), **kwargs)
            self.tape.append(partial(function, *_values(args), **kwargs, out=result))
            return Taped(self.tape, result)
        if function is np.where and args[0].dtype == bool:  # two writes take half as long
            condition, x, y = _values(args)
            result = np.where(condition, x, y)
            self.tape.append(partial(result.__setitem__, ..., y))
            self.tape.append(partial(np.copyto, result, x, "unsafe", condition))
            return Taped(self.tape, result)
        return self._call(function, *args, **kwargs)

    def _call(self, function: Callable[..., np.ndarray], *args: Any, **kwargs: Any) -> "Taped":
        call = partial(function, *_values(args), **kwargs)
        result = call()
        if not np.may_share_memory(result, self.value):

            def again() -> None:
                result[...] = call()

            self.tape.append(again)
        return Taped(self.tape, result)

    def _method(self, name: str, *args: Any, **kwargs: Any) -> "Taped":
        return self._call(getattr(self.value, name), *args, **kwargs)

    def sum(self, axis: int, keepdims: bool = False) -> "Taped":
        result = self.value.sum(axis, keepdims=keepdims)
        self.tape.append(partial(np.add.reduce, self.value, axis, None, result, keepdims))
        return Taped(self.tape, result)

    def argmax(self, axis: int) -> "Taped":
        result = self.value.argmax(axis)
        self.tape.append(partial(self.value.argmax, axis, result))
        return Taped(self.tape, result)

    def astype(self, dtype: Any) -> "Taped":
        result = self.value.astype(dtype)
        self.tape.append(partial(result.__setitem__, ..., self.value))
        return Taped(self.tape, result)

    def __getitem__(self, key: Any) -> "Taped":
        result = self.value[key]
        if not np.may_share_memory(result, self.value):
            places = np.arange(self.value.size).reshape(self.shape)[key].copy()
            result = np.ascontiguousarray(result)
            self.tape.append(partial(self.value.take, places, None, result, "clip"))
        return Taped(self.tape, result)

    reshape = partialmethod(_method, "reshape")
    transpose = partialmethod(_method, "transpose")
    clip = partialmethod(_method, "clip")
    max = partialmethod(_method, "max")
    min = partialmethod(_method, "min")

    def __bool__(self) -> bool:
        raise NotImplementedError("A tape cannot branch on its inputs.")


def _values(x: Any) -> Any:
    if isinstance(x, list | tuple):
        return type(x)(map(_values, x))
    return x.value if isinstance(x, Taped) else x


def taped(
    function: Callable[[Observation, Any], Any], observation: Observation, conditions: np.ndarray
) -> Callable[[Observation, np.ndarray], np.ndarray]:
    """`function`, for arguments that have the shapes of these."""
    tape: Tape = []
    inputs, lock = tree_map(np.array, (observation, conditions.astype(np.float32))), Lock()
    result = function(*tree_map(partial(Taped, tape), inputs)).value
    (vector, images, mask), held = inputs

    def repeat(observation: Observation, conditions: np.ndarray) -> np.ndarray:
        with lock:
            vector[...], mask[...], held[...] = observation.vector, observation.mask, conditions
            for index, image in enumerate(observation.images):
                images[index][...] = image
            for call in tape:
                call()
            return result.copy()

    return repeat
