"""Headless browsers, driven as a user would. As a plugin, it gives Chromium as `browser`.

PYTEST_DONT_REWRITE
"""

import contextlib
import importlib.util
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from harness import missing, need, wait_for

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    # These only cost CPU time here.
    "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,"
    "PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton",
    "--disable-site-isolation-trials",
    "--disable-software-rasterizer",
    "--force-prefers-reduced-motion",
    "--window-size=1200,800",
]

PREFERENCES = {
    "network.dns.disabled": True,  # so Firefox reaches nothing but the address that it is given
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "ui.prefersReducedMotion": 1,
    "fission.autostart": False,
}

SHIFT = 8  # among the modifiers of an input event
ODD_NAME = "<img src=x onerror=console.error('ran')>"

SETTLED = """
const done = arguments[0];
const check = () => (document.querySelector("[aria-busy]") ? setTimeout(check, 10) : done());
requestAnimationFrame(() => setTimeout(check));
"""


class Browser:
    def __init__(self, driver: Any, downloads: Path):
        self.driver = driver
        self.downloads = downloads

    def open(self, url: str, **state: object) -> None:
        with self.reloading():  # the driver may return before the new page has run
            self.driver.get(url + (f"/?{urlencode(state)}" if state else ""))

    def show(self, url: str, **state: object) -> None:
        """As `open`, but without loading the page again if it is there already."""
        if not self.driver.current_url.startswith(url):
            self.open(url, **state)
            return
        source = """document.activeElement.blur();
            history.pushState(null, "", `?${new URLSearchParams(arguments[0])}`);
            dispatchEvent(new PopStateEvent("popstate"))"""
        self.script(source, state)
        self.settle()

    def settle(self) -> None:
        """Until nothing is loading."""
        self.driver.execute_async_script(SETTLED)

    @property
    def state(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.driver.current_url).query))

    def script(self, source: str, *arguments: object) -> Any:
        return self.driver.execute_script(source, *arguments)

    def all(self, css: str) -> list[Any]:
        return list(self.driver.find_elements("css selector", css))

    def find(self, css: str) -> Any:
        return wait_for(lambda: self.all(css), css)[0]

    def texts(self, css: str) -> list[str]:
        """Of the elements that can be seen, with each run of white space as one space."""
        source = """return [...document.querySelectorAll(arguments[0])]
            .filter((found) => found.checkVisibility() && !found.closest("[display=none]"))
            .map((found) => found.innerText ?? found.textContent)"""
        return [" ".join(text.split()) for text in self.script(source, css)]

    def text(self, css: str) -> str:
        return " ".join(self.texts(css))

    def expect(self, css: str, part: str) -> None:
        with contextlib.suppress(AssertionError):
            wait_for(lambda: part in self.text(css), part, timeout=30)
        assert part in self.text(css), f"{css} has no {part!r}: {self.text(css)!r}"

    def click(self, css: str, text: str | None = None) -> None:
        """The first that can be seen, and that has just this text."""
        source = """return [...document.querySelectorAll(arguments[0])].find((found) =>
            found.checkVisibility() && [null, found.textContent].includes(arguments[1]))"""
        wait_for(lambda: self.script(source, css, text), f"{css} {text}", timeout=30).click()
        self.settle()

    def press(self, *keys: str) -> None:
        """Text to type, or the name of a key in capitals, such as ENTER."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()
        self.settle()

    def _place(self, css: str, across: float, down: float) -> dict[str, int]:
        box = self.script("return arguments[0].getBoundingClientRect()", self.find(css))
        return {"x": round(box["left"] + across * box["width"]), "y": round(box["top"] + down)}

    def _mouse(self, step: str, place: dict[str, int], **more: object) -> None:
        """Not through WebDriver, whose double click falls apart on a busy machine."""
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": step, **place, **more})

    def point(self, css: str, across: float, down: float, clicks: int = 0) -> None:
        """At a fraction of its width, and so many pixels from its top."""
        place = self._place(css, across, down)
        self._mouse("mouseMoved", place)
        for count in range(1, clicks + 1):
            for step in "mousePressed", "mouseReleased":
                self._mouse(step, place, button="left", clickCount=count)
        self.settle()

    def drag(self, css: str, start: float, end: float, shift: bool = False) -> None:
        for step, across in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            place = self._place(css, across, 20)
            self._mouse(step, place, button="left", clickCount=1, modifiers=SHIFT if shift else 0)
        self.settle()

    def choose(self, css: str, value: str) -> None:
        self.find(f"{css} option[value='{value}']").click()
        self.settle()

    def type(self, css: str, *keys: str) -> None:
        """In place of what it has."""
        self.script("arguments[0].focus(); arguments[0].select()", self.find(css))
        self.press(*keys)

    def drop(self, *files: Path) -> None:
        """As from a file manager."""
        data = {"items": [], "files": [str(file) for file in files], "dragOperationsMask": 1}
        for step in "dragEnter", "dragOver", "drop":
            event = {"type": step, "x": 300, "y": 300, "data": data}
            self.driver.execute_cdp_cmd("Input.dispatchDragEvent", event)

    def export(self, label: str) -> str:
        """The text of the file that this entry of the Export menu saves."""
        self.click("#export")
        self.click(".menu button", label)
        (saved,) = wait_for(self._downloaded, "the download")
        text = saved.read_text()
        saved.unlink()
        return text

    def _downloaded(self) -> list[Path]:
        files = list(self.downloads.iterdir())
        unfinished = [f for f in files if f.suffix in (".crdownload", ".part") or f.name[0] == "."]
        return [] if unfinished else [file for file in files if file.stat().st_size]

    @contextlib.contextmanager
    def reloading(self) -> Iterator[None]:
        """For a step after which the page loads itself anew. The step must not settle."""
        began = self.script("return performance.timeOrigin")
        yield
        source = "return document.readyState === 'complete' && performance.timeOrigin"
        wait_for(lambda: self.script(source) not in (began, False, None), "the new page")
        self.settle()

    @contextlib.contextmanager
    def narrow(self, width: int = 380) -> Iterator[None]:
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def overflows(self) -> bool:
        """Whether anything has to be scrolled sideways."""
        source = """return [...document.querySelectorAll("html, .scroller, .sheet")]
            .some((part) => part.scrollWidth > part.clientWidth)"""
        return bool(self.script(source))

    def errors(self) -> list[str]:
        """What the console got since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]


