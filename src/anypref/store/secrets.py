"""Find the secrets among an environment's arguments, so that none is stored or shown."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

SECRET = "<secret>"  # what stands in a secret's place

# Names are matched as lower-case words joined by "_".
_PASSWORD = r"pass(word|wd|phrase|code)s?|api_?keys?"
_KEY_KINDS = "access|account|app|auth|client|encryption|licen[cs]e|private|secret|signing|ssh"
_SECRET_NAME = re.compile(
    rf"({_PASSWORD}|secrets?|token|(api|access|auth)_?tokens|(?<![a-z])({_KEY_KINDS})_?keys?)(_|$)"
    r"|(^|_)(pass|pwd?|auth|authorization|bearer|cookies?|creds|jwt)$"
    r"|(^|_)credentials?(_|$)"
)
# These say something about a secret, or are a language model's tokens.
_HARMLESS_NAME = re.compile(
    r"_(file|path|dir|env|var|name|url|type|mode|column|length|limit|budget|count|cost)$"
    r"|(^|_)(bos|eos|pad|unk|sep|cls|mask|start|stop|end)_token"
)
_NAME = re.compile(r"\w+")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d+/=-]{16,}")
_IN_TEXT = re.compile(
    r"(?<=://)[^\s/@:]*(?::(?!\d+[/?])\S*)?(?=@)"  # the user and password of a URL
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|\b(?:sk-|gh[opsu]_|github_pat_|glpat-|hf_|xox[abp]-|AKIA|AIza|eyJ)(?=[\w.-]*\d)[\w.-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*"
)
# NAME=VALUE in a URL's query, a connection string, a command line or JSON. A match takes only
# the name, so that a value can hold further assignments.
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]+)["']?\s*(?:=|:\s|:(?=["']))\s*"""
    r"""(?=(?P<value>"[^"]*"|'[^']*'|[^\s&;,)]+))"""
)


def masked(value: Any, name: str = "") -> Any:
    """`value` with SECRET in place of each secret, at any depth."""
    if _is_secret(name, value):
        return SECRET
    if isinstance(value, Mapping):
        return {key: masked(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [masked(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return _replace(value, _in_text(value)) if isinstance(value, str) else value


def scrubbed(text: str, env_args: Mapping[str, Any]) -> str:
    """A message without the secrets of `env_args`, which an environment's error may repeat."""
    secrets = set(_secrets(env_args))
    return _replace(text, secrets | {repr(secret)[1:-1] for secret in secrets})


def _is_secret(name: str, value: Any) -> bool:
    if not name or not isinstance(value, str | bytes | int | float | Mapping | list | tuple):
        return False
    words = "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    if isinstance(value, bool) or not value or _HARMLESS_NAME.search(words):
        return False
    if isinstance(value, int | float):  # the command line reads password=1234 as a number
        long = isinstance(value, int) and value >= 100_000 and words.endswith(("token", "secret"))
        return long or re.search(rf"({_PASSWORD}|(access|secret)_key)$", words) is not None
    if _SECRET_NAME.search(words):
        return isinstance(value, str | bytes) or holds_text(value)
    signed = words.rpartition("_")[2] in ("key", "sig", "signature")
    return signed and isinstance(value, str) and _RANDOM.fullmatch(value) is not None


def _in_text(text: str) -> Iterator[str]:
    yield from filter(None, _IN_TEXT.findall(text))
    for match in _ASSIGNMENT.finditer(text):
        value = match["value"].strip("\"'")
        if _is_secret(match["name"], value):
            yield value


def _secrets(value: Any, name: str = "") -> Iterator[str]:
    if _is_secret(name, value):
        yield from (str(leaf) for leaf in _leaves(value) if leaf)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secrets(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(item)
    elif isinstance(value, str):
        for secret in _in_text(value):
            yield from filter(None, (secret, secret.partition(":")[2]))  # and a URL's password


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield value


def holds_text(value: Any) -> bool:
    """Whether it holds more than numbers, switches and the plain names of a table's keys."""
    if isinstance(value, Mapping):
        return any(not _NAME.fullmatch(str(key)) or holds_text(v) for key, v in value.items())
    return (
        any(map(holds_text, value)) if isinstance(value, list | tuple) else isinstance(value, str)
    )


def lacks_secret(value: Any) -> bool:
    """Whether a secret was taken out of `value`."""
    return any(isinstance(leaf, str) and SECRET in leaf for leaf in _leaves(value))


def _replace(text: str, secrets: Iterable[str]) -> str:
    """A short secret is replaced only as a whole word, so that it spoils no other."""
    patterns = [
        re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        for secret in sorted({SECRET, *secrets}, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), SECRET, text)
