"""The web page, walked in Chromium. Each test ends with a clean console."""

import re
import subprocess
import sys

import pytest

from browser import ODD_NAME, forgive
from harness import CPU, FORNAX, ROOT, SAMPLE, build_pprof, run, wait_for
from page_support import END, FLAME, MINUTE, NAMES, RELEASE, SECOND, START, STATUS, panel, row

pytest_plugins = ["browser", "page_support"]
pytestmark = pytest.mark.outside


def test_it_opens_on_the_newest_data_and_loads_nothing_from_elsewhere(browser, shop):
    browser.open(shop.url)
    browser.click("#services a", "shop")
    browser.expect(STATUS, "Total 440 s")
    assert panel(browser, "Most self")[0] == "alloc 280 s 63.6%"
    loaded = browser.script("return performance.getEntriesByType('resource').map((r) => r.name)")
    assert {url.startswith(shop.url + "/") for url in loaded} == {True}


def test_the_pickers_choose_the_profiles(browser, visit):
    visit()
    browser.click("#labels-menu")
    browser.click(".menu button", "b")
    assert (browser.state["labels"], browser.text(STATUS)) == ('pod="b"', "Total 220 s 8 nodes")
    browser.type("#labels", 'pod=~"x.*"', "ENTER")
    browser.expect("#view", "No samples match")
    browser.click("#view button", "Clear the labels")
    browser.choose("#type", "memory:inuse_space:bytes:space:bytes")
    browser.expect(STATUS, "Total 3.00 MiB")
    browser.choose("#service", "*")
    browser.choose("#type", "process_cpu:cpu:nanoseconds:cpu:nanoseconds")
    browser.expect(STATUS, "Total 441 s")

    browser.click("#range")
    browser.type("[aria-label=Until]", "yesterday", "ENTER")
    browser.expect(".menu [role=alert]", "There is no such time as “yesterday”")
    browser.type("[aria-label=Until]", str(START + MINUTE), "ENTER")
    browser.expect(STATUS, "Total 20.0 s")
    browser.click("#range")
    browser.click(".menu button", "Last 3 hours")
    assert (browser.state["from"], browser.text(STATUS)[:11]) == ("now-3h", "Total 441 s")


def test_dragging_on_the_timeline_selects_and_compares(browser, visit):
    visit(tab="functions")
    browser.drag("#timeline .plot", 0.505, 0.995)
    assert browser.state["range"] == f"{RELEASE + 1}-{END}"
    browser.expect(STATUS, "Total 240 s")
    browser.drag("#timeline .plot", 0.005, 0.245, shift=True)
    browser.expect(STATUS, "Total 240 s, baseline 100 s × 2.00")
    assert (
        browser.texts("#view tbody tr")[0]
        == "80.0 s 33.3% +40.0 s +100% 140 s 58.3% +40.0 s +40% lex"
    )
    browser.click("#baseline button", "Swap")
    browser.expect(STATUS, "Total 100 s, baseline 240 s × 0.500")
    browser.click("#compare")
    browser.choose("#by", "pod")
    browser.click("#timeline button", "b")
    browser.expect(STATUS, "Total 50.0 s")


def test_the_flame_graph_zooms_and_its_link_shows_the_same(browser, visit):
    visit()
    browser.point(FLAME, 0.6, row(2))
    assert browser.text("#tooltip") == "render Total 160 s 36.4% Self 0 0%"
    browser.point(FLAME, 0.6, row(2), clicks=1)
    browser.type("#search", "alloc|lex")
    shown = "Total 440 s 8 nodes Matches hold 400 s (90.9%) Zoomed to render (36.4%) Reset zoom"
    browser.expect(STATUS, shown)

    browser.open(browser.driver.current_url)
    assert (browser.text(STATUS), browser.text("#panel h2")) == (shown, "render")
    browser.point(FLAME, 0.05, row(3))
    assert browser.text("#tooltip .name") == "wrapper"
    browser.driver.back()
    browser.settle()
    browser.point(FLAME, 0.06, row(3))
    assert browser.text("#tooltip .name") == "lex"


