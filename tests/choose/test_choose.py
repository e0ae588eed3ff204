import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import anypref
from anypref import AnyprefError
from anypref.agent.choice import Choice
from anypref.front.goal import Goal

CHOOSE = ("--maximise", "profit", "--at-least")


def test_a_policy_off_the_convex_set_is_chosen_and_has_no_weights(menu):
    agent = anypref.load(menu())
    choice = agent.choose(maximise="profit", at_least={"safety": 0.2})
    assert choice.returns == pytest.approx({"profit": 0.7, "safety": 0.3})
    assert choice.intervals["profit"] == pytest.approx((0.7, 0.7))
    assert (choice.label, choice.confirmed, choice.weights) == ("measured", True, None)
    assert agent.act(0, choice) == 2
    assert agent.act([0, 0], choice).tolist() == [2, 2]
    assert agent.predict(0, choice).shape == (2,)


@pytest.mark.parametrize("selection", ["measured", "direct"])
def test_plain_weights_select_the_same_policy(menu, selection):
    agent = anypref.load(menu(), selection)
    choice = agent.choose("profit", at_least={"safety": 0.5})
    assert agent.act(0, choice.weights) == agent.act(0, choice) == 1


@pytest.mark.parametrize("confirm", [True, False])
def test_a_return_that_equals_its_bound_meets_it(menu, confirm):
    agent = anypref.load(menu())
    assert float(np.float32(0.9)) < 0.9 and float(np.float32(0.6)) > 0.6
    choice = agent.choose("profit", at_least={"safety": 0.9}, confirm=confirm, mix=True)
    assert agent.act(0, choice) == 1
    assert agent.act(0, agent.choose("profit", at_most={"profit": 0.6}, confirm=confirm)) == 1
    assert agent.act(0, agent.choose("profit", at_least={"safety": 0.9001}, confirm=confirm)) == 0


def test_the_search_finds_a_policy_that_the_front_lacks(menu):
    agent = anypref.load(menu(listed=[0, 3]))
    assert agent.act(0, agent.choose("profit", at_least={"safety": 0.5}, confirm=False)) == 0
    assert agent.act(0, agent.choose("profit", at_least={"safety": 0.5})) == 1


@pytest.mark.parametrize("seed", range(6))
def test_a_lucky_estimate_is_not_sold_as_meeting_the_bound(menu, seed):
    means, claimed = [[0, 1], [0.5, 0.75], [1, 0.499]], [[0, 1], [0.5, 0.75], [1, 0.6]]
    agent = anypref.load(menu(means, noise=0.3, claimed=claimed))
    assert agent.act(0, agent.choose("profit", at_least={"safety": 0.5}, confirm=False)) == 2
    choice = agent.choose("profit", at_least={"safety": 0.5}, episodes=200, seed=seed)
    assert agent.act(0, choice) == 1
    low, high = choice.intervals["safety"]
    assert low > 0.5 and high - low == pytest.approx(2 * 1.97 * 0.3 / 200**0.5, rel=0.2)


def test_an_unlucky_estimate_gets_another_chance(menu):
    means, claimed = [[0, 1], [1, 0.65]], [[0, 1], [1, 0.45]]
    agent = anypref.load(menu(means, noise=0.3, claimed=claimed))
    assert agent.act(0, agent.choose("profit", at_least={"safety": 0.5}, episodes=300)) == 1


def test_a_bound_within_the_noise_is_refused(menu):
    agent = anypref.load(menu([[0, 1], [1, 0]], noise=0.3))
    with pytest.raises(AnyprefError, match=r"best value found for 'safety' is [\d.]+ ± "):
        agent.choose("profit", at_least={"safety": 1}, episodes=200)


@pytest.mark.parametrize("confirm", [True, False])
@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"at_least": {"safety": 2}}, "best value found for 'safety' is 1\\."),
        ({"at_least": {"safety": 2}, "mix": True}, "policy or mixture"),
        ({"at_least": {"safety": 0.8, "profit": 0.7}}, "other bounds for 'safety' is 0.3\\."),
        ({"at_most": {"safety": 0.05}}, "for 'safety' is 0.1\\."),
    ],
)
def test_unmet_bounds_are_refused_with_the_best_value(menu, bounds, message, confirm):
    with pytest.raises(AnyprefError, match=message):
        anypref.load(menu()).choose("profit", confirm=confirm, **bounds)


