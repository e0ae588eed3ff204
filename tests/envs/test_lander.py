import jax
import numpy as np
import pytest
from lander_pilot import GAMMAS, fly

from anypref.envs.lander import OUTCOMES, LunarLander, State, drawing
from anypref.envs.lander.env import FLYING, ORIGIN, SCALE
from anypref.envs.lander.physics import Craft
from anypref.envs.lander.terrain import PAD_X, PAD_Y, PADS, TERRAIN_X, random_terrain
from anypref.errors import AnyprefError

ENV = LunarLander(continuous=True, frame_skip=1)
LANES, STEPS = 32, 200
LEVEL = np.full(len(TERRAIN_X), 5.0)


def state_at(x=10, y=5.62, vx=0, vy=0, angle=0, terrain=LEVEL, age=0):
    """By default just above level ground, and between two pads."""
    pose, velocity = np.float32([x, y, angle]), np.float32([vx, vy, 0])
    craft = Craft(pose, velocity, np.zeros(2, bool), np.zeros((2, 2), "f"))
    return State(craft, np.float32(terrain), np.zeros(2, "f"), *np.int32([0, age, FLYING]))


@jax.jit
def hold_all(states, actions):
    def episode(state, action, keys):
        return jax.lax.scan(lambda state, key: ENV.step(state, action, key), state, keys)

    return jax.vmap(episode)(states, actions, jax.random.split(jax.random.key(0), (LANES, STEPS)))


class Held:
    """What comes of holding one action in each of some states, a physics step at a time."""

    def __init__(self, *states, action=(0, 0)):
        padded = (states * LANES)[:LANES]  # one shape, so that it compiles once
        batch = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
        results = hold_all(batch, np.resize(np.float32(action), (LANES, 2)))
        final, self.steps = jax.tree.map(lambda leaf: np.asarray(leaf)[: len(states)], results)
        self.outcomes = [OUTCOMES[index] for index in final.outcome]
        self.motion = self.steps.observation.value[..., :6] / SCALE + ORIGIN
        self.last = self.steps.terminated.argmax(axis=1)
        self.last_reward = self.steps.reward[range(len(states)), self.last]
        self.totals = self.steps.reward.cumsum(axis=1)[range(len(states)), self.last]


@pytest.fixture(scope="module", params=[False, pytest.param(True, marks=pytest.mark.slow)])
def flights(request):
    return fly(LunarLander(continuous=request.param), episodes=64)


@pytest.fixture(params=range(len(GAMMAS)), ids=map(str, GAMMAS))
def returns(flights, request):
    return {name: flight.returns[:, request.param].mean(0) for name, flight in flights.items()}


@pytest.mark.parametrize("pad", PADS)
def test_the_controller_lands_on_each_pad(flights, pad):
    assert np.mean(flights[pad].outcome == pad) >= 0.9
    assert 40 <= np.median(flights[pad].decisions) <= 80


def test_a_free_fall_costs_exactly_100_on_each_objective(flights):
    assert (flights["crash at once"].returns[:, 0] == -100).all()


def test_hovering_is_cut_off_after_forty_seconds(flights):
    assert flights["hover"].truncated.all() and set(flights["hover"].decisions) == {500}
    assert not flights["centre"].truncated.any()


def test_a_landing_beats_crashing_and_hovering_for_every_weighting(returns):
    landings = np.array([returns[pad] for pad in PADS])
    others = np.array([returns[name] for name in ("hover", "crash at once", "crash late")])
    assert (landings.min(axis=0) > others.max(axis=0) + 10).all()


def test_the_pads_trade_off(returns):
    def best(weights):
        return max(PADS, key=lambda pad: returns[pad] @ weights)

    assert best([0.1, 0.1, 0.8]) == "left"
    assert returns["left"][2] > 1.7 * max(returns["centre"][2], returns["right"][2])
    assert best([0.95, 0.025, 0.025]) == best([1, 0, 0]) == "centre"


