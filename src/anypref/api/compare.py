"""Score runs, and other tools' fronts, on the same weights and reference point."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from anypref.evaluation.assess import EXECUTED, evaluation_weights, score_returns
from anypref.front.dominance import non_dominated
from anypref.front.metrics import ranges
from anypref.report import comparison, curves, groups, wording
from anypref.report.baselines import baseline_fronts, baselines, utility_lead
from anypref.report.data import Entry, RunData
from anypref.report.diagnosis import warnings


class Comparison:
    def __init__(
        self,
        runs: Sequence[RunData],
        named: Mapping[str, Sequence[RunData]] | None = None,
        given: Mapping[str, list[Entry]] | None = None,
        own_reference: bool = False,
    ) -> None:
        """`given` are other tools' fronts. They can lower the reference, unless `own_reference`."""
        groups.require_one_task(runs)
        self.runs, first = runs, runs[0]
        ours = named or groups.group(runs)
        self.entries = {name: [*map(Entry.of, members)] for name, members in ours.items()}
        for name, entries in (given or {}).items():
            while name in self.entries:
                name += " (given)"
            self.entries[name] = entries
        weights = evaluation_weights(len(first.objectives))
        self.played = all(run.scored for run in runs)
        shared = min(len(run.arrays["direct"]) for run in runs) if self.played else len(weights)
        reference = np.min([run.metrics["reference"] for run in runs], axis=0)
        fronts = [entry.front for entries in self.entries.values() for entry in entries]
        every = np.concatenate(fronts)
        target, self.target = self._known()
        if target is None and given and not own_reference:
            below = every.min(axis=0) - 0.1 * ranges(every)
            reference = np.where(every.min(axis=0) <= reference, below, reference)
        if target is None and len(fronts) > 1:
            target, self.target = every[non_dominated(every)], "best of all the fronts here"
        self.yardstick = curves.Yardstick(weights, shared, reference, target)

    @property
    def alone(self) -> bool:
        """Whether it is of one run, and nothing else."""
        return sum(map(len, self.entries.values())) == 1

    def _known(self) -> tuple[np.ndarray | None, str | None]:
        for run in self.runs:
            if "published" in run.arrays:
                return run.arrays["published"], "published front"
        if "exact" not in (first := self.runs[0]).arrays:
            return None, None
        convex = first.metrics["exact"].get("convex_only")
        return first.arrays["exact"], "exact convex set" if convex else "exact Pareto front"

    @cached_property
    def groups(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "label": run.metrics["front"]["label"] if (run := members[0].run) else "given",
                "seeds": [entry.seed for entry in members],
                "runs": [entry.path for entry in members],
                "budget": comparison.summarise([entry.budget for entry in members]),
                "earlier": run.metrics["training"].get("earlier", {}) if run else {},
                "summary": comparison.summarise([self._scores(entry) for entry in members]),
            }
            for name, members in self.entries.items()
        ]

    @cached_property
    def levels(self) -> dict[str, dict[str, Any]]:
        """The baselines' scores, as if each were a front."""
        run = next(filter(baseline_fronts, self.runs), self.runs[0])
        fronts, weights = baseline_fronts(run), self.yardstick.weights[: self.yardstick.shared]
        levels = {name: self.yardstick.score(front) for name, front in fronts.items()}
        for name, scores in levels.items():
            del scores["front.sparsity"]
            utility = scores["measured.expected_utility"]
            # The runs were scored on other episodes, whose luck could reverse the order.
            if self.played and (lead := utility_lead(run, fronts[name], weights)) is not None:
                played = run.arrays["measured"][: len(weights)]
                utility = float((weights * played).sum(axis=1).mean()) - lead
            scores |= {f"{x}.expected_utility": utility for x in ("default", "measured", "direct")}
        return levels

    @cached_property
    def result(self) -> dict[str, Any]:
        first, each = self.runs[0], [baselines(run) for run in self.runs]
        keys = dict.fromkeys(key for group in self.groups for key in group["summary"])
        shared = ("kind", "episodes", "returns", "returns_intervals", "totals", "totals_intervals")
        result = {
            "source": first.metrics["source"],
            "objectives": first.objectives,
            "minimise": list(first.spec.costs),
            "units": first.spec.units,
            "gamma": first.metrics["gamma"],
            "label": first.metrics["front"]["label"],
            "weights": self.yardstick.shared,
            "reference": (self.yardstick.reference * first.spec.signs + 0.0).tolist(),
            "target": self.target,
            "definitions": {key: self.metric(key)._asdict() for key in keys},
            "groups": self.groups,
            "leader": comparison.leader(self.groups),
            "baselines": {name: {key: one[key] for key in shared} for name, one in each[0].items()},
            "baseline_scores": self.levels,
            "warnings": [{"run": r.path, **warning} for r in self.runs for warning in warnings(r)],
        }
        return result | {"summary": comparison.sentences(result, self.runs, each)}

    def metric(self, key: str) -> wording.Metric:
        return wording.metric(key, self.target == "exact convex set")

    @cached_property
    def seed_curves(self) -> list[list[dict[str, np.ndarray]]]:
        """For each group, each seed's."""
        every = [entry for entries in self.entries.values() for entry in entries]
        found = zip(every, curves.seed_curves(every, self.yardstick), strict=True)
        # A log's checks are predictions, and can't share an axis with those that were played.
        kept = iter({} if _from_log(e) and not self.predicted else own for e, own in found)
        return [[next(kept) for _ in entries] for entries in self.entries.values()]

    @property
    def predicted(self) -> bool:
        return all("log" in run.metrics for run in self.runs)

    @cached_property
    def charts(self) -> list[dict[str, Any]]:
        """Each score's learning curves by axis, with the baselines' levels."""
        charts = []
        for key, axes in curves.group_curves(self.groups, self.seed_curves).items():
            about = self.metric(key)
            title = ("Predicted: " if self.predicted else "") + wording.headed(about)
            levels = {name: x[key] for name, x in self.levels.items() if x.get(key) is not None}
            charts.append(
                {"key": key, "title": title, "scores": about.scores, "levels": levels} | axes
            )
        return charts

    def _scores(self, entry: Entry) -> dict[str, Any]:
        run, yardstick = entry.run, self.yardstick
        # A run has its own hypervolume from this point already, and a large one takes seconds.
        same = run is not None and run.metrics["reference"] == yardstick.reference.tolist()
        own = {
            f"front.{key}": run and run.metrics["front"].get(key) for key in wording.FRONT_METRICS
        }
        front = own | yardstick.score(entry.front, not same) | {"front.policies": len(entry.front)}
        weights, best = (
            yardstick.weights[: yardstick.shared],
            front.pop("measured.expected_utility"),
        )
        if run is None:
            return dict.fromkeys([comparison.LEADING, "measured.expected_utility"], best) | front
        if not self.played:
            served = run.policies.returns[run.policies.best(weights)]
            return {comparison.LEADING: float((weights * served).sum(axis=1).mean())} | front
        rules: dict[str, dict[str, Any]] = {}
        for rule in ("direct", "measured"):
            saved, returns = run.metrics[rule], run.arrays[rule][: len(weights)]
            exact = run.arrays.get("ccs", run.arrays.get("exact"))
            # A saved mean holds only if it is over exactly the weights that the runs share.
            rules[rule] = saved if saved["weights"] == len(weights) else {}
            tolerance = EXECUTED if "f1" in saved else None
            rules[rule] = rules[rule] | score_returns(weights, returns, exact, tolerance)
        default = rules[run.metrics["selection"]]
        return (
            {f"default.{key}": default.get(key) for key in ("expected_utility", "regret")}
            | front
            | {f"{rule}.{key}": rules[rule].get(key) for rule in rules for key in wording.METRICS}
        )


def _from_log(entry: Entry) -> bool:
    return entry.run is not None and "log" in entry.run.metrics
