"""Simulated files in each instrument's layout, built from its documentation."""

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from sample_spectrum import FLUX, SIGMA, SKY, WAVELENGTH, check, read_as_advised

from dracula import InputError, SpectrumSet, read_spectra, read_spectrum

W, PIXEL = WAVELENGTH, np.arange(1, 601)
AXIS = {"CRVAL1": 4000.0, "CRPIX1": 1, "CDELT1": 5.0}
BAD = W == 5000


@pytest.fixture
def path(tmp_path):
    return tmp_path / "spectrum"


def image(data, name=None, **cards):
    return fits.ImageHDU(np.array(data), fits.Header(cards), name=name)


def table(name=None, cards=None, **columns):
    return fits.BinTableHDU(Table(columns), fits.Header(cards or {}), name=name)


def write(path, data=None, *extensions, **cards):
    fits.HDUList([fits.PrimaryHDU(None if data is None else np.array(data), fits.Header(cards)), *extensions]).writeto(
        path, overwrite=True
    )
    return path


def check_masked(spectrum, **expected):
    check(spectrum, **{"flux": np.where(BAD, np.nan, FLUX), "error": np.where(BAD, np.nan, SIGMA)} | expected)


@pytest.mark.parametrize(
    "cards",
    [
        {"CTYPE1": "WAVE", "CUNIT1": "Angstrom", "CRVAL1": 4000.0, "CDELT1": 5.0},
        {"CTYPE1": "WAVE", "CUNIT1": "nm", "CRVAL1": 400.0, "PC1_1": 0.5, "CRPIX1": 1},
        {"CTYPE1": "WAVE-LOG", "CRVAL1": 4e-7, "CDELT1": 4e-10, "CRPIX1": 1},
        {"CTYPE1": "AWAV-F2A", "CUNIT1": "Angstrom", "CRVAL1": 4000.0, "CDELT1": 3.0, "CRPIX1": 1},
        {"CTYPE1": "FREQ-W2F", "CUNIT1": "THz", "CRVAL1": 750.0, "CDELT1": -0.9, "CRPIX1": 1},
        {"CTYPE1": "WAVN", "CUNIT1": "cm-1", "CRVAL1": 25000.0, "CDELT1": -15.0, "CRPIX1": 1},
        {"CTYPE1": "VOPT", "CUNIT1": "km/s", "CRVAL1": 0.0, "CDELT1": 20.0, "CRPIX1": 300, "RESTWAV": 6.563e-7},
        {"CTYPE1": "WAVE-GRI", "CUNIT1": "Angstrom", "CRVAL1": 5200.0, "CDELT1": 2.0, "CRPIX1": 300}
        | {"PV1_0": 3.16e5, "PV1_1": 1, "PV1_2": 13.9},
    ],
)
def test_standard_axes_agree_with_wcslib(path, cards):
    axis = WCS(fits.Header(cards)).pixel_to_world_values(PIXEL - 1) * WCS(fits.Header(cards)).wcs.cunit[0]
    equivalent = u.doppler_optical(6563 * u.AA) if cards["CTYPE1"] == "VOPT" else u.spectral()
    check(read_spectrum(write(path, FLUX, **cards)), axis.to_value(u.AA, equivalent), error=None)


def test_an_axis_in_a_table(path):
    coordinates = table("WCS-TAB", COORDS=(W**1.01).reshape(1, -1, 1))
    cards = {"CTYPE1": "WAVE-TAB", "CUNIT1": "Angstrom", "PS1_0": "WCS-TAB", "PS1_1": "COORDS"}
    check(read_spectrum(write(path, FLUX, coordinates, **cards, CRVAL1=1, CRPIX1=1, CDELT1=1)), W**1.01, error=None)