def test_views_rewrite_the_stacks(browser, visit):
    visit()
    browser.click("#view-menu")
    browser.click(".menu [type=checkbox]")
    browser.type("[aria-label=Ignore]", "render", "ENTER", "ESCAPE")
    assert browser.texts(".chip") == ["Leaf first", "Ignore: render"]
    browser.point(FLAME, 0.95, row(1))
    assert browser.text("#tooltip") == "idle Total 40.0 s 14.3% Self 40.0 s 14.3%"
    browser.click(".chip", "Ignore: render")
    browser.expect(STATUS, "Total 440 s")


def test_the_table_sorts_and_opens_a_function(browser, visit):
    visit(tab="functions")
    assert browser.texts(NAMES)[:3] == ["alloc", "lex", "idle"]
    browser.click("th button", "Total")
    assert browser.texts(NAMES)[:2] == ["main", "alloc"]
    browser.press("ENTER")
    assert browser.texts(NAMES)[0] == "idle"
    browser.click("th button", "Function")
    assert browser.texts(NAMES) == ["alloc", "idle", "lex", "main", "parse", "render", "wrapper"]

    browser.click("#view td button", "lex")
    assert browser.text("#panel .cost") == "Total 240 s 54.5% Self 120 s 27.3%"
    assert panel(browser, "Callers") == ["parse 240 s 100%"]
    assert panel(browser, "Callees") == ["alloc 120 s 50.0%"]
    assert sorted(panel(browser, "Lines")) == ["lex.go:7 120 s 50.0%", "lex.go:9 120 s 50.0%"]
    history = [
        float(bar.get_attribute("height")[:-1]) for bar in browser.all("#panel .plot g rect")
    ]
    assert history == pytest.approx([history[-1] * 5 / 7] * 10 + [history[-1]] * 10)
    browser.click("#panel button", "Hide")
    assert "lex" not in browser.texts(NAMES)


def test_the_sandwich_has_callers_above_and_callees_below(browser, visit):
    visit(tab="sandwich")
    browser.expect("#view", "Choose a function")
    browser.click("#panel button", "alloc")
    callers = "[aria-label=Callers] canvas"
    browser.point(callers, 0.9, browser.find(callers).rect["height"] - row(1))
    assert browser.text("#tooltip").startswith("lex Total 120 s 27.3%")
    browser.point(callers, 0.9, browser.find(callers).rect["height"] - row(2), clicks=2)
    browser.expect("#panel h2", "parse")
    browser.point("[aria-label=Callees] canvas", 0.1, row(2))
    assert browser.text("#tooltip") == "alloc Total 120 s 27.3% Self 120 s 27.3%"


def test_every_view_compares(browser, visit):
    visit()
    browser.click("#compare")
    assert panel(browser, "Grown most") == ["lex +40.0 s +100%"]
    browser.point(FLAME, 0.1, row(2))
    assert browser.text("#tooltip").startswith("parse Total 140 s 58.3% was 100 s +40.0 s +40%")
    browser.press("2")
    browser.expect(".node[data-function=lex]", "self 80.0 s (+40.0 s)")
    browser.click(".node[data-function=lex]")
    assert panel(browser, "Callers") == ["parse +40.0 s +40%"]
    browser.press("4")
    browser.point("[aria-label=Callees] canvas", 0.1, row(1))
    assert browser.text("#tooltip").startswith("alloc Total 60.0 s 25.0% was 60.0 s 0 0%")
    browser.press("3")
    browser.choose("#divisor", "share")
    assert "+32.0 s" in browser.texts("#view tbody tr")[0]


def test_the_keyboard_is_enough(browser, visit):
    visit()
    browser.press("g", "ARROW_DOWN", "ARROW_DOWN", "ARROW_DOWN", "ARROW_RIGHT", "ENTER")
    assert browser.text("#panel h2") == "render"
    browser.press("ESCAPE", "ESCAPE", "3", "/", "l")
    browser.expect(STATUS, "3 functions")
    browser.press("ENTER", "ARROW_DOWN", "ENTER")
    assert browser.text("#panel h2") == "lex"
    browser.press("?")
    browser.expect("dialog", "Light or dark")
    browser.press("ESCAPE")

    def colours():
        return browser.script("return getComputedStyle(document.body).backgroundColor")

    light = colours()
    browser.press("d")
    browser.open(browser.driver.current_url)
    assert (light, colours()) == ("rgb(255, 255, 255)", "rgb(24, 25, 28)")
    browser.press("d")
    assert colours() == light


