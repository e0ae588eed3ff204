"""The drivers share one update, compile it once, and repeat themselves exactly."""

import jax
import numpy as np
import pytest
from jax_toys import Stalls
from runs import advance, begun, episodes, setup_for
from untrained import usable

import anypref
from anypref.algorithms.q_learning.update import QUpdate
from anypref.components.episodes import Counts
from anypref.envs.adapter import GymnasiumAdapter
from anypref.envs.fruit_tree import FruitTree
from anypref.training import stacks
from anypref.training.compiled import LISTED, CompiledDriver

# Squared losses and uniform replay, under which rounding differences stay small.
SMOOTH = {"loss.vector": "squared", "loss.scalar": "squared", "replay.priority": 0}
SMALL = {"network.hidden": [16], "network.heads": 8, "update.batch": 8, "evaluation.checks": 0}


def small(source, algorithm="anchored", **settings):
    return setup_for(source, usable(algorithm, SMALL | SMOOTH), settings)


def train(setup, seeds):
    runs = [begun(setup, seed) for seed in seeds]
    while active := [run for run in runs if not run.notes.finished]:
        advance(*active)
    return runs


def assert_same_learning(one, other):
    np.testing.assert_allclose(episodes(one), episodes(other), rtol=1e-6)
    updates = [run.learner.save(run.state)["optimiser"]["count"] for run in (one, other)]
    assert updates[0] == updates[1] > 20
    for name, tensor in one.model().tensors.items():
        np.testing.assert_allclose(tensor, other.model().tensors[name], atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"algorithm": "envelope", "copies": 2}])
def test_host_and_compiled_drivers_reach_the_same_parameters(settings):
    compiled = small(lambda: FruitTree(3), steps=120, **settings)
    host = small(lambda: GymnasiumAdapter(FruitTree(3)), steps=120, **settings)
    assert_same_learning(*train(compiled, [0]), *train(host, [0]))


@pytest.mark.slow
def test_4096_copies_keep_to_the_budget_and_count_past_32_bits():
    settings = {"copies": 4096, "update.every": 4096, "replay.capacity": 20_000}
    run = begun(small(Stalls, steps=2**32 + 100_000, **settings))
    run.notes.counts = Counts(2**32, 2**31)
    while not run.notes.finished:
        advance(run)
    assert run.notes.counts[:2] == (2**32 + 100_000, 2**31 + 8 * 4096)
    rows = episodes(run)
    assert LISTED <= len(rows) < 8 * 4096 and (rows[:, 2] == 3).all()
    assert rows[:, 3:].sum(axis=1).mean() == pytest.approx(9, abs=0.05)
    assert len(np.unique(rows[:, 3])) > len(rows) / 2  # each copy has its own luck


@pytest.mark.parametrize("adapt", [lambda env: env, GymnasiumAdapter], ids=["compiled", "host"])
@pytest.mark.parametrize(
    ("budget", "counts"), [({"steps": 91}, (91, 30)), ({"episodes": 31}, (96, 31))]
)
def test_a_budget_that_ends_in_mid_round_is_kept(adapt, budget, counts):
    [run] = train(small(lambda: adapt(Stalls()), copies=2, **budget), [0])
    assert run.notes.counts[:2] == counts and len(episodes(run)) == counts[1]


@pytest.mark.slow
def test_seeds_learn_the_same_alone_in_threads_and_vectorised():
    setup = small(lambda: FruitTree(3), steps=120)
    alone = [train(setup, [seed])[0] for seed in (0, 1)]
    threaded = train(setup, [0, 1])
    setup.driver = CompiledDriver(setup.learner, setup.driver.mover, 3)
    for runs in (threaded, train(setup, [0, 1])):
        for one, other in zip(alone, runs, strict=True):
            assert_same_learning(one, other)
    assert episodes(alone[0]).tolist() != episodes(alone[1]).tolist()


@pytest.mark.slow
def test_vectorised_seeds_keep_replay_stacked_while_they_end_at_different_times(monkeypatch):
    monkeypatch.setattr(stacks, "LARGE", 1000)
    setup = small("deep-sea-treasure", episodes=120)
    setup.driver = CompiledDriver(setup.learner, setup.driver.mover, 2)
    runs = [begun(setup, seed) for seed in (0, 1)]
    advance(*runs)
    parts = [run.state.learned.experience.replay.data.action for run in runs]
    assert stacks.stacked(parts, 2) is parts[0].stack
    assert stacks.stacked(parts[:1], 2) is not parts[0].stack  # which the other seed still needs
    runs = [begun(setup, seed) for seed in (0, 1)]
    while active := [run for run in runs if not run.notes.finished]:
        advance(*[run for run in active if run.notes.warming_up] or active)
    assert runs[0].notes.counts.steps != runs[1].notes.counts.steps
    for run in runs:
        saved = run.learner.save(run.state)["replay"]
        assert saved["terminated"].sum() + saved["truncated"].sum() >= 120
        assert len(saved["action"]) >= run.notes.counts.steps
        assert saved["reward"][: run.notes.counts.steps].sum(axis=0) == pytest.approx(
            episodes(run)[:, 3:].sum(axis=0), rel=0.02
        )


@pytest.mark.slow
@pytest.mark.parametrize("adapt", [lambda env: env, GymnasiumAdapter], ids=["compiled", "host"])
def test_deep_ols_compiles_its_update_once_for_all_weights(adapt, tmp_path, monkeypatch):
    traces, update = [], QUpdate.step
    monkeypatch.setattr(QUpdate, "step", lambda *args: traces.append(1) or update(*args))
    settings = usable("dol-pr", SMALL) | {
        "ols.steps": 300,
        "ols.iterations": 4,
        "evaluation.steps": 3000,
    }
    seen = []
    anypref.learn(
        lambda: adapt(Stalls()),
        algorithm="dol-pr",
        out=tmp_path,
        set=settings,
        callback=seen.append,
    )
    assert sum(isinstance(event, anypref.events.Iterated) for event in seen) == 4
    assert len(traces) == 1


def test_a_compiled_fault_gives_its_step_and_objective(tmp_path):
    class Spoilt(Stalls):
        def step(self, visited, action, key):
            visited, step = super().step(visited, action, key)
            spoilt = jax.numpy.where(visited.sum() == 3, np.inf, 0)
            return visited, step._replace(reward=step.reward.at[1].add(spoilt))

    with pytest.raises(anypref.AnyprefError, match="training step 3: The reward for pears is inf"):
        anypref.learn(Spoilt, steps=100, out=tmp_path, set=SMALL)
