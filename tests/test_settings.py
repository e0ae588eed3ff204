import tomllib

import pytest

from anypref import AnyprefError
from anypref.api.learn import prepare
from anypref.config.algorithms import ALGORITHMS
from anypref.config.resolve import read_assignments, read_file, resolve
from anypref.config.toml import to_toml


def test_layers_resolve_in_order():
    file = {"algorithm": "envelope", "preset": "paper", "update": {"batch": 7, "weights": 5}}
    settings = resolve(file, {"update.weights": 9})
    assert settings.gamma == 0.99  # the schema's
    assert settings.target.envelope  # the algorithm's
    assert settings.replay.capacity == 4000  # the preset's
    assert (settings.update.batch, settings.update.weights) == (7, 9)


def test_a_later_budget_replaces_an_earlier_one_of_the_other_kind():
    paper = {"algorithm": "naive", "preset": "paper"}
    assert resolve(paper).episodes == 5000
    assert resolve(paper, variants=["deep-sea-treasure"]).episodes == 2000
    settings = resolve(paper, {"steps": 10})
    assert (settings.steps, settings.episodes) == (10, None)


def test_the_thesis_preset_is_the_algorithm_as_printed():
    settings = resolve({"algorithm": "envelope", "preset": "paper"})
    assert settings.target.envelope and settings.target.double and settings.target.margin == 0
    assert (settings.loss.vector, settings.loss.scalar) == ("squared", "absolute")
    assert (settings.loss.homotopy, settings.loss.path) == (1, "exponential")
    assert (settings.update.batch, settings.update.weights, settings.update.every) == (32, 32, 1)
    assert settings.replay.priority == 1 and settings.scales == "none"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gamma": 1.5}, r"gamma = 1.5.*\[0, 1\]"),
        ({"gamma": -0.1}, r"\[0, 1\]"),
        ({"gamma": float("nan")}, r"\[0, 1\]"),
        ({"steps": 0}, "steps = 0"),
        ({"steps": 1.5}, "steps = 1.5.*integer"),
        ({"steps": True}, "steps = True"),
        ({"seed": -1}, "seed = -1"),
        ({"steps": 5, "episodes": 5}, "not both"),
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"update": {"btach": 8}}, "Did you mean 'update.batch'"),
        ({"batch_size": 8}, "Did you mean 'update.batch'"),
        ({"algorithm": "envlope"}, "Did you mean 'envelope'"),
        ({"algorithm": "naive", "preset": "papr"}, "Did you mean 'paper'"),
        ({"preset": "paper"}, "anchored has no preset 'paper'.*envelope"),
        ({"algorithm": "fixed"}, "--weights"),
        ({"weights": [1, 0]}, "'fixed'"),
        ({"loss.vector": "cubic"}, "'squared' or 'absolute'"),
        ({"algorithm": "naive", "target.envelope": True}, "needs return vectors"),
    ],
)
def test_bad_settings_name_the_cause(given, message):
    with pytest.raises(AnyprefError, match=message):
        resolve(given)


def test_assignments_are_typed():
    typed = ["a=3", "b=1e-3", "c=True", "d=64,64", "e=deep-ols", "f=[1, 2]", "g=x=y", "h='7'"]
    assert list(read_assignments(typed, "--set").values()) == [
        *(3, 1e-3, True, [64, 64], "deep-ols", [1, 2], "x=y", "7")
    ]
    with pytest.raises(AnyprefError, match="--set takes KEY=VALUE"):
        read_assignments(["gamma"], "--set")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_printed_settings_read_back_the_same(algorithm):
    given = {"algorithm": algorithm, "env_args": {"a b": 1}, "objectives": ["é", '"x"']}
    settings = resolve(given | ({"weights": {"é": 1}} if algorithm == "fixed" else {}))
    assert resolve(tomllib.loads(to_toml(settings))) == settings


def test_a_file_saved_on_windows_reads_and_a_broken_one_gives_its_line(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_bytes(b"\xef\xbb\xbfgamma = 0.5\r\n[update]\r\nbatch = 8\r\n")
    assert read_file(path) == {"gamma": 0.5, "update.batch": 8}
    path.write_text("gamma = 0.5\nsteps = \n")
    with pytest.raises(AnyprefError, match=r"settings\.toml.*line 2"):
        read_file(path)


def test_defaults_follow_the_time_limit_and_the_potential():
    def settled(source, **given):
        settings = prepare(source, [given])[1]
        return settings.target.twin, settings.exploration.curiosity

    assert settled("deep-sea-treasure") == (False, 0.5)
    assert settled("deep-sea-treasure", max_episode_steps=101) == (True, 0.5)
    assert settled("lunar-lander") == (True, 0)
    assert settled("lunar-lander", shaping=0, target={"twin": False}) == (False, 0.5)
    assert settled("lunar-lander", algorithm="envelope") == (False, 0.5)
