"""The rows and columns of each table in the docs. A function gives the header, then the rows."""

from itertools import product

from table_cells import Column, beside, grid, matching, mean, number, rows, seeds, spread

EVALUATION = Column("Evaluation steps", "evaluation_steps", -2, shown=mean)
SECONDS = Column("CPU seconds", "cpu_seconds", 0, shown=mean)


def _suite(tasks):
    yield ["Task", "Learner", "Seeds", "anypref", "0.1.0", "Peer", EVALUATION.title, SECONDS.title]
    for title, task, figure, digits in tasks:
        ours, old, *peers = (
            seeds("suite", task, label, figure)
            for label in ("default", "0.1.0", "morl-baselines", "gpi-ls")
        )
        learner = matching("suite", task, "default")[-1]["algorithm"]
        figures = spread(ours, digits), mean(old, digits), mean(max(peers), digits)
        costs = [
            mean(seeds("suite", task, "default", c.figure), c.digits) for c in (EVALUATION, SECONDS)
        ]
        yield [title, f"`{learner}`", len(ours), *figures, *costs]


def noisy():
    return _suite(
        [
            ("Home battery: weightings won, of five", "home", "weightings_won", 1),
            ("Home battery: lead at the worst one", "home", "smallest_lead", 2),
            ("Compute cluster: regret", "cluster", "normalised_regret", 4),
            ("The same, continuous: regret", "cluster-continuous", "normalised_regret", 4),
            ("Stock of goods: regret", "stock", "normalised_regret", 4),
            ("Reservoir, 168 steps: regret", "reservoir", "normalised_regret", 4),
            ("Irrigation: expected utility", "irrigation", "expected_utility", 3),
        ]
    )


def standard():
    tasks = [
        ("Resource gathering, 30,000 steps", "resource-gathering", 3),
        ("Four rooms", "four-room", 2),
        ("Mountain car", "mountain-car", 1),
        ("Minecart, 150,000 steps", "minecart", 3),
        ("Lunar lander", "lunar-lander", 1),
        ("The same, continuous", "lunar-lander-continuous", 1),
        ("Hopper, two objectives", "hopper", 0),
    ]
    return _suite((title, task, "expected_utility", digits) for title, task, digits in tasks)


def small():
    tasks = {
        "Fruit tree, depth 7, with 128 on the front": "fruit-tree",
        "Deep sea treasure, with 10": "treasure",
        "The same, concave": "treasure-concave",
        "A heater and a battery, 242 states": "heating",
        "Fishwood": "fishwood",
        "A warehouse, 507 states and 25 actions": "warehouse",
    }
    return grid(
        "suite",
        "Task",
        {title: (task, "default") for title, task in tasks.items()},
        Column("Exact policies found", "exact_found", 0),
        Column("Normalised regret", "normalised_regret", 4),
        Column("Training steps", "steps", 0, shown=mean),
        EVALUATION,
        SECONDS,
    )


def records():
    yield [
        "Task",
        "Learner",
        "Seeds",
        "Best of the front",
        "As served",
        "CPU minutes",
        "Record",
        "Aim",
    ]
    for title, task, digits, *published in [
        ("Hopper, 2 objectives, 100,000 steps", "hopper", 0, "GPI-PD, about 215", 230),
        ("The same, 3,000,000 steps", "hopper-long", 0, "C-MORL, 253 at 1.5 million", 260),
        ("Half cheetah, 200,000 steps", "cheetah", 0, "GPI-LS, about 292", 310),
        ("Hopper, 3 objectives, 3,000,000 steps", "hopper-3", 0, "C-MORL, 181 at 2 million", 181),
        ("Ant, 3 objectives, 2,000,000 steps", "ant-3", 0, "GPI-LS, 241", 241),
        ("Minecart, 150,000 steps", "minecart", 3, "GPI-PD, 0.21", 0.23),
        ("Lunar lander, 100,000 steps: hypervolume / 10⁹", "lunar-lander", 2, "GPI-PD, 1.05", 1.05),
    ]:
        key = "records", task, "default"
        volumes = seeds(*key, "hypervolume", 1e-9)
        best = volumes or seeds(*key, "best_of_front")
        served = [] if volumes else seeds(*key, "as_served")
        figures = spread(best, digits), mean(served, digits)
        minutes = mean(seeds(*key, "cpu_seconds", 1 / 60), 0)
        yield [
            title,
            f"`{RECORD_LEARNERS.get(task, 'ppo')}`",
            len(best),
            *figures,
            minutes,
            *published,
        ]


