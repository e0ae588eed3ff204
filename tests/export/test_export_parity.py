"""onnxruntime gives what `act` and `predict` give, for every kind of agent and space."""

from dataclasses import replace
from functools import reduce
from operator import getitem

import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from untrained import settings_for, untrained_model

from anypref.agent.agent import Agent
from anypref.agent.model import Model, Policy
from anypref.agent.selection import Policies, Selection
from anypref.components.networks.build import build_network
from anypref.envs.describe import describe_actions, describe_observations, refine
from anypref.errors import AnyprefError
from anypref.export.policy import to_onnx
from anypref.front.weights import sample_weights
from anypref.spec import Observation, Spec

PLAIN = spaces.Box(-3, 5, (4,))
FIVE = spaces.Discrete(5)


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def sample(space, count):
    batch = batch_space(space, count)
    batch.seed(count)
    return batch.sample()


def build(
    space=PLAIN,
    actions=FIVE,
    objectives=3,
    selection="measured",
    envelope=False,
    members=None,
    support=None,
    strays=None,
    **settings,
):
    """A random agent with real statistics. Its measured policies mix both rules."""
    rng = np.random.default_rng(0)
    observations = describe_observations(space)
    spec = Spec(
        observations=observations if strays is None else refine(observations, strays),
        actions=describe_actions(actions),
        objectives=tuple("abcdef"[:objectives]),
    )
    small = {"network.hidden": (24, 16), "network.conditioned": (16,)}
    model = untrained_model(spec, settings_for(spec, small | settings), members)
    network = build_network(
        spec, model.policy_type.architecture.model_copy(update={"support": support})
    )
    seen = Observation(*spec.observations.flatten(sample(space, 16))[:2], None)
    tensors = {
        name: rng.normal(0, 0.2, shape).astype(np.float32)
        for name, shape in network.constant_shapes().items()
    }
    tensors |= model.tensors | network.encoder.statistics(seen)
    if "output.bias" in tensors:
        tensors["output.bias"] = tensors["output.bias"] * 0.1  # or one action always wins
    returns = sample_weights(rng, 12, objectives)
    policies = Policies(
        condition=model.condition(
            sample_weights(rng, 12, objectives), rng.choice(len(network.rules), (12, 1))
        ),
        returns=returns / np.linalg.norm(returns, axis=1, keepdims=True),
        stderr=np.zeros_like(returns),
        episodes=np.ones(12, int),
        unfinished=np.zeros(12),
    )
    return Agent(Model(network, tensors), Selection(policies, "measured", selection, envelope), 0.9)


def session(agent, policy=None):
    model = to_onnx(agent, policy)
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def feed(agent, obs, **more):
    fields = agent.spec.observations.fields
    inputs = {field.name: reduce(getitem, field.path, obs) for field in fields} | more
    return {name: value for name, value in inputs.items() if value is not None}


def assert_same(agent, running, obs, weights, mask=None):
    """No draw here is a numerical tie, so every action must match."""
    given = None if isinstance(weights, Policy) else weights
    action, *returns = running.run(None, feed(agent, obs, weights=given, mask=mask))
    np.testing.assert_array_equal(action, agent.act(obs, weights, mask), strict=True)
    assert len(returns) == (agent.model.policy_type.predicts == "returns")
    for got in returns:
        expected = agent.predict(obs, weights, mask)
        tolerance = 1e-4 * np.abs(expected).max()
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance, strict=True)
    return action


def check(agent, space=PLAIN, count=200):
    rng, running = np.random.default_rng(1), session(agent)
    objectives, actions = len(agent.objectives), agent.spec.actions.size
    weights = sample_weights(rng, count, objectives) * 10 ** rng.uniform(-3, 3, (count, 1))
    weights[:objectives] = np.eye(objectives)
    mask = rng.random((count, actions)) < 0.5
    mask[np.arange(count), rng.integers(actions, size=count)] = True
    obs = sample(space, count)
    assert len(np.unique(assert_same(agent, running, obs, weights, mask), axis=0)) > 1
    assert_same(agent, running, obs, weights)
    assert_same(agent, running, obs, weights[-1:], mask[:1])
    assert_same(agent, running, sample(space, 1), weights)
    assert_same(agent, running, sample(space, 1), weights[-1:])
    check_control_loop(agent, space, obs, weights, mask)


