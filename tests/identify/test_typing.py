"""DRAC_TYPE and the typer's part in the other commands, on simulated spectra."""

import numpy as np
import pytest
from support import cells, save_spectrum, typical_spectrum, write_csv

import dracula
from dracula import InputError, Spectrum, type_supernova
from dracula.data.transient_types import TYPES, group_of


@pytest.mark.parametrize(
    ("name", "redshift", "phase"),
    [("Ia-normal", 0.03, 0), ("Ia-normal", 0.45, 8.9), ("Ia-91bg", 0.02, 0), ("II", 0.1, 24), ("Ic", 0.05, 4)],
)
def test_type_and_redshift(name, redshift, phase):
    line = type_supernova(typical_spectrum(name, redshift, phase))[0]
    assert (line["group"], line["flag"]) == (group_of(name), "") and line["probability"] > 0.8
    assert abs(line["redshift"] - redshift) < min(3 * line["redshift_error"], 0.01)
    assert sum(line[f"p_{one}"] for one in TYPES) == pytest.approx(1, abs=0.002)
    if name == "Ia-normal":
        assert line["type"] == name and abs(line["phase"] - phase) < 2.5


def test_one_file_with_no_config(night):
    printed = night.run("TYPE", "spectra/ia.dat").splitlines()
    assert printed[0].startswith("spectra/ia.dat: Ia (probability") and "z = 0.0" in printed[0] and len(printed) == 4
    assert (night / "typed/plots/1_ia.png").exists() and not night.table("typed/rejected.csv")
    assert night.table("typed/types.csv") == [
        row | {"file": "spectra/ia.dat"} for row in cells(type_supernova(night / "spectra/ia.dat"))
    ]


def test_bad_files_are_listed_and_old_plots_go(night):
    (night / "spectra/broken.dat").write_text("not a spectrum\n")
    np.savetxt(night / "spectra/infrared.dat", np.transpose([np.arange(11000, 20000.0), np.arange(9000) % 7 + 50]))
    save_spectrum(night / "spectra/$x^{$.dat", typical_spectrum("Ic", 0.02))
    night.run("TYPE", ".")
    assert night.column("typed/types.csv", "group") == ["stripped", "Ia", "II"]
    reasons = [reason.partition(":")[0] for reason in night.column("typed/rejected.csv", "reason")]
    assert reasons == ["unreadable", "range not covered"] and len(list((night / "typed/plots").iterdir())) == 3
    assert "Only the first 1" in night.run("TYPE", ".", "--plots", 1)
    assert len(night.table("typed/types.csv")) == 3 and len(list((night / "typed/plots").iterdir())) == 1
    assert "none of the 1 spectra" in night.refuse("TYPE", "spectra/broken.dat")


def test_a_given_redshift_is_used_and_checked(night):
    write_csv(night / "list.csv", [{"file": "spectra/ia.dat", "z": "0.0501"}, {"file": "spectra/ii.dat", "z": ""}])
    night.run("TYPE", "--catalog", "list.csv", "--plots", 0)
    given, fitted = night.table("typed/types.csv")
    assert [given[name] for name in ("redshift", "redshift_from", "flag")] == ["0.0501", "given", ""]
    assert fitted["redshift_from"] in {"fitted", "host"} and float(fitted["redshift_error"]) > 0
    assert "contradicts the given redshift" in night.run("TYPE", "spectra/ia.dat", "--redshift", 0.081)
    (line,) = night.table("typed/types.csv")
    assert line["group"] == "Ia" and float(line["fitted_redshift"]) == pytest.approx(0.05, abs=0.004)
    far = type_supernova(night / "spectra/ia.dat", redshift=1.4)[0]
    assert far["flag"] == "the given redshift is over 1"


