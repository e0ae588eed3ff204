"""The policies that keep to what a log usually did."""

from dataclasses import replace

import numpy as np
import pytest

from anypref.agent.agent import Agent
from anypref.agent.model import Model, Policy
from anypref.agent.selection import Policies, Selection
from anypref.algorithms.off_policy.cautious import CAUTIOUS, CautiousQNetwork
from anypref.algorithms.off_policy.support import familiarity
from anypref.components.networks.architecture import Architecture
from anypref.logs.logged import Logged
from anypref.spaces import ActionSpace, Field, ObservationSpace
from anypref.spec import Observation, Outcome, Spec, Transition


def test_a_cautious_policy_takes_the_usual_action_and_a_bold_one_the_best_supported():
    field = Field(kind="real", shape=(1,), low=(0,), high=(1,))
    spec = Spec(
        observations=ObservationSpace(fields=(field,)),
        actions=ActionSpace(counts=(3,), starts=(0,)),
        objectives=("pay",),
    )
    design = Architecture(kind="heads", vector=True, hidden=(4,), support=0.05)
    network = CautiousQNetwork(spec, design)
    tensors = {name: np.zeros(shape, np.float32) for name, shape in network.shapes().items()}
    tensors |= network.initial_constants() | {"output.bias": np.float32([1, 2, 3])}
    tensors["support.output.bias"] = np.log(np.float32([0.89, 0.1, 0.01]))
    model, seen = Model(network, tensors), spec.observe([0.5])[0]
    conditions = np.stack([model.condition(np.ones(1), rule) for rule in (0, CAUTIOUS)])[None]
    assert model.actions(seen, conditions).tolist() == [[1, 0]]
    assert model.values(seen, conditions).tolist() == [[[2], [1]]]


def plane(actions, objectives):
    field = Field(kind="real", shape=(2,), low=(None, None), high=(None, None))
    return Spec(
        observations=ObservationSpace(fields=(field,)),
        actions=ActionSpace(counts=(actions,), starts=(0,)),
        objectives=objectives,
    )


@pytest.mark.parametrize("kind", ["heads", "factored"])
def test_an_export_acts_as_the_agent_does_whether_bold_or_cautious(kind):
    runtime = pytest.importorskip("onnxruntime")
    from anypref.export.policy import to_onnx

    rng, spec = np.random.default_rng(0), plane(6, ("pay", "rest"))
    layers = {"heads": 3} if kind == "heads" else {"conditioned": (8,)}
    network = CautiousQNetwork(
        spec, Architecture(kind=kind, vector=True, hidden=(8,), support=0.05, **layers)
    )
    tensors = network.draw_parameters(rng) | network.initial_constants()
    tensors |= {
        name: np.float32(0.3 * rng.normal(size=shape))
        for name, shape in network.shapes().items()
        if name.startswith(("support.", "output."))
    }
    model = Model(network, tensors | {"scales": np.float32([1, 2])})
    # The first weighting selects the bold policy, and the second the cautious one.
    conditions = np.stack([model.condition(np.full(2, 0.5), rule) for rule in (0, CAUTIOUS)])
    table = Policies(conditions, np.eye(2), np.ones((2, 2)), np.full(2, 60), np.zeros(2))
    table = replace(table, bias=np.zeros((2, 2, 2)), tails=np.tile([[0], [-9], [9]], (2, 1, 2)))
    agent = Agent(model, Selection(table, "estimated", "measured", 0), 0.9)
    obs, mask = np.float32(rng.normal(size=(200, 2))), rng.random((200, 6)) < 0.7
    mask[:, 0] |= ~mask.any(axis=1)
    bold, cautious = (agent.act(obs, weights, mask=mask) for weights in np.eye(2))
    assert (bold != cautious).mean() > 0.1

    def exported(policy=None, **weights):
        session = runtime.InferenceSession(to_onnx(agent, policy).SerializeToString())
        return session.run(None, {"obs": obs, "mask": mask} | weights)

    weights = np.eye(2)[np.arange(200) % 2]
    actions, returns = exported(weights=weights)
    assert actions.tolist() == np.where(weights[:, 0], bold, cautious).tolist()
    np.testing.assert_allclose(returns, agent.predict(obs, weights, mask=mask), atol=1e-4)
    assert exported(Policy(conditions[1]))[0].tolist() == cautious.tolist()


def test_a_step_away_from_the_logged_observations_has_less_support_than_one_back():
    rng = np.random.default_rng(0)
    now, action = np.float32(rng.normal(size=(4000, 2))), rng.integers(2, size=4000)
    then = now + np.float32(np.outer(action - 0.5, [1, 0]))
    mask, never = np.ones((4000, 2), bool), np.zeros(4000, bool)
    outcome = Outcome(Observation(then, (), mask), now[:, :1], never, ~never)
    rows = Transition(Observation(now, (), mask), action, outcome)
    ratio = familiarity(Logged(plane(2, ("pay",)), rows, np.arange(4000), 0), most=4)
    edge, outwards = np.abs(now[:, 0]) > 1.5, (now[:, 0] > 0) == action
    assert ratio[edge & outwards].mean() < 0.5 and ratio[edge & ~outwards].mean() > 2
    assert (ratio.min(), ratio.max()) == (0.25, 4)
