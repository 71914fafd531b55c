"""Which spectra are one object, and the numbers that they give together."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from real_spectra import galaxy
from support import Project, typical_spectrum, write_csv

from dracula import Spectrum, SpectrumSet, type_with_evidence
from dracula.data.kinds import category_of
from dracula.data.objects import told_apart
from dracula.data.redshifts import agreeing, allowed_ranges

MASK = [0.017, 0.0215, 0.026, 0.0284, 0.033, 0.041, 0.047]


def save_fits(path, spectrum, **cards):
    columns = {"wavelength": spectrum.wavelength, "flux": spectrum.flux}
    hdus = fits.HDUList([fits.PrimaryHDU(), fits.table_to_hdu(Table(columns))])
    hdus[0].header.update({"VACUUM": True} | cards)
    path.parent.mkdir(exist_ok=True)
    hdus.writeto(path)


@pytest.fixture
def slit_mask(tmp_path, real_data):
    """Galaxies whose headers all name the mask, and give its centre."""
    for number, redshift in enumerate(MASK):
        save_fits(tmp_path / f"spectra/{number}.fits", galaxy(number, redshift=redshift), OBJECT="mask1", RA=10, DEC=5)
    return Project(tmp_path, PREPROCESS_preset="galaxy", PREPROCESS_fit_redshift=True)


@pytest.mark.parametrize("catalogued", ["", 0.0284])
def test_the_galaxies_of_a_slit_mask_keep_their_own_redshifts(slit_mask, catalogued):
    rows = [{"file": f"spectra/{row}.fits", "redshift": catalogued if row == 3 else ""} for row in range(len(MASK))]
    write_csv(slit_mask / "catalog.csv", rows)
    slit_mask.configure(CATALOG="catalog.csv").run("PREPROCESS")
    slit_mask.run("TYPE", "--catalog", "catalog.csv", "--plots", 0)
    for table in ("prep_data/rows.csv", "typed/objects.csv"):
        assert np.float64(slit_mask.column(table, "redshift")) == pytest.approx(MASK, abs=2e-4)
        assert slit_mask.column(table, "name") == [f"mask1 ({number})" for number in range(1, 8)]
    spectra = SpectrumSet.read(catalog=slit_mask / "catalog.csv", preset="galaxy", fit_redshift=True)
    assert spectra.objects.tolist() == list(range(7))


def test_under_the_users_own_name_the_disagreement_is_flagged(slit_mask):
    rows = [{"file": f"spectra/{row}.fits", "name": "mine", "redshift": "" if row else 0.017} for row in (0, 1)]
    write_csv(slit_mask / "catalog.csv", rows)
    assert "mine may be several objects" in slit_mask.configure(CATALOG="catalog.csv").run("PREPROCESS")
    assert ["disagree" in one for one in slit_mask.column("prep_data/rows.csv", "type_check")] == [False, True]
    (line,) = type_with_evidence([slit_mask / row["file"] for row in rows], name="mine").objects
    assert line["flag"] == "its spectra disagree: their redshifts run from 0.0170 to 0.0215"
    assert np.isnan(line["redshift"])


def test_positions_tell_objects_apart_or_flag_them(tmp_path, real_data):
    for number, dec in enumerate([5, 5.1, 5.001]):
        save_fits(tmp_path / f"{number}.fits", galaxy(number, redshift=0.03), OBJECT="field", RA=10, DEC=dec)
    found = type_with_evidence(tmp_path)
    assert found.types["name"].tolist() == ["field (1)", "field (2)", "field (1)"] and set(found.objects["flag"]) == {
        ""
    }
    assert "positions lie 360 arcseconds apart" in type_with_evidence(tmp_path, name="mine").objects["flag"][0]


def test_one_odd_epoch_among_many_leaves_the_rest_together():
    rows = Table({"name": ["SN"] * 7, "name_from": ["header"] * 7, "redshift": [0.3, *[0.0201] * 5, np.nan]})
    assert told_apart(rows)["name"].tolist() == ["SN (1)", *["SN (2)"] * 6]
    assert told_apart(rows[1:])["name"].tolist() == ["SN"] * 6


def test_three_real_supernovae_with_one_header_name(real_data):
    objects = type_with_evidence(real_data / "faults/files/one_header_name").objects
    assert (np.abs(objects["redshift"] - [0.027, 0.0149, 0.0114]) < 1.5 * objects["redshift_error"]).all()


@given(st.lists(st.tuples(st.floats(0, 0.05), st.floats(0, 0.005)), min_size=1, max_size=8))
def test_the_most_measurements_that_agree_are_found(pairs):
    low, high = allowed_ranges(*np.transpose(pairs))
    found = agreeing(*np.transpose(pairs))
    assert low[found].max() <= high[found].min()
    assert found.sum() == max(((low <= place) & (high >= place)).sum() for place in (*low, *high))


def epochs(redshift, phases, **how):
    spectra = [typical_spectrum("Ia-normal", redshift, phase, seed=seed, **how) for seed, phase in enumerate(phases)]
    metas = ({"name": "A", "mjd": 60000 + phase * (1 + redshift)} for phase in phases)
    return [Spectrum(one.wavelength, one.flux, None, meta) for one, meta in zip(spectra, metas, strict=True)]


def test_the_date_of_maximum_allows_for_time_dilation():
    found = type_with_evidence(epochs(0.4, [9]), redshift=0.4001)
    (line,), (one,) = found.types, found.objects
    phase = (line["phase"] + line["match_phase"]) / 2
    assert phase > 5 and one["t_max"] == pytest.approx(line["mjd"] - 1.4 * phase, abs=0.06)
    assert one["t_max_error"] == pytest.approx(1.4 * line["phase_error"], abs=0.06)


def test_many_epochs_do_not_average_away_what_they_share():
    found = type_with_evidence(epochs(0.05, [0] * 25, snr=40))
    lines, (one,) = found.types, found.objects
    assert one["t_max_error"] >= 0.49 * 1.05 * lines["phase_error"].min()
    assert one["redshift_error"] >= lines["redshift_error"].min()


def test_an_objects_probability_is_the_geometric_mean_of_its_epochs_a_little_sharpened():
    found = type_with_evidence([typical_spectrum("Ia-normal", 0.05, 0, 1.6, seed) for seed in range(6)], name="A")
    names = [name[2:] for name in found.types.colnames if name.startswith("p_")]
    categories = sorted(set(map(category_of, names)))
    each = [sum(found.types[f"p_{name}"] for name in names if category_of(name) == one) for one in categories]
    odds = np.prod(np.array(each) + 0.003, axis=1) ** 6**-0.8
    assert set(found.types["kind"]) == {"transient"}
    assert found.objects["probability"][0] == pytest.approx(odds.max() / odds.sum(), abs=1e-3)