def test_a_range_holds_the_redshift(night):
    free, inside, cut, outside = (
        type_supernova(night / "spectra/ia.dat", redshift_range=limits)[0]
        for limits in (None, (0.02, 0.2), (0.052, 0.056), (0.1, 0.3))
    )
    assert inside["redshift"] == pytest.approx(free["redshift"], abs=5e-4) and inside["flag"] == ""
    assert 0.052 < cut["redshift"] < 0.056 and cut["redshift_error"] < free["redshift_error"]
    assert 0.1 <= outside["redshift"] <= 0.3
    assert (outside["flag"], outside["fitted_redshift"]) == ("contradicts the given redshift", free["redshift"])
    assert "the lower first" in night.refuse("TYPE", "spectra", "--redshift-range", 0.3, 0.1)
    assert "not both" in night.refuse("TYPE", "spectra", "--redshift-range", 0, 0.1, "--redshift", 0.1)


def test_a_redshift_is_not_removed_twice_nor_taken_for_zero():
    at_rest = typical_spectrum("Ia-normal", 0)
    known, unknown = type_supernova([at_rest, at_rest], redshift=[0.0712, None], rest_frame=True)
    assert (known["redshift"], known["flag"]) == (0.0712, "") and abs(known["fitted_redshift"] - 0.0712) < 0.005
    assert unknown["group"] == "Ia" and np.isnan(unknown["redshift"]) and np.isnan(unknown["fitted_redshift"])


def test_flags_and_what_is_no_supernova():
    clean, rng = typical_spectrum("Ia-normal", 0.05), np.random.default_rng(0)
    wavelength = clean.wavelength
    spectra = {
        "too noisy": typical_spectrum("Ia-normal", 0.05, snr=0.7),
        "too short": Spectrum(wavelength[600:1100], clean.flux[600:1100]),
        "unlike anything known": Spectrum(wavelength, 1 + 0.5 * np.sin(wavelength / 60)),
    }
    for flag, line in zip(spectra, type_supernova(list(spectra.values())), strict=True):
        assert flag in line["flag"]
    for line in type_supernova([Spectrum(wavelength, 1 + rng.normal(0, size, len(wavelength))) for size in (0.03, 1)]):
        assert line["group"] == "not a supernova" and np.isnan([line["redshift"], line["phase"]]).all()


def test_doubt_is_shown_as_a_group_a_runner_up_or_no_phase():
    noisy = [typical_spectrum(name, 0.03, 4, 1.5, seed) for name in ("Ib", "Ic", "II") for seed in range(10)]
    table = type_supernova(noisy)
    assert "stripped" in table["type"] and (table["runner_up"] != "").any()
    assert (table["runner_up_probability"] + table["probability"] < 1.001)[table["runner_up"] != ""].all()
    rare = type_supernova(typical_spectrum("Ibn", 0.04, 4))[0]
    assert rare["type"] == "Ibn" and np.isnan(rare["phase"])


def test_workers_give_the_same_table(night):
    write_csv(night / "list.csv", [{"file": "spectra/ia.dat"}, {"file": "spectra/ii.dat"}] * 60)
    tables = []
    for n_jobs in (1, 2):
        process = night.start("TYPE", "--catalog", "list.csv", "--plots", 7, "--set", f"N_JOBS={n_jobs}")
        assert "Kept 120 spectra" in process.communicate()[0]
        tables.append(night.table("typed/types.csv"))
        assert len(list((night / "typed/plots").iterdir())) == 7
    assert tables[0] == tables[1]


def test_each_probability_stands_beside_what_it_is_of(night):
    save_spectrum(night / "spectra/ib.dat", typical_spectrum("Ib", 0.03, 4, 4))
    heading, _, *lines = night.run("TYPE", "spectra", "--plots", 0).splitlines()[1:6]
    assert heading.split()[1:5] == ["group", "probability", "type", "type_probability"]
    for line, row in zip(lines, night.table("typed/types.csv"), strict=True):
        assert line.split()[1:5] == [
            row["group"],
            row["probability"],
            row["type"],
            row.get(f"p_{row['type']}", row["probability"]),
        ]


def test_a_pixel_that_its_error_disowns_is_not_used():
    clean = typical_spectrum("Ia-normal", 0.05)
    is_bad = (clean.wavelength > 6800) & (clean.wavelength < 7100)
    flux = np.where(is_bad, 30, clean.flux)
    spectra = [Spectrum(clean.wavelength, flux, np.where(is_bad, error, 0.02)) for error in (np.inf, 1e10)]
    table = type_supernova([*spectra, Spectrum(clean.wavelength, np.where(is_bad, np.nan, flux), 0.02 + 0 * flux)])
    assert len({(line["redshift"], line["probability"]) for line in table}) == 1


