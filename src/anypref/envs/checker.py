"""Check that a pure JAX environment follows the protocol."""

from typing import Any

import numpy as np

from anypref.envs import faults
from anypref.envs.describe import describe_actions, describe_observations
from anypref.envs.lookup_batch import is_lookup
from anypref.envs.protocol import JaxEnv, Observation, Step
from anypref.errors import AnyprefError
from anypref.spec import Outcome, Spec, check_objectives


def trace_env(env: JaxEnv) -> Spec:
    """Check all that tracing shows, without running or compiling anything."""
    for name in ("observation_space", "action_space", "objective_names", "reset", "step"):
        if not hasattr(env, name):
            raise AnyprefError(
                f"{type(env).__name__} is not a gymnasium.Env, and lacks the attribute {name!r} "
                "of a pure JAX environment."
            )
    spec = Spec(
        observations=describe_observations(env.observation_space),
        actions=describe_actions(env.action_space),
        objectives=check_objectives(env.objective_names),
    )

    if is_lookup(env):
        return spec
    import jax

    from anypref.envs.precision import usual_jax

    def trace(method: Any, kind: type, *args: Any) -> tuple[Any, Any]:
        name = f"{type(env).__name__}.{method.__name__}()"
        try:
            with usual_jax():
                result = jax.eval_shape(lambda *args: method(*args, jax.random.key(0)), *args)
        except Exception as error:
            hint = "It must be traceable by JAX. A Gymnasium environment subclasses gymnasium.Env."
            raise AnyprefError(f"{faults.raised(name, error)}\n{hint}") from error
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], kind)):
            raise AnyprefError(f"{name} must return (state, anypref.envs.{kind.__name__}).")
        return result

    start, first = trace(env.reset, Observation)
    action = spec.actions.decoder()(spec.actions.blank(1))[0]
    state, step = trace(env.step, Step, start, action)
    before, after = (jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", s) for s in (start, state))
    if before != after:
        raise AnyprefError(f"reset() gives a state of {before}, but step() gives {after}.")
    if not isinstance(step.observation, Observation):
        raise AnyprefError("A Step's observation must be an anypref.envs.Observation.")
    for value, mask in jax.tree.map(lambda x: np.zeros(x.shape), (first, step.observation)):
        if spec.observations.flatten(value)[2]:
            raise AnyprefError(f"The observation has one more axis than {env.observation_space}.")
        if mask is not None and mask.size != spec.actions.size:
            raise AnyprefError(f"The mask has shape {mask.shape} for {spec.actions.size} actions.")
    shape = jax.eval_shape(jax.numpy.asarray, step.reward).shape
    if shape != (len(spec.objectives),):
        raise faults.wrong_shape(shape, spec.objectives)
    if step.terminated.shape or step.truncated.shape:
        raise AnyprefError("`terminated` and `truncated` must be scalars.")
    return spec


def check_env(env: JaxEnv, steps: int = 200) -> None:
    """Raise AnyprefError if `env` breaks the protocol, when traced or in random play."""
    import jax

    from anypref.envs.flat import FlatEnv
    from anypref.envs.precision import jit

    spec = trace_env(env)
    rng = np.random.default_rng(0)
    limit = getattr(env, "max_episode_steps", None) or steps
    # Traced twice: whatever an environment takes from outside its arguments then differs.
    twins = [FlatEnv(env, spec, limit) for _ in range(2)]
    resets, moves = ([jit(getattr(twin, name)) for twin in twins] for name in ("reset", "step"))

    def run(functions: list, *args: Any) -> Any:
        key = rng.integers(2**32, size=(1, 2), dtype=np.uint32)
        results = [function(*args, key) for function in functions]
        leaves = zip(*(jax.tree.leaves(result[1]) for result in results), strict=True)
        if not all(np.array_equal(one, other, equal_nan=True) for one, other in leaves):
            raise AnyprefError(
                "The same arguments gave two results. Draw all randomness from `key`, and keep "
                "all that changes in `state`."
            )
        return results[0][0], jax.tree.map(np.asarray, results[0][1])

    def require_sound(step: int, outcome: Outcome) -> None:
        if fault := faults.first_fault(spec, outcome):
            raise faults.at_step("check", step, fault[1])

    ended, no = True, np.zeros(1, bool)
    for step in range(steps):
        if ended:
            state, observation = run(resets)
            require_sound(step, Outcome(observation, np.zeros((1, 1)), no, no))
        action = spec.actions.blank(1)
        if spec.actions.continuous:
            action[:] = rng.uniform(-1, 1, action.shape)
        else:
            action[:] = rng.choice(np.flatnonzero(observation.mask[0]))
        state, outcome = run(moves, state, action)
        require_sound(step + 1, outcome)
        observation, ended = outcome.observation, bool((outcome.terminated | outcome.truncated)[0])
