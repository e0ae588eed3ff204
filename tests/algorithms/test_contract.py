"""Every algorithm keeps the contract, and a user's own gets all that a built-in one has."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from untrained import usable

import anypref
from anypref import AnyprefError
from anypref.algorithms import Algorithm, Decision, Learner, Model, PolicyType, State
from anypref.algorithms.deep_ols import DeepOls
from anypref.algorithms.registry import built_in
from anypref.api.contract import Pushes
from anypref.spaces import Record

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_algorithm.py"
SMALL = {"network.hidden": [32], "network.conditioned": [32], "network.heads": 16}
SMALL |= {"update.batch": 32, "evaluation.steps": 1000, "evaluation.checks": 1, "ols.steps": 500}


@pytest.mark.slow
@pytest.mark.parametrize("name", built_in())
def test_every_built_in_algorithm_keeps_the_contract(name):
    settings = usable(
        name, SMALL | {"weights": [1, 0.006]}, continuous=True if "dol" in name else None
    )
    assert anypref.check_algorithm(steps=3000, **settings) is None


class Means(PolicyType):
    """The mean reward of each action, whatever the observation."""

    name, description = "means", Record

    def shapes(self):
        return {"scales": (self.objectives,), "means": (self.spec.actions.size, self.objectives)}

    def act(self, tensors, observation, conditions):
        utility = self.weights_of(conditions) @ tensors["means"].T
        return np.where(observation.mask[:, None], utility, -np.inf).argmax(axis=-1)

    def predict(self, tensors, observation, conditions):
        return 2 * tensors["means"][self.act(tensors, observation, conditions)]


class Averaging(Learner):
    compiled = False

    def __init__(self, spec):
        self.kind = Means(spec, Record())

    def init(self, rng, start):
        return State({"means": start.get("means", np.zeros((4, 2), np.float32)).copy()})

    def act(self, state, observation, first, key, clock):
        return Decision((observation.mask * key.random(observation.mask.shape)).argmax(axis=1))

    def update(self, state, trajectory, key, clock):
        _, action, outcome = trajectory.transitions
        state.learned["means"][action] += 0.5 * (outcome.reward - state.learned["means"][action])
        return state

    def policy(self, state):
        return Model(
            self.kind, {"scales": np.ones(2, np.float32), "means": state.learned["means"].copy()}
        )


class Bandit(Algorithm):
    needs_jax = False

    def learner(self, problem, settings):
        return Averaging(problem.spec)


def test_a_learner_in_plain_python_with_its_own_policy_type_keeps_the_contract():
    assert anypref.check_algorithm(Bandit, steps=1200) is None


def test_the_contract_catches_a_state_that_is_not_saved():
    class Forgetful(Averaging):
        def update(self, state, trajectory, key, clock):
            state.learned["means"][0, 0] = 1e-6 * (count := next(self.counter))
            return super().update(state, trajectory, key, clock) if count < 100 else state

    class Leaky(Bandit):
        def learner(self, problem, settings):
            learner = Forgetful(problem.spec)
            learner.counter = iter(range(10**6))
            return learner

    with pytest.raises(AnyprefError, match="same agent after a stop"):
        anypref.check_algorithm(Leaky, steps=1200)


def test_deep_ols_runs_over_any_learner(tmp_path):
    settings = {"ols.steps": 200, "gamma": 1, "evaluation.steps": 500}
    agent = anypref.learn(Pushes, algorithm=DeepOls(Bandit(), "none"), out=tmp_path, set=settings)
    np.testing.assert_allclose(agent.front.returns, [[0, 0], [1.6, -100], [2, -200]], atol=1e-5)
    np.testing.assert_allclose(agent.predict(0, [1, 0.006], [1, 1, 1, 0]), [1.6, -100], rtol=1e-4)


def test_an_unknown_policy_type_runs_no_code_and_says_what_to_do(tmp_path):
    anypref.learn(Pushes, algorithm=Bandit, steps=50, out=tmp_path)
    record = tmp_path / "agent" / "agent.json"
    record.write_text(record.read_text().replace('"means"', '"os:system"'))
    with pytest.raises(AnyprefError, match="is not built in"):
        anypref.load(tmp_path)


@pytest.mark.slow
def test_the_example_is_short_and_keeps_the_contract():
    assert len(EXAMPLE.read_text().splitlines()) < 60
    example = runpy.run_path(str(EXAMPLE))["OwnAlgorithm"]
    assert anypref.check_algorithm(**usable(example, SMALL), steps=3000, gap=0.3) is None


@pytest.mark.slow
def test_an_algorithm_in_a_file_resumes_and_its_agent_outlives_the_file(cli, tmp_path):
    file, run = Path(shutil.copy(EXAMPLE, tmp_path)), tmp_path / "run"
    settings = usable("anchored", SMALL) | {"algorithm": f"{file}:OwnAlgorithm", "gap": 0.3}

    def stop(event):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        anypref.learn(
            "fruit-tree", env_args={"depth": 2}, steps=2000, out=run, set=settings, callback=stop
        )
    assert cli("resume", run).returncode == 0
    assert json.loads((run / "settings.json").read_text())["settings"]["gap"] == 0.3
    file.unlink()
    assert len(anypref.load(run).front) == 4
    for command in (["choose", "--maximise", "protein"], ["analyse"], ["export"]):
        assert cli(command[0], run, *command[1:]).returncode == 0


def test_an_installed_package_adds_an_algorithm(cli, tmp_path, monkeypatch):
    (tmp_path / "extra-1.dist-info").mkdir()
    (tmp_path / "extra-1.dist-info" / "METADATA").write_text("Name: extra\nVersion: 1\n")
    points = "[anypref.algorithms]\nadvantage = own_algorithm:OwnAlgorithm\n"
    (tmp_path / "extra-1.dist-info" / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    assert "Huber" in cli("algorithms").stdout
    assert "gap = 0.5" in cli("config", "--algorithm", "advantage").stdout


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (str(EXAMPLE), "Name the algorithm in the file too"),
        (f"{EXAMPLE}:OwnSettings", "is not an algorithm"),
        (Algorithm, "abstract"),
    ],
)
def test_a_bad_algorithm_names_the_cause(algorithm, message):
    with pytest.raises(AnyprefError, match=message):
        anypref.learn(Pushes, algorithm=algorithm)
