"""Searching and opening flame graphs that are cut, and the names that people search for."""

import pytest

from harness import Sample, build_pprof
from page_support import FLAME, NAMES, RELEASE, SECOND, STATUS, WINDOW, panel, row, tooltip

pytest_plugins = ["browser", "page_support"]
pytestmark = pytest.mark.outside

STACKS = 30_000
ODD_NAMES = ["vector::operator[]", "operator[](int)", "a[][]", "f(?=x)", "c++", r"\e\1", "x{1001}"]


@pytest.fixture(scope="module")
def show(module_browser, shop):
    """Handler i takes i microseconds, so a cut takes the first. The first half call `hash`."""
    wide = {
        f"main;h{i};{'hash' if i <= STACKS / 2 else 'io'}": i * 1000 for i in range(1, STACKS + 1)
    }
    shop.push(wide, "wide", time_ms=RELEASE)
    shop.push({stack: 2 * value for stack, value in wide.items()}, "wider", time_ms=RELEASE)
    odd = [Sample(["main", name], SECOND) for name in [*ODD_NAMES, "other"]]
    shop.push(build_pprof(odd, time_ms=RELEASE), "odd")
    go = {"runtime.main;main.f;runtime.mallocgc": 3 * SECOND, "runtime.bgsweep;runtime.x": SECOND}
    shop.push(go, "go", time_ms=RELEASE)
    return lambda service, **state: module_browser.show(
        shop.url, service=service, **WINDOW, **state
    )


def test_a_search_counts_what_was_cut(browser, show):
    show("wide", search="hash", flameNodes=1024)
    browser.expect(STATUS, "Matches hold 113 s (25.0%); 113 s of that is in “other”")
    assert panel(browser, "Most total") == ["hash 113 s 25.0%"]
    show("wide", search="^h1$", flameNodes=1024)
    browser.expect(STATUS, "Matches hold 1.00 µs (<0.1%)")
    browser.click(f"{STATUS} button", "Focus on the matches")
    assert tooltip(browser, 2) == "h1 Total 1.00 µs 100% Self 0 0%"
    show("wide", search="h0", flameNodes=1024)
    browser.expect(STATUS, "No function matches")


def test_other_opens_and_its_link_shows_the_same(browser, show):
    show("wide", flameNodes=1025, panel="off")
    assert tooltip(browser, 2) == "other Total 435 s 96.6% Self 435 s 96.6%"
    browser.point(FLAME, 0.5, row(2), clicks=1)
    assert tooltip(browser, 2) == "other Total 435 s 96.6% Self 0 0%"
    assert tooltip(browser, 3, 0.0005).startswith("h294")
    assert tooltip(browser, 3) == "other Total 391 s 86.8% Self 391 s 86.8%"
    browser.point(FLAME, 0.5, row(3), clicks=1)
    browser.point(FLAME, 0.1, row(4), clicks=1)
    name = browser.state["function"]
    expected = f"io Total {int(name[1:]) / 1000:.1f} ms <0.1%"
    assert int(name[1:]) < 27_951 and tooltip(browser, 5).startswith(expected)
    browser.open(browser.driver.current_url)
    assert f"Zoomed to {name}" in browser.text(STATUS) and tooltip(browser, 5).startswith(expected)


def test_other_opens_in_a_comparison_and_leaf_first(browser, show):
    show("wider", compare="true", baselineService="wide", divisor="none", flameNodes=64)
    browser.point(FLAME, 0.5, row(2), clicks=1)
    assert tooltip(browser, 3, 0.01).endswith("+100% Self 0 0% was 0 0")
    show("wide", invert="true", flameNodes=64)
    browser.point(FLAME, 0.9, row(2), clicks=1)
    assert tooltip(browser, 1).startswith("hash Total 113 s")
    assert tooltip(browser, 3, 0.01).startswith("h149") and tooltip(browser, 4, 0.01)[:4] == "main"


def test_a_function_may_be_called_other(browser, show):
    show("odd")
    browser.point(FLAME, 0.99, row(2), clicks=1)
    assert browser.text(STATUS) == "Total 8.00 s 9 nodes Zoomed to other (12.5%) Reset zoom"


def test_a_name_is_found_as_it_is_written(browser, show):
    for name in ODD_NAMES:
        show("odd", search=name)
        assert f"{name} 1.00 s 12.5%" in panel(browser, "Most total")
        assert "Matches hold" in browser.text(STATUS)
    show("odd", search="operator[]", tab="functions")
    assert browser.texts(NAMES) == ["operator[](int)", "vector::operator[]"]
    show("odd", search=r"^[ac]\W{2}", tab="functions")
    assert browser.texts(NAMES) == ["a[][]", "c++"]


def test_gos_runtime_is_hidden_from_a_menu(browser, show):
    show("go")
    browser.click("#view-menu")
    browser.choose("[aria-label=Runtime]", "go")
    browser.press("ESCAPE")
    assert panel(browser, "Most self") == ["main.f 3.00 s 75.0%", "runtime.bgsweep 1.00 s 25.0%"]


def test_the_sandwich_zooms_out_again(browser, show):
    callees = "[aria-label=Callees] canvas"

    def first_callee():
        browser.point(callees, 0.05, row(1))
        return browser.text("#tooltip .name")

    show("shop", tab="sandwich", function="main")
    for way_out in lambda: browser.press("ESCAPE"), lambda: browser.click("button", "Reset zoom"):
        browser.point(callees, 0.7, row(1), clicks=1)
        browser.open(browser.driver.current_url)
        assert first_callee() == "render"
        way_out()
        assert (first_callee(), browser.state["function"]) == ("parse", "main")
    show("wide", tab="sandwich", function="main", flameNodes=16)
    browser.point(callees, 0.5, row(1), clicks=1)
    assert browser.state["flameNodes"] == "64"


def contrast(browser, depth):
    """Between the lightest and the darkest pixel where a row's text is, as WCAG reckons it."""
    source = """const [canvas, y] = arguments;
        const copy = new OffscreenCanvas(canvas.width, canvas.height)
            .getContext("2d", { willReadFrequently: true });
        copy.fillStyle = getComputedStyle(document.body).backgroundColor;
        copy.fillRect(0, 0, canvas.width, canvas.height);
        copy.drawImage(canvas, 0, 0);
        return [...copy.getImageData(2, y + 2, 60, 15).data]"""
    data = browser.script(source, browser.find(FLAME), 20 * depth)
    weights = 0.2126, 0.7152, 0.0722
    lights = [
        sum(weight * (data[at + i] / 255) ** 2.2 for i, weight in enumerate(weights))
        for at in range(0, len(data), 4)
    ]
    return (max(lights) + 0.05) / (min(lights) + 0.05)


def test_frames_above_a_zoom_can_be_read_in_both_themes(browser, show):
    show("shop")
    browser.point(FLAME, 0.1, row(3), clicks=1)
    for _ in range(2):
        browser.press("d")
        assert min(contrast(browser, depth) for depth in range(3)) > 4.5


def test_an_operator_is_a_name_and_any_sign_may_be_escaped(browser, shop, show):
    names = ["T::operator()", "T::operator*", "T::operator+", "T::operator||", "a-b"]
    shop.push({f"main;{name}": SECOND for name in names}, "operators", time_ms=RELEASE)
    browser.open(shop.url, service="operators", **WINDOW)
    for search in *names[:4], r"^a\-b", r"a[+\-/]b", r"T\:\:operator\(\)$":
        show("operators", search=search)
        assert browser.text(".matches") == "Matches hold 1.00 s (20.0%)", search
