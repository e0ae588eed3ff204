"""Settings as commented TOML."""

import json
import tomllib
from collections.abc import Mapping
from typing import Any

import tomlkit
from pydantic import BaseModel
from tomlkit.exceptions import TOMLKitError

from anypref.errors import AnyprefError


def to_toml(settings: BaseModel) -> str:
    document = tomlkit.document()
    _fill(document, settings, settings.model_dump(exclude_unset=True), "")
    return tomlkit.dumps(document).rstrip()


def literal(value: Any) -> Any:
    """A value as TOML on one line. Raises ValueError or TypeError if TOML has no form for it."""
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        for key, item in value.items():
            table.append(key, literal(item))
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(literal, value))
        return array
    if isinstance(value, str):  # tomlkit writes ESC as \e, which TOML 1.0 lacks
        return tomlkit.value(json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f"))
    return tomlkit.item(value)


def _fill(table: Any, section: BaseModel, values: Mapping[str, Any], prefix: str) -> None:
    fields = {name: info for name, info in type(section).model_fields.items() if name in values}
    inner = [name for name in fields if isinstance(getattr(section, name), BaseModel)]
    for name, info in fields.items():
        if name in inner:
            continue
        for line in (info.description or "").splitlines():
            table.add(tomlkit.comment(line))
        if values[name] is None:
            table.add(tomlkit.comment(f"{name} ="))
        else:
            table.add(name, _checked(prefix + name, values[name]))
    for name in inner:  # last, because a key after a section's header belongs to that section
        child = tomlkit.table()
        _fill(child, getattr(section, name), values[name], f"{prefix}{name}.")
        table.add(name, child)


def _checked(name: str, value: Any) -> Any:
    try:
        item = literal(value)
        tomllib.loads(f"value = {item.as_string()}")
    except (TypeError, ValueError, TOMLKitError):
        raise AnyprefError(
            f"{name} holds a value that TOML cannot express, such as none. Leave it out here and "
            "give it on the command line, or print the settings with --json."
        ) from None
    return item