def test_a_gentler_touchdown_costs_fuel(flights):
    gentle, firm = flights["centre, gently"], flights["centre"]
    both = (gentle.outcome == "centre") & (firm.outcome == "centre")
    fuel, speed, _ = (gentle.returns - firm.returns)[both].mean(axis=0).T
    assert (fuel < -1).all() and (speed > 1).all()


def test_only_the_pads_stay_in_place():
    terrains = np.array(jax.jit(jax.vmap(random_terrain))(jax.random.split(jax.random.key(0), 50)))
    fixed = np.ptp(terrains, axis=0) == 0
    edges = TERRAIN_X[fixed].reshape(3, 3)[:, ::2]
    np.testing.assert_allclose(edges, [(4.62, 6.92), (13.85, 16.15), (21.92, 24.23)], atol=0.005)
    np.testing.assert_allclose(terrains[0, fixed], np.repeat([9.9, 4.95, 6.6], 3), rtol=1e-6)
    assert terrains.min() >= 0 and terrains.max() <= 9.9001


@pytest.mark.parametrize("action", [(0, 0), (1, 0), (0.2, 0), (0, -1), (0, 0.6), (-1, 0.4)])
def test_free_flight_matches_box2d(action):
    pytest.importorskip("Box2D")
    from gymnasium.envs.box2d.lunar_lander import LunarLander as Original

    original, changes = Original(continuous=True), []
    for seed in range(LANES):
        original.reset(seed=seed)
        hull = original.lander
        for _ in range(3):  # its legs snap into place first
            original.step(np.zeros(2))
        before = np.array([*hull.linearVelocity, hull.angularVelocity])
        for _ in range(10):
            original.step(np.array(action))
        changes.append([*hull.linearVelocity, hull.angularVelocity] - before)
    ours = Held(*[state_at(y=15)] * LANES, action=action).motion[:, 9, [2, 3, 5]]
    noise = np.std(changes, axis=0)
    assert (abs(ours.mean(axis=0) - np.mean(changes, axis=0)) < 0.02 + 0.75 * noise).all()
    if action[0] > 0:
        np.testing.assert_allclose(ours.std(axis=0)[1:], noise[1:], rtol=0.45)


def test_fuel_follows_the_engines_power():
    actions = [(1, 0), (7, 0), (0.2, 0), (0, 0.5), (-1, -0.6), (1, 1), (np.nan, np.nan)]
    rewards = Held(*[state_at(y=15)] * len(actions), action=actions).steps.reward[:, 0]
    np.testing.assert_allclose(-rewards[:, 0], [0.3, 0.3, 0.18, 0, 0.018, 0.33, 0], rtol=1e-6)
    assert not rewards[:, 1:].any()


def test_a_soft_drop_rests_at_once_without_a_bounce():
    speeds = np.array([0.6, 1.0, 1.4, 1.8])
    held = Held(*(state_at(y=5.611, vy=-speed) for speed in speeds))
    assert held.outcomes == ["ground"] * 4 and held.last.max() < 20
    assert np.diff(held.motion[..., 1]).max() < 1e-3
    np.testing.assert_allclose(held.totals, [(0, 100 - 40 * v, 0) for v in speeds], atol=1e-3)


def test_each_pad_pays_for_its_height():
    held = Held(*(state_at(x) for x in (*PAD_X, PAD_X[0] + 1.1, PAD_X[0] + 1.2)))
    assert held.outcomes == [*PADS, "left", "ground"]
    assert held.last_reward[:, 2].tolist() == [100, 25, 50, 100, 0]


def test_what_counts_as_a_crash():
    peak = np.where(np.arange(len(LEVEL)) == 9, 6.5, 5)
    held = Held(
        state_at(vy=-2.3),
        state_at(y=24, vy=-30),
        state_at(y=6, angle=np.pi),
        state_at(x=TERRAIN_X[9], y=6.85, terrain=peak),
        state_at(x=0.5, y=20, vx=-2),
        state_at(x=29.5, y=20, vx=2),
        state_at(y=24.5, vy=5),
    )
    assert set(held.outcomes) == {"crashed"} and (held.last_reward == -100).all()
    assert (held.motion[4:, -1, 1] > 15).all()


