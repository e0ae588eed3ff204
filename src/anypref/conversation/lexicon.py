"""The phrases that mean something in one domain, and where they stand in a text."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from anypref.conversation import english
from anypref.conversation.words import (
    BREAKS,
    GRAMMAR,
    Speller,
    is_ordinary,
    split,
    split_column,
    tokens,
)

Phrase: TypeAlias = tuple[str, ...]

MAX_WORDS = 16  # in one value or name
_CUES = split(
    "goodbye thanks thank hello anything anywhere something another alternative different "
    "preference matter whatever restaurant restart repeat please else care what"
)
_GENERIC = frozenset(split("the restaurant hotel cafe bar and"))


class Mention(NamedTuple):
    """A value (V), a column (C), a venue's name (N), or a food that the domain lacks (U)."""

    kind: Literal["V", "C", "N", "U"]
    meanings: tuple[tuple[str, str], ...]  # (column, value): several where the phrase is shared
    words: Phrase
    weak: bool = False  # so common a phrase that it counts only where the context supports it


class Lexicon:
    """Built from the search columns' values, the other columns' names and the venues' names.

    A value in `unserved` is one that no venue has. It gives way to a synonym that some venue has.
    """

    def __init__(
        self,
        slots: Mapping[str, Sequence[str]],
        items: Sequence[str],
        names: Sequence[str] = (),
        unserved: Container[tuple[str, str]] = (),
    ) -> None:
        self.slots = {slot: tuple(values) for slot, values in slots.items()}
        self.columns = tuple(dict.fromkeys([*slots, *items]))
        self.switches = {slot: pair for slot in slots if (pair := _switch(slots[slot]))}
        values = [(s, v, split(v)) for s in slots if s not in self.switches for v in slots[s]]
        columns = [(column, "", split_column(column)) for column in self.columns]
        named = [("", name, split(name)) for name in names]

        # Phrases are keyed without their spaces, and an earlier meaning keeps its phrase.
        self._phrases: dict[str, Mention] = {}
        self._words = {*_CUES}
        served = [entry for entry in values if entry[:2] not in unserved]
        self._add("V", served)
        self._add("C", columns)
        self._add("N", named)
        self._add("V", _synonyms(english.VALUES + english.FOODS, served))
        self._add("V", values)
        self._add("V", _synonyms(english.FOODS, values))
        self._add("C", _synonyms(english.COLUMNS, columns))
        if (food := self.column("food")) in self.slots:
            self._add("U", ((food, " ".join(p), p) for group in english.FOODS for p in group))
        short = [(c, name, phrase) for c, name, words in named for phrase in _short_names(words)]
        self._add("N", (entry for entry in short if len(entry[2]) > 1))
        self._add("C", (part for part in _parts(columns) if not is_ordinary(part[2][0])))
        self._add("C", _parts(columns), weak=True)
        self._add("V", _synonyms(english.VAGUE_VALUES, served), weak=True)
        self._add("V", _parts(served), weak=True)
        self._add("N", short, weak=True)
        self._speller = Speller(self._words)

    def column(self, word: str) -> str | None:
        """The domain's column for a general word such as "price"."""
        mention = self._phrases.get(word)
        return mention.meanings[0][0] if mention and mention.kind == "C" else None

    def read(self, text: str) -> list[str | Mention]:
        """The text's tokens, with the longest phrase at each place turned into a mention."""
        words = [self._speller.correct(token) for token in tokens(text)]
        found: list[str | Mention] = []
        while words:
            for length in range(min(len(words), MAX_WORDS), 0, -1):
                if mention := self._match(tuple(words[:length])):
                    break
            found.append(mention or words[0])
            del words[:length]
        return found

    def _match(self, span: Phrase) -> Mention | None:
        words = tuple(word for word in span if word not in BREAKS)
        if not words or span[0] in BREAKS or span[-1] in BREAKS:
            return None
        key = "".join(words)
        plurals = (
            () if words[-1] in GRAMMAR else (key.removesuffix("s"), key.removesuffix("ses") + "s")
        )
        mention = next(filter(None, map(self._phrases.get, (key, *plurals))), None)
        if mention is None or (words != span and mention.kind != "N"):  # as in "St. John's"
            return None
        if words != mention.words and all(w in GRAMMAR or w.isdigit() for w in words):
            return None  # "are a" is not "area"
        return mention._replace(words=words)

    def _add(
        self,
        kind: Literal["V", "C", "N", "U"],
        entries: Iterable[tuple[str, str, Phrase]],
        weak: bool = False,
    ) -> None:
        new: dict[str, tuple[Phrase, list[tuple[str, str]]]] = {}
        for column, value, words in entries:
            if words and (key := "".join(words)) not in self._phrases:
                new.setdefault(key, (words, []))[1].append((column, value))
        for key, (words, meanings) in new.items():
            common = kind != "C" and _is_common(words)
            self._phrases[key] = Mention(
                kind, tuple(dict.fromkeys(meanings)), words, weak or common
            )
            self._words.update(words, [key] * (kind != "N"))


def _is_common(words: Phrase) -> bool:
    numbers = split("zero one two three four five six seven eight nine ten")
    return all(
        word in GRAMMAR or word in numbers or word[0].isdigit() or len(word) == 1 for word in words
    ) and not words[0].startswith(("$", "£", "€"))


def _switch(values: Sequence[str]) -> tuple[str, str] | None:
    """The values for "with" and "without", if the column holds only those."""
    yes, no = ([v for v in values if v.casefold() in side] for side in (english.YES, english.NO))
    return (yes[0], no[0]) if yes and no and len(values) == 2 else None


def _synonyms(
    groups: list[list[Phrase]], own: list[tuple[str, str, Phrase]]
) -> Iterator[tuple[str, str, Phrase]]:
    known: dict[str, list[tuple[str, str]]] = {}
    for column, value, words in own:
        known.setdefault("".join(words), []).append((column, value))
    for group in groups:
        meanings = next(filter(None, (known.get("".join(phrase)) for phrase in group)), [])
        yield from ((column, value, phrase) for column, value in meanings for phrase in group)


def _parts(own: list[tuple[str, str, Phrase]]) -> Iterator[tuple[str, str, Phrase]]:
    """One word for a longer phrase, as "battery" for "battery life" or "16" for "16 GB"."""
    for column, value, words in own:
        yield from ((column, value, (word,)) for word in {*words} - GRAMMAR - _GENERIC)


def _short_names(words: Phrase) -> Iterator[Phrase]:
    """What people call a venue: the start of its name, less words such as "the"."""
    while len(words) > 1 and words[0] in _GENERIC:
        words = words[1:]
    for length in range(1, len(words) + 1):
        start = words[:length]
        whole = all(word in _GENERIC for word in words[length:])
        if start[-1] not in GRAMMAR and (whole or not all(map(is_ordinary, start))):
            yield start
