"""`table`: its fronts, its agent, and its evidence that a task doesn't suit it."""

import copy
import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from runs import advance, begun, setup_for

import anypref
from anypref.algorithms.deep_ols import DeepOls
from anypref.algorithms.table import Table, counts, policies
from anypref.errors import TooLargeError

pytestmark = pytest.mark.filterwarnings("ignore:.*precision lowered")  # MO-Gymnasium's spaces


class Walk(gymnasium.Env):
    """Each step on costs 1, and stopping at a place pays its prize. Places 1 and 2 are dents."""

    objective_names = ("prize", "time")
    observation_space, action_space = Box(-9, 9, (1,)), Discrete(3)
    prizes, max_episode_steps = (1, 2, 3, 10), 20

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.observe(), {}

    def step(self, action):
        stop = action == 0
        self.place = min(max(self.place + (0, 1, -1)[action], 0), 3)
        return self.observe(), self.pay(stop), stop, False, {}

    def observe(self):
        return [self.place]

    def pay(self, stop):
        return [stop * self.prizes[self.place], -1]


class Loop(gymnasium.Env):
    """Three places in a ring, a choice of two rewards at each, and no end."""

    objective_names = ("left", "right")
    observation_space, action_space = Discrete(3), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.last = 0, 0
        return self.observe(), {}

    def step(self, action):
        reward = self.pay(action)
        self.time, self.last = self.time + 1, action
        return self.observe(), reward, self.over(), False, {}

    def observe(self):
        return self.time % 3

    def pay(self, action):
        return [1.0 - action, float(action)]

    def over(self):
        return False


class Timed(Loop):
    def over(self):
        return self.time == 20


class Lucky(Timed):
    def pay(self, action):
        return super().pay(action) + self.np_random.normal(size=2)


class RareLuck(Timed):
    def pay(self, action):
        return np.multiply(super().pay(action), 50 * (self.np_random.random() < 0.02))


class Switching(Timed):
    def pay(self, action):
        return [float(action != self.last), float(action)]


class Daily(Timed):
    def pay(self, action):
        return [action * (self.time - 10) + self.np_random.normal(), float(action)]


class Drifting(Timed):
    observation_space = Box(0, 1, (2,))

    def observe(self):
        return self.np_random.random(2)


def learn(source, out, steps=600, **settings):
    given = {"algorithm": "table", "gamma": 1, "evaluation.steps": 1000, "evaluation.checks": 1}
    return anypref.learn(source, out=out, steps=steps, set=given | settings)


def training(agent):
    return json.loads((agent.path / "metrics.json").read_text())["training"]


@pytest.fixture(scope="module")
def walker(tmp_path_factory):
    return learn(Walk, tmp_path_factory.mktemp("walk"))


def test_a_deterministic_task_gives_its_whole_front_from_all_of_the_given_steps(walker):
    assert walker.front.returns.tolist() == [[1, -1], [2, -2], [3, -3], [10, -4]]
    assert training(walker)["steps"] == 600
    assert training(walker)["table"]["whole_front"]
    assert training(walker)["table"]["unseen_share"] == 0


def test_direct_selection_serves_weights_from_any_state(walker):
    agent = anypref.load(walker.path, "direct")
    assert agent.act([[0], [1], [2], [3]], [1, 5]).tolist() == [0, 0, 1, 0]
    np.testing.assert_allclose(agent.predict([2], [1, 5]), [10, -2], rtol=1e-6)
    # Time costs nothing here, and yet it must not wander for ever.
    assert agent.act([[0], [1], [2], [3]], [1, 0]).tolist() == [1, 1, 1, 0]


def test_an_unseen_observation_is_served_as_the_nearest_and_a_new_mask_is_obeyed(walker):
    assert walker.act([[-4], [2.4], [2.6], [8]], [1, 0]).tolist() == [1, 1, 0, 0]
    assert walker.act([2], [1, 1], mask=[1, 0, 1]) != 1
    np.testing.assert_allclose(walker.predict([2], [1, 1], mask=[1, 0, 0]), [3, -1], rtol=1e-6)


