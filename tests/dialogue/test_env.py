"""Whole dialogues: the options, the episode's rules, and calibration against PyDial."""

import hashlib
import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
from untrained import untrained_run

import anypref
from anypref.algorithms.registry import built_in
from anypref.api.prepare import prepare_run
from anypref.envs.dialogue.acts import Says
from anypref.envs.dialogue.env import RestaurantDialogue
from anypref.envs.dialogue.trials import Trials, random_allowed
from anypref.errors import AnyprefError

COUNT = 3000


@pytest.fixture(scope="module")
def real_table():
    path = Path(os.environ.get("ANYPREF_TEST_DATA", "missing")) / "multiwoz" / "restaurant_db.json"
    if not path.exists():
        pytest.skip("needs MultiWOZ's table in ANYPREF_TEST_DATA")
    return path


@pytest.fixture(scope="module")
def simulators(real_table):
    return {
        channel: Trials(RestaurantDialogue(database=real_table, channel=channel))
        for channel in ("single", "graded")
    }


def shape(env):
    served = [len(set(column)) for column in env.domain.codes.T]
    sizes = env.observation_space.shape, env.action_space.n, len(env.domain.items), len(env.goals)
    return served, env.domain.counts.tolist(), sizes


def test_the_built_in_table_never_changes():
    """Saved agents read their observations by it."""
    env = RestaurantDialogue()
    assert shape(env) == ([23, 5, 3], [91, 5, 3, 113], ((268,), 16, 9, 55))
    assert len(set(env.domain.names)) == 110 and env.saved_args == {}
    text = json.dumps([env.domain.values, env.domain.venues])
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "c38f7fc02fcf2687"


def test_the_real_table_reads_as_it_is_and_has_the_same_shape(real_table):
    env = RestaurantDialogue(database=real_table)
    assert shape(env) == shape(RestaurantDialogue())
    assert env.domain.slots == ("food", "area", "pricerange")
    assert RestaurantDialogue(**json.loads(json.dumps(env.saved_args))).domain == env.domain


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error_rate": 15}, "share from 0 to 1"),
        ({"error_rate": "15%"}, "share from 0 to 1"),
        ({"error_rate": math.nan}, "share from 0 to 1"),
        ({"turns": 1}, "from 2 to 1,000"),
        ({"channel": "grade"}, "Did you mean 'graded'"),
        ({"hang_up": "no"}, "true or false"),
        ({"search_columns": "food"}, "Give database=FILE"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(AnyprefError, match=message):
        RestaurantDialogue(**options)


@pytest.mark.parametrize("algorithm", ["envelope", "naive"])
def test_the_paper_preset_has_the_thesis_network(algorithm):
    given = {"algorithm": algorithm, "preset": "paper"}
    task, _, settings, *_ = prepare_run("restaurant-dialogue", [given])
    shapes = built_in()[algorithm].network(task.spec, settings).parameter_shapes()
    assert round(sum(map(math.prod, shapes.values())) / 1e6) == 113
    assert (settings.episodes, settings.gamma) == (3000, 0.999)


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("channel", "policy", "error_rate", "success", "turns"),
    [
        ("single", "hand_crafted", 0.0, 100, 6.05),
        ("single", "hand_crafted", 0.15, 98.5, 6.80),
        ("single", "hand_crafted", 0.3, 89.7, 7.93),
        ("single", "simple", 0.15, 97.4, 6.62),
        ("graded", "hand_crafted", 0.15, 96.4, 8.44),
    ],
)
def test_rules_score_as_in_pydial(simulators, channel, policy, error_rate, success, turns):
    trials = simulators[channel]
    brevity, won = trials.play(getattr(trials, policy), COUNT, error_rate=error_rate).T
    assert 5 * won.mean() == pytest.approx(success, abs=3)
    assert -brevity.mean() == pytest.approx(turns, abs=0.7)
    assert brevity.max() == -2


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_random_actions_score_about_as_in_pydial(simulators):
    brevity, won = simulators["single"].play(random_allowed(0), COUNT).T
    more = [simulators["single"].play(random_allowed(s), COUNT, s)[:, 1] for s in range(1, 6)]
    assert 5 * np.mean([won, *more]) == pytest.approx(52, abs=8)
    assert -brevity.mean() == pytest.approx(18.6, abs=1.5)
    assert brevity.min() == -25 and set(won[brevity == -25]) == {0, 20}  # judged at timeouts too


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_either_goodbye_ends_the_dialogue(simulators):
    trials = simulators["single"]
    goodbye = np.full(COUNT, trials.env.system.action_names.index("goodbye"), np.int32)
    assert (trials.play(lambda *_: goodbye, COUNT) == [-1, 0]).all()
    keys, rate = np.arange(2 * COUNT, dtype=np.uint32).reshape(-1, 2), np.float32(1)
    state, _ = trials.reset(rate, keys)
    leaving = np.arange(COUNT) % 2 == 0
    said = state.said._replace(kind=np.where(leaving, Says.GOODBYE, state.said.kind).astype("i"))
    step = trials.step(rate, state._replace(said=said), 0 * goodbye, keys)[1]
    assert (step.terminated == leaving).all() and not step.truncated.any()


@pytest.mark.slow
def test_a_run_outlives_its_table(tmp_path, cli):
    table = tmp_path / "bikes.csv"
    table.write_text("Model;Size;Price\nSwift;M;300\nLark;L;350\n")
    options = {"database": str(table), "name_column": "model", "search_columns": "size"}
    run = untrained_run("restaurant-dialogue", tmp_path / "run", env_args=options)
    table.unlink()
    played = cli("run", run, "--weights", "0.5,0.5", "--json")
    assert played.returncode == 0 and "brevity" in played.stdout
    assert anypref.load(run).spec.actions.size == 10


def test_a_teacher_is_shown_the_belief_in_words():
    env = RestaurantDialogue()
    observation = np.zeros(268, np.float32)
    observation[[2, 93 + 1, 100, 105 + 114, 220 + 1, 226 + 2, 232 + 3, 265]] = 1
    assert env.describe(observation) == (
        f"food: {env.domain.values[0][0]} (100%), area: don't care (100%), "
        f"{env.domain.slots[2]}: unknown (100%), name: no venue's (100%)\n"
        "Searching: constraints, with 2 to 4 matches. Asked for: name. Other act: none."
    )
