"""The web page, walked in Chromium. Each test ends with a clean console."""

import re
import subprocess
import sys

import pytest

from browser import ODD_NAME, forgive
from harness import (
    FORNAX,
    ROOT,
    SAMPLE,
    Frame,
    Sample,
    build_pprof,
    folded_stacks,
    now_ms,
    run,
    wait_for,
)

pytest_plugins = ["browser"]
pytestmark = pytest.mark.outside

SECOND, MINUTE = 10**9, 60_000  # of a value, and of a time
START = (now_ms() // (30 * MINUTE) - 4) * 30 * MINUTE
RELEASE, END = START + 10 * MINUTE, START + 20 * MINUTE
WINDOW = {"from": START, "until": END}
FLAME, STATUS = "#view canvas", "#view .status"
NAMES = "#view tbody .name"


def shop_profile(time, is_slow):
    """Ten seconds, or twelve once `lex` is slow. Twenty minutes of two pods make 440 s."""
    main, parse = Frame("main", "main.go", 5), Frame("parse", "parse.go", 20)
    samples = [
        Sample([main, parse, Frame("lex", "lex.go", 7)], (4 if is_slow else 2) * SECOND),
        Sample([main, parse, Frame("lex", "lex.go", 9), "alloc"], 3 * SECOND),
        Sample([main, "render", "wrapper", "alloc"], 4 * SECOND),
        Sample([main, "idle"], SECOND),
    ]
    return build_pprof(samples, time_ms=time)


@pytest.fixture(scope="module")
def shop(module_serve):
    server = module_serve()
    for time in range(START + MINUTE // 2, END, MINUTE):
        for pod in "ab":
            server.push(shop_profile(time, time > RELEASE), "shop", {"pod": pod})
    heap = {"types": [("inuse_space", "bytes")], "period_type": ("space", "bytes")}
    server.push(
        build_pprof({"main;cache": 3 << 20}, time_ms=RELEASE, **heap), "shop", name="memory"
    )
    odd = [Sample(["main", Frame(ODD_NAME, ODD_NAME, 1), "leaf"], SECOND)]
    server.push(build_pprof(odd, time_ms=RELEASE), "with" + ODD_NAME, {"pod": ODD_NAME})
    return server


@pytest.fixture
def visit(browser, shop):
    return lambda **state: browser.open(shop.url, **{"service": "shop", **WINDOW, **state})


def row(depth):
    """The middle of a flame graph's row."""
    return 20 * depth + 10


def panel(browser, section):
    return browser.texts(f"#panel [aria-label^='{section}'] tr")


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
    browser.expect(".menu [role=alert]", "Give a start before its end")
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
    size = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        visit(function="lex", compare="true")
        for key in "1234":
            browser.press(key)
            source = """return [...document.querySelectorAll("html, .scroller, .sheet")]
                .filter((part) => part.scrollWidth > part.clientWidth).length"""
            assert browser.script(source) == 0
    finally:
        browser.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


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
            .then((units) => values.map((value) => units.formatValue(unit, value)))"""
    visit()
    for unit in "nanoseconds", "milliseconds", "bytes":
        profile = build_pprof({f"f{value}": value for value in values}, types=[("cost", unit)])
        table = run("convert", "-", stdin=profile).stdout
        printed = re.findall(r"^ *([\d.]+ \w+) .* f\d+$", table, re.MULTILINE)[::-1]
        assert [text.replace("µ", "u") for text in browser.script(source, unit, values)] == printed
    assert browser.script(source, "count", [20_000, 195_880_995_010]) == ["20,000", "196 G"]


def test_export_saves_what_is_selected(browser, visit):
    visit(labels='pod="a"', focus="render")
    browser.click("#export")
    browser.click(".menu button", "Folded stacks")
    saved = wait_for(lambda: list(browser.downloads.glob("shop-cpu.folded")), "the download")
    assert folded_stacks(saved[0].read_text()) == {"main;render;wrapper;alloc": 80 * SECOND}


def test_a_bad_link_says_what_is_wrong(browser, visit):
    visit(range="soon")
    browser.expect("#problem", "is not a range of time")
    browser.click("#problem button", "Show the last hour")
    browser.click("#view button", "Show the newest data")
    browser.click("#services a", "shop")
    browser.expect(STATUS, "Total 440 s")
    browser.type("#labels", "pod=", "ENTER")
    browser.expect("#view", "expected a quoted string")
    browser.click("#view button", "Go back")
    browser.expect(STATUS, "Total 440 s")
    forgive(browser, 400)


def test_without_graphviz_the_call_graph_is_tables(browser, serve, tmp_path):
    server = serve(SAMPLE, env={"PATH": str(tmp_path)})
    browser.open(server.url, tab="graph")
    browser.expect("#view [role=alert]", "The server has no Graphviz")
    assert browser.texts("#view tr")[0] == "net/http.(*conn).serve 12.2 s 81.0%"
    assert browser.text(STATUS) == "Total 15.0 s"
    assert "⇢" in browser.text("#view [aria-label^=Calls] table")
    forgive(browser, 501)


def test_a_token_and_a_tenant_open_a_guarded_server(browser, serve, tmp_path):
    made = run("token", "someone", "--scopes", "read,write", "--tenants", "a,b")
    secret = max(made.stderr.split(), key=len)
    (tmp_path / "credentials").write_text(made.stdout)
    server = serve("--auth-file", tmp_path / "credentials", "--multi-tenant")

    def sign_in(tenant):
        browser.click("#problem button", "Set tenant and token…")
        browser.type("[aria-label=Tenant]", tenant)
        browser.type("[aria-label=Token]", secret, "ENTER")

    browser.open(server.url)
    browser.expect("#problem", "The server needs to know who is asking")
    sign_in("c")
    browser.expect("#problem", "This is not allowed")
    sign_in("a")
    browser.expect("#problem", "There are no profiles here yet")
    forgive(browser, 401, 403)

    browser.drop(SAMPLE)
    browser.expect(STATUS, "Total 15.0 s")
    assert browser.state["tenant"] == "a" and secret not in browser.driver.current_url
    browser.open(browser.driver.current_url + "&tab=graph")
    assert len(browser.all(".node")) == 30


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