def test_without_a_budget_it_stops_once_the_task_is_known(tmp_path):
    agent = learn(Walk, tmp_path, steps=None)
    assert training(agent)["steps"] < 20_000
    assert len(agent.front) == 4


def test_past_the_size_of_a_front_the_convex_set_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(policies, "OPERATIONS", 1)
    agent = learn(Walk, tmp_path)
    assert agent.front.returns.tolist() == [[1, -1], [10, -4]]
    assert not training(agent)["table"]["whole_front"]


@pytest.mark.parametrize(("source", "gamma", "total"), [(Loop, 0.9, 10), (Timed, 1, 20)])
def test_tasks_with_no_end_or_a_hidden_clock_are_predicted_right(tmp_path, source, gamma, total):
    agent = learn(source, tmp_path, gamma=gamma, **{"evaluation.max_steps": 200})
    np.testing.assert_allclose(agent.predict(0, [1, 0]), [total, 0], atol=1e-3)
    np.testing.assert_allclose(agent.front.returns.sum(axis=1), total, atol=1e-3)


@pytest.mark.parametrize("objectives", [1, 32])
def test_any_number_of_objectives(tmp_path, objectives):
    class Many(Walk):
        objective_names = tuple(f"x{i}" for i in range(objectives))

        def pay(self, stop):
            return np.resize(super().pay(stop), objectives)

    assert len(learn(Many, tmp_path).front) == (1 if objectives == 1 else 4)


class Mixed(Walk):
    observation_space = Dict(
        picture=Box(0, 255, (12, 12, 3), np.uint8), flags=MultiBinary(2), far=Discrete(2)
    )
    action_space = MultiDiscrete([3, 2])

    def step(self, action):
        assert action[1] == self.place % 2
        return super().step(action[0])

    def action_masks(self):
        return np.arange(6) % 2 == self.place % 2

    def observe(self):
        picture = np.full((12, 12, 3), 60 * self.place, np.uint8)
        return {"picture": picture, "flags": np.int8([0, 1]), "far": int(self.place > 1)}


@pytest.mark.parametrize("selection", ["direct", "measured"])
def test_an_export_acts_and_predicts_as_the_agent_does(tmp_path, selection):
    runtime = pytest.importorskip("onnxruntime")
    from anypref.export.policy import to_onnx

    agent = anypref.load(learn(Mixed, tmp_path).path, selection)
    assert len(agent.front) == 4
    rng = np.random.default_rng(0)
    obs = {"picture": np.uint8(rng.integers(256, size=(40, 1, 1, 1)) * np.ones((12, 12, 3)))}
    obs |= {"flags": rng.integers(2, size=(40, 2), dtype=np.int8), "far": rng.integers(2, size=40)}
    weights, mask = rng.random((40, 2)), (rng.random((40, 6)) < 0.5) | (np.arange(6) == 3)
    inputs = {f"obs.{name}": x for name, x in obs.items()} | {"weights": weights, "mask": mask}
    session = runtime.InferenceSession(to_onnx(agent).SerializeToString())
    actions, returns = session.run(["action", "returns"], inputs)
    np.testing.assert_array_equal(actions, agent.act(obs, weights, mask))
    np.testing.assert_allclose(returns, agent.predict(obs, weights, mask), atol=1e-5)


def test_a_lucky_thin_count_does_not_win(tmp_path):
    class Arms(Loop):
        action_space = Discrete(40)

        def pay(self, action):
            return [1, 0] if action == 0 else [self.np_random.normal(0, 2), 0]

        def over(self):
            return True

    agent = learn(Arms, tmp_path, steps=3000, **{"table.pessimism": 3})
    assert anypref.load(tmp_path, "direct").act(0, [1, 0]) == 0
    np.testing.assert_allclose(agent.predict(0, [1, 0]), [1, 0], atol=1e-5)


def test_a_saved_state_with_chance_in_it_goes_on_bit_for_bit():
    def final_tensors(reload):
        run = begun(setup_for(Lucky, {"algorithm": "table", "steps": 1600, "copies": 4}))
        while not run.notes.finished:
            advance(run)
            if reload:
                saved = copy.deepcopy(run.learner.save(run.state))
                run.state = run.learner.load(run.learner.init(run.rng, {}), saved)
        return run.model().tensors

    np.testing.assert_equal(final_tensors(True), final_tensors(False))


