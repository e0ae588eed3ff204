import tomllib

import pytest

from anypref import AnyprefError
from anypref.algorithms import Facts
from anypref.algorithms.registry import built_in
from anypref.api.prepare import prepare_run, settle
from anypref.config.resolve import flatten, read_assignments, read_file
from anypref.config.toml import to_toml


def resolve(*layers, file=None, **facts):
    return settle(layers, file, Facts(**facts)).settings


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
    assert resolve(paper, name="deep-sea-treasure").episodes == 2000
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
        ({"algorithm": "anchored", "weights": [1, 0]}, "'fixed'"),
        ({"loss.vector": "cubic"}, "'squared', 'absolute' or"),
        ({"algorithm": "naive", "target.envelope": True}, "naive does not use target.envelope"),
        ({"algorithm": "envelope", "network.heads": 4}, "uses network.heads: 'anchored'"),
        ({"algorithm": "anchored", "ols.steps": 4}, "not use ols.steps.*'dol-pr'"),
        ({"algorithm": "anchored", "target.smoothing": 0.3}, "not use target.smoothing"),
        ({"buffer_size": 8}, "Did you mean 'replay.capacity'"),
        ({"gradient_steps": 8}, "Did you mean 'update.repeats'"),
        ({"epsilon": 0.1}, "Did you mean 'exploration.start'"),
        ({"num_envs": 8}, "Did you mean 'copies'"),
        ({"learning_rate": 0.1}, "Did you mean 'update.rate'"),
        ({"steps": 5, "minutes": 5}, "not both"),
    ],
)
def test_bad_settings_name_the_cause(given, message):
    with pytest.raises(AnyprefError, match=message):
        resolve(given)


def test_a_setting_for_the_other_kind_of_source_is_refused():
    with pytest.raises(AnyprefError, match=r"exploration\.start on a log"):
        resolve({"algorithm": "anchored", "exploration.start": 0.5}, logged=True)
    with pytest.raises(AnyprefError, match=r"offline\.support on an environment"):
        resolve({"algorithm": "anchored", "offline.support": 0.5}, logged=False)


def test_a_file_may_hold_unused_settings_at_their_defaults_alone():
    printed = flatten(tomllib.loads(to_toml(resolve({"algorithm": "anchored"}))))
    assert "offline.support" in printed and "ols.iterations" not in printed
    assert resolve(file=printed | {"ols.iterations": 48}, logged=False).algorithm == "anchored"
    with pytest.raises(AnyprefError, match=r"does not use ols\.iterations"):
        resolve(file=printed | {"ols.iterations": 5}, logged=False)


def test_assignments_are_typed():
    typed = ["a=3", "b=1e-3", "c=True", "d=64,64", "e=deep-ols", "f=[1, 2]", "g=x=y", "h='7'"]
    assert list(read_assignments(typed, "--set").values()) == [
        *(3, 1e-3, True, [64, 64], "deep-ols", [1, 2], "x=y", "7")
    ]
    with pytest.raises(AnyprefError, match="--set takes KEY=VALUE"):
        read_assignments(["gamma"], "--set")


@pytest.mark.parametrize("algorithm", built_in())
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


def test_defaults_follow_the_time_limit():
    def settled(source, **given):
        settings = prepare_run(source, [{"algorithm": "anchored"}, given]).settings
        return settings.target.twin, settings.exploration.curiosity

    assert settled("deep-sea-treasure") == (False, 0.5)
    assert settled("deep-sea-treasure", max_episode_steps=101) == (False, 0.5)
    assert settled("deep-sea-treasure", max_episode_steps=200) == (True, 0.5)
    assert settled("lunar-lander") == (True, 0.5)
    assert settled("lunar-lander", shaping=0, target={"twin": False}) == (False, 0.5)
    assert settled("lunar-lander", algorithm="envelope") == (False, 0.5)


@pytest.mark.parametrize(
    ("source", "more", "start"),
    [
        ("restaurant-dialogue", {}, 0.2),
        ("restaurant-dialogue", {"exploration.start": 0.7}, 0.7),
        ("deep-sea-treasure", {}, 1),
        ("mo-mountaincar-v0", {}, 1),
    ],
)
def test_a_taught_run_explores_little_unless_the_task_must_be_searched(source, more, start):
    assert prepare_run(source, [{"teaching.budget": 50} | more]).settings.exploration.start == start
