"""What preparation asks of the shipped models and the measurements. The package hands them down from higher layers."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:  # The package imports this file, and `--help` must not wait for NumPy.
    from astropy.table import Table

    from dracula.core.arrays import Array
    from dracula.core.workers import Workers
    from dracula.io.source import Source
    from dracula.prepare.batch import Reviewer
    from dracula.prepare.layout import Layout

TypedSample = dict[str, str]
"""For some spectra, by their `spectrum_key`: the category that each surely has, or ''."""


class IdentifiedRows(NamedTuple):
    """Of prepared rows. Each is (rows,), and blank where the models are in doubt."""

    types: "Array"
    categories: "Array"
    phases: "Array"
    """In days; infinite for a nebular spectrum."""
    is_contradicted: "Array"
    """Whether another redshift fits far better."""
    fitted_redshifts: "Array"
    fits_well: "Array"
    """False for an object that no model fits, which is strange in itself."""


class Checks(Protocol):
    """`identify/checks.py` describes each."""

    def reviewer(
        self,
        layout: "Layout",
        source: "Source",
        workers: "Workers",
        *,
        fit_redshift: bool,
        groups: Sequence[str] | None,
        keeps_others: bool = True,
        describes: bool = False,
    ) -> "Reviewer": ...

    def typed_sample(self, source: "Source", count: int) -> TypedSample: ...

    def identify_rows(self, layout: "Layout", flux: "Array", rows: "Table") -> IdentifiedRows: ...


shipped_checks: Callable[[], Checks]
"""Set by the package when it is imported, as is the next."""
measured_columns: Callable[[Any], dict[str, "Array"]]
"""Of a `SpectrumSet`."""
