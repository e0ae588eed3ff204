"""Find the part that each column plays, by the convention or by the user's options."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from anypref.config.log import LogSettings
from anypref.errors import AnyprefError, unknown
from anypref.logs.names import Name, unescape
from anypref.spec import check_objectives

OBSERVATION = r"(observations?|obs|states?)(?=$|[_.\-\[(\d])"
ACTION = r"actions?(?!_?mask)(?=$|[_.\-\[\d])"
_REWARD = r"rewards?(?:[_.\-:\s]\s*(.+)|\[(.+)\]|(\d+))"
_MASK = r"(?:action_?)?masks?[_.\[]?(-?\d+)\]?"
_NAMED_MASK = r"(?:action_?)?masks?[_.]"
_SPELLINGS = {
    "terminated": r"(is_?)?(terminated|terminals?|terminations?)",
    "truncated": r"(is_?)?(truncated|truncations?|time_?outs?)",
    "done": r"(is_?)?(dones?|(episode|ep)_?(end|ended|done|over)|end_?(of_?)?episode|last_?step)"
    r"|is_(last|end|final)",
    "first": r"is_(first|start)|(is_?)?(episode_?starts?|(new|start_?of)_?episode|first_?step)",
    "episode": r"(episode|ep|trajectory|traj)(_?(id|index|idx|number|no|num))?",
    "step": r"(time_?)?step(_?(id|index|idx|number|no|num))?",
    "probability": r"(action_?|behaviou?r_|logged_)?(prob|probability|propensity(_score)?)|pscore",
}
# In order of preference. A date and a time of day in two columns are read together.
_TIMES = (
    r"time_?stamp(_?utc)?|date_?time|ts",
    r"(date|time)(_?utc)?",
    r"(created|logged|recorded)_?at|event_?time",
)
# Equipment runs on after its rows stop. A person's or a job's rows may stop because it ended.
EQUIPMENT = "unit|device|machine|asset|building|site|room|zone|plant|vehicle|robot|meter|store"
VISITS = "user|customer|patient|player|student|subject|account|session|run|trip|game|case"
_UNITS = rf"({EQUIPMENT}|{VISITS})_?(id|no|number)$|unit$"
# action_taken and action_recommended are two answers to one question, not parts of one action.
_ALTERNATIVE = re.compile(
    r"taken|actual|chosen|selected|applied|executed|performed|observed|logged|final|recommend\w*|"
    r"rec|suggest\w*|propos\w*|advi[cs]\w*|planned|intended|requested|commanded|predicted|optimal|"
    r"best|greedy|default|baseline|previous|prev|last|next|old|new|original|override|manual|auto|"
    r"human|operator|expert|model|policy|name|label|text|description|time|timestamp|date"
)


def _twin_styles() -> Iterator[Callable[[str], str]]:
    """The ways to name a column's next value: next_obs_x, obs_x_next, obs_next_x, state_prime."""
    for prefix in ("next_", "next", "new_"):
        yield partial(re.sub, "^", prefix)
    yield partial(re.sub, "_t$|$", "_t+1", count=1)
    yield partial(re.sub, "_t$|$", "_tp1", count=1)
    for mark in ("_next", "_prime", "'", "′", "_new", "_after"):
        yield partial(re.sub, "$", mark)
        yield partial(re.sub, "^[a-z]+", rf"\g<0>{mark}")


_TWINS = tuple(_twin_styles())


@dataclass(frozen=True)
class Columns:
    """Positions in the header. A list is empty where the table has no such column."""

    observations: list[int]
    next_observations: list[int]
    action: list[int]
    probability: list[int]
    rewards: list[int]
    mask: list[int]
    next_mask: list[int]
    units: list[int]
    episode: list[int]
    step: list[int]
    time: list[int]
    first: list[int]
    terminated: list[int]
    truncated: list[int]
    done: list[int]
    # The fields below are not roles.
    objectives: tuple[str, ...]
    words: list[int]  # to be read as words, whatever they hold
    unclaimed: list[int]  # with no role, though the user didn't ask to ignore them

    @property
    def roles(self) -> dict[str, list[int]]:
        rest = ("objectives", "words", "unclaimed")
        return {role: members for role, members in vars(self).items() if role not in rest}

    @property
    def flags(self) -> list[int]:
        return [*self.first, *self.terminated, *self.truncated, *self.done]

    @property
    def twins(self) -> dict[int, int]:
        return dict(zip(self.observations, self.next_observations, strict=False))


def is_known(settings: LogSettings) -> Callable[[str], bool]:
    """The test for a cell that marks a row as the header."""
    pattern = re.compile(f"(next_?)?{OBSERVATION}|{ACTION}|reward")
    given = {Name.parse(n).key for n in (*(settings.observations or ()), *(settings.action or ()))}
    return lambda cell: (key := Name.parse(cell).key) in given or bool(pattern.match(key))


