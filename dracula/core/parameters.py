"""The base of every group of settings."""

from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dracula.core.errors import InputError

Group = TypeVar("Group", bound="Parameters")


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

    ignored: ClassVar[frozenset[str]] = frozenset()
    """The fields that are accepted only because configs for the original DRACULA set them."""

    def unused(self) -> set[str]:
        """The fields that make no difference, given the others."""
        return set(self.ignored)

    def effective(self) -> dict[str, Any]:
        """The values that a result depends on."""
        return self.model_dump(exclude=self.unused())


def one_of(known: Collection[str], kind: str = "method") -> AfterValidator:
    """A check that gives a name in its `known` spelling."""
    return AfterValidator(lambda name: spelling_of(name, known, kind))


def spelling_of(name: str, known: Collection[str], kind: str = "method") -> str:
    """The one of the `known` names that `name` is, in any letter case."""
    if (spelling := {key.lower(): key for key in known}.get(name.strip().lower())) is None:
        raise InputError(f"unknown {kind} {name!r}; the known ones are {', '.join(known)}")
    return spelling


def checked(kind: type[Group], values: Mapping[str, Any], title: Callable[[str], str] = str) -> Group:
    """Settings of that kind, or an InputError. `title` gives a field as its user wrote it; "" stands for all."""
    try:
        return kind(**values)
    except ValidationError as failure:
        error = failure.errors()[0]
        name = str(error["loc"][0]) if error["loc"] else ""
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if error["type"] == "extra_forbidden":
            problem = f"there is no such setting; the settings are {', '.join(kind.model_fields)}"
        place = f"{title(name)} = {values.get(name)!r}" if name else title("")
        raise InputError(f"{place}: {problem}" if place else problem) from None
