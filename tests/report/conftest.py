import os

import pytest
from browsing import BROWSERS, Tab

# The channel drives the system's own Firefox. Playwright waits in vain for a page that comes back from its cache.
_FIREFOX = {"channel": "moz-firefox", "firefox_user_prefs": {"browser.sessionhistory.max_total_viewers": 0}}


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    name = request.param
    if not BROWSERS[name] and not os.environ.get("CI"):
        pytest.skip(f"there is no {name} on PATH, and {name.upper()} is not set")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield getattr(driver, name).launch(executable_path=BROWSERS[name], **(_FIREFOX if name == "firefox" else {}))


@pytest.fixture
def tab(browser):
    yield (opened := Tab(browser))
    opened.close()
