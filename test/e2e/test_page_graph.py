"""The page's call graph, in Chromium."""

import pytest

from page_support import MINUTE, SECOND, START, STATUS

pytest_plugins = ["browser", "page_support"]
pytestmark = pytest.mark.outside


def offset_from_middle(browser, name):
    source = """const [a, b] = [...arguments].map((part) => part.getBoundingClientRect());
        return [a.x + a.width / 2 - b.x - b.width / 2, a.y + a.height / 2 - b.y - b.height / 2]"""
    parts = browser.find(f".node[data-function={name}]"), browser.find(".viewport")
    return browser.script(source, *parts)


def test_the_call_graph_pans_zooms_and_centres(browser, visit):
    visit(tab="graph", graphNodes=4)
    browser.expect(STATUS, "4 of 7 functions")
    assert len(browser.all(".node")) == 4 and browser.all(".edge [stroke-dasharray]")
    browser.choose("#nodes", "10")
    assert len(browser.all(".node")) == 7 and not browser.all(".edge [stroke-dasharray]")

    browser.click(".node[data-function=parse]")
    assert offset_from_middle(browser, "parse") == pytest.approx([0, 0], abs=2)
    assert browser.text("#panel h2") == "parse"
    near = {node.get_attribute("data-function") for node in browser.all(".node:not(.far)")}
    assert near == {"main", "parse", "lex"}
    browser.drag(".viewport", 0.5, 0.6)
    across = browser.find(".viewport").rect["width"] / 10
    assert offset_from_middle(browser, "parse") == pytest.approx([across, 0], abs=3)
    browser.click("[aria-label='Zoom in']")
    assert offset_from_middle(browser, "parse") == pytest.approx([1.25 * across, 0], abs=4)
    browser.point(".node[data-function=lex]", 0.5, 10, clicks=2)
    assert (browser.state["focus"], len(browser.all(".node"))) == ("^lex$", 4)


def cursor(browser):
    return browser.find(".node.cursor").get_attribute("data-function")


def test_the_keyboard_walks_the_functions(browser, visit):
    visit(tab="graph")
    assert len(browser.all(".node")) == 7, browser.text("body")
    browser.press("g", "ENTER")
    browser.script("document.activeElement.dispatchEvent(new Event('blur'))")  # as by Alt-Tab
    assert cursor(browser) == "main"
    browser.press("ARROW_DOWN", "ARROW_LEFT", "ARROW_LEFT")
    row = [cursor(browser)]
    for _ in range(2):
        browser.press("ARROW_RIGHT")
        row.append(cursor(browser))
    assert sorted(row) == ["idle", "parse", "render"]
    browser.press(*["ARROW_LEFT"] * (2 - row.index("parse")), "ARROW_DOWN", "ENTER")
    assert browser.text("#panel .cost") == "Total 240 s 54.5% Self 120 s 27.3%"
    browser.press("ESCAPE", "ARROW_LEFT")
    assert offset_from_middle(browser, "lex") == pytest.approx([80, 0], abs=2)
    browser.press("ENTER", "ENTER")
    assert (browser.state["focus"], len(browser.all(".node"))) == ("^lex$", 4)


def test_a_search_moves_to_its_matches(browser, visit):
    visit(tab="graph")
    browser.type("#search", "idle|wrap")
    browser.expect(STATUS, "The search finds 2 drawn functions")
    assert offset_from_middle(browser, "wrapper") == pytest.approx([0, 0], abs=2)
    browser.press("ENTER", "n", "n")
    assert offset_from_middle(browser, "idle") == pytest.approx([0, 0], abs=2)


def test_a_refresh_keeps_the_pan(browser, shop):
    browser.open(shop.url, service="shop", tab="graph", function="lex", **{"from": "now-1d"})
    browser.drag(".viewport", 0.5, 0.6)
    browser.click("[aria-label='Zoom in']")
    before = offset_from_middle(browser, "lex")
    browser.script("document.querySelector('.node').classList.add('old')")
    browser.press("r")
    assert browser.all(".old") == [] and offset_from_middle(browser, "lex") == before != [0, 0]


def test_focusing_brings_in_a_function_that_only_passes_calls_on(browser, shop):
    time = START - 300 * MINUTE
    shop.push({f"main;a;thin;b;leaf{i}": SECOND + i for i in range(20)}, "fan", time_ms=time)
    browser.open(shop.url, service="fan", tab="graph", graphNodes=4, function="thin")
    assert browser.all(".node.chosen") == []
    browser.click(f"{STATUS} button", "thin is left out: focus on it")
    assert browser.text(".node.chosen").startswith("thin") and len(browser.all(".node")) == 4
