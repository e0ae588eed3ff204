"""Curves over seeds, who leads, other tools' fronts, another discount, plots and tables."""

import csv
import json
import shutil
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import numpy as np
import pytest
from goal_tasks import __file__ as TASKS
from scripted import Harvest, scripted_run

import anypref
from anypref import AnyprefError
from anypref.api.compare import Comparison
from anypref.api.report import read_run
from anypref.components.episodes import Counts
from anypref.config.resolve import resolve
from anypref.evaluation.assess import evaluation_weights
from anypref.evaluation.trials import draw_seeds
from anypref.front import metrics
from anypref.front.weights import rescale
from anypref.report.comparison import LEADING, leader, summarise
from anypref.report.curves import band
from anypref.store.files import read_json
from anypref.store.folder import RunFolder
from anypref.training.checks import own_weights
from anypref.training.monitor import Monitor
from anypref.training.notes import Notes

NAME = "a_b & $c$"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Two seeds of a task with a cost, whose checks outlive their checkpoints."""
    out = tmp_path_factory.mktemp("papers") / "bets"
    limits = {"evaluation.steps": 6000, "evaluation.checks": 3}
    anypref.learn(f"{TASKS}:Bets", algorithm="table", steps=6000, seeds=2, set=limits, out=out)
    for path in out.glob("*/checkpoint.safetensors"):
        path.unlink()
    return out


@pytest.fixture
def bets(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["seed,steps,Fees,profit,note", "0,9,0,1,x", "0,99,0,3,", "0,99,12,5,", "1,99,4,4,"]
    Path(f"{NAME}.csv").write_text("\n".join(rows))
    return Path(shutil.copytree(stored, "bets"))


def test_curves_score_each_checks_saved_front(bets):
    comparison = Comparison([read_run(run) for run in RunFolder(bets).runs()])
    saved = [read_json(bets / f"seed-{seed}" / "checks.json")["checks"] for seed in (0, 1)]
    yardstick, [[first, _]] = comparison.yardstick, comparison.seed_curves
    weights = evaluation_weights(2)
    assert len(saved[0]) > 1
    for index, check in enumerate(saved[0]):
        front = check["front"]
        wanted = {
            "measured.expected_utility": metrics.expected_utility(
                front, weights[: yardstick.shared]
            ),
            "front.hypervolume": metrics.hypervolume(front, yardstick.reference),
            "front.sparsity": metrics.sparsity(front),
            "front.igd": metrics.igd(front, yardstick.target),
            "front.max_utility_loss": metrics.max_utility_loss(front, yardstick.target, weights),
        }
        for key, value in wanted.items():
            assert first[key][index] == pytest.approx([check["steps"], check["seconds"], value])
    assert (first["direct.expected_utility"] <= first["measured.expected_utility"] + 1e-9).all()
    for chart in comparison.charts:
        assert [chart[axis][0]["seeds"] for axis in ("steps", "seconds")] == [2, 2]


def test_a_band_is_students_interval_where_all_seeds_have_checks():
    seeds = [np.array([[0, 0], [10, 10.0]]), np.array([[5, 7], [10, 14.0], [20, 0]])]
    line = band(seeds)
    assert line["x"].tolist() == [5, 10] and line["mean"].tolist() == [6, 12]
    assert line["high"] - line["mean"] == pytest.approx([12.706, 2 * 12.706], rel=1e-4)
    assert band(seeds[:1])["low"] is None


@pytest.mark.parametrize(
    ("ours", "theirs", "interval"),
    [
        ([10, 11, 12], [1, 2, 3], [9 - 2.267, 9 + 2.267]),  # t(4) is 2.776
        ([10, 11, 12], [9, 10, 11], [1 - 2.267, 1 + 2.267]),
        ([100], [1, 2, 3], None),
    ],
)
def test_a_lead_is_clear_only_beyond_the_seeds_spread(ours, theirs, interval):
    sides = {"theirs": theirs, "ours": ours}
    summaries = {name: summarise([{LEADING: x} for x in side]) for name, side in sides.items()}
    lead = leader([{"name": name, "summary": summary} for name, summary in summaries.items()])
    gap = lead["gaps"]["theirs"]
    assert lead["name"] == "ours" and gap["clear"] == bool(interval and interval[0] > 0)
    assert gap["interval"] == (interval and pytest.approx(interval, abs=1e-3))


def test_another_tools_front_is_scored_beside_ours_in_the_users_signs(bets, cli):
    words = ("analyse", bets, f"{NAME}.csv", "--reference", "0,20")
    result = json.loads(cli(*words, "--json").stdout)
    ours, theirs = result["groups"]
    assert (theirs["name"], theirs["label"], theirs["seeds"]) == (NAME, "given", [0, 1])
    assert result["reference"] == result["runs"][0]["reference"] == [0, 20]
    assert theirs["summary"]["front.hypervolume"]["seeds"] == [3 * 20 + 2 * 8, 4 * 16]
    utility = (evaluation_weights(2)[: result["weights"]] @ [4, -4]).mean()
    assert theirs["summary"][LEADING]["seeds"][1] == pytest.approx(utility)
    assert result["leader"]["name"] == "table" and ours["budget"]["steps"]["mean"] == 6000
    assert result["definitions"]["front.igd"] == {
        "title": "IGD",
        "scores": "Pareto front",
        "better": "lower",
    }
    text = cli(*words).stdout
    for part in ("`table` leads", "could be chance", "2 seeds, 6,000 steps", "taken as given"):
        assert part in text
    assert "(0, 20)" in text and "fees counts negative" in text


@pytest.mark.parametrize(
    "text", ["3,0\n5,12\n4,12", "objective_1;objective_2\n3;0\n5;12", ",0,1\n0,3.0,0.0\n1,5.0,12.0"]
)
def test_unnamed_columns_are_taken_in_order(bets, text):
    Path("other.csv").write_text(text)
    summary = anypref.analyse(bets, "other.csv", reference=[0, 20])["groups"][1]["summary"]
    assert (summary["front.hypervolume"]["mean"], summary["front.policies"]["mean"]) == (76, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no front"),
        ("profit,tax\n1,2", "a column for each of profit, fees"),
        ("1,2,3", "3 columns"),
        ("profit,fees\n1,2\n1,nan", "Row 3 .* finite"),
        ("profit,fees\n1,2\n1", "Row 3 .* cells"),
        ("profit,fees\n3,0\n5,-12", "'fees' is a positive cost"),
    ],
)
def test_a_faulty_front_is_refused(bets, text, message):
    Path("other.csv").write_text(text)
    with pytest.raises(AnyprefError, match=message):
        anypref.analyse(bets, "other.csv")


def test_another_discount_is_measured_and_leaves_the_run_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    short = {"env_args": {"days": 10}, "evaluation.steps": 600}
    runs = [scripted_run(Harvest, f"run-{x}", gamma=x, **short).path for x in (0.5, 0.99)]
    before = {path: path.read_bytes() for path in runs[0].rglob("*.*")}
    assert anypref.load(runs[0]).front["comfort"].max() == 5
    result = anypref.analyse(runs[0], gamma=1)
    assert result["front"] == [[0, 0], [9, -10]] and "predicted" not in result["metrics"]
    assert (result["metrics"]["gamma"], result["metrics"]["training_gamma"]) == (1, 0.5)
    assert len(anypref.analyse(*runs, gamma=0.99)["groups"]) == 2
    assert before == {path: path.read_bytes() for path in runs[0].rglob("*.*")}


def test_plots_and_tables_keep_text_as_text_and_replace_only_their_own(bets):
    pytest.importorskip("matplotlib")
    for path in bets.glob("*/checks.json"):  # each curve takes a tenth of a second
        path.unlink()
    options = {"plots": "plots", "latex": "table.tex", "csv": "scores.csv"}
    files = anypref.analyse(bets, f"{NAME}.csv", **options)["files"]
    assert {"plots/front.svg", "plots/front-hypervolume-steps.svg", "table.tex"} < set(files)
    texts = [*ElementTree.parse("plots/front.svg").getroot().itertext()]
    assert {"fees (lower is better)", "profit (€)", f"{NAME} (2 seeds, 99 steps)"} < set(texts)
    with Path("plots/curves.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == "front.sparsity"]
    assert [(row["steps"], row["value"]) for row in rows] == [("9.0", "0.0"), ("99.0", "148.0")]
    table = Path("table.tex").read_text(encoding="utf-8")
    assert r"table & a\_b \& \$c\$ \\" in table and r"IGD $\downarrow$ & Pareto front" in table

    for path in bets.glob("*/progress.csv"):
        path.unlink()
    for suffix in ("svg", "pdf", "pdf"):
        anypref.analyse(bets, format=suffix, **options)
    assert Path("plots/front.pdf").read_bytes().startswith(b"%PDF")
    for name, option in (("table.tex", "--latex"), ("plots/front.svg", "--plots")):
        Path(name).write_text("mine")
        with pytest.raises(AnyprefError, match=f"Pick another {option}"):
            anypref.analyse(bets, **{option[2:]: options[option[2:]]})
        assert Path(name).read_text() == "mine"


def test_the_sea_has_routes_for_an_agent_with_memory_and_for_a_rule(tmp_path):
    settings = {"algorithm": "table", "steps": 1500, "gamma": 1, "max_episode_steps": 20}
    derived = {"rate": "treasure / -time"}
    limits = {"evaluation.steps": 3000, "evaluation.checks": 0}
    anypref.learn("deep-sea-treasure", derive=derived, set=limits, out=tmp_path, **settings)
    result = anypref.analyse(tmp_path, baseline={"down": lambda obs: 1})
    page = Path(result["report"]).read_text(encoding="utf-8")
    sea = json.loads(page.split('id="data">')[1].split("</script>")[0])["sea"]
    treasures = [np.array(sea["gold"])[*route[-1]] for route in sea["routes"]]
    assert len(treasures) > 2 and treasures == pytest.approx([row[0] for row in result["front"]])
    assert sea["baselines"] == {"down": [[0, 0], [1, 0]]}


@pytest.mark.parametrize(
    ("noise", "steps", "episodes"), [(1, 10**6, 16), (0, 10**6, 2), (1, 2000, 1)]
)
def test_a_check_averages_chance_out_where_steps_are_to_spare(noise, steps, episodes):
    def estimate(model, conditions, seeds, most):
        luck = noise * np.array(seeds)[:, None] % 7
        return conditions[:, None] + luck, 100 * len(seeds)

    setup = Mock(
        settings=resolve({}), watch_share=0.2, estimate=estimate, episode_steps=lambda _: 5
    )
    model = Mock(scales=np.array([1, 100.0]), condition=lambda weights: weights)
    notes = Notes(counts=Counts(steps, 0, 0))
    check = Monitor(setup, 0).check(notes, lambda: model, 1.0)
    assert check["episodes"] == episodes and notes.evaluation_steps == 100 * episodes
    luck = noise * np.mean(np.array(draw_seeds(np.random.default_rng([0, 1]), episodes)) % 7)
    np.testing.assert_allclose(check["own"], rescale(own_weights(2), model.scales) + luck)
