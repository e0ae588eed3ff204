"""Minari datasets on this machine. Nothing is downloaded, and no environment is made."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from anypref.errors import AnyprefError, require
from anypref.logs import MINARI, minari_data
from anypref.logs.logged import Logged, flat_actions, join, require_room, row_bytes
from anypref.logs.reading import with_reading
from anypref.spaces import ActionSpace, ObservationSpace
from anypref.spec import Observation, Outcome, Spec, Transition, check_objectives

Describe = tuple[Callable[[Any], ObservationSpace], Callable[[Any], ActionSpace]]


def read_minari(
    source: str | Path, objectives: tuple[str, ...] | None, describe: Describe
) -> Logged:
    minari = require("minari", "minari", "Reading a Minari dataset")
    folder = Path(source).expanduser()
    if str(source).startswith(MINARI):
        root = os.environ.get("MINARI_DATASETS_PATH", Path.home() / ".minari" / "datasets")
        folder = Path(root, str(source).removeprefix(MINARI))
    if (data := minari_data(folder)) is None:
        raise AnyprefError(
            f"There is no Minari dataset in {folder}. `minari list local` shows the ones you "
            "have, and `minari download` fetches others."
        )
    try:
        metadata = minari.dataset.minari_storage.MinariStorage.read_raw_metadata(data)
        # Without them, Minari would import and run the environment that the dataset names.
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise AnyprefError("Its metadata.json has no observation_space or action_space.")
        return _read(minari.MinariDataset(data), objectives, describe)
    except AnyprefError as error:
        raise type(error)(f"{source}: {error}") from None
    except (OSError, ValueError, LookupError, AssertionError, ImportError) as error:
        raise AnyprefError(f"Cannot read {source}: {type(error).__name__}: {error}") from error


def _read(dataset: Any, objectives: tuple[str, ...] | None, describe: Describe) -> Logged:
    observations = describe[0](dataset.observation_space)
    actions = describe[1](dataset.action_space)
    size = row_bytes(observations, actions.size, len(objectives) if objectives else 2)
    require_room("It", int(dataset.total_steps), size, "Make a dataset of fewer episodes.")
    episodes = []
    for episode in dataset.iterate_episodes():
        if not len(episode):
            continue
        try:
            rewards = _rewards(episode, objectives)
            objectives = check_objectives(objectives or list(map(str, range(rewards.shape[1]))))
            spec = Spec(observations=observations, actions=actions, objectives=objectives)
            episodes.append(_transitions(episode, rewards, spec))
        except AnyprefError as error:
            raise type(error)(f"In episode {episode.id}: {error}") from None
    if not episodes:
        raise AnyprefError("It has no steps.")
    starts = np.cumsum([0, *(len(episode.action) for episode in episodes[:-1])])
    return with_reading(Logged(spec, join(episodes), starts, 0), {}, [], {})


def _rewards(episode: Any, names: tuple[str, ...] | None) -> np.ndarray:
    """[T, M], from a vector reward or from infos, whose first entry is that of reset()."""
    rewards, infos = np.asarray(episode.rewards, np.float32), episode.infos or {}
    if names and rewards.shape[1:] != (len(names),) and all(name in infos for name in names):
        return np.stack([np.ravel(infos[n])[-len(episode) :] for n in names], 1, dtype=np.float32)
    if rewards.ndim != 2 or (names and rewards.shape[1] != len(names)):
        raise AnyprefError(
            f"A reward has shape {rewards.shape[1:]}. Expected a number for each objective, or "
            f"--objectives naming keys of the infos, which are {list(infos)}."
        )
    return rewards


def _transitions(episode: Any, rewards: np.ndarray, spec: Spec) -> Transition:
    steps, actions = len(episode), spec.actions
    vector, images, _ = spec.observations.flatten(episode.observations)
    if len(vector) != steps + 1:
        raise AnyprefError(f"There are {len(vector)} observations for {steps} steps.")
    mask = actions.flatten_mask((episode.infos or {}).get("action_mask"))
    mask = np.broadcast_to(mask, (steps + 1, actions.size))
    values = np.reshape(episode.actions, (steps, -1))
    if actions.continuous:  # environments clip what a policy's noise takes past the bounds
        inside = np.isfinite(values)
    else:
        inside = (values >= actions.starts) & (values < np.add(actions.starts, actions.counts))
    if not inside.all():
        raise AnyprefError(f"At step {np.argwhere(~inside)[0, 0]} the action is outside its space.")
    action = flat_actions(actions, values)
    if not (finite := np.isfinite(rewards)).all():
        step, which = np.argwhere(~finite)[0]
        name = spec.objectives[which]
        raise AnyprefError(f"At step {step} the reward for {name} is {rewards[step, which]}.")
    if not actions.continuous and not (legal := mask[np.arange(steps), action]).all():
        raise AnyprefError(f"At step {legal.argmin()} the action is one that its mask forbids.")
    terminated, truncated = np.array([episode.terminations, episode.truncations], bool)
    truncated[-1] |= not terminated[-1]
    now, then = (
        Observation(vector[part], tuple(image[part] for image in images), mask[part])
        for part in (slice(-1), slice(1, None))
    )
    return Transition(now, action, Outcome(then, rewards, terminated, truncated))
