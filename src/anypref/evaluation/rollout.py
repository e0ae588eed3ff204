"""Plain rollouts, in which each episode is played in full. `simulator` shares steps instead."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anypref.agent.model import Model
from anypref.derived import Derivation
from anypref.envs.host import HostBatch
from anypref.evaluation.simulator import Batch, rows_of
from anypref.spec import Observation, Spec, Transition

# (observations [B], each one's policy index [B], totals so far [B, M], step) -> flat actions.
Act = Callable[[Observation, np.ndarray, np.ndarray, int], np.ndarray]

TRACED_INPUTS = 256  # the most elements of an observation that a trace holds


class Rollouts(NamedTuple):
    # [2, episodes, M]: returns and totals. Both are NaN where the steps ran out or a derived
    # objective has no value, and totals alone where the cap cut the episode.
    sums: np.ndarray
    lengths: np.ndarray  # [episodes]
    # If asked for, a row for each step: the action's parts, the observation, and the totals so far.
    traces: list[np.ndarray]


@dataclass(frozen=True)
class Player:
    """Plays many episodes side by side, within a budget of steps, and keeps their sums."""

    batch: Batch
    spec: Spec  # the task's
    gamma: float
    cap: int
    derivation: Derivation | None
    until: float = math.inf  # the batch's step count that no episode may pass
    num_envs: int | None = None  # how many of the batch's copies to use, if not all

    @property
    def room(self) -> float:
        """The steps that are left before `until`."""
        return max(self.until - self.batch.steps, 0)

    def each(self, act: Act, count: int, seeds: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The sums [2, count, seeds, M] and lengths of `count` policies from each seed.

        If the steps run out, the sums of the last seeds are NaN.
        """
        played = self.play(act, np.tile(np.arange(count), len(seeds)), np.repeat(seeds, count))
        sums = played.sums.reshape(2, len(seeds), count, played.sums.shape[-1])
        return sums.swapaxes(1, 2), played.lengths.reshape(len(seeds), count).T

    def play(self, act: Act, who: np.ndarray, seeds: np.ndarray, trace: int = 0) -> Rollouts:
        """An episode of policy `who[i]` from `seeds[i]`. `trace` records and caps its steps."""
        sums = np.zeros((2, len(who), len(self.spec.objectives)))
        lengths, ended = np.zeros(len(who), int), np.zeros(len(who), bool)
        traces: list[list[np.ndarray]] = [[] for _ in who]
        decode, horizon, stop = self.spec.actions.decoder(), min(trace or self.cap, self.cap), 0
        while (start := stop) < len(who) and self.room:
            # Begin as many as can surely end. If none can, begin all, as the short ones may.
            sure = self.room / min(2 * lengths.max() or horizon, horizon)
            count = min(self.num_envs or self.batch.num_envs, len(who) - start, self.room)
            live = np.arange(int(min(count, sure) if sure >= 1 else max(count, 1)))
            stop += len(live)
            observation = self.batch.reset(seeds[start + live].tolist())
            actions = self.spec.actions.blank(len(live))
            for step in range(horizon):
                if not 0 < len(live) <= self.room:
                    break
                seen, rows = rows_of(observation, live), start + live
                actions[live] = act(seen, who[rows], sums[1, rows], step)
                observation, reward, terminated, truncated = self.batch.step(actions, live)
                sums[:, rows] += np.multiply.outer([self.gamma**step, 1], reward[live])
                lengths[rows], ended[rows] = step + 1, (terminated | truncated)[live]
                if trace:
                    parts = decode(actions[live]).reshape(len(live), -1)
                    totals = sums[1, rows] * self.spec.signs
                    table = np.hstack([parts, seen.vector[:, :TRACED_INPUTS], totals])
                    for row, values in zip(rows, table.astype(np.float32), strict=True):
                        traces[row].append(values)
                live = live[~ended[rows]]
        if self.derivation:
            totals = self.derivation.values(sums[1])
            sums = np.stack([self.derivation.beside(totals, sums[0]), totals])
        sums[:, ~np.isfinite(sums).all(axis=(0, 2)) | (~ended & (lengths < self.cap))] = np.nan
        sums[1, ~ended] = np.nan
        return Rollouts(sums, lengths, [np.array(rows) for rows in traces] if trace else [])


def transitions(batch: HostBatch, act: Act, seed: int) -> Iterator[Transition]:
    """The steps of one episode of policy 0, in the batch's first copy."""
    first, totals = np.zeros(1, int), np.zeros((1, len(batch.spec.objectives)))
    observation = batch.reset([seed])
    for step in itertools.count():
        action = act(observation, first, totals, step)
        outcome = batch.step(action, first)
        yield Transition(observation, action, outcome)
        if outcome.terminated[0] or outcome.truncated[0]:
            return
        observation, totals = outcome.observation, totals + outcome.reward


def by_model(model: Model, conditions: np.ndarray) -> Act:
    def act(observation: Observation, who: np.ndarray, totals: np.ndarray, step: int) -> np.ndarray:
        seen = model.spec.remember(observation, totals, np.full(len(who), step))
        return model.actions(seen, conditions[who, None])[:, 0]

    return act
