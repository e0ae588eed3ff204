"""Settings as layers of dotted keys: reading them, merging them and validating the result."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from anypref.config.schema import Settings
from anypref.config.section import AlsoCalled
from anypref.errors import AnyprefError, unknown
from anypref.spaces import Record

Layer: TypeAlias = dict[str, Any]  # settings by dotted key
R = TypeVar("R", bound=Record)

_MAPPINGS = ("weights", "derive", "objective_units")  # dicts that are one setting, not a section
BUDGETS = ("steps", "episodes", "minutes")


@cache
def fields_of(model: type[Record]) -> dict[str, FieldInfo]:
    """Every setting, by dotted key."""
    fields: dict[str, FieldInfo] = {}
    for name, info in model.model_fields.items():
        if isinstance(info.annotation, type) and issubclass(info.annotation, Record):
            fields |= {f"{name}.{key}": each for key, each in fields_of(info.annotation).items()}
        else:
            fields[name] = info
    return fields


def flatten(values: Mapping[str, Any]) -> Layer:
    """Settings by dotted key, from sections, dotted keys or a mix of both."""
    layer: Layer = {}
    for key, value in values.items():
        if isinstance(value, Mapping) and key not in _MAPPINGS and "." not in key:
            layer |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            layer[key] = value
    return layer


def env_args_of(layer: Layer) -> dict[str, Any]:
    prefix = "env_args."
    return {key.removeprefix(prefix): v for key, v in layer.items() if key.startswith(prefix)}


def read_value(text: str) -> Any:
    """A value typed on the command line: TOML, a list without its brackets, or plain text."""
    words = {"true": True, "false": False, "none": None, "null": None}
    if text.lower() in words:
        return words[text.lower()]
    for form in (text, f"[{text}]") if "," in text else (text,):
        try:
            return tomllib.loads(f"value = {form}")["value"]
        except tomllib.TOMLDecodeError:
            continue
    return text


def read_assignments(items: Iterable[str], option: str) -> Layer:
    layer = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not equals or not key.strip():
            raise AnyprefError(f"{option} takes KEY=VALUE, but got {item!r}.")
        layer[key.strip()] = read_value(value.strip())
    return layer


def read_file(path: str | Path) -> Layer:
    try:
        return flatten(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except (OSError, ValueError) as error:
        raise AnyprefError(f"Cannot read the settings in {path}: {error}") from error


def merge(*layers: Layer) -> Layer:
    """Later layers win. A training budget in one unit replaces an earlier one in any other."""
    merged: Layer = {}
    for layer in layers:
        for key in layer:
            section, dot, name = key.rpartition(".")
            for unit in BUDGETS if name in BUDGETS and layer[key] is not None else ():
                if section not in ("env_args", "evaluation") and section + dot + unit in merged:
                    merged[section + dot + unit] = None
        merged |= layer
    return merged


def resolve(*layers: Mapping[str, Any]) -> Settings:
    """The settings that every algorithm has, for work that trains nothing."""
    return validate(Settings, merge(*map(flatten, layers)))


def validate(model: type[R], layer: Layer) -> R:
    nested: dict[str, Any] = {}
    for key, value in layer.items():
        section, _, name = key.partition(".")
        if isinstance(value, np.ndarray | np.generic) and section != "env_args":
            value = value.tolist()
        if name:
            nested[section] = {**nested.get(section, {}), name: value}
        else:
            nested[key] = value
    try:
        return model.model_validate(nested)
    except ValidationError as error:
        raise AnyprefError(_explain(error, layer, fields_of(model))) from None


def unknown_setting(key: str, *tables: Mapping[str, FieldInfo]) -> AnyprefError:
    """It suggests a setting from the first of `tables` that has a related one."""
    name = key.rpartition(".")[2]
    for fields in tables:
        related = [
            known
            for known, field in fields.items()
            if any(isinstance(note, AlsoCalled) and name in note.names for note in field.metadata)
        ]
        # `batch_size` is nearer to a name in a section than to any whole key.
        words = [name, *name.split("_")] if "." not in key else []
        related += [k for word in words for k in fields if k.rpartition(".")[2] == word]
        if related:
            return AnyprefError(f"Unknown setting {key!r}. Did you mean {related[0]!r}?")
    return unknown("setting", key, tables[-1], "`anypref config` lists them all.")


def _explain(error: ValidationError, layer: Layer, fields: Mapping[str, FieldInfo]) -> str:
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    place = ".".join(map(str, problem["loc"]))
    key = next((key for key in fields if f"{place}.".startswith(f"{key}.")), None)
    if key is None:
        return message
    bounds = {
        name: getattr(rule, name)
        for rule in fields[key].metadata
        for name in ("ge", "le")
        if hasattr(rule, name)
    }
    if len(bounds) == 2 and not problem["type"].startswith("int_"):
        message = f"should be a number in [{bounds['ge']}, {bounds['le']}]"
    return f"Bad setting {key} = {layer.get(key)!r}: it {message}. {fields[key].description}"
