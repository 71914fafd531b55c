"""The linked view, in a browser, on simulated supernovae with markup in every name."""

import re
import shutil

import numpy as np
import pytest
from browsing import MARKUP, Tab, as_rows
from support import Project, read_csv, write_csv

from dracula.search.likeness import Likeness, Points


@pytest.fixture(scope="module")
def project(simulated_folder, tmp_path_factory):
    shutil.copytree(simulated_folder, folder := tmp_path_factory.mktemp("report") / "project")
    rows = read_csv(folder / "catalog.csv")
    names = {name: f"SN 20{10 + number}ab" for number, name in enumerate(dict.fromkeys(row["name"] for row in rows))}
    names[rows[-1]["name"]] = "=2+2 " + MARKUP
    rows = [
        row | {"name": names[row["name"]], "label": row["label"] + "<b>", MARKUP: 2**60 + line}
        for line, row in enumerate(rows)
    ]
    write_csv(folder / "catalog.csv", [*rows, {"file": MARKUP, "name": "SN 2013a"}])
    keys = {"CATALOG": "catalog.csv", "MASK_WHERE": {"phase": (-3, 3)}, "REDUCTION_METHOD": "pca", "KMeans_n_init": 10}
    project = Project(folder, **keys, pca_n_components=4, QUALITY_RESAMPLES=3)
    project.run("ALL")
    return project


def flux_of(project, name, chosen):
    return project.matrix(f"prep_data/{name}.dat")[chosen]


def test_a_click_shows_the_spectrum_as_observed_and_every_part_follows(project, tab):
    box = tab.open(project).locator("#features .scatterlayer .trace").nth(3).locator(".point").last.bounding_box()
    tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    tab.wait_for_selector("#features .hovertext")
    tab.mouse.down()
    tab.mouse.up()
    tab.wait_for_selector("#selected :text('cluster 3')")
    file = tab.inner_text("#selected p").split(":")[0]
    row, curves = project.column("prep_data/rows.csv", "file").index(file), tab.traces("spectrum")
    for name, stored in (("Observed, binned", "binned"), ("Smoothed flux", "flux")):
        np.testing.assert_allclose(np.array(curves[name]["y"], float), flux_of(project, stored, row), atol=1e-3)
    np.testing.assert_allclose(curves["Reconstruction"]["y"], curves["Smoothed flux"]["y"], rtol=0.25)
    assert "Si II 6355" in tab.locator("#spectrum .x2tick").all_text_contents()
    assert file in tab.inner_text("#rows tr[aria-selected=true]")
    ring = tab.locator("#ring").bounding_box()
    assert abs(ring["x"] + ring["width"] / 2 - box["x"] - box["width"] / 2) < 8
    buttons = tab.locator(".modebar-btn").evaluate_all("all => all.map(button => button.dataset.title)")
    assert "Zoom" in buttons and not any(word in title for title in buttons for word in ("Share", "Cloud", "Studio"))


def test_search_finds_any_spelling_with_all_epochs_and_the_nearest_objects(project, tab):
    tab.open(project)
    for spelling in ("SN 2013ab", "sn2013AB", "2013_ab", " AT 2013-ab ", "sn13ab"):
        assert tab.find(spelling) == "SN 2013ab (4 spectra selected)" and tab.count("#rows tbody tr") == 4
        assert tab.find("no such thing") == "Nothing is selected"
    tab.find("2013ab")
    table = project.table("tables/spectra.csv")
    own = [row for row in table if row["name"] == "SN 2013ab"]
    days = [float(text.removesuffix(" d")) for text in tab.locator("#dates button").all_text_contents()]
    np.testing.assert_allclose(days, sorted(float(row["phase"]) for row in own), atol=0.051)
    tab.wait_for_function("document.getElementById('epochs').data?.[0].x.length === 4 * 302")

    features = np.array([[row[f"feature_{n}"] for n in range(1, 5)] for row in table], float)
    shown = [row["file"] for row in table].index(tab.inner_text("#selected p").split(":")[0])
    order = (table[row]["name"] for row in np.linalg.norm(features - features[shown], axis=1).argsort())
    nearest = list(dict.fromkeys(order))[1:7]
    chips = tab.locator("#neighbours button")
    assert [text.split(" · ")[0][-20:] for text in chips.all_text_contents()] == [name[-20:] for name in nearest]
    chips.first.click()
    assert tab.heading == nearest[0]
    assert MARKUP in tab.find("onerror") and tab.find(table[9]["file"].split("/")[-1]) == table[9]["name"]


