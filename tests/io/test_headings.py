"""What is understood wins, what is left over is noted, and what is ambiguous is refused."""

import json
from contextlib import suppress

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from sample_spectrum import FLUX, SIGMA, SKY, WAVELENGTH, check, read_as_advised, write_text
from support import Project

from dracula import InputError, read_spectra, read_spectrum
from dracula.io import grid

W = WAVELENGTH
FLAM = u.erg / u.s / u.cm**2 / u.AA


@pytest.fixture
def path(tmp_path):
    return tmp_path / "spectrum"


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("wave_lo wave_hi flux err", (W - 2, W + 2, FLUX, SIGMA)),
        ("# LAMMIN LAMMAX FLAM FLAMERR", (W - 2, W + 2, FLUX, SIGMA)),
        ("wavelength sky object_flux sigma", (W, SKY, FLUX, SIGMA)),
        ("Wavelength SkyFlux SkyErr Flux FluxErr", (W, SKY, 9 * SIGMA, FLUX, SIGMA)),
        ("wave e_flux flux", (W, SIGMA, FLUX)),
        ("wave wave_err flux_model flux_skysub flux_skysub_err", (W, 0 * W + 0.1, SKY, FLUX, SIGMA)),
        ("wave fnu fnu_err flam flam_err", (W, SKY, 9 * SIGMA, FLUX, SIGMA)),
        ("wave counts counts_err flux err", (W, SKY, 9 * SIGMA, FLUX, SIGMA)),
        ("pixel lambda f_lambda df", (np.arange(600), W, FLUX, SIGMA)),
        ("Wavelength (A)   Sky Flux   Flux Density   Flux Error", (W, SKY, FLUX, SIGMA)),
        ("Observed Wavelength Sky Flux Flux Error", (W, SKY, SIGMA)),
        ("# columns: flux wave err", (FLUX, W, SIGMA)),
        (
            "# Column 1: wavelength in nm\n# Column 2: sky\n# Column 3: flux\n# Column 4: error",
            (W / 10, SKY, FLUX, SIGMA),
        ),
        ("; made by IDL\n; flux sigma wave", (FLUX, SIGMA, W)),
        (r"$\lambda$[$\mu$m] $F_\lambda$ $\sigma$", (W / 1e4, FLUX, SIGMA)),
        ("flux x err", (FLUX, W, SIGMA)),
        ("wavelength flux", (W, FLUX, SIGMA)),
        ("# Wavelength calibrated spectrum", (W, FLUX, SIGMA)),
        ("# flux in erg", (W, FLUX, SIGMA)),
        ("# SN2011fe Keck LRIS", (W, FLUX, SIGMA)),
        ("# Final spectrum v2", (W, FLUX, SIGMA)),
        ("# Wavelength range 4000-7000", (W, FLUX, SIGMA)),
        ("Wavelength Relative Flux Error", (W, FLUX, SIGMA)),
        ("wave sky object rms", (W, SKY, FLUX, SIGMA)),
        ("# 1 wavelength\n# 2 sky\n# 3 flux\n# 4 error", (W, SKY, FLUX, SIGMA)),
        ("# wavelength sky flux err" + "\n# one more remark" * 9, (W, SKY, FLUX, SIGMA)),
        ("wave sky flux err\n# Flux rescaled once more", (W, SKY, FLUX, SIGMA)),
        ("wave scale flux err flag", (W, SKY, FLUX, SIGMA, 1 + 0 * W)),
        ("Angstrom Flux Error", (W, FLUX, SIGMA)),
    ],
)
def test_headings_are_understood(path, header, columns):
    write_text(path, *columns, header=header)
    if not any(column is FLUX for column in columns):
        with pytest.raises(InputError, match="known to be the flux"):
            read_spectrum(path)
    else:
        check(read_spectrum(path))


