import shlex
import shutil
from json import loads
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scripted import Delivery, scripted_run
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
    pages, faults, opened = [], [], []

    def open_report(*runs, phone=False, **options):
        screen = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
        pages.append(page := browser.new_page(offline=True, **(screen if phone else {})))
        page.set_default_timeout(120_000)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url in opened or faults.append(request.url))
        opened.append(Path(analyse(*runs, **options)["report"]).absolute().as_uri())
        page.goto(opened[-1])
        assert page.locator(".chart:not(.js-plotly-plot)").count() == 0
        return page

    yield open_report
    for page in pages:
        page.close()
    assert faults == []


def picked(page):
    """The chosen row, and the command's words after `anypref`."""
    for _ in range(3):  # the charts follow within a frame or two
        page.evaluate("new Promise(requestAnimationFrame)")
    row = int(page.get_attribute("#chosen", "data-row"))
    return row, shlex.split(page.text_content("#command"))[1:]


def slide(page, values, kind="slider"):
    for index, value in enumerate(values):
        page.fill(f"#{kind}-{index}", str(value))
    return picked(page)


def figures(page):
    """The picked policy's means, without their intervals."""
    cells = page.locator("#chosen td:nth-child(2)").all_inner_texts()
    return [float(cell.split()[0].replace(",", "")) for cell in cells]


