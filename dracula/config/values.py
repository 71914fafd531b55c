"""A loaded config: the user's values, checked against the schema."""

from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from dracula.config.schema import FILE_KEYS, GROUPS, KEYS, Settings
from dracula.core.errors import InputError
from dracula.core.parameters import Parameters

Group = TypeVar("Group", bound=Parameters)


def nearest_key(name: str, cutoff: float = 0.0, others: tuple[str, ...] = ()) -> str | None:
    """The real key, or one of `others`, that is most like `name`."""
    by_lower_case = {key.lower(): key for key in (*KEYS, *others)}
    matches = get_close_matches(name.lower(), by_lower_case, 1, cutoff)
    return by_lower_case[matches[0]] if matches else None


def unknown_key(place: str, name: str) -> InputError:
    """The error for a name that is no key."""
    return InputError(f"{place}: {name} is not a key; did you mean {nearest_key(name)}?")


@dataclass
class Config:
    """Only the methods in use have their values checked: a config may keep keys for others."""

    path: Path
    values: dict[str, Any]
    places: dict[str, str] = field(default_factory=dict)
    """Where each key was set, for messages."""

    def __post_init__(self) -> None:
        self.settings = self._validated("", Settings)
        chosen = self.settings
        for prefix in ("PREPROCESS", "SOM", "RECONSTRUCTION", "CLASSIFY", *chosen.QUALITY_METHODS):
            if self.sets(prefix):
                self.group(prefix)
        self.group(chosen.REDUCTION_METHOD)
        self.group(chosen.CLUSTERING_METHOD)

    @property
    def folder(self) -> Path:
        """Where paths start and outputs go."""
        return self.path.parent

    def group(self, prefix: str) -> Any:
        """The parameters behind a prefix."""
        return self._validated(prefix, GROUPS[prefix])

    def keyed(self, prefix: str) -> dict[str, Any]:
        """Those of them that a result depends on, by their full keys."""
        return {f"{prefix}_{name}": value for name, value in self.group(prefix).effective().items()}

    def picked(self, *keys: str) -> dict[str, Any]:
        """Some general settings, by key."""
        return {key: getattr(self.settings, key) for key in keys}

    def unusual(self, *keys: str) -> dict[str, Any]:
        """Those of some general settings that are not at their defaults."""
        return {key: value for key, value in self.picked(*keys).items() if value != Settings.model_fields[key].default}

    def sets(self, prefix: str) -> bool:
        """Whether the user gave any key with this prefix."""
        return any(KEYS[key][0] == prefix for key in self.values)

    def seed(self, default: int = 0) -> int:
        """SEED, or a method's customary seed where the config gives none."""
        return self.settings.SEED if "SEED" in self.values else default

    def resolve(self, name: str) -> Path:
        """A path from the config."""
        return self.folder / Path(name).expanduser()

    def file(self, key: str) -> Path | None:
        """The file that a key names, which must exist; None if the key is unset."""
        if not self.values.get(key):
            return None
        path = self.resolve(self.values[key])
        if not path.is_file():
            problem = "is a folder, not a file" if path.is_dir() else "does not exist"
            raise InputError(f"{self.place(key)}: {key} is {path}, which {problem}; correct the path")
        return path

    def input_files(self) -> frozenset[Path]:
        """Every file that the config names."""
        names = (self.values.get(key) for key in FILE_KEYS)
        return frozenset(self.resolve(name).resolve() for name in names if isinstance(name, str) and name)

    def place(self, key: str) -> str:
        """Where a key was set."""
        return self.places.get(key, str(self.path))

    def changed(self, values: dict[str, Any], place: str = "") -> "Config":
        """The config with other values for some keys."""
        return replace(
            self,
            values=self.values | values,
            places=self.places | dict.fromkeys(values, place or str(self.path)),
        )

    def _validated(self, prefix: str, group: type[Group]) -> Group:
        try:
            return group(**{KEYS[key][1]: value for key, value in self.values.items() if KEYS[key][0] == prefix})
        except ValidationError as failure:
            error = failure.errors()[0]
            message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            if not error["loc"]:
                raise InputError(f"{self.path}: {message}") from None
            key = f"{prefix}_{error['loc'][0]}".lstrip("_")
            raise InputError(f"{self.place(key)}: {key} = {self.values.get(key)!r}: {message}") from None