def test_what_is_left_over_is_noted(path):
    meta = read_spectrum(write_text(path, W, SKY, FLUX, SKY, header="wave sky flux odd")).meta
    assert meta["notes"] == ["not used: sky, odd"] and meta["columns"] == {"wavelength": "wave", "flux": "flux"}
    assert read_spectrum(write_text(path, W, FLUX, SIGMA, SKY)).meta["notes"] == ["not used: column 4"]
    assert read_spectrum(write_text(path, W, FLUX, header="wave Kast")).meta["notes"] == ["Kast taken as the flux"]


WRITTEN = st.sampled_from(["text", "csv", "fits", "ascii.ecsv", "votable", "ascii.ipac"])
OTHERS = {"sky": SKY, "pixel": np.arange(600.0), "model_flux": SKY, "foo": SKY, "bar_err": SKY, "x": W + 1, "q2": W * 0}


@given(
    st.sampled_from(["wave", "lambda_obs", "WAVELENGTH", "xx"]),
    st.sampled_from(["flux", "FLAM", "object_flux", "counts", "yy"]),
    st.sampled_from([None, "err", "sigma"]),
    st.sets(st.sampled_from(sorted(OTHERS))),
    st.randoms(use_true_random=False),
    WRITTEN,
)
def test_shuffled_or_added_columns_never_give_another_spectrum(
    tmp_path_factory, axis, flux, error, others, rng, layout
):
    path = tmp_path_factory.getbasetemp() / "shuffled"
    columns = [
        (axis, W),
        (flux, FLUX),
        *([(error, SIGMA)] if error else []),
        *((name, OTHERS[name]) for name in others),
    ]
    rng.shuffle(columns)
    names, values = zip(*columns, strict=True)
    if layout in {"text", "csv"}:
        delimiter = " " if layout == "text" else ","
        write_text(path, *values, header=delimiter.join(names), delimiter=delimiter)
    else:
        Table(values, names=names).write(path, format=layout, overwrite=True)
    if axis != "xx" and flux != "yy":
        check(read_spectrum(path), error=SIGMA if error else None)
    with suppress(InputError):
        check(read_spectrum(path), error=SIGMA if error else None)


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [
        ("wave Extracted pixel err", (W, FLUX, np.arange(600), SIGMA), "1 wave, 2 Extracted, 3 pixel, 4 err"),
        ("wave flux_blue flux_red err", (W, FLUX, SKY, SIGMA), "both 'flux_blue' and 'flux_red'"),
        ("wave flux err sigma", (W, FLUX, SIGMA, SKY), "both 'err' and 'sigma'"),
        ("wave flux err mask", (W, FLUX, SIGMA, 1 + 0 * W), "may mark the good ones"),
        ("frequency flux err", (2.99792458e18 / W, FLUX, SIGMA), "no unit"),
        ("", (W - 2, W + 2, FLUX, SIGMA), "merely repeats"),
        ("", (np.arange(1, 601), W, FLUX, SIGMA), "only count the pixels"),
        ("", (FLUX, W, SIGMA), "looks like the wavelength"),
        ("xx yy zz", (W, FLUX, 1e6 * SKY), "not understood"),
    ],
)
def test_a_refusal_gives_the_key_that_settles_it(path, header, columns, cause):
    (spectrum,) = read_as_advised(write_text(path, *columns, header=header), cause)
    check(spectrum, W - 2 * (cause == "merely repeats"), error=None if cause in {"not understood"} else SIGMA)


def test_a_unit_that_is_no_wavelengths_gives_way_to_the_users(path):
    with pytest.raises(InputError, match="'deg' is not a unit of wavelength; set SPECTRA_WAVELENGTH_UNIT"):
        read_spectrum(write_text(path, W, FLUX, SIGMA, header="wave[deg] flux err"))
    check(read_spectrum(path, wavelength_unit="Angstrom"))


def test_a_mask_that_is_mostly_set_may_be_declared_bad(path):
    write_text(path, W, FLUX, W < 6000, header="wave flux mask")
    check(read_as_advised(path, "may mark", 1)[0], flux=np.where(W < 6000, np.nan, FLUX), error=None)