def test_bad_goals_name_the_cause(menu):
    agent = anypref.load(menu([[-100, 0], [-900, 1]], names=("cost", "comfort")))
    for keywords, message in [
        ({"maximise": "cots"}, "Did you mean 'cost'"),
        ({"at_least": {"confort": 1}}, "Did you mean 'comfort'"),
        ({"at_least": {"comfort": float("nan")}}, "finite number"),
        ({"at_least": [1, 2]}, "by name"),
        ({"at_least": {"comfort": 1}, "at_most": {"comfort": 0}}, "cannot be at least 1"),
        ({"at_most": {"cost": 700}}, "ask for at least -700"),
        ({"episodes": 1}, "episodes"),
        ({"seed": -1}, "seed"),
        ({"env": "no-such-task"}, "Unknown environment"),
    ]:
        with pytest.raises(AnyprefError, match=message):
            agent.choose(**{"maximise": "cost"} | keywords)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_a_mixture_meets_two_bounds_in_any_units(unit):
    returns = np.eye(3) * [1, unit, 1 / unit]
    goal = Goal.read("abc", "a", {"b": 0.2 * unit, "c": 0.3 / unit}, mix=True)
    assert goal.solve(returns, 0 * returns) == pytest.approx([0.5, 0.2, 0.3])


def test_a_mixture_must_be_drawn_from(menu):
    agent = anypref.load(menu())
    choice = agent.choose("profit", at_least={"safety": 0.3}, mix=True)
    assert choice.returns == pytest.approx({"profit": 0.9, "safety": 0.3})
    with pytest.raises(AnyprefError, match=r"choice.draw\(rng\)"):
        agent.act(0, choice)
    with pytest.raises(AnyprefError, match="Generator"):
        choice.draw(0)
    rng = np.random.default_rng(0)
    actions = [agent.act(0, choice.draw(rng)) for _ in range(600)]
    assert np.bincount(actions) / 600 == pytest.approx([0, 0.25, 0, 0.75], abs=0.05)


def test_the_table_decides_when_the_source_is_gone(menu, tmp_path):
    run = menu()
    moved = (tmp_path / "menu.py").rename(tmp_path / "moved.py")
    agent = anypref.load(run)
    choice = agent.choose("profit", at_least={"safety": 0.5})
    assert not choice.confirmed and "There is no file" in choice.note
    assert agent.choose("profit", at_least={"safety": 0.5}, env=f"{moved}:Menu").confirmed
    alone = anypref.load(shutil.copytree(run / "agent", tmp_path / "alone"))
    assert not alone.choose("profit").confirmed
    arguments = {"means": [[0, 1], [1, 1], [2, 1], [3, 0]]}
    elsewhere = alone.choose(
        "profit", at_least={"safety": 1}, env=f"{moved}:Menu", env_args=arguments
    )
    assert elsewhere.returns == {"profit": 2, "safety": 1}


def test_a_run_from_a_log_is_predicted_until_it_has_an_environment(menu, tmp_path, cli):
    run = menu(label="predicted", claimed=[[0, 1], [0.6, 0.9], [0.7, 0.8], [1, 0.1]])
    source, metrics = f"{tmp_path / 'menu.py'}:Menu", json.loads((run / "metrics.json").read_text())
    metrics["front"]["label"] = "predicted"
    (run / "metrics.json").write_text(json.dumps(metrics))
    agent, goal = anypref.load(run), {"maximise": "profit", "at_least": {"safety": 0.5}}
    with pytest.raises(AnyprefError, match=r"predicted from a log.*--discounted"):
        agent.choose(**goal)
    choice = agent.choose(**goal, discounted=True)
    assert (choice.label, agent.act(0, choice)) == ("predicted", 2)
    assert "learned from a log" in choice.note
    assert "learned from a log" in cli("run", run, "--weights", "1,1").stderr
    choice = agent.choose(**goal, env=source)
    assert (choice.label, agent.act(0, choice)) == ("measured", 1)
    metrics["task"] = {"source": source, "env_args": {"means": [[5, 1]] * 4}}
    (run / "metrics.json").write_text(json.dumps(metrics))
    assert agent.choose(**goal).returns == {"profit": 5, "safety": 1}


