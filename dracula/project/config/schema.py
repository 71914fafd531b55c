"""Every config key, with its type, default and meaning."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from dracula.cluster.indices import INDICES, IndexParameters
from dracula.cluster.methods.registry import CLUSTERERS
from dracula.cluster.som.map import SomParameters
from dracula.core.own_estimators import is_estimator, method_name
from dracula.core.parameters import Count, FileName, Parameters, Seed, one_of, spelling_of
from dracula.data.census import CountBy
from dracula.data.columns import ALIASES
from dracula.data.spectrum import ROLES, ColumnChoice, ErrorKind
from dracula.embed.registry import REDUCERS
from dracula.io.table_writing import TableFormat
from dracula.predict.parameters import ClassifyParameters
from dracula.prepare.recipe import PreprocessParameters
from dracula.presets.own_lines import OwnLines


def _roles(known: Collection[str]) -> AfterValidator:
    def check(choices: dict[str, ColumnChoice] | None) -> dict[str, ColumnChoice] | None:
        if unknown := [role for role in choices or () if role not in known]:
            raise ValueError(f"{unknown[0]!r} is no role; the roles are {', '.join(known)}")
        return choices or None

    return AfterValidator(check)


def _name_or_estimator(known: Collection[str]) -> BeforeValidator:
    """A check that gives one of the `known` names, or the class of an estimator."""
    return BeforeValidator(lambda one: method_name(one) if is_estimator(one) else spelling_of(method_name(one), known))


_AS_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)
_UPPER = BeforeValidator(lambda value: value.upper() or None if isinstance(value, str) else value)
_LOWER = BeforeValidator(lambda value: str(value).strip().lower().lstrip("."))
ReducerName = Annotated[str, one_of(REDUCERS)]
Extension = Annotated[
    Literal[".png", ".pdf", ".svg", ".eps", ".ps", ".jpg", ".jpeg", ".tif", ".tiff"],
    BeforeValidator(lambda value: "." + str(value).lower().lstrip(".")),
]


class Settings(Parameters):
    """Paths are relative to the config's folder."""

    CATALOG: FileName = None
    """A table with a `file` column, and optionally name, redshift, rest_frame, phase, label, snr and ebv."""
    CATALOG_COLUMNS: Annotated[dict[str, ColumnChoice] | None, _roles(ALIASES)] = None
    """Which column of a catalogue or ROWS_DATA is which, where its name does not tell: {"redshift": "zbest"}."""
    SPECTRA: FileName = None
    """A folder or a glob of spectrum files, where there is no catalogue."""
    SPECTRA_DIR: FileName = None
    """The folder that the catalogue's files are relative to. Unset: the catalogue's own."""
    SPECTRA_COLUMNS: Annotated[dict[str, ColumnChoice] | None, _roles(ROLES)] = None
    """Which column of a spectrum is which, by name or by number from 1: {"flux": "Extracted_DRACS"}."""
    SPECTRA_FORMAT: FileName = None
    """A specutils format name, for files that are not recognised."""
    SPECTRA_WAVELENGTH_UNIT: FileName = None
    """Angstrom, nm, um, m or log10, in place of the unit that files state. Unset: that unit, or else from the range."""
    SPECTRA_FLUX_UNIT: FileName = None
    """Such as "mJy", "ABmag" or "STmag", in place of the unit that files state."""
    SPECTRA_ERRORS: ErrorKind | None = None
    """What an unnamed third column is; "none" ignores all error columns. Unset: judged from the scatter."""
    ORG_DATA: FileName = None
    """A ready matrix (text, .npy or FITS), one row per spectrum, in place of CATALOG or SPECTRA."""
    ROWS_DATA: FileName = None
    """A table like CATALOG, with one line per row of ORG_DATA."""
    WAVELENGTH_DATA: FileName = None
    """The wavelengths of ORG_DATA's columns, in Å. One more than the columns marks a derivative of log flux."""
    ERRORS_DATA: FileName = None
    """The σ of each value of ORG_DATA; NaN marks a missing pixel."""
    KNOWN_LABELS_DATA: FileName = None
    """A file with one known class per row, in place of the `label` column."""
    OBJECTS_DATA: FileName = None
    """A table with one line per object. Its columns are joined to the spectra's by `name`."""
    ANNOTATIONS: FileName = None
    """The table of labels and notes that the report saved. Its labels replace the catalogue's, but not in the mask."""
    LINES: OwnLines = Field(default={})
    """Your own lines to measure, at rest in vacuum: {"ca_ir": {"absorption": 8579}, "he_ii": {"emission": 4687}}."""
    MATRIX_FORMAT: Literal["auto", "text", "npy"] = "auto"
    """How matrices are written. "auto" is text up to 20 million values, then memory-mapped .npy."""
    TABLES_FORMATS: Annotated[list[Annotated[TableFormat, _LOWER]], _AS_LIST] = Field(default=[])
    """Other formats that DRAC_TABLES writes its tables in, beside CSV and ECSV."""

    MASK_DATA: FileName = None
    """A file of 0 or 1 per row: the rows to cluster."""
    MASK_WHERE: dict[str, Any] = Field(default={})
    """The rows to cluster, by column: {"phase": (-3, 3), "source": ["cfa"]}. Ends are included; None is open."""
    MASK_ONE_PER_OBJECT: bool = False
    """Keep each object's spectrum nearest the middle of the phase range."""

    COUNT_BY: CountBy = "object"
    """What counts once in the clusters, their quality, the mean spectra and the map."""
    SET_ASIDE_EXTREMES: bool = True
    """Keep a row out of the fits, and label it -1, if it would take a component or a cluster for itself."""

    REDUCTION_METHOD: Annotated[str, _name_or_estimator(REDUCERS)] = "Autoencoder"
    """The reducer's name, or a scikit-learn estimator such as FastICA(3).
    Unset: the preset's, or this for a ready matrix or where one of its own keys is set."""
    REDUCTION_divide_continuum: bool | None = None
    """Let the reducer see each row over its continuum. Unset: True for the star preset's plain flux."""
    REDUCTION_scale: bool = False
    """Standardise each column first, for a matrix whose columns have different units."""
    CLUSTERING_METHOD: Annotated[str, _name_or_estimator(CLUSTERERS)] = "KMeans"
    """The clusterer's name, or a scikit-learn estimator such as SpectralClustering(3)."""
    QUALITY_METHODS: Annotated[list[Annotated[str, one_of(INDICES)]], _AS_LIST] = Field(default=list(INDICES))
    """The quality indices."""
    QUALITY_RESAMPLES: NonNegativeInt = 30
    """Refits that measure each cluster's stability; 0 skips them and the test against one cloud."""

    REDUCED_DATA_EXTERNAL: FileName = None
    """Your own features, in place of DRAC_REDUCTION's."""
    CLUSTERS_DATA_EXTERNAL: FileName = None
    """Your own cluster centres. Without LABELS_DATA_EXTERNAL, each row goes to the nearest."""
    LABELS_DATA_EXTERNAL: FileName = None
    """Your own cluster numbers, in place of DRAC_CLUSTERING's; -1 is noise."""
    SPECTRAL_DATA_EXTERNAL: FileName = None
    """Your own flux matrix to plot, in place of prep_data/flux.dat."""

    PLOT_EXT: Extension = ".png"
    """File type of the feature plots."""
    PLOT_SPEC_EXT: Extension = ".pdf"
    """File type of the spectrum plots."""
    PLOT_QUA_EXT: Extension = ".pdf"
    """File type of the sweep plots."""
    PLOT_HIGHLIGHT: Annotated[list[str], _AS_LIST] = Field(default=[], max_length=12)
    """Objects to mark in the Isomap view, with their spectra."""
    PLOT_PHASE: float | None = None
    """With Evolution, the phase in days of the mean spectra. Unset: maximum light."""

    VAR_TYPE: Annotated[Literal["REDUCTION", "CLUSTERING"] | None, _UPPER] = None
    """The step that VAR_PAR belongs to; optional."""
    VAR_PAR: FileName = None
    """The key that DRAC_COMPARISON sweeps, by its full name, such as "KMeans_n_clusters"."""
    VAR_VALS: list[Any] = Field(default=[])
    """Its values."""
    VAR_GRID: dict[str, list[Any]] = Field(default={})
    """Several keys and their values; every combination is run."""

    SEED: Seed = 0
    """One seed for everything. A method's own seed wins."""
    N_JOBS: Annotated[int, Field(ge=-1)] = -1
    """Local worker processes; -1 for one per core."""
    DASK_SCHEDULER: FileName = None
    """The address of a Dask scheduler, for preprocessing, sweeps, applying and classifying."""
    DASK_TIMEOUT: PositiveFloat = 60
    """Seconds to wait while that cluster has no workers."""
    H2O_URL: FileName = None
    """The address of an H2O cluster for DeepLearning. Unset: a private server is started and stopped."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [key for key in ("CATALOG", "SPECTRA", "ORG_DATA") if getattr(self, key)]
        if len(sources) > 1:
            raise ValueError(
                f"{' and '.join(sources)} are both set; keep one (SPECTRA_DIR locates a catalogue's files)"
            )
        for key in ("ROWS_DATA", "ERRORS_DATA"):
            if getattr(self, key) and (self.CATALOG or self.SPECTRA):
                raise ValueError(f"{key} goes with ORG_DATA, not with {sources[0]}; remove it")
        return self


class ReconstructionParameters(Parameters):
    """DRAC_RECONSTRUCTION. With any of these keys set, DRAC_ALL runs it."""

    methods: Annotated[list[ReducerName], _AS_LIST] | None = None
    """The reducers to compare. Unset: pca, and REDUCTION_METHOD if it can reconstruct."""
    n_components: Annotated[list[Count], _AS_LIST] | None = None
    """The numbers of features. Unset: 1 to 15 for pca and empca; 2, 3, 4, 6 and 8 for a network."""
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of the objects held out, where the rows have no `split` column of train and test."""


