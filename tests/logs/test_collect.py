import csv
import inspect
import json
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from toys import Workshop
from untrained import untrained_run

import anypref
from anypref.api.collect import collect
from anypref.config.log import LogSettings
from anypref.envs.describe import describe_actions, describe_observations
from anypref.errors import AnyprefError, TooLargeError
from anypref.logs.read import read_log

NAMES = ("=1+1", '<b>a, "b"</b>', " Cost{real}", "%41", "x", "X")


class Noise(gym.Env):
    """Random observations and rewards, with a record of all that passed."""

    objective_names = NAMES

    def __init__(self, observations, actions, masked, record):
        self.observation_space, self.action_space = deepcopy(observations), actions
        self.masked, self.record = masked, record

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.age = 0
        return self._observe()

    def step(self, action):
        before, reward = self.obs, self.np_random.normal(size=6) * np.logspace(-20, 20, 6)
        obs, info = self._observe()
        self.age += 1
        self.record.append((before, action, reward, obs, info.get("action_mask")))
        return obs, reward, self.age == 3, False, info

    def _observe(self):
        self.obs = self.observation_space.sample()
        if not self.masked:
            return self.obs, {}
        count = describe_actions(self.action_space).size
        return self.obs, {"action_mask": self.np_random.permutation(count) < 2}


NINE = spaces.Discrete(9, start=-4)
ODD_KEYS = {key: spaces.Discrete(3) for key in ("a.b[0]", "0", "k", "K", "x y", "é,=")}
PICTURE = spaces.Box(0, 255, (3, 100, 12), np.uint8)
CASES = {
    "discrete": (spaces.Discrete(2000, start=-5), spaces.Discrete(300), False),
    "masked": (spaces.MultiBinary(3), NINE, True),
    "grid": (spaces.Box(-np.inf, np.inf, (5, 5), np.float64), NINE, False),
    "one element": (spaces.Box(0, 1, (1,)), spaces.MultiDiscrete([4]), False),
    "dict": (spaces.Dict(ODD_KEYS), spaces.MultiDiscrete([3, 40], start=[-1, 2]), True),
    "digit key": (spaces.Dict({"7": spaces.Box(0, 1)}), spaces.MultiBinary((2, 2)), False),
    "tuple": (
        spaces.Tuple([spaces.Discrete(4), spaces.Dict(at=spaces.Box(0, 999, (2,), int))]),
        spaces.Discrete(2),
        False,
    ),
    "image": (PICTURE, NINE, False),
    "mixed": (
        spaces.Dict(a=spaces.Box(0, 1, (16, 16)), b=spaces.Discrete(3), c=PICTURE),
        NINE,
        True,
    ),
}
FILES = [
    (case, suffix)
    for case in CASES
    for suffix in (".csv", ".parquet")
    if suffix == ".parquet" or case not in ("image", "mixed")
]


@pytest.mark.parametrize(("case", "suffix"), [*FILES, ("dict", ".tsv"), ("dict", ".csv.gz")])
def test_a_log_takes_the_environments_own_observations_and_actions(tmp_path, case, suffix):
    record, path = [], tmp_path / f"it's [1]{suffix}"
    collect(lambda: Noise(*CASES[case], record), out=path, steps=20)
    log = read_log(path, LogSettings())
    now, action, (then, reward, terminated, truncated) = log.transitions
    assert log.spec.objectives == NAMES
    assert log.spec.actions.table().tolist() == describe_actions(CASES[case][1]).table().tolist()
    own = describe_observations(CASES[case][0]).fields
    assert [(f.path, f.shape) for f in log.spec.observations.fields] == [
        (f.path, f.shape) for f in own
    ]
    for row, (obs, taken, earned, following, mask) in enumerate(record[-20:]):
        for value, stored in ((obs, now), (following, then)):
            vector, images, _ = log.spec.observations.flatten(value)
            assert np.array_equal(vector[0], stored.vector[row])
            for image, kept in zip(images, stored.images, strict=True):
                assert np.array_equal(image[0], kept[row])
        assert np.array_equal(log.spec.actions.table()[action[row]], taken)
        assert np.array_equal(reward[row], earned.astype(np.float32))
        assert np.array_equal(then.mask[row], log.spec.actions.flatten_mask(mask)[0])
    np.testing.assert_allclose(log.probabilities, 1 / now.mask.sum(axis=1))
    assert log.starts.tolist() == list(range(0, 20, 3)) and log.dropped == 0
    assert terminated.sum() == 6 and np.flatnonzero(truncated).tolist() == [19]


def test_categories_that_were_never_seen_keep_their_inputs(tmp_path):
    collect(Workshop, out=tmp_path / "log.csv", steps=1)
    (field,) = read_log(tmp_path / "log.csv", LogSettings()).spec.observations.fields
    assert (field.low, field.high) == ((0, 0), (4, 1))


def test_no_header_is_a_formula(tmp_path):
    collect(lambda: Noise(*CASES["dict"], []), out=tmp_path / "log.csv", steps=2)
    header = next(csv.reader((tmp_path / "log.csv").read_text("utf-8").splitlines()))
    assert "reward_=1+1" in header and all(name[0].isalpha() for name in header)


def test_the_seed_decides_the_file(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        collect(Workshop, out=tmp_path / f"{name}.csv", episodes=5, seed=seed)
    a, b, c = ((tmp_path / f"{name}.csv").read_text() for name in "abc")
    assert a == b != c and len(a.splitlines()) == 21


def test_an_agent_plays(tmp_path):
    run = untrained_run(Workshop, tmp_path / "run")

    def played(name, **options):
        collect(Workshop, out=tmp_path / name, episodes=30, agent=run, **options)
        return read_log(tmp_path / name, LogSettings()).transitions

    now, action, _ = played("given.csv", weights=[1, 2, 3])
    assert np.array_equal(action, anypref.load(run).act(now.vector, [1, 2, 3]))
    for other in (played("drawn.csv"), played("noisy.csv", weights=[1, 2, 3], epsilon=0.5)):
        assert len(np.unique(other.action.reshape(30, 4), axis=0)) > 1
    assert read_log(tmp_path / "drawn.csv", LogSettings()).probabilities is None


def test_the_command(cli, tmp_path):
    source = f"{inspect.getfile(Workshop)}:Workshop"
    command = ("collect", source, "--episodes", 3, "--out", tmp_path / "log.csv")
    result = json.loads(cli(*command, "--objectives", "a,b,c", "--json").stdout)
    assert (result["steps"], result["episodes"], list(result["undiscounted"])) == (12, 3, [*"abc"])
    written, again = (tmp_path / "log.csv").read_text(), cli(*command)
    assert again.returncode == 2 and "exists" in again.stderr
    assert (tmp_path / "log.csv").read_text() == written


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "log.xlsx"}, r"must end in \.csv"),
        ({"out": "log.csv"}, r"Write to a \.parquet"),
        ({"steps": 5, "episodes": 5}, "not both"),
        ({"steps": 0}, "steps"),
        ({"weights": [1, 1]}, "--agent"),
        ({"agent": "run", "epsilon": 2}, r"\[0, 1\]"),
    ],
)
def test_refusals_write_nothing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AnyprefError, match=message):
        collect(lambda: Noise(*CASES["image"], []), **{"out": "log.parquet"} | options)
    assert not list(tmp_path.iterdir())


def test_too_many_steps_are_refused_at_once(tmp_path):
    with pytest.raises(TooLargeError, match="GB"):
        collect(lambda: Noise(*CASES["image"], []), out=tmp_path / "log.parquet", steps=2 * 10**9)