def test_a_series_is_split_by_its_phase_or_refused(path):
    columns = np.repeat([-5, 0, 12], 600), np.tile(W, 3), np.concatenate([FLUX, 2 * FLUX, 3 * FLUX])
    for spectra in (read_as_advised(write_text(path, *columns), "series"), None):
        spectra = spectra or read_spectra(write_text(path, *columns, header="phase wave flux"))
        assert [one.meta["phase"] for one in spectra] == [-5, 0, 12]
        check(spectra[2], flux=3 * FLUX, error=None)
    assert len(read_as_advised(write_text(path, *columns, header="night wave flux"), "several spectra")) == 3


def test_arms_that_overlap_are_one_spectrum(path):
    pixels = np.r_[0:350, 300:600]
    check(read_spectrum(write_text(path, W[pixels], FLUX[pixels])), error=None)
    check(read_spectrum(write_text(path, np.tile(W, 2), np.tile(FLUX, 2))), error=None)


def test_an_archives_unit_gives_way_to_the_files_and_that_to_the_users(tmp_path):
    write_text(tmp_path / "stated", W, FLUX * W**2, header="wave flux[mJy]")
    write_text(tmp_path / "bare", W, FLUX * W**2)
    write_text(tmp_path / "wrong", W, FLUX, header="wave flux[mJy]")
    (tmp_path / "catalog.csv").write_text("file,Spec. units,flux_unit\nstated,erg/s/cm2/A,\nbare,mJy,\nwrong,,flam\n")
    project = Project(
        tmp_path,
        PREPROCESS_preset="supernova",
        CATALOG="catalog.csv",
        PREPROCESS_deredshift=False,
        PREPROCESS_range=(4200, 6800),
    )
    project.run("PREPROCESS")
    matrix = project.matrix("prep_data/matrix.dat")
    np.testing.assert_allclose(matrix, matrix[[2, 2, 2]], atol=1e-6)


def test_swapped_json_columns_and_wavelengths_that_no_spectrograph_has(path):
    entry = {"data": np.column_stack((FLUX, W)).tolist(), "u_wavelengths": "Angstrom"}
    path.write_text(json.dumps({"SN1": {"spectra": [entry]}}))
    check(read_as_advised(path, "looks like the wavelength")[0], error=None)
    for unit, scale in (("Angstrom", 1e-4), ("um", 1)):
        with pytest.raises(InputError, match=r"spectrograph has.*SPECTRA_WAVELENGTH_UNIT"):
            read_spectrum(write_text(path, W * scale, FLUX, header=f"wave[{unit}] flux"))
    spectrum = read_spectrum(path, wavelength_unit="Angstrom")
    check(spectrum, error=None)
    assert "though the file says um" in spectrum.meta["notes"][0]


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("flux[MJy]", u.MJy),
        ("FLUX_MJY", u.mJy),
        (r"Flux[\muJy]", u.uJy),
        ("abmag", u.ABmag),
        ("mag(ST)", u.STmag),
        ("mag_AB", u.ABmag),
        ("f_nu", u.erg / u.s / u.cm**2 / u.Hz),
        ("nuFnu", u.erg / u.s / u.cm**2),
        ("flux[photlam]", u.photon / u.s / u.cm**2 / u.AA),
    ],
)
def test_other_kinds_of_flux_are_converted_as_astropy_would(path, heading, unit):
    given = (FLUX * FLAM).to_value(unit, u.spectral_density(W * u.AA))
    check(read_spectrum(write_text(path, W, given, header=f"wave {heading}")), error=None)


def test_magnitudes_of_no_stated_system_are_refused(path):
    write_text(path, W, (FLUX * FLAM).to_value(u.ABmag, u.spectral_density(W * u.AA)), header="wave mag")
    check(read_as_advised(path, "magnitudes")[0], error=None)


