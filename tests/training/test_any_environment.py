"""Spaces and habits that real environments have, and faults that they must be told about."""

import csv

import gymnasium as gym
import numpy as np
import pytest
from awkward import Locked, SharedClock, Shifts
from gymnasium import spaces
from toys import Gamble, Workshop

import anypref
from anypref import AnyprefError
from anypref.store.files import read_tensors

TINY = {"network.hidden": [32], "network.heads": 4, "update.batch": 16, "evaluation.steps": 500}
TINY |= {"evaluation.checks": 0, "update.every": 2, "replay.capacity": 1000, "replay.priority": 0}
TINY |= {"algorithm": "anchored"}
# With these given, no pilot plays before training does.
UNPILOTED = TINY | {"gamma": 0.99, "max_episode_steps": 5}

EVERY_KIND = spaces.Dict(
    {
        "discrete": spaces.Discrete(3, start=-1),
        "pair": spaces.Tuple((spaces.MultiDiscrete([2, 300]), spaces.MultiBinary(3))),
        "grid": spaces.Box(-1, 1, (5, 5), np.float64),
        "free": spaces.Box(-np.inf, np.inf, (2,)),
        "last": spaces.Box(0, 255, (9, 9, 3), np.uint8),
        "first": spaces.Box(0, 1, (1, 10, 10)),
    }
)


class Match(gym.Env):
    """Shows one of two observations. Each has an action that pays, for each objective."""

    def __init__(self, observations, actions, masked=False):
        self.observation_space, self.action_space, self.masked = observations, actions, masked
        for space in (observations, actions):
            space.seed(1)
        self.cues = [observations.sample() for _ in range(2)]
        choices = {str(action): action for action in (actions.sample() for _ in range(50))}
        self.paying = np.reshape(list(choices.values())[:4], (2, 2, *actions.shape))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.integers(2)
        return self.cues[self.cue], self.info(self.cue)

    def info(self, cue):
        legal = np.isin(np.arange(self.action_space.n), self.paying[cue]) if self.masked else None
        return {"action_mask": legal} if self.masked else {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = [float(np.array_equal(action, paying)) for paying in self.paying[self.cue]]
        assert any(reward) or not self.masked
        return self.cues[self.cue], reward, True, False, {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("observations", "actions", "masked"),
    [
        (EVERY_KIND, spaces.MultiDiscrete([2, 3], start=[5, -1]), False),
        (spaces.Box(-np.inf, np.inf, (5, 5), np.float64), spaces.Discrete(9, start=-4), False),
        (spaces.Discrete(1000), spaces.Discrete(300), True),
        (spaces.Box(0, 255, (3, 12, 12), np.uint8), spaces.MultiBinary(2), False),
    ],
    ids=["nested", "grid", "masked", "image"],
)
def test_spaces_train_and_act_as_the_environment_has_them(observations, actions, masked, tmp_path):
    env = Match(observations, actions, masked)
    anypref.learn(env, steps=800, out=tmp_path, set=TINY)
    agent = anypref.load(tmp_path)
    for cue, objective in np.ndindex(2, 2):
        mask = env.info(cue).get("action_mask")
        action = agent.act(env.cues[cue], np.eye(2)[objective], mask=mask)
        assert actions.contains(action) and np.array_equal(action, env.paying[cue, objective])
    stored = read_tensors(tmp_path / "checkpoint.safetensors")[0]
    assert all(tensor.dtype == np.uint8 for name, tensor in stored.items() if "/images/" in name)


@pytest.mark.slow
@pytest.mark.parametrize("locked", [False, True])
def test_a_simulator_that_cannot_be_copied_trains(locked, tmp_path):
    source = (lambda: Locked(tmp_path / "lock")) if locked else SharedClock
    settings = TINY | {"gamma": 1.0, "evaluation.checks": 2}
    agent = anypref.learn(source, steps=300, out=tmp_path / "run", set=settings)
    assert np.sum(agent.front, axis=1) == pytest.approx(10)
    assert not (tmp_path / "lock").exists()


@pytest.mark.slow
def test_training_obeys_a_mask_from_a_method(tmp_path):
    settings = TINY | {"gamma": 1.0}
    agent = anypref.learn(lambda: Shifts("method"), steps=300, out=tmp_path, set=settings)
    assert np.max(agent.front) <= 5  # and the environment fails on any illegal action


def agent_bytes(source, out, **settings):
    anypref.learn(source, out=out, set=TINY, **{"steps": 301} | settings)
    return [path.read_bytes() for path in sorted((out / "agent").iterdir())]


@pytest.mark.slow
def test_an_untidy_environment_gives_the_tidy_ones_agent_bit_for_bit(tmp_path):
    class Untidy(Workshop):
        """One reused array, list rewards, and objectives in `info` beside a scalar reward."""

        def reset(self, **options):
            self.shared = super().reset(**options)[0]
            return self.shared, {}

        def step(self, action):
            self.shared[:], reward, *ends, _ = super().step(action)
            return self.shared, list(reward), *ends, {}

    class Scalar(Workshop):
        def step(self, action):
            obs, reward, *ends, _ = super().step(action)
            return obs, reward.sum(), *ends, dict(zip(self.objective_names, reward, strict=True))

    tidy = agent_bytes(Workshop, tmp_path / "tidy")
    assert agent_bytes(Untidy, tmp_path / "untidy") == tidy
    assert agent_bytes(Scalar, tmp_path / "scalar", objectives=Workshop.objective_names) == tidy
    assert agent_bytes(Workshop, tmp_path / "other", seed=1) != tidy


@pytest.mark.slow
def test_global_generators_are_seeded_for_the_run_and_put_back(tmp_path):
    class Global(Workshop):
        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, reward * np.random.rand(), *rest

    before = np.random.get_state()[1].tolist()
    first = agent_bytes(Global, tmp_path / "first")
    assert np.random.get_state()[1].tolist() == before
    np.random.rand()
    assert agent_bytes(Global, tmp_path / "second") == first


@pytest.mark.parametrize(("budget", "steps"), [({"steps": 301}, 301), ({"episodes": 31}, 124)])
def test_the_budget_is_exact_and_every_episode_is_logged(budget, steps, tmp_path):
    copies = []

    class Counting(Workshop):
        taken = 0

        def step(self, action):
            self.taken += 1
            return super().step(action)

    def make():
        copies.append(Counting())
        return copies[-1]

    seen = []
    anypref.learn(make, out=tmp_path, set=UNPILOTED, callback=seen.append, **budget)
    metrics = seen[-1].metrics
    _, training, *evaluation = (env.taken for env in copies)
    assert metrics["training"]["steps"] == training == steps
    assert metrics["evaluation"]["steps"] == sum(evaluation)
    rows = list(csv.DictReader((tmp_path / "episodes.csv").open()))
    assert len(rows) == steps // 4 and {row["length"] for row in rows} == {"4"}
    # Undiscounted: only whole tenths can occur.
    assert all(round(float(row["safety"]), 1) == float(row["safety"]) for row in rows)


def test_an_endless_environment_trains_and_the_cap_is_reported(cli, tmp_path):
    class Endless(Workshop):
        def step(self, action):
            self.shift = 0
            return super().step(action)

    anypref.learn(Endless, steps=300, out=tmp_path, set=TINY | {"evaluation.max_steps": 20})
    assert "cap of 20 steps" in cli("analyse", tmp_path).stdout


def failing_at(count, change):
    class Failing(Workshop):
        taken = 0

        def step(self, action):
            self.taken += 1
            result = super().step(action)
            return change(*result) if self.taken == count else result

    return Failing


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda o, r, *rest: (o, r * [1, np.nan, 1], *rest), "reward for safety is nan"),
        (lambda o, r, *rest: (o, r - [np.inf, 0, 0], *rest), "reward for output is -inf"),
        (lambda o, *rest: (o + np.array([0, np.inf]), *rest), r"obs\[1\] is inf"),
        (lambda o, r, *rest: (o, r[:2], *rest), r"shape \(2,\).*\(3,\) for output"),
        (lambda *step: (*step[:4], {"action_mask": [0, 0, 0]}), "allows no action"),
        (lambda *step: step[:4], "must return"),
        (lambda *step: 1 / 0, r"ZeroDivisionError.*test_any_environment\.py:\d+"),
    ],
)
def test_a_fault_gives_its_step_and_leaves_a_checkpoint(change, message, tmp_path):
    with pytest.raises(AnyprefError, match=f"training step 50: .*{message}"):
        anypref.learn(failing_at(50, change), steps=301, out=tmp_path, set=UNPILOTED)
    assert len(anypref.resume(tmp_path, source=Workshop).front) > 0
    steps = [int(row["steps"]) for row in csv.DictReader((tmp_path / "episodes.csv").open())]
    assert steps[:12] == list(range(4, 50, 4)) and steps[-1] > 295


