"""A redshift or a radial velocity, made exact at the spectrum's own pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.data.noise import middle
from dracula.data.spectrum import Spectrum
from dracula.data.units import LIGHT_SPEED
from dracula.identify.line_spectra import EDGES, STEP, LineSpectra, compressed, in_vacuum

_FINE_STEPS = 6
"""The model is looked up in a table that is this many times finer than its bins."""
_NARROWEST_PIXEL = 50 / LIGHT_SPEED
"""In ln λ. Narrower ones are averaged, since the models are no sharper."""
_SHARP_PIXEL = 150 / LIGHT_SPEED
_SHARE_OF_COARSE_PIXEL = 0.06
"""A wider pixel places a line no better than this share of its excess width."""
_TRIED = np.arange(-5, 6) * _FINE_STEPS
"""The shifts that are tried first, in those finer bins. Gauss-Newton steps follow."""
_STEPS = 2
_FEWEST_PIXELS = 30
_ROBUST_SIGMAS = 5.0


@dataclass(eq=False)
class RedshiftTemplate(Stored, tag="SharpModel"):
    """A factor model of lines that lie exactly at rest."""

    design: Array
    """(1 + features, bins) The mean, and then components whose coefficients are unit Gaussians."""
    scatter: Array
    """(bins,) The variance that those leave."""
    start: float
    step: float
    """The ln λ of the first bin's centre, in Å and in vacuum; and a bin's width."""
    errors: Array | None = None
    """(2, knots) Some formal errors of ln(1 + z), and the true ones: 68% of the spectra with each lie within that."""

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        """The design (fine bins, 2 + features), whose last column is left for the fit's slope; and the scatter."""
        from scipy.ndimage import map_coordinates

        places = np.arange((len(self.scatter) - 1) * _FINE_STEPS) / _FINE_STEPS
        design = [map_coordinates(one.astype(np.float32), [places], mode="nearest") for one in self.design]
        scatter = np.interp(places, np.arange(len(self.scatter)), self.scatter).astype(np.float32)
        scatter[[1, -2]] = np.inf  # Pixels beyond the model's range are sent here.
        return np.ascontiguousarray(np.transpose([*design, 0 * design[0]])), scatter

    def refined(self, spectrum: Spectrum, binned: LineSpectra, row: int, log_one_plus_z: float) -> tuple[float, float]:
        """The best ln(1 + z) near `log_one_plus_z`, and its 1σ. The spectrum is that `row` of the `binned` ones."""
        logarithm, lines, variance = _own_pixels(spectrum, binned, row)
        if len(lines) < _FEWEST_PIXELS:
            return log_one_plus_z, self.step
        (table, scatter), fine = self._tables, self.step / _FINE_STEPS
        places = ((logarithm - self.start) / fine + 0.5).astype(np.float32)
        shift = log_one_plus_z / fine
        # The mean's own strength is nearly free, and a step in redshift wholly so.
        prior = np.diag([2.0, *np.ones(table.shape[1] - 2), 1e-6])
        misses = np.zeros_like(lines)
        model = table[:, 0]
        for step in range(_STEPS + 1):
            at = (places - np.float32(shift)).astype(np.intp).clip(1, len(table) - 2)
            design = table.take(at, axis=0)
            weights = 1 / (variance + scatter.take(at))
            design[:, -1] = (model.take(at - 1) - model.take(at + 1)) / 2 if step else 0
            weighted = design.T * (weights / np.maximum(weights * misses**2 / _ROBUST_SIGMAS**2, 1))
            covariance = np.linalg.inv(weighted @ design + prior)
            found = (covariance @ (weighted @ (lines - design[:, 0]))).astype(np.float32)
            found[0] += 1
            model = table @ found
            if step:
                shift, misses = shift + float(np.clip(found[-1], -_FINE_STEPS, _FINE_STEPS)), lines - design @ found
            else:
                tried = model.take(at - _TRIED[:, None], mode="clip") - lines
                shift += _least(tried * tried @ weights) * (_TRIED[1] - _TRIED[0]) + _TRIED[0]
        error = np.sqrt(min(covariance[-1, -1], np.ptp(_TRIED) ** 2 / 12)) * fine
        if self.errors is not None:
            formal, true = self.errors
            error = np.interp(error, formal, true) * max(error / formal[-1], 1)
        coarseness = max(middle(np.diff(logarithm)) - _SHARP_PIXEL, 0)
        return shift * fine, float(np.hypot(error, _SHARE_OF_COARSE_PIXEL * coarseness))


def _least(values: Array) -> float:
    """Where some evenly spaced values are least, in steps from the first: the vertex of a parabola."""
    place = int(np.clip(values.argmin(), 1, len(values) - 2))
    left, centre, right = values[place - 1 : place + 2]
    return place + float(np.clip((left - right) / max(2 * (left + right - 2 * centre), 1e-9), -1, 1))


def _own_pixels(spectrum: Spectrum, binned: LineSpectra, row: int) -> tuple[Array, Array, Array]:
    """The ln λ of each good pixel, and its lines and their variance, as the binned spectrum has them."""
    wavelength, flux, _ = in_vacuum(spectrum)
    inside = slice(*np.searchsorted(wavelength, EDGES[[0, -1]]))
    logarithm = np.log(wavelength[inside])
    flux = flux[inside]
    if len(flux) < _FEWEST_PIXELS:
        return logarithm, flux, flux
    if (size := min(int(_NARROWEST_PIXEL / middle(np.diff(logarithm)) + 0.5), len(flux) // _FEWEST_PIXELS)) > 1:
        logarithm, flux = (one[: len(one) // size * size].reshape(-1, size).mean(axis=1) for one in (logarithm, flux))
    bins = ((logarithm - np.log(EDGES[0])) / STEP).astype(int).clip(0, len(EDGES) - 2)
    variance = binned.variance[row, bins] * np.maximum(STEP / np.gradient(logarithm), 1)
    excess = (flux / binned.level[row] - binned.mean[row, bins]) / binned.continuum[row, bins]
    good = np.isfinite(excess) & np.isfinite(variance)
    return logarithm[good], compressed(excess[good].astype(np.float32)), variance[good].astype(np.float32)
