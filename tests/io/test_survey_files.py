"""Files of many spectra or many columns, of which only what is needed is read."""

import hashlib
import io
import tarfile

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from sample_spectrum import FLUX, SIGMA, WAVELENGTH

from dracula import InputError, SpectrumSet, read_spectra
from dracula.io import reading
from dracula.io.formats.fits_columns import column_names, column_values
from dracula.project import fingerprints


def assert_as_astropy_reads_it(data):
    with fits.open(io.BytesIO(data)) as hdus:
        for hdu in (hdu for hdu in hdus[1:] if not hdu.is_image):
            assert column_names(hdu) == {name.upper() for name in hdu.columns.names}
            names = [column.name for column in hdu.columns if column.format[-1] in "AIJKED" and not column.dim]
            found = column_values(hdu, [name.upper() for name in names])
            for name in names:
                cells = np.asarray(hdu.data[name])
                np.testing.assert_array_equal(
                    found[name.upper()], np.char.rstrip(cells.astype(str)) if cells.dtype.kind in "SU" else cells
                )


def test_columns_are_astropys_whatever_lies_before_them():
    columns = [
        fits.Column("bits", "11X", array=np.ones((2, 11), bool)),
        fits.Column("ragged", "PE()", array=[np.ones(3), np.ones(1)]),
        fits.Column("grid", "6D", dim="(3,2)", array=np.ones((2, 2, 3))),
        fits.Column("it's a/b", "8A", array=["STAR", "QSO"]),
        fits.Column("unsigned", "K", bzero=2**63, array=np.array([5, 2**63 + 7], np.uint64)),
        fits.Column("scaled", "E", bscale=0.5, bzero=1.0, array=[3.5, 4]),
        fits.Column("Z", "E", array=[0.1, 0.2]),
    ]
    fits.BinTableHDU.from_columns(columns).writeto(file := io.BytesIO())
    assert_as_astropy_reads_it(file.getvalue())


def test_the_columns_of_real_sdss_files(real_data):
    with tarfile.open(real_data / "survey/raw.tar.xz") as archive:
        for member in [member for member in archive if member.isfile()][::25]:
            assert_as_astropy_reads_it(archive.extractfile(member).read())


def write_coadd(path, n_targets, n_rows=None):
    """Simulated. The first fibre is on the sky, and target n has n + 1 times the usual flux."""
    scales = np.arange(n_targets + 1.0)[:n_rows, None].clip(1)
    fibres = Table({"TARGETID": np.arange(n_targets + 1) + 100, "OBJTYPE": ["SKY"] + ["TGT"] * n_targets})
    hdus = [fits.PrimaryHDU(), fits.BinTableHDU(fibres, name="FIBERMAP")]
    for arm, part in (("B", slice(310)), ("R", slice(300, None))):
        images = {"WAVELENGTH": WAVELENGTH[part], "FLUX": scales * FLUX[part], "IVAR": (scales * SIGMA[part]) ** -2}
        hdus += [fits.ImageHDU(image, name=f"{arm}_{name}") for name, image in images.items()]
    fits.HDUList(hdus).writeto(path)
    return path


def test_catalogue_rows_that_choose_spectra_of_one_file_work_out_only_those(tmp_path, monkeypatch):
    path, chosen = write_coadd(tmp_path / "coadd.fits", 40), [32, 3, 18, 3, 41]
    interpreted, interpret = [], reading.interpret
    monkeypatch.setattr(reading, "interpret", lambda *given: interpreted.append(given) or interpret(*given))
    catalog = Table({"file": [str(path)] * 5, "spectrum": chosen})
    found = SpectrumSet.read(catalog=catalog, preset="star", range=(4200, 6800), points=100, transform="none")
    assert len(interpreted) == 2 * 4, "to prepare them, and to tell their kind"
    assert "the file holds 41" in found.rejected["reason"][0]
    assert found.rows["name"].tolist() == ["132", "103", "118", "103"]
    np.testing.assert_allclose(found.matrix[:, 50] / found.matrix[1, 50], np.array([32, 3, 18, 3]) / 3, rtol=1e-5)


def test_a_coadd_whose_images_lack_rows_is_refused(tmp_path):
    with pytest.raises(InputError, match="one row for each line of its FIBERMAP"):
        read_spectra(write_coadd(tmp_path / "coadd.fits", 5, n_rows=3))


def test_a_file_that_many_rows_name_is_fingerprinted_once(tmp_path, monkeypatch):
    paths = [str(tmp_path / name) for name in "abaab"]
    for name in "ab":
        (tmp_path / name).write_text(name)
    read, digest = [], fingerprints._digest
    monkeypatch.setattr(fingerprints, "_digest", lambda path: read.append(path) or digest(path))
    expected = hashlib.sha256(b"".join(hashlib.sha256(name.encode()).digest() for name in "abaab")).hexdigest()[:32]
    assert fingerprints.Fingerprints(tmp_path / "store").of_many(paths) == expected and len(read) == 2
