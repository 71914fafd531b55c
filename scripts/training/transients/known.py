"""The training transients, as the models of `identify/transients/` will see a new one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dracula.core.arrays import Array, concatenated, concatenated_columns
from dracula.data.redshifts import KnownRedshifts
from dracula.data.spectrum import Spectrum
from dracula.identify.answers import ROWS_AT_ONCE, identify, joined
from dracula.identify.grid import GRID
from dracula.identify.line_spectra import STEP, LineSpectra
from training.material import Material


@dataclass
class Credits:
    """What the sources say of the typer's real examples, beyond what it learns. Each has a line for each."""

    names: Array
    types: Array
    references: Array
    decline_rates: Array
    """(spectra, QUANTITIES) NaN where they are not known."""


@dataclass
class KnownTransients:
    """Those whose redshifts are known. Each array has a line for each."""

    spectra: LineSpectra
    shifts: Array
    """The catalogue's ln(1 + z), in bins."""
    is_exact: Array
    """Whether that has three decimals or more."""
    phases: Array
    objects: Array
    credits: Credits
    unaided: dict[str, Array]
    """The answers of the network that had not seen each."""

    @classmethod
    def of(cls, material: Material, credits: Credits) -> Self:
        examples, typer, folds = material.examples, material.typer, material.folds
        rows = np.flatnonzero(examples.is_real & examples.is_transient & np.isfinite(examples.redshift))
        rows = rows[np.argsort(folds[rows], kind="stable")]
        blocks = (examples.flux[rows[start : start + ROWS_AT_ONCE]] for start in range(0, len(rows), ROWS_AT_ONCE))
        spectra = [
            LineSpectra.of([Spectrum(GRID.wavelength, flux) for flux in block], material.sky_variance)
            for block in blocks
        ]
        unaided = []
        for fold, network in enumerate(typer.networks):
            flux = examples.flux[rows[folds[rows] == fold]]
            unaided.append(
                joined(identify(flux, KnownRedshifts.nothing(len(flux)), own=replace(typer, networks=[network])))
            )
        return cls(
            concatenated(spectra),
            np.log1p(examples.redshift[rows]) / STEP,
            examples.redshift_error[rows] == examples.redshift_error.min(),
            examples.phase[rows],
            np.unique(examples.objects[rows], return_inverse=True)[1],
            Credits(*(values[rows] for values in vars(credits).values())),
            concatenated_columns(unaided),
        )

    @property
    def unaided_shifts(self) -> tuple[Array, Array]:
        """The fitted ln(1 + z), and its 1σ, in bins. A spectrum that was called no transient has the catalogue's."""
        redshift, error = self.unaided["redshift"], np.nan_to_num(self.unaided["redshift_error"], nan=0.01)
        shifts = np.where(np.isnan(redshift), self.shifts, np.log1p(redshift) / STEP)
        return shifts, error / (1 + np.nan_to_num(redshift)) / STEP