def multispec(*entries):
    text = "wtype=multispec " + " ".join(f'spec{number} = "{entry}"' for number, entry in enumerate(entries, 1))
    cards = {f"WAT2_{number + 1:03}": text[68 * number : 68 * number + 68] for number in range(len(text) // 68 + 1)}
    return cards | {"CTYPE1": "MULTISPE", "WAT1_001": "wtype=multispec units=Angstroms"}


def cubic_spline(coefficients, pieces):
    position = (PIXEL - 1) / 599 * pieces
    piece = np.minimum(position.astype(int), pieces - 1)
    b = position - piece
    a = 1 - b
    weights = a**3, 1 + 3 * a * (1 + a * b), 1 + 3 * b * (1 + a * b), b**3
    return sum(np.array(coefficients)[piece + index] * weight for index, weight in enumerate(weights))


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("1 3.6 0.0004 600 0.01 1 2", 10 ** (3.6 + 0.0004 * (PIXEL - 1)) / 1.01),
        ("2 0 0 600 0 1 2 0.5 0 1 2 1 600 5497.5 1497.5", W),
        ("2 0 0 600 0 1 2 1 8 2 2 1 600 5497.5 1497.5 3 0 1 2 1 600 5497.5 1497.5", W + 2),
        ("2 0 0 600 0 1 2 1 0 3 2 1 600 500 700 950 1100 1300", cubic_spline([500, 700, 950, 1100, 1300], 2)),
        ("2 0 0 600 0 1 2 1 0 4 2 1 601 4000 5000 7000", np.interp(PIXEL, [1, 301, 601], [4000, 5000, 7000])),
        ("2 0 0 600 0 1 2 1 0 5 600 " + " ".join(map(str, W + PIXEL % 2)), W + PIXEL % 2),
        ("2 0 0 600 0 1 2 1 0 6 6 0 1 4000 101 4600 600 7000", np.interp(PIXEL, [1, 101, 600], [4000, 4600, 7000])),
    ],
    ids=["log", "weight", "two functions", "cubic spline", "linear spline", "each pixel", "sampled"],
)
def test_multispec_functions(path, entry, expected):
    check(read_spectrum(write(path, FLUX, **multispec("1 1 " + entry))), expected, error=None)


def test_a_section_of_a_multispec_image_keeps_its_own_lines(path):
    cards = multispec(*(f"{n} 1 0 {1000 * n + 3000} 5 {count} 0 1 2" for n, count in ((1, 600), (2, 600), (3, 400))))
    assert read_spectrum(write(path, FLUX, **cards, WAXMAP01="1 0 0 1")).wavelength[0] == 5000
    found = read_spectra(write(path, [FLUX, FLUX], **cards, LTV2=-1, LTV1=-10))
    assert [(one.wavelength[0], len(one.flux)) for one in found] == [(5050, 590), (6050, 390)]


@pytest.mark.parametrize(("card", "at_rest"), [("0.03 all", True), ("9000. km/s all", True), ("-21.5 km/s all", False)])
def test_dopcor_removes_a_redshift_or_only_the_earths_motion(path, card, at_rest):
    assert read_spectrum(write(path, FLUX, **AXIS, DOPCOR01=card)).meta.get("rest_frame", False) == at_rest


def test_a_stale_unit_gives_way_to_irafs_or_the_users(path):
    check(read_spectrum(write(path, FLUX, **AXIS, CUNIT1="deg", WAT1_001="wtype=linear units=angstroms")), error=None)
    check(read_spectrum(write(path, FLUX, **AXIS, CUNIT1="nm", WAT1_001="units=angstroms")), error=None)
    with pytest.raises(InputError, match="'deg' is not a unit of wavelength"):
        read_spectrum(write(path, FLUX, **AXIS, CUNIT1="deg"))
    check(read_spectrum(path, wavelength_unit="Angstrom"), error=None)


