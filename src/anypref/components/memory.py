"""Refuse a run that would not fit in memory."""

from collections.abc import Mapping

from anypref.errors import TooLargeError


def require_room(needs: Mapping[str, tuple[float, str]], free: float) -> None:
    """`needs` gives each part's bytes, and the setting that lowers them."""
    if (total := sum(size for size, _ in needs.values())) > free:
        largest = max(needs, key=lambda part: needs[part])
        size, setting = needs[largest]
        raise TooLargeError(
            f"This run needs about {total / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is "
            f"free for it. Most of it is {largest} ({size / 1e9:,.1f} GB). Lower {setting}."
        )
