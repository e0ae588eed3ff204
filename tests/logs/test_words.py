import json
import re
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from untrained import settings_for, untrained_model

import anypref
from anypref.agent.agent import Agent
from anypref.agent.selection import Policies, Selection
from anypref.api import execute
from anypref.errors import AnyprefError
from anypref.spec import Spec

LOG = """obs_sky,obs_heat,action,reward_a,reward_b,terminated
sun,20.5,open,1,0,0
rain,18.5,none,0,1,0
Sun.,19.5,shut,1,0,0
sun,17.5,OPEN,0,1,0
fog,16.5,open,0,1,1
"""
SKIES = ("fog", "rain", "sun")


def agent_for(spec):
    spec = Spec.model_validate_json(spec.model_dump_json())
    model = untrained_model(spec, settings_for(spec, {"gamma": 0.9}))
    one = np.zeros(1)
    table = Policies(
        model.condition(np.ones((1, 2)) / 2), *np.zeros((2, 1, 2)), one.astype(int), one
    )
    return Agent(model, Selection(table, "predicted", "direct", direct_rule=0), 0.9)


def test_words_are_categories_in_any_spelling(read):
    log = read(LOG)
    assert log.spec.observations.fields[0].words == (SKIES, ())
    assert log.transitions.observation.vector[:, 0].tolist() == [2, 1, 2, 2, 0]
    taken = log.spec.actions.table()[log.transitions.action]
    assert taken.tolist() == ["open", "none", "shut", "open", "open"]


def test_a_twin_shares_its_words_and_an_empty_cell_is_none(read):
    log = read("obs,action,reward_a,next_obs\nb,0,0,c\nc,0,0,a\n,0,0,b\n")
    assert log.spec.observations.fields[0].words == (("a", "b", "c"),)
    assert log.transitions.outcome.observation.vector.ravel().tolist() == [2, 0]


def test_masks_name_the_actions(read):
    log = read("obs,action,reward_a,mask_up,mask_left,mask_down,terminated\n0,Down,0,1,0,1,1\n")
    assert log.spec.actions.table().tolist() == ["up", "left", "Down"]
    assert log.transitions.action.tolist() == [2]


@pytest.mark.parametrize("cell", ["20 °C", "$5", "12%", "1 234", "2025-01-31", "12:30"])
def test_numbers_in_disguise_are_words_only_on_request(read, cell):
    content = "obs,action,reward_a,terminated\n" + f"{cell},0,0,1\n" * 3
    with pytest.raises(AnyprefError, match=r"line 2, column 'obs'.*log\.words"):
        read(content)
    assert read(content, words="obs").spec.observations.fields[0].words == ((cell,),)


def test_a_number_among_words_is_refused(read):
    with pytest.raises(AnyprefError, match="line 3, column 'obs_sky': '7' is a number among"):
        read(LOG.replace("rain", "7"))


def test_many_words_get_a_field_of_their_own(read):
    rows = "".join(f"town{i},{i / 7},0,0,0,1\n" for i in range(300))
    spec = read("obs_town,obs_heat,action,reward_a,reward_b,terminated\n" + rows).spec
    assert [field.kind for field in spec.observations.fields] == ["category", "real"]
    assert spec.observe(["town0", 2.5])[0].vector.tolist() == [[0, 2.5]]


def test_act_takes_and_gives_words(read):
    agent = agent_for(read(LOG).spec)
    assert agent.spec.observe([" Rain", 20])[0].vector.tolist() == [[1, 20]]
    assert agent.act(["rain", 20], [1, 1], mask=[0, 0, 1]) == "shut"
    assert agent.act([["fog", 1], ["sun", 2]], [1, 1], mask=[0, 1, 0]).tolist() == ["open"] * 2
    for word, hint in (("rian", "Did you mean 'rain'"), (1, "fog, rain, sun")):
        with pytest.raises(AnyprefError, match=rf"Unknown word in obs\[0\].*{hint}"):
            agent.act([word, 20], [1, 1])
    with pytest.raises(AnyprefError, match="has shape"):
        agent.act(["sun", 1, 2], [1, 1])