def test_a_table_s_unit_line_counts_and_the_users_unit_wins(path):
    factor = (1 * FLAM).to_value(u.Jy, u.spectral_density(W * u.AA))
    columns = {"wavelength": W / 1e4 * u.um, "flux": FLUX * factor * u.Jy, "sigma": 1e3 * SIGMA * factor * u.mJy}
    Table(columns).write(path, format="ascii.ipac")
    check(read_spectrum(path))
    check(read_spectrum(path, flux_unit="Other"))
    check(read_spectrum(path, flux_unit="flam"), flux=FLUX * factor, error=SIGMA * factor)


def test_a_rest_frame_column_is_shifted_once_or_its_row_is_rejected(tmp_path):
    grid_ = np.arange(3800.0, 7400, 4)
    flux = 2 + np.sin(grid_ / 200)
    write_text(tmp_path / "observed", 1.02 * grid_, flux)
    write_text(tmp_path / "rest", grid_, flux, header="wavelength_restframe flux")
    write_text(tmp_path / "both", grid_, 1.02 * grid_, flux, header="rest_wave obs_wave flux")
    rows = ["observed,0.02,", "rest,0.02,", "both,,", "rest,0.02,0", "both,0.02,1"]
    (tmp_path / "catalog.csv").write_text("\n".join(["file,z,rest_frame", *rows]))
    project = Project(tmp_path, PREPROCESS_preset="supernova", CATALOG="catalog.csv")
    project.run("PREPROCESS")
    matrix = project.matrix("prep_data/matrix.dat")
    np.testing.assert_allclose(matrix, matrix[[0, 0, 0]], atol=1e-6)
    assert [reason[:10] for reason in project.column("prep_data/rejected.csv", "reason")] == ["two frames"] * 2


def test_the_key_reaches_the_commands_and_takes_several_names(tmp_path):
    write_text(tmp_path / "a", W, SKY, FLUX, header="wave other Extracted")
    write_text(tmp_path / "b", W, FLUX, header="wave flux")
    write_text(tmp_path / "c", W, FLUX)
    project = Project(
        tmp_path,
        PREPROCESS_preset="supernova",
        SPECTRA="[abc]",
        PREPROCESS_deredshift=False,
        PREPROCESS_range=(4200, 6800),
    )
    assert "SPECTRA_COLUMNS" in project.refuse("INSPECT", "a")
    assert "flux from Extracted" in project.run("INSPECT", "a", SPECTRA_COLUMNS={"flux": "extracted"})
    assert "give a list" in project.refuse("INSPECT", "b", SPECTRA_COLUMNS={"flux": "Extracted"})
    assert "is no role" in project.refuse("INSPECT", "a", SPECTRA_COLUMNS={"fluxes": 1})
    project.run("PREPROCESS", SPECTRA_COLUMNS={"flux": ["Extracted", "flux"]})
    matrix = project.matrix("prep_data/matrix.dat")
    np.testing.assert_array_equal(matrix, matrix[[0, 0, 0]])
    assert "SPECTRA_COLUMNS was" in project.refuse("REDUCTION")


def test_fortran_overflows_and_idl_comments(path):
    lines = [f"{wavelength} {flux:.17g}" for wavelength, flux in zip(W, FLUX, strict=True)]
    lines[3], lines[5], lines[7] = f"{W[3]} *********", f"******** {FLUX[5]}", ";" + lines[7]
    path.write_text("\n".join(["**********", *lines]))
    spectrum, kept = read_spectrum(path), ~np.isin(np.arange(600), (5, 7))
    check(spectrum, W[kept], np.where(W[3] == W, np.nan, FLUX)[kept], None)
    assert "****" in spectrum.meta["notes"][0]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_top_of_a_long_headed_file_is_read_line_by_line(path, monkeypatch, newline):
    seen, slowly = [], grid._parse_any
    monkeypatch.setattr(grid, "_parse_any", lambda lines, names: seen.append(len(lines)) or slowly(lines, names))
    wavelength = np.linspace(4000, 7000, 20_000)
    flux = np.interp(wavelength, W, FLUX)
    write_text(path, flux, wavelength, header=f"Å title{newline}{newline}flux wave", newline=newline, encoding="utf-8")
    check(read_spectrum(path), wavelength, flux, None)
    assert max(seen) < 2000


