"""Galaxies and quasars at any redshift, and stars, made from real ones, as simulated instruments see them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dracula.core.arrays import Array
from dracula.data.spectrum import Spectrum
from training.at_rest import AtRest, forest_transmission
from training.families import absorption_troughs, with_other_lines
from training.instruments import WAVELENGTH, Instruments, observed_part
from training.labelled_spectra import LabelledSpectrum

_OF_TEMPLATES = 0.3
"""The share of the galaxies that are simulated ones, which have the strong lines of distant galaxies."""
_WITH_TROUGHS = 0.1


@dataclass
class SimulatedSurvey:
    """Each method draws one spectrum."""

    galaxies: AtRest
    templates: Array
    quasars: AtRest
    observe: Instruments

    def galaxy(self) -> LabelledSpectrum:
        rng = self.observe.rng
        options = (rng.gamma(1.6, 0.04), rng.uniform(0.1, 0.9), rng.uniform(0.7, 1.55), 0)
        redshift, row = options[rng.choice(4, p=(0.3, 0.48, 0.18, 0.04))], rng.integers(len(self.galaxies.flux))
        flux, variance = self.galaxies.flux[row], self.galaxies.variance[row]
        if rng.random() < _OF_TEMPLATES * (0.3 + 1.7 * redshift):
            flux, variance = self.templates[rng.integers(len(self.templates))], 0 * variance
        flux = with_other_lines(rng, flux[None])[0]
        # The distant ones are mostly faint.
        snr = np.exp(rng.normal(np.interp(redshift, [0, 0.3, 1], [2.6, 1.6, 0.7]), 0.8) + 3 * (rng.random() < 0.08))
        spectrum = self.observe(observed_part(flux, redshift), observed_part(variance, redshift), max(snr, 0.6))
        return LabelledSpectrum(spectrum, self.galaxies.names[row], "galaxy", "simulated", redshift=redshift, snr=snr)

    def quasar(self) -> LabelledSpectrum:
        """Most stay near their own redshift, where the data cover them."""
        rng, quasars = self.observe.rng, self.quasars
        row = rng.integers(len(quasars.flux))
        redshift = abs((1 + quasars.redshifts[row]) * rng.lognormal(0, 0.12) - 1)
        redshift = min(redshift * rng.uniform(1, 2) if rng.random() < 0.2 else redshift, rng.uniform(4.7, 5.2))
        passed = forest_transmission(redshift)
        # The forest is patchy.
        passed = passed ** rng.gamma(0.5, 2, len(passed) // 2).repeat(2) ** 1.3
        passed *= absorption_troughs(rng, 1)[0] if rng.random() < _WITH_TROUGHS else 1
        flux, variance = (
            observed_part(quasars.flux[row] * passed, redshift),
            observed_part(quasars.variance[row], redshift),
        )
        spectrum = self.observe(flux, variance, snr := np.exp(rng.normal(1.7, 0.9)))
        return LabelledSpectrum(spectrum, quasars.names[row], "quasar", "simulated", redshift=redshift, snr=snr)

    def star(self, templates: Sequence[Spectrum]) -> LabelledSpectrum:
        """One of some that are at rest, with a radial velocity."""
        rng = self.observe.rng
        template, redshift = templates[int(rng.integers(len(templates)))], rng.laplace(0, 2e-4)
        flux = np.interp(WAVELENGTH / (1 + redshift), template.wavelength, template.flux, np.nan, np.nan)
        spectrum = self.observe(flux, 0, np.exp(rng.normal(2.6, 1)))
        return LabelledSpectrum(spectrum, "template", "star", "simulated", redshift=redshift)