@pytest.mark.parametrize(
    ("rows", "cards"),
    [
        ([FLUX, SKY, SIGMA**2], AXIS | {"ROW1": "Spectrum", "ROW2": "Sky", "ROW3": "Variance"}),
        ([SKY, SIGMA, FLUX], AXIS | {"ARRAY1": "SKY", "ARRAY2": "ERROR", "ARRAY3": "SPECTRUM"}),
        ([W, FLUX, SIGMA], {}),
        (np.transpose([W, FLUX, SIGMA]), {}),
        ([W / 1e4, FLUX, SIGMA, 0 * W], {"XUNITS": "um"}),
        ([[W[:300] / 1e4, FLUX[:300], SIGMA[:300]], [W[300:] / 1e4, FLUX[300:], SIGMA[300:]]], {"XUNITS": "um"}),
    ],
)
def test_rows_that_are_one_spectrums_parts(path, rows, cards):
    check(read_spectrum(write(path, rows, **cards)))


def test_rows_with_no_names_are_never_taken_for_spectra(path):
    apertures = {f"APNUM{row}": f"{row} 1" for row in range(1, 5)}
    check(read_as_advised(write(path, [FLUX, SIGMA**2, SKY, W], **AXIS, **apertures), "no names")[0], error=None)
    check(read_spectrum(path, columns={"flux": 1, "variance": 2}))
    assert len(read_as_advised(write(path, [FLUX] * 3, **AXIS), "no names", 1)) == 3
    slit = write(path, [FLUX] * 20, image([SIGMA] * 20, "ERR"), **AXIS, DISPAXIS=1)
    check(read_as_advised(slit, "not an extracted spectrum")[19])


def test_extensions_by_name_or_by_number(path):
    check(
        read_spectrum(
            write(path, None, image(SKY, "SKY", **AXIS), image(FLUX, "SCI", **AXIS), image(SIGMA**-2, "IVAR"))
        )
    )
    assert read_spectrum(write(path, FLUX, image(SIGMA), **AXIS)).meta["notes"] == ["not used: column 2"]
    check(read_spectrum(path, columns={"sigma": 2}))
    check(read_spectrum(write(path, FLUX, image(SKY, "RAW_FLUX"), image(SIGMA, "ERRS"), **AXIS)))
    twins = write(path, None, image(FLUX, "SCI", **AXIS), image(SKY, "SPECTRUM", **AXIS))
    check(read_as_advised(twins, "could be the flux")[0], error=None)


def test_rows_of_arrays_are_segments_or_sources(path):
    halves = {"WAVE": W.reshape(2, -1), "FLUX": FLUX.reshape(2, -1), "ERR": SIGMA.reshape(2, -1)}
    check(read_spectrum(write(path, None, table(**halves))))
    assert [
        one.meta["name"] for one in read_spectra(write(path, None, table(SOURCE_ID=[7, 8], **halves), OBJECT="F"))
    ] == [
        "F source 7",
        "F source 8",
    ]
    assert len(read_spectra(write(path, None, table(WAVE=[W, W + 20], FLUX=[FLUX, SKY])))) == 2


def test_eso_and_calspec_columns(path):
    columns = {"WAVE": [W], "BGFLUX_REDUCED": [SKY], "FLUX_REDUCED": [FLUX], "ERR_REDUCED": [SIGMA]}
    check_masked(read_spectrum(write(path, None, table(**columns, QUAL_REDUCED=[BAD * 4]))))
    check(read_spectrum(write(path, None, table(**columns, FLUX=[2 * FLUX], ERR=[2 * SIGMA]))), W, 2 * FLUX, 2 * SIGMA)
    check_masked(
        read_spectrum(
            write(path, None, table(WAVELENGTH=W, FLUX=FLUX, SYSERROR=SKY, STATERROR=SIGMA, DATAQUAL=~BAD * 1))
        )
    )


@pytest.mark.parametrize(
    ("names", "count"), [(("COADD_B", "COADD_R", "B-1", "R-1"), 1), (("B-1", "R-1", "B-2", "R-2"), 2)]
)
def test_lamost_medium_resolution_joins_its_arms(path, names, count):
    arms = [
        table(name, FLUX=FLUX[part], IVAR=SIGMA[part] ** -2, LOGLAM=np.log10(W[part]), PIXMASK=BAD[part] * 1)
        for name, part in zip(names, [slice(300), slice(300, None)] * 2, strict=True)
    ]
    found = read_spectra(write(path, None, *arms, TELESCOP="LAMOST"))
    assert len(found) == count
    check_masked(found[0])


