import json
import sys

import numpy as np
import pytest
from gymnasium import spaces

import anypref
from anypref.config.log import LogSettings
from anypref.envs.describe import describe_actions, describe_observations
from anypref.errors import AnyprefError
from anypref.logs import is_log
from anypref.logs.read import read_log

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def read(source, objectives=None):
    return read_log(source, LogSettings(), objectives, (describe_observations, describe_actions))


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def make(action_space=None, **changes):
        episode = {
            "observations": {"at": np.arange(3), "speed": np.float32([[0.5], [1.5], [2.5]])},
            "actions": np.array([-1, 1]),
            "rewards": np.array([[1.0, 2], [3, 4]]),
            "truncations": [False, False],
            "infos": {"action_mask": np.int8([[1, 0, 1], [0, 0, 1], [1, 1, 1]])},
        } | changes
        minari.create_dataset_from_buffers(
            "toy-v0",
            [
                minari.data_collector.EpisodeBuffer(terminations=[False, ended], **episode)
                for ended in (True, False)
            ],
            observation_space=spaces.Dict(at=spaces.Discrete(3), speed=spaces.Box(0, 9)),
            action_space=action_space or spaces.Discrete(3, start=-1),
        )
        return tmp_path / "toy-v0"

    return make


def test_by_folder_or_id(dataset):
    for source in (dataset(), "minari:toy-v0"):
        assert is_log(source)
        log = read(source, ("cost", "wear"))
        now, action, (then, reward, terminated, truncated) = log.transitions
        assert now.vector.tolist() == [[0, 0.5], [1, 1.5]] * 2
        assert then.vector.tolist() == [[1, 1.5], [2, 2.5]] * 2
        assert log.spec.actions.table()[action].tolist() == [-1, 1] * 2
        assert reward.tolist() == [[1, 2], [3, 4]] * 2
        assert then.mask[0].tolist() == [False, False, True]
        assert (terminated.argmax(), truncated.argmax(), log.starts.tolist()) == (1, 3, [0, 2])


def test_box_actions(dataset):
    log = read(dataset(spaces.Box(0, 4, (2,)), actions=np.float32([[0, 1], [2, 4.5]]), infos={}))
    assert log.transitions.action.tolist() == [[-1, -0.5], [0, 1]] * 2


def test_objectives_from_infos(dataset):
    folder = dataset(rewards=[0.0, 0.0], infos={"a": np.array([0, 1, 2]), "b": np.array([0, 3, 4])})
    assert read(folder, ("b", "a")).transitions.outcome.reward[:2].tolist() == [[3, 1], [4, 2]]
    with pytest.raises(AnyprefError, match="--objectives naming keys"):
        read(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": np.array([[1, 2], [3, np.nan]])}, "episode 0: At step 1 the reward for 1"),
        ({"actions": np.array([0, 1])}, "step 0 the action is one that its mask forbids"),
        ({"actions": np.array([-1, 5])}, "step 1 the action is outside"),
    ],
)
def test_bad_steps(dataset, changes, message):
    with pytest.raises(AnyprefError, match=message):
        read(dataset(**changes))


def test_what_is_missing_is_named(dataset, monkeypatch):
    path = dataset() / "data" / "metadata.json"
    with pytest.raises(AnyprefError, match="no Minari dataset"):
        read("minari:other-v0")
    metadata = json.loads(path.read_text())
    del metadata["action_space"]
    path.write_text(json.dumps(metadata))
    with pytest.raises(AnyprefError, match="no observation_space or action_space"):
        read("minari:toy-v0")
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(AnyprefError, match="pip install"):
        read("minari:toy-v0")


@pytest.mark.slow
def test_an_agent_learned_from_a_dataset_takes_its_observations(dataset, tmp_path):
    small = {"network.hidden": [32], "network.heads": 4, "offline.support_updates": 100}
    agent = anypref.learn(dataset(), steps=400, gamma=0.5, out=tmp_path / "run", set=small)
    assert agent.act({"at": 0, "speed": [0.5]}, [1, 1], mask=[1, 0, 1]) == -1
    assert agent.front.label == "predicted"
