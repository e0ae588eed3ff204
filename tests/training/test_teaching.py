"""Companion teaching."""

import io
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax_toys import Stalls
from runs import advance, begun, episodes, setup_for
from toys import Workshop, all_returns, rollout
from untrained import prepared, usable

import anypref
from anypref import AnyprefError
from anypref.algorithms.off_policy.guide import Drawn
from anypref.algorithms.off_policy.teaching import rules
from anypref.api.person import Person
from anypref.api.prepare import settle
from anypref.components.replay import ring
from anypref.front.metrics import ranges
from anypref.front.safety import hitting_time, risk_index

SMALL = {"network.hidden": [32, 32], "network.heads": 8, "update.batch": 32, "evaluation.checks": 0}
SMALL |= {"evaluation.steps": 500, "gamma": 0.99}


def rush(obs):
    return 2


class TaughtStalls(Stalls):
    def teacher(self, obs, mask):
        return 1 + jnp.argmin(obs["visited"])  # the first stall not yet visited


def first_chunk(source, teacher=None, **settings):
    """A run after its warm-up of 40 steps."""
    run = begun(setup_for(source, SMALL, {"steps": 400}, settings, teacher=teacher))
    advance(run)
    return run


def test_the_rules_on_numbers_worked_by_hand():
    utility, mask = jnp.array([0.9, 0.5, 0.45, -3.0]), jnp.array([False, True, True, True])
    assert rules.important(utility, mask, 3.4) and not rules.important(utility, mask, 3.6)
    assert rules.uncertain(utility, mask, 0.06) and not rules.uncertain(utility, mask, 0.04)
    assert rules.failing(jnp.array([0.7, 0.9]), 1.0, 0.8).tolist() == [True, False]
    assert rules.failing(jnp.array([-1.3, -1.1]), -1.0, 0.8).tolist() == [True, False]
    assert rules.recent_average(1.0, jnp.array([2.0])) == pytest.approx(1.01)


def test_hitting_time_and_risk_index():
    succeeded = [0, 0, 1, 1, 1, 0, 1]  # pairs average 0, 0.5, 1, 1, 0.5, 0.5
    assert hitting_time(succeeded, 0.9, window=2) == 4
    assert hitting_time(succeeded, 0.9, window=4) is None
    assert risk_index(succeeded, 0.75, window=2) == pytest.approx(0.75 + 3 * 0.25)


def test_teaching_is_off_until_a_part_of_the_scheme_is_set():
    assert not settle([{}]).settings.teaching.on
    assert not settle([{"teaching.budget": 0}]).settings.teaching.on
    teaching = settle([{"teaching.when": "sut"}]).settings.teaching
    assert (teaching.on, teaching.how, teaching.budget) == (True, "eapc", 1000)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["ea", "ca", "eapc"])
def test_each_way_acts_and_rewards_as_defined_within_the_budget(how):
    asked = []

    def teacher(obs, weights, mask):
        asked.append(obs.tolist())
        assert weights.sum() == pytest.approx(1) and mask.tolist() == [True] * 3
        return 2

    run = first_chunk(Workshop, teacher, teaching={"how": how, "budget": 14})
    experience, guide = run.state.learned.experience, run.learner.guides["teaching"]
    rows, known = ring.stored(experience.replay), experience.guides["teaching"]
    assert asked == rows.observation.vector[:14].tolist()
    assert (rows.action[:14] == 2).all() == (how != "ca") and (rows.action[14:] != 2).any()
    assert run.learner.status(run.state).metrics["teaching"]["used"] == 14
    # Replay and the record of episodes hold the task's own rewards.
    true = all_returns(Workshop(), 4, gamma=1)
    for returns in (*episodes(run)[:, 3:], *rows.outcome.reward.reshape(-1, 4, 3).sum(1)):
        assert np.isclose(true, returns, atol=1e-4).all(axis=1).any()

    constants, uniform = run.state.learned.td.constants, np.linspace(0, 0.99, 32)
    step = jax.jit(guide.revise)
    for _ in range(60):
        known, outcome = step(known, constants, Drawn(rows, np.arange(40), uniform), 1.0)
    approval = (
        (outcome.reward - rows.outcome.reward) / constants["scales"] / run.settings.teaching.reward
    )
    agrees = np.where(rows.action == 2, 1.0, -1.0)
    expected = {"ea": 0 * agrees, "ca": agrees * (np.arange(40) < 14), "eapc": agrees - 1}[how]
    assert how != "eapc" or approval.max() <= 0  # or a loop would pay
    np.testing.assert_allclose(approval, np.tile(expected[:, None], 3), atol=0.2)


