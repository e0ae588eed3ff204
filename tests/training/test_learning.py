"""Learning, held to exact solutions."""

import json
import runpy

import gymnasium as gym
import numpy as np
import pytest
from jax_toys import Stalls
from toys import Gamble, Workshop, all_returns, rollout
from untrained import usable

import anypref
from anypref.front.dominance import convex_coverage
from anypref.front.metrics import ranges
from anypref.front.weights import sample_weights

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("optimised")]

SMALL = {"network.hidden": [64, 64], "network.heads": 32, "gamma": 0.99}
EVERYTHING = all_returns(Workshop(), 4)
TRUE = EVERYTHING[convex_coverage(EVERYTHING)]


def regret(agent, units=1.0):
    """Mean normalised regret on Workshop, by playing it."""
    gaps = []
    for weights in sample_weights(np.random.default_rng(0), 40, 3) / ranges(TRUE):
        achieved = rollout(Workshop(), lambda obs, _, w=weights: agent.act(obs, w / units))
        gaps.append((TRUE @ weights).max() - weights @ achieved)
    return np.mean(gaps)


def test_defaults_find_all_ten_treasures_and_predict_them(trained):
    agent, exact = anypref.load(trained("treasure")), anypref.plan("deep-sea-treasure").returns
    np.testing.assert_allclose(agent.front.returns, exact, rtol=1e-6)
    env = gym.make("deep-sea-treasure-v0", disable_env_checker=True)
    for weights in ([1, 0], [0, 1], [0.5, 0.5], [0.669, 0.331]):
        best = exact[(exact @ weights).argmax()]
        achieved = rollout(env, lambda obs, _, w=weights: agent.act(obs, w))
        np.testing.assert_allclose(achieved, best, rtol=1e-6)
        assert agent.predict([0, 0], weights) @ weights == pytest.approx(best @ weights, abs=0.3)


def test_defaults_cover_the_fruit_tree(trained):
    metrics = json.loads((trained("fruit") / "metrics.json").read_text())
    assert metrics["measured"]["f1"] > 0.99 and metrics["measured"]["adaptation_quality"] > 0.999
    assert metrics["direct"]["adaptation_quality"] > 0.9
    assert metrics["training"]["episodes"] == 3000 and metrics["training"]["steps"] == 18_000


@pytest.mark.parametrize("algorithm", ["envelope", "naive"])
def test_conditioned_networks_learn_objectives_of_very_different_sizes(algorithm, tmp_path):
    settings = usable(algorithm, SMALL | {"network.conditioned": [64]})
    anypref.learn(Workshop, steps=4000, out=tmp_path, set=settings)
    assert regret(anypref.load(tmp_path, "direct")) < 0.005


def test_the_paper_preset_learns_a_small_tree(tmp_path):
    settings = {"update.weights": 8, "network.conditioned": [8, 8]}
    anypref.learn(
        "fruit-tree",
        env_args={"depth": 2},
        algorithm="envelope",
        preset="paper",
        episodes=1000,
        out=tmp_path,
        set=settings,
    )
    assert json.loads((tmp_path / "metrics.json").read_text())["direct"]["f1"] == 1


def test_fixed_learns_its_one_weighting(tmp_path):
    weights = np.array([1, 3, 1]) / ranges(TRUE)
    agent = anypref.learn(
        Workshop, algorithm="fixed", weights=weights, steps=3000, gamma=0.99, out=tmp_path
    )
    best = TRUE[(TRUE @ weights).argmax()]
    np.testing.assert_allclose(agent.front.returns, [best])
    assert agent.utility([0, 0], weights) == pytest.approx(best @ weights / weights.sum(), rel=0.05)


def test_units_and_a_constant_objective_change_nothing(trained, tmp_path):
    units = np.array([1e-3, 1e3, 1])

    def converted():
        return gym.wrappers.TransformReward(Workshop(), lambda reward: [*reward * units, -5])

    agent = anypref.learn(converted, steps=6000, out=tmp_path, set=SMALL)
    for front in (agent.front.returns[:, :3] / units, anypref.load(trained("workshop")).front):
        found = np.asarray(front)
        np.testing.assert_allclose(found[convex_coverage(found)], TRUE[np.lexsort(TRUE.T[::-1])])


def test_a_skewed_reward_is_learned_by_its_mean_and_not_its_median(tmp_path):
    anypref.learn(Gamble, steps=6000, out=tmp_path, set=SMALL)
    agent = anypref.load(tmp_path, "direct")
    assert [agent.act(0, weights) for weights in ([0, 1], [1, 1], [1, 0])] == [0, 1, 2]
    np.testing.assert_allclose(agent.predict(0, [1, 0]), [1, 0], atol=0.2)


@pytest.mark.parametrize(("ending", "value"), [("terminated", 1), ("truncated", 2)])
def test_the_bootstrap_passes_through_truncation_alone(ending, value, tmp_path):
    class Probe(Gamble):
        def step(self, action):
            return 0, [1, -1], ending == "terminated", ending == "truncated", {}

    agent = anypref.learn(Probe, gamma=0.5, steps=1500, out=tmp_path, set=SMALL)
    np.testing.assert_allclose(agent.predict(0, [1, 1]), [value, -value], atol=0.05)


def test_a_users_jax_environment_learns_within_its_masks(tmp_path):
    agent = anypref.learn(Stalls, gamma=1, steps=3000, copies=2, out=tmp_path, set=SMALL)
    front = agent.front.returns
    np.testing.assert_allclose(front[[0, -1]], [[3, 6], [6, 3]], atol=0.1)
    assert agent.act({"visited": [1, 1, 0, 0]}, [1, 0], mask=[0, 0, 1, 1]) == 3


def test_pixels_are_enough_to_find_the_treasures(tmp_path):
    agent = anypref.learn("deep-sea-treasure-image", steps=16_000, out=tmp_path, set=SMALL)
    metrics = json.loads((agent.path / "metrics.json").read_text())
    assert metrics["front"]["exact_found"] >= 7 and metrics["measured"]["normalised_regret"] < 0.005


def test_the_building_simulator_needs_no_scales(hvac_file, tmp_path):
    hvac = runpy.run_path(hvac_file)
    agent = anypref.learn(f"{hvac_file}:Hvac", steps=20_000, out=tmp_path, set=SMALL)
    gaps = []
    for weights in sample_weights(np.random.default_rng(0), 20, 3) / [833, 10.86, 0.0095]:
        achieved = rollout(hvac["Hvac"](), lambda obs, _, w=weights: agent.act(obs, w))
        gaps.append(weights @ (hvac["optimal_returns"](weights) - achieved))
    assert np.mean(gaps) < 0.01
