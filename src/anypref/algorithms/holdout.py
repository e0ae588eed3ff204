"""Where each row of a log lies in its episode, and which rows training never sees."""

from typing import NamedTuple

import numpy as np

from anypref.components.evidence import judge, row_hashes
from anypref.components.trees import take
from anypref.logs.logged import Logged, Pieces

# An interval needs more rows than a good policy does, unless one try shows all that an action does.
SHARE, DETERMINISTIC_SHARE, MOST_ROWS = 0.6, 0.5, 100_000  # that are held out
FEWEST_EPISODES = 20  # with fewer, stretches of episodes are held out
STRETCHES = 60
UNMATCHED = 0.05  # of training's rows, the most that it gives up for the sake of grading
RARE = 12  # tries, beyond which chance alone puts some in each half
FEWEST_ROWS = 16  # below this nothing is held out


class Places(NamedTuple):
    """For each row."""

    episode: np.ndarray
    age: np.ndarray  # the steps of its episode that came before, missing ones included


class Holdout(NamedTuple):
    rows: np.ndarray  # in order
    group: np.ndarray  # from 0, for each of those: its episode, or its stretch of one


def places(log: Logged) -> Places:
    size, pieces = len(log.transitions.action), log.pieces
    piece = np.repeat(np.arange(len(log.starts)), np.diff([*log.starts, size]))
    return Places(pieces.episode[piece], np.arange(size) - (log.starts - pieces.offset)[piece])


def hold_out(log: Logged) -> Holdout | None:
    """The same for every seed, so that further training never sees them either."""
    group = np.unique(places(log).episode, return_inverse=True)[1]
    size = len(group)
    if size < FEWEST_ROWS:
        return None
    if group[-1] + 1 < FEWEST_EPISODES or np.bincount(group).max() > size / 4:
        stretch = np.arange(size) * STRETCHES // size
        group = np.unique(group + stretch, return_inverse=True)[1]
    count = group[-1] + 1
    share = DETERMINISTIC_SHARE if judge(log.transitions) == "deterministic" else SHARE
    wanted = max(int(count * min(share, MOST_ROWS / size)), min(count // 2, FEWEST_EPISODES // 2))
    held = np.random.default_rng(0).permutation(count) < wanted
    if share == DETERMINISTIC_SHARE and wanted == count // 2:
        held = _balanced(log, group, held)
    rows = np.flatnonzero(held[group])
    return Holdout(rows, np.unique(group[rows], return_inverse=True)[1])


def _balanced(log: Logged, group: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Move episodes between the halves, so that both get each rare observation and action.

    A policy can use one only if training has it, and be graded only if the other half has it too.
    The rule treats the halves alike, and looks at no reward.
    """
    keys = row_hashes((log.transitions.observation, log.transitions.action))
    _, pair, tries = np.unique(keys, return_inverse=True, return_counts=True)
    rare = np.flatnonzero((tries[pair] > 1) & (tries[pair] <= RARE))
    groups, firsts = np.unique(group[rare], return_index=True)
    excess, held = np.zeros(len(tries)), held.copy()
    for each, pairs in zip(groups, np.split(pair[rare], firsts[1:]), strict=False):
        if lean := excess[pairs] @ tries[pairs] ** -2.0:
            held[each] = lean < 0
        excess[pairs] += 1 if held[each] else -1
    return held


def for_training(log: Logged, held: Holdout) -> Logged:
    """The other rows. Without chance, it also lacks the few steps that no held-out row repeats,
    because a policy that took one could not be graded.
    """
    keys = row_hashes((log.transitions.observation, log.transitions.action))
    unmatched = np.flatnonzero(~np.isin(keys, keys[held.rows]))
    few = len(unmatched) <= UNMATCHED * (len(keys) - len(held.rows))
    if few and judge(log.transitions) == "deterministic":
        return without(log, np.union1d(held.rows, unmatched))
    return without(log, held.rows)


def without(log: Logged, held: np.ndarray) -> Logged:
    """The log with holes in place of the rows `held`."""
    episode, age = places(log)
    kept = np.delete(np.arange(len(age)), held)
    piece = np.searchsorted(log.starts, kept, side="right") - 1
    starts = np.flatnonzero((np.diff(kept, prepend=-2) > 1) | (np.diff(piece, prepend=-1) > 0))
    rows = take(log.transitions, kept)
    rows.outcome.truncated[starts - 1] |= ~rows.outcome.terminated[starts - 1]
    intact = np.diff([*starts, len(kept)]) == np.diff([*log.starts, len(age)])[piece[starts]]
    whole = intact & log.pieces.whole[piece[starts]]
    return log._replace(
        transitions=rows,
        starts=starts,
        probabilities=None if log.probabilities is None else log.probabilities[kept],
        broken=Pieces(episode[kept[starts]], age[kept[starts]], whole),
        last_steps=None,
    )
