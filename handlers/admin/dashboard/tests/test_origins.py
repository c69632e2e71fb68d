"""A page of another origin, in the operator's browser, gets nowhere with an open broker."""

import threading
import unittest
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from broker import scratch_broker
from browser import FOREIGN_NAME, chromium
from playwright.sync_api import expect

TOPIC = "/braid/v1/topics/public/default/orders"

# Each purges the topic, and returns once the broker has answered.
PURGES = {
    "a fetch that needs no preflight": "url => fetch(url, {method: 'POST', mode: 'no-cors'}).then(() => {}, () => {})",
    "one that hides its page": """url =>
        fetch(url, {method: 'POST', mode: 'no-cors', referrerPolicy: 'no-referrer'}).then(() => {}, () => {})""",
    "one like the dashboard's": """url =>
        fetch(url, {method: 'POST', headers: {'X-Requested-With': 'braid'}}).then(() => {}, () => {})""",
    "a form": """url => new Promise(resolve => {
        const frame = Object.assign(document.createElement('iframe'), {name: 'answer'});
        const form = Object.assign(document.createElement('form'), {action: url, method: 'post', target: 'answer'});
        document.body.append(frame, form);
        frame.onload = () => resolve(frame.remove());
        form.submit();
    })""",
}
READ = "url => fetch(url).then(answer => answer.json()).then(topic => topic.name ?? 'refused', () => 'refused')"
OPEN_SOCKET = """([url, protocols]) => new Promise(resolve => {
    const socket = new WebSocket(url, protocols);
    socket.onopen = () => resolve(true);
    socket.onerror = () => resolve(false);
})"""
SOCKETS = {
    "/mqtt": ["mqtt"],
    "/ws/v2/producer/persistent/public/default/orders": [],
    "/ws/v2/consumer/persistent/public/default/orders/page": [],
    "/ws/v2/reader/persistent/public/default/orders": [],
}
FRAME = """url => new Promise(resolve =>
    document.body.append(Object.assign(document.createElement('iframe'), {src: url, onload: () => resolve()})))"""


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>Elsewhere</title><body>")

    def log_message(self, *_):
        pass


@contextmanager
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


class Origins(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = cls.enterClassContext(chromium())
        cls.listed = f"http://127.0.0.1:{cls.enterClassContext(site())}"
        port = cls.enterClassContext(site())
        # To a browser, the first is the broker's site though not its origin.
        cls.foreign = [f"http://127.0.0.1:{port}", f"http://localhost:{port}"]
        cls.broker = cls.enterClassContext(scratch_broker(f'http.allowed_origins=["{cls.listed}"]'))
        cls.broker.fill("orders", 1)

    def page_at(self, url):
        page = self.enterContext(closing(self.browser.new_page()))
        page.goto(url)
        return page

    def messages(self):
        return self.broker.api("GET", "topics/public/default/orders")["messages"]

    def test_only_a_listed_page_can_change_anything(self):
        strangers, friend = [self.page_at(origin) for origin in self.foreign], self.page_at(self.listed)
        own = self.page_at(f"{self.broker.url}/health")
        for name, purge in PURGES.items():
            with self.subTest(name):
                self.broker.fill("orders", 1)
                before = self.messages()
                for page in strangers:
                    page.evaluate(purge, f"{self.broker.url}{TOPIC}/purge")
                    self.assertEqual(self.messages(), before, page.url)
                # It is the origin that counts: no answer to a preflight lets even a listed page add a header.
                (own if "headers" in purge else friend).evaluate(purge, f"{self.broker.url}{TOPIC}/purge")
                self.assertEqual(self.messages(), 0)

    def test_a_foreign_page_cannot_read(self):
        self.assertEqual(self.page_at(f"{self.broker.url}/health").evaluate(READ, self.broker.url + TOPIC), "orders")
        for origin in self.foreign:
            self.assertEqual(self.page_at(origin).evaluate(READ, self.broker.url + TOPIC), "refused")

    def test_only_a_listed_page_can_open_a_websocket(self):
        for origin in [*self.foreign, self.listed]:
            page = self.page_at(origin)
            for path, protocols in SOCKETS.items():
                with self.subTest(origin=origin, path=path):
                    url = self.broker.url.replace("http", "ws") + path
                    self.assertEqual(page.evaluate(OPEN_SOCKET, [url, protocols]), origin == self.listed)

    def test_a_page_gains_nothing_by_pointing_its_name_at_the_broker(self):
        self.broker.fill("orders", 1)
        before, url = self.messages(), self.broker.url.replace("127.0.0.1", FOREIGN_NAME)
        page = self.page_at("about:blank")
        self.assertEqual(page.goto(f"{url}/health").status, 403)
        self.assertEqual(page.evaluate("origin"), url)
        self.assertEqual(page.evaluate(READ, url + TOPIC), "refused")
        for name, purge in PURGES.items():
            page.evaluate(purge, f"{url}{TOPIC}/purge")
            self.assertEqual(self.messages(), before, name)
        for path, protocols in SOCKETS.items():
            self.assertFalse(page.evaluate(OPEN_SOCKET, [url.replace("http", "ws") + path, protocols]), path)

    def test_a_foreign_page_can_link_to_the_dashboard_but_not_frame_it(self):
        for origin in self.foreign:
            page = self.page_at(origin)
            page.evaluate(FRAME, f"{self.broker.url}/")
            self.assertEqual(page.frames[1].locator("#app").count(), 0)
            page.evaluate("url => { location.href = url; }", f"{self.broker.url}/ui/")
            expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
