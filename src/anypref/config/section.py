"""A section of settings, and the kinds of value that settings take."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from anypref.spaces import Record


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int) else value


@dataclass(frozen=True, init=False)
class AlsoCalled:
    """Other libraries' names for a setting, which lead to it when someone tries them."""

    names: tuple[str, ...]

    def __init__(self, *names: str) -> None:
        object.__setattr__(self, "names", names)


Budget = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1, le=10**15)]
Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1, le=2**31 - 1)]
Whole = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0)]
Share = Annotated[float, BeforeValidator(_not_boolean), Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
Widths = Annotated[tuple[Count, ...], BeforeValidator(_listed)]


class Section(Record):
    model_config = ConfigDict(use_attribute_docstrings=True)
