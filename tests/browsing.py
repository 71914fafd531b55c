"""A report in a browser."""

import csv
import io
import os
import shutil
from pathlib import Path

BROWSERS = {
    "chromium": os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser"),
    "firefox": os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox"),
}
MARKUP = '</script><img src=x onerror="window.injected=1"><b>'


class Tab:
    """It fails the test on closing if the page had an error, asked for anything, or ran a user's text."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(offline=True, **{"viewport": {"width": 1300, "height": 900}} | options)
        self.page, self.problems = self.context.new_page(), []
        self.page.set_default_timeout(20_000)
        self.page.on("pageerror", lambda error: self.problems.append(error))
        self.page.on("console", lambda message: message.type == "error" and self.problems.append(message.text))
        self.context.on("request", self._note)

    def _note(self, request):
        if not (request.url.startswith(("data:", "blob:")) or request.url.endswith(".html")):
            self.problems.append(request.url)

    def __getattr__(self, name):
        return getattr(self.page, name)

    def open(self, project):
        self.page.goto((project / "report.html").as_uri())
        return self.ready()

    def ready(self):
        self.page.wait_for_selector("body[data-ready]")
        self.page.evaluate("document.getElementById('explorer').scrollIntoView()")
        return self

    def as_on_paper(self):
        """Playwright cannot make Firefox emulate print, so the rules for print are switched on."""
        self.page.evaluate(
            """for (const { media } of [...document.styleSheets].flatMap(sheet => [...sheet.cssRules]))
                if (media?.mediaText.includes("print")) media.mediaText = "all"
            """
        )

    def close(self):
        injected = self.page.evaluate("window.injected")
        self.context.close()
        assert not self.problems and injected is None

    def find(self, text):
        """Search, and give the heading of the selection."""
        self.page.fill("input[type=search]", text)
        return self.heading

    @property
    def heading(self):
        return self.page.inner_text("#selected h3")

    def traces(self, plot):
        """By name."""
        found = self.layout(plot, "data.map(({name, x, y, marker}) => ({name, x, y, marker}))", of="")
        return {trace["name"]: trace for trace in found}

    def layout(self, plot, path, of="layout."):
        return self.page.evaluate(f"document.getElementById('{plot}').{of}{path}")

    def shows_the_spectrum(self):
        """Whether the whole of it is inside the window."""
        box = self.page.locator("#spectrum").bounding_box()
        return box["y"] >= -1 and box["y"] + box["height"] <= self.page.viewport_size["height"] + 1

    def count(self, selector):
        return self.page.locator(selector).count()

    def drag(self, plot, *corners):
        """Through places given as shares of the plot's area, from its top left."""
        box = self.page.locator(f"#{plot} .nsewdrag").first.bounding_box()
        for index, (x, y) in enumerate(corners):
            self.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
            if not index:
                self.page.mouse.down()
        self.page.mouse.up()

    def swipe_up(self, selector):
        """With a finger, by 150 pixels. Only Chromium takes these events."""
        box, session = self.page.locator(selector).bounding_box(), self.context.new_cdp_session(self.page)
        for step, kind in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
            points = [] if kind == "touchEnd" else [{"x": box["x"] + 200, "y": box["y"] + 200 - 25 * step}]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def download(self, button):
        """The text of the file that a button saves."""
        if self.context.browser.browser_type.name == "firefox":
            # Playwright hears of no download there, so the file is read as the page makes it.
            self.page.evaluate("void (URL.createObjectURL = file => (window.saved = file, '#'))")
            self.page.click(button)
            return self.page.evaluate("window.saved.text()")
        with self.page.expect_download() as saving:
            self.page.click(button)
        return Path(saving.value.path()).read_text(encoding="utf-8")

    def give(self, label="", note=""):
        self.page.fill("#label", label)
        self.page.fill("#note", note)
        self.page.press("#note", "Enter")


def as_rows(text):
    return list(csv.DictReader(io.StringIO(text)))
