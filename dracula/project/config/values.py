"""A loaded config: the user's values, checked against the schema."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dracula.cluster.arguments import clusterer_of
from dracula.cluster.indices import IndexParameters
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.cluster.som.map import SomParameters
from dracula.core.errors import InputError, located
from dracula.core.own_estimators import OwnEstimator, is_estimator
from dracula.core.parameters import Group, Parameters, checked
from dracula.core.workers import Workers
from dracula.data.spectrum import ReadOptions
from dracula.embed.base import FitOptions, ReducerParameters
from dracula.embed.registry import REDUCERS, reducer_settings_of
from dracula.io.listing import HIDDEN_RECORDS, PROJECT_RECORDS
from dracula.predict.parameters import ClassifyParameters
from dracula.prepare.recipe import PreprocessParameters
from dracula.project.config.schema import FILE_KEYS, GROUPS, KEYS, ReconstructionParameters, Settings, parts_of

READ_KEYS = ("SPECTRA_FORMAT", "SPECTRA_WAVELENGTH_UNIT", "SPECTRA_FLUX_UNIT", "SPECTRA_ERRORS", "SPECTRA_COLUMNS")
_COUNTS = ("n_clusters", "n_components")
_FIT_KEYS = ("COUNT_BY", "SET_ASIDE_EXTREMES", "REDUCTION_divide_continuum", "REDUCTION_scale")


def nearest_key(name: str, cutoff: float = 0.0, others: tuple[str, ...] = ()) -> str | None:
    """The real key, or one of `others`, that is most like `name`."""
    by_lower_case = {key.lower(): key for key in (*KEYS, *others)}
    matches = get_close_matches(name.lower(), by_lower_case, 1, cutoff)
    return by_lower_case[matches[0]] if matches else None


def unknown_key(place: str, name: str) -> InputError:
    """The error for a name that is no key."""
    return InputError(f"{place}: {name} is not a key; did you mean {nearest_key(name)}?")


def _prefix_of(settings: Parameters) -> str:
    if isinstance(settings, OwnEstimator):
        return settings.estimator_name
    return next(prefix for prefix, kind in GROUPS.items() if kind is type(settings))


@dataclass
class Config:
    """Only the methods in use have their values checked: a config may keep keys for others."""

    path: Path
    values: dict[str, Any]
    places: dict[str, str] = field(default_factory=dict)
    """Where each key was set, for messages."""
    records: str = PROJECT_RECORDS
    """The folder that holds the outputs' provenance."""
    has_file: bool = True
    """False where a command that needs no config was given only `--set`."""
    usual_reducer: str = "Autoencoder"
    """What an unset REDUCTION_METHOD stands for. A run takes it from the preset that made the folder's matrix."""

    def __post_init__(self) -> None:
        chosen = self.group("", Settings)
        is_tuned = any(key.startswith("Autoencoder_") for key in (*self.values, chosen.VAR_PAR or "", *chosen.VAR_GRID))
        if "REDUCTION_METHOD" not in self.values and not is_tuned:
            chosen = chosen.model_copy(update={"REDUCTION_METHOD": self.usual_reducer})
        self.settings = chosen
        self.preprocess = self.group("PREPROCESS", PreprocessParameters)
        self.reducer = self.reducer_settings(chosen.REDUCTION_METHOD)
        if is_estimator(own := self.values.get("CLUSTERING_METHOD")):
            with located(self.place("CLUSTERING_METHOD")):
                self.clusterer = clusterer_of(own, self._with_prefix(chosen.CLUSTERING_METHOD))
        else:
            self.clusterer = self.group(chosen.CLUSTERING_METHOD, CLUSTERERS[chosen.CLUSTERING_METHOD])
        self.metrics = {name: self.group(name, IndexParameters).metric for name in chosen.QUALITY_METHODS}
        self.som = self.group("SOM", SomParameters)
        self.reconstruction = self.group("RECONSTRUCTION", ReconstructionParameters)
        self.classify = self.group("CLASSIFY", ClassifyParameters)

    @classmethod
    def without_a_file(cls, values: dict[str, Any]) -> "Config":
        """For a command in the current folder, which keeps its records out of sight unless it is a project's."""
        records = PROJECT_RECORDS if Path(PROJECT_RECORDS, ".lock").exists() else HIDDEN_RECORDS
        return cls(Path.cwd() / "config.py", values, dict.fromkeys(values, "--set"), records, has_file=False)

    @property
    def folder(self) -> Path:
        """Where paths start and outputs go."""
        return self.path.parent

    @property
    def reads_spectra(self) -> bool:
        return bool(self.settings.CATALOG or self.settings.SPECTRA)

    @property
    def has_matrix(self) -> bool:
        """Whether there is more than the user's own features."""
        return self.reads_spectra or bool(self.settings.ORG_DATA)

    @property
    def has_own_clusters(self) -> bool:
        return bool(self.settings.LABELS_DATA_EXTERNAL or self.settings.CLUSTERS_DATA_EXTERNAL)

    @property
    def source_of_features(self) -> ReducerParameters:
        """The reducer's settings; or plain ones, if the features are the user's own."""
        return ReducerParameters() if self.settings.REDUCED_DATA_EXTERNAL else self.reducer

    @property
    def fit_options(self) -> FitOptions:
        chosen = self.settings
        return FitOptions(
            seed=chosen.SEED if "SEED" in self.values else None,
            count_by=chosen.COUNT_BY,
            set_aside_extremes=chosen.SET_ASIDE_EXTREMES,
            divide_continuum=chosen.REDUCTION_divide_continuum,
            scale=chosen.REDUCTION_scale,
            h2o_url=chosen.H2O_URL,
        )

    @property
    def fit_settings(self) -> dict[str, Any]:
        """Those of them that are changed. The others are not recorded, so that older models stay in use."""
        return {
            key: value for key, value in self.picked(*_FIT_KEYS).items() if value != Settings.model_fields[key].default
        }

    @property
    def workers(self) -> Workers:
        return Workers(self.settings.N_JOBS, self.settings.DASK_SCHEDULER, self.settings.DASK_TIMEOUT)

    @property
    def read_options(self) -> ReadOptions:
        if self.settings.SPECTRA_FORMAT:
            from dracula.io.formats.specutils_files import format_names

            if self.settings.SPECTRA_FORMAT not in (known := format_names()):
                raise InputError(f"{self.place('SPECTRA_FORMAT')}: SPECTRA_FORMAT must be one of: {', '.join(known)}")
        *given, columns = self.picked(*READ_KEYS).values()
        return replace(ReadOptions(*given), columns=columns or {})

    def group(self, prefix: str, kind: type[Group]) -> Group:
        """The keys with a prefix, as settings of that kind."""

        def title(name: str) -> str:
            key = f"{prefix}_{name}".lstrip("_")
            return f"{self.place(key)}: {key}" if name else str(self.path)

        return checked(kind, self._with_prefix(prefix), title)

    def _with_prefix(self, prefix: str) -> dict[str, Any]:
        return {parts_of(key)[1]: value for key, value in self.values.items() if parts_of(key)[0] == prefix}

    def reducer_settings(self, method: str) -> ReducerParameters:
        """`method` is one of our names, or that of the config's own estimator."""
        if method == self.settings.REDUCTION_METHOD and is_estimator(own := self.values.get("REDUCTION_METHOD")):
            with located(self.place("REDUCTION_METHOD")):
                return reducer_settings_of(own, self._with_prefix(method))
        return self.group(method, REDUCERS[method].parameters)

    def keyed(self, settings: Parameters) -> dict[str, Any]:
        """Those of a group's values that a result depends on, by their full keys."""
        return {f"{_prefix_of(settings)}_{name}": value for name, value in settings.effective().items()}

    def picked(self, *keys: str) -> dict[str, Any]:
        """Some general settings, by key."""
        return {key: getattr(self.settings, key) for key in keys}

    @staticmethod
    def fit_to_share(values: dict[str, Any]) -> dict[str, str]:
        """Keys as text. A mailed report should not give away where files lie, or the addresses of servers."""
        paths = {*FILE_KEYS, "SPECTRA", "SPECTRA_DIR"}
        shared = {key: value for key, value in values.items() if key not in {"DASK_SCHEDULER", "H2O_URL"}}
        return {key: Path(value).name if key in paths and value else repr(value) for key, value in shared.items()}

    def sets(self, prefix: str) -> bool:
        """Whether the user gave any key with this prefix."""
        return any(parts_of(key)[0] == prefix for key in self.values)

    def idle_keys(self, methods: Collection[str], in_use: str) -> list[str]:
        """The keys that are set for some of the `methods`, other than the one `in_use`."""
        return [key for key in self.values if parts_of(key)[0] in methods and parts_of(key)[0] != in_use]

    def number_in_use(self, settings: Parameters, methods: Collection[str]) -> str:
        """A sentence on the key that sets a method's number of features or clusters, and on any like it that do not."""
        method = _prefix_of(settings)
        idle = [
            f"{key} = {self.values[key]!r}" for key in self.idle_keys(methods, method) if parts_of(key)[1] in _COUNTS
        ]
        others = f" {' and '.join(idle)} {'is' if len(idle) == 1 else 'are'} for other methods, and not used." * bool(
            idle
        )
        step = "REDUCTION" if isinstance(settings, ReducerParameters) else "CLUSTERING"
        for key, value in self.keyed(settings).items():
            if parts_of(key)[1] in _COUNTS and value is not None:
                origin = (
                    "as set" if key in self.values or is_estimator(self.values.get(f"{step}_METHOD")) else "the default"
                )
                return f"The number is {key} = {value}, {origin}.{others}"
        return f"The number follows from the {method}_ keys.{others}"

    def fill(self, name: str) -> str:
        """An output's name from `paths`, for this config."""
        chosen = self.settings
        parts = {"{R}": chosen.REDUCTION_METHOD, "{C}": chosen.CLUSTERING_METHOD, ".{PLOT}": chosen.PLOT_EXT}
        for mark, text in (parts | {".{SPECTRA}": chosen.PLOT_SPEC_EXT, ".{SWEEP}": chosen.PLOT_QUA_EXT}).items():
            name = name.replace(mark, text)
        return name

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

    def input_files(self) -> set[Path]:
        """The config, and the files that it names. Naming prep_data's own flux or wavelengths only asks for them."""
        follows = {"SPECTRAL_DATA_EXTERNAL", "WAVELENGTH_DATA"} if self.reads_spectra else set()
        named = {key: self.resolve(name) for key in FILE_KEYS if isinstance(name := self.values.get(key), str) and name}
        kept = (path for key, path in named.items() if key not in follows or path.parent != self.folder / "prep_data")
        return {self.path, *kept}

    def place(self, key: str) -> str:
        """Where a key was set."""
        return self.places.get(key, str(self.path))

    def changed(self, values: dict[str, Any], place: str = "") -> "Config":
        """The config with other values for some keys."""
        places = self.places | dict.fromkeys(values, place or str(self.path))
        return replace(self, values=self.values | values, places=places)