RECORD_LEARNERS = dict.fromkeys(["hopper", "cheetah"], "actor-critic")
RECORD_LEARNERS |= dict.fromkeys(["minecart", "lunar-lander"], "anchored")


def further():
    labels = {"100,000 at once": "100k at once", "20,000 and then 80,000": "20k then 80k"}
    keys = {title: ("cluster", label) for title, label in labels.items()}
    return grid("suite", "Steps", keys, Column("Normalised regret", "normalised_regret", 3))


def heuristics():
    yield ["Defaults", "Four rooms, 50,000 steps", "Minecart, 60,000 steps"]
    for label in dict.fromkeys(row["label"] for row in rows("heuristics")):
        found = (
            seeds("heuristics", x, label, "expected_utility") for x in ("four-room", "minecart")
        )
        yield [label[0].upper() + label[1:], *(spread(values, 2) for values in found)]


def _labelled(task, *labels):
    return {"`{}`{}{}".format(*label.partition(" ")): (task, label) for label in labels}


def fruit():
    return grid(
        "suite",
        "Algorithm",
        _labelled("fruit-tree-5000", "anchored", "envelope in 0.1.0"),
        Column("Coverage F1", "direct_f1", 3),
        Column("AQ", "direct_quality", 3),
        Column("AQ of the predictions", "predicted_quality", 3),
    )


def treasure():
    return grid(
        "suite",
        "Algorithm",
        _labelled("treasure-40000", "anchored", "envelope in 0.1.0", "naive in 0.1.0"),
        Column("Treasures, of ten", "exact_found", 1),
        Column("Normalised regret", "direct_regret", 4),
    )


def compare():
    labels = {"`anchored`": "cold", "The same, compiled already": "warm"}
    labels["morl-baselines' Envelope"] = "morl-baselines"
    return grid(
        "compare",
        "Run",
        {title: ("fruit-tree", label) for title, label in labels.items()},
        Column("Seconds", "seconds", 0),
        Column("Peak MB", "megabytes", -1, shown=mean),
        Column("Coverage F1", "f1", 3),
        Column("AQ", "adaptation_quality", 3),
    )


def updates():
    yield ["Update", "Milliseconds"]
    labels = {"morl-baselines' Envelope": "morl-baselines", "`envelope`": "envelope"}
    labels |= {f"`anchored`, {n:,} rows in replay": f"anchored, {n}" for n in (10**4, 10**6)}
    for title, label in labels.items():
        yield [title, spread(seeds("updates", "fruit-tree", label, "milliseconds"), 1)]


def thesis():
    yield [
        "Depth, weights",
        "Algorithm, preset",
        "Seeds",
        "Recall",
        "His",
        "F1",
        "His",
        "AQ",
        "His",
    ]
    for his, preset in product(rows("thesis_published"), ("author", "paper")):
        key = f"{his['depth']}, {his['weights']}", f"{his['algorithm']}, {preset}"
        if count := len(seeds("thesis", *key, "f1")):
            pairs = [
                (spread(seeds("thesis", *key, x), 2), number(float(his[f"direct.{x}"]), 2))
                for x in ("recall", "f1", "adaptation_quality")
            ]
            yield [*key, count, *(cell for pair in pairs for cell in pair)]