def test_a_lasso_gives_the_count_the_mean_and_a_table(project, tab):
    tab.open(project).drag("features", (0.01, 0.01), (0.6, 0.01), (0.6, 0.99), (0.01, 0.99), (0.01, 0.02))
    low, high = tab.layout("features", "xaxis.range")
    table = project.table("tables/spectra.csv")
    inside = np.array([row["in_mask"] == "1" and float(row["map_1"]) < low + 0.6 * (high - low) for row in table])
    names = np.array([row["name"] for row in table])[inside]
    assert tab.heading == f"{inside.sum()} spectra of {len(set(names))} objects selected"
    flux = flux_of(project, "flux", inside)
    by_object = np.mean([flux[names == name].mean(axis=0) for name in set(names)], axis=0)
    np.testing.assert_allclose(tab.traces("spectrum")[f"Mean of {inside.sum()} spectra"]["y"], by_object, atol=1e-3)
    tab.find("cluster 1")
    tab.click("#features .modebar-btn[data-title='Box Select']")
    tab.drag("features", (0.01, 0.01), (0.6, 0.99))
    assert tab.heading.startswith(f"{inside.sum()} spectra")
    tab.find("Cluster 1")
    tab.select_option("#colour", "label")  # A redraw must not bring the lasso's selection back.
    assert tab.heading.startswith(f"{sum(row['cluster'] == '1' for row in table)} spectra")

    tab.click("#list-all")
    tab.click("#select-listed")
    saved = as_rows(tab.download("#csv"))
    for name in ("file", "name", "cluster", "outlier_score", "si_velocity", "feature_2_error", MARKUP):
        assert [row[name] for row in saved] == [row[name] for row in table], name
    assert saved[-1]["name"].startswith("'=2+2")


def test_an_outlier_says_where_and_why_and_the_zoom_and_the_pin_stay(project, tab):
    tab.open(project).drag("spectrum", (0.5, 0.5), (0.8, 0.5))
    zoomed, first = tab.layout("spectrum", "xaxis.range"), tab.traces("spectrum")["Smoothed flux"]["y"]
    assert 5400 < zoomed[0] < zoomed[1] < 6500
    tab.click("#pin")
    tab.locator("#outliers tbody tr").nth(1).click()
    listed = project.table("red_data/outliers_pca.csv")[1]
    place = float(listed["outlier_wavelength"])
    assert listed["file"] in tab.inner_text("#selected") and listed["outlier_kind"] in tab.inner_text("#selected .why")
    assert f"{place:.0f} Å" in tab.inner_text("#selected .why")
    assert tab.layout("spectrum", "shapes[0].x0") < place < tab.layout("spectrum", "shapes[0].x1")
    curves = tab.traces("spectrum")
    assert tab.layout("spectrum", "xaxis.range") == zoomed and curves["Smoothed flux"]["y"] != first
    assert [one["y"] for name, one in curves.items() if str(name).startswith("Pinned")] == [first]
    tab.click("#whole")
    assert tab.layout("spectrum", "xaxis.range") == [4000, 7000]


def test_colours_axes_and_going_back(project, tab):
    def points():
        return tab.count("#features .scatterlayer .point")

    tab.open(project)
    masked = points()
    tab.locator("#features .legendtoggle").first.click()
    tab.wait_for_function("document.getElementById('features').data[0].visible === 'legendonly'")
    assert points() < masked
    for colouring in ("label", "phase", MARKUP):
        tab.select_option("#colour", colouring)
        assert points() == masked
    tab.check("#all")
    tab.select_option("#colour", "outlier_score")
    marker, scores = tab.traces("features")["outlier score"]["marker"], project.matrix("red_data/outlier_score_pca.dat")
    assert len(set(marker["color"])) == len(set(scores)) and "cmax" not in marker
    assert float(marker["colorbar"]["ticktext"][-1]) == scores.max() and points() == 120

    tab.select_option("#x", "si_velocity")
    tab.select_option("#y", "snr")
    heading, drawn = tab.find("2012ab"), tab.traces("features")
    assert "Not plotted" in tab.inner_text("#unplotted")
    (project / "elsewhere.html").write_text("")
    tab.goto((project / "elsewhere.html").as_uri())
    tab.go_back()
    assert (
        tab.ready().input_value("#x") == "si_velocity"
        and tab.layout("features", "xaxis.title.text") == "Si II 6355 (km/s)"
    )
    assert tab.traces("features") == drawn and tab.heading == heading