def check_control_loop(agent, space, obs, weightings, mask):
    """One observation at a time soon takes a shortcut, under new weights or under the same."""
    singles = list(iterate(batch_space(space, len(mask)), obs))[:20]
    each = [agent.act(*arguments) for arguments in zip(singles, weightings, mask, strict=False)]
    assert np.array_equal(each, agent.act(obs, weightings, mask)[:20])
    for weights in weightings[-2:]:
        masked, plain = agent.act(obs, weights, mask), agent.act(obs, weights)
        for row, one in enumerate(singles):
            assert np.array_equal(agent.act(one, weights, mask[row]), masked[row])
            assert np.array_equal(agent.act(one, weights), plain[row])


KINDS = {
    "nearest head": {},
    "envelope of heads": {"envelope": True},
    "factored": {"algorithm": "envelope"},
    "joined": {"algorithm": "envelope", "network.conditioning": "joined"},
    "scalar": {"algorithm": "naive"},
    "thesis": {"algorithm": "naive", "preset": "paper", "network.hidden": ()},
    "fixed": {"algorithm": "fixed", "weights": (1, 2, 3)},
    "members": {"algorithm": "dol", "members": 4},
    "envelope of members": {"algorithm": "dol", "members": 4, "envelope": True},
    "one member": {"algorithm": "dol", "members": 1},
    "one objective": {"objectives": 1},
    "one objective, factored": {"objectives": 1, "algorithm": "envelope"},
    "from a log": {"support": 0.3},
}


