"""Rules and constant actions beside the front, on tasks whose right numbers are known."""

import contextlib
import json
import shutil
import tarfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from goal_tasks import Bets, Tenants
from scripted import Season, scripted_run
from toys import Throttle
from toys import __file__ as TOYS
from untrained import prepared, untrained_run

import anypref
from anypref import AnyprefError
from anypref.api.choose import keep
from anypref.api.report import read_run
from anypref.evaluation.assess import evaluation_weights
from anypref.evaluation.rollout import Player
from anypref.evaluation.rules import by_constant
from anypref.evaluation.versus import outright
from anypref.store.files import read_json
from anypref.store.folder import RunFolder

SHORT = {"env_args": {"days": 4}, "evaluation.steps": 1500}


class Weather(Season):
    """The weather moves comfort more than heating does, and alike for every policy."""

    minimise, objective_units = ("cost",), {"cost": "€"}

    def pay(self, action):
        comfort, cost = super().pay(action)
        return comfort + self.np_random.normal(), -cost


class Bonus(Season):
    def pay(self, action):
        return (1.5, -10) if action == 2 and self.day % 2 else super().pay(action)


def on_and_off(obs, step):
    return 2 * (step % 2)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return scripted_run(Weather, tmp_path_factory.mktemp("weather"), stochastic=True, **SHORT).path


@pytest.fixture
def weather(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "run")


def test_a_rule_is_compared_episode_by_episode_in_the_users_signs(weather, cli):
    before = (weather / "metrics.json").read_bytes()
    words = ("analyse", weather, "--baseline", f"{__file__}:on_and_off", "--episodes", 12)
    result = json.loads(cli(*words, "--json").stdout)
    rule, costs = result["baselines"]["on_and_off"], [row[1] for row in result["totals"]]
    assert rule["totals"]["cost"] == 20 and np.ptp(rule["totals_intervals"]["comfort"]) > 1
    # Pairing takes out the weather.
    wanted = {0: [-2, -20], 16: [0.8, -4], 40: [2, 20]}
    differences = rule["differences"]
    np.testing.assert_allclose(differences["totals"], [wanted[x] for x in costs], atol=1e-6)
    assert np.ptp(differences["totals_intervals"], axis=2).max() < 1e-6
    assert rule["beaten_by"] == [costs.index(16)] and rule["wins"] is None
    assert result["metrics"]["evaluation"]["baseline_steps"] > 12 * 4 * 4
    assert (weather / "metrics.json").read_bytes() == before
    text = cli(*words).stdout
    assert f"Policy {costs.index(16) + 1} beats `on_and_off` outright" in text
    assert "cost (€)" in text and "lower is better for cost" in text

    # The episodes are those that `anypref run` plays.
    played = json.loads(cli("run", weather, "--weights", "0,1", "--episodes", 12, "--json").stdout)
    assert rule["totals"]["comfort"] == pytest.approx(played["undiscounted"]["comfort"] + 2)


def test_a_baselines_expected_utility_stands_beside_the_runs_whatever_the_luck(weather):
    other = shutil.copytree(weather, weather.with_name("copy"))
    result = anypref.analyse(weather, other, baseline=on_and_off, episodes=4, out=weather.parent)
    weights, days = evaluation_weights(2)[: result["weights"]], 0.99 ** np.arange(4)
    served = anypref.load(weather).measured.policies.best(weights)
    daily = np.array([(0, 0), (0.7, -4), (1, -10)])[served]
    lead = (weights * (daily * days.sum() - np.array([1, -10]) * days[1::2].sum())).sum(1).mean()
    ours = result["groups"][0]["summary"]["measured.expected_utility"]["mean"]
    theirs = result["baseline_scores"]["on_and_off"]["measured.expected_utility"]
    assert ours - theirs == pytest.approx(lead) and result["baselines"]["on_and_off"]["totals"]
    assert "beats `on_and_off` outright in 2 of 2 runs" in str(result["summary"])


def test_the_spread_holds_each_measured_episode_once(tmp_path):
    def comfort():
        return gym.wrappers.TransformReward(Noisy(days=1), lambda reward: reward[:1])

    class Noisy(Weather):
        objective_names, minimise, objective_units = ("comfort",), None, None

    run = untrained_run(comfort, tmp_path, algorithm="anchored", **{"network.hidden": [4]})
    [samples] = read_run(RunFolder(run)).playback.samples[..., 0]
    assert len(set(samples)) == len(samples) > 50 and 0.7 < samples.std() < 1.3