def test_the_plot_shows_the_data_the_model_and_the_lines():
    figure = dracula.plots.typed_spectrum(typical_spectrum("Ia-normal", 0.1))
    data, typical = (line.get_ydata() for line in figure.axes[0].lines[:2])
    assert np.nanmedian(np.abs(typical / data - 1)) < 0.06
    silicon = next(text for text in figure.axes[0].texts if text.get_text() == "Si II 6355, measured")
    assert silicon.get_position()[0] == pytest.approx(6120 * 1.1, abs=80)
    assert not any("km/s" in text.get_text() for text in figure.axes[0].get_legend().texts)
    redshifts, density = figure.axes[3].lines[0].get_data()
    assert np.trapezoid(density, redshifts) == pytest.approx(1, abs=0.03)
    with pytest.raises(InputError, match="give one"):
        dracula.plots.typed_spectrum([typical_spectrum("II", 0.1)] * 2)


def sample(project, types, count):
    rng, rows = np.random.default_rng(0), []
    for number in range(count):
        name, redshift = types[number % len(types)], round(rng.uniform(0.01, 0.08), 4)
        save_spectrum(project / f"{number}.dat", typical_spectrum(name, redshift, rng.uniform(-5, 8), 30, number))
        rows.append({"file": f"{number}.dat", "name": f"S{number}", "label": name, "redshift": redshift})
    write_csv(project / "catalog.csv", rows)
    return rows


@pytest.mark.parametrize("target", ["redshift", "label"])
def test_classify_flags_another_type_and_a_wrong_redshift(night, target):
    sample(night, ["Ia-normal", "Ia-91bg"], 40)
    night.configure(CATALOG="catalog.csv", CLASSIFY_target=target, CLASSIFY_steps=10).run("TRAIN")
    (night / "spectra/copy.dat").write_bytes((night / "spectra/ia.dat").read_bytes())
    listed = [("ia", 0.0501), ("copy", 0.0651), ("ii", 0.0201)]
    write_csv(night / "new.csv", [{"file": f"spectra/{name}.dat", "redshift": redshift} for name, redshift in listed])
    night.run("CLASSIFY", "--catalog", "new.csv")
    flags = night.column("class_data/predictions.csv", "flag")
    assert flags[1].startswith("contradicts the given redshift") and flags[2].startswith("another type")
    assert not flags[0].startswith(("contradicts", "another"))
    model = dracula.Model.load(night / "class_data/classifier.npz")
    assert model.classify(catalog=night / "new.csv")["flag"].tolist() == flags


def test_apply_flags_another_type_and_a_wrong_redshift(night):
    night.configure(CATALOG="catalog.csv", REDUCTION_METHOD="pca", pca_n_components=2, KMeans_n_clusters=2)
    sample(night, ["Ia-normal"], 30)
    night.run("PREPROCESS REDUCTION CLUSTERING")
    listed = [("ia", 0.0501), ("ia", 0.0651), ("ii", 0.0201)]
    lines = []
    for name, redshift in listed:
        night.run("APPLY", f"spectra/{name}.dat", "--redshift", redshift, "--plots", 0)
        lines += night.table("applied/applied.csv")
    assert [line["flag"].partition(":")[0] for line in lines] == [
        *("", "contradicts the given redshift", "another type than the training spectra")
    ]
    assert [bool(line["cluster"]) for line in lines] == [True, False, False] and lines[2]["typed_as"] == "II"
    assert "no redshift" in night.refuse("APPLY", "spectra/ia.dat")
    night.run("APPLY", "spectra/ia.dat", "--fit-redshift", "--plots", 0)
    (line,) = night.table("applied/applied.csv")
    assert line["redshift_from"] == "fitted" and abs(float(line["redshift"]) - 0.05) < 2 * float(line["redshift_error"])
    model = dracula.Model.fit(dracula.Project(night.folder).spectra, "pca")
    assert (
        model.supernova_groups == ["Ia"]
        and "another" in model.apply(night / "spectra/ii.dat", redshift=0.02)["flag"][0]
    )


