"""Let an agent whose log had words act in an environment, which has numbers in their place."""

import dataclasses
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import gymnasium
import numpy as np

from anypref.envs.host import flatten_one
from anypref.envs.task import Task
from anypref.envs.wrappers import mask_method
from anypref.errors import AnyprefError
from anypref.spaces import ActionSpace, Field, ObservationSpace, fold_word
from anypref.spec import Spec

Numbers = dict[str, list[float]]  # for each part that is a word, the environment's number for each


def words_of(spec: Spec) -> dict[str, tuple[str, ...]]:
    """The words of each element of the observation and of the action that has any."""
    fields, actions = spec.observations.vector_fields, spec.actions
    observed = [words for field in fields for words in field.words or [()] * field.size]
    named = zip(spec.observations.names, observed, strict=True)
    parts = zip(_action_names(actions), actions.words, strict=False)
    return {name: words for name, words in (*named, *parts) if words}


def _action_names(actions: ActionSpace) -> list[str]:
    return ["action" + "".join(f"[{i}]" for i in index) for index in np.ndindex(actions.shape)]


def declared_numbers(spec: Spec, task: Task) -> Numbers:
    """From the environment's `word_numbers`. A guess at the order could be wrong unnoticed."""
    declared, wanted, numbers = task.offers("word_numbers"), words_of(spec), {}
    for name, words in wanted.items():
        own = declared.get(name) if isinstance(declared, Mapping) else None
        own = {fold_word(str(k)): x for k, x in own.items()} if isinstance(own, Mapping) else {}
        found = [own.get(fold_word(word)) for word in words]
        numbers[name] = [float(x) for x in found if isinstance(x, Real)]
        if len(set(numbers[name])) < len(words):
            parts = (
                f"{key!r}: {{{', '.join(f'{word!r}: ...' for word in each[:20])}}}"
                for key, each in wanted.items()
            )
            raise AnyprefError(
                f"The agent learned from a log with words, and {task.maker.name} gives no number "
                f"of its own to each word of {name}. Fill in this attribute of the environment: "
                f"word_numbers = {{{', '.join(parts)}}}"
            )
    return numbers


def numbered_actions(actions: ActionSpace, numbers: Numbers) -> list[str]:
    """Each discrete action as the environment would print it."""
    table = actions.table().reshape(actions.size, -1)
    for part, (name, words) in enumerate(zip(_action_names(actions), actions.words, strict=False)):
        if words:
            table[:, part] = [int(numbers[name][words.index(word)]) for word in table[:, part]]
    return [*map(str, table.reshape(actions.size, *actions.shape).tolist())]


@dataclasses.dataclass
class Translation:
    """It makes copies that take an agent's flat actions, and give its flat observations."""

    make: Callable[..., gymnasium.Env]
    spec: Spec  # the environment's, with its fields in the agent's order
    columns: dict[int, tuple[str, list[float]]]  # each word's element: its name and its numbers
    actions: list[int] | None  # the environment's flat action for each discrete one of the agent's

    def __call__(self, **extra: Any) -> gymnasium.Env:
        return Translated(self.make(**extra), self)


def translated(task: Task, ours: Spec, numbers: Numbers, actions: list[int] | None) -> Task:
    """`task` has the agent's order of fields, and its own discrete actions."""
    if ours.observations.image_fields:
        raise AnyprefError("An agent with both words and images cannot act in an environment.")
    names, unbounded = ours.observations.names, (None,) * ours.observations.size
    columns = {i: (name, numbers[name]) for i, name in enumerate(names) if name in numbers}
    make = Translation(task.recipe.make, task.spec, columns, actions)
    field = Field(kind="real", shape=(len(names),), low=unbounded, high=unbounded)
    update: dict[str, Any] = {"observations": ObservationSpace(fields=(field,))}
    if actions:
        update["actions"] = ActionSpace(counts=(len(actions),), starts=(0,))
    spec = Spec.model_validate(dict(task.spec) | update)
    return dataclasses.replace(task, spec=spec, pure=None, recipe=task.recipe._replace(make=make))


class Translated(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env, translation: Translation) -> None:
        super().__init__(env)
        self.own, self.columns = translation.spec, translation.columns
        self.actions = translation.actions
        self.ask_for_mask = mask_method(env) if self.actions else None
        if self.actions:
            self.action_space = gymnasium.spaces.Discrete(len(self.actions))
            self.choices = self.own.actions.each(self.own.actions.table()[self.actions])
        self.vector = np.zeros(self.own.observations.size, np.float32)
        self.legal: Any = None

    def reset(self, **options: Any) -> tuple[Any, dict]:
        return self._read(*self.env.reset(**options), False, False)

    def step(self, action: Any) -> tuple:
        value, reward, *ends, info = self.env.step(self.choices[action] if self.actions else action)
        value, info = self._read(value, info, *map(bool, ends))
        return value, reward, *ends, info

    def action_masks(self) -> Any:
        return self.legal

    def _read(self, value: Any, info: dict, terminated: bool, cut: bool) -> tuple[Any, dict]:
        """No action follows an episode's last observation, so the one before stands in for it."""
        info = dict(info)
        mask = info.pop("action_mask", None)
        if not (terminated or cut):
            vector, _, legal = flatten_one(self.own, value, mask, False)
            if self.ask_for_mask:
                legal = legal & self.own.actions.flatten_mask(self.ask_for_mask(), True)
            self.vector, self.legal = vector[0], legal[0, self.actions or 0]
            for column, (name, numbers) in self.columns.items():
                if (number := float(self.vector[column])) not in numbers:
                    raise AnyprefError(f"{name} is {number:g}, for which the log has no word.")
                self.vector[column] = numbers.index(number)
        return self.vector, info
