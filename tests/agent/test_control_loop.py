"""`act` takes a shortcut once single observations keep coming. Its actions stay the same."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gymnasium import spaces

import anypref
from anypref import AnyprefError
from anypref.agent.agent import Agent
from anypref.agent.model import Model
from anypref.agent.selection import Policies, Selection
from anypref.algorithms.ppo.network import PpoNetwork
from anypref.components.networks.actor_critic import ActorCritic
from anypref.components.networks.architecture import Architecture
from anypref.envs.describe import describe_actions, describe_observations
from anypref.spec import Spec

OBS = np.random.default_rng(0).uniform(-3, 3, (200, 4)).astype(np.float32)
PUSHES = spaces.Box(-2, 3, (2,))


def random_agent(kind=PpoNetwork, actions=PUSHES):
    spec = Spec(
        observations=describe_observations(spaces.Box(-3, 3, (4,))),
        actions=describe_actions(actions),
        objectives=("a", "b"),
    )
    network = kind(spec, Architecture(kind="joined", vector=True, hidden=(16, 16), octaves=2))
    tensors = network.draw_parameters(np.random.default_rng(0)) | network.initial_constants()
    model = Model(network, tensors)
    policies = Policies(model.anchors, np.eye(2), np.zeros((2, 2)), np.ones(2, int), np.zeros(2))
    return Agent(model, Selection(policies, "measured", "direct", 0), 0.9)


@pytest.mark.parametrize(
    ("kind", "actions"),
    [(PpoNetwork, PUSHES), (PpoNetwork, spaces.Discrete(6)), (ActorCritic, PUSHES)],
)
def test_single_calls_give_what_a_batch_gives_from_any_thread(kind, actions):
    agent = random_agent(kind, actions)
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(lambda obs: agent.act(obs, {"a": 1, "b": 3}), OBS))
    assert len(np.unique(singles, axis=0)) > 1
    np.testing.assert_allclose(singles, agent.act(OBS, [1, 3]), atol=1e-5)
    weights = np.random.default_rng(1).random((len(OBS), 2))
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(agent.act, OBS, weights))
    np.testing.assert_allclose(singles, agent.act(OBS, weights), atol=1e-5)


def test_weights_that_change_in_place_and_a_new_selection_are_heeded():
    agent, weights = random_agent(), np.array([1.0, 3.0])
    for selection, first in [("direct", 1), ("direct", 9), ("measured", 9)]:
        agent.selection, weights[0] = selection, first
        singles = [agent.act(obs, weights) for obs in OBS[:8]]
        np.testing.assert_allclose(singles, agent.act(OBS[:8], weights[None]), atol=1e-5)


def test_bad_input_is_still_refused():
    agent = random_agent()
    for obs in OBS[:8]:
        agent.act(obs, [1, 1])
    with pytest.raises(AnyprefError, match=r"obs\[2\] is nan"):
        agent.act(np.array([0, 0, np.nan, 0]), [1, 1])
    with pytest.raises(AnyprefError, match="has shape"):
        agent.act(np.zeros(5), [1, 1])
    for weights in ([1, np.nan], [np.nan, 1], [2, -1], [0, 0], [1, np.inf], [1], ["a", "b"]):
        with pytest.raises(AnyprefError, match="one weight for each of: a, b"):
            agent.act(OBS[0], np.array(weights))


def test_a_table_remembers_its_answer_for_each_mask(tmp_path):
    agent = anypref.learn("deep-sea-treasure", algorithm="table", steps=300, out=tmp_path / "run")
    for legal in [*range(4)] * 3:
        assert agent.act(np.array([0, 0]), [1, 1], np.arange(4) == legal) == legal