def test_a_narrow_window_holds_every_view(browser, visit):
    with browser.narrow():
        visit(function="lex", compare="true")
        for key in "1234":
            browser.press(key)
            assert not browser.overflows()


def test_names_stay_text(browser, visit):
    visit(service="with" + ODD_NAME, function=ODD_NAME, by="pod", search=ODD_NAME)
    assert browser.text("#panel h2") == browser.text("#timeline .legend.grow") == ODD_NAME
    assert panel(browser, "Lines") == [f"{ODD_NAME}:1 1.00 s 100%"]
    browser.point(FLAME, 0.5, row(2))
    assert browser.text("#tooltip .name") == ODD_NAME
    for key, css in ("2", ".node.chosen.match"), ("3", NAMES), ("4", "#panel h2"):
        browser.press(key)
        assert browser.text(css).replace(" ", "").startswith(ODD_NAME.replace(" ", ""))
        assert browser.all("img:not(.brand img)") == []
    browser.click("#panel button", "Focus")
    browser.expect(".chip", "<img src=x")
    browser.expect(STATUS, "1.00 s, 100% of the total")


@pytest.mark.parametrize(
    ("name", "shorter"),
    [
        ("net/http.(*conn).serve", ["http.(*conn).serve", "conn.serve", "serve"]),
        ("main.run.func1", ["run.func1"]),
        ("java/util/Map$Entry.getKey", ["Map$Entry.getKey", "getKey"]),
        ("std::sort<std::string>", ["sort<std::string>"]),
        ("lib/app.py:12 - handle", ["app.py:12 - handle", "handle"]),
        ("libc.so.6", []),
    ],
)
def test_a_name_that_does_not_fit_keeps_its_end(browser, shop, name, shorter):
    if not browser.driver.current_url.startswith(shop.url):
        browser.open(shop.url)
    source = """return import("./ui/base/names.js")
        .then((names) => [...new Set(names.abbreviations(arguments[0]))])"""
    assert browser.script(source, name) == [name, *shorter]


def test_values_read_as_on_the_command_line(browser, visit):
    values = [1, 999, 1000, 1023, 99_949, 99_951, 999_499, 999_501, 3 << 30, 10**12, 10**14]
    source = """const [unit, values] = arguments;
        return import("./ui/base/units.js")
            .then((units) => values.map((value) => units.formatCell(unit, value)))"""
    visit()
    for unit in "nanoseconds", "milliseconds", "bytes":
        profile = build_pprof({f"f{value}": value for value in values}, types=[("cost", unit)])
        table = run("convert", "-", stdin=profile).stdout
        printed = re.findall(r"^ *([\d.,]+ \w+) .* f\d+$", table, re.MULTILINE)[::-1]
        assert [text.replace("µ", "u") for text in browser.script(source, unit, values)] == printed
    assert browser.script(source, "count", [20_000, 195_880_995_010]) == ["20,000", "196 G"]


def test_a_bad_link_says_what_is_wrong(browser, visit):
    visit(range="soon")
    browser.expect("#problem", "is not a range of time")
    browser.press("c", "y", "e")
    assert browser.all(":popover-open") == []
    browser.click("#problem button", "Show the last hour")
    browser.click("#view button", "Show the newest data")
    browser.expect(STATUS, "Total 440 s")
    browser.type("#labels", 'k8s.pod="é", pod=', "ENTER")
    assert browser.text("#view .notice p").startswith("expected a quoted string after 'pod=' Write")
    browser.click("#view button", "Go back")
    browser.expect(STATUS, "Total 440 s")
    forgive(browser, 400)


def test_a_link_that_came_from_elsewhere_does_not_go_back_there(browser, visit):
    visit(focus="(")
    assert browser.texts("#view .notice button") == ["Start over"]
    browser.click("#view button", "Start over")
    browser.expect("#services", "shop")
    visit(labels="pod=a")
    browser.click("#view button", "Clear the labels")
    browser.expect(STATUS, "Total 440 s")
    forgive(browser, 400)


