"""Find the part that each column plays, by the convention or by the user's options."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError, unknown
from anypref.logs.names import Name, unescape
from anypref.spec import check_objectives

OBSERVATION = r"(observations?|obs|states?)(?=$|[_.\-\[(\d])"
ACTION = r"actions?(?!_?mask)(?=$|[_.\-\[\d])"
_REWARD = r"rewards?(?:[_.\-:\s]\s*(.+)|\[(.+)\]|(\d+))"
_MASK = r"(?:action_?)?masks?[_.\[]?(-?\d+)\]?"
_SPELLINGS = {
    "terminated": r"(is_?)?(terminated|terminals?|terminations?)",
    "truncated": r"(is_?)?(truncated|truncations?|time_?outs?)",
    "done": r"(is_?)?dones?|is_last",
    "episode": r"(episode|ep|trajectory|traj)(_?(id|index|idx|number))?",
    "step": r"(time_?)?step(_?(id|index|idx|number))?",
    "probability": r"(action_?|behaviou?r_|logged_)?(prob|probability|propensity(_score)?)|pscore",
}
_TWINS: tuple[Callable[[str], str], ...] = (
    lambda key: f"next_{key}",
    lambda key: f"next{key}",
    lambda key: f"new_{key}",
    lambda key: f"{key}_next",
    lambda key: re.sub(r"^[a-z]+", r"\g<0>_next", key),
)


@dataclass(frozen=True)
class Columns:
    """Positions in the header. A list is empty where the table has no such column."""

    observations: list[int]
    next_observations: list[int]
    action: list[int]
    rewards: list[int]
    objectives: tuple[str, ...]
    terminated: list[int]
    truncated: list[int]
    done: list[int]
    episode: list[int]
    step: list[int]
    mask: list[int]
    next_mask: list[int]
    probability: list[int]


def find_columns(
    names: Sequence[Name], settings: LogSettings, objectives: tuple[str, ...] | None
) -> Columns:
    header = _Header(names)
    # What the options name is taken first, so that the convention leaves it alone.
    given = {
        role: header.take(header.named(value, f"log.{role}"))
        for role, value in settings
        if value is not None and role not in ("done", "decimal")
    }
    rewards, objectives = _rewards(header, objectives)
    single = {role: given.get(role) or header.one(role) for role in _SPELLINGS}
    action = given.get("action") or header.take(_action(header))
    mask = given.get("mask") or sorted(header.matching(_MASK + "$"), key=header.mask_number)
    next_mask = header.take(header.twins(header.take(mask)))
    if not mask and (stray := header.matching(r"action_?mask|masks?_")):
        raise AnyprefError(
            f"The column {names[stray[0]].text!r} looks like a mask, but names no action. Give "
            "each action a column (mask_0, mask_1, ...), or list them with --set log.mask=A,B."
        )
    observations = given.get("observations") or _observations(header)
    following = given.get("next_observations") or header.twins(observations)
    if following and len(following) != len(observations):
        raise AnyprefError(
            f"There are {len(observations)} observation columns, but log.next_observations names "
            f"{len(following)}."
        )
    counts = Counter(name.text for name in names)
    for column in (*header.taken, *observations, *following):
        if counts[names[column].text] > 1:
            raise AnyprefError(f"Two columns are named {names[column].text!r}. Rename one.")
    return Columns(
        observations,
        following,
        action,
        rewards,
        objectives,
        mask=mask,
        next_mask=next_mask,
        **single,
    )


def mask_number(name: Name) -> int | None:
    found = re.fullmatch(_MASK, name.key)
    return int(found[1]) if found else None


class _Header:
    def __init__(self, names: Sequence[Name]) -> None:
        self.names, self.keys = names, [name.key for name in names]
        self.positions = {key: column for column, key in enumerate(self.keys)}
        self.taken: set[int] = set()

    def take(self, columns: list[int]) -> list[int]:
        self.taken.update(columns)
        return columns

    def matching(self, pattern: str) -> list[int]:
        match = re.compile(pattern).match
        return [i for i, key in enumerate(self.keys) if i not in self.taken and match(key)]

    def mask_number(self, column: int) -> int:
        return mask_number(self.names[column]) or 0

    def lookup(self, text: str) -> list[int]:
        """The column of this name, or the elements of a list, or all that `prefix*` covers."""
        name = Name.parse(text)
        key, columns = name.key, range(len(self.keys))
        start = key[:-1] if key.endswith("*") else (f"{key}[", f"{key}.", f"{key}(")
        return (
            [i for i in columns if self.names[i].text == name.text]
            or [i for i in columns if self.keys[i] == key]
            or [i for i in columns if self.keys[i].startswith(start)]
        )

    def named(self, value: str | Sequence[str], option: str) -> list[int]:
        columns = []
        for text in [value] if isinstance(value, str) else value:
            if not (found := self.lookup(text)):
                known = (name.text for name in self.names)
                raise unknown(f"column in {option}:", text, known, self.listing())
            columns += found
        if isinstance(value, str) and len(columns) > 1:
            raise AnyprefError(f"{option} takes one column, but {value!r} matches {len(columns)}.")
        return columns

    def one(self, role: str) -> list[int]:
        found = self.matching(f"({_SPELLINGS[role]})$")
        found = [i for i in found if self.keys[i] == role] or found
        if len(found) > 1:
            first, second = (self.names[i].text for i in found[:2])
            fix = "Remove one" if role == "done" else f"Choose with --set log.{role}=NAME"
            raise AnyprefError(f"Both {first!r} and {second!r} look like the {role} column. {fix}.")
        return self.take(found)

    def twins(self, columns: list[int]) -> list[int]:
        """The columns that hold these columns' next values."""
        styles = [[self.positions.get(twin(self.keys[i]), -1) for i in columns] for twin in _TWINS]
        for found in styles:
            if -1 not in found:
                return found
        if max(styles[0]) >= 0:
            lacking = self.names[columns[styles[0].index(-1)]].text
            raise AnyprefError(
                f"There is a column {self.names[max(styles[0])].text!r}, but none named "
                f"{'next_' + lacking!r}. Give every column its next_ twin, or none."
            )
        return []

    def listing(self) -> str:
        shown = ", ".join(repr(name.text[:40]) for name in self.names[:30])
        return f"The columns are {shown}{' and more' if len(self.names) > 30 else ''}."

    def missing(self, what: str, convention: str, option: str) -> AnyprefError:
        return AnyprefError(
            f"No column holds {what}. Name the columns {convention}, or give them with {option}. "
            + self.listing()
        )


