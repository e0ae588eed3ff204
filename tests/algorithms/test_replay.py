import jax
import numpy as np
import pytest
from toys import Workshop
from untrained import prepared

from anypref.components.replay import ring

SPEC = prepared(Workshop)[0].spec


def filled(rows, capacity, prioritised, batch=4000):
    replay = jax.device_put(ring.empty(SPEC, capacity, batch, prioritised))
    add = jax.jit(ring.add)
    for start in range(0, rows, 2):
        replay = add(replay, ring.blank(SPEC, 2)._replace(action=np.int32([start, start + 1])))
    return replay


def draw(replay, seed=0):
    return jax.jit(ring.sample)(replay, np.random.default_rng(seed).random((3, 4000), np.float32))


def test_the_oldest_rows_are_overwritten():
    replay = filled(10, capacity=6, prioritised=False)
    assert ring.stored(replay).action.tolist() == [4, 5, 6, 7, 8, 9]
    assert ring.stored(replay, most=2).action.tolist() == [8, 9]


@pytest.mark.parametrize("prioritised", [False, True])
def test_new_rows_are_sampled_evenly_and_empty_ones_never(prioritised):
    _, batch, rows, _ = draw(filled(10, capacity=100, prioritised=prioritised))
    assert (batch.action == rows).all()
    np.testing.assert_allclose(np.bincount(rows) / 4000, [0.1] * 10, atol=0.02)


def test_rows_are_sampled_in_proportion_to_their_priority():
    priorities = np.arange(1, 41, dtype=np.float32) ** 2
    rows = np.resize(np.arange(40, dtype=np.int32), 4000)
    replay = ring.prioritise(filled(40, capacity=60, prioritised=True), rows, priorities[rows])
    _, _, rows, chance = draw(replay)
    shares = priorities / priorities.sum()
    np.testing.assert_allclose(chance, shares[np.asarray(rows)], rtol=1e-5)
    np.testing.assert_allclose(np.bincount(rows, minlength=40) / 4000, shares, atol=0.015)


def test_the_count_of_rows_never_grows_past_two_turns_of_the_ring():
    replay = filled(40, capacity=6, prioritised=False)
    assert replay.added < 12 and ring.stored(replay).action.tolist() == [*range(34, 40)]


@pytest.mark.parametrize(
    ("capacity", "kept"), [(6, range(4, 10)), (4, range(6, 10)), (20, range(4, 10))]
)
def test_saved_rows_load_into_a_ring_of_any_size(capacity, kept):
    saved = jax.device_get(ring.save(filled(10, capacity=6, prioritised=True)))
    replay = ring.load(ring.empty(SPEC, capacity, 4000, True), saved, multiple=2)
    assert ring.stored(replay).action.tolist() == [*kept]
    assert set(draw(replay)[1].action.tolist()) == {*kept}


def test_a_batch_without_replacement_has_no_repeats_and_favours_high_priorities():
    rows = ring.blank(SPEC, 40)._replace(action=np.arange(40, dtype=np.int32))
    priorities = np.where(np.arange(40) < 5, 1000, 1).astype(np.float32)
    replay = ring.add(jax.device_put(ring.empty(SPEC, 80, 10, True)), rows, priorities)
    keys = jax.random.split(jax.random.key(0), 200)
    batches = jax.vmap(lambda key: ring.sample_distinct(replay, key, 10)[0].action)(keys)
    assert all(len({*batch}) == 10 for batch in batches.tolist())
    shares = np.bincount(batches.ravel(), minlength=80) / 200
    assert shares[:5].min() > 0.97 and shares[40:].max() == 0
    assert shares[5:40].mean() == pytest.approx(5 / 35, abs=0.005)
