"""Options that several commands share, and how their text is read."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from anypref.errors import AnyprefError

Json = Annotated[bool, Parameter(help="Print the results as JSON.")]
Quiet = Annotated[bool, Parameter(help="Show no progress.")]
Run = Annotated[Path, Parameter(help="A run folder.")]
Env = Annotated[
    str | None, Parameter(help="The environment, if it isn't the one that the run recorded.")
]
EnvArgs = Annotated[
    list[str] | None, Parameter(help="KEY=VALUE for the environment. Repeat it for more.")
]
Derive = Annotated[
    list[str] | None,
    Parameter(help="NAME=EXPRESSION of one episode's totals, as in 'late=delay>60'. Repeatable."),
]
Algorithm = Annotated[
    str | None,
    Parameter(help="auto (the default), a name that `anypref algorithms` lists, or file.py:Name."),
]
Preset = Annotated[
    str | None,
    Parameter(
        help="paper: as published. author: as in its author's code. careful: explore little."
    ),
]
Teacher = Annotated[
    str | None, Parameter(help="Who teaches: a run folder, file.py:function, or person.")
]
Config = Annotated[Path | None, Parameter(help="A TOML file of settings.")]
Set = Annotated[
    list[str] | None, Parameter(help="KEY=VALUE for any setting that `anypref config` lists.")
]
Selection = Annotated[
    Literal["direct", "measured"] | None,
    Parameter(help="How weights become a policy. By default, the rule that validated better."),
]
Weights = Annotated[
    list[str] | None,
    Parameter(help="In your own units: 0.7,0.3 or treasure=0.7,time=0.3.", consume_multiple=True),
]
Importance = Annotated[
    list[str] | None,
    Parameter(help="As --weights, on objectives scaled to their ranges.", consume_multiple=True),
]

# So that -1,2 is refused as a negative weight, and not as an unknown option. Such an option would
# swallow the ones after it, so it takes one word, and further weights arrive in `more`.
_SIGNED = Parameter(allow_leading_hyphen=True, consume_multiple=False)
SignedWeights = Annotated[Weights, _SIGNED]
SignedImportance = Annotated[Importance, _SIGNED]
More = Annotated[str, Parameter(show=False)]


def refuse_selection_with_choice(selection: str | None, choice: Path | None) -> None:
    if choice and selection:
        raise AnyprefError("A choice names its policy, so --selection has nothing to select.")


def weights_from(words: list[str]) -> Any:
    """Numbers in order, or NAME=NUMBER pairs, separated by commas or spaces."""
    items = [item.strip() for item in ",".join(words).strip("[]() ").split(",") if item.strip()]
    if not any("=" in item for item in items):
        return [_number(word) for item in items for word in item.split()]
    pairs = [item.rpartition("=") for item in items]
    weights = {name.strip(): _number(value) for name, _, value in pairs}
    if "" in weights or len(weights) < len(pairs):
        raise AnyprefError(f"Name each weight once, or name none: got {','.join(words)!r}.")
    return weights


def _number(word: str) -> float | str:
    """Text stays text, so that the check that knows the objectives can refuse it by name."""
    try:
        return float(word)
    except ValueError:
        return word
