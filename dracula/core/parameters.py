"""The base of every group of settings."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a whole number")
    return value


Count = Annotated[int, BeforeValidator(_not_a_truth_value), Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
# Configs for the original DRACULA leave a file unset with an empty string.
FileName = Annotated[str | None, BeforeValidator(lambda value: value or None)]
_METRIC_SYNONYMS = {"l2": "euclidean", "minkowski": "euclidean", "l1": "cityblock", "manhattan": "cityblock"}
Metric = Annotated[
    Literal[
        "euclidean",
        "sqeuclidean",
        "cityblock",
        "chebyshev",
        "cosine",
        "correlation",
        "canberra",
        "braycurtis",
    ],
    BeforeValidator(lambda value: _METRIC_SYNONYMS.get(str(value), value)),
]


class Parameters(BaseModel):
    """Typed, documented settings. A field's docstring is its text in DRAC_INIT and in the docs."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    def unused(self) -> set[str]:
        """The fields that make no difference, given the others."""
        return {name for name, field in type(self).model_fields.items() if field.description == "No effect."}

    def effective(self) -> dict[str, Any]:
        """The values that a result depends on."""
        return self.model_dump(exclude=self.unused())
