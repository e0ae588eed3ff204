"""A section of settings, and the kinds of value that settings take."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from anypref.spaces import Record


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1, le=2**31 - 1)]
Whole = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0)]
Share = Annotated[float, BeforeValidator(_not_boolean), Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
Norm = Literal["squared", "absolute"]


class Section(Record):
    model_config = ConfigDict(use_attribute_docstrings=True)
