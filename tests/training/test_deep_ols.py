import csv

import numpy as np
import pytest
from runs import begun, setup_for
from toys import Workshop, all_returns, rollout

import anypref
from anypref.front.dominance import convex_coverage
from anypref.front.metrics import max_ccs_error, ranges
from anypref.front.weights import sample_weights


def visited(algorithm):
    """A run that has trained a recognisable network for each extreme weight."""
    run = begun(setup_for(Workshop, {"algorithm": algorithm, "scales": [1, 1, 1]}))
    for mark, weights in enumerate(np.eye(3), 10):
        parameters = {k: np.full_like(v, mark) for k, v in run.state.learned.td.parameters.items()}
        run.outer.trained.append(parameters | {"scales": np.ones(3, np.float32)})
        run.outer.iterations.append({"weights": weights, "returns": weights})
    return run


def restarted(run, weights):
    start = run.outer.start(run.state, np.array(weights))
    return run.learner.restart(run.state, run.rng, start, np.array(weights)).learned.td


@pytest.mark.parametrize(
    ("algorithm", "torso_kept", "output_kept"),
    [("dol", False, False), ("dol-fr", True, True), ("dol-pr", True, False)],
)
def test_each_kind_of_reuse_starts_from_the_weights_it_should(algorithm, torso_kept, output_kept):
    learner = restarted(visited(algorithm), [0.2, 0.7, 0.1])  # nearest to the second
    for name, tensor in learner.parameters.items():
        kept = output_kept if name.startswith("output") else torso_kept
        assert (tensor == 11).all() if kept else (np.abs(tensor) < 1).all() and tensor.std() > 0
        assert (learner.target[name] == tensor).all()
    np.testing.assert_allclose(learner.constants["anchors"], [[0.2, 0.7, 0.1]])
    assert learner.updates == 0


def test_a_reused_network_keeps_its_predictions_when_the_scales_have_moved():
    run = visited("dol-fr")
    run.outer.trained[0]["scales"] = np.float32([2, 1, 0.5])
    assert restarted(run, [1.0, 0, 0]).parameters["output.bias"].tolist() == [20, 10, 5] * 3


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_deep_ols_finds_the_convex_set_and_leaves_an_ordinary_agent(tmp_path):
    settings = {"ols.steps": 800, "ols.iterations": 30, "ols.retries": 0, "update.every": 2}
    anypref.learn(Workshop, algorithm="dol-pr", gamma=0.99, out=tmp_path, set=settings)
    agent, everything = anypref.load(tmp_path), all_returns(Workshop(), 4)
    true = everything[convex_coverage(everything)]
    spread = ranges(true)
    assert max_ccs_error(agent.front.returns / spread, true / spread) < 0.01
    for weights in sample_weights(np.random.default_rng(0), 10, 3) / spread:
        achieved = rollout(Workshop(), lambda obs, _, w=weights: agent.act(obs, w))
        assert weights @ achieved > (true @ weights).max() - 0.01
        assert (np.abs(agent.predict([0, 0], weights) - achieved) < 0.1 * spread).all()
    rows = list(csv.DictReader((tmp_path / "iterations.csv").open()))
    bounds = [row["estimated_bound"] for row in rows]
    assert bounds[:2] == ["", ""] and float(bounds[2]) > float(bounds[-1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "inputs"), [("deep-sea-treasure", 40), ("deep-sea-treasure-image", 7 * 7 * 32)]
)
def test_the_paper_preset_trains_the_papers_network(source, inputs, tmp_path):
    short = {"ols.episodes": 20, "ols.iterations": 2, "max_episode_steps": 20}
    short["evaluation.steps"] = 200
    agent = anypref.learn(source, algorithm="dol-pr", preset="paper", out=tmp_path, set=short)
    assert agent.gamma == 0.97 and agent.model.tensors["output.weight"].shape[1:] == (inputs, 8)
    assert (agent.front.returns[:, 1] <= -1 / 143.5 + 1e-9).all()
    assert len(list(csv.DictReader((tmp_path / "iterations.csv").open()))) == 2
