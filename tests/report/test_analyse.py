import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toys import __file__ as TOYS
from untrained import untrained_run

from anypref.api.analyse import analyse
from anypref.api.report import write_report
from anypref.errors import AnyprefError
from anypref.front.intervals import bootstrap_interval
from anypref.front.metrics import hypervolume
from anypref.report.embedding import tsne
from anypref.store.files import read_json, read_tensors, write_json, write_tensors
from anypref.store.folder import RunFolder

SEEDS = ["seed-0", "seed-1", "seed-2"]


def edit(path, change):
    data = read_json(Path(path))
    change(data)
    write_json(Path(path), data)


def test_one_run_prints_results_warnings_and_its_report(runs, cli):
    result = json.loads(cli("analyse", "seed-0", "--json").stdout)
    assert {"run", "front", "stderr", "weights", "label", "objectives", "metrics"} < set(result)
    assert Path(result["report"]).samefile("seed-0/report.html")
    assert result["warnings"]  # the network is random
    text = cli("analyse", "seed-0").stdout
    assert f"Warning: {result['warnings'][0]['message']}" in text
    assert f"Report: {result['report']}" in text


def test_runs_are_grouped_and_scored_alike(runs):
    arrays = read_tensors(runs / "naive/evaluation.safetensors")[0]
    fewer = {name: array if name == "weights" else array[:40] for name, array in arrays.items()}
    write_tensors(runs / "naive/evaluation.safetensors", fewer)
    result = analyse(*SEEDS, "naive", runs / "seed-0")
    groups = {group["name"]: group for group in result["groups"]}
    assert {name: group["seeds"] for name, group in groups.items()} == {
        "anchored": [0, 1, 2],
        "naive": [0],
    }
    assert result["weights"] == 40
    direct = [read_tensors(runs / seed / "evaluation.safetensors")[0]["direct"] for seed in SEEDS]
    utilities = [(arrays["weights"][:40] * one[:40]).sum(axis=1).mean() for one in direct]
    summary = groups["anchored"]["summary"]
    row = summary["direct.expected_utility"]
    assert row["seeds"] == pytest.approx(utilities)
    assert [row["mean"], *row["interval"]] == pytest.approx(bootstrap_interval(utilities))
    fronts = [run["front"] for run in result["runs"]]
    assert (np.concatenate(fronts) > result["reference"]).all()
    volumes = [hypervolume(front, result["reference"]) for front in fronts[:3]]
    assert summary["front.hypervolume"]["seeds"] == pytest.approx(volumes)
    assert groups["naive"]["summary"]["front.hypervolume"]["interval"] is None


def test_other_settings_and_repeated_seeds_get_their_own_groups(runs):
    edit("seed-1/settings.json", lambda data: data["settings"]["update"].update(batch=8))
    shutil.copytree("seed-0", "copy")
    groups = analyse(*SEEDS, "copy")["groups"]
    assert [(group["name"], group["seeds"]) for group in groups] == [
        ("anchored update.batch=64", [0, 2]),
        ("anchored update.batch=8", [1]),
        ("anchored update.batch=64 (2)", [0]),
    ]


def test_a_folder_of_seeds_holds_its_comparison(runs, cli):
    shutil.copy("seed-0/settings.json", runs)
    edit("settings.json", lambda data: data["settings"].update(seeds=3))
    write_report(RunFolder(runs))
    assert "Workshop: a comparison" in Path("report.html").read_text(encoding="utf-8")
    text = cli("analyse", runs).stdout
    assert all(words in text for words in ("95% interval", "seed 2", f"{runs / 'report.html'}"))


@pytest.mark.parametrize(
    ("file", "change", "difference"),
    [
        ("settings", lambda data: data.update(source="fruit-tree"), "source.*fruit-tree"),
        ("settings", lambda data: data["settings"].update(env_args={"a": 1}), "arguments"),
        ("metrics", lambda data: data.update(objectives=["a", "b", "c"]), "objectives"),
        ("metrics", lambda data: data["evaluation"].update(episode_cap=3), "time limit"),
        ("metrics", lambda data: data.update(gamma=0.5), "discount.*0.99.*0.5.*--gamma"),
    ],
)
def test_tasks_and_discounts_are_never_mixed(runs, file, change, difference):
    edit(f"naive/{file}.json", change)
    with pytest.raises(AnyprefError, match=difference):
        analyse("seed-0", "naive")
    assert not Path("runs").exists()


