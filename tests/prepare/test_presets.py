"""The science cases, and how the data choose one."""

import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d
from support import QUICK_AUTOENCODER, Project, read_csv, typical_spectrum, write_csv

import dracula
from dracula import InputError, Model, Spectrum, SpectrumSet
from dracula.data.rows import from_records
from dracula.data.simulate import simulate_stars, simulate_supernovae
from dracula.prepare.continuum import continuum_of
from dracula.prepare.transforms import to_flux
from dracula.presets import choice
from dracula.presets.registry import PRESETS
from dracula.project.config.loader import load_config

WAVELENGTH = np.arange(3700.0, 7600.0, 2)


def galaxy(strength=30, seed=0):
    """Simulated: a sloping continuum, and Hα with this equivalent width in Å."""
    line = strength * np.exp(-0.5 * ((WAVELENGTH - 6562.8) / 4) ** 2) / (4 * np.sqrt(2 * np.pi))
    flux = (WAVELENGTH / 5000) ** -1 * (1 + line) + 0.002 * np.random.default_rng(seed).normal(size=len(WAVELENGTH))
    return Spectrum(WAVELENGTH, flux, None, {"redshift": 0.03, "rest_frame": True})


def bare(spectra, *kept):
    return [Spectrum(one.wavelength, one.flux, one.error, {key: one.meta[key] for key in kept}) for one in spectra]


@pytest.mark.parametrize(
    ("columns", "preset"),
    [
        ({"label": ["A", "G2V", "dM3", ""]}, "star"),
        ({"label": ["A", "F", "G"], "phase": [0.1, 0.5, 0.9]}, "star"),
        ({"label": ["GALAXY", "QSO"]}, "galaxy"),
        ({"label": ["SN Ia", "Ia-91T", "N", "HV"]}, "supernova"),
        ({"label": ["Ia", "SN II", "Ic-BL", "IIn"], "phase": [-1, 2, 3, 4]}, "transient"),
        ({"label": ["A", "B"], "redshift": [0.02, 0.03], "phase": [-2, 5]}, "supernova"),
        ({"name": ["SN 2011fe", "ZTF18aabxlsv", "x"]}, "supernova"),
        ({"label": ["one", "two"], "redshift": [0.02, 0.03]}, None),
    ],
)
def test_what_the_rows_point_to(columns, preset):
    rows = from_records([dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)])
    assert getattr(choice.from_rows(rows), "preset", None) == preset


def test_with_only_redshifts_the_spectra_decide_and_with_mixed_labels_it_asks():
    supernovae, stars = list(simulate_supernovae(5)), list(simulate_stars(5))
    assert SpectrumSet.read(bare(supernovae, "redshift")).preset == "supernova"
    assert SpectrumSet.read(bare(stars), redshift=[1e-4, -2e-4, 5e-5, 1e-5, 3e-4], points=99).preset == "star"
    with pytest.raises(InputError, match=r"several kinds \(3 star, 1 galaxy, 1 quasar\)"):
        choice.from_rows(from_records([{"label": label} for label in ("A", "F", "G", "QSO", "GALAXY")]))


def test_no_other_key_changes_the_preset(supernovae):
    supernovae.run("PREPROCESS")
    matrix = supernovae.matrix("prep_data/matrix.dat")
    assert "Preset: supernova" in supernovae.run("PREPROCESS", CLASSIFY_steps=5)
    np.testing.assert_array_equal(supernovae.matrix("prep_data/matrix.dat"), matrix)
    supernovae.run("PREPROCESS", PREPROCESS_preset="transient")
    assert "PREPROCESS_preset was 'transient'" in supernovae.refuse("REDUCTION")


@given(st.integers(0, 1000), st.integers(1, 40))
def test_the_continuum_of_an_ordinary_row_is_its_running_mean_at_any_scale(seed, reach):
    flux = 1 + 0.5 * np.random.default_rng(seed).random((2, 200))
    inner, ours = slice(reach, -reach), continuum_of(1e-16 * flux, 2 * reach + 1)
    np.testing.assert_allclose(1e16 * ours[:, inner], uniform_filter1d(flux, 2 * reach + 1)[:, inner], rtol=1e-9)


