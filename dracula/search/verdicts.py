"""How strange rows are, in what way, and where."""

from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array

FLAG_PERCENTILE = 98.0
ORDINARY_PERCENTILE = 90.0
"""A row that scores no more gets no reason, unless it is an artefact or in a rare group."""
CANDIDATE_PERCENTILE = 80.0
"""Those two are looked for among the rows that score more."""
NARROW = "narrow feature"
BROAD = "broad feature"
EXTREME = "extreme features"
SKY = "sky or telluric residual"
EDGE = "residual at an edge"
OTHER_KIND = "another kind of object"
OTHER_REDSHIFT = "another redshift fits far better"
NO_OVERLAP = "no wavelengths in common with the rest"


@dataclass
class Outliers:
    """Each array is (rows,)."""

    score: Array
    """The share of the training rows, from 0 to 100, that are less strange. Any residual is left out."""
    strangeness: Array
    """What the score ranks. It has no ceiling, so it orders rows whose scores are all 100."""
    kind: Array
    """'' for an ordinary row."""
    column: Array
    """The matrix's column at which the row is strangest, from 0; -1 if that is not known."""
    wavelength: Array
    """Of that place in the flux, in Å; NaN if it is not known."""
    artefact_score: Array
    """For an artefact, the score of the row as it stands. Otherwise NaN."""
    better_redshift: Array
    """NaN unless another fits far better."""

    def columns(self) -> dict[str, Array]:
        """As a table has them, with the matrix's column counted from 1."""
        return {
            "outlier_score": self.score,
            "outlier_kind": self.kind,
            "outlier_wavelength": self.wavelength.round(1),
            "outlier_column": np.ma.array(self.column + 1, mask=self.column < 0),
            "artefact_score": self.artefact_score,
            "better_redshift": self.better_redshift.round(4),
        }
