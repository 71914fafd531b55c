"""Spectra of every kind with known answers, as they were observed and as simulated instruments would see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dracula.core.arrays import Array
from dracula.data.kinds import category_of
from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import FEATURELESS, UNKNOWN
from dracula.identify.grid import GRID
from dracula.identify.training import invented
from dracula.identify.training.examples import TyperExamples
from training.instruments import WAVELENGTH, observed_part
from training.labelled_spectra import LabelledSpectrum
from training.simulated_surveys import SimulatedSurvey

_SHARES = {"transient": 0.42, "galaxy": 0.25, "quasar": 0.11, "star": 0.11, "other": 0.05, "invented": 0.06}
"""Of the corpus. The answers' probabilities assume this mix."""
_INVENTED = {"noise": 0.35, UNKNOWN: 0.2, FEATURELESS: 0.1, "TDE": 0.1, "WD": 0.13, "CV": 0.12}
_AS_OBSERVED = 0.4
"""The share of the real spectra that no simulated instrument sees again."""
_WITH_HOST = 0.25
_MOST_HOST_LIGHT = 0.78


@dataclass
class Corpus:
    """Draws spectra from some objects, none of which the models that are to read them have seen."""

    examples: TyperExamples
    """Those that the typer could learn from."""
    real: Sequence[LabelledSpectrum]
    """Stars, galaxies, quasars and sky, at their own resolution."""
    survey: SimulatedSurvey

    def __post_init__(self) -> None:
        self._rng, examples = self.survey.observe.rng, self.examples
        types = examples.labels.argmax(axis=1)
        self._names = np.array(examples.types)[types]
        chances = examples.chances() * examples.is_real
        # A rare group is drawn more often for the typer to learn it than observers meet it.
        drawn, expected = examples.shares()
        chances *= np.sqrt(expected / drawn)[types]
        is_other = ~examples.is_transient & np.isin(self._names, ("CV", "nova", "AGN", "galaxy", UNKNOWN))
        self._chances = {
            "transient": chances * examples.is_transient,
            "other": examples.is_real * is_other * examples.once_each(),
        }
        self._chances["other"] /= np.sqrt(np.bincount(types, self._chances["other"])[types] + 1e-9)
        self._by_label = {
            label: [one for one in self.real if one.label == label] for label in ("star", "galaxy", "quasar", "noise")
        }

    def draw(self, count: int, sources: Sequence[str] = tuple(_SHARES)) -> list[LabelledSpectrum]:
        shares = np.array([_SHARES[source] for source in sources])
        return [self._one(source) for source in self._rng.choice(sources, count, p=shares / shares.sum())]

    def draw_rare(self, count: int) -> list[LabelledSpectrum]:
        """So many of each category of transient, and of those of stars that are simulated."""
        categories, found = np.array([category_of(name) for name in self._names]), []
        for name in np.unique(
            categories[self.examples.is_transient | np.isin(categories, ("nova", "CV", "WD"))]
        ).tolist():
            chances = (categories == name) * self.examples.once_each()
            rows = self._rng.choice(len(chances), count, p=chances / chances.sum())
            found += [self._of_typer(row) if self.examples.is_real[row] else self._invented(name) for row in rows]
        return found

    def _one(self, source: str) -> LabelledSpectrum:
        rng = self._rng
        if source in self._chances:
            return self._of_typer(rng.choice(len(chances := self._chances[source]), p=chances / chances.sum()))
        if source == "invented":
            return self._invented(rng.choice(list(_INVENTED), p=list(_INVENTED.values())))
        if source != "star" and rng.random() > 0.25:
            return self.survey.galaxy() if source == "galaxy" else self.survey.quasar()
        one = self._any(source)
        if source != "star":
            return (
                one
                if rng.random() < 0.6
                else replace(one, spectrum=Spectrum(one.spectrum.wavelength, one.spectrum.flux))
            )
        if rng.random() < _AS_OBSERVED:
            return replace(one, redshift=0)
        redshift = rng.normal(0, 9e-4) if rng.random() < 0.25 else rng.laplace(0, 1.5e-4)  # Those of the halo are fast.
        flux = np.interp(WAVELENGTH / (1 + redshift), one.spectrum.wavelength, one.spectrum.flux, np.nan, np.nan)
        return replace(one, spectrum=self.survey.observe(flux, 0, np.exp(rng.normal(2.4, 1.1))), redshift=redshift)

    def _any(self, label: str) -> LabelledSpectrum:
        """Faint galaxies are few, so they are drawn more often."""
        tried = [
            (options := self._by_label[label])[self._rng.integers(len(options))]
            for _ in range(4 if label == "galaxy" else 1)
        ]
        return min(tried, key=lambda one: one.snr)

    def _of_typer(self, row: int) -> LabelledSpectrum:
        rng, examples, name = self._rng, self.examples, str(self._names[row])
        spectrum, redshift = Spectrum(GRID.wavelength, examples.flux[row]), float(examples.redshift[row])
        if rng.random() > _AS_OBSERVED and np.isfinite(spectrum.flux).sum() > 100:
            flux = np.interp(WAVELENGTH, GRID.wavelength, spectrum.flux)
            if redshift == 0 and examples.is_transient[row]:  # It is at rest.
                redshift = rng.gamma(2, 0.02)
                flux = np.interp(WAVELENGTH / (1 + redshift), GRID.wavelength, spectrum.flux)
            if examples.is_transient[row] and np.isfinite(redshift) and rng.random() < _WITH_HOST / (1 - _AS_OBSERVED):
                flux = self._with_host(flux, redshift, rng.uniform(0, _MOST_HOST_LIGHT))
            spectrum = self.survey.observe(flux, 0, np.exp(rng.normal(2.9, 0.9)))
        return LabelledSpectrum(spectrum, str(examples.objects[row]), name, "typer", redshift=redshift)

    def _with_host(self, flux: Array, redshift: float, share: float) -> Array:
        hosts = self.survey.galaxies.flux
        host = observed_part(hosts[self._rng.integers(len(hosts))], redshift) + 0 * flux
        return np.asarray((1 - share) * flux / np.nanmean(np.abs(flux)) + share * host / np.nanmean(np.abs(host)))

    def _invented(self, name: str) -> LabelledSpectrum:
        rng = self._rng
        if name == "noise" and rng.random() < 0.5:
            return self._any(name)
        redshift = rng.gamma(3, 0.025) if name == "TDE" else 0
        flux = invented.SIMULATIONS[name][0](rng, WAVELENGTH / (1 + redshift))
        flux = self._with_host(flux, redshift, rng.uniform(0, 0.6)) if name == "TDE" else flux
        if name == "noise" and rng.random() < 0.6:
            spectrum = self.survey.observe(np.ones(len(flux)), 0, np.exp(rng.normal(-1, 1.5)))
        else:
            spectrum = self.survey.observe(flux, 0, np.exp(rng.normal(3, 0.8)))
        return LabelledSpectrum(spectrum, f"{name} {rng.integers(10**6)}", name, "simulated", redshift=redshift)