@pytest.mark.parametrize(
    ("target", "warning", "expected"),
    [("GALAXY", 0, ("GALAXY", 0.5)), ("QSO", 0, ("QSO", 2.0)), ("SKY", 1, (None, None)), ("QSO", 4, ("QSO", None))],
)
def test_which_sdss_fit_counts(path, target, warning, expected):
    fit = {"CLASS": ["QSO"], "SUBCLASS": [" "], "Z": [2.0], "CLASS_NOQSO": ["GALAXY"], "Z_NOQSO": [0.5]}
    coadd = table(flux=FLUX, loglam=np.log10(W), ivar=SIGMA**-2)
    meta = read_spectrum(write(path, None, coadd, table(OBJTYPE=[target], ZWARNING=[warning], **fit))).meta
    assert (meta.get("label"), meta.get("redshift")) == expected


def test_pypeit_objects_and_orders(path):
    def extraction(name, part=slice(None), **cards):
        values = {"WAVE": W, "FLAM": FLUX, "FLAM_IVAR": SIGMA**-2, "MASK": ~BAD}
        return table(name, cards, **{f"BOX_{key}": column[part] for key, column in values.items()})

    found = read_spectra(write(path, None, extraction("SPAT1"), extraction("SPAT2"), PYP_SPEC="x", TARGET="mask"))
    assert len(found) == 2 and "name" not in found[0].meta and found[0].meta["medium"] == "vacuum"
    orders = [extraction(f"OBJ1-ORDER{n}", slice(300 * n, 300 * n + 300), ECH_OBJID=1) for n in (1, 0)]
    check_masked(read_spectrum(write(path, None, *orders, PYP_SPEC="x")))


def test_whole_two_degree_field_files(path):
    picture, cards = np.ones((49, 49)), AXIS | {"OBSRA": 1.0, "OBSDEC": -0.5, "Z": 0.1, "QUALITY": 4}
    spectrum = read_spectrum(write(path, picture, image([FLUX, SIGMA**2, SKY], "SPECTRUM", **cards)))
    check(spectrum)
    assert (spectrum.meta["redshift"], spectrum.meta["ra"]) == (0.1, pytest.approx(57.29578))
    arms = [image([SKY, SIGMA**2, SKY], f"SPECTRUM {arm}", **cards) for arm in "VR"]
    spliced = image([FLUX, SIGMA**2, SKY, W], "SPECTRUM VR", **cards | {"QUALITY": 1})
    spectrum = read_spectrum(write(path, None, image(picture, "SSS_B"), *arms, spliced))
    check(spectrum)
    assert "redshift" not in spectrum.meta and spectrum.meta["ra"] == 1


def test_an_apogee_visit(path):
    chips = [image(values[::-1].reshape(3, -1)) for values in (FLUX, SIGMA, (BAD * 2).astype("i2"), W)]
    check_masked(read_spectrum(write(path, None, *chips, TELESCOP="apo25m")))


@pytest.mark.filterwarnings("ignore")
def test_a_kind_that_specutils_reads_needs_no_name(path):
    cards = AXIS | {"CTYPE1": "WAVE", "CUNIT1": "Angstrom", "BUNIT": "erg / (s cm2 Angstrom)"}
    flux, sigma = 1e16 * FLUX, 1e16 * SIGMA
    parts = [image(values, **cards) for values in (sigma**2, 0 * W, 2 * flux, sigma**2, 0 * W)]
    combined, epoch = read_spectra(write(path, flux, *parts, **cards, REFERENC="ozdes"))
    check(combined, W, flux, sigma)
    assert epoch.meta["format"] == "specutils OzDES"


