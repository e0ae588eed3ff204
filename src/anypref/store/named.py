"""The record of the code that this user has named, as in `learn file.py:Name` or `--env`.

A run folder may come from anyone, so only code on this record is imported at a folder's word.
An entry is an empty file named by a hash, so that many processes can add entries at once.
"""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from anypref.errors import AnyprefError
from anypref.store.files import to_json


def remember(address: str | None, env_args: Mapping[str, Any] | None = None) -> None:
    """Call it only for what the user gave, and never for what a run folder says."""
    entry = _entry(address, env_args)
    with contextlib.suppress(OSError):  # with a read-only home, the user names it each time
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.touch()


def is_named(address: str | None, env_args: Mapping[str, Any] | None = None) -> bool:
    with contextlib.suppress(OSError):
        return _entry(address, env_args).exists()
    return False


def is_code(address: str | None) -> bool:
    """Whether opening `address` imports something: `file.py:Name` or `module:id`."""
    return address is not None and ":" in address


def python_file(address: str | Path) -> Path | None:
    """The file of a `file.py:name`, or None for any other address."""
    file = str(address).rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def require_named(address: str, command: str) -> None:
    """Refuse code that only a run folder names. `command` is the one that would name it."""
    if is_code(address) and not is_named(address):
        raise not_named(f"run the code in {address}", command)


def not_named(action: str, command: str) -> AnyprefError:
    message = (
        f"The run asks to {action}, which you have not named on this machine. If you trust it, "
        f"name it once: `{command}`."
    )
    # Control characters could hide part of the command from the person who is to judge it.
    return AnyprefError("".join(c if c.isprintable() else repr(c)[1:-1] for c in message))


def _entry(address: str | None, env_args: Mapping[str, Any] | None) -> Path:
    if address and (file := python_file(address)):
        address = f"{file.absolute()}:{address.rpartition(':')[2]}"
    content = json.dumps([address, json.loads(to_json(env_args or {}))], sort_keys=True)
    digest = hashlib.sha256(content.encode()).hexdigest()
    return platformdirs.user_state_path("anypref") / "named" / digest