def ablation():
    variants = {"None": "paper"}
    variants |= {x.capitalize(): x for x in ("no envelope maximum", "no homotopy", "our encoding")}
    return grid(
        "thesis",
        "Change",
        {title: ("6, 4", f"envelope, {variant}") for title, variant in variants.items()},
        Column("F1", "f1", 2),
        Column("AQ", "adaptation_quality", 2),
        Column("AQ of the predictions", "predicted_quality", 2),
    )


def deep_ols():
    cells = product(("raw", "image"), ("dol", "dol-fr", "dol-pr"))
    return grid(
        "deep_ols",
        "Observations, variant",
        {f"{task.title()}, `{variant}`": (task, variant) for task, variant in cells},
        Column("Mean error over iterations 3 to 20", "mean_error", 2),
        Column("Treasures kept", "policies", 1),
    )


def goals():
    yield ["Goal", "Seeds", "Result", "Days past the bound, %", "Beside", SECONDS.title]
    for title, task, figure, scale, digits, other in [
        ("Fishwood's catch, by `table`", "fishwood", "catch", 1, 2, "Exact 16.21, EUPG 15.0"),
        ("The same by `ppo`, 1,000,000 steps", "fishwood-ppo", "catch", 1, 2, ""),
        ("Concave treasures from pixels", "pixels", "found", 1, 0, "PCN 10, from positions"),
        ("Home battery's bill, 1,000,000 steps", "home", "bill", 1, 2, "Best hand rule"),
        ("Cluster's money, 3,000,000 steps", "cluster", "money", -1, 0, "Exact weighted sum"),
        ("The same, 1,000,000 steps", "cluster-short", "money", -1, 0, "Exact weighted sum"),
        ("The same with a delay of 1,500", "cluster-tight", "money", -1, 0, "Exact weighted sum"),
    ]:
        key = "goals", task, "default"
        values, risk = (
            seeds(*key, figure, scale),
            seeds(*key, "missed", 100) + seeds(*key, "long", 100),
        )
        rival = mean(seeds(*key, "rule_bill") + seeds(*key, "exact_money", -1), digits)
        cells = spread(values, digits), mean(risk, 1), f"{other} {rival}".strip()
        yield [title, len(values), *cells, mean(seeds(*key, "cpu_seconds"), 0)]


def logs():
    figures = {"Intervals that cover, %": "coverage", "Worse than the operator, %": "worse"}
    figures["Shown better, %"] = "shown_better"
    yield [
        "Task, steps",
        "Operator",
        "Learner",
        "Seeds",
        *figures,
        "Regret",
        "The operator's",
        SECONDS.title,
    ]
    tasks = {"coin": "Coin, 40,000", "hvac": "Heater, 40,000", "home": "Home battery, 96,000"}
    tasks |= {"cluster": "Cluster, 200,000", "cluster-continuous": "The same, continuous"}
    tasks["warehouse"] = "Warehouse, 100,000"
    for task, operator in product(tasks, ("random", "competent", "narrow")):
        runs = [
            row for row in rows("offline") if (row["task"], row["operator"]) == (task, operator)
        ]
        shares = [spread([100 * float(run[x]) for run in runs], 0) for x in figures.values()]
        rest = [
            mean([float(run[x]) for run in runs if run[x]], digits)
            for x, digits in (("regret", 3), ("operator_regret", 3), ("cpu", 0))
        ]
        title = tasks[task] * (operator == "random")
        yield [title, operator, f"`{runs[0]['algorithm']}`", len(runs), *shares, *rest]


def lander():
    cells = product(("discrete", "continuous"), ("fuel", "speed", "height"))
    return grid(
        "lander",
        "Actions, and all the weight on",
        {f"{mode.title()}, {name}": (mode, name) for mode, name in cells},
        Column("Left pad, %", "left", 1, 100, mean),
        Column("Crashed, %", "crashed", 1, 100, mean),
        *(Column(name.title(), name, 1) for name in ("fuel", "speed", "height")),
    )