@pytest.mark.parametrize("layout", ["csv", "ascii.ecsv", "fits", "votable", "binary2", "by pixel"])
def test_gaia_in_each_form(path, layout):
    wavelength, flux, sigma = np.arange(3360.0, 10201, 20), FLUX[:343], SIGMA[:343]
    ids = [5853498713190525696, 5853498713190525697]
    sources = Table({"source_id": ids, "solution_id": [1, 1], "ra": [10.0, 11.0], "dec": [-5.0, 5.0]})
    if layout == "by pixel":
        sources = sources[np.repeat([0, 1], 343)]
        sources["wavelength"], sources["flux"], sources["flux_error"] = np.tile([wavelength / 10, flux, sigma], 2)
    else:
        cells = [str(tuple(values.tolist())) if layout == "csv" else values for values in (flux, sigma)]
        sources["flux"], sources["flux_error"] = ([cell] * 2 for cell in cells)
    options = {"binary2": {"format": "votable", "tabledata_format": "binary2"}, "by pixel": {"format": "csv"}}
    sources.write(path, **options.get(layout, {"format": layout}))
    found = read_spectra(path)
    check(found[1], wavelength, flux, sigma)
    assert [(one.meta["name"], one.meta["ra"]) for one in found] == [(f"Gaia {ids[0]}", 10), (f"Gaia {ids[1]}", 11)]


def test_a_votable_that_points_elsewhere_is_not_followed(path):
    path.write_text(f'<VOTABLE><RESOURCE><TABLE><DATA><FITS><STREAM href="{path.as_uri()}"/></FITS></DATA></TABLE>')
    with pytest.raises(InputError, match="only points to its data"):
        read_spectrum(path)


@pytest.mark.parametrize(
    ("ra", "dec"), [("01:30:00.0", "-00:30:00"), (22.5, -0.5), ((1.5, "[hours]"), -0.5), ("01 30 00", "-0 30 00.0")]
)
def test_positions(path, ra, dec):
    hdu = fits.PrimaryHDU(FLUX, fits.Header(AXIS))
    hdu.header["RA"], hdu.header["DEC"] = ra, dec
    hdu.writeto(path)
    assert [read_spectrum(path).meta[key] for key in ("ra", "dec")] == [22.5, -0.5]


def test_an_extensions_axis_takes_nothing_from_the_primary_header(path):
    check(
        read_spectrum(write(path, None, image(FLUX, "FLUX", **AXIS), CRVAL1=150.0, CD1_1=5e-5, CRPIX1=19)), error=None
    )


@pytest.mark.parametrize(
    ("card", "medium"), [(1, "vacuum"), ("T", "vacuum"), (True, "vacuum"), (0, "air"), ("no", "air")]
)
def test_the_vacuum_card(path, card, medium):
    assert read_spectrum(write(path, FLUX, **AXIS, VACUUM=card)).meta["medium"] == medium


def test_units_that_disagree_are_settled_by_the_range_or_refused(path):
    cards = {"CRPIX1": 1, "CDELT1": 0.5, "CUNIT1": "nm", "WAT1_001": "units=angstroms"}
    check(read_spectrum(write(path, FLUX, CRVAL1=400.0, **cards)), error=None)
    with pytest.raises(InputError, match="the right one of 'nm', 'Angstrom'"):
        read_spectrum(write(path, FLUX, CRVAL1=1200.0, **cards))
    assert read_spectrum(path, wavelength_unit="nm").wavelength[0] == 12000


ORDERS = np.array([np.arange(start, start + 200) for start in range(0, 401, 50)])
"""The pixels of nine orders, which cover the range three times."""


def test_echelle_orders_are_one_spectrum_for_each_exposure(path):
    orders = {"WAVELENGTH": W[ORDERS][::-1], "FLUX": FLUX[ORDERS][::-1]}
    check(read_spectrum(write(path, None, table(**orders))), error=None)
    twice = read_spectra(write(path, None, table(**{name: np.r_[one, one] for name, one in orders.items()})))
    assert [len(one.flux) for one in twice] == [600, 600]
    np.savetxt(path, np.transpose([W[ORDERS].ravel(), FLUX[ORDERS].ravel()]))
    check(read_spectrum(path), error=None)