@pytest.mark.parametrize("action", ["action", "action,terminated"])
def test_an_export_takes_and_gives_words(read, action):
    runtime = pytest.importorskip("onnxruntime")
    from anypref.export.policy import to_onnx

    agent = agent_for(read(LOG, action=action, independent=True).spec)
    session = runtime.InferenceSession(to_onnx(agent).SerializeToString())
    obs, weights = [[sky, str(heat)] for sky in SKIES for heat in (-3.5, 20)], [[1.0, 2.0]]
    actions, returns = session.run(None, {"obs": obs, "weights": weights})
    assert actions.tolist() == agent.act(obs, weights[0]).astype(str).tolist()
    np.testing.assert_allclose(returns, agent.predict(obs, weights[0]), atol=1e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["words"])["obs"][0] == [*SKIES]
    with pytest.raises(Exception, match=r"obs\[0\] must be a word that the log has"):
        session.run(None, {"obs": [["hail", "1"]], "weights": weights})


class Roof(gym.Env):
    """Opening pays in the sun and costs in the rain. Its numbers aren't in the words' order."""

    objective_names = ("air", "dry")
    observation_space = gym.spaces.MultiDiscrete([3, 4])
    action_space = gym.spaces.Discrete(3)

    def __init__(self, numbers=None, skies=(0, 1, 0, 0), jammed=False):
        self.word_numbers, self.skies, self.jammed = numbers, skies, jammed

    def reset(self, seed=None, options=None):
        self.hour = 0
        return np.array([self.skies[0], 0]), {}

    def action_masks(self):
        return [not (self.jammed and self.hour == 2), True, True]

    def step(self, action):
        assert self.action_masks()[action]
        opened, rain = action == 0, self.skies[self.hour]
        self.hour += 1
        after = np.array([self.skies[self.hour % 4], self.hour % 4])
        return (
            after,
            [opened - 9.0 * (action == 1), -float(opened and rain)],
            self.hour == 4,
            False,
            {},
        )


NUMBERS = {"obs[0]": {"Sun": 0, "rain": 1, "hail": 2}, "action": {"open": 0, "shut": 2}}


def test_an_environment_that_numbers_the_words_measures_and_runs_the_agent(tmp_path):
    rng, run = np.random.default_rng(0), tmp_path / "run"
    lines = ["obs_sky,obs_hour,action,reward_air,reward_dry,terminated"]
    for hour, opened in zip(np.tile(range(4), 100), rng.integers(2, size=400), strict=True):
        sky, action = "rain" if hour == 1 else "sun", ("shut", "open")[opened]
        lines.append(f"{sky},{hour},{action},{opened},{-opened * (hour == 1)},{int(hour == 3)}")
    (tmp_path / "log.csv").write_text("\n".join(lines))
    anypref.learn(tmp_path / "log.csv", out=run)

    template = re.escape("word_numbers = {'obs[0]': {'rain': ..., 'sun': ...}, 'action': {'open'")
    for numbers in (None, NUMBERS | {"action": {"open": 0, "shut": 0}}):
        with pytest.raises(AnyprefError, match=template):
            anypref.analyse(run, env=partial(Roof, numbers))
    with pytest.raises(AnyprefError, match=r"obs\[0\] is 2, for which the log has no word"):
        execute.run(run, [1, 1], source=partial(Roof, NUMBERS, skies=(0, 2, 0, 0)))
    with pytest.raises(AnyprefError, match="can only be measured and run"):
        anypref.learn(partial(Roof, NUMBERS), from_run=run, out=tmp_path / "further")
    jammed = execute.run(run, [1, 0], source=partial(Roof, NUMBERS, jammed=True))
    assert jammed["undiscounted"] == {"air": 3, "dry": -1}

    anypref.analyse(run, env=partial(Roof, NUMBERS))
    agent = anypref.load(run)
    assert agent.front.label == "measured"
    assert sorted(agent.front.totals.tolist()) == [[3, 0], [4, -1]]
    assert [agent.act(obs, [1, 5]) for obs in (["sun", 0], ["rain", 1])] == ["open", "shut"]