def test_divergence_gives_the_step_and_the_objective_and_frees_the_folder(tmp_path):
    with pytest.raises(AnyprefError, match=r"diverged by step \d+.*(prize|calm).*update\.rate"):
        anypref.learn(Gamble, steps=600, out=tmp_path, set=TINY | {"update.rate": 1e30})
    assert not (tmp_path / "settings.json").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"replay.capacity": 2 * 10**9}, r"about [\d,.]+ GB.*Lower replay\.capacity"),
        ({"network.hidden": [10**6, 10**6]}, r"GB.*network\.hidden"),
        ({"scales": [1, 2]}, "output, safety, energy"),
        ({"algorithm": "fixed", "weights": [1, 2]}, "output, safety, energy"),
    ],
)
def test_what_cannot_work_is_refused_before_a_folder_is_made(settings, message, tmp_path):
    with pytest.raises(AnyprefError, match=message):
        anypref.learn(Workshop, out=tmp_path / "run", set=settings)
    assert not (tmp_path / "run").exists()


def test_a_missing_gpu_or_extra_gives_the_install_command(tmp_path, monkeypatch):
    import sys

    import jax

    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(AnyprefError, match=r'pip install "\.\[tensorboard\]"'):
        anypref.learn(Workshop, tensorboard=True, out=tmp_path / "run")
    if jax.default_backend() == "cpu":
        with pytest.raises(AnyprefError, match=r"pip install .jax\[cuda"):
            anypref.learn(Workshop, device="gpu", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_tensorboard_gets_the_events_that_the_callback_gets(tmp_path):
    from tensorboardX.proto.event_pb2 import Event

    seen, settings = [], TINY | {"evaluation.checks": 2}
    anypref.learn(
        Workshop, steps=301, out=tmp_path, set=settings, tensorboard=True, callback=seen.append
    )
    kinds = [type(event).__name__ for event in seen]
    assert kinds[0] == "Trained" and kinds[-3:] == ["Saved", "Measuring", "Finished"]
    [log] = (tmp_path / "tensorboard").iterdir()
    data, scalars = log.read_bytes(), {}
    while data:  # a record: its length, a checksum, the event, a checksum
        size = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        scalars |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    check = seen[kinds.index("Checked")]
    assert scalars["front/expected_utility", check.steps] == pytest.approx(check.expected_utility)
    assert ("returns/safety", 301) in scalars
