"""What a run's page needs to pick a policy and to show it, in the user's signs."""

import base64
import hashlib
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from anypref.agent.selection import CAUTION, Policies
from anypref.evaluation import versus
from anypref.front.intervals import Estimate
from anypref.report.baselines import BASES
from anypref.report.data import RunData
from anypref.report.page import brief

ALONG = 41  # points on each curve of the lead over a rule


def explorer(run: RunData, baselines: Mapping[str, Any]) -> dict[str, Any]:
    table, signs = run.table, run.spec.signs
    differ = table.totals is not None and not np.allclose(table.totals, table.returns, 1e-6, 0)
    return {
        "stamp": hashlib.sha256(table.returns.tobytes()).hexdigest()[:16],
        "front_size": len(run.policies),
        "returns": _basis(run, discounted=True),
        "totals": _basis(run, discounted=False) if differ else None,
        "whole": table.played_out,
        "gamma": run.metrics["gamma"],
        "ranges": versus.front_ranges(table),
        "merits": table.merits if table.bias is not None else None,  # costs negated
        "episodes": table.episodes,
        "baselines": [*_logged(run), *(_baseline(run, *one) for one in baselines.items())],
        "playback": run.playback and _playback(run, signs),
        "command": None if run.stored else _command(run),
    }


def _figures(estimate: Estimate, signs: np.ndarray) -> list[Any]:
    """The mean and the ends of its interval: [..., M, 3]."""
    ends = np.sort(np.stack(estimate.interval(), axis=-1) * signs[:, None])
    return brief(np.concatenate([(estimate.mean * signs)[..., None], ends], axis=-1))


def _basis(run: RunData, discounted: bool) -> dict[str, Any]:
    """Means and doubts keep every digit, so that the page picks as `choose --no-confirm` does."""
    table, estimated = run.table, run.metrics["front"]["label"] == "estimated"
    estimate = table.estimate(discounted)
    picking = table.simultaneous().estimate(discounted) if estimated else estimate
    doubt = picking.margins()
    return {
        "means": estimate.mean * run.spec.signs + 0.0,
        "figures": _figures(estimate, run.spec.signs) if doubt.any() else None,
        "doubt": doubt.transpose(1, 2, 0) if doubt.any() else None,  # towards worse, and better
        "merits": None if table.bias is None else picking.interval(CAUTION)[0],
    }


def _logged(run: RunData) -> list[dict[str, Any]]:
    if run.behaviour is None:
        return []
    own: Policies = run.behaviour.at_gamma(run.metrics["gamma"])
    result: dict[str, Any] = {"name": "logged behaviour", "kind": "logged", "differences": {}}
    for basis, discounted in BASES.items():
        if discounted or (own.totals is not None and run.table.totals is not None):
            result[basis] = _figures(own.estimate(discounted), run.spec.signs)[0]
            gains = run.table.gains(own, discounted)
            result["differences"][basis] = _figures(gains, run.spec.signs)
    return [result]


def _baseline(run: RunData, name: str, one: Mapping[str, Any]) -> dict[str, Any]:
    def figures(source: Mapping[str, Any], basis: str) -> list[Any] | None:
        parts = [source[basis], source[f"{basis}_intervals"]]
        if parts[0] is None:
            return None
        means, ends = (np.array([*x.values()] if isinstance(x, dict) else x) for x in parts)
        return brief(np.concatenate([means[..., None], ends], axis=-1))

    result = {"name": name, "kind": one["kind"], "episodes": one["episodes"]}
    result |= {basis: figures(one, basis) for basis in BASES}
    if one["kind"] == "constant":
        return result
    assert run.playback is not None
    index = run.playback.names.index(name)
    basis = int(bool(run.table.played_out.all()))
    episodes = run.playback.baselines[basis, index, : run.playback.samples.shape[1] * 4]
    return result | {
        "differences": {basis: figures(one["differences"], basis) for basis in BASES},
        "beaten_by": one["beaten_by"],
        "wins": one["wins"] and [round(100 * x) for x in one["wins"]["importance"].values()],
        "samples": _packed(episodes * run.spec.signs),
        "leads": _leads(run, index) if len(run.objectives) > 1 else None,
    }


def _leads(run: RunData, index: int) -> list[Any]:
    """As one objective takes from none to all of the importance: the lead and its margin."""
    assert run.playback is not None
    count, along = len(run.objectives), np.linspace(0, 1, ALONG)[:, None]
    lines = [along * own + (1 - along) * (1 - own) / (count - 1) for own in np.eye(count)]
    found = [versus.leads(run.playback, run.table, index, line) for line in lines]
    return [brief(np.stack([one.mean, one.margin])) for one in found]


def _playback(run: RunData, signs: np.ndarray) -> dict[str, Any]:
    playback = run.playback
    assert playback is not None
    actions = run.spec.actions
    return {
        "samples": _packed(playback.samples * signs),
        "each": playback.samples.shape[1],
        "steps": _packed(playback.steps),
        "spans": playback.spans,
        "columns": playback.columns,
        "action_names": playback.action_names,
        "counts": actions.counts,
        "starts": actions.starts,
    }


def _packed(values: np.ndarray) -> str:
    """As float32 in base64, which is quicker to write than digits and can hold NaN."""
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def needs_env(run: RunData) -> bool:
    return run.task["source"] is None or not run.measured


def _command(run: RunData) -> dict[str, Any]:
    more = ["--selection", "measured"] * (run.metrics["selection"] != "measured")
    return {
        "run": shlex.quote(str(Path(run.path).absolute())),
        "more": more + ["--env", "SOURCE"] * needs_env(run),
    }
