"""The page that DRAC_TYPE writes, in a browser."""

import numpy as np
import pytest
from browsing import MARKUP
from support import Project, save_spectrum, typical_spectrum, with_host_lines, write_csv

from dracula import Spectrum


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("night"))
    ia = typical_spectrum("Ia-normal", 0.05)
    save_spectrum(project / "ia.dat", Spectrum(ia.wavelength, with_host_lines(ia.wavelength / 1.05, ia.flux, 300)))
    save_spectrum(project / "ii.dat", typical_spectrum("II", 0.02, 20))
    rows = [
        {"file": project / "ia.dat", "name": "SN 2030abc", "mjd": 62502.5},
        {"file": project / "ii.dat", "name": MARKUP},
    ]
    write_csv(project / "catalog.csv", [*rows, {"file": project / "lost.dat", "name": ""}])
    project.run("TYPE", "--catalog", "catalog.csv", "--plots", 0)
    return project / "typed"


def test_the_list_sorts_and_a_users_text_stays_text(tab, night):
    tab.open(night)
    assert tab.heading == "SN 2030abc: ia.dat" and "lost.dat" in tab.inner_text("main")
    tab.click("#rows th:has-text('redshift') >> nth=0")
    tab.click("#rows tbody tr >> nth=0")
    assert tab.heading.startswith(MARKUP) and "Object name: (fill in)\n" in tab.inner_text("#tns")
    assert tab.shows_the_spectrum() and str(night.parent) not in (night / "report.html").read_text()


def test_the_report_has_the_fields_of_the_transient_name_server(tab, night):
    fields = dict(line.split(": ", 1) for line in tab.open(night).inner_text("#tns").splitlines())
    assert (fields["Object name"], fields["Object type"], fields["Redshift"][:5]) == ("2030abc", "SN Ia", "0.050")
    assert fields["Observation date (UT)"] == "2030-01-01 12:00:00" and "Most like" in fields["Remarks"]
    tab.click("#copy")
    tab.wait_for_selector("#copied:not(:empty)")


def test_the_host_the_matches_and_the_redshift_can_be_changed(tab, night):
    def highest():
        return np.nanmax(np.array(tab.traces("spectrum")["Data"]["y"], float)[505:513])

    def silicon():
        return next(one["x"] for one in tab.layout("spectrum", "annotations") if one["text"] == "Si II 6355")

    tab.open(night)
    top, before = tab.layout("spectrum", "yaxis.range")[1], silicon()
    assert highest() > top and abs(before - 6355 * 1.05 * (1 - 11300 / 3e5)) < 80
    tab.check("#no-host")
    assert highest() < top / 2
    tab.click("#models button:has-text('Or:')")
    assert sum(name.startswith(("Model of", "Or:")) for name in filter(None, tab.traces("spectrum"))) == 2
    tab.fill("#redshift", "0.1")
    observed, rest = (tab.layout("spectrum", f"{axis}.range") for axis in ("xaxis", "xaxis2"))
    assert np.divide(observed, rest) == pytest.approx(1.1) and silicon() / before == pytest.approx(
        1.1 / 1.05, abs=0.002
    )
