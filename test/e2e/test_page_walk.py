"""The main walk through the page, in each browser, and behind a proxy that adds a prefix."""

import http.server
import threading

import pytest

from browser import chromium, firefox
from harness import SAMPLE, folded_stacks, wait_for
from page_support import FLAME, ROWS, SECOND, STATUS, panel, row, tooltip

pytest_plugins = ["page_support"]
pytestmark = pytest.mark.outside

PREFIX = "/tools/profiles"


@pytest.fixture(scope="module")
def prefixed(shop):
    """The shop's URL behind the proxy, which has nothing outside the prefix."""

    class Proxy(http.server.BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            path = self.path.removeprefix(PREFIX)
            reply = shop.request(self.command, path, body or None, headers=dict(self.headers))
            self.send_response(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

        do_GET = do_POST = forward

    class Listener(http.server.ThreadingHTTPServer):
        request_queue_size = 128

    with Listener(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}/"
        proxy.shutdown()


@pytest.mark.parametrize("start", [chromium, firefox])
def test_the_main_walk(start, prefixed, tmp_path_factory):
    with start(tmp_path_factory.mktemp("downloads")) as browser:
        browser.open(prefixed)
        browser.click("#services a", "shop")
        assert browser.text(STATUS) == "Total 440 s 8 nodes"
        assert tooltip(browser, 2, 0.6) == "render Total 160 s 36.4% Self 0 0%"
        browser.point(FLAME, 0.1, row(3), clicks=1)
        assert panel(browser, "Callees") == ["alloc 120 s 50.0%"]
        browser.type("#search", "alloc")
        browser.expect(STATUS, "Matches hold 280 s (63.6%)")
        browser.press("ENTER", "2")
        browser.type("#search", "BACKSPACE")
        wait_for(lambda: "search" not in browser.state, "the search to end")
        browser.press("ENTER")
        browser.expect(".node.chosen", "self 120 s (27.3%)")
        browser.press("ENTER", "ARROW_UP", "ENTER")
        assert browser.text("#panel h2") == "parse"
        browser.press("4")
        browser.point("[aria-label=Callees] canvas", 0.1, row(2))
        assert browser.text("#tooltip") == "alloc Total 120 s 27.3% Self 120 s 27.3%"

        browser.click("#labels-menu")
        browser.click(".menu button", "b")
        assert folded_stacks(browser.export("Folded stacks"))["main;idle"] == 20 * SECOND
        browser.click("[data-tab=functions]")
        browser.drag("#timeline .plot", 0.52, 0.9)
        browser.click("#compare")
        cells = browser.texts(ROWS)[0].split()
        assert (cells[5], cells[-1]) == ("+100%", "lex")
        shown = browser.text(STATUS)
        browser.click("#link")
        link = browser.find(".menu input[readonly]").get_property("value")
        browser.open(link)
        assert link.startswith(prefixed) and browser.text(STATUS) == shown

        browser.find("input[type=file]").send_keys(str(SAMPLE))
        browser.expect(STATUS, "Total 15.0 s")
        with browser.reloading():
            browser.find(".brand").click()
        assert browser.driver.current_url.startswith(prefixed)
        browser.expect("#services", "shop")
        assert browser.errors() == []
