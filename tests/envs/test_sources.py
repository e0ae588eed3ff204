import gymnasium as gym
import mo_gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from toys import Workshop
from untrained import prepared

from anypref import AnyprefError
from anypref.envs.catalog import name_for_presets


def task_of(source, **settings):
    return prepared(source, settings)[0]


def variant(**attributes):
    return type("Variant", (Workshop,), attributes)


def rewarding(reward, info=None, **attributes):
    def step(self, action):
        obs, _, *ends, _ = Workshop.step(self, action)
        return obs, reward, *ends, info or {}

    return variant(step=step, **attributes)


def test_names_come_from_the_option_the_environment_the_table_or_numbers():
    assert task_of(Workshop, objectives="a, b,c").spec.objectives == ("a", "b", "c")
    assert task_of(Workshop).spec.objectives == Workshop.objective_names
    assert task_of("fishwood-v0").spec.objectives == ("fish", "wood")
    assert task_of("fruit-tree", objectives=list("abcdef")).spec.objectives == tuple("abcdef")

    def renumbered():
        return gym.wrappers.TransformReward(Workshop(), lambda reward: reward[:2])

    assert task_of(renumbered).spec.objectives == ("0", "1")


def test_the_outermost_wrapper_sets_the_objectives_and_hides_the_inner_front():
    def wider():
        env = mo_gymnasium.make("deep-sea-treasure-v0")
        return gym.wrappers.TransformReward(env, lambda reward: np.append(reward, 0))

    assert len(task_of("deep-sea-treasure-v0").published_front(0.99)) == 10
    task = task_of(wider)
    assert len(task.spec.objectives) == 3
    assert task.published_front(0.99) is None
    assert task.limit == 100


def test_a_shorter_time_limit_or_a_heuristic_front_is_not_called_exact():
    assert task_of("deep-sea-treasure", max_episode_steps=5).published_front(0.99) is None
    assert task_of("minecart-v0").published_front(0.98) is None


def test_a_published_front_holds_only_for_the_costs_that_its_task_declares():
    env = rewarding([1, 2, 3], minimise=("energy",), pareto_front=lambda self, gamma: [[1, 2, 3]])
    assert task_of(env).published_front(1).tolist() == [[1, 2, -3]]
    assert task_of(env, minimise="safety").published_front(1) is None


def test_objectives_are_read_from_info():
    env = rewarding(0.0, {"cost": -2, "joy": np.array([3.0])})
    batch = task_of(env, objectives=["joy", "cost"]).host_batch(1, 10, "training")
    batch.reset([0])
    assert batch.step(np.zeros(1, int), np.zeros(1, int)).reward.tolist() == [[3, -2]]
    with pytest.raises(AnyprefError, match=r"no key 'fun'.*\['cost', 'joy'\]"):
        task_of(env, objectives=["fun", "cost"])


def test_a_file_can_import_its_neighbours_and_take_arguments(tmp_path):
    (tmp_path / "shop_parts.py").write_text("from toys import Workshop\n")
    (tmp_path / "shop.py").write_text(
        "from shop_parts import Workshop\n"
        "def make(names):\n"
        "    env = Workshop()\n"
        "    env.objective_names = names.split()\n"
        "    return env\n"
    )
    task = task_of(f"{tmp_path}/shop.py:make", env_args={"names": "x y z"})
    assert task.spec.objectives == ("x", "y", "z")
    with pytest.raises(AnyprefError, match="Did you mean 'make'"):
        task_of(f"{tmp_path}/shop.py:mak")
    (tmp_path / "bad.py").write_text("\n1 / 0\n")
    with pytest.raises(AnyprefError, match=r"ZeroDivisionError.*bad\.py:2"):
        task_of(f"{tmp_path}/bad.py:Env")


def test_an_instance_is_copied():
    env = Workshop()
    assert task_of(env).make() is not env


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("deep-see-treasure", {}, "Did you mean 'deep-sea-treasure'"),
        ("minecart", {}, "Did you mean 'minecart-v0'"),
        ("missing.py:Env", {}, "no file"),
        ("env.py", {}, "env.py:MyEnv"),
        ("fruit-tree", {"env_args": {"dept": 5}}, "dept"),
        ("fruit-tree", {"env_args": {"depth": 40}}, "from 1 to 16"),
        ("CartPole-v1", {}, r"scalar.*\(M,\).*--objectives"),
        (rewarding(1.0), {}, r"scalar.*\(3,\) for output, safety, energy"),
        (rewarding([1.0, 2.0]), {}, r"shape \(2,\).*\(3,\)"),
        (rewarding({"a": 1}), {}, "not numbers"),
        (Workshop, {"objectives": "a,b"}, r"shape \(3,\).*\(2,\)"),
        (Workshop, {"objectives": "a,a,b"}, "name of its own"),
        ("mo-mountaincarcontinuous-v0", {"algorithm": "envelope"}, "Use actor-critic.*Discretize"),
        ("fruit-tree", {"algorithm": "actor-critic"}, "are discrete. Use anchored"),
        (variant(action_space=spaces.Box(-np.inf, np.inf, (1,))), {}, "finite bounds"),
        (variant(action_space=spaces.MultiDiscrete([100] * 4)), {}, "100,000,000 actions"),
        (variant(observation_space=spaces.Text(5)), {}, "Text are not supported"),
        (variant(reset=lambda self, seed: np.zeros(2)), {}, r"must return \(obs, info\)"),
    ],
)
def test_bad_sources_name_the_cause(source, settings, message):
    with pytest.raises(AnyprefError, match=message):
        task_of(source, **settings)


def test_a_task_is_known_by_its_class_whatever_it_is_called():
    for source in (
        "deep-sea-treasure",
        "anypref/DeepSeaTreasure-v0",
        lambda: gym.make("anypref/DeepSeaTreasure-v0"),
    ):
        task = task_of(source)
        assert task.standard and task.front_is_planned
        assert task.name_for_presets == "deep-sea-treasure"
    assert name_for_presets("anypref/DeepSeaTreasure-v0") == "deep-sea-treasure"
    concave = task_of(mo_gymnasium.make("deep-sea-treasure-concave-v0"))
    assert concave.standard and not concave.front_is_planned
    assert concave.name_for_presets == "deep-sea-treasure-concave-v0"
    assert len(concave.published_front(0.99)) == 10
    own = task_of(type("Minecart", (Workshop,), {"pareto_front": lambda self, gamma: np.eye(3)}))
    assert not own.standard and not own.name_for_presets
    assert len(own.published_front(0.99)) == 3
