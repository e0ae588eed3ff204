import shlex
import shutil
from json import loads
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from toys import Workshop
from toys import __file__ as TOYS
from untrained import untrained_run

import anypref
from anypref.api.analyse import analyse
from anypref.store.files import read_json, write_json

CHROMIUM = shutil.which("chromium")
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
NAMES = ["<b>cost</b>", "</script>", "a &amp; %{x}"]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def view(browser):
    """Open the report of some runs. A console error or a request for anything else fails."""
    page, faults, opened = browser.new_page(offline=True), [], []
    page.set_default_timeout(120_000)
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: request.url in opened or faults.append(request.url))

    def open_report(*runs):
        opened.append(Path(analyse(*runs)["report"]).absolute().as_uri())
        page.goto(opened[-1])
        assert page.locator(".chart:not(.js-plotly-plot)").count() == 0
        return page

    yield open_report
    page.close()
    assert faults == []


def slide(page, values):
    """Gives the chosen row, and the command's words after `anypref`."""
    for index, value in enumerate(values):
        page.fill(f"#slider-{index}", str(value))
    for _ in range(3):  # the charts follow within a frame or two
        page.evaluate("new Promise(requestAnimationFrame)")
    row = int(page.get_attribute("#chosen", "data-row"))
    return row, shlex.split(page.inner_text("#command"))[1:]


def selected(agent, weights):
    condition = agent.select(weights).condition
    table = agent.measured.policies
    return np.flatnonzero((table.condition == condition).all(axis=1))[0]


def highlight(page, chart):
    return page.evaluate("id => ['x', 'y'].map(key => byId(id).data.at(-1)[key])", chart)


def test_sliders_pick_a_policy_and_the_command_runs_it(view, cli, tmp_path):
    run = untrained_run(f"{TOYS}:Workshop", tmp_path / "it's $a run", objectives=NAMES)
    for file in (run / "agent/agent.json", run / "metrics.json"):
        write_json(file, read_json(file) | {"selection": "direct"})
    page, agent, rows = view(run), anypref.load(run, "measured"), set()
    for values in ([100, 3, 2], [2, 90, 40], [60, 25, 20]):
        row, command = slide(page, values)
        assert row == selected(agent, agent.from_importance(values))
        returns = agent.front.returns[row]
        assert highlight(page, "front") == [[returns[0]], [returns[1]]]
        shown = page.locator("#chosen td:nth-child(2)").all_inner_texts()
        assert list(map(float, shown)) == pytest.approx(returns, rel=1e-4)
        played = loads(cli(*command, "--json").stdout)["returns"]
        assert list(played.values()) == pytest.approx(returns)
        rows.add(row)
    assert len(rows) > 1

    assert page.locator("#sliders label").all_inner_texts() == NAMES
    for selector, name in zip((".xtitle", ".ytitle", ".cbtitle text"), NAMES, strict=True):
        assert page.text_content(f"#front {selector}") == name
    assert page.locator("#profiles .xtick").all_text_contents() == NAMES
    page.select_option("#up", "2")
    assert page.text_content("#frontier .ytitle") == f"utility along {NAMES[2]}"
    assert "default-src 'none'" in page.get_attribute("meta[http-equiv]", "content")


def test_ties_and_noise(view, runs, with_front):
    with_front("naive", np.array([[3, 0, 0], [1, 1, 1], [0, 3, 0], [0, 0, 3]]) * [1e5, 0.1, 1], 0.5)
    page, agent = view("naive"), anypref.load("naive", "measured")
    for values in ([50, 50, 50], [0, 0, 0], [0, 30, 30]):
        row, command = slide(page, values)
        assert row == selected(agent, loads(f"[{command[3]}]"))
    assert "(-1.023 to 1.023)" in page.inner_text("#chosen")  # 2.045 standard errors


def test_two_thousand_policies_in_six_objectives(view, tmp_path, with_front):
    run = untrained_run("fruit-tree", tmp_path, **{"evaluation.steps": 200, "network.heads": 8})
    sphere = np.abs(np.random.default_rng(0).normal(size=(2000, 6)))
    with_front(run, sphere / np.linalg.norm(sphere, axis=1, keepdims=True) * np.logspace(-2, 3, 6))
    page, agent, values = view(run), anypref.load(run, "measured"), [90, 5, 50, 20, 0, 70]
    before = highlight(page, "map")
    row, command = slide(page, values)
    assert row == selected(agent, agent.from_importance(values))
    assert row == selected(agent, loads(f"[{command[3]}]"))
    returns = agent.front.returns
    heights = (returns[row] - returns.min(axis=0)) / np.ptp(returns, axis=0)
    assert highlight(page, "front")[1] == pytest.approx(heights)
    assert highlight(page, "map") != before
    assert page.locator("#front .xtick").all_text_contents() == list(agent.objectives)


def test_the_sea_with_its_learning_curves(view, trained):
    run = trained("treasure")
    errors = [{"iteration": i, "max_ccs_error": 2.0 - i, "bound": None} for i in (1, 2)]
    write_json(run / "metrics.json", read_json(run / "metrics.json") | {"iterations": errors})
    page = view(run)
    slide(page, [0, 100])
    assert [side[-1] for side in highlight(page, "sea")] == pytest.approx([0, 0.55])
    assert page.locator("#sea image").count() == 1
    assert highlight(page, "iterations") == [[1, 2], [1, 0]]
    curves = page.locator("#frontier .legendtext").all_text_contents()
    assert curves == ["optimal", "achieved, measured", "achieved, direct", "predicted"]
    assert page.locator("#curves .js-plotly-plot").count() == 2


def test_one_objective_and_one_policy(view, tmp_path):
    def output():
        return gym.wrappers.TransformReward(Workshop(), lambda reward: reward[:1])

    page = view(untrained_run(output, tmp_path, algorithm="fixed", weights=[1]))
    assert page.is_disabled("#slider-0")
    assert page.inner_text("#command").endswith("--env SOURCE")


def test_a_predicted_front_says_so(view, runs, as_logged):
    as_logged("seed-0")
    page = view("seed-0")
    assert "not measured" in page.inner_text(".warning")
    assert "4,321" in page.inner_text("#log")
    assert page.locator("#frontier .legendtext").all_text_contents() == ["predicted"]


def test_an_estimated_front_stands_beside_the_logged_behaviour(view, tmp_path):
    anypref.collect(f"{TOYS}:Workshop", steps=2000, out=tmp_path / "log.csv")
    agent = anypref.learn(tmp_path / "log.csv", algorithm="table", out=tmp_path / "run")
    page = view(agent.path)
    assert "shown to beat the logged behaviour" in page.inner_text("#verdict")
    assert "logged behaviour" in page.locator("#front .legendtext").all_text_contents()
    assert page.locator("#chosen th").all_inner_texts()[-2:] == ["logged return", "gain"]


def test_a_comparison(view, runs):
    Path("naive").rename("<i>naive")
    page = view("seed-0", "seed-1", "seed-2", "<i>naive")
    assert page.locator("#summary th").all_inner_texts() == ["", "anchored", "naive"]
    assert page.locator("#runs td:first-child").all_inner_texts()[-1] == "<i>naive"
    page.select_option("#across", "1")
    assert [page.text_content(f"#fronts .{side}title") for side in "xy"] == ["safety", "output"]