def test_a_rule_that_still_wins_is_given_its_weights(tmp_path):
    run = scripted_run(Bonus, tmp_path, gamma=1, **SHORT).path
    result = anypref.analyse(run, baseline={"odd days": lambda obs, step: 2 - step % 2})
    odd = result["baselines"]["odd days"]
    assert odd["totals"] == pytest.approx({"comfort": 4.4, "cost": -28})
    # On ranges of 5 and 40, it gains 1.6 and loses 12 to (2.8, −16), and loses 0.6 and gains 12 to
    # (5, −40). So it wins where comfort has from 0.3 / 0.62 to 0.3 / 0.42 of the importance.
    span = [odd["wins"][key]["comfort"] for key in ("least_importance", "most_importance")]
    assert span == pytest.approx([0.3 / 0.62, 0.3 / 0.42], abs=0.01)
    assert odd["beaten_by"] == [] and 0.1 < odd["weightings"]["worse"] < 0.4


def test_the_best_of_many_equal_policies_seldom_beats_a_rule_outright():
    rng = np.random.default_rng(0)
    found = [outright(rng.normal(size=(40, 20, 1))) for _ in range(40)]
    assert sum(surely.any() for surely, _ in found) <= 4
    assert all(on_average.any() for _, on_average in found)


def test_a_rule_gets_the_environments_own_observation_and_what_it_names(tmp_path):
    class Gate(Bets):
        observation_space = gym.spaces.Dict({"turn": gym.spaces.Discrete(6)})

        def reset(self, **options):
            return {"turn": super().reset(**options)[0]}, {}

        def step(self, action):
            turn, *rest, _ = super().step(action)
            return {"turn": turn}, *rest, {"action_mask": [1, turn != 2]}

    seen = []

    def thrifty(obs, limit=4, *, totals, mask, step):
        seen.append((obs["turn"], step, mask[1], totals[1]))
        return int(mask[1] and totals[1] < limit)

    run = untrained_run(Gate, tmp_path, **{"evaluation.steps": 400, "network.hidden": [4]})
    result = anypref.analyse(run, baseline=[thrifty, thrifty], env=Gate, episodes=2)
    assert seen[:4] == [(0, 0, True, 0), (1, 1, True, 2), (2, 2, False, 4), (3, 3, True, 4)]
    assert [*result["baselines"]][:2] == ["thrifty", "thrifty (2)"]
    assert result["baselines"]["always 1"]["totals"]["fees"] == 10  # one step is masked
    with pytest.raises(AnyprefError, match=r"returned 1 at step 2 .* the mask forbids"):
        anypref.analyse(run, baseline=lambda obs: 1, env=Gate, episodes=2)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda obs: 3, "returned 3 .* a whole number from 0 to 2"),
        (lambda obs: 0.5, "returned 0.5"),
        (lambda obs: None, "returned None"),
        (lambda obs: [0, 1], r"returned \[0, 1\]"),
        (lambda obs: 1 / 0, r"raised ZeroDivisionError.*test_baselines.py:\d+"),
        (lambda obs, weather: 0, "missing 1 required"),
        (7, "a function of an observation"),
    ],
)
def test_a_faulty_rule_is_named(weather, rule, message):
    with pytest.raises(AnyprefError, match=message):
        anypref.analyse(weather, baseline=rule, episodes=2)


def test_a_received_run_opens_no_code_for_a_baseline(weather, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "someone else"))
    with pytest.raises(AnyprefError, match="have not named"):
        anypref.analyse(weather, baseline=on_and_off)


def test_a_run_that_cannot_beat_constant_actions_says_so_first(weather, cli):
    metrics = read_json(weather / "metrics.json")
    assert metrics["constants"]["tried"] == 3 and metrics["constants"]["better"] == 0
    assert 0 < metrics["evaluation"]["playback_steps"] < metrics["evaluation"]["steps"] <= 1500
    assert cli("analyse", weather).stdout.startswith("This run does not beat constant actions.")
    page = (weather / "report.html").read_text(encoding="utf-8")
    assert '<section id="summary-text"><p class="alert">This run does not beat' in page
    baselines = anypref.analyse(weather)["baselines"]
    assert (baselines["always 0"]["totals"]["cost"], baselines["always 1"]["totals"]["cost"]) == (
        0,
        16,
    )


def test_continuous_actions_have_constants_and_rules(tmp_path):
    settings = {"algorithm": "actor-critic", "network.hidden": [4], "evaluation.steps": 500}
    run = untrained_run(f"{TOYS}:{Throttle.__name__}", tmp_path, **settings)
    baselines = anypref.analyse(run, baseline={"push": lambda obs: 1 + 9 * obs})["baselines"]
    assert baselines["push"]["totals"] == pytest.approx({"gain": 1 + 2 * 4, "effort": -1 - 16})
    assert baselines["always 4"]["totals"] == {"gain": 12, "effort": -32}


