import os

import pytest
from browsing import CHROMIUM, Tab


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("there is no chromium on PATH, and CHROMIUM is not set")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def tab(browser):
    yield (opened := Tab(browser))
    opened.close()
