"""The policies that keep to what a log usually did."""

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms.off_policy.cautious import CAUTIOUS, CautiousQNetwork
from anypref.components.networks.architecture import Architecture
from anypref.spaces import ActionSpace, Field, ObservationSpace
from anypref.spec import Spec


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