def test_a_simulator_that_fails_under_a_constant_action_loses_no_run(tmp_path, monkeypatch):
    def fail(*_):
        raise AnyprefError("The boiler burst.")

    monkeypatch.setattr("anypref.evaluation.showcase.by_constant", lambda _: fail)
    agent = scripted_run(Season, tmp_path, **SHORT)
    assert len(agent.front) == 3 and "boiler burst" in str(anypref.analyse(tmp_path)["summary"])


def test_totals_are_withheld_where_episodes_never_end(tmp_path):
    settings = {"env_args": {"days": 0}, "evaluation.max_steps": 5, "evaluation.steps": 600}
    result = anypref.analyse(scripted_run(Season, tmp_path, **settings).path, baseline=on_and_off)
    rule = result["baselines"]["on_and_off"]
    assert rule["totals"] is None and rule["judged_on"] == "returns"
    assert rule["returns"]["cost"] == pytest.approx(-10 * (0.99 + 0.99**3))


def test_derived_objectives_are_played_and_saved_choices_listed(tmp_path, cli):
    def behind(obs, totals):
        return int(totals[1] < totals[0])

    least = {"least": lambda totals: min(totals.values())}
    limits = {"evaluation.steps": 4000, "evaluation.checks": 0}
    agent = anypref.learn(
        Tenants, algorithm="table", steps=2000, derive=least, set=limits, out=tmp_path
    )
    assert read_json(tmp_path / "metrics.json")["constants"]["better"] > 0.3
    keep(agent.choose("least", at_least={"ann": 1}, confirm=False), tmp_path)
    Path(tmp_path, "choices", "notes.json").write_text("{}")
    with pytest.raises(AnyprefError, match="Give it again"):
        anypref.analyse(tmp_path, baseline=behind, env=Tenants)
    result = anypref.analyse(tmp_path, baseline=behind, env=Tenants, derive=least, episodes=40)
    assert 1.7 < result["baselines"]["behind"]["totals"]["least"] < 2.6
    assert result["baselines"]["always 0"]["totals"]["least"] == 0
    notes, choice = result["choices"]
    assert choice["goal"] == "Maximise least, with ann at least 1" and "damaged" in notes["error"]
    assert choice["goal"] in Path(result["report"]).read_text(encoding="utf-8")
    assert choice["goal"] in cli("analyse", tmp_path).stdout


def test_a_rule_may_take_an_action_that_the_log_never_showed(tmp_path):
    rows = [
        f"{day // 4},0,{day % 2},{0.7 * (day % 2)},{-4 * (day % 2)},0,{int(day % 4 == 3)}"
        for day in range(80)
    ]
    header = "episode,obs,action,reward_comfort,reward_cost,next_obs,terminated"
    (tmp_path / "log.csv").write_text("\n".join([header, *rows]))
    run = anypref.learn(tmp_path / "log.csv", algorithm="table", out=tmp_path / "run").path
    with pytest.raises(AnyprefError, match="--env SOURCE"):
        anypref.analyse(run, baseline=on_and_off)
    result = anypref.analyse(run, baseline=on_and_off, env=Season, env_args={"days": 4})
    assert result["baselines"]["on_and_off"]["totals"] == {"comfort": 2, "cost": -20}


def test_a_run_of_format_1_is_played_beside_a_rule(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "formats" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    seen = set()
    result = anypref.analyse(
        tmp_path / "anchored", baseline={"left": lambda obs: seen.add((*obs,)) or 0}
    )
    baselines = result["baselines"]
    assert baselines["left"]["totals"] == baselines["always 0"]["totals"] and seen == {
        (0, 0),
        (1, 0),
    }


def test_constants_that_take_far_longer_than_the_policies_are_still_tried():
    class Slow(Season):
        action_space = gym.spaces.Discrete(8)

        def pay(self, action):
            return action, 0

    task, _ = prepared(Slow, {"env_args": {"days": 50}})
    with contextlib.closing(task.host_batch(8, 50, "evaluation")) as envs:
        sums, _ = Player(envs, task.spec, 1, 50, None, 170).each(by_constant(np.arange(8)), 8, [0])
        assert envs.steps <= 170
    np.testing.assert_array_equal(sums[1, :, 0, 0], [0, 50, 100, *[np.nan] * 5])