def test_the_printed_commands_run_the_choice(menu, cli):
    run = menu(name="it's a $run", names=("<b>profit</b>", "=1+1"))
    done = cli("choose", run, "--maximize", "<b>profit</b>", "--at-least", "=1+1=0.5")
    assert "<b>profit</b>" in done.stdout and "Confirmed on" in done.stdout
    commands = [shlex.split(line) for line in done.stdout.splitlines() if "anypref run" in line]
    assert [command[3] for command in commands] == ["--choice", "--weights"]
    for command in commands:
        played = json.loads(cli(*command[1:], "--json").stdout)
        assert played["returns"] == pytest.approx({"<b>profit</b>": 0.6, "=1+1": 0.9})
        assert "0.9" in cli(*command[1:]).stdout


def test_a_saved_mixture_is_drawn_for_each_episode(menu, cli):
    run = menu()
    first, second = (
        json.loads(cli("choose", run, *CHOOSE, "safety=0.3", "--mix", "--json").stdout)
        for _ in range(2)
    )
    assert first["file"] != second["file"]
    assert Choice.load(first["file"]).returns == first["returns"]
    played = cli("run", run, "--choice", first["file"], "--episodes", 400, "--json")
    assert json.loads(played.stdout)["returns"] == pytest.approx(first["returns"], abs=0.05)


def test_choice_files_are_guarded(menu, cli, tmp_path):
    run, other = menu(), menu([[0, 1], [1, 0]], name="other")
    file = tmp_path / "choice.json"
    assert cli("choose", run, *CHOOSE, "safety=0.5", "--out", file).returncode == 0
    assert "another agent" in cli("run", other, "--choice", file).stderr
    with pytest.raises(AnyprefError, match="another agent"):
        anypref.load(other).act(0, Choice.load(file))
    assert cli("run", shutil.move(run, tmp_path / "moved"), "--choice", file).returncode == 0
    settings, text = other / "settings.json", file.read_text()
    before = settings.read_text()
    assert "not a choice" in cli("choose", other, *CHOOSE, "safety=0", "--out", settings).stderr
    assert settings.read_text() == before
    for damaged, message in [
        (text[:50], "truncated"),
        (text.replace('"format": 2', '"format": 99'), "newer format"),
        (text.replace('"share": 1.0', '"share": 0.5'), "sum to 1"),
        (before, "not a choice"),
    ]:
        file.write_text(damaged)
        assert message in cli("run", other, "--choice", file).stderr


def test_bad_command_lines_name_the_cause(menu, cli):
    run = menu()
    for command, *words, message in [
        ("choose", "profit, safety"),
        ("choose", *CHOOSE, "0.5", "NAME=NUMBER"),
        ("choose", *CHOOSE, "safety=1", "safety=0", "each name once"),
        ("choose", *CHOOSE, "safety=high", "finite number"),
        ("choose", *CHOOSE, "safety=7", "best value found"),
        ("run", "--weights", "-1,2", "--json", "weight of profit is -1"),
        ("run", "--weights", "1", "-2", "weight of safety is -2"),
        ("run", "--importance", "-.5,2", "weight of profit is -0.5"),
        ("run", "--weights", "nan,1", "weight of profit is nan"),
        ("run", "--weights", "0", "0", "all zero"),
        ("run", "--weights", "1", "profit, safety"),
        ("run", "1", "1", "--weights"),
    ]:
        done = cli(command, run, *words)
        assert done.returncode == 2 and message in done.stderr, (words, done.stderr)
    assert not (run / "choices").exists()


@pytest.mark.slow
def test_choosing_from_the_table_imports_no_environment(menu):
    code = (
        "import sys, anypref; anypref.load(sys.argv[1]).choose('profit', confirm=False);"
        "print([name for name in ('jax', 'gymnasium') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", code, menu()], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


@pytest.mark.slow
def test_the_best_treasure_within_ten_steps(trained):
    choice = anypref.load(trained("treasure")).choose("treasure", at_least={"time": -10})
    assert choice.confirmed
    assert choice.returns == pytest.approx({"treasure": 16.1, "time": -9})