def _action(header: _Header) -> list[int]:
    # Beside a plain `action`, action_probability and its like are something else.
    found = header.matching(r"actions?(\[\d+\])*$") or header.matching(ACTION)
    if not found:
        raise header.missing("the action", "action or action_*", "--set log.action=NAME")
    return found


def _observations(header: _Header) -> list[int]:
    found = header.matching(OBSERVATION)
    if not found:
        raise header.missing("observations", "obs_* or state_*", "--set log.observations=A,B")
    if len({header.keys[i][0] for i in found}) > 1:
        raise AnyprefError(
            "There are both observation and state columns. Say which the agent sees, as in "
            "--set 'log.observations=obs*'."
        )
    keys = {header.keys[i] for i in found}
    for twin in _TWINS:  # obs_x_next has the prefix too, and must not leak into the observation
        if 2 * len(present := [i for i in found if twin(header.keys[i]) in keys]) == len(found):
            return present
    return found


def _rewards(header: _Header, wanted: tuple[str, ...] | None) -> tuple[list[int], tuple[str, ...]]:
    found = {}
    for column in header.matching("reward"):
        if match := re.fullmatch(_REWARD, header.names[column].text, re.I | re.S):
            found[column] = unescape(match[1] or match[2] or match[3])
    if wanted is None:
        if not found:
            raise header.missing(
                "a reward for each objective", "reward_<objective>", "--objectives A,B"
            )
        return header.take(list(found)), check_objectives(list(found.values()))
    matches = [
        [i for i in found if found[i] == name]
        or [i for i in found if found[i].lower() == name.lower()]
        or header.lookup(name)
        for name in check_objectives(wanted)
    ]
    if not any(matches) and len(wanted) == len(found):  # new names for the reward columns
        return header.take(list(found)), wanted
    for name, columns in zip(wanted, matches, strict=True):
        if not columns:
            known = [*found.values(), *(other.text for other in header.names)]
            raise unknown("column in --objectives:", name, known, header.listing())
        if len(columns) > 1:
            raise AnyprefError(f"The objective {name!r} matches {len(columns)} columns.")
    return header.take([columns[0] for columns in matches]), wanted