def test_false_turns_nothing_on(browser, visit):
    visit(
        invert="false", compare="0", packageName="off", asRecorded="no", fleet="false", panel="on"
    )
    assert (browser.text(STATUS), browser.texts(".chip")) == ("Total 440 s 8 nodes", [])
    assert panel(browser, "Most self")[0] == "alloc 280 s 63.6%"


def test_without_graphviz_the_call_graph_is_tables(browser, serve, tmp_path):
    server = serve(SAMPLE, env={"PATH": str(tmp_path)})
    browser.open(server.url, tab="graph")
    browser.expect("#view [role=alert]", "The server has no Graphviz")
    assert browser.texts("#view tr")[0] == "net/http.(*conn).serve 12.2 s 81.0%"
    assert browser.text(STATUS) == "Total 15.0 s"
    assert "⇢" in browser.text("#view [aria-label^=Calls] table")
    forgive(browser, 501)


def test_a_flame_graph_of_16384_nodes(browser, shop):
    """With `pytest -s`, it shows the CPU time of the page's thread."""
    leaves = 1 << 13
    stacks = {
        ";".join(["main", "fork", *(f"pkg{d}.f{leaf >> (12 - d)}" for d in range(13))]): SECOND
        for leaf in range(leaves)
    }
    shop.push(stacks, "wide", time_ms=START - 120 * MINUTE)
    browser.open(shop.url, service="wide", tab="sandwich", panel="off", **{"from": "now-1d"})
    browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})

    def thread_time():
        metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    times = [thread_time()]
    browser.press("1")
    times.append(thread_time())
    browser.point(FLAME, 0.99, row(4), clicks=1)
    times.append(thread_time())
    browser.driver.execute_cdp_cmd("Performance.disable", {})
    print(f"load and draw: {times[1] - times[0]:.3f} s, zoom: {times[2] - times[1]:.3f} s")
    browser.expect(STATUS, "16,384 nodes Zoomed to")
    browser.point(FLAME, 0.5, row(15))
    assert re.fullmatch(
        r"pkg12\.f\d+ Total 1.00 s <0.1% Self 1.00 s <0.1%", browser.text("#tooltip")
    )


def test_the_demo_shows_its_three_faults_and_no_other(browser, serve):
    server = serve(SAMPLE)
    command = [sys.executable, "scripts/demo_data.py", FORNAX, server.url]
    browser.open(subprocess.check_output(command, cwd=ROOT, text=True).strip())
    assert re.fullmatch(
        r"main.editDistance \+\d+ s ×(3\.[89]|4\.[012])", panel(browser, "Grown")[0]
    )
    browser.find(".node[data-function='main.handleSearch']")
    assert server.stacks('{data!="demo",service_name!="sample"}') == {}

    browser.open(server.url)
    assert sorted(browser.texts(".finding :is(.kind, .service, .name)")) == sorted(
        ["Leak", "demo-catalog", "bytes.growSlice"]
        + ["Regression", "demo-shop", "main.editDistance"]
        + ["Outlier", "demo-checkout", "main.bestBundle"]
    )
    assert 'version="1.5.0"' in browser.text("#findings")
    assert 'pod="demo-checkout-2"' in browser.text("#findings")


def test_a_late_answer_does_not_draw_over_a_newer_timeline(browser, visit):
    hold = """const plain = fetch, held = new Promise((resolve) => (window.release = resolve));
        window.fetch = async (path, options) => {
            const response = await plain(path, options), answer = await response.json();
            const isOfHeap = options.body.includes("inuse_space");
            if (isOfHeap && path.endsWith("SelectSeries")) window.hasSeries = true;
            if (isOfHeap && !options.signal) await held;
            return { ok: true, json: async () => answer };
        }"""
    visit()
    peak = browser.text("#timeline .peak")
    browser.script(hold)
    browser.find("#type option[value^=memory]").click()
    wait_for(lambda: browser.script("return window.hasSeries"), "the heap's timeline")
    browser.choose("#type", CPU)
    browser.script("release()")
    browser.settle()
    assert browser.text("#timeline .peak") == peak