def test_the_transforms_take_out_the_slope_and_tame_a_line():
    def row(transform, spectrum):
        return dracula.preprocess(
            [spectrum], preset="galaxy", range=(4000, 6800), transform=transform, mask_spikes=False
        )

    quiet, strong = galaxy(0), galaxy(3000)
    tilted = Spectrum(WAVELENGTH, quiet.flux * np.exp(WAVELENGTH / 4000), None, quiet.meta)
    np.testing.assert_allclose(
        row("continuum", tilted)[0][:, 60:-60], row("continuum", quiet)[0][:, 60:-60], atol=0.004
    )
    (plain, sigma, centres), (compressed, compressed_sigma, _) = (
        row("continuum", strong),
        row("continuum_asinh", strong),
    )
    assert plain.max() > 200 and compressed.max() < 5 and plain[0, np.abs(centres - 6450).argmin()] > 0.85
    np.testing.assert_allclose(to_flux(compressed, "continuum_asinh"), to_flux(plain, "continuum"), rtol=1e-5)
    below, above = (0.5 * np.arcsinh((plain.astype(float) + step * sigma - 1) / 0.5) for step in (-1e-4, 1e-4))
    np.testing.assert_allclose(compressed_sigma, (above - below) / 2e-4, rtol=1e-3)


def test_each_preset_measures_its_own_lines():
    spectra = SpectrumSet.read(
        [galaxy(strength, seed) for seed, strength in enumerate([20, 21, 22, 200, 210])], preset="galaxy"
    )
    model = Model.fit(
        spectra,
        "pca",
        reducer_settings={"n_components": 2},
        clusterer_settings={"n_clusters": 2},
        set_aside_extremes=False,
    )
    weak, strong = dracula.measure_quality(model, spectra, resamples=0).figures["clusters"]
    # The fit allows for the stars' own absorption, which these simulated ones lack.
    assert (weak["h_alpha"], strong["h_alpha"]) == pytest.approx(
        (21, 205), abs=3, rel=0.05
    ) and "si_velocity" not in weak
    assert dracula.plots.mean_spectra(model, spectra).axes[0].child_axes[0].get_xticks().tolist() == list(
        PRESETS["galaxy"].lines.values()
    )


def test_stars_are_reduced_without_their_continuum_and_rebuilt_with_it():
    stars = list(simulate_stars(40))
    spectra = SpectrumSet.read(stars, points=500)
    reddened = Spectrum(stars[2].wavelength, stars[2].flux * np.exp(stars[2].wavelength / 5000))

    def moved(**options):
        model = Model.fit(spectra, "pca", clusterer_settings={"n_init": 1}, **options)
        new = model.apply(reddened)
        features = [new[f"feature_{n}"][0] for n in range(1, 7)]
        rebuilt = model.reduction.rebuilt(model.features, spectra.matrix)
        assert np.median(np.abs(rebuilt - spectra.matrix)) < 0.03
        return np.linalg.norm(features - model.features[2]) / model.features.std(axis=0)[0]

    assert moved() < moved(divide_continuum=False) / 3


