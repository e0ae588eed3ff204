"""The grammar of column names, which carries the structure of observations and actions.

In `obs.arm(1)[0][2]{0..9}`, `.arm` is a dict's key, `(1)` a tuple's item, `[0][2]` an array's
element, and the note in braces says what the values can be.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

Route = tuple[str | int, ...]

COST_NOTES = ("minimise", "minimize")  # after a reward that is paid as a positive cost

_REAL = r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_NOTE = re.compile(
    rf"\s*\{{(real(?: {_REAL}\.\.{_REAL})?|{'|'.join(COST_NOTES)}|"
    r"-?\d+\.\.-?\d+|image \d+(?:x\d+){1,2} 0\.\.(?:1|255))\}$",
    re.I,
)
_STEP = r"\.([^.\[\]()]*)|\((\d+)\)"
_PLACE = re.compile(rf"[A-Za-z_]+(?P<path>(?:{_STEP})*)(?P<index>(?:\[\d+\])*)")


class Name(NamedTuple):
    text: str  # without the note
    note: str = ""

    @classmethod
    def parse(cls, header: str) -> "Name":
        header = header.strip()
        note = _NOTE.search(header)
        return cls(header[: note.start()], note[1].lower()) if note else cls(header)

    def __str__(self) -> str:
        return f"{self.text}{{{self.note}}}" if self.note else self.text

    @property
    def key(self) -> str:
        """What matching goes by: neither case nor spaces count."""
        return re.sub(r"\s+", "_", self.text.lower())

    @property
    def bounds(self) -> tuple[int, int] | None:
        found = re.search(r"(-?\d+)\.\.(-?\d+)", self.note)
        return (int(found[1]), int(found[2])) if found and not self.real else None

    @property
    def real(self) -> bool:
        return self.note.startswith("real")

    @property
    def real_bounds(self) -> tuple[float, float] | None:
        found = re.search(rf"({_REAL})\.\.({_REAL})", self.note)
        return (float(found[1]), float(found[2])) if found else None

    @property
    def image(self) -> tuple[int, ...] | None:
        found = re.match(r"image (\S+)", self.note)
        return tuple(map(int, found[1].split("x"))) if found else None

    @property
    def stem(self) -> str:
        return re.split(r"[.\[(]", self.key)[0]

    def place(self) -> tuple[Route, tuple[int, ...]] | None:
        """The path to an array and the index in it, if the name is written that way."""
        found = _PLACE.fullmatch(self.text)
        if not found:
            return None
        steps = re.findall(_STEP, found["path"])
        if len(steps) == 1 and steps[0][0].isdecimal():  # people write obs.0 for obs[0]
            return None
        path = tuple(int(item) if item else unescape(key) for key, item in steps)
        return path, tuple(map(int, re.findall(r"\d+", found["index"])))


def spell(stem: str, path: Route, index: Iterable[int], keys: Iterable[str] = ()) -> str:
    """The inverse of `Name.place`. `keys` are all the dict keys in the observation."""
    steps = [
        f"({step})" if isinstance(step, int) else "." + escape(step, keys, r"|[.\[\]()]|^\d+$")
        for step in path
    ]
    return stem + "".join(steps) + "".join(f"[{i}]" for i in index)


def escape(text: str, siblings: Iterable[str], also: str = "") -> str:
    """Write as %XX what would be read as grammar, trimmed, or confused with a sibling."""
    if sum(Name(other).key == Name(text).key for other in set(siblings)) > 1:
        also += "|[A-Z ]"
    risky = r"%(?=[0-7][0-9A-F])|[{}\x00-\x1f]|^ | $" + also
    return re.sub(risky, lambda m: "".join(f"%{ord(c):02X}" for c in m[0]), text, flags=re.ASCII)


def unescape(text: str) -> str:
    return re.sub(r"%([0-7][0-9A-F])", lambda m: chr(int(m[1], 16)), text)
