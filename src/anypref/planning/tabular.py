"""A task given as tables, checked and put into one form."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from anypref.errors import AnyprefError, unknown

_SUM_TOLERANCE = 1e-5  # lets float32 probabilities through
_CSR_NAMES = ("transitions_data", "transitions_indices", "transitions_indptr")
_NAMES = ("transitions", "rewards", "start", "terminal", "mask", "objectives")


@dataclass(frozen=True, eq=False, init=False)
class Tabular:
    """A task with S states, A actions and M objectives.

    Args:
        transitions: Probabilities as a dense [S, A, S] array, a sparse [S·A, S] matrix with row
            `s * A + a`, or a list of A sparse [S, S] matrices. Or integer next states, [S, A].
        rewards: [S, A, M], or [S, A, S, M] when they depend on the next state.
        start: A state, or a probability for each state.
        terminal: The states that end an episode on arrival, as a list or as bool [S].
        mask: The legal actions, bool [S, A].
        objectives: M names.

    The transitions and rewards of terminal states and illegal actions are ignored.
    """

    transitions: sparse.csr_array  # [S·A, S]; ignored rows are empty
    rewards: np.ndarray  # [S, A, M], expected; ignored entries are zero
    outcome_rewards: np.ndarray  # [E, M]: for each stored entry of `transitions`
    start: np.ndarray  # [S]
    terminal: np.ndarray  # bool [S]
    mask: np.ndarray  # bool [S, A]
    objectives: tuple[str, ...]

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike,
        start: ArrayLike = 0,
        terminal: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        objectives: Sequence[str] | None = None,
    ) -> None:
        rewards = _numbers("rewards", rewards)
        shape = rewards.shape
        if len(shape) not in (3, 4) or 0 in shape or shape[2:-1] not in ((), shape[:1]):
            raise AnyprefError(
                "rewards must have shape [states, actions, objectives] or "
                f"[states, actions, states, objectives], not {shape}."
            )
        terminal = _terminal(terminal, shape[0])
        mask = _mask(mask, terminal, shape[1])
        used = mask & ~terminal[:, None]
        matrix = _probabilities(_matrix(transitions, used), used)
        names = _names(objectives, shape[-1])
        vars(self).update(  # the class is frozen
            transitions=matrix,
            rewards=_expected_rewards(rewards, matrix, used, names),
            outcome_rewards=_outcome_rewards(rewards, matrix),
            start=_start(start, shape[0]),
            terminal=terminal,
            mask=mask,
            objectives=names,
        )

    @classmethod
    def load(cls, path: str | Path) -> "Tabular":
        """Read an .npz file whose arrays are named as the arguments are.

        Sparse transitions are the three arrays of a CSR [S·A, S] matrix, under the names
        `transitions_data`, `transitions_indices` and `transitions_indptr`.
        """
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                arrays = {name: np.asarray(archive[name]) for name in archive}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise AnyprefError(f"Cannot read {path} as an .npz file of arrays: {error}") from error
        for name in arrays:
            if name not in _NAMES + _CSR_NAMES:
                raise unknown(f"array in {path}:", name, _NAMES + _CSR_NAMES)
        is_sparse = any(name in arrays for name in _CSR_NAMES)
        if is_sparse and "transitions" in arrays:
            raise AnyprefError(f"{path} holds both dense and sparse transitions. Keep one.")
        for name in ("rewards", *(_CSR_NAMES if is_sparse else ["transitions"])):
            if name not in arrays:
                raise AnyprefError(f"{path} has no array named {name!r}.")
        arguments: dict[str, Any] = {name: arrays[name] for name in _NAMES if name in arrays}
        if is_sparse:
            try:
                states, actions = arrays["rewards"].shape[:2]
                parts = tuple(arrays[name] for name in _CSR_NAMES)
                arguments["transitions"] = sparse.csr_array(parts, (states * actions, states))
                arguments["transitions"].check_format()
            except (TypeError, ValueError) as error:
                raise AnyprefError(
                    f"The sparse transitions in {path} are not a CSR [states * actions, states] "
                    f"matrix for rewards of shape {arrays['rewards'].shape}: {error}"
                ) from error
        return cls(**arguments)


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise AnyprefError(f"{name} must be a rectangular array of numbers.") from error
    if array.dtype.kind not in "biuf":
        raise AnyprefError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


def _check_states(name: str, indices: np.ndarray, states: int) -> None:
    wrong = indices[(indices < 0) | (indices >= states) | (indices != indices.round())]
    if wrong.size:
        raise AnyprefError(f"{name} names state {wrong[0]}, but states are 0 to {states - 1}.")


def _terminal(terminal: ArrayLike | None, states: int) -> np.ndarray:
    given = np.atleast_1d(_numbers("terminal", [] if terminal is None else terminal))
    if given.dtype == bool and given.shape == (states,):
        return given.copy()
    # Repeats most likely mean flags written as 0 and 1, which would pass for states 0 and 1.
    if given.dtype == bool or given.ndim > 1 or len(np.unique(given)) < len(given):
        raise AnyprefError(f"terminal must be {states} booleans, or states without repeats.")
    _check_states("terminal", given, states)
    return np.isin(np.arange(states), given)


def _mask(mask: ArrayLike | None, terminal: np.ndarray, actions: int) -> np.ndarray:
    shape = (len(terminal), actions)
    given = np.ones(shape, dtype=bool) if mask is None else _numbers("mask", mask)
    if given.shape != shape or not np.isin(given, (0, 1)).all():
        raise AnyprefError(f"mask must be booleans of shape {shape}, [states, actions].")
    stuck = np.flatnonzero(~given.any(axis=1) & ~terminal)
    if stuck.size:
        raise AnyprefError(f"State {stuck[0]} has no legal action, and it is not terminal.")
    return given.astype(bool)


def _start(start: ArrayLike, states: int) -> np.ndarray:
    given = _numbers("start", start).astype(np.float64)
    if given.ndim == 0:
        _check_states("start", np.atleast_1d(start), states)
        return (np.arange(states) == given).astype(np.float64)
    if given.shape != (states,) or given.min() < 0 or not abs(given.sum() - 1) <= _SUM_TOLERANCE:
        raise AnyprefError(f"start must be a state, or {states} probabilities that sum to 1.")
    return given / given.sum()


def _names(objectives: Sequence[str] | None, count: int) -> tuple[str, ...]:
    given = range(count) if objectives is None else np.ravel(objectives)
    names = tuple(str(name) for name in given)
    if len(names) != count or len(set(names)) != count:
        raise AnyprefError(f"objectives must be {count} different names, not {list(names)}.")
    return names


def _matrix(transitions: Any, used: np.ndarray) -> sparse.coo_array:
    """Any accepted form of transitions as one [S·A, S] matrix."""
    states, actions = used.shape
    shape = (states * actions, states)
    if sparse.issparse(transitions):
        found = f"a sparse matrix of shape {transitions.shape}"
        if transitions.shape == shape:
            return sparse.coo_array(transitions)
    elif isinstance(transitions, list | tuple) and any(map(sparse.issparse, transitions)):
        shapes = [part.shape if sparse.issparse(part) else "dense" for part in transitions]
        found = f"a list of {shapes}"
        if shapes == [(states, states)] * actions:
            return sparse.coo_array(sparse.hstack(transitions)).reshape(shape)
    else:
        array = _numbers("transitions", transitions)
        found = f"{array.dtype} of shape {array.shape}"
        if array.shape == (states, actions, states):
            return sparse.coo_array(array.reshape(shape).astype(np.float64, copy=False))
        if array.shape == used.shape and array.dtype.kind in "iu":
            _check_states("transitions", array[used], states)
            rows = np.flatnonzero(used)
            return sparse.coo_array((np.ones(len(rows)), (rows, array[used])), shape)
    raise AnyprefError(
        f"The rewards have {states} states and {actions} actions, so transitions must be dense "
        f"{(states, actions, states)}, sparse {shape}, a list of {actions} sparse "
        f"{(states, states)}, or integer next states {used.shape}. They are {found}."
    )


def _probabilities(matrix: sparse.coo_array, used: np.ndarray) -> sparse.csr_array:
    """The rows in use, checked and rescaled to sum to exactly 1."""
    keep = used.ravel()[matrix.row] & (matrix.data != 0)
    rows, columns = matrix.row[keep], matrix.col[keep]
    values = _numbers("transitions", matrix.data[keep]).astype(np.float64)
    for entry in np.flatnonzero(~(values > 0))[:1]:
        state, action = divmod(rows[entry], used.shape[1])
        raise AnyprefError(
            f"The probability that action {action} leads from state {state} to state "
            f"{columns[entry]} is {values[entry]}. It must be between 0 and 1."
        )
    sums = np.bincount(rows, values, minlength=used.size)
    for row in np.flatnonzero(used.ravel() & (np.abs(sums - 1) > _SUM_TOLERANCE))[:1]:
        state, action = divmod(row, used.shape[1])
        raise AnyprefError(
            f"The probabilities for state {state}, action {action} sum to {sums[row]:.6g}, not 1. "
            "Correct them, mask the action, or list the state as terminal."
        )
    return sparse.csr_array((values / sums[rows], (rows, columns)), matrix.shape)


def _outcome_rewards(rewards: np.ndarray, matrix: sparse.csr_array) -> np.ndarray:
    entries = matrix.tocoo()
    places = (*np.divmod(entries.row, rewards.shape[1]), entries.col)
    return rewards[places[: rewards.ndim - 1]].astype(np.float64)


def _expected_rewards(
    rewards: np.ndarray, matrix: sparse.csr_array, used: np.ndarray, names: tuple[str, ...]
) -> np.ndarray:
    if rewards.ndim == 4:
        chances = matrix.toarray().reshape(*used.shape, -1, 1)
        rewards = (chances * np.where(chances > 0, rewards, 0)).sum(axis=2)
    rewards = np.where(used[..., None], rewards, 0).astype(np.float64)
    for state, action, objective in np.argwhere(~np.isfinite(rewards))[:1]:
        raise AnyprefError(
            f"The reward for state {state}, action {action} is {rewards[state, action, objective]} "
            f"in objective {names[objective]!r}. It must be finite."
        )
    return rewards