@pytest.mark.parametrize(("days", "is_maximum"), [([0.2], False), ([0.2, 3, 9], False), ([-4, 0.2, 5], True)])
def test_a_derived_maximum_needs_photometry_on_both_sides(path, days, is_maximum):
    event = {
        "maxdate": [{"value": "2016/07/26", "derived": True}],
        "photometry": [{"time": str(57595 + day), "magnitude": "15"} for day in days]
        + [{"time": "57580", "magnitude": "19", "upperlimit": True}],
        "spectra": [
            {"data": np.column_stack((W, FLUX)).tolist(), "exclude": [{"below": "4100"}, {"range": [5000, 5050]}]}
        ],
    }
    path.write_text(json.dumps({"SN1": event}))
    spectrum = read_spectrum(path)
    assert ("t_max" in spectrum.meta) == is_maximum and np.isnan(spectrum.flux).sum() == 20 + 11


@pytest.mark.parametrize(
    ("pixels", "sign", "row", "reason", "mends"),
    [
        (
            np.r_[0:200, 260:600],
            1,
            "1",
            "PREPROCESS_max_gap or set PREPROCESS_keep_partial",
            ["max_gap", "keep_partial"],
        ),
        (np.r_[0:400], 1, "1", "range not covered", ["range", "keep_partial"]),
        (np.r_[0:600], np.where(W > 6500, -1, 1), "1", "not positive", ["range", "keep_partial", "transform"]),
        (np.r_[0:600], 1, "", "no redshift", ["preset"]),
    ],
)
def test_the_mends_for_a_rejected_spectrum_work(tmp_path, pixels, sign, row, reason, mends):
    write_text(tmp_path / "a", W[pixels], (sign * FLUX)[pixels])
    (tmp_path / "catalog.csv").write_text(f"file,rest_frame\na,{row}\n")
    project = Project(tmp_path, PREPROCESS_preset="supernova", CATALOG="catalog.csv", PREPROCESS_range=(4100, 6900))
    assert reason in project.refuse("PREPROCESS")
    values = {"max_gap": 400, "keep_partial": True, "range": (4100, 5900), "transform": "median", "preset": "star"}
    for mend in mends:
        assert "Kept 1 " in project.run("PREPROCESS", **{f"PREPROCESS_{mend}": values[mend]})


@pytest.mark.parametrize("header", ["", "wave flux err"])
def test_the_error_key_overrules_the_scatter(path, header):
    write_text(path, W, FLUX, 1e3 * SIGMA, header=header)
    assert read_spectrum(path).error is None
    check(read_spectrum(path, error_kind="sigma"), error=1e3 * SIGMA)


@pytest.mark.parametrize("scale", [1, 1e16])
@pytest.mark.parametrize("fill", [-2.5e30, -1.7014118e38, 1e20, -999, np.float32(-9999.99), 99999])
@pytest.mark.parametrize("pixels", [slice(300, 301), slice(400)])
def test_a_stand_in_is_a_missing_value(path, scale, fill, pixels):
    written, expected = scale * FLUX, scale * FLUX
    written[pixels], expected[pixels] = fill, np.nan
    spectrum = read_spectrum(write_text(path, W, written))
    check(spectrum, flux=expected, error=None)
    assert "taken as missing" in spectrum.meta["notes"][0]


@pytest.mark.parametrize(
    "flux",
    [
        FLUX * 1e55,
        np.where(W < 6000, 1e-99, FLUX * 1e55),
        np.logspace(-10, 40, len(W)) * (1 + 1e14 * FLUX),
        np.round(FLUX / FLUX.max() * 999),
    ],
    ids=["luminosity", "padded luminosity", "steep model", "counts"],
)
def test_real_fluxes_are_no_stand_ins(path, flux):
    check(read_spectrum(write_text(path, W, flux)), flux=flux, error=None)
