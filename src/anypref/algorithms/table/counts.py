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
KINDS = 24  # the distinct rewards kept for one outcome. If it has more, these are a sample of them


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
    rewards that never vary have no variance at all. A derived objective needs more than their mean,
    so `kinds` counts each of those differences too.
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
        self.kinds = Rows(
            under("kinds.", saved)
            if saved
            else {
                "code": whole,
                "count": whole,
                "tries": whole,
                "change": vectors.astype(np.float32),
            }
        )
        self._kinds_of: dict[int, dict[bytes, int]] = {}
        for row, code in enumerate(self.kinds["code"].tolist()):
            self._kinds_of.setdefault(code, {})[self.kinds["change"][row].tobytes()] = row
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
        tensors |= prefixed("kinds.", self.kinds.copy())
        return tensors | {"tally": np.array([self.inherited, self.longest, self.episodes])}

    def mark_stale(self) -> None:
        """The task may have changed: what is counted so far serves only until it is tried again."""
        if self.inherited:  # of two earlier tasks, the later one counts
            stale = self.states["tries"].ravel()[self.outcomes["pair"][: self.inherited]] > 0
            kept = np.concatenate([~stale, np.ones(self.outcomes.size - self.inherited, bool)])
            self.outcomes = Rows(take(self.outcomes.copy(), kept))
        self.inherited, self.longest, self.episodes, self._outcome_of = self.outcomes.size, 0, 0, {}
        self.states["tries"][:] = self.states["starts"][:] = 0
        self.kinds.size, self._kinds_of = 0, {}

    def rewards(self, outcomes: Tensors) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each reward that some `outcomes` can pay: its outcome, itself, and its chance."""
        place = {code: row for row, code in enumerate(_codes(outcomes["pair"], outcomes["target"]))}
        row = np.array([place.get(code, -1) for code in self.kinds["code"].tolist()], int)
        kept = row >= 0
        count, change = self.kinds["count"][kept], self.kinds["change"][kept]
        row, size = row[kept], len(outcomes["count"])
        tries = outcomes["count"].copy()
        full = np.bincount(row, minlength=size)[row] == KINDS
        tries[row[full]] = 0
        np.maximum.at(tries, row, self.kinds["tries"][kept])
        count = np.append((tries - np.bincount(row, count, size)).clip(min=1), count)
        row, change = np.append(np.arange(size), row), np.vstack([0 * outcomes["sum"], change])
        share = count / np.bincount(row, count)[row]
        # Where the kinds are only a sample, they are moved to the mean of all rewards.
        means = np.column_stack([np.bincount(row, share * column) for column in change.T])
        shift = outcomes["sum"] / outcomes["count"][:, None] - means
        shift[np.abs(shift) < 1e-9 * np.abs(change).max(axis=0)] = 0
        return row, outcomes["first"][row] + change + shift[row], share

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
            self._count_kinds(row, change)
        return target

    def _count_kinds(self, row: np.ndarray, change: np.ndarray) -> None:
        changed = np.flatnonzero(change.any(axis=1))
        codes = _codes(*(self.outcomes[name][row[changed]] for name in ("pair", "target")))
        for code, one, outcome in zip(codes, change[changed], row[changed], strict=True):
            known = self._kinds_of.setdefault(code, {})
            if len(known) < KINDS and self.kinds.size < self.most_outcomes:
                if (place := known.setdefault(one.tobytes(), self.kinds.size)) == self.kinds.size:
                    tries = self.outcomes["count"][outcome]  # by the time that this kind came
                    self.kinds.append(1, code=np.array(code), change=one, tries=tries)
                self.kinds["count"][place] += 1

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