def test_it_rests_where_friction_or_a_valley_holds_it():
    on_slopes = [
        state_at(15, 5 + 0.6 * np.hypot(1, s), angle=np.arctan(s), terrain=5 + s * (TERRAIN_X - 15))
        for s in (0.05, -0.13, 0.16, -0.3)
    ]
    in_valley = state_at(15.1, 6, terrain=5 + 0.5 * abs(TERRAIN_X - 15))
    held = Held(*on_slopes, in_valley, state_at(vx=1))
    assert held.outcomes == ["centre", "centre", "flying", "flying", "centre", "ground"]
    # Coulomb's law: the pull down a slope, and the length of a skid.
    gained = np.diff(np.hypot(*held.motion[3, [100, 150], 2:4].T))
    assert gained == pytest.approx(10 * (0.3 - 0.14) / np.hypot(1, 0.3), rel=0.02)
    assert held.motion[5, -1, 0] - 10 == pytest.approx(1 / (2 * 1.4), abs=0.03)


def test_the_time_limit_is_the_same_for_every_frame_skip():
    assert [LunarLander(frame_skip=n).max_episode_steps for n in (1, 3, 50)] == [2000, 667, 40]
    assert Held(state_at(y=20, age=1997)).steps.truncated[0, :3].tolist() == [False, False, True]


def test_the_potential_favours_each_objectives_own_pad():
    resting = [(x, y + 0.6, 0, 0, 0, 0) for x, y in zip(PAD_X, PAD_Y, strict=True)]
    starting = [(15, 20, vx, 0, 0, 0) for vx in (-1, 1)] + [(x, 20, 0, 0, 0, 0) for x in (14, 16)]
    closing = [(15, 7, 0, vy, angle, 0) for vy, angle in ((-1.5, 0), (-7, 0), (-1.5, 1))]
    motion = (np.array(resting + starting + closing) - ORIGIN) * SCALE
    observations = np.column_stack([motion, *[np.arange(len(motion)) < 3] * 2])
    values = np.array(jax.jit(jax.vmap(ENV.potential))(observations))
    resting, starting, closing = np.split(values, [3, 7])
    np.testing.assert_allclose(resting[:, 1], 100, atol=0.01)
    assert resting[1, 0] == pytest.approx(0, abs=0.01) and resting[::2, 0].max() < -20
    assert resting[0, 2] == pytest.approx(100, abs=0.01) and resting[1:, 2].max() < 50
    assert (starting[::2, 2] > starting[1::2, 2] + 1).all()
    assert (closing[0, :2] > closing[1:, :2] + 10).all()


def test_the_picture_shows_the_craft_its_flame_and_the_pads():
    def where(image, colour):
        rows, columns = np.nonzero((image == colour).all(axis=-1))
        return columns / drawing.PIXELS, 25 - rows / drawing.PIXELS

    state = state_at(x=20, y=15)
    idle, firing = ENV.draw(state), ENV.draw(state._replace(power=np.array([1.0, 0.0])))
    assert idle.shape == (600, 720, 3) and idle.dtype == np.uint8
    np.testing.assert_allclose(np.mean(where(idle, drawing.FOIL), axis=1), (20, 14.85), atol=0.1)
    assert not where(idle, drawing.FLAME)[0].size
    assert 14 < where(firing, drawing.FLAME)[1].max() < 14.7
    assert abs(where(idle, drawing.PAD)[0][:, None] - PAD_X).min(axis=0).max() < 0.1


@pytest.mark.parametrize(
    ("name", "value"),
    [("continuous", "no"), *(("frame_skip", value) for value in (0, 51, 2.5, True, "4"))],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(AnyprefError, match=f"{name} is {value!r}"):
        LunarLander(**{name: value})