def test_preprocess_fits_only_the_blanks_and_only_on_request(night):
    rows = sample(night, ["Ia-normal"], 6)
    np.savetxt(
        night / "noise.dat", np.transpose([np.arange(3700, 9000.0), np.random.default_rng(0).normal(5, 1, 5300)])
    )
    blanks = [row | {"redshift": ""} for row in (*rows[3:], rows[0] | {"file": "noise.dat", "name": "nothing"})]
    write_csv(night / "catalog.csv", rows[:3] + blanks)
    night.configure(CATALOG="catalog.csv").run("PREPROCESS")
    assert len(night.table("prep_data/rows.csv")) == 3
    assert "3 have a fitted redshift" in night.run("PREPROCESS", PREPROCESS_fit_redshift=True)
    for number, (line, row) in enumerate(zip(night.table("prep_data/rows.csv"), rows, strict=True)):
        assert line["redshift_from"] == ("given" if number < 3 else "fitted")
        assert abs(float(line["redshift"]) - row["redshift"]) <= 2 * float(line["redshift_error"] or 0)
    assert "it is typed as noise" in night.column("prep_data/rejected.csv", "reason")[0]
    assert "typed as transient" in night.refuse(
        "PREPROCESS", PREPROCESS_fit_redshift=True, PREPROCESS_preset="galaxy", CATALOG=None, SPECTRA="spectra"
    )
    assert dracula.SpectrumSet.read(night / "spectra", fit_redshift=True).preset == "transient"


def test_the_users_own_supernovae_train_a_typer(night, monkeypatch):
    monkeypatch.setattr("dracula.identify.training.own_spectra._MEMBERS", 2)
    rows = sample(night, ["Ia-normal", "II", "Ib", "Ic"], 80)
    rows[2]["label"] = rows[3]["label"] = rows[6]["label"] = "Ib/c"
    write_csv(night / "catalog.csv", [*rows, {"file": "missing.dat", "label": "II"}])
    night.configure(CATALOG="catalog.csv", CLASSIFY_steps=250).run("TRAIN REPORT")
    metrics = night.json("class_data/metrics.json")
    assert metrics["classes"] == ["II", "Ia-normal", "Ib", "Ic", "galaxy", "noise", "unknown"]
    assert metrics["groups"]["accuracy"] > 0.9 and metrics["redshift"]["median_error"] < 0.01
    assert night.column("class_data/split.csv", "used_for")[-1].startswith("left out: unreadable")
    night.run("CLASSIFY", "spectra")
    assert night.column("class_data/predictions.csv", "predicted") == ["Ia-normal", "II"]
    night.run("EXPORT", "own.npz")
    night.run("TYPE", "spectra", "--model", "own.npz")
    assert night.column("typed/types.csv", "p_Ib") == night.column("class_data/predictions.csv", "p_Ib")
    assert "not a prepared matrix" in night.refuse("CLASSIFY", "--matrix", "prep_data/matrix.dat")
    trained = (night / "class_data/classifier.npz").stat().st_mtime_ns
    write_csv(night / "catalog.csv", [row | {"note": "new"} for row in night.table("catalog.csv")])
    night.run("ALL")
    assert (night / "class_data/classifier.npz").stat().st_mtime_ns == trained


def test_what_cannot_train_or_be_a_typer(planted, night):
    assert "a typer learns from raw spectra" in planted.refuse("TRAIN", CLASSIFY_preset="typer")
    planted.run("REDUCTION")
    assert "holds no typer" in night.refuse("TYPE", "spectra", "--model", planted / "red_data/model_pca.npz")
    write_csv(night / "catalog.csv", [row | {"redshift": ""} for row in sample(night, ["II", "Ic"], 12)])
    with pytest.raises(InputError, match="10 training spectra with a redshift"):
        dracula.train_typer(catalog=night / "catalog.csv")
