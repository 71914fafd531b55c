import os
import shutil

import numpy as np
import pytest
from support import read_csv, write_csv

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = '</script><img src=x onerror="window.injected=1"><b>'


@pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="there is no chromium on PATH, and CHROMIUM is not set"
)
def test_the_report_works_offline_with_a_real_click(supernovae):
    from playwright.sync_api import sync_playwright

    rows = [
        row | {"name": row["name"] + MARKUP, "label": row["label"] + "<b>"}
        for row in read_csv(supernovae / "catalog.csv")
    ]
    write_csv(supernovae / "catalog.csv", [*rows, {"file": MARKUP}])
    supernovae.run("ALL", QUALITY_RESAMPLES=3)
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM).new_context(offline=True).new_page()
        problems, requests = [], []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((supernovae / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        first = page.inner_text("#selected")

        page.locator("#features").scroll_into_view_if_needed()
        box = page.locator("#features .trace").nth(3).locator(".point").last.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
        page.wait_for_selector("#features .hovertext")
        page.mouse.down()
        page.mouse.up()
        page.wait_for_function("first => document.getElementById('selected').textContent !== first", arg=first)
        chosen = page.inner_text("#selected")
        assert "cluster 3" in chosen and MARKUP in chosen
        observed, rebuilt = page.evaluate("document.getElementById('spectrum').data.map(trace => trace.y)")
        row = supernovae.column("prep_data/rows.csv", "file").index(chosen.split(":")[0])
        np.testing.assert_allclose(observed, supernovae.matrix("prep_data/flux.dat")[row], atol=1e-3)
        assert np.corrcoef(observed, rebuilt)[0, 1] > 0.9

        assert page.evaluate("document.getElementById('spectrum').data[0].name") == "Smoothed flux"
        buttons = page.locator(".modebar-btn").evaluate_all("all => all.map(button => button.dataset.title)")
        assert "Zoom" in buttons and not any(
            word in title for title in buttons for word in ("Share", "Cloud", "Studio")
        )

        page.select_option("#colour", "label")
        assert "HV<b>" in page.locator("#features .legendtext").all_text_contents()
        page.select_option("#colour", "phase")
        page.check("#all")
        assert page.locator("#features .scatterlayer .point").count() == 120 + 1
        assert page.evaluate("window.injected") is None and not problems
        assert all(url.startswith("data:") for url in requests[1:])
        text = page.inner_text("body")
    assert all(
        part in text for part in ("1 more were rejected", "simulated", "Si II 6355", "stability", "Outliers", "numpy")
    )
