"""Headless Chromium, and the dashboard in it as its user finds things: by their roles and labels."""

import os
import shutil
import unittest
from contextlib import closing, contextmanager
from urllib.parse import urlencode

from broker import PATIENCE, scratch_broker
from playwright.sync_api import expect, sync_playwright

FOREIGN_NAME = "rebound.test"
ONLY_LOOPBACK = f"MAP {FOREIGN_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"

expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def chromium():
    """The system's, or where that is a snap or missing, the one that scripts/test puts in the venv."""
    os.environ["PLAYWRIGHT_BROWSERS_PATH"] = "0"
    system = shutil.which("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=None if not system or system.startswith("/snap/") else system,
            args=["--disable-gpu", "--no-proxy-server", f"--host-resolver-rules={ONLY_LOOPBACK}"],
        )
        try:
            yield browser
        finally:
            browser.close()


class Dashboard:
    def __init__(self, browser, url, **options):
        self.url = url
        self.context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **options})
        self.context.set_default_timeout(PATIENCE * 1000)
        self.page = self.context.new_page()
        self.main, self.dialog = self.page.get_by_role("main"), self.page.get_by_role("dialog")
        self.labels_used, self.faults = set(), []
        self.page.on("pageerror", lambda error: self.faults.append(f"exception: {error.stack}"))
        self.page.on("console", self._on_console)
        self.page.on("request", self._on_request)

    def _on_console(self, message):
        # Chromium logs every answer that is a refusal. It also logs what the Content Security Policy stops.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(f"console: {message.text}")

    def _on_request(self, request):
        path = request.url.removeprefix(self.url)
        if path != "/" and not path.startswith(("/#", "/ui/", "/braid/v1/", "blob:")):
            self.faults.append(f"request: {request.url}")

    def close(self):
        self.context.close()

    def open(self, page="overview", **params):
        self.page.goto(f"{self.url}/#/{page}?{urlencode(params)}")
        self.settle()

    def settle(self):
        """Waits until the page shown is the one in the address."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        expect(self.page.locator("main[aria-busy=false], main.login")).to_be_visible()

    def _find(self, role, label, within=None):
        self.labels_used.add(label)
        return (within or self.page).get_by_role(role, name=label, exact=True)

    def menu(self, label):
        self._find("link", label, self.page.get_by_role("navigation", name="Main")).click()
        self.settle()

    def follow(self, label, within=None):
        self._find("link", label, within or self.main).click()
        self.settle()

    def press(self, label, within=None):
        self._find("button", label, within).click()

    def fill(self, fields):
        """True and False are for boxes, and a list of one label is a choice from a menu."""
        for label, value in fields.items():
            self.labels_used.add(label)
            field = self.page.locator("form").get_by_label(label, exact=True)
            if isinstance(value, bool):
                field.set_checked(value)
            elif isinstance(value, list):
                field.select_option(label=value)
            else:
                field.fill(value)

    def confirm(self, label, outcome):
        """Submits the dialog, which must close and say `outcome`."""
        self.press(label, self.dialog)
        said = self.page.locator("#toasts:not(:has(~ dialog)), dialog [role=alert]")
        expect(said).to_contain_text(outcome)
        expect(self.dialog).to_have_count(0)

    def refused(self, label, reason):
        """Submits the dialog, which must stay and say `reason`."""
        self.press(label, self.dialog)
        expect(self.dialog.get_by_role("alert")).to_contain_text(reason)

    def sign_in(self, user, password):
        self.fill({"User": user, "Password": password})
        self.press("Sign in")
        expect(self.page.locator(".account")).to_contain_text(user)
        self.settle()

    def card(self, title):
        return self.main.get_by_role("region", name=title, exact=True)

    def row(self, text, card=None):
        return (self.card(card) if card else self.main).get_by_role("row").filter(has_text=text)

    def column(self, number, card=None):
        """Its cells, counting columns from 1."""
        return (self.card(card) if card else self.main).locator(f"tbody td:nth-child({number})")

    def figure(self, label):
        return self.main.locator(f".figures dt:text-is('{label}') + dd")


class DashboardCase(unittest.TestCase):
    """Each case has a broker of its own, and fails if a page throws or asks for anything but its files and the API."""

    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.browser = cls.enterClassContext(chromium())

    def setUp(self):
        self.broker = self.enterContext(scratch_broker())
        self.ui = self.dashboard()

    def dashboard(self, path="", **options):
        ui = self.enterContext(closing(Dashboard(self.browser, self.broker.url + path, **options)))
        self.addCleanup(self.assertEqual, ui.faults, [])
        return ui