def test_the_orders_of_an_image_are_joined_only_if_they_are_calibrated(path):
    cards = multispec(*(f"{n} {n} 0 {W[order[0]]} 5 200 0 1 2" for n, order in enumerate(ORDERS, 1)))
    check(read_spectrum(write(path, FLUX[ORDERS], **cards, BUNIT="erg/cm2/s/A")), error=None)
    assert len(read_spectra(write(path, FLUX[ORDERS], **cards))) == len(ORDERS)


def test_fibres_with_no_target_are_listed_and_keep_their_places(path, tmp_path):
    fibres = table("FIBRES", NAME=["SKY1", "a", "PARKED", "b"], TYPE=list("SPNP"))
    write(path, [SKY, FLUX, SKY, 2 * FLUX], image([SIGMA**2] * 4, "VARIANCE"), fibres, **AXIS, OBJECT="field")
    with pytest.warns(UserWarning, match="fibre"):
        assert [one.meta["name"] for one in read_spectra(path)] == ["a", "b"]
    spectra = SpectrumSet.read(path, preset="star", range=(4100, 6900))
    assert spectra.rows["spectrum"].tolist() == [1, 3]
    assert [reason.partition(":")[0] for reason in spectra.rejected["reason"]] == ["a sky fibre", "an unused fibre"]


@pytest.mark.parametrize("names", [("SCI", "VAR", "SCI", "VAR"), ("FLUX1", "VAR1", "FLUX2", "VAR2")])
def test_each_aperture_has_its_own_extensions(path, names):
    values = FLUX, SIGMA**2, 2 * FLUX, 4 * SIGMA**2
    first, second = read_spectra(write(path, None, *(image(*pair, **AXIS) for pair in zip(values, names, strict=True))))
    check(first)
    check(second, W, 2 * FLUX, 2 * SIGMA)


def test_a_recogniser_that_fails_has_not_recognised(path, monkeypatch):
    monkeypatch.setattr("dracula.io.formats.fits_files.SURVEYS", [lambda hdus, options: hdus["nothing"]])
    check(read_spectrum(write(path, FLUX, **AXIS)), error=None)


def test_euclid_masks_only_its_serious_flags_and_leaves_out_the_dithers(path):
    columns = {"WAVELENGTH": W, "SIGNAL": FLUX, "MASK": 2 + 64 * BAD, "QUALITY": 0 * W + 0.9, "VAR": SIGMA**2}
    parts = table("0_COMBINED1D_SIGNAL", **columns), table("0_DITH1D_1_SIGNAL", **columns)
    check_masked(spectrum := read_spectrum(write(path, None, table("0_META", {"OBJ_ID": 12}, N=[1]), *parts)))
    assert spectrum.meta["name"] == "Euclid 12"


def test_flags_that_are_mostly_set_get_no_advice_to_trust_or_invert_them(path):
    write(path, None, table(WAVE=W, FLUX=FLUX, ERR=SIGMA, MASK=2 + BAD + 4 * (W == 6000)))
    check(read_as_advised(path, "holds flags")[0])


def test_sdss_v_visits(path):
    flags, cards = 4 + 2**25 * BAD, {"CRVAL": 3.6, "CDELT": 4e-4, "NPIXELS": 600}
    visits = table("BOSS/APO", cards, sdss_id=[7, 7], flux=[FLUX] * 2, ivar=[SIGMA**-2] * 2, pixel_flags=[flags] * 2)
    for visit in read_spectra(write(path, None, visits, V_ASTRA="0.6.0")):
        check_masked(visit, wavelength=10 ** (3.6 + 4e-4 * (PIXEL - 1)))
        assert (visit.meta["name"], visit.meta["rest_frame"], visit.meta["medium"]) == ("SDSS-V 7", True, "vacuum")


def test_a_column_that_cannot_be_the_wavelength_is_not_proposed(path):
    with pytest.raises(InputError, match="'wavelength': its name or number"):
        read_spectrum(write(path, None, table(star=[7], flux=[FLUX])))
