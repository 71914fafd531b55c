"""A star's MK subclass, and its Teff, log g and [Fe/H]."""

from dataclasses import dataclass

import numpy as np

from dracula.core import text
from dracula.core.arrays import Array
from dracula.core.stored import Stored
from dracula.identify.line_spectra import WAVELENGTH
from dracula.nn.layers import Layers, dense, spread_of
from dracula.predict.feature_extractor import FeatureExtractor

LETTERS = "OBAFGKML"
PARAMETERS = ("teff", "logg", "feh")
_LEAST_COVERAGE = 0.4
"""Of the range that the networks take."""


def within(flux: Array, span: list[float]) -> Array:
    """The bins of some rows that lie between two wavelengths, in Å."""
    return flux[:, (span[0] < WAVELENGTH) & (span[1] > WAVELENGTH)]


@dataclass(eq=False)
class StarNetworks(Stored):
    """Dense networks, and the features that they take of rows on the grid of `LineSpectra`."""

    range: list[float]
    """In Å."""
    extractor: FeatureExtractor
    networks: list[Layers]

    def inputs(self, binned: Array) -> Array:
        return self.extractor.views(self.extractor.features_of(binned))[1]

    def outputs(self, flux: Array) -> Array:
        """(networks, stars, outputs) NaN for a star that covers too little of the range."""
        flux = within(flux, self.range)
        is_covered = np.isfinite(flux).mean(axis=1, keepdims=True) >= _LEAST_COVERAGE
        inputs = self.inputs(self.extractor.binned(np.where(is_covered, flux, 1)))
        return np.where(is_covered, np.array([dense(layers, inputs) for layers in self.networks]), np.nan)


@dataclass(eq=False)
class StarModel(Stored):
    """Call it with the flux (stars, N_BINS) of some stars at rest, for their columns of types.csv."""

    of_subclass: StarNetworks
    """Each gives the logits of the subclasses from O0 to L9."""
    of_parameters: StarNetworks
    """Each gives ln Teff, log g and [Fe/H], less the `centres` and over the `scales`; and then their spreads."""
    centres: Array
    scales: Array
    error_factors: Array
    limits: Array
    """(2, parameters) The lowest and the highest values that enough training stars had."""
    subclass_limits: list[int]
    """The first and the last subclass that those stars span, counted from O0."""

    def __call__(self, flux: Array) -> dict[str, Array]:
        places, letter_chances = subclass_places(self.of_subclass.outputs(flux))
        names = np.array([f"{letter}{digit}" for letter in LETTERS for digit in range(10)] + [""], text.TEXT)
        values, errors = self.parameters(self.of_parameters.outputs(flux))
        is_within = (values >= self.limits[0]) & (values <= self.limits[1])
        is_learnt = (places >= self.subclass_limits[0]) & (places <= self.subclass_limits[1]) & is_within[:, 0]
        columns = {"subclass": names[places], "letter_probability": letter_chances.round(3)}
        for number, (name, decimals) in enumerate(zip(PARAMETERS, (0, 2, 2), strict=True)):
            for key, found in ((name, values), (f"{name}_error", errors)):
                columns[key] = np.where(is_learnt & is_within[:, number], found[:, number], np.nan).round(decimals)
        return columns

    def parameters(self, outputs: Array) -> tuple[Array, Array]:
        """(stars, parameters) Their values and their 1σ, with Teff in K."""
        means, spreads = np.split(outputs.astype(float), 2, axis=2)
        values = self.centres + self.scales * means.mean(axis=0)
        own = self.error_factors**2 * (spread_of(np, np.nan_to_num(spreads)) ** 2).mean(axis=0)
        errors = self.scales * np.sqrt(own + means.var(axis=0))
        values[:, 0] = np.exp(values[:, 0].clip(max=20))
        errors[:, 0] *= values[:, 0]
        return values, errors


def subclass_places(logits: Array) -> tuple[Array, Array]:
    """Each star's median subclass within its likeliest letter, from O0, or -1; and that letter's probability."""
    from scipy.special import softmax

    chances = softmax(logits.astype(float), axis=2).mean(axis=0).reshape(-1, len(LETTERS), 10)
    letters = np.nan_to_num(chances).sum(axis=2).argmax(axis=1)
    within = chances[np.arange(len(letters)), letters].cumsum(axis=1)
    return np.where(np.isnan(within[:, -1]), -1, 10 * letters + (within < within[:, -1:] / 2).sum(axis=1)), within[
        :, -1
    ]
