"""Spectra are prepared in blocks and shared out in parts, and neither changes a row."""

import numpy as np
import pytest
from astropy.table import Table
from support import cells, with_host_lines

from dracula.data.simulate import simulate_supernovae
from dracula.data.spectrum import Spectrum
from dracula.io import source as sources
from dracula.io.source import Source
from dracula.prepare.blocks import Prepared, prepare_block
from dracula.prepare.continuum import running_mean
from dracula.prepare.recipe import PreprocessParameters
from dracula.prepare.smoothing import savitzky_golay
from dracula.prepare.spectrum_set import SpectrumSet


def awkward_spectra():
    """Of every length, with holes, lines and noise, so that a block holds several filters and some rejections."""
    rng = np.random.default_rng(0)
    for spectrum in simulate_supernovae(10):
        wavelength, flux = spectrum.wavelength, spectrum.flux.copy()
        flux = with_host_lines(wavelength / 1.02, flux, rng.choice([0, 100, 3000]), rng.choice([10, 60]))
        flux[np.abs(wavelength - rng.uniform(4000, 7000)) < rng.choice([0, 30, 200])] = np.nan
        kept = (wavelength > rng.uniform(3600, 4200)) & (wavelength < rng.uniform(7100, 7800))
        yield Spectrum(wavelength[kept], flux[kept], spectrum.error[kept], {"redshift": 0.02})


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "supernova"},
        {"preset": "supernova", "keep_partial": True, "step": 2},
        {"preset": "transient", "keep_partial": True},
        {"preset": "galaxy", "transform": "minmax"},
    ],
)
def test_a_row_does_not_depend_on_the_spectra_beside_it(settings):
    spectra, recipe = list(awkward_spectra()), PreprocessParameters(**settings).recipe()
    together = prepare_block(spectra, recipe)
    assert sum(isinstance(one, Prepared) for one in together) > 10
    for spectrum, ours in zip(spectra, together, strict=True):
        (alone,) = prepare_block([spectrum], recipe)
        np.testing.assert_equal(*(vars(one) or str(one) for one in (ours, alone)))


@pytest.mark.parametrize("seed", range(5))
def test_the_covariance_of_smoothed_bins_is_that_of_the_full_matrices(seed):
    rng, n_bins = np.random.default_rng(seed), 60
    band = savitzky_golay(7, 3, n_bins - 6, ((int(rng.integers(4)), 25), (30, n_bins - int(rng.integers(4)))))
    lags = rng.uniform(0.1, 1, (3, n_bins)) * (np.arange(n_bins) < n_bins - np.arange(3)[:, None])
    full = np.diag(lags[0]) + sum(np.diag(lags[k, :-k], side * k) for k in (1, 2) for side in (1, -1))
    matrix = np.nan_to_num(band(np.eye(n_bins)).T)
    for apart in (0, 1):
        ours, expected = band.covariance(lags[None], apart)[0], np.diag(matrix @ full @ matrix.T, apart)
        np.testing.assert_allclose(np.nan_to_num(ours), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_a_running_mean_leaves_out_what_is_missing(seed):
    rng = np.random.default_rng(seed)
    values, reach = np.where(rng.random((1, 200)) < 0.3, np.nan, rng.normal(size=200)), int(rng.integers(8, 30))
    plain = [np.nanmean(values[0, max(i - reach, 0) : i + reach + 1]) for i in range(200)]
    np.testing.assert_allclose(running_mean(values, 2 * reach + 1)[0], plain, atol=1e-12)


def test_one_file_of_many_spectra_is_shared_out_and_each_is_read_once(tmp_path, monkeypatch):
    wavelength, rng = np.arange(3800.0, 7400, 4), np.random.default_rng(0)
    for name, count in (("one.fits", 1), ("many.fits", 70), ("two.fits", 2)):
        flux = 1 + 0.1 * rng.random((count, len(wavelength)))
        Table({"wavelength": np.tile(wavelength, (count, 1)), "flux": flux}).write(tmp_path / name)
    files, how = ["one.fits", "many.fits", "two.fits"], {"folder": tmp_path, "preset": "galaxy", "redshift": 0}
    whole = SpectrumSet.read(files, **how, n_jobs=1)
    monkeypatch.setattr(sources, "_SURVEY_FILE_BYTES", 100_000)
    assert [len(list(part.read())) for part in Source.of(files, folder=tmp_path).parts()] == [1, 16, 16, 16, 16, 6, 2]
    shared = SpectrumSet.read(files, **how, n_jobs=1)
    assert len(whole) == 73 and cells(shared.rows) == cells(whole.rows)
    np.testing.assert_array_equal(shared.matrix, whole.matrix)