def test_the_keyboard_alone_sorts_and_selects(project, tab):
    tab.open(project)
    for _ in range(2):
        tab.press("#rows th button:text('outlier score')", "Enter")
    while tab.evaluate("document.activeElement.tagName") != "TR":
        tab.keyboard.press("Tab")
    ranked = sorted(project.table("red_data/outliers_pca.csv"), key=lambda row: -float(row["outlier_score"]))
    start = tab.evaluate("document.activeElement.sectionRowIndex")
    for _ in range(31 - start):  # On to the next page.
        tab.keyboard.press("ArrowDown")
    assert ranked[31]["file"] in tab.inner_text("#selected")
    tab.keyboard.press("Shift+ArrowDown")
    assert tab.inner_text("#give") == "Give to 2 spectra"
    tab.find("cluster 0")
    tab.press("#scatter", "ArrowLeft")
    tab.press("#scatter", "ArrowRight")
    assert tab.inner_text("#give") == "Give to 1 spectrum"
    scores = tab.locator("#outliers tbody td:nth-child(2)").all_text_contents()
    assert all(re.fullmatch(r"\d+\.\d\d", score) for score in scores)


def test_whatever_is_chosen_comes_into_view(project, tab):
    tab.open(project)
    for width, height in ((1920, 1080), (1280, 720), (390, 800)):
        tab.set_viewport_size({"width": width, "height": height})
        tab.click("nav a:text('Outliers')")
        for place in ("#outliers tbody tr", "#rows tbody tr", "#neighbours button", "#dates button"):
            tab.locator(place).nth(2).click()
            assert tab.shows_the_spectrum(), (width, place)


def test_only_points_get_rings_and_a_key_says_what_they_are(project, tab):
    tab.open(project).find("2013ab")
    own = [row for row in project.table("tables/spectra.csv") if row["name"] == "SN 2013ab"]
    plotted = sum(row["in_mask"] == "1" for row in own)
    assert 0 < plotted < 4 and tab.get_attribute("#rings", "d").count("M") == plotted
    assert f"not among these points: {4 - plotted} spectra" in tab.inner_text("#marks-key")
    tab.check("#all")
    tab.wait_for_function("document.getElementById('rings').getAttribute('d').split('M').length === 5")
    assert "Rings mark the selection" in tab.inner_text("#marks-key")


def test_a_rejected_object_has_its_reason_and_a_label_outside_the_mask_is_plotted(project, tab):
    reason = project.table("prep_data/rejected.csv")[0]["reason"]
    assert tab.open(project).find("SN 2013a") == "Nothing is selected"  # Not its namesake, SN 2013ab.
    assert "Rejected: 1 spectrum" in tab.inner_text("#found") and reason in tab.inner_text("#found")

    points = tab.locator("#features .scatterlayer .point")
    masked = points.count()
    tab.find(next(row["file"] for row in project.table("tables/spectra.csv") if row["in_mask"] == "0"))
    tab.give("late")
    tab.wait_for_selector("#unplotted:has-text('Outside the mask, but plotted')")
    assert points.count() == masked + 1


def test_a_whole_cluster_is_drawn_as_its_composite_and_the_preset_has_its_diagram(project, tab):
    tab.open(project).click("#clusters button:text('Cluster 1')")
    composite = np.array(project.column("tables/composites.csv", "cluster_1"), float)
    np.testing.assert_allclose(tab.traces("spectrum")["Composite of cluster 1"]["y"], composite, atol=1e-3)
    tab.click("#views button:has-text('Branch')")
    assert (tab.input_value("#x"), tab.input_value("#y")) == ("si_pew", "si_5972_pew")
    tab.wait_for_selector("#features .annotation-text:has-text('CN')")


def test_more_like_this_ranks_as_the_library_does_and_learns_from_labels(project, tab):
    table = project.table("tables/spectra.csv")
    features = np.array([[row[f"feature_{n}"] for n in range(1, 5)] for row in table], float)
    files, names = (np.array([row[name] for row in table]) for name in ("file", "name"))

    def assert_ranked(like, unlike):
        like_points, unlike_points, everything = (
            Points(one, one[:, :0]) for one in (features[like], features[unlike], features)
        )
        distances = Likeness.learn(like_points, unlike_points, everything).distance(everything)
        left = ~np.isin(names, names[like]) & ~unlike
        listed = tab.locator("#rows tbody tr").evaluate_all("lines => lines.map(line => +line.dataset.row)")
        np.testing.assert_allclose(distances[listed], np.sort(distances[left])[:30], atol=1e-3)
        assert files[listed[0]] in tab.inner_text("#selected p")
        return files == files[listed[0]]

    tab.open(project).find("2013ab")
    tab.give("wanted")
    tab.click("#more")
    like, unlike = names == "SN 2013ab", names == ""
    unlike |= assert_ranked(like, unlike)
    tab.give("dull")
    like |= assert_ranked(like, unlike)
    tab.give("wanted")
    assert_ranked(like, unlike)


