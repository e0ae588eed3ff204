"""Warnings about a finished agent. Each needs evidence that the task allows better."""

import shlex
from collections.abc import Iterator

import numpy as np

from anypref.front.scaling import magnitudes
from anypref.report.data import RunData

NOISE = 3.0  # standard errors within which a difference may be chance
NOTABLE = 0.05  # a share of an objective's scale
LOOPS = 0.01  # the share of episodes worth a warning, as each loop loses so much
OVERPROMISE = 0.15  # the mean shortfall from a prediction, as a share of the scale


def warnings(run: RunData) -> list[dict[str, str]]:
    checks = {
        "not_measured": _not_measured,
        "ignores_weights": _ignores_weights,
        "loops": _loops,
        "overpromises": _overpromises,
    }
    return [{"kind": kind, "message": text} for kind, find in checks.items() for text in find(run)]


def _not_measured(run: RunData) -> Iterator[str]:
    if not run.measured:
        basis = "It is what the network predicts from a log, and real returns can be worse."
        if run.behaviour is not None:
            basis = (
                "It is estimated on logged rows that training never saw, and holds only if the "
                "log shows all that the operator acted on."
            )
        yield (
            f"This front is not measured. {basis} If you have the environment, measure it with "
            f"`anypref analyse {shlex.quote(run.path)} --env SOURCE`."
        )


def _ignores_weights(run: RunData) -> Iterator[str]:
    if len(run.objectives) == 1 or run.metrics["algorithm"] == "fixed":
        return
    if run.behaviour is not None:  # a log may support one way to act, or be too noisy to tell
        return
    returns, exact = run.policies.returns, run.arrays.get("exact")
    noise = NOISE * run.policies.stderr.max(axis=0) + 1e-5 * magnitudes(returns)
    if (np.ptp(returns, axis=0) > noise).any():
        direct, served = run.arrays.get("direct"), run.arrays.get("measured")
        if direct is None or served is None or np.ptp(direct, axis=0).any():
            return
        weights = run.arrays["weights"][: len(direct)]
        loss = (weights * (served - direct - _evaluation_noise(run))).sum(axis=1)
        if (loss / (weights @ _scales(run))).mean() > NOTABLE:
            yield (
                "Under direct selection the agent ignores its weights: all "
                f"{len(direct):,} weightings gave the same returns. {_advice(run)}"
            )
    elif exact is not None:
        if (np.ptp(exact, axis=0) > noise).any():
            yield (
                "The agent ignores its weights: its front is one outcome, and the task has "
                f"{len(exact):,} trade-offs. Train for longer."
            )
    elif not _objectives_agree(run.episodes[:, 2:]):
        yield (
            "The agent seems to ignore its weights: its front is one outcome. Unless one "
            "behaviour is best for every objective, train for longer or on more data."
        )


def _objectives_agree(totals: np.ndarray) -> bool:
    """Whether a training episode came near the best of every objective at once."""
    if not len(totals):
        return False
    return bool((totals >= totals.max(axis=0) - NOTABLE * np.ptp(totals, axis=0)).all(axis=1).any())


def _loops(run: RunData) -> Iterator[str]:
    """Reaching the time limit is a fault only where ending is better in every objective."""
    if "direct" not in run.metrics:
        return
    policies, evaluation = run.policies, run.metrics["evaluation"]
    cap, lengths = _time_limit(run), run.episodes[:, 1]
    none_ended = min(policies.unfinished.min(), run.metrics["direct"]["unfinished"]) == 1
    one_length = len(lengths) > 1 and not np.ptp(lengths)
    if none_ended and (cap < evaluation["episode_cap"] or one_length):
        return
    waiting, ended = policies[policies.unfinished > 0.5], run.episodes[lengths < cap, 2:]
    totals = waiting.totals
    if totals is None:  # a loop's rewards come at a steady rate
        totals = waiting.returns * cap / (run.metrics["gamma"] ** np.arange(cap)).sum()
    sample = ended[:: 1 + len(ended) // 500]
    stuck = sum(
        _beats(sample, row, NOTABLE * np.abs(row)).sum() > len(sample) / 4 for row in totals
    )
    if stuck:
        yield (
            f"The agent loops: {stuck:,} of its {len(policies):,} policies run until the limit of "
            f"{cap:,} steps, though training episodes that ended did better. Train for longer."
        )
        return
    excess = run.metrics["direct"]["unfinished"] - run.metrics["measured"]["unfinished"]
    if excess < LOOPS:
        return
    margin = NOTABLE * _scales(run) + _evaluation_noise(run)
    direct = run.arrays["direct"][:500]
    share = min(excess, np.mean([_beats(policies.returns, row, margin).any() for row in direct]))
    if share >= LOOPS:
        yield (
            f"Under direct selection the agent loops: about {share:.0%} of its episodes run until "
            f"the limit of {cap:,} steps, where another policy ends and does better. {_advice(run)}"
        )


def _time_limit(run: RunData) -> int:
    """Where unfinished episodes stop. A task can truncate itself before any limit that we know."""
    evaluation = run.metrics["evaluation"]
    return evaluation.get("longest_episode", evaluation["episode_cap"])


def _beats(others: np.ndarray, row: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """Which of `others` are no worse than `row` anywhere, and better by `margin` somewhere."""
    gains = others - row
    return (gains >= -1e-5 * np.abs(row)).all(axis=1) & (gains > margin).any(axis=1)


def _overpromises(run: RunData) -> Iterator[str]:
    arrays = run.arrays
    if "direct" not in arrays or not {"predicted", "predicted_utility"} & set(arrays):
        return
    achieved, scales, noise = arrays["direct"], _scales(run), _evaluation_noise(run)
    if "predicted" in arrays:
        names, predicted = run.objectives, arrays["predicted"]
    else:
        weights = arrays["weights"][: len(achieved)]
        names, predicted = ["utility"], arrays["predicted_utility"][:, None]
        achieved = (weights * achieved).sum(axis=1, keepdims=True)
        scales, noise = weights @ scales[:, None], weights @ noise[:, None]
    # The network bootstraps through a time limit, so it rightly predicts more than was played.
    beyond = run.metrics["gamma"] ** _time_limit(run)
    slack = noise + beyond * run.metrics["direct"]["unfinished"] * np.abs(predicted)
    shortfall = ((predicted - achieved - slack).clip(0) / scales).mean(axis=0)
    worst = int(shortfall.argmax())
    if shortfall[worst] > OVERPROMISE:
        gap = (predicted - achieved)[:, worst].clip(0).mean()
        yield (
            f"The agent predicts returns that it doesn't achieve: {names[worst]} is worse by "
            f"{gap:.3g} on average. Rely on the measured front, or train for longer."
        )


def _scales(run: RunData) -> np.ndarray:
    """A size for each objective that stays meaningful when the front is a single point."""
    found = run.policies.returns
    returns = np.concatenate([found, run.arrays.get("exact", found)])
    return np.maximum(np.ptp(returns, axis=0), 0.5 * magnitudes(returns))


def _evaluation_noise(run: RunData) -> np.ndarray:
    """How far chance can move one weighting's evaluated returns: [M]."""
    deviation = (run.policies.stderr * np.sqrt(run.policies.episodes)[:, None]).mean(axis=0)
    return NOISE * deviation / np.sqrt(run.metrics["evaluation"]["episodes_per_weight"])


def _advice(run: RunData) -> str:
    if run.metrics["selection"] == "measured":
        return "Measured selection, the default here, avoids this."
    return "Use --selection measured, or train for longer."
