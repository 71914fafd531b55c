"""No full path reaches a model file or a page."""

import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_csv

import dracula
from dracula.core.private_paths import PrivatePaths, private_names
from dracula.data.annotations import Annotation, places_of
from dracula.data.rows import from_records, with_ids


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["/home/me/work/a/x.dat", "/home/me/work/b/y.dat"], ["a/x.dat", "b/y.dat"]),
        (["/home/me/x.dat", "/mnt/secret/y.fits[2]", "z.dat"], ["x.dat", "y.fits[2]", "z.dat"]),
        (["/home/me/1/x.dat", "/mnt/secret/2/x.dat"], ["1/x.dat", "2/x.dat"]),
        (["C:/Users/me/x.dat", "~/my data/y.dat"], ["x.dat", "y.dat"]),
    ],
)
def test_only_what_tells_the_files_apart_is_kept(files, names):
    assert private_names(files) == names


def test_sentences_and_files_from_elsewhere():
    private = PrivatePaths(["/my data/x.dat", "/mnt/y.dat"])
    assert private("set aside: /my data/x.dat, /other/place/z.dat.") == "set aside: x.dat, z.dat."
    assert private("/old/night/x.dat") == "night/x.dat"
    assert [private(text) for text in ("Ib/c", "flux in erg /s/cm2/Hz")] == ["Ib/c", "flux in erg /s/cm2/Hz"]


@given(
    st.lists(
        st.lists(st.sampled_from("abc"), max_size=5).map(lambda parts: "/".join(["", *parts, "x.dat"])),
        min_size=1,
        max_size=5,
        unique=True,
    )
)
def test_each_private_name_finds_its_own_file_again(files):
    lines = [Annotation(name, "", "", "") for name in private_names(files)]
    rows = with_ids(from_records([{"file": file} for file in files]), len(files))
    assert places_of(rows, lines) == [[row] for row in range(len(files))]


@pytest.mark.parametrize("reducer", ["pca", "Evolution"])
def test_a_model_its_answers_and_the_report(supernovae, reducer):
    """Half of the files are reached through /proc, so that they share only the root with the others."""
    folder = (supernovae / "spectra").rename(supernovae / "secret")
    rows = supernovae.table("catalog.csv")
    for number, row in enumerate(rows):
        row["file"] = f"{'/proc/self/root' * (number % 2)}{folder}/{row['file'].rpartition('/')[2]}"
        row |= {"finder": f"/secret/charts/{number}.png"} | ({"name": ""} if number < 4 else {})
    write_csv(supernovae / "catalog.csv", rows)
    write_csv(
        supernovae / "mine.csv", [{"file": file, "label": "odd"} for file in (rows[5]["file"], "/secret/old/gone.dat")]
    )
    supernovae.configure(REDUCTION_METHOD=reducer, Evolution_n_networks=1, Evolution_steps=100, ANNOTATIONS="mine.csv")
    supernovae.run("PREPROCESS REDUCTION CLUSTERING")
    supernovae.run("EXPORT", "model.npz")
    supernovae.run("APPLY", "--catalog", "catalog.csv", "--plots", 0)
    supernovae.run("REPORT")
    with zipfile.ZipFile(supernovae / "model.npz") as model:
        assert b"secret" not in model.read("json.npy") and b"SIM000_000.dat" in model.read("json.npy")
    assert supernovae.column("applied/applied.csv", "nearest_1")[0] == "SIM000_000.dat"
    page = (supernovae / "report.html").read_text(encoding="utf-8")
    assert "secret/" not in page and "gone.dat" in page
    assert len(dracula.Model.load(supernovae / "model.npz").outliers(dracula.Project(supernovae.folder).spectra))