class Firefox(Browser):
    """It lacks Chromium's DevTools protocol, and so `drop`, `narrow` and double clicks."""

    def _mouse(self, step: str, place: dict[str, int], **more: object) -> None:
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        actions = ActionBuilder(self.driver, duration=0)
        pointer = actions.pointer_action.move_to_location(place["x"], place["y"])
        if step != "mouseMoved":
            (pointer.pointer_down if step == "mousePressed" else pointer.pointer_up)()
        actions.perform()

    def errors(self) -> list[str]:
        log = self.downloads.with_suffix(".log").read_text(errors="replace")
        return re.findall(r"^JavaScript error: http.*", log, re.MULTILINE)


def forgive(browser: Browser, *statuses: int) -> None:
    """Chromium itself logs each request that is refused. There must be just these."""
    logged = {re.sub(r".* responded with a status of (\d+).*", r"\1", e) for e in browser.errors()}
    assert logged == set(map(str, statuses))


def _need_selenium() -> None:
    if not importlib.util.find_spec("selenium"):
        missing("selenium is not installed")


@contextlib.contextmanager
def firefox(downloads: Path) -> Iterator[Browser]:
    _need_selenium()
    from selenium import webdriver
    from selenium.webdriver.firefox.service import Service

    options = webdriver.FirefoxOptions()
    options.binary_location = need("firefox-esr")
    for flag in "--headless", "--width=1200", "--height=800":
        options.add_argument(flag)
    for name, value in {**PREFERENCES, "browser.download.dir": str(downloads)}.items():
        options.set_preference(name, value)
    options.ignore_local_proxy_environment_variables()
    service = Service(need("geckodriver"), log_path=str(downloads.with_suffix(".log")))
    with webdriver.Firefox(service=service, options=options) as driver:
        driver.set_script_timeout(120)
        yield Firefox(driver, downloads)


@contextlib.contextmanager
def chromium(downloads: Path) -> Iterator[Browser]:
    _need_selenium()
    from selenium import webdriver
    from selenium.common.exceptions import WebDriverException
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    options.ignore_local_proxy_environment_variables()
    try:
        driver = webdriver.Chrome(service=Service(need("chromedriver")), options=options)
    except WebDriverException as error:  # as in a chroot that cannot resolve localhost
        missing(f"Chromium does not start here: {error.msg}")
    with driver:
        driver.set_script_timeout(120)
        yield Browser(driver, downloads)


@pytest.fixture(scope="module")
def module_browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with chromium(tmp_path_factory.mktemp("downloads")) as started:
        yield started


@pytest.fixture
def browser(module_browser: Browser) -> Iterator[Browser]:
    """The test fails if it leaves anything in the console."""
    yield module_browser
    errors = module_browser.errors()
    assert not errors, errors