def manners():
    names = ("brevity", "success", "coherence", "clarity")
    labels = {"Hand-crafted": "hand-crafted", "Equal weights": "equal"}
    labels |= {f"For {name}": name for name in names}
    keys = {title: ("four", label) for title, label in labels.items()}
    return grid("dialogue", "Policy", keys, *(Column(name.title(), name, 2) for name in names))


def mishearing():
    keys = {"Hand-crafted": ("errors", "hand-crafted"), "Learned": ("errors", "equal")}
    columns = Column("Success, %", "success", 1, 5), Column("Turns", "brevity", 2, -1)
    return grid("dialogue", "Policy", keys, *columns)


def dialogue():
    keys = {
        f"`fixed` ({a}, {b})": f"fixed-{a}-{b}" for a, b in ((0.5, 0.5), (0.2, 0.8), (0.8, 0.2))
    }
    keys |= {f"`{name}`": name for name in ("naive", "envelope", "anchored")}
    keys |= {"Hand-crafted": "hand-crafted", "`anchored`, with `hang_up`": "anchored-hang-up"}
    keys = {title: ("thesis", label) for title, label in keys.items()}
    table = grid("dialogue", "Policy", keys, Column("Success, %", "success_percent", 1))
    his = ["88.2 ± 0.9", "85.3 ± 1.0", "87.6 ± 0.9", "86.4 ± 1.0", "89.5 ± 0.9", "", "", ""]
    return beside(table, "The thesis's Table 5-1", his)


def _teaching(labels):
    return grid(
        "teaching",
        "Run",
        {title: ("dialogue", label) for title, label in labels.items()},
        Column("Failed, of the first 1,000", "failed", 0),
        Column("Risk index", "risk_index", 0),
        Column("Hitting time", "hitting_time", 0),
        Column("Final utility", "utility", 2),
    )


def teaching():
    return _teaching({"Alone": "alone-by-default", "With a teacher": "taught-by-default"})


def schemes():
    labels = {"Alone": "alone", "Alone, with ε from 0.02": "alone-exploring-less"}
    for how, when in product(("ea", "ca", "eapc"), ("early", "sit", "sut", "fpt")):
        labels[f"`{how}`, `{when}`"] = f"{how}-{when}"
    return _teaching(labels | {"`eapc`, `fpt`, exploring as usual": "eapc-fpt-usual-exploration"})


def timing():
    latest = {tuple(row.values())[:4]: row["cpu_seconds"] for row in rows("timing")}
    inputs = sorted({key[2:] for key in latest}, key=lambda key: (key[0] != "small", int(key[1])))
    yield ["Feature", *(f"{size.title()}, {count}" for size, count in inputs)]

    def shown(text):
        if not text[0].isdigit():
            return text.capitalize()
        seconds = float(text)
        if seconds < 1e-3:
            return f"{1e6 * seconds:.0f} µs"
        return f"{seconds:.2g}" if seconds < 10 else f"{seconds:.0f}"

    for feature in dict.fromkeys(key[0] for key in latest):
        keys = [[(feature, way, *each) for way in ("command", "Python")] for each in inputs]
        yield [feature, *(" / ".join(shown(latest[k]) for k in two if k in latest) for two in keys)]


def acting():
    yield ["Agent", "The same weights, µs", "New weights at every call, µs"]
    for name in ("table", "ppo", "anchored", "envelope", "actor-critic"):
        times = (seeds("overheads", "act", name, weights) for weights in ("same", "new"))
        yield [f"`{name}`", *(spread(each, 0) for each in times)]


def stepping():
    yield ["Copies", "The loop's own µs a step", "The learner's calls"]
    for copies in ("1", "4", "64"):
        parts = (seeds("overheads", "host loop", copies, x) for x in ("loop", "learner"))
        yield [copies, *(spread(part, 0) for part in parts)]
