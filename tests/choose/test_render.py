import json

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence
from untrained import untrained_run

from anypref import AnyprefError
from anypref.api import execute
from anypref.evaluation import film


class Blind(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    length = 3

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return 0, {}

    def step(self, action):
        self.age += 1
        return 0, np.array([action, 1.0]), self.age == self.length, False, {}


class Bar(Blind):
    """It takes no render_mode, and draws in floats a bar as long as the episode so far."""

    def render(self):
        return np.tile(np.arange(200) < self.age, (10, 1)).astype(float)


class Modal(Bar):
    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def render(self):
        return super().render() if self.render_mode == "rgb_array" else None


class Long(Bar):
    length = 101


class Text(Blind):
    def render(self):
        return "o--"


def frames(path):
    with Image.open(path) as image:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]


def bars(path):
    return [int((frame[0, :, 0] > 200).sum()) for frame in frames(path)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return untrained_run(Blind, tmp_path_factory.mktemp("blind"))


@pytest.mark.parametrize("source", [Bar, Modal, Bar()])
def test_the_first_episode_is_filmed(run, source, tmp_path):
    execute.run(run, [1, 1], source=source, episodes=2, render=tmp_path / "a.gif")
    assert bars(tmp_path / "a.gif") == [0, 1, 2, 3]


def test_a_long_episode_is_thinned_evenly_and_keeps_its_end(run, tmp_path, monkeypatch):
    monkeypatch.setattr(film, "MAX_FRAMES", 10)
    result = execute.run(run, [1, 1], source=Long, render=tmp_path / "a.gif")
    assert result["render"]["steps_per_frame"] == 16
    assert bars(tmp_path / "a.gif") == [*range(0, 101, 16), 101]


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [(Blind, "a.gif", "cannot draw"), (Text, "a.gif", "gave text"), (Bar, "a.csv", "end in .gif")],
)
def test_a_refusal_leaves_the_file_alone(run, tmp_path, source, name, message):
    (tmp_path / name).write_text("mine")
    with pytest.raises(AnyprefError, match=message):
        execute.run(run, [1, 1], source=source, render=tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("source", ["fruit-tree", "fruit-tree-v0"])
def test_built_in_and_pygame_environments_draw_without_a_display(
    source, cli, tmp_path, monkeypatch
):
    monkeypatch.delenv("DISPLAY", raising=False)
    run = untrained_run(source, tmp_path / "run", **{"evaluation.steps": 50})
    done = cli("run", run, "--weights", *"111111", "--render", tmp_path / "a.gif", "--json")
    assert json.loads(done.stdout)["render"]["frames"] == len(frames(tmp_path / "a.gif")) == 7
