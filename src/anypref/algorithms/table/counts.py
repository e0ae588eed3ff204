"""The states that were seen, and how often each action led to each outcome."""

import numpy as np

from anypref.algorithms.table.lookup import as_bytes, features
from anypref.components.policy_type import Tensors
from anypref.components.trees import prefixed, take, under
from anypref.spec import Observation, Outcome, Spec

MAX_STATES = 200_000
MAX_VALUES = 2**22  # states × actions × objectives
MAX_FEATURES = 2**26  # states × numbers in an observation and its mask
MAX_OUTCOME_VALUES = 2**23  # distinct outcomes × objectives


class Rows:
    """Arrays that share their first axis, and grow along it."""

    def __init__(self, columns: Tensors) -> None:
        self.columns = {name: np.array(column) for name, column in columns.items()}
        self.size = len(next(iter(columns.values())))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name][: self.size]

    def append(self, count: int, **given: np.ndarray) -> None:
        """The columns that aren't given get zeros."""
        for name, column in self.columns.items():
            if self.size + count > len(column):
                room = np.zeros((self.size + count, *column.shape[1:]), column.dtype)
                self.columns[name] = column = np.concatenate([column, room])
            if name in given:
                column[self.size : self.size + count] = given[name]
        self.size += count

    def copy(self) -> Tensors:
        return {name: self[name].copy() for name in self.columns}


class Counts:
    """A pair is a state and an action, numbered state × A + action.

    An outcome is a pair and its `target`: the next state or, if the task ended, minus the number
    of steps that the episode took. Its rewards are summed as differences from the first, so that
    rewards that never vary have no variance at all.
    """

    def __init__(self, spec: Spec, saved: Tensors | None = None) -> None:
        self.actions, objectives = spec.actions.size, len(spec.objectives)
        pixels = sum(int(np.prod(field.image_shape)) for field in spec.observations.image_fields)
        width = spec.observations.size + pixels + self.actions
        self.most_states = min(
            MAX_STATES, MAX_VALUES // (self.actions * objectives), MAX_FEATURES // width
        )
        self.most_outcomes = MAX_OUTCOME_VALUES // objectives
        whole, vectors = np.zeros(0, np.int64), np.zeros((0, objectives))
        self.states = Rows(
            under("states.", saved)
            if saved
            else {"keys": np.zeros((0, width), np.float32), "starts": whole}
            | {"tries": np.zeros((0, self.actions), np.int64)}
        )
        self.outcomes = Rows(
            under("outcomes.", saved)
            if saved
            else {"pair": whole, "target": whole, "count": whole}
            | {"first": vectors.astype(np.float32), "sum": vectors, "squares": vectors}
        )
        # The outcomes before `inherited` are from another task. `longest` is an episode's steps.
        self.inherited, self.longest, self.episodes = map(int, saved["tally"] if saved else [0] * 3)
        self.full = False  # whether anything was left out for lack of room
        self._state_of = {key: i for i, key in enumerate(as_bytes(self.states["keys"]).tolist())}
        codes = _codes(self.outcomes["pair"], self.outcomes["target"])
        self._outcome_of = {code: i for i, code in enumerate(codes) if i >= self.inherited}

    @property
    def legal(self) -> np.ndarray:
        return self.states["keys"][:, -self.actions :] > 0

    def save(self) -> Tensors:
        tensors = prefixed("states.", self.states.copy())
        tensors |= prefixed("outcomes.", self.outcomes.copy())
        return tensors | {"tally": np.array([self.inherited, self.longest, self.episodes])}

    def doubt(self) -> None:
        """The task may have changed: what is counted so far serves only until it is tried again."""
        if self.inherited:  # of two earlier tasks, the later one counts
            stale = self.states["tries"].ravel()[self.outcomes["pair"][: self.inherited]] > 0
            kept = np.concatenate([~stale, np.ones(self.outcomes.size - self.inherited, bool)])
            self.outcomes = Rows(take(self.outcomes.copy(), kept))
        self.inherited, self.longest, self.episodes, self._outcome_of = self.outcomes.size, 0, 0, {}
        self.states["tries"][:] = self.states["starts"][:] = 0

    def identify(self, observation: Observation) -> np.ndarray:
        """The state [B] of each observation, which may be new. It is −1 if there is no room."""
        rows = features(observation)
        state, new = self._number(self._state_of, as_bytes(rows).tolist(), self.states)
        if new:
            self.states.append(len(new), keys=rows[new])
        return state

    def add(
        self, state: np.ndarray, action: np.ndarray, outcome: Outcome, age: np.ndarray
    ) -> np.ndarray:
        """Count steps [B], of which `age` came before each in its episode. Gives their targets."""
        target, going = -1 - age, ~outcome.terminated
        if going.any():
            rest = outcome.observation if going.all() else take(outcome.observation, going)
            target[going] = self.identify(rest)
        self.longest = max(self.longest, int(age.max()) + 1)
        self.episodes += int((outcome.terminated | outcome.truncated).sum())
        fits = (state >= 0) & ~(going & (target < 0)) if self.full else slice(None)
        state, action, after, reward = state[fits], action[fits], target[fits], outcome.reward[fits]
        pair = state * self.actions + action
        row, new = self._number(self._outcome_of, _codes(pair, after), self.outcomes)
        if new:
            self.outcomes.append(len(new), pair=pair[new], target=after[new], first=reward[new])
        np.add.at(self.states["starts"], state, age[fits] == 0)
        if self.full:
            row, pair, reward = row[row >= 0], pair[row >= 0], reward[row >= 0]
        np.add.at(self.states["tries"].reshape(-1), pair, 1)
        np.add.at(self.outcomes["count"], row, 1)
        if (change := (reward.astype(np.float32) - self.outcomes["first"][row])).any():
            np.add.at(self.outcomes["sum"], row, change.astype(float))
            np.add.at(self.outcomes["squares"], row, change.astype(float) ** 2)
        return target

    def _number(self, known: dict, keys: list, rows: Rows) -> tuple[np.ndarray, list[int]]:
        """The row of each key, and the places of those keys that need a new one."""
        numbers = [known.get(key, -1) for key in keys]
        new: list[int] = []
        most = self.most_states if rows is self.states else self.most_outcomes
        for place in [place for place, number in enumerate(numbers) if number < 0]:
            if keys[place] not in known and rows.size + len(new) < most:
                known[keys[place]] = rows.size + len(new)
                new.append(place)
            numbers[place] = known.get(keys[place], -1)
            self.full |= numbers[place] < 0
        return np.array(numbers, np.int64), new


def _codes(pair: np.ndarray, target: np.ndarray) -> list[int]:
    return (target * 2**32 + pair).tolist()