def test_a_run_from_a_log_is_predicted_until_it_is_measured(runs, cli, as_logged):
    for seed in SEEDS[:2]:
        as_logged(seed)
        edit(f"{seed}/settings.json", lambda data: data.update(source="log.csv", name="log.csv"))
    text = cli("analyse", "seed-0").stdout
    assert all(words in text for words in ("not measured", "1,234 updates", "4,321", "42%"))
    assert analyse(*SEEDS[:2])["label"] == "predicted"
    assert "--env SOURCE" in cli("analyse", "seed-0", "seed-2").stderr
    measured = json.loads(cli("analyse", "seed-0", "--env", f"{TOYS}:Workshop", "--json").stdout)
    assert measured["label"] == "measured"
    assert len(analyse("seed-0", "seed-2")["groups"]) == 2


def test_csv_has_every_seed_and_keeps_text_as_text(runs, cli):
    Path("naive").rename("=1+1")
    arguments = ("--csv", "scores.csv", "--reference", "-1,-9,-1", "--json")
    result = json.loads(cli("analyse", *SEEDS, "=1+1", *arguments).stdout)
    assert result["reference"] == [-1, -9, -1]
    with Path("scores.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == "front.hypervolume"]
    assert [row["run"] for row in rows] == [*SEEDS, "'=1+1"]
    volumes = [hypervolume(run["front"], [-1, -9, -1]) for run in result["runs"]]
    assert [float(row["value"]) for row in rows] == pytest.approx(volumes)
    assert float(rows[0]["low"]) <= float(rows[0]["mean"]) <= float(rows[0]["high"])


def test_nothing_but_an_earlier_analysis_is_overwritten(runs):
    assert analyse(*SEEDS)["report"] != analyse(*SEEDS)["report"]
    for _ in range(2):
        analyse(*SEEDS, out="pages", csv="scores.csv")
    Path("report.html").write_text("mine")
    for target in ({"out": "."}, {"out": "seed-0"}, {"csv": "seed-0/front.csv"}, {"csv": "pages"}):
        with pytest.raises(AnyprefError, match=r"Pick another|Cannot write"):
            analyse(*SEEDS, **target)
    assert Path("report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "at least one"),
        (("missing",), "not a run folder"),
        (("seed-0", "--reference", "1,2"), "output, safety, energy"),
        (("seed-0", "--reference", "1,2,x"), "output, safety, energy"),
        (("seed-0", "--env-arg", "a=1"), "needs --env"),
        (("seed-0", "--env-arg", "a=1", "--episodes", "4"), "changes the task"),
        (("seed-0", "--episodes", "1"), "2 to 1,000,000"),
        (("seed-0", "--gamma", "1.5"), "[0, 1]"),
        (("seed-0", "--baseline", "rules.py"), "file.py:function"),
        (("seed-0", "--baseline", f"{TOYS}:rolout"), "'rollout'"),
        (("seed-0", "missing.csv"), "Cannot read missing.csv"),
    ],
)
def test_bad_input_is_refused(runs, cli, arguments, message):
    result = cli("analyse", *arguments)
    assert result.returncode == 2 and message in result.stderr


def test_results_are_printed_where_the_report_cannot_be_written(runs, cli):
    Path("seed-0/report.html").mkdir()  # permissions would not stop root
    result = cli("analyse", "seed-0")
    assert result.returncode == 0 and "Front (measured" in result.stdout
    assert "No report was written" in result.stderr and "--out" in result.stderr


@pytest.mark.slow
def test_a_report_runs_no_code_of_the_run_and_imports_nothing_heavy(runs):
    code = (
        "import sys; from anypref.api.analyse import analyse; analyse('seed-0');"
        "print([m for m in sys.modules if m.startswith(('jax', 'plotly', 'anypref_source'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    "source", ["deep-sea-treasure", "deep-sea-treasure-image", "deep-sea-treasure-v0"]
)
def test_routes_end_at_the_measured_treasures(source, tmp_path):
    settings = {"gamma": 1.0, "max_episode_steps": 20, "evaluation.steps": 300, "network.heads": 8}
    result = analyse(untrained_run(source, tmp_path, seed=1, **settings))
    page = Path(result["report"]).read_text(encoding="utf-8")
    sea = json.loads(page.split('id="data">')[1].split("</script>")[0])["sea"]
    treasures = [np.array(sea["gold"])[*route[-1]] for route in sea["routes"]]
    assert any(treasures) and treasures == pytest.approx([row[0] for row in result["front"]])


@pytest.mark.parametrize("count", [60, 600])
def test_the_map_keeps_neighbours_together(count):
    # No plane separates six corners of a simplex as well.
    cluster = np.arange(count) % 6
    places = tsne(np.eye(6)[cluster] + np.random.default_rng(0).normal(0, 0.1, (count, 6)))
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    assert (cluster[distances.argsort(axis=1)[:, :6]] == cluster[:, None]).mean() > 0.98
