"""Whichever command is asked, a spectrum has one kind, one redshift, and one value under each name."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import real_spectra
from astropy.io import fits, votable
from astropy.table import Table
from support import typical_spectrum, with_host_lines

import dracula
from dracula import Model, Spectrum, SpectrumSet
from dracula.data.columns import definition_of, section_columns, sections
from dracula.data.lines import VACUUM_WAVELENGTH, wavelengths_of
from dracula.data.redshifts import GIVEN, REFINED, Redshift, error_of_given, redshift_of_object
from dracula.data.rows import numbers, texts
from dracula.io.table_writing import write_as, write_ecsv

QUICK = {"reducer_settings": {"n_components": 2}, "clusterer_settings": {"n_clusters": 2, "n_init": 1}}
TRUE_REDSHIFT = 0.0338


def type_ia(seed, redshift=TRUE_REDSHIFT, *, has_host=False):
    spectrum = typical_spectrum("Ia-normal", redshift, seed % 5 - 2, 40, seed)
    flux = with_host_lines(spectrum.wavelength / (1 + redshift), spectrum.flux) if has_host else spectrum.flux
    return Spectrum(spectrum.wavelength, flux)


def tables_of_every_command(spectra, **known):
    found = {"type": dracula.type_supernova(spectra, **known), "atlas": Model.load("ia").apply(spectra, **known)}
    for preset in ("supernova", "transient"):
        prepared = SpectrumSet.read(spectra, preset=preset, fit_redshift=not known, **known)
        found[preset] = dracula.make_tables(Model.fit(prepared, "pca", **QUICK), prepared).spectra
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "known", [{}, {"redshift": TRUE_REDSHIFT}, {"redshift": 0.03}], ids=["fitted", "exact", "rounded"]
)
def test_a_column_of_one_name_is_the_same_from_every_command(known):
    tables = tables_of_every_command([type_ia(seed, has_host=seed % 2) for seed in range(8)], **known)
    # These are a model's own view of a spectrum, or each command's own doubts.
    own = {*section_columns("model"), "flag", "phase_note", "read_notes", "errors_from", "snr", "bridged_angstrom"}
    compared = set()
    for first, second in combinations(tables.values(), 2):
        for name in set(first.colnames) & set(second.colnames) - own:
            if not name.startswith(("feature_", "p_cluster_", "nearest_", "map_")):
                assert texts(first, name).tolist() == texts(second, name).tolist(), name
                compared |= {name} if (texts(first, name) != "").sum() >= 4 else set()
    assert {"redshift", "si_velocity", "si_velocity_error", "si_pew", "dm15", "x1_error"} <= compared
    assert not [name for table in tables.values() for name in table.colnames if not definition_of(name)]


def test_a_rounded_redshift_has_the_error_of_its_rounding_unless_narrow_lines_refine_it():
    spectra = [type_ia(0), type_ia(0, has_host=True)]
    exact, rounded = (Model.load("ia").apply(spectra, redshift=one) for one in (TRUE_REDSHIFT, 0.03))
    assert rounded["redshift_from"].tolist() == [GIVEN, REFINED]
    assert rounded["redshift_error"][0] == pytest.approx(0.01 / np.sqrt(12), abs=1e-5)
    assert rounded["redshift"][1] == pytest.approx(TRUE_REDSHIFT, abs=0.0005)
    assert rounded["si_velocity"][0] - exact["si_velocity"][0] < -900
    for name in ("si_velocity", "feature_1", "feature_2"):
        assert (np.abs(rounded[name] - exact[name]) < 3 * rounded[f"{name}_error"]).all(), name


def test_an_object_takes_the_best_redshift_of_its_spectra_and_a_stated_error_is_kept(tmp_path):
    lines = [("A", 0.03, "", False), ("A", 0.03, "", True), ("B", 0.03, "", False), ("B", 0.0337, "", False)]
    lines += [("C", 0.03, 0.0001, True), ("D", 0.034, "", False)]
    for number, (*_, has_host) in enumerate(lines):
        spectrum = type_ia(number, has_host=has_host)
        np.savetxt(tmp_path / f"{number}.dat", np.transpose([spectrum.wavelength, spectrum.flux]))
    cells = "".join(f"{number}.dat,{name},{z},{error}\n" for number, (name, z, error, _) in enumerate(lines))
    (tmp_path / "catalog.csv").write_text("file,name,redshift,redshift_error\n" + cells)
    rows = SpectrumSet.read(catalog=tmp_path / "catalog.csv", preset="supernova").rows
    assert rows["redshift_from"].tolist() == [REFINED, REFINED, "its object", GIVEN, GIVEN, GIVEN]
    assert rows["redshift"][0] == rows["redshift"][1] == pytest.approx(TRUE_REDSHIFT, abs=0.0005)
    assert rows["redshift"][2:].tolist() == [0.0337, 0.0337, 0.03, 0.034]
    np.testing.assert_array_equal(rows["redshift_error"][2:], [np.nan, np.nan, 0.0001, 0.00029])


def test_the_error_of_rounding_is_the_scatter_that_rounding_gives():
    true = np.random.default_rng(0).uniform(0.01, 2, 5000)
    for decimals in (2, 3):
        errors = error_of_given(true.round(decimals), np.full(len(true), np.nan))
        assert np.median(errors) == pytest.approx(np.std(true.round(decimals) - true), rel=0.03)
    rounded, exact, refined = (
        Redshift(0.03, 0.0029, GIVEN),
        Redshift(0.0312, np.nan, GIVEN),
        Redshift(0.031, 4e-4, REFINED),
    )
    assert redshift_of_object([rounded, refined, exact]) == exact
    assert redshift_of_object([rounded, refined, Redshift(0.04, 0.005)]) == refined


def test_a_wrong_redshift_is_contradicted_and_chooses_no_type(real_data):
    for given in (0.0714, 0.3214):
        (line,) = dracula.type_supernova(real_data / "faults/kinds/wrong_given_redshift.dat", redshift=given)
        assert (line["flag"], line["group"]) == ("contradicts the given redshift", "Ia")
        assert line["fitted_redshift"] == pytest.approx(0.0174, abs=0.006)


@pytest.mark.filterwarnings("ignore:set aside", "ignore:the errors")
def test_a_model_of_galaxies_flags_stars_and_says_what_it_could_not_check(real_data):
    redshifts = 0.0501 + np.arange(30) / 200
    galaxies = [real_spectra.galaxy(seed, redshift, 8) for seed, redshift in enumerate(redshifts)]
    model = Model.fit(SpectrumSet.read(galaxies, redshift=redshifts, preset="galaxy"), **QUICK)
    assert model.supernova_groups == ["galaxy"]
    stars = model.apply([real_spectra.star(seed=seed) for seed in range(5)], redshift=0.00001)
    assert set(stars["flag"]) == {"another type than the training spectra: star"}
    (faint,) = model.apply(real_spectra.galaxy(0, 0.1, 0.2), redshift=0.1001)
    assert "its kind could not be checked: too noisy" in faint["read_notes"]
    model.supernova_groups = []
    with pytest.warns(UserWarning, match="the kind of new spectra is not checked"):
        model.apply(galaxies[0], redshift=0.0501)


def test_every_format_carries_each_columns_unit_meaning_and_ucd(tmp_path):
    prepared = SpectrumSet.read([type_ia(seed) for seed in range(6)], redshift=TRUE_REDSHIFT, preset="supernova")
    prepared.rows["slope"] = 1.0  # The user's own.
    table = dracula.make_tables(Model.fit(prepared, "pca", **QUICK), prepared).spectra
    write_ecsv(tmp_path / "t.ecsv", table)
    write_as(tmp_path / "t.vot", table, "votable")
    write_as(tmp_path / "t.fits", table, "fits")
    expected = ("km / s", "The 1-sigma error of si_velocity", "stat.error;phys.veloc.expansion")
    for read in (Table.read(tmp_path / "t.ecsv"), Table.read(tmp_path / "t.vot")):
        column = read["si_velocity_error"]
        assert (str(column.unit), column.description, column.meta["ucd"]) == expected
        assert read["file"].meta["ucd"] == "meta.id;meta.file" and not read["slope"].description
    header, number = fits.getheader(tmp_path / "t.fits", 1), table.colnames.index("si_velocity_error") + 1
    assert [header[f"{key}{number}"] for key in ("TUNIT", "TCOMM", "TUCD")] == ["km s-1", *expected[1:]]
    assert np.isfinite(numbers(table, "si_velocity_error")).all()


def test_each_column_is_defined_once_with_a_standard_ucd():
    names = [name for key in sections() for name in section_columns(key)]
    assert len(names) == len(set(names))
    for name in names:
        definition = definition_of(name)
        assert votable.ucd.check_ucd(definition.ucd, check_controlled_vocabulary=True) and definition.meaning.isascii()


def test_each_lines_wavelength_in_air_is_the_one_in_its_name():
    for name in VACUUM_WAVELENGTH:
        if (number := name.rpartition(" ")[2]).isdigit():
            assert wavelengths_of(name, medium="air")[0] == pytest.approx(int(number), abs=0.75), name
    # From the tables of NIST.
    assert wavelengths_of("Hα", "Hβ", "Ca K", medium="air") == pytest.approx([6562.80, 4861.33, 3933.66], abs=0.02)


def test_applying_a_stored_network_needs_no_jax(tmp_path):
    spectrum = type_ia(0)
    np.savetxt(tmp_path / "new.dat", np.transpose([spectrum.wavelength, spectrum.flux]))
    rng = np.random.default_rng(0)
    rows = SpectrumSet.from_arrays(rng.normal(5, 1, (60, 40)), rows={"label": ["a", "b"] * 30})
    dracula.train_classifier(rows, steps=5).model.save(tmp_path / "classifier.npz")
    code = (
        "import sys, numpy, dracula; dracula.Model.load('ia').apply('new.dat');"
        "dracula.Model.load('classifier.npz').classify(numpy.random.rand(2, 40)); sys.exit('jax' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
