"""Fill in the docs' tables from the CSV files here, which hold every seed.

A page marks a table's place with `<!-- table: NAME -->` and `<!-- end -->`.
"""

import csv
import re
from functools import cache
from pathlib import Path

from anypref.front.intervals import bootstrap_interval

HERE = Path(__file__).parent
PLACE = re.compile(r"<!-- table: ([\w-]+) -->\n.*?<!-- end -->", re.S)
NOT_RUN = "Not run"


@cache
def rows(name):
    with (HERE / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def seeds(name, *key):
    """The latest value of each seed, for a task, a label and a figure."""
    found = [row for row in rows(name) if (row["task"], row["label"], row["figure"]) == key]
    return list({row["seed"]: float(row["value"]) for row in found}.values())


def number(value, digits):
    return f"{round(value, digits) + 0.0:,.{max(digits, 0)}f}".replace("-", "−")


def mean(values, digits):
    return number(sum(values) / len(values), digits) if values else ""


def spread(values, digits):
    """The mean, with its interval if the seeds differ."""
    if not values:
        return NOT_RUN
    middle, low, high = (number(x, digits) for x in bootstrap_interval(values))
    return middle + f" ({low} to {high})" * (low != high)


def learner(task):
    found = [row for row in rows("suite") if (row["task"], row["label"]) == (task, "default")]
    return f"`{found[-1]['algorithm']}`" if found else ""


def suite_row(title, task, figure, digits):
    ours, old, peer = (
        seeds("suite", task, label, figure) for label in ("default", "0.1.0", "morl-baselines")
    )
    peer = max(peer, seeds("suite", task, "gpi-ls", figure) or peer)  # the better, in utility
    costs = [(task, "default", "evaluation_steps", -3), (task, "default", "cpu_seconds", 0)]
    costs += [(task, "0.1.0", "cpu_seconds", 0)]
    figures = [spread(ours, digits), len(ours), spread(old, digits), mean(peer, digits)]
    return [title, learner(task), *figures, *(mean(seeds("suite", *key), d) for *key, d in costs)]


SUITE = ["Task", "Learner", "Default", "Seeds", "0.1.0", "Peer", "Evaluation steps"]
SUITE += ["CPU seconds", "0.1.0's"]


def noisy():
    yield ["Task and figure", *SUITE[1:]]
    yield suite_row("Home battery: weightings won, of five", "home", "weightings_won", 1)
    yield suite_row("Home battery: lead at the worst one", "home", "smallest_lead", 2)[:6]
    plants = {"Compute cluster": "cluster", "The same, continuous": "cluster-continuous"}
    plants |= {"Stock of goods": "stock", "Reservoir, 168 steps": "reservoir"}
    for title, task in plants.items():
        yield suite_row(f"{title}: regret", task, "normalised_regret", 4)
    yield suite_row("Irrigation: expected utility", "irrigation", "expected_utility", 3)


def standard():
    yield SUITE
    for title, task, digits in [
        ("Resource gathering, 30,000 steps", "resource-gathering", 3),
        ("Four rooms", "four-room", 2),
        ("Mountain car", "mountain-car", 1),
        ("Minecart, 150,000 steps", "minecart", 3),
        ("Lunar lander", "lunar-lander", 1),
        ("The same, continuous", "lunar-lander-continuous", 1),
        ("Hopper, two objectives", "hopper", 0),
    ]:
        yield suite_row(title, task, "expected_utility", digits)


def records():
    yield ["Task", "Best of the front", "As served", "Seeds", "CPU minutes", "Record", "Our aim"]
    for title, task, digits, *published in [
        ("Hopper, 2 objectives, 100,000 steps", "hopper", 0, "GPI-PD, about 215", 230),
        ("The same, 280,000 steps", "hopper-long", 0, "C-MORL, 253 at 1.5 million", 260),
        ("Half cheetah, 200,000 steps", "cheetah", 0, "GPI-LS, about 292", 310),
        ("Hopper, 3 objectives, 280,000 steps", "hopper-3", 0, "C-MORL, 181 at 2 million", 181),
        ("Ant, 3 objectives, 280,000 steps", "ant-3", 0, "GPI-LS, 241", 241),
        ("Minecart, 150,000 steps", "minecart", 3, "GPI-PD, 0.21", 0.23),
    ]:
        best, served, seconds = (
            seeds("records", task, "default", figure)
            for figure in ("best_of_front", "as_served", "cpu_seconds")
        )
        figures = spread(best, digits), mean(served, digits), len(best)
        yield [title, *figures, mean([x / 60 for x in seconds], 0), *published]
    volumes = [x / 1e9 for x in seeds("records", "lunar-lander", "default", "hypervolume")]
    minutes = [x / 60 for x in seeds("records", "lunar-lander", "default", "cpu_seconds")]
    title = "Lunar lander, 100,000 steps: hypervolume / 10⁹"
    yield [title, spread(volumes, 3), "", len(volumes), mean(minutes, 0), "GPI-PD, 1.05", 1.05]


THESIS = {"recall": "direct.recall", "f1": "direct.f1"}
THESIS |= {"adaptation_quality": "direct.adaptation_quality"}


def thesis():
    yield [
        "Depth, weights",
        "Algorithm, preset",
        "Seeds",
        *["Recall", "His", "F1", "His", "AQ", "His"],
    ]
    for his in rows("thesis_published"):
        for preset in ("author", "paper"):
            key = f"{his['depth']}, {his['weights']}", f"{his['algorithm']}, {preset}"
            if count := len(seeds("thesis", *key, "f1")):
                pairs = [
                    (spread(seeds("thesis", *key, figure), 2), number(float(his[column]), 2))
                    for figure, column in THESIS.items()
                ]
                yield [*key, count, *(cell for pair in pairs for cell in pair)]


def ablation():
    yield ["Change", "F1", "AQ", "AQ of the predictions"]
    for variant in ("paper", "no envelope maximum", "no homotopy", "our encoding"):
        figures = ("f1", "adaptation_quality", "predicted_quality")
        cells = [spread(seeds("thesis", "6, 4", f"envelope, {variant}", x), 2) for x in figures]
        yield ["None" if variant == "paper" else variant.capitalize(), *cells]


def lander():
    yield ["Actions", "Weight on", "Seeds", "Left pad %", "Crashed %", "Fuel", "Speed", "Height"]
    for mode in ("discrete", "continuous"):
        for name in (objectives := ("fuel", "speed", "height")):
            shares = [
                [100 * x for x in seeds("lander", mode, name, o)] for o in ("left", "crashed")
            ]
            totals = [spread(seeds("lander", mode, name, figure), 1) for figure in objectives]
            if shares[0]:
                yield [mode.title(), name, len(shares[0]), *(mean(x, 1) for x in shares), *totals]


def timing():
    latest = {tuple(row.values())[:4]: row["cpu_seconds"] for row in rows("timing")}
    inputs = sorted({key[2:] for key in latest}, key=lambda key: (key[0] != "small", int(key[1])))
    yield ["Feature", *(f"{size.title()}, {count} objectives" for size, count in inputs)]

    def shown(text):
        if not text[0].isdigit():
            return text.capitalize()
        return f"{1e6 * float(text):.0f} µs" if float(text) < 1e-3 else f"{float(text):.2g}"

    for feature in dict.fromkeys(key[0] for key in latest):
        keys = [[(feature, way, *each) for way in ("command", "Python")] for each in inputs]
        cells = [" / ".join(shown(latest[k]) for k in pair if k in latest) for pair in keys]
        yield [
            feature,
            *(re.sub(r"[\d.]+e\+\d+", lambda m: f"{float(m[0]):.0f}", c) for c in cells),
        ]


def acting():
    yield ["Agent", "The same weights, µs", "New weights at every call, µs"]
    for name in ("table", "ppo", "anchored", "envelope", "actor-critic"):
        yield [
            f"`{name}`",
            *(spread(seeds("overheads", "act", name, x), 0) for x in ("same", "new")),
        ]


def stepping():
    yield ["Copies", "The loop's own µs a step", "The learner's calls"]
    for copies in ("1", "4", "64"):
        parts = (seeds("overheads", "host loop", copies, x) for x in ("loop", "learner"))
        yield [copies, *(spread(part, 1) for part in parts)]


def manners():
    names = ("brevity", "success", "coherence", "clarity")
    yield ["Policy", "Seeds", *(name.title() for name in names)]
    for label in ("hand-crafted", "equal", *names):
        totals = [seeds("dialogue", "four", label, name) for name in names]
        title = {"hand-crafted": "Hand-crafted", "equal": "Equal weights"}.get(
            label, f"For {label}"
        )
        yield [title, len(totals[0]), *(spread(each, 2) for each in totals)]


def mishearing():
    yield ["Policy", "Seeds", "Success %", "Turns"]
    for title, label in (("Hand-crafted", "hand-crafted"), ("Learned, at equal weights", "equal")):
        success, brevity = (seeds("dialogue", "errors", label, x) for x in ("success", "brevity"))
        yield [
            title,
            len(success),
            spread([5 * x for x in success], 1),
            spread([-x for x in brevity], 2),
        ]


MAKERS = (
    mishearing,
    manners,
    noisy,
    standard,
    records,
    thesis,
    ablation,
    lander,
    timing,
    acting,
    stepping,
)
TABLES = {maker.__name__: maker for maker in MAKERS}


def markdown(name):
    header, *body = TABLES[name]()
    lines = [
        " | ".join(["", *map(str, row), *[""] * (len(header) - len(row)), ""])
        for row in (header, *body)
    ]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join([f"<!-- table: {name} -->", *map(str.strip, lines), "<!-- end -->"])


def filled(page):
    return PLACE.sub(lambda found: markdown(found[1]), page.read_text("utf-8"))


if __name__ == "__main__":
    for page in (HERE.parent / "docs").glob("*.md"):
        page.write_text(filled(page), "utf-8")