def click(page, chart, x, y, press=None):
    """At a place in the chart's own units."""
    area = page.locator(f"#{chart} .nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    across, up = page.evaluate("id => ['xaxis', 'yaxis'].map(x => byId(id).layout[x].range)", chart)
    left, top = (x - across[0]) / np.ptp(across), (up[1] - y) / np.ptp(up)
    (press or page.mouse.click)(box["x"] + left * box["width"], box["y"] + top * box["height"])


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
    page.select_option("#view", "returns")
    for values in ([100, 3, 2], [2, 90, 40], [60, 25, 20]):
        row, command = slide(page, values)
        assert row == selected(agent, agent.from_importance(values))
        returns = agent.front.returns[row]
        assert highlight(page, "front") == [[returns[0]], [returns[1]]]
        assert figures(page) == pytest.approx(returns, rel=1e-4)
        played = loads(cli(*command, "--json").stdout)["returns"]
        assert list(played.values()) == pytest.approx(returns)
        rows.add(row)
    assert len(rows) > 1
    page.click("#next")
    chosen = loads(cli(*picked(page)[1], "--json").stdout)
    assert figures(page) == pytest.approx([*chosen["returns"].values()], rel=1e-4)

    assert page.locator("#sliders label").all_inner_texts() == NAMES
    for selector, name in zip((".xtitle", ".ytitle", ".cbtitle text"), NAMES, strict=True):
        assert page.text_content(f"#front {selector}") == name
    assert page.locator("#profiles .xtick").all_text_contents() == NAMES
    page.select_option("#up", "2")
    assert page.text_content("#frontier .ytitle") == f"utility along {NAMES[2]}"
    assert "default-src 'none'" in page.get_attribute("meta[http-equiv]", "content")


def test_every_policy_is_reached_and_choose_gives_the_same(view, runs, with_front, cli):
    """With ties, noise, a dent, and a policy whose bounds a surer and better one meets too."""
    table = [[3, 0, 0], [1, 1, 1], [0, 3, 0], [0, 0, 3], [1.2, 1.2, 0.2], [1.25, 1.15, 0.18]]
    table, units = np.array(table), np.array([1e5, 0.1, 1])
    with_front("naive", table * units, units * np.array([[0.1] * 4 + [0.3, 0.01]]).T)
    page, agent = view("naive"), anypref.load("naive", "measured")
    for values in ([50, 50, 50], [0, 0, 0], [0, 30, 30]):
        row, command = slide(page, values)
        importance = [float(pair.partition("=")[2]) for pair in command[3].split(",")]
        assert row == selected(agent, agent.from_importance(importance))
    assert "-20,452 to 20,452" in page.inner_text("#chosen")  # 2.045 standard errors

    def chosen():
        return [*loads(cli(*picked(page)[1], "--json").stdout)["returns"].values()]

    for row, returns in enumerate(table * units):
        click(page, "front", *returns[:2])
        assert picked(page)[0] == row and chosen() == pytest.approx(returns)
    click(page, "profiles", 1.75, 0.75)
    assert picked(page)[0] == 3

    page.select_option("#target", "0")
    assert slide(page, [0, 20, 20], "bound")[0] == 1 and chosen() == pytest.approx(units)
    assert slide(page, [0, 90, 90], "bound")[0] == -1
    assert "No policy" in page.inner_text("#picked") and page.is_hidden("#command")


class Fines(Delivery):
    minimise, objective_units = ("late",), {"speed": "km/h"}

    def pay(self, action):
        speed, late = super().pay(action)
        return speed, 0.0 - late


@pytest.fixture(scope="module")
def fines(tmp_path_factory):
    settings = {"env_args": {"days": 2}, "gamma": 1, "evaluation.steps": 6000}
    return scripted_run(Fines, tmp_path_factory.mktemp("fines"), stochastic=True, **settings).path


def test_a_noisy_task_with_a_cost_beside_a_rule(view, fines, cli):
    page = view(fines, baseline={"<i>steady": lambda obs: 1}, episodes=30)
    assert page.text_content("#front .ytitle") == "late (lower is better)"
    assert "<i>steady" in page.inner_text("#summary-text")
    for chart in ("front", "frontier"):
        legend = page.locator(f"#{chart} .legendtext").all_text_contents()
        assert {"<i>steady", "constant actions"} < set(legend)

    # The command holds the sliders' own numbers, and plays enough to give the figures again.
    row, command = slide(page, [90, 10])
    assert command[2:5] == ["--importance", "speed=90,late=10", "--episodes"]
    played = loads(cli(*command, "--json").stdout)
    assert len(played["episodes"]) == anypref.load(fines).measured.policies.episodes[row] > 50
    assert figures(page) == pytest.approx([*played["undiscounted"].values()], abs=0.15)
    assert figures(page)[1] > 0.1 and page.inner_text("#actions") == "Actions: 3 (×2)"
    assert "Worst: 1" in page.inner_text("#spread")
    assert page.locator("#against-0 .better").inner_text().startswith("+2\n")

    page.keyboard.press("ArrowRight")
    assert page.input_value("#slider-1") == "15"

    page.click("#by-bounds")
    page.select_option("#target", "1")
    row, command = slide(page, [40, 10], "bound")
    assert {"--minimise", "--at-most", "--at-least"} < set(command)
    chosen = loads(cli(*command, "--json").stdout)["returns"]
    assert figures(page) == pytest.approx([*chosen.values()], rel=1e-4)

    page.goto("about:blank")
    page.go_back()
    assert picked(page) == (row, command)
    assert [page.input_value(f"#slider-{index}") for index in (0, 1)] == ["90", "15"]


def test_a_swipe_on_a_chart_scrolls_a_phone_and_a_tap_picks(view, fines):
    page = view(fines, phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".modebar-btn").count() == 0
    assert "single episodes" in page.inner_text("#about-spread")  # those of measuring

    click(page, "front", *anypref.load(fines).front.returns[0], page.touchscreen.tap)
    assert picked(page)[0] == 0

    area = page.locator("#front .nsewdrag")
    area.scroll_into_view_if_needed()
    state = "[scrollY, byId('front').layout.xaxis.range, byId('front').layout.yaxis.range]"
    box, before = area.bounding_box(), page.evaluate(state)
    touch = page.context.new_cdp_session(page)
    for kind, shift in (("Start", 0), ("Move", 30), ("Move", 60), ("Move", 120), ("End", 0)):
        point = {"x": box["x"] + 100 + shift / 6, "y": box["y"] + 200 - shift}
        points = [point] * (kind != "End")
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.wait_for_function("top => scrollY > top + 50", arg=before[0])
    assert page.evaluate(state)[1:] == before[1:]


def test_two_thousand_policies_in_six_objectives(view, tmp_path, with_front):
    run = untrained_run("fruit-tree", tmp_path, **{"evaluation.steps": 200, "network.heads": 8})
    sphere = np.abs(np.random.default_rng(0).normal(size=(2000, 6)))
    with_front(run, sphere / np.linalg.norm(sphere, axis=1, keepdims=True) * np.logspace(-2, 3, 6))
    page, agent, values = view(run), anypref.load(run, "measured"), [90, 5, 50, 20, 0, 70]
    before = highlight(page, "map")
    row = slide(page, values)[0]
    assert row == selected(agent, agent.from_importance(values))
    returns = agent.front.returns
    heights = (returns[row] - returns.min(axis=0)) / np.ptp(returns, axis=0)
    assert highlight(page, "front")[1] == pytest.approx(heights)
    assert highlight(page, "map") != before
    assert page.locator("#front .xtick").all_text_contents() == list(agent.objectives)


def test_the_sea_with_its_learning_curves(view, trained):
    run = trained("treasure")
    errors = [{"iteration": i, "max_ccs_error": 2.0 - i, "bound": None} for i in (1, 2)]
    errors = [row | {"steps": 100 * row["iteration"], "returns": [0.7, -1]} for row in errors]
    write_json(run / "metrics.json", read_json(run / "metrics.json") | {"iterations": errors})
    page = view(run)
    slide(page, [0, 100])
    assert [side[-1] for side in highlight(page, "sea")] == pytest.approx([0, 0.55])
    assert page.locator("#sea image").count() == 1
    assert highlight(page, "iterations") == [[1, 2], [1, 0]]
    curves = page.locator("#frontier .legendtext").all_text_contents()
    assert curves[:4] == ["optimal", "achieved, measured", "achieved, direct", "predicted"]
    # The curve of expected utility ends in the figure that the tile gives.
    tile = page.locator("#tiles > div", has_text="Expected utility").locator("strong").inner_text()
    final = page.evaluate("byId('progress').data.find(x => x.name === 'final measurement').y[0]")
    assert page.text_content("#progress .ytitle").startswith("Expected utility")
    assert float(tile) == pytest.approx(final, rel=1e-3)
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
    assert "shown to beat the logged behaviour" in page.inner_text("#summary-text")
    assert "logged behaviour" in page.locator("#front .legendtext").all_text_contents()
    assert page.locator("#against-0 th").all_inner_texts()[-2:] == [
        "logged behaviour",
        "difference",
    ]


def test_a_comparison(view, runs):
    Path("naive").rename("<i>naive")
    page = view("seed-0", "seed-1", "seed-2", "<i>naive")
    heads = ["", "anchored\n3 seeds, 0 steps, 0 s", "naive\n1 seed, 0 steps, 0 s"]
    assert page.locator("#summary th").all_inner_texts() == heads
    assert "One seed can't show" in page.inner_text("#summary-text")
    assert "Sparsity (lower is better)\nPareto front" in page.inner_text("#summary")
    assert "one seed: no interval" in page.text_content("#glance")
    assert page.locator("#runs td:first-child").all_inner_texts()[-1] == "<i>naive"
    page.select_option("#across", "1")
    assert [page.text_content(f"#fronts .{side}title") for side in "xy"] == ["safety", "output"]