def find_columns(
    names: Sequence[Name], settings: LogSettings, objectives: tuple[str, ...] | None
) -> Columns:
    header = _Header(names)
    # What the options name is taken first, so that the convention leaves it alone.
    given = {
        role: header.take(header.named(value, f"log.{role}"))
        for role, value in settings
        if value is not None and role in Columns.__annotations__ and role not in ("done", "words")
    }
    ignore = settings.ignore or ()
    ignored = header.take(header.named([name for name in ignore if name != "*"], "log.ignore"))
    rewards, objectives = _rewards(header, objectives)
    single = {role: given.get(role) or header.one(role) for role in _SPELLINGS}
    action = given.get("action") or header.take(_action(header))
    mask = given.get("mask") or sorted(header.matching(_MASK + "$"), key=header.mask_number)
    mask = header.take(mask or header.matching(_NAMED_MASK + "|action_?mask"))
    next_mask = header.take(header.twins(mask))
    observations = header.take(given.get("observations") or _observations(header))
    following = header.take(given.get("next_observations") or header.twins(observations))
    if following and len(following) != len(observations):
        raise AnyprefError(
            f"There are {len(observations)} observation columns, but log.next_observations names "
            f"{len(following)}."
        )
    counts = Counter(name.text for name in names)
    for column in header.taken - set(ignored):
        if counts[names[column].text] > 1:
            raise AnyprefError(f"Two columns are named {names[column].text!r}. Rename one.")
    if "*" in ignore:
        header.take(list(range(len(names))))
    times = (header.matching(f"({pattern})$") for pattern in _TIMES)
    columns = Columns(
        observations=observations,
        next_observations=following,
        action=action,
        rewards=rewards,
        mask=mask,
        next_mask=next_mask,
        units=[] if settings.episode else header.take(header.matching(_UNITS)),
        time=given.get("time") or header.take(next(filter(None, times), [])),
        objectives=objectives,
        words=header.named(settings.words or (), "log.words"),
        unclaimed=header.matching("."),
        **single,
    )
    if not settings.independent:
        return columns
    unused = ("units", "step", "time", "unclaimed", "next_observations", "next_mask")
    ends = ("episode", "first", "terminated", "truncated", "done")
    cleared: dict[str, Any] = {role: [] for role in unused + ends}
    return replace(columns, **cleared)


def mask_word(name: Name) -> str:
    return re.sub("^" + _NAMED_MASK, "", name.text, flags=re.I)


def mask_number(name: Name) -> int | None:
    found = re.fullmatch(_MASK, name.key)
    return int(found[1]) if found else None


class _Header:
    def __init__(self, names: Sequence[Name]) -> None:
        self.names, self.keys = names, [name.key for name in names]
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
            fix = f"Choose with --set log.{role}=NAME"
            fix = "Leave one out with --set log.ignore=NAME" if role in ("done", "first") else fix
            raise AnyprefError(f"Both {first!r} and {second!r} look like the {role} column. {fix}.")
        return self.take(found)

    def twins(self, columns: list[int]) -> list[int]:
        """The columns that hold these columns' next values."""
        free = {key: column for column, key in enumerate(self.keys) if column not in self.taken}
        styles = [[free.get(twin(self.keys[i]), -1) for i in columns] for twin in _TWINS]
        for found in styles:
            if -1 not in found:
                return found
        if max(styles[0]) >= 0:
            lacking = self.names[columns[styles[0].index(-1)]].text
            raise AnyprefError(
                f"There is a column {self.names[max(styles[0])].text!r}, but none named "
                f"{'next_' + lacking!r}. Give every column its next_ twin, or leave that "
                "one out with --set log.ignore=NAME."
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
    words = (word for i in found for word in re.split(r"[^a-z]+", header.keys[i])[1:])
    if len(found) > 1 and any(map(_ALTERNATIVE.fullmatch, words)):
        texts = [header.names[i].text for i in found]
        raise AnyprefError(
            f"Which of {', '.join(map(repr, texts))} is the action that was taken? Say so with "
            "--set log.action=NAME, or list them with commas if they are parts of one action."
        )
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
    if {f"next_{header.keys[i]}" for i in found} <= set(header.keys):
        return found
    # obs_x_next has the prefix too, and must not leak the future into the observation.
    places = {header.keys[i]: i for i in found}
    stems = {re.sub(r"[^a-z].*", "", key) for key in places}
    future: set[str] = set()
    for twin in _TWINS:
        if 2 * len(present := [i for i in found if twin(header.keys[i]) in places]) == len(found):
            return present
        future |= {twin(key) for key in (*places, *stems)} & places.keys()
    if future:
        raise AnyprefError(
            f"The column {header.names[places[min(future)]].text!r} looks like a next observation, "
            "but not every observation has one. Leave it out with --set log.ignore=NAME or, if it "
            "was known before the action, list it in --set log.observations=A,B."
        )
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
