"""What `act` and an export make of the categories and masks in an observation."""

import numpy as np
import onnxruntime
import pytest
from awkward import Shifts, Walk
from gymnasium import spaces
from untrained import untrained_run

import anypref
from anypref import AnyprefError


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    run = untrained_run(lambda: Shifts("observation"), tmp_path_factory.mktemp("shifts"))
    session = onnxruntime.InferenceSession(anypref.export_onnx(run, run / "agent.onnx"))

    def exported(obs, **more):
        mask = np.array(obs["action_mask"], np.int8).reshape(-1, 3)
        inputs = {"obs.action_mask": mask, "obs.shift": np.ravel(obs["shift"])}
        return session.run(["action"], inputs | {"weights": [[1, 1]]} | more)[0]

    return anypref.load(run), exported


def test_a_mask_in_the_observation_is_obeyed_with_any_other(served):
    agent, exported = served
    obs = {"action_mask": np.eye(3), "shift": np.ones(3, int)}
    assert agent.act(obs, [1, 1]).tolist() == exported(obs).tolist() == [0, 1, 2]
    obs, also = {"action_mask": [1, 1, 0], "shift": 1}, [False, True, True]
    assert agent.act(obs, [1, 1], mask=also) == exported(obs, mask=[also])[0] == 1
    obs = {"action_mask": [0, 0, 0], "shift": 1}
    with pytest.raises(AnyprefError, match="allows no action"):
        agent.act(obs, [1, 1])
    with pytest.raises(Exception, match="The mask must allow an action"):
        exported(obs)


@pytest.mark.parametrize("shift", [7, 3, -1, 1.5])
def test_a_number_that_is_no_category_is_an_error(served, shift):
    agent, exported = served
    obs = {"action_mask": [1, 1, 1], "shift": shift}
    with pytest.raises(AnyprefError, match=f"obs.shift is {shift}, but .* from 0 to 2"):
        agent.act(obs, [1, 1])
    with pytest.raises(Exception, match=r"obs\.shift must be among its categories|data type"):
        exported(obs)


def test_an_environment_that_leaves_its_categories_can_still_be_acted_in(tmp_path):
    source = type("Straying", (Walk,), {"observation_space": spaces.MultiDiscrete([3])})
    assert anypref.load(untrained_run(source, tmp_path)).act([7], [1, 1]) in (0, 1)
