"""The record of how a run was started."""

import contextlib
import importlib.metadata
import json
import platform
import re
from collections.abc import Mapping
from typing import Any

from pydantic import SerializeAsAny

from anypref.config.schema import Settings
from anypref.spaces import Record
from anypref.store.digests import source_digest, teacher_digest
from anypref.store.files import to_json
from anypref.store.named import is_code, remember
from anypref.store.secrets import masked

LIBRARIES = ("anypref", "jax", "jaxlib", "optax", "numpy", "gymnasium", "mo-gymnasium")
# Their arguments hold the table that the dialogue is about, whatever its columns are called.
_NO_SECRETS = ("restaurant-dialogue", "anypref/RestaurantDialogue-v0")
_DESCRIBED = "<Python object: "  # how the stand-in for an argument that JSON cannot hold begins


class Origin(Record):
    """What settings.json holds."""

    name: str  # of the source, for people
    source: str | None  # None if it was a Python object, which only the caller can give again
    settings: SerializeAsAny[Settings]
    versions: dict[str, str]
    digest: str | None = None  # of the source's files, if it has any
    digests: dict[str, str] = {}  # noqa: RUF012  (the same for "teacher" and "algorithm")
    auto: dict[str, Any] | None = None  # why `auto` picked the algorithm, and how to repeat that
    spare: dict[str, Any] | None = None  # the network to hand over to, if a table proves unfit
    pilot_steps: int = 0

    @classmethod
    def new(cls, name: str, source: str | None, settings: Settings) -> "Origin":
        """The record of a run that this user starts. What it names may run again later."""
        task = record_task(source, settings.env_args)
        if is_code(settings.algorithm):
            remember(settings.algorithm)
        versions = {library: importlib.metadata.version(library) for library in LIBRARIES}
        versions["python"] = platform.python_version()
        origin = cls(
            name=name,
            source=task["source"],
            settings=settings.model_copy(update={"env_args": task["env_args"]}),
            versions=versions,
            digest=source_digest(task["source"]),
        )
        digests = code_digests(settings)
        return origin.model_copy(update={"digests": digests}) if digests else origin


def code_digests(settings: Settings) -> dict[str, str]:
    """Of the teacher's files and the algorithm's, as they are now, if they have any."""
    found = {
        "teacher": teacher_digest(settings.teaching.teacher if settings.teaching.on else None),
        "algorithm": source_digest(settings.algorithm),
    }
    return {role: digest for role, digest in found.items() if digest}


def record_task(source: str | None, env_args: Mapping[str, Any]) -> dict[str, Any]:
    """What a run stores of a task that this user has named. It may be opened again unasked."""
    saved = stored_args(source, env_args)
    if any(getattr(value, "ndim", 0) for value in env_args.values()):
        source = None  # an array would come back as a list
    remember(source)
    remember(source, saved)
    return {"source": source, "env_args": saved}


def stored_args(source: str | None, env_args: Mapping[str, Any]) -> dict[str, Any]:
    """An environment's arguments as a run folder holds them: JSON, without secrets."""
    if source in _NO_SECRETS:
        return {key: _as_json(value) for key, value in env_args.items()}
    # Twice, because an object's description can hold a secret too.
    return masked({key: _as_json(value) for key, value in masked(env_args).items()})


def is_described(value: Any) -> bool:
    """Whether a stored argument only describes the real one, which must be given again."""
    return isinstance(value, str) and value.startswith(_DESCRIBED)


def _as_json(value: Any) -> Any:
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        if _has_only_text_keys(value):  # JSON would turn the others into text
            return json.loads(to_json(value))
    return f"{_DESCRIBED}{re.sub(' at 0x[0-9a-f]+', '', repr(value))}>"


def _has_only_text_keys(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(isinstance(key, str) and _has_only_text_keys(x) for key, x in value.items())
    return not isinstance(value, list | tuple) or all(map(_has_only_text_keys, value))
