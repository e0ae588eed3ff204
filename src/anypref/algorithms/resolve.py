"""Combine an algorithm's defaults, a preset, a file and the command line into its settings."""

from collections.abc import Mapping
from typing import Any

from pydantic.fields import FieldInfo

from anypref.algorithms.algorithm import Algorithm, Facts
from anypref.algorithms.registry import Found, built_in
from anypref.config.resolve import Layer, fields_of, merge, unknown_setting, validate
from anypref.config.schema import Settings
from anypref.errors import AnyprefError, unknown

_TEACHING = {"teaching.how": "eapc", "teaching.when": "early", "teaching.budget": 1000}
_NOTHING_KNOWN = Facts()


def settings_for(found: Found, given: Layer, file: Layer, facts: Facts) -> Settings:
    """`given` wins over `file`, that over the preset, and that over the algorithm's defaults."""
    (algorithm, address), chosen = found, file | given
    _require_fit(algorithm, facts)
    fields, defaults = used_fields(algorithm, facts), algorithm.defaults(facts)
    # `anypref config` prints keys that a task may not need, so a file may leave them as they are.
    file = {k: v for k, v in file.items() if k in fields or not _is_default(k, v, defaults)}
    _require_used(algorithm, facts, file | given)
    plain = {key: field.get_default(call_default_factory=True) for key, field in fields.items()}
    over = (*_presets(algorithm, chosen.get("preset"), facts), file, given)
    layered = merge(plain, defaults, *over)
    settings = restore(algorithm, layered | {"algorithm": address}, facts)
    if settings.teaching.on:
        layered = merge(plain, defaults, algorithm.taught_defaults(facts), *over)
        unset = {key: value for key, value in _TEACHING.items() if layered.get(key) is None}
        unset |= {} if "copies" in chosen else {"copies": 1}  # a teacher follows one episode
        settings = restore(algorithm, layered | unset | {"algorithm": address}, facts)
    algorithm.check(settings)
    return settings


def restore(algorithm: Algorithm, layer: Layer, facts: Facts) -> Settings:
    """Settings from those keys of `layer` that the algorithm uses. They alone count as set."""
    fields = used_fields(algorithm, facts)
    return validate(algorithm.settings, {k: v for k, v in layer.items() if _known(k, fields)})


def used_fields(algorithm: Algorithm, facts: Facts) -> dict[str, FieldInfo]:
    unused = {*algorithm.unused(facts)}
    if "teacher" not in algorithm.takes or facts.logged:
        unused |= {"teaching"}
    if "log" not in algorithm.takes or facts.logged is False:
        unused |= {"log"}
    if facts.logged:
        unused |= {"copies"}
    fields = fields_of(algorithm.settings)
    return {key: f for key, f in fields.items() if not {key, key.partition(".")[0]} & unused}


def accepts(algorithm: Algorithm, facts: Facts, given: Layer, file: Layer) -> bool:
    """Whether it uses every setting, and has the preset."""
    fields = used_fields(algorithm, facts)
    keys = [*given, *(key for key in file if not _is_default(key, file[key], {}))]
    preset = (file | given).get("preset")
    return all(_known(key, fields) for key in keys) and preset in (None, *algorithm.presets)


def users_of(key: str, facts: Facts) -> list[str]:
    """The built-in algorithms that would use a setting."""
    return [name for name, each in built_in().items() if _known(key, used_fields(each, facts))]


def fits(algorithm: Algorithm, facts: Facts) -> bool:
    actions = {None: [], True: ["continuous"], False: ["discrete"]}[facts.continuous]
    return {*actions, *["log"] * bool(facts.logged)} <= {*algorithm.takes}


def _known(key: str, fields: Mapping[str, FieldInfo]) -> bool:
    return key in fields or key.startswith("env_args.")


def _every_field() -> dict[str, FieldInfo]:
    classes = [algorithm.settings for algorithm in built_in().values()]
    return {key: field for each in reversed(classes) for key, field in fields_of(each).items()}


def _is_default(key: str, value: Any, defaults: Layer) -> bool:
    field = _every_field().get(key)
    usual = [defaults.get(key), field.default] if field else []
    return (tuple(value) if isinstance(value, list) else value) in usual


def _require_fit(algorithm: Algorithm, facts: Facts) -> None:
    if fits(algorithm, facts):
        return
    others = ", ".join(name for name, each in built_in().items() if fits(each, facts))
    if facts.logged and "log" not in algorithm.takes:
        raise AnyprefError(f"{algorithm.name} cannot learn a front from a log. Use {others}.")
    if facts.continuous:
        raise AnyprefError(
            f"{algorithm.name} needs discrete actions, and these are continuous. Use {others}, "
            "or wrap the environment in gymnasium.wrappers.DiscretizeAction(env, bins=5)."
        )
    raise AnyprefError(
        f"{algorithm.name} needs continuous actions, and these are discrete. Use {others}."
    )


def _require_used(algorithm: Algorithm, facts: Facts, given: Layer) -> None:
    fields, every = used_fields(algorithm, facts), _every_field() | fields_of(algorithm.settings)
    if not (strays := [key for key in given if not _known(key, fields)]):
        return
    if misspelt := [key for key in strays if key not in every]:
        raise unknown_setting(misspelt[0], fields, every)
    key, where = strays[0], ""
    if key in used_fields(algorithm, _NOTHING_KNOWN):
        actions = "continuous" if facts.continuous else "discrete"
        where = " on a log" if facts.logged else f" on an environment with {actions} actions"
    users = [name for name in users_of(key, facts) if fits(built_in()[name], facts)]
    raise AnyprefError(
        f"{algorithm.name} does not use {', '.join(strays)}{where}. Leave "
        f"{'them' if len(strays) > 1 else 'it'} out"
        + (
            f", or pick an algorithm that uses {key}: {', '.join(map(repr, users))}."
            if users
            else "."
        )
    )


def _presets(algorithm: Algorithm, preset: Any, facts: Facts) -> list[Layer]:
    if preset is None:
        return []
    if preset not in (names := [key for key in algorithm.presets if "/" not in key]):
        if others := [name for name, each in built_in().items() if str(preset) in each.presets]:
            raise AnyprefError(
                f"{algorithm.name} has no preset {preset!r}. These do: {', '.join(others)}."
            )
        raise unknown("preset", preset, names, "" if names else f"{algorithm.name} has none.")
    images = facts.spec is not None and facts.spec.observations.image_fields
    keys = [preset, f"{preset}/{facts.name}", *[f"{preset}/image"] * bool(images)]
    return [algorithm.presets[key] for key in keys if key in algorithm.presets]
