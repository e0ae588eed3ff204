"""Combine defaults, preset, file and command line into validated settings."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from anypref.config.algorithms import ALGORITHMS, PRESETS, Layer
from anypref.config.schema import Settings
from anypref.errors import AnyprefError, unknown
from anypref.spaces import Record

# Setting one of a pair unsets what an earlier layer gave the other.
_RIVALS = {"steps": "episodes", "episodes": "steps"}
_RIVALS |= {f"ols.{one}": f"ols.{other}" for one, other in _RIVALS.items()}
_TEACHING = {"teaching.how": "eapc", "teaching.when": "early", "teaching.budget": 1000}


def _fields(model: type[Record], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, info in model.model_fields.items():
        if isinstance(info.annotation, type) and issubclass(info.annotation, Record):
            yield from _fields(info.annotation, f"{name}.")
        else:
            yield prefix + name, info


FIELDS = dict(_fields(Settings))


def flatten(values: Mapping[str, Any]) -> Layer:
    """Settings by dotted key, from sections, dotted keys or a mix of both."""
    layer: Layer = {}
    for key, value in values.items():
        if isinstance(value, Mapping) and key != "weights" and "." not in key:
            layer |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            layer[key] = value
    return layer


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


def resolve(
    *layers: Mapping[str, Any], variants: Sequence[str] = (), continuous: bool | None = None
) -> Settings:
    """Later layers win, and all of them win over the algorithm's defaults and the preset.

    `variants` name the additions to both that apply to this task, and `continuous` says
    whether its actions are, if that is known.
    """
    given = [flatten(layer) for layer in layers]
    chosen = {key: value for layer in given for key, value in layer.items()}
    usual = "actor-critic" if continuous else FIELDS["algorithm"].default
    name, preset = chosen.get("algorithm", usual), chosen.get("preset")
    if not isinstance(name, str) or name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    algorithm = ALGORITHMS[name]
    presets = []
    if preset is not None:
        known = PRESETS | algorithm.presets
        if preset not in (names := [key for key in known if "/" not in key]):
            if others := [key for key, other in ALGORITHMS.items() if str(preset) in other.presets]:
                raise AnyprefError(
                    f"{name} has no preset {preset!r}. These do: {', '.join(others)}."
                )
            raise unknown("preset", preset, names)
        keys = [preset, *(f"{preset}/{variant}" for variant in variants)]
        presets = [known[key] for key in keys if key in known]
    traits = [layer for trait, layer in algorithm.traits.items() if trait in variants]
    merged: Layer = {}
    for layer in ({"algorithm": name}, _defaults(name, continuous), *traits, *presets, *given):
        for key in layer.keys() & _RIVALS.keys():
            merged.pop(_RIVALS[key], None)
        merged |= layer
    settings = _validate(merged)
    if settings.teaching.on:
        unset = {key: value for key, value in _TEACHING.items() if merged.get(key) is None}
        settings = _validate(merged | unset)
    if algorithm.weights == "given" and settings.weights is None:
        raise AnyprefError(f"{name} trains for one weighting. Give it with --weights.")
    if algorithm.weights != "given" and settings.weights is not None:
        raise AnyprefError(
            f"{name} learns for all weights, so it takes none. Give them to `run` or `act`, or "
            "use the algorithm 'fixed'."
        )
    if settings.target.envelope and not algorithm.vector:
        raise AnyprefError(f"target.envelope needs return vectors, and {name} learns utilities.")
    return settings


def _defaults(name: str, continuous: bool | None) -> Layer:
    algorithm = ALGORITHMS[name]
    if continuous is None:
        continuous = algorithm.defaults is None
    if (defaults := algorithm.continuous if continuous else algorithm.defaults) is not None:
        return defaults
    if continuous:
        raise AnyprefError(
            f"{name} needs discrete actions, and these are continuous. Use actor-critic or dol-pr, "
            "or wrap the environment in gymnasium.wrappers.DiscretizeAction(env, bins=5)."
        )
    raise AnyprefError(f"{name} needs continuous actions, and these are discrete. Use anchored.")


def _validate(layer: Layer) -> Settings:
    nested: dict[str, Any] = {}
    for key, value in layer.items():
        section, _, name = key.partition(".")
        if section != "env_args":
            if key not in FIELDS:
                raise _unknown_setting(key)
            value = _tidy(key, value)
        if name:
            nested.setdefault(section, {})[name] = value
        else:
            nested[key] = value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        raise AnyprefError(_explain(error, layer)) from None


def _tidy(key: str, value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if key == "objectives" and isinstance(value, str):
        return [name.strip() for name in value.split(",")]
    if key in ("network.hidden", "network.conditioned") and isinstance(value, int):
        return [value]
    return "none" if key == "scales" and value is None else value


def _unknown_setting(key: str) -> AnyprefError:
    # `batch_size` or `learning_rate` is nearer to a name in a section than to any whole key.
    words = key.replace(".", "_").split("_")
    related = [name for name in FIELDS if "." in name and name.partition(".")[2] == key]
    if "." not in key:
        related += [name for name in FIELDS if "." in name and name.partition(".")[2] in words]
    if related:
        return AnyprefError(f"Unknown setting {key!r}. Did you mean {related[0]!r}?")
    return unknown("setting", key, FIELDS, "`anypref config` lists them all.")


def _explain(error: ValidationError, layer: Layer) -> str:
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    place = ".".join(map(str, problem["loc"]))
    key = next((key for key in FIELDS if f"{place}.".startswith(f"{key}.")), None)
    if key is None:
        return message
    bounds = {
        name: getattr(rule, name)
        for rule in FIELDS[key].metadata
        for name in ("ge", "le")
        if hasattr(rule, name)
    }
    if len(bounds) == 2 and not problem["type"].startswith("int_"):
        message = f"should be a number in [{bounds['ge']}, {bounds['le']}]"
    return f"Bad setting {key} = {layer.get(key)!r}: it {message}. {FIELDS[key].description}"
