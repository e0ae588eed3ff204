import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from untrained import settings_for, untrained_model

from anypref.components.networks.architecture import Convolution
from anypref.components.networks.layers import convolve
from anypref.envs.describe import describe_actions, describe_observations
from anypref.front.weights import sample_weights
from anypref.spec import Observation, Spec

MIXED = spaces.Dict(
    {
        "place": spaces.Box(-1, 1, (2,)),
        "kind": spaces.Discrete(5),
        "view": spaces.Box(0, 255, (12, 12, 3), np.uint8),
    }
)


def spec_of(space, actions=4, objectives="ab"):
    return Spec(
        observations=describe_observations(space),
        actions=describe_actions(spaces.Discrete(actions)),
        objectives=tuple(objectives),
    )


def observe(spec, values):
    vector, images, _ = spec.observations.flatten(values)
    return Observation(vector, images, np.ones((len(vector), spec.actions.size), bool))


def encoded(space, values):
    spec = spec_of(space)
    encoder = untrained_model(spec, settings_for(spec, {})).policy_type.encoder
    seen = observe(spec, values)
    return encoder(encoder.statistics(seen), seen, np)


@pytest.mark.parametrize(
    ("settings", "members"),
    [
        ({}, None),
        ({"algorithm": "envelope"}, None),
        ({"algorithm": "dol"}, 3),
        ({"algorithm": "naive", "preset": "paper"}, None),
    ],
)
def test_numpy_and_jax_give_the_same_values(settings, members):
    spec = spec_of(MIXED)
    model = untrained_model(spec, settings_for(spec, settings), members)
    MIXED.seed(0)
    observation = observe(spec, [MIXED.sample() for _ in range(5)])
    weights = sample_weights(np.random.default_rng(0), 5, 7, 2).astype(np.float32)
    for envelope in (False, True):
        for method in (model.policy_type.actions, model.policy_type.values):
            traced = jax.jit(method, static_argnums=(3, 4))
            np.testing.assert_allclose(
                method(model.tensors, observation, weights, envelope, np),
                traced(model.tensors, observation, weights, envelope, jnp),
                atol=1e-5,
            )


def test_stacked_networks_give_each_members_own_values():
    spec = spec_of(MIXED)
    settings = settings_for(spec, {"algorithm": "dol"})
    stacked, single = untrained_model(spec, settings, 3), untrained_model(spec, settings)
    observation = observe(spec, [MIXED.sample() for _ in range(2)])
    together = stacked.policy_type(stacked.tensors, observation, None, np)
    own = {name: stacked.tensors[name][2] for name in single.policy_type.parameter_shapes()}
    alone = single.policy_type(single.tensors | own, observation, None, np)
    np.testing.assert_allclose(together[..., 2], alone[..., 0], atol=1e-6)


@pytest.mark.parametrize(("side", "stride"), [(11, 1), (11, 2), (12, 2)])
def test_convolution_matches_laxs_and_drops_no_pixel(side, stride):
    rng = np.random.default_rng(0)
    image, kernel = rng.normal(size=(2, side, side, 3)), rng.normal(size=(3, 3, 3, 4))
    tensors = {"c.weight": kernel.reshape(27, 4), "c.bias": np.zeros(4)}
    ours = convolve(tensors, "c", Convolution(channels=4, kernel=3, stride=stride), image, np)
    padding = [(0, (side - 3) % stride)] * 2
    theirs = jax.lax.conv_general_dilated(
        image, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    np.testing.assert_allclose(ours, np.maximum(theirs, 0), atol=1e-4)


def test_the_thesis_network_has_the_printed_widths():
    spec = spec_of(spaces.Box(0, 63, (2,), np.int32), actions=2, objectives="abcdef")
    network = untrained_model(
        spec, settings_for(spec, {"algorithm": "envelope", "preset": "paper"})
    ).policy_type
    weights = [shape for name, shape in network.parameter_shapes().items() if "weight" in name]
    assert weights == [(8, 128), (128, 256), (256, 512), (512, 256), (256, 12)]


def test_small_integers_are_one_hot_and_strays_light_nothing():
    inputs = encoded(spaces.Box(-1, 2, (1,), np.int32), np.array([[-1], [2], [7]]))
    assert inputs[:, 1:].tolist() == [[1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]]


def test_a_huge_category_gets_few_inputs_that_still_tell_values_apart():
    values = np.array([0, 1, 255, 256, 65_536, 999_999])
    inputs = encoded(spaces.Discrete(10**6), values)[:, 1:]
    assert inputs.shape[1] < 600
    assert len(np.unique(inputs, axis=0)) == len(values)


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max, 1e9, 1])
def test_missing_or_wrong_bounds_give_way_to_the_data(bound):
    values = np.random.default_rng(0).normal(5000, 10, (200, 1))
    standard = encoded(spaces.Box(-bound, bound, (1,)), values)[:, 0]
    assert abs(standard.mean()) < 0.05 and 0.2 < standard.std() < 0.5


def test_images_are_stored_as_small_uint8_with_channels_last():
    picture = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
    for space, value in (
        (spaces.Box(0, 255, (20, 30, 3), np.uint8), picture),
        (spaces.Box(0, 255, (3, 20, 30), np.uint8), picture.transpose(2, 0, 1)),
        (spaces.Box(0, 1, (20, 30, 3)), picture / 255),
    ):
        [stored] = describe_observations(space).flatten(value)[1]
        assert stored.dtype == np.uint8 and (stored[0] == picture).all()
    large = picture.repeat(5, axis=0).repeat(16, axis=1)[:, :, 0]  # 100 × 480, in grey
    [stored] = describe_observations(spaces.Box(0, 255, large.shape, np.uint8)).flatten(large)[1]
    assert stored.shape == (1, 50, 96, 1) and stored[0, 0, 0, 0] == picture[0, 0, 0]
