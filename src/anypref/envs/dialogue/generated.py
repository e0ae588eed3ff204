"""The built-in table: 110 invented restaurants, as unevenly spread as Cambridge's."""

import hashlib
import itertools
from collections.abc import Iterable
from typing import TypeVar

from anypref.envs.dialogue.cuisines import CUISINES
from anypref.envs.dialogue.domain import Domain

T = TypeVar("T")

ITEMS = (
    *("food", "area", "price", "name"),
    *("address", "phone", "postcode", "signature", "description"),
)
_SERVED = (22, 17, 15, 11, 6, 5, 5, 4, 3, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1)
_FOODS = dict(zip(CUISINES, _SERVED, strict=False))
_AREAS = {"centre": 69, "west": 14, "east": 9, "south": 9, "north": 9}
_PRICES = {"expensive": 57, "moderate": 31, "cheap": 22}
_SALT = 13  # for the shuffles. It gives 55 goals, as the Cambridge table does

_FIRST = "Amber Copper Crooked Drowsy Gilded Humble Ivory Jolly Painted Velvet Wandering"
_SECOND = "Badger Compass Ferret Heron Kettle Ladle Lantern Otter Quince Thimble"
_STREETS = ("Alder Row", "Bellfounder Lane", "Cooper's Walk", "Dovecote Road", "Eelpie Street")
_DISHES = ("braised aubergine", "charred leeks", "smoked trout", "spiced lamb", "plum dumplings")
_ROOMS = ("A snug cellar", "A bright corner room", "A converted chapel", "An old boathouse")
_CHARMS = ("an open kitchen", "a walled garden", "long shared tables", "a log fire", "a piano")


def _shuffled(things: Iterable[T], label: str) -> list[T]:
    """By hash, because saved agents need the same table from every version of every library."""
    pool = list(things)
    keys = [hashlib.sha256(f"{_SALT} {label} {i}".encode()).digest() for i in range(len(pool))]
    return [pool[i] for i in sorted(range(len(pool)), key=keys.__getitem__)]


def _column(counts: dict[str, int], label: str) -> list[str]:
    return _shuffled((value for value, count in counts.items() for _ in range(count)), label)


def generated_domain() -> Domain:
    names = _shuffled(itertools.product(_FIRST.split(), _SECOND.split()), "name")
    columns = _column(_FOODS, "food"), _column(_AREAS, "area"), _column(_PRICES, "price")
    venues = [
        (
            *searched,
            f"The {first} {second}",
            f"{1 + 7 * i % 113} {_STREETS[i % 5]}",
            f"01632 960{100 + 37 * i % 900}",  # a range that the UK keeps for fiction
            f"ZZ{1 + i % 5} {1 + i % 9}{'ABDEFGHJLNP'[i % 11]}Q",
            "" if i % 7 else _DISHES[i % 5],
            f"{_ROOMS[i % 4]} with {_CHARMS[i // 4 % 5]}" if i % 10 < 7 else "",
        )
        for i, ((first, second), *searched) in enumerate(zip(names, *columns, strict=True))
    ]
    return Domain.of(ITEMS, len(columns), venues)