def verdict(source, steps):
    run = begun(
        setup_for(
            source, {"algorithm": "table", "steps": steps, "copies": 8, "evaluation.checks": 0}
        )
    )
    while not (run.notes.finished or run.learner.status(run.state).unfit):
        advance(run)
    return run.learner.status(run.state).unfit, run.notes.counts.steps


@pytest.mark.parametrize("source", [Timed, Lucky, RareLuck, "fishwood-v0"])
def test_chance_and_a_clock_that_only_ends_the_episode_are_no_hidden_state(source):
    assert verdict(source, 8000) == ("", 8000)


@pytest.mark.parametrize(
    ("source", "reason"),
    [(Switching, "hide state"), (Daily, "depend on the step"), (Drifting, "repeat too little")],
)
def test_a_task_that_does_not_suit_it_shows_early(source, reason):
    unfit, steps = verdict(source, 20_000)
    assert reason in unfit
    assert steps < 3000


def test_a_named_table_goes_on_while_it_fits_and_is_then_refused(tmp_path, monkeypatch):
    table = training(learn(Drifting, tmp_path / "fits", steps=1500))["table"]
    assert table["unfit"] and table["unseen_share"] == 1
    monkeypatch.setattr(counts, "MAX_STATES", 100)
    with pytest.raises(TooLargeError, match="at most 100 different observations"):
        learn(Drifting, tmp_path / "full", steps=5000)


def test_further_training_adds_to_the_counts_or_replaces_those_of_another_task(walker, tmp_path):
    class Richer(Walk):
        prizes = (1, 2, 3, 20)

    more = anypref.learn(Walk, from_run=walker.path, steps=20, out=tmp_path / "same")
    assert more.model.tensors["counts.states.tries"].sum() == 620
    alone = walker.path / "agent"
    for source, steps, most in ((Richer, 200, 20), (Walk, 20, 10)):
        agent = anypref.learn(source, from_run=alone, steps=steps, out=tmp_path / str(most))
        assert agent.front.returns[:, 0].tolist() == [1, 2, 3, most]


@pytest.mark.parametrize("reuse", ["none", "partial"])
def test_it_works_inside_deep_ols(tmp_path, reuse):
    agent = learn(Walk, tmp_path, None, algorithm=DeepOls(Table(), reuse), **{"ols.steps": 100})
    assert anypref.load(agent.path).front.returns.tolist() == [[1, -1], [10, -4]]


def test_a_log_is_trusted_only_where_it_tried_an_action_often(tmp_path):
    rng = np.random.default_rng(0)
    steps = [(0, 0, 0)] * 30 + [(0, 1, 1)] * 30 + [(0, 2, 50)] * 3 + [(1, 0, 9)] + [(1, 2, 1)] * 4
    rows = [f"{s},{a},{mean + rng.normal(0, 0.1)},0,{s},1,0" for s, a, mean in steps]
    header = "obs,action,reward_gain,reward_cost,next_obs,terminated,truncated"
    (tmp_path / "log.csv").write_text("\n".join([header, *rows]))
    agent = anypref.learn(tmp_path / "log.csv", algorithm="table", out=tmp_path / "run")
    assert [agent.act([obs], [1, 0]) for obs in (0, 1)] == [1, 2]


@pytest.mark.slow
def test_learning_a_gymnasium_task_imports_no_jax(tmp_path):
    call = f"anypref.learn('fishwood-v0', algorithm='table', steps=500, out={str(tmp_path)!r})"
    script = f"import anypref, sys; {call}; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_a_run_that_stops_early_has_a_learning_curve(tmp_path):
    agent = anypref.learn("fruit-tree", algorithm="table", out=tmp_path / "run")
    steps = [row["steps"] for row in json.loads((agent.path / "checks.json").read_text())["checks"]]
    assert len(steps) >= 3 and steps == sorted(set(steps))
    assert steps[-1] == training(agent)["steps"] < 100_000
