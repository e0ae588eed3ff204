"""The second Q-network: what it does to a target, and that it stays inside training."""

import numpy as np
import pytest
from toys import Workshop
from untrained import prepared, untrained_model

import anypref
from anypref.algorithms.q_learning.update import QUpdate
from anypref.spec import Observation, Outcome, Transition

TWIN = {"target.twin": True, "network.hidden": [32]}


def test_each_anchor_takes_the_whole_vector_of_the_network_that_promises_it_less():
    given = {"network.heads": 2, "target.bounded": False, "gamma": 0.5}
    task, settings = prepared("deep-sea-treasure", TWIN | given)
    learner = QUpdate(network := untrained_model(task.spec, settings).policy_type, settings)
    parameters = {n: 0 * x for n, x in learner.draw_parameters(np.random.default_rng(0)).items()}
    for name, vector in {"output.bias": [2, 8], "twin.output.bias": [6, 4]}.items():
        parameters[name] += np.tile(np.repeat(vector, 2), 4)
    state = learner.init(parameters, network.initial_constants() | {"scales": np.ones(2)})
    seen = Observation(np.zeros((1, 2), np.float32), (), np.ones((1, 4), bool))
    outcome = Outcome(seen, np.zeros((1, 2)), np.zeros(1, bool), np.zeros(1, bool))
    targets = learner.targets(state, Transition(seen, np.zeros(1), outcome), np.eye(2))
    assert targets[0].T.tolist() == [[1, 4], [3, 2]]


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["anchored", "dol-pr"])
def test_a_run_resumes_with_its_twin_and_the_agent_holds_none(algorithm, tmp_path):
    def stop(event):
        if event.steps > 700:
            raise KeyboardInterrupt

    settings = TWIN | {"algorithm": algorithm, "steps": 1500}
    settings |= {"network.heads": 8} if algorithm == "anchored" else {"ols.steps": 400}
    with pytest.raises(KeyboardInterrupt):
        anypref.learn(Workshop, out=tmp_path, set=settings, checkpoint_seconds=0, callback=stop)
    agent = anypref.resume(tmp_path, source=Workshop)
    assert len(agent.front) > 2 and not any("twin" in name for name in agent.model.tensors)