@pytest.mark.parametrize("selection", ["direct", "measured"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_agent(kind, selection):
    check(build(selection=selection, **KINDS[kind]))


NESTED = spaces.Dict(
    camera=pixels(10, 12, 3),
    depth=pixels(16, 16),
    parts=spaces.Tuple([spaces.Discrete(4), spaces.Dict(speed=spaces.Box(-1, 1, ()))]),
)
OBSERVATIONS = {
    "discrete": spaces.Discrete(7, start=-3),
    "large category": spaces.Discrete(100_000),
    "multi-discrete": spaces.MultiDiscrete([[3, 2], [2000, 5]], start=[[1, 0], [-7, 0]]),
    "multi-binary": spaces.MultiBinary(6),
    "bool": spaces.Box(0, 1, (5,), bool),
    "integers": spaces.Box(-2, 9, (3,), np.int16),
    "matrix": spaces.Box(0, 1, (5, 5)),
    "unbounded float64": spaces.Box(-np.inf, np.inf, (3,), np.float64),
    "tuple": spaces.Tuple([spaces.Discrete(3), PLAIN]),
    "nested": NESTED,
    "channels last": pixels(12, 11, 3),
    "channels first": pixels(3, 11, 12),
    "grey": pixels(20, 16),
    "unit floats": spaces.Box(0, 1, (9, 9, 2)),
    "averaged down": pixels(211, 100, 3),
}


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_every_observation_space(name):
    check(build(OBSERVATIONS[name]), OBSERVATIONS[name], count=30)


@pytest.mark.parametrize("kind", ["members", "joined", "from a log"])
def test_images_beside_numbers(kind):
    check(build(NESTED, **KINDS[kind]), NESTED, count=30)


@pytest.mark.parametrize(
    "actions",
    [
        spaces.Discrete(300),
        spaces.Discrete(9, start=-4),
        spaces.MultiDiscrete([3, 4], start=[-1, 10], dtype=np.int32),
        spaces.MultiBinary((2, 2)),
    ],
    ids=str,
)
def test_every_action_space(actions):
    check(build(actions=actions), count=50)


def test_an_observation_outside_a_space_that_its_environment_is_known_to_leave():
    agent = build(OBSERVATIONS["large category"], strays=-1)
    assert_same(agent, session(agent), np.array([-1, -300, -70_000, 100_300]), np.ones((1, 3)))


@pytest.mark.parametrize("objectives", [1, 3])
def test_weight_on_a_constant_objective_alone(objectives):
    agent = build(objectives=objectives, selection="direct", algorithm="envelope")
    agent.model.scales[0] = 0
    check(agent)


def test_selection_is_in_float64_and_takes_the_first_of_a_tie():
    agent = build(objectives=2)
    table = replace(agent.measured.policies[:2], returns=np.eye(2), condition=np.eye(2, 3))
    agent.measured = replace(agent.measured, policies=table)
    weights, obs = np.array([[1, 1 + 1e-12], [1, 1 - 1e-12], [1, 1]]), sample(PLAIN, 1)
    assert table.best(weights).tolist() == [1, 0, 0]
    assert not np.allclose(*agent.predict(obs, weights[:2]), rtol=1e-2)
    assert_same(agent, session(agent), obs, weights)


@pytest.mark.parametrize("envelope", [False, True])
def test_one_policy_needs_no_weights(envelope):
    agent, policy = build(), Policy(np.array([0.2, 0.5, 0.3, envelope]))
    assert_same(agent, session(agent, policy), sample(PLAIN, 100), policy)


def test_mixed_rules_run_the_network_once():
    def products(agent):
        model = to_onnx(agent)
        wide = {tensor.name for tensor in model.graph.initializer if tensor.dims[-1:] == [24]}
        return sum(n.op_type == "MatMul" and n.input[1] in wide for n in model.graph.node)

    agent = build()
    assert set(agent.measured.policies.condition[:, -1]) == {False, True}
    assert products(agent) == 1


GOOD = {
    "obs.0": np.zeros(2, np.int64),
    "obs.1": np.zeros((2, 4), np.float32),
    "weights": np.ones((2, 3)),
    "mask": np.ones((2, 5), bool),
}


@pytest.mark.parametrize("selection", ["direct", "measured"])
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("weights", [[1, 1, 1], [2, -1, 1]], "Weights must be"),
        ("weights", [[1, 1, 1], [0, 0, 0]], "Weights must be"),
        ("weights", [[1, np.nan, 1]], "Weights must be"),
        ("weights", [[1, np.inf, 1]], "Weights must be"),
        ("weights", [[1], [1]], "weights"),
        ("weights", np.ones((3, 3)), "as many as"),
        ("mask", [[1] * 5, [0] * 5], "must allow an action"),
        ("mask", [[1], [1]], "mask"),
        ("mask", np.ones((3, 5)), "as many as"),
        ("obs.1", [[0, 0, 0, 0], [0, np.nan, 0, 0]], "obs.1 must be finite"),
        ("obs.1", [[0, 0, 0, 0], [0, -np.inf, 0, 0]], "obs.1 must be finite"),
        ("obs.0", [0], "one batch size"),
    ],
)
def test_bad_input_fails_the_run(selection, name, value, message):
    running = session(build(OBSERVATIONS["tuple"], selection=selection))
    for output in ("action", "returns"):
        with pytest.raises(Exception, match=message):
            running.run([output], GOOD | {name: np.array(value, GOOD[name].dtype)})
    assert running.run(["action"], GOOD)[0].shape == (2,)


def test_fields_with_one_name_are_refused():
    space = spaces.Dict({"a.b": PLAIN, "a": spaces.Dict(b=PLAIN)})
    with pytest.raises(AnyprefError, match=r"'obs\.a\.b'"):
        to_onnx(build(space))


@pytest.mark.parametrize("space", [PLAIN, pixels(12, 12, 3)], ids=["vector", "image"])
@pytest.mark.parametrize("kind", [{}, {"algorithm": "dol", "members": 4}], ids=["one", "members"])
def test_continuous_actions(space, kind):
    box = spaces.Box(np.float32([[-1, 0], [2, 5]]), np.float32([[1, 9], [3, 5.5]]))
    agent = build(space, box, **kind)
    running, weights = session(agent), sample_weights(np.random.default_rng(0), 20, 3)
    assert "mask" not in [given.name for given in running.get_overridable_initializers()]
    for rows, count in ((20, 20), (1, 20), (20, 1)):
        obs, some = sample(space, rows), weights[:count]
        action, returns = running.run(None, feed(agent, obs, weights=some))
        np.testing.assert_allclose(action, agent.act(obs, some), atol=1e-5, strict=True)
        np.testing.assert_allclose(returns, agent.predict(obs, some), atol=1e-5, strict=True)
        assert all(map(box.contains, action)) and len(np.unique(action, axis=0)) > 1
