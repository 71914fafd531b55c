"""A transient and its host, fitted together: flux = transient × dust + host.

Each is a factor model of the logarithm of the flux, so that dust and a poor flux calibration are two more features.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dracula.core.arrays import Array, mean_of_known
from dracula.core.stored import Stored
from dracula.identify.transients.rest_frame import N_REST_BINS, REST_WAVELENGTH, RestFlux

FRACTION_RANGE = (4000.0, 8000.0)
"""In Å at rest: where the host's share of the light is taken, as far as the spectrum covers it."""
R_V = 3.1
_STEPS = 6
_FIRST_FRACTION = 0.3
_SCATTER_FACTOR = 6.0
"""What a model leaves is alike in neighbouring bins, so it counts this many times over."""
_LEAST_VARIANCE = 1e-4
_ROBUST_SIGMAS = 2.5
_DUST_SPREAD = 0.3
"""The prior's σ of E(B-V), in magnitudes."""
_BEND_SPREAD = 0.1
"""That of each of two slow bends in the flux calibration, in ln flux."""
_LARGEST_STEP = 1.0
"""In ln flux. A longer one could overshoot."""
_LEAST_TRANSIENT = 0.01
# So that two in three held-out training spectra, with known host light or dust added, lie within their errors.
_FRACTION_ERROR_FACTOR = 1.7
_LEAST_REDDENING_ERROR = 0.08


@cache
def smooth_terms() -> Array:
    """(4, N_REST_BINS) In ln flux: a change of scale, the dust of E(B-V) = 1 about 5500 Å, and two slow bends."""
    import extinction

    dust = -0.4 * np.log(10) * (extinction.fitzpatrick99(REST_WAVELENGTH, R_V, R_V) - R_V)
    places = np.linspace(-1, 1, N_REST_BINS)
    return np.array([np.ones(N_REST_BINS), dust, *np.polynomial.legendre.legvander(places, 3).T[2:]], np.float32)


_SMOOTH_PRECISION = np.array([1e-4, _DUST_SPREAD**-2, _BEND_SPREAD**-2, _BEND_SPREAD**-2])


@dataclass(eq=False)
class FluxModel(Stored):
    """The logarithm of the flux of some similar objects, on REST_WAVELENGTH."""

    mean: Array
    basis: Array
    """(features, N_REST_BINS) Components whose coefficients are unit Gaussians."""
    scatter: Array
    """The variance that those leave; infinite where the model says nothing."""
    unreddened: float = 0.0
    """The E(B-V) that a fit gives an object with no dust. The mean has the usual object's, so it is negative."""


@dataclass
class JointFits:
    """Of some spectra. Curves are (spectra, N_REST_BINS), in the units of the flux; the rest are (spectra,)."""

    transient: Array
    host: Array
    fraction: Array
    fraction_error: Array
    reddening: Array
    """E(B-V) in magnitudes, as if all the dust were at the transient's redshift."""
    reddening_error: Array


def fit_with_host(data: RestFlux, transients: list[FluxModel], hosts: list[FluxModel]) -> JointFits:
    """Each spectrum by its own two models, in Gauss-Newton steps. All the transients' have one size, as the hosts'."""
    smooth, count = smooth_terms(), len(transients)
    (of_transient, basis, scatter), (of_host, host_basis, host_scatter) = map(_stacked, (transients, hosts))
    basis = np.concatenate([np.broadcast_to(smooth, (count, *smooth.shape)), basis], axis=1)
    known = np.isfinite(data.flux + scatter + host_scatter)
    flux, noise, scatter, host_scatter = (
        np.where(known, one, 0).astype(np.float32) for one in (data.flux, data.variance, scatter, host_scatter)
    )
    counted = known & (FRACTION_RANGE[0] < REST_WAVELENGTH) & (FRACTION_RANGE[1] > REST_WAVELENGTH)
    counted = np.where(counted.any(axis=1, keepdims=True), counted, known)

    def mean(values: Array) -> Array:
        return mean_of_known(np.where(counted, values, np.nan))

    # The parameters are the transient's features, the host's share of the light, and the host's features.
    share, level = basis.shape[1], np.maximum(mean(flux), 0.1 * mean(np.abs(flux)) + 1e-9)
    flux /= level
    noise = noise / level**2 + np.float32(_LEAST_VARIANCE)
    of_transient, of_host = (one - np.log(mean(np.exp(one)) + 1e-9) for one in (of_transient, of_host))
    precision = np.r_[_SMOOTH_PRECISION, np.ones(share - len(smooth)), 1.0, np.ones(host_basis.shape[1])]
    found: Array = np.zeros((count, len(precision)), np.float32)
    found[:, 0], found[:, share] = np.log(1 - _FIRST_FRACTION), _FIRST_FRACTION
    for step in range(_STEPS + 1):
        transient = np.exp((of_transient + (found[:, None, :share] @ basis)[:, 0]).clip(-20, 8))
        shape = np.exp((of_host + (found[:, None, share + 1 :] @ host_basis)[:, 0]).clip(-20, 8))
        host = found[:, share, None] * shape
        if step == _STEPS:
            break
        residuals = flux - transient - host
        weights = known / (noise + _SCATTER_FACTOR * (scatter * transient**2 + host_scatter * host**2))
        weights /= np.maximum(weights * residuals**2 / _ROBUST_SIGMAS**2, 1) if step > 1 else 1
        slopes = np.concatenate([basis * transient[:, None], shape[:, None], host_basis * host[:, None]], axis=1)
        weighted = slopes * weights[:, None].astype(np.float32)
        normal = weighted @ slopes.transpose(0, 2, 1) + np.diag(precision)
        np.einsum("skk->sk", normal)[:] *= 1 + 1e-5  # Single precision leaves the sums this uncertain.
        covariance = np.linalg.inv(normal)
        change = (covariance @ ((weighted @ residuals[:, :, None]) - (precision * found)[:, :, None]))[:, :, 0]
        # Where the host would go below zero, the step is the best one that leaves it at zero.
        short = np.minimum(found[:, share] + change[:, share], 0) / covariance[:, share, share]
        change -= short[:, None] * covariance[:, share]
        found += change / np.maximum(np.abs(change[:, :1]) / _LARGEST_STEP, 1)
        found[:, 0] = found[:, 0].clip(np.log(_LEAST_TRANSIENT))
    total = mean(transient + host)[:, 0] + 1e-9
    fraction, errors = (mean(host)[:, 0] / total).clip(0, 1), np.sqrt(np.einsum("skk->sk", covariance))
    return JointFits(
        transient * level,
        host.clip(0) * level,
        fraction,
        (_FRACTION_ERROR_FACTOR * errors[:, share] * mean(shape)[:, 0] / total).clip(max=0.5),
        found[:, 1] - np.array([one.unreddened for one in transients]),
        np.hypot(errors[:, 1], _LEAST_REDDENING_ERROR),
    )


def _stacked(models: list[FluxModel]) -> list[Array]:
    return [np.array([getattr(one, name) for one in models], np.float32) for name in ("mean", "basis", "scatter")]
