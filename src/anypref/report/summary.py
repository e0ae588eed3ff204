"""A run in a few plain sentences: what it learned, how that compares, how surely, and what next."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from anypref.front.scaling import ranges
from anypref.report import wording
from anypref.report.data import RunData
from anypref.report.wording import counted, figure, listed, share
from anypref.store.folder import command

RANGES = 4  # objectives whose range is put in words


def summary(run: RunData, baselines: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each has a topic and a text, and `alert` if the run falls short of a baseline."""
    rules = [_rule(f"`{name}`", one) for name, one in baselines.items() if one["kind"] == "rule"]
    compared = [*_logged(run.metrics), *rules, *constants(run.metrics)]
    topics = [
        *(("compared", text, alert) for text, alert in compared if alert),
        ("learned", _learned(run), False),
        *(("compared", text, alert) for text, alert in compared if not alert),
        *(("optimum", text, False) for text in _optimum(run.metrics)),
        ("certainty", _certainty(run), False),
        ("training", _training(run), False),
    ]
    return [{"topic": topic, "text": text, "alert": alert} for topic, text, alert in topics]


def _learned(run: RunData) -> str:
    policies, spec = run.policies, run.spec
    whole = policies.played_out.all()
    values = policies.estimate(discounted=not whole).mean * spec.signs
    spans = []
    for name, column in zip(spec.objectives[:RANGES], values.T, strict=False):
        ends = dict.fromkeys([figure(column.min(), 3), figure(column.max(), 3)])
        unit = f" {spec.units[name]}" if name in spec.units else ""
        spans.append(f"{name} {'from ' * (len(ends) > 1)}{' to '.join(ends)}{unit}")
    what = f"{len(policies):,} ways to trade off {listed(spec.objectives, 9)}"
    if len(policies) == 1:
        what = f"one policy for {listed(spec.objectives, 9)}"
    basis = "In an average episode" if whole else "In discounted returns"
    lower = f" Lower is better for {listed(spec.costs, 9)}." if spec.costs else ""
    subject = "it gives" if len(policies) == 1 else "they give"
    return f"The run learned {what}. {basis} {subject} {listed(spans)}.{lower}"


def _logged(metrics: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    if text := wording.verdict(metrics):
        yield text, not metrics["improvement"]["better"]


def _rule(name: str, rule: Mapping[str, Any]) -> tuple[str, bool]:
    surely, likely = (
        [str(row + 1) for row in rule[k]] for k in ("beaten_by", "beaten_on_average_by")
    )
    better, worse = rule["weightings"]["better"], rule["weightings"]["worse"]
    episodes = f"on the same {counted(rule['episodes'], 'episode')}"
    text = f"No policy is shown to beat {name} outright, {episodes}."
    if surely:
        who = f"Policy {surely[0]} beats" if len(surely) == 1 else f"Policies {listed(surely)} beat"
        text = f"{who} {name} outright, {episodes}: better in some objective, and worse in none."
    elif likely:
        who = f"Policy {likely[0]} does" if len(likely) == 1 else f"Policies {listed(likely)} do"
        text += f" {who} on average, but that could be chance."
    text += f" The run is better for {share(better)} of weightings"
    if not (wins := rule["wins"]):
        return f"{text}, and {name} for none.", not (better or surely)
    least = max(wins["least_importance"], key=wins["least_importance"].get)
    clearest = [f"{key} {100 * x:.0f}" for key, x in wins["importance"].items() if x >= 0.005]
    text += f", and {name} still wins for {share(worse)}"
    if len(wins["importance"]) > 1:
        if (part := int(100 * wins["least_importance"][least])) >= 10:
            text += f", all of which give {least} at least {part}% of the importance"
        text += f". Its lead is clearest at importance {', '.join(clearest)}"
    return text + ".", worse > better or not (better or surely)


def constants(metrics: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    if (found := metrics.get("constants")) is None:
        return
    if "better" not in found:
        if error := found.get("error"):
            yield f"The environment failed under a constant action. {error}", False
        else:
            yield "No steps were left to try constant actions: `analyse --episodes N` does.", False
        return
    best = f"the best of {counted(found['tried'], 'constant action')}"
    worse = f" A constant action is better for {share(found['worse'])}." * bool(found["worse"])
    if found["better"]:
        text = f"The run beats {best} for {share(found['better'])} of the weightings tried.{worse}"
        yield text, found["worse"] > found["better"]
    elif found["ahead"]:
        yield (
            f"This run is not shown to beat {best}: on {found['episodes']:,} paired episodes, any "
            f"lead could be chance. `analyse --episodes N` plays more.{worse}",
            True,
        )
    else:
        text = f"This run does not beat constant actions. At every weighting tried, {best} does as "
        yield f"{text}well.{worse}", True


def _optimum(metrics: Mapping[str, Any]) -> Iterator[str]:
    if "published" in metrics:
        yield "This agent beats the task's published front, which is therefore only a reference."
    if (found := metrics["front"].get("exact_found")) is not None:
        exact = metrics["exact"]
        scope = " that weights can select" * exact.get("convex_only", False)
        yield f"Found {found:,} of the {exact['policies']:,} exact trade-offs{scope}."


def _certainty(run: RunData) -> str:
    policies, seed = run.policies, "This is one seed, and another may learn another front."
    label = run.metrics["front"]["label"]
    if label == "predicted":
        return "The figures are the network's own predictions, and nothing has checked them."
    low, high = policies.episodes.min(), policies.episodes.max()
    episodes = counted(high, "episode") if low == high else f"{low:,} to {high:,} episodes"
    basis = f"measured after training, on {episodes} a policy"
    if label == "estimated":
        basis = "estimated from logged episodes that training never saw"
    margins = policies.estimate(discounted=True).margins().max(axis=0)
    if not margins.any():
        return f"The figures are {basis}, and those showed no randomness. {seed}"
    widths = np.median(margins / ranges(policies.returns), axis=0)
    of = "range on the front" if len(policies) > 1 else "size"
    return (
        f"The figures are {basis}. The least certain objective is {run.objectives[widths.argmax()]}"
        f", whose 95% intervals are typically ± {share(widths.max())} of its {of}. {seed}"
    )


def _training(run: RunData) -> str:
    more = run.metrics["training"].get("more")
    if "log" in run.metrics:
        return "To learn more, log more: above all, actions that the present operator seldom takes."
    steps = more["steps"] if more and "steps" in more else 2 * run.metrics["training"]["steps"]
    further = command("learn", "--from", Path(run.path), "--steps", str(steps or 100_000))
    if not more:
        return f"This run can't tell whether more training would help. To try: `{further}`"
    if "gain" not in more:
        return "More training would not help: every action has been tried in every state."
    low, high = more["interval"]
    verdict = {
        True: "More training would probably help.",
        False: "More of the same training is unlikely to help.",
        None: "It is too close to tell whether more training would help.",
    }[more["helps"]]
    return (
        f"{verdict} The last two thirds of training changed utility by {more['gain']:+.1%} of the "
        f"objectives' scales (95% interval {low:+.1%} to {high:+.1%}, on {more['episodes']:,} "
        f"paired episodes)." + f" To try: `{further}`" * (more["helps"] is not False)
    )
