"""Text as words: case, accents, contractions and typos are normalised."""

import re
import unicodedata
from collections.abc import Iterable
from importlib.resources import files

_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[$£€]+|[+#]+|[.,;:!?\n]")
BREAKS = frozenset(".,;:!?\n")
_SPELT_OUT = (
    (r"[’‘`´]", "'"),
    (r"\b(can'?t|cannot)\b", "can not"),
    (r"\bwon'?t\b", "will not"),
    (r"\b(do|does|did|is|are|was|would|could|should|have|has|need)n'?t\b", r"\1 not"),
    (r"\bi'?m\b", "i am"),
    (r"'d\b|(?<=\bi)d(?= (like|love|prefer|rather))", " would"),
    (r"'ll\b", " will"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"\b(it|that|there)'s\b|\b(that|there)s\b", r"\1\2 is"),
    (r"'", ""),
    (r"\b(i|we|not|really|do|would|quite) fancy\b", r"\1 like"),
    (r"\bnot (\w+ ){0,3}(spend|pay) (\w+ )?(a lot|much|a fortune)( of money)?", "cheap"),
    (r"&", " and "),
    (r"(?<=\d),(?=\d{3})", ""),
    (r"\s[-–—]+\s", ","),
)

# Too common to mean a value or a name unless the column is in question.
GRAMMAR = frozenset(
    """a about all also am an and any anything are as ask at be best but by can could did do does
    else fine for from get go good great had has have he hello her here hi his how i if in is it
    its just like look may me more most my need next nice no none not now of off ok okay on one or
    other our out over please see she should so some something sure than thank thanks that the
    their them then there these they this those to too try up us very want was way we well were
    what whats when where which who will with would yes you your""".split()  # noqa: SIM905
)
# Correctly spelt words, which are never taken for slips. They include those near common values.
ORDINARY = GRAMMAR | frozenset(files(__package__).joinpath("ordinary.txt").read_text().split())

_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_CONFUSED = {
    *(frozenset(pair) for row in _ROWS for pair in zip(row, row[1:], strict=False)),  # noqa: RUF007
    *(frozenset((a, b)) for a in "aeiouy" for b in "aeiouy"),
    *map(frozenset, ("cs", "ck", "sz")),
}


def tokens(text: str) -> list[str]:
    """Words, numbers and the punctuation that parts clauses."""
    text = unicodedata.normalize("NFKD", text.replace("´", "'")).casefold()
    text = "".join(letter for letter in text if unicodedata.category(letter) not in ("Mn", "Cf"))
    for pattern, replacement in _SPELT_OUT:
        text = re.sub(pattern, replacement, text)
    return _TOKEN.findall(text)


def split(text: str) -> tuple[str, ...]:
    return tuple(token for token in tokens(text) if token not in BREAKS)


def split_column(column: str) -> tuple[str, ...]:
    """`screenSize` and `screen_size` are two words each."""
    return split(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", column))


class Speller:
    """Corrects a word only if it isn't ordinary English and one known word is the nearest."""

    def __init__(self, known: Iterable[str]) -> None:
        self.known = frozenset(known)
        self._by_start: dict[tuple[str, int], list[str]] = {}
        for word in self.known:
            if word.isalpha():
                self._by_start.setdefault((word[0], len(word)), []).append(word)

    def correct(self, word: str) -> str:
        if len(word) < 4 or word in self.known or is_ordinary(word):
            return word
        lengths = range(len(word) - 2, len(word) + 3)
        near = [known for n in lengths for known in self._by_start.get((word[0], n), ())]
        found = [known for known in near if _one_slip(word, known)]
        if not found and len(word) >= 7:
            # Two slips, where the ending shows that it isn't a relative such as "moderator".
            long = [k for k in near if len(k) >= 8 and k[-1] == word[-1] and k[1] == word[1]]
            found = [known for known in long if _distance(word, known) == 2]
        stems = {known.removesuffix("s") for known in found}
        return min(found, key=len) if len(stems) == 1 else word


def is_ordinary(word: str) -> bool:
    stem = re.sub(r"(s|ed|ing|ly)$", "", word)
    return bool({word, stem, stem + "e"} & ORDINARY)


def _one_slip(typed: str, word: str) -> bool:
    """The shorter the word, the likelier the slip has to be."""
    if len(word) < 4 or _distance(typed, word) != 1:
        return False
    if len(word) >= 6 or sorted(typed) == sorted(word):
        return True
    if len(word) == 4:
        return len(typed) == 5 and re.sub(r"(.)\1", r"\1", typed) == word
    changed = [frozenset(pair) for pair in zip(typed, word, strict=False) if pair[0] != pair[1]]
    return len(typed) != len(word) or changed[0] in _CONFUSED


def _distance(a: str, b: str, most: int = 2) -> int:
    """Edits between two words, a swap of neighbours being one. Past `most`, it gives most + 1."""
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    if not a or not b or not most:
        return min(max(len(a), len(b)), most + 1)
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[1::-1]:
        rests.append((a[2:], b[2:]))
    return 1 + min(_distance(x, y, most - 1) for x, y in rests)