@pytest.mark.parametrize("dated", [True, False])
def test_init_writes_one_screen_that_works_on_the_catalogue_beside_it(supernovae, dated):
    rows = read_csv(supernovae / "catalog.csv")
    (supernovae / "catalog.csv").unlink()
    write_csv(supernovae / "mine.csv", [{key: row[key] for key in row if dated or key != "phase"} for row in rows])
    (supernovae / "config.py").unlink()
    supernovae.run("INIT")
    config = load_config(supernovae / "config.py")
    assert len((supernovae / "config.py").read_text().splitlines()) <= 24 and config.preprocess.preset == "supernova"
    assert ({"phase": (-3, 3)} if dated else {}) == config.settings.MASK_WHERE
    supernovae.run("PREPROCESS REDUCTION CLUSTERING", REDUCTION_METHOD="pca", N_JOBS=1)
    supernovae.run("INIT", "--config", "full.py", "--full", "--preset", "Transient")
    assert load_config(supernovae / "full.py").preprocess.preset == "transient"
    assert "# kpca_gamma = None" in (supernovae / "full.py").read_text()
    assert "known ones are supernova" in supernovae.refuse("INIT", "--config", "other.py", "--preset", "comet")


@pytest.mark.parametrize(("preset", "line"), [("star", "Mg b absorption"), ("galaxy", "[O III] 5007 emission")])
@pytest.mark.usefixtures("legible_figures")
def test_real_stars_and_galaxies_need_one_key_and_hear_nothing_of_supernovae(real_data, tmp_path, preset, line):
    with tarfile.open(real_data / "galaxies" / "spectra.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (tmp_path / "catalog.csv").write_bytes((real_data / "galaxies/catalog.csv").read_bytes())
    source = {"SPECTRA": real_data / "stars/lamost_fits"} if preset == "star" else {"CATALOG": "catalog.csv"}
    project = Project(tmp_path, **source, **QUICK_AUTOENCODER)
    text = project.run("ALL") + (project / "report.html").read_text().partition("<script")[0]
    assert f"Preset: {preset}" in text and line in text and len(project.table("prep_data/rows.csv")) >= 118
    assert not any(
        word in text.replace(tmp_path.name, "") for word in ("upernova", "Si II", "phase (d)", "maximum light")
    )


def test_supernovae_with_no_labels_are_typed_before_they_are_taken_for_type_ia():
    def chosen(*kinds):
        spectra = [typical_spectrum(kind, 0.02, phase=5, seed=seed) for seed, kind in enumerate(kinds * 3)]
        return SpectrumSet.read(spectra, redshift=0.02, n_jobs=1).preset

    assert (chosen("Ia-normal", "Ia-91T"), chosen("Ia-normal", "Ia-normal", "Ic")) == ("supernova", "transient")


def test_unnamed_values_that_may_be_magnitudes_are_not_prepared_as_a_flux(tmp_path):
    values = np.transpose([WAVELENGTH, 16 + 0.75 * np.exp(-(((WAVELENGTH - 6150) / 80) ** 2))])
    np.savetxt(tmp_path / "bare.dat", values)
    np.savetxt(tmp_path / "named.dat", values, header="wavelength flux")
    read = SpectrumSet.read(tmp_path, redshift=0, preset="supernova")
    assert len(read) == 1 and "SPECTRA_FLUX_UNIT" in read.rejected["reason"][0] and "bare" in read.rejected["file"][0]
    for unit, dip in (("STmag", 0.5), ("flam", 1.05)):
        read = SpectrumSet.read(tmp_path / "bare.dat", redshift=0, preset="supernova", read_options={"flux_unit": unit})
        assert read.flux[0, 215] == pytest.approx(dip, abs=0.04)


@pytest.mark.parametrize(
    ("spectra_each", "preset", "reducer", "mask"),
    [
        (4, "transient", "Evolution", {}),
        (1, "transient", "Autoencoder", {"phase": (-10, 20)}),
        (4, "supernova", "Autoencoder", {"phase": (-3, 3)}),
    ],
)
def test_init_takes_age_out_as_the_catalogue_allows(supernovae, spectra_each, preset, reducer, mask):
    rows = read_csv(supernovae / "catalog.csv")
    write_csv(supernovae / "catalog.csv", rows[:: 4 // spectra_each])
    supernovae.run("INIT", "--config", "new.py", "--preset", preset)
    settings = load_config(supernovae / "new.py").settings
    assert (reducer, mask) == (settings.REDUCTION_METHOD, settings.MASK_WHERE)
