"""The errors a user can act on. The command line prints them without a traceback."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class AnyprefError(ValueError):
    """Bad input, with a message that names the cause."""


class TooLargeError(AnyprefError):
    """A request past a stated size limit, refused before the work starts."""


class DivergedError(AnyprefError):
    """Training has blown up. The message says what shows it, and the run adds the step."""


class Interrupted(KeyboardInterrupt):
    """A run stopped on a signal, and can be resumed."""

    def __init__(self, signal: int, message: str = "Interrupted.") -> None:
        super().__init__(message)
        self.signal = signal


def unknown(kind: str, name: object, known: Iterable[str], more: str = "") -> AnyprefError:
    """The error for a misspelt name: it offers the nearest valid one, or else the rest."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name), names, n=1)
    listing = more or f"Choose from: {', '.join(names)}."
    hint = f"Did you mean {nearest[0]!r}?" if nearest else listing
    return AnyprefError(f"Unknown {kind} {name!r}. {hint}")


def missing_extra(extra: str, purpose: str) -> AnyprefError:
    return AnyprefError(
        f"{purpose} needs the {extra!r} extra. In the anypref checkout, run: "
        f'pip install ".[{extra}]"'
    )


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(extra, purpose) from error
