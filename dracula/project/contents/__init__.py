"""A folder's files as the library's types. Row i of everything here is the same spectrum."""

from dracula.project.contents.files import json, matrix, model_part, table
from dracula.project.contents.models import (
    drawn_spectra,
    embedding,
    features,
    features_as_spectra,
    grouping,
    model,
    outliers,
    sample,
    set_aside,
    training_spectra,
)
from dracula.project.contents.prepared import fitted_lines
from dracula.project.contents.row_tables import (
    alignment,
    annotations,
    fingerprint_of,
    fingerprint_of_column,
    mask,
    rows,
    subject_alignment,
    subjects,
)
from dracula.project.contents.sets import (
    errors,
    observed_spectra,
    preset,
    spectra,
    spectra_with_any_errors,
)

__all__ = [  # noqa: RUF022 (by module)
    "json", "matrix", "model_part", "table",
    "alignment", "annotations", "fingerprint_of", "fingerprint_of_column", "mask", "rows",
    "subject_alignment", "subjects",
    "errors", "fitted_lines", "observed_spectra", "preset", "spectra", "spectra_with_any_errors",
    "drawn_spectra", "embedding", "features", "features_as_spectra", "grouping", "model",
    "outliers", "sample", "set_aside", "training_spectra",
]  # fmt: skip