def test_on_a_telephone_it_fits_and_a_swipe_scrolls_and_keeps_the_selection(project, browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("only Chromium can be sent a swipe")
    tab = Tab(browser, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True).open(project)
    tab.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    heading = tab.find("2013ab")
    for plot in ("#features", "#spectrum"):
        tab.locator(plot).evaluate("plot => plot.scrollIntoView({block: 'center'})")
        before = tab.evaluate("scrollY")
        tab.swipe_up(plot)
        tab.wait_for_function(f"scrollY > {before + 80}")
        assert tab.heading == heading
    tab.close()


def test_on_paper_nothing_is_broken_and_what_is_left_out_is_said(project, tab):
    tab.set_viewport_size({"width": 720, "height": 1000})
    tab.open(project).check("#every-column")
    tab.as_on_paper()
    unbroken = tab.evaluate(
        """[...document.querySelectorAll('.plot, img')].every(one => {
            while (one && getComputedStyle(one).breakInside !== 'avoid') one = one.parentElement;
            return one;
        }) && [...document.querySelectorAll('h2')].every(one => getComputedStyle(one).breakAfter === 'avoid')"""
    )
    assert (
        unbroken
        and tab.inner_text("#listed").startswith("1\N{EN DASH}30")
        and tab.count("#rows tbody tr:visible") == 30
    )
    assert tab.locator("#rows").bounding_box()["height"] < 800
    left_out = tab.count("#rows th") - tab.count("#rows th:visible")
    assert f"{left_out} more columns" in tab.inner_text("#unprinted")


def test_the_words_and_the_settings_that_were_used(project, tab):
    text = tab.open(project).inner_text("main")
    wanted = (
        "1 more was rejected",
        "simulated",
        "KMeans_n_clusters = 4",
        "phase from -3 to 3",
        "Stability",
        "AMI, ARI",
    )
    assert [part for part in wanted if part not in text] == [] and "percentile" not in text
    assert {"What the features mean", "Objects and their evolution"} < set(tab.locator("h2").all_text_contents())
    cells = tab.locator("details:has-text('Every setting') td").all_text_contents()
    used = dict(zip(cells[::2], cells[1::2], strict=True))
    assert used["PREPROCESS_range"] == "(4000.0, 7000.0)" and used["PREPROCESS_transform"] == "'log_derivative'"
    assert (used["PREPROCESS_smooth"], used["QUALITY_RESAMPLES"], used["KMeans_random_state"]) == ("210.0", "3", "0")
    assert "None" not in used.values() and not any(" " in key for key in used)


@pytest.fixture(scope="module")
def of_objects(simulated_folder, tmp_path_factory):
    folder = shutil.copytree(simulated_folder, tmp_path_factory.mktemp("objects") / "project")
    keys = {"Evolution_steps": 100, "Evolution_n_components": 2, "Evolution_n_networks": 2, "KMeans_n_init": 10}
    project = Project(folder, CATALOG="catalog.csv", REDUCTION_METHOD="Evolution", **keys)
    project.run("PREPROCESS REDUCTION CLUSTERING REPORT")
    return project


def test_with_evolution_rows_are_objects_and_labels_are_theirs(of_objects, tmp_path, tab):
    supernovae = of_objects.copied_to(tmp_path / "project")
    rows = supernovae.table("prep_data/rows.csv")
    name = rows[5]["name"]
    assert tab.open(supernovae).find(name.lower()) == name and tab.inner_text("#give") == "Give to 1 object"
    tab.locator("#dates button").last.click()
    last = max((row for row in rows if row["name"] == name), key=lambda row: float(row["phase"]))
    drawn = tab.traces("spectrum")["Smoothed flux"]["y"]
    np.testing.assert_allclose(drawn, flux_of(supernovae, "flux", rows.index(last)), atol=1e-3)
    tab.give("odd")
    (supernovae / "mine.csv").write_text(tab.download("#save"))
    supernovae.run("TABLES", ANNOTATIONS="mine.csv")  # It would refuse if a fit were out of date.
    assert [row["name"] for row in supernovae.table("tables/spectra.csv") if row["label"] == "odd"] == [name] * 4

    write_csv(supernovae / "mine.csv", [{"spectrum_id": last["file"], "label": "noisy"}])
    assert "1 of your labels" in supernovae.run("REPORT", ANNOTATIONS="mine.csv")
    assert tab.open(supernovae).find("noisy") == name and "noisy" in tab.locator("#dates button").last.inner_text()
    tab.fill("#search", "")
    assert tab.inner_text("#listed").endswith("30 objects")
    assert "known labels of 30 objects" in tab.inner_text("main") and "spectra in cluster" not in tab.inner_text("main")