GROUPS: dict[str, type[Parameters]] = {
    "PREPROCESS": PreprocessParameters,
    **{name: method.parameters for name, method in REDUCERS.items()},
    **CLUSTERERS,
    **dict.fromkeys(INDICES, IndexParameters),
    "SOM": SomParameters,
    "RECONSTRUCTION": ReconstructionParameters,
    "CLASSIFY": ClassifyParameters,
}
"""The parameters behind each prefix: field `n_clusters` of "KMeans" is the key KMeans_n_clusters."""

KEYS: dict[str, tuple[str, str]] = {
    **{name: ("", name) for name in Settings.model_fields},
    **{f"{prefix}_{name}": (prefix, name) for prefix, group in GROUPS.items() for name in group.model_fields},
}
"""Each key's prefix and field."""


def parts_of(key: str) -> tuple[str, str]:
    """A key's prefix and field. That of the user's own estimator is its class, and then a parameter."""
    prefix, _, name = key.partition("_")
    return KEYS.get(key, (prefix, name))


def is_key(name: str, values: Mapping[str, Any]) -> bool:
    """Whether it is one of the KEYS, or belongs to an estimator among a config's `values`."""
    grid, listed = values.get("VAR_GRID"), values.get("VAR_VALS")
    swept = [*(grid.values() if isinstance(grid, dict) else ()), listed]
    methods = [values.get("REDUCTION_METHOD"), values.get("CLUSTERING_METHOD")]
    methods += [one for some in swept if isinstance(some, list | tuple) for one in some]
    return name in KEYS or any(name.startswith(f"{method_name(one)}_") for one in methods if is_estimator(one))


FILE_KEYS = (
    *(key for key in Settings.model_fields if key.endswith(("_DATA", "_EXTERNAL"))),
    *("CATALOG", "ANNOTATIONS", "empca_errors_file", "empca_data_errors_file"),
)
