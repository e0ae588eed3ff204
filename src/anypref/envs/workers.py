"""Copies of a Gymnasium environment in worker processes, which step at the same time."""

from collections.abc import Sequence
from typing import Any

from anypref.envs.copies import LocalCopies, Recipe, Results
from anypref.envs.generators import GLOBAL, reseed
from anypref.envs.processes import Worker, stop
from anypref.errors import AnyprefError


class _InWorker(LocalCopies):
    """The copies in one worker."""

    def reset(self, env_indices: Sequence[int], seeds: Sequence[int | None]) -> Results:
        if not self.copies:  # forks would all draw the same numbers
            reseed(GLOBAL, (seeds[0] or 0) * 4099 + env_indices[0])
        return super().reset(env_indices, seeds)


class WorkerCopies:
    """Copy i lives in worker i % `count`, which starts when it is first needed."""

    def __init__(
        self, recipe: Recipe, count: int, fresh: bool, patience: float | None = None
    ) -> None:
        self.recipe, self.count, self.fresh, self.patience = recipe, count, fresh, patience
        self.workers: dict[int, Worker] = {}

    def reset(self, env_indices: Sequence[int], seeds: Sequence[int | None]) -> Results:
        return self._call("reset", env_indices, seeds)

    def step(self, env_indices: Sequence[int], actions: Sequence[Any]) -> Results:
        return self._call("step", env_indices, actions)

    def close(self, index: int | None = None) -> None:
        if index is None:
            workers, self.workers = self.workers, {}
            stop(list(workers.values()))
        else:
            worker = self.workers[index % self.count]
            worker.send("close", index)
            worker.receive()

    def _call(self, method: str, env_indices: Sequence[int], values: Sequence[Any]) -> Results:
        shares: dict[int, list[int]] = {}  # each worker's places in `env_indices`
        for place, index in enumerate(env_indices):
            shares.setdefault(index % self.count, []).append(place)
        for number, places in shares.items():
            if number not in self.workers:
                self.workers[number] = Worker(_InWorker(self.recipe), self.fresh, self.patience)
            own = [env_indices[place] for place in places]
            self.workers[number].send(method, own, [values[place] for place in places])
        rows: list[Any] = [None] * len(env_indices)
        errors: dict[int, AnyprefError] = {}
        for number, places in shares.items():
            try:
                done, error = self.workers[number].receive()
            except AnyprefError as failure:
                done, error = [], failure
            for place, row in zip(places, done, strict=False):
                rows[place] = row
            if error:
                errors[places[len(done)]] = error
        first = min(errors, default=len(env_indices))
        return rows[:first], errors.get(first)