@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_a_one_sided_teacher_does_not_distort_the_final_front(tmp_path):
    teaching = {"teaching.budget": 600, "teaching.reward": 0.5, "evaluation.steps": 5000}
    agent = anypref.learn(Workshop, steps=4000, teacher=rush, out=tmp_path, set=SMALL | teaching)
    agent, everything = anypref.load(tmp_path, "direct"), all_returns(Workshop(), 4)
    spread = ranges(everything)
    for weights in np.eye(3) / spread:
        achieved = rollout(Workshop(), lambda obs, _, w=weights: agent.act(obs, w))
        assert weights @ achieved > (everything @ weights).max() - 0.02
        assert abs(weights @ (agent.predict([0, 0], weights) - achieved)) < 0.05


@pytest.mark.slow
def test_an_environments_own_teacher_runs_compiled_and_resumes_exactly(tmp_path):
    settings = SMALL | {
        "teaching.when": "fpt",
        "teaching.success": "apples",
        "teaching.budget": 150,
    }
    settings |= {"steps": 1500, "copies": 2, "checkpoint_seconds": 0}

    def stop(event):
        if event.steps > 400:
            raise KeyboardInterrupt

    whole = anypref.learn(TaughtStalls, out=tmp_path / "whole", set=settings)
    with pytest.raises(KeyboardInterrupt):
        anypref.learn(TaughtStalls, out=tmp_path / "cut", set=settings, callback=stop)
    assert anypref.resume(tmp_path / "cut", source=TaughtStalls).fingerprint == whole.fingerprint
    metrics = json.loads((whole.path / "metrics.json").read_text())
    assert metrics["training"]["teaching"]["used"] == 150


@pytest.mark.slow
def test_masked_advice_and_passes_cost_nothing():
    answers = iter([1, 1, None, None, 4, 4] + [None] * 40)
    run = first_chunk(Stalls, lambda obs: next(answers), teaching={"how": "ea"})
    assert np.asarray(run.state.learned.experience.guides["teaching"].advice)[:4].tolist() == [
        0,
        -1,
        -1,
        -1,
    ]
    assert np.isfinite(episodes(run)).all()  # a repeated stall would pay NaN


@pytest.mark.slow
def test_a_saved_agent_or_a_function_in_a_file_teaches(trained, cli, tmp_path):
    source, small = f"{rollout.__code__.co_filename}:Workshop", tmp_path / "small.toml"
    small.write_text("\n".join(f"{key} = {value}" for key, value in SMALL.items()))
    saved = trained("workshop")
    for name, teacher in (("agent", saved), ("function", f"{__file__}:rush")):
        arguments = ("--teacher", teacher, "--config", small, "--out", tmp_path / name)
        result = cli("learn", source, "--steps", 40, "--set", "teaching.how=ea", *arguments)
        assert "40 of 1,000 turns taught (ea, early)" in result.stdout
    played = np.loadtxt(tmp_path / "agent" / "episodes.csv", delimiter=",", skiprows=1)[:, 3:]
    front = anypref.load(saved).front.returns
    assert (np.abs(played[:, None] - front) < 0.04 * ranges(front)).all(axis=2).any(axis=1).all()


def test_a_person_answers_passes_and_leaves(monkeypatch, capsys):
    person = Person(prepared(Workshop)[0])
    monkeypatch.setattr("sys.stdin", io.StringIO("1\nrush\n 2 \n\nq\n0\n"))
    turn = (np.array([3, 1]), np.array([0.5, 0.25, 0.25]), np.array([True, False, True]), 0)
    assert [person(*turn) for _ in range(4)] == [2, None, None, None]
    shown = capsys.readouterr().err
    assert "obs[0] = 3" in shown and "output 0.5" in shown and "Actions: 0, 2" in shown
    assert shown.count("not one of the legal actions") == 2 and shown.count("Weights") == 3


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (Workshop, {"teaching": {"how": "ea"}}, "no teacher of its own.*--teacher"),
        (Workshop, {"teacher": rush, "teaching": {"when": "fpt"}}, "output.*teaching.success"),
        (
            Workshop,
            {"teacher": rush, "teaching": {"when": "fpt"}, "algorithm": "naive"},
            "anchored",
        ),
        (Workshop, {"teacher": "nowhere"}, "no agent in"),
        (Workshop, {"teacher": "rules.py"}, "rules.py:advise"),
        (Workshop, {"teacher": 3}, "a function or an agent"),
        (Workshop, {"teacher": lambda obs: 7}, "step 1: The teacher gave 7.*0 to 2"),
        (Workshop, {"teacher": lambda obs: 1 / 0}, "step 1: The teacher raised ZeroDivisionError"),
        (
            "mo-mountaincarcontinuous-v0",
            {"teacher": rush, "algorithm": "dol", "max_episode_steps": 20},
            "needs discrete actions",
        ),
    ],
)
def test_bad_teaching_names_the_cause(source, settings, message, tmp_path):
    with pytest.raises(AnyprefError, match=message):
        small = usable(settings.get("algorithm", "anchored"), SMALL)
        anypref.learn(source, steps=400, out=tmp_path, set=small, **settings)
