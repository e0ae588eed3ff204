"""Copies of a Gymnasium environment in worker processes, which step at the same time."""

from collections.abc import Sequence
from typing import Any

from anypref.envs.copies import LocalCopies, Recipe, Results
from anypref.envs.generators import GLOBAL, reseed
from anypref.envs.processes import Worker, stop
from anypref.errors import AnyprefError


class _Share(LocalCopies):
    """One worker's lanes."""

    def reset(self, lanes: Sequence[int], seeds: Sequence[int | None]) -> Results:
        if not self.copies:  # forks would all draw the same numbers
            reseed(GLOBAL, (seeds[0] or 0) * 4099 + lanes[0])
        return super().reset(lanes, seeds)


class WorkerCopies:
    """Lane i lives in worker i % `count`, which starts when it is first needed."""

    def __init__(
        self, recipe: Recipe, count: int, fresh: bool, patience: float | None = None
    ) -> None:
        self.recipe, self.count, self.fresh, self.patience = recipe, count, fresh, patience
        self.workers: dict[int, Worker] = {}

    def reset(self, lanes: Sequence[int], seeds: Sequence[int | None]) -> Results:
        return self._call("reset", lanes, seeds)

    def step(self, lanes: Sequence[int], actions: Sequence[Any]) -> Results:
        return self._call("step", lanes, actions)

    def close(self, lane: int | None = None) -> None:
        if lane is None:
            workers, self.workers = self.workers, {}
            stop(list(workers.values()))
        else:
            worker = self.workers[lane % self.count]
            worker.send("close", lane)
            worker.receive()

    def _call(self, method: str, lanes: Sequence[int], values: Sequence[Any]) -> Results:
        shares: dict[int, list[int]] = {}  # each worker's places in `lanes`
        for place, lane in enumerate(lanes):
            shares.setdefault(lane % self.count, []).append(place)
        for number, places in shares.items():
            if number not in self.workers:
                self.workers[number] = Worker(_Share(self.recipe), self.fresh, self.patience)
            own = [lanes[place] for place in places]
            self.workers[number].send(method, own, [values[place] for place in places])
        rows: list[Any] = [None] * len(lanes)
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
        first = min(errors, default=len(lanes))
        return rows[:first], errors.get(first)
