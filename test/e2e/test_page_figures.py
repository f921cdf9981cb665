"""The figures on the web page: levels, comparisons, coverage, and what is inferred."""

import re

import pytest

from fleet_support import HEAP, HOUR, MIB, MINUTE, NOON, Pod, push_pods
from harness import CPU, Frame, Sample, build_pprof, folded_stacks
from page_support import FLAME, ROWS, STATUS, panel, tooltip

pytest_plugins = ["browser"]
pytestmark = pytest.mark.outside

SECOND, CORE = 10**9, 60 * 10**9  # of a value: the second is one core for a minute
OTLP_CPU, OTLP_HEAP = "cpu:cpu:nanoseconds:cpu:nanoseconds", "space:inuse_space:bytes:space:bytes"
NODE_HEAP = "memory:space:bytes:space:bytes"

HOLDS = {"main;cache": 60 * MIB, "main;queue": 40 * MIB}
LIBRARY = [f"lib.f{i:02}" for i in range(64)]
HEALTH = ["runtime.main", "main.healthCheck", "lib.enter", *LIBRARY[:37]]

# The fleet has the hours before the other services, so that it is all that there is then.
BEFORE, AFTER = -2 * HOUR, -HOUR
RELEASE = {
    "from": NOON + AFTER,
    "until": NOON + AFTER + 4 * MINUTE - 1,
    "compare": "true",
    "baselineFrom": NOON + BEFORE,
    "baselineUntil": NOON + BEFORE + 2 * MINUTE - 1,
}


def fleet():
    """A release of shop costs 10% more, on more pods. Cart, on fewer, has more of its cost in
    `add`: the least change for a pod, and the most in all. Idle is new."""

    def pods(service, count, start, kind=CPU, **costs):
        unit = CORE if kind == CPU else MIB
        samples = {f"main;{name}": round(cost * unit) for name, cost in costs.items()}
        end = start + (4 if start == AFTER else 2) * MINUTE
        return [
            Pod(f"{start}.{i}", samples, start, end, MINUTE, service, kind) for i in range(count)
        ]

    return [
        *pods("shop", 1, BEFORE, price=0.1, render=0.8, gc=0.1),
        *pods("shop", 2, AFTER, price=0.2, render=0.8, gc=0.1),
        *pods("cart", 12, BEFORE, add=0.5, gc=0.2, log=0.1),
        *pods("cart", 10, AFTER, add=0.55, gc=0.2, log=0.05),
        *pods("idle", 5, AFTER),
        *pods("shop", 1, BEFORE, HEAP, cache=100, leak=10),
        *pods("shop", 2, AFTER, HEAP, cache=100, leak=30),
        *pods("cart", 3, BEFORE, HEAP, cache=50),
        *pods("cart", 2, AFTER, HEAP, cache=50),
    ]


def once(service, samples, kind=CPU, name="a"):
    return Pod(name, samples, MINUTE, MINUTE + 1, MINUTE, service, kind)


def go_samples(*stacks):
    return [Sample([Frame(name, "x.go", 3) for name in stack], n * SECOND) for stack, n in stacks]


@pytest.fixture(scope="module")
def server(module_serve):
    server = module_serve()
    ten = {"end": 10 * MINUTE}
    pods = [Pod(name, HOLDS, service="heap", **ten) for name in "ab"]
    pods += [Pod(name, HOLDS, service="node", type=NODE_HEAP, **ten) for name in "ab"]
    pods += [Pod(f"p{i}", HOLDS, i * MINUTE, (i + 1) * MINUTE, service="relay") for i in range(10)]
    pods += [Pod("a", {}, service="empty", type=CPU, **ten)]
    pods += [once("otlp", HOLDS, OTLP_HEAP, name) for name in "ab"]
    pods += [once("otlp", {"main": SECOND}, kind) for kind in (OTLP_CPU, "a:wait:nanoseconds:b:c")]
    # healthCheck has 10% of the time. checkout is always cut, and repair gives it to healthCheck.
    pods += [once("cut", go_samples((HEALTH, 10), (LIBRARY, 90)))]
    pods += [once("whole", go_samples((HEALTH, 10)))]
    pods += [once("plain", {"main;parse;lex": 6 * SECOND, "main;parse": SECOND, "main": SECOND})]
    pods += [once("stackless", [Sample([], 3 * SECOND), Sample("main;work", 7 * SECOND)])]
    pods += [once("recursive", {"main;eval;apply;eval": 5 * SECOND})]
    pods += [once("bare", [Sample([], SECOND)])]
    push_pods(server, pods + fleet())
    return server


@pytest.fixture
def visit(browser, server):
    """After the first, the page is not loaded anew: it follows its URL, as for the Back button."""

    def show(service, kind=CPU, **state):
        window = {"from": NOON, "until": NOON + 10 * MINUTE}
        state = {"service": service, "type": kind, **window, **state}
        return browser.show(server.url, **state)

    return show


def coverage(browser):
    """With T for each time, which is in the browser's zone."""
    time = r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:[\d.]+"
    return [re.sub(time, "T", line) for line in browser.texts("#coverage p")]


@pytest.mark.parametrize(("service", "kind"), [("heap", HEAP), ("node", NODE_HEAP)])
def test_two_pods_that_hold_100_mib_read_200(browser, visit, service, kind):
    visit(service, kind)
    assert browser.text(STATUS) == "Total 200 MiB 3 nodes"
    assert browser.text("#timeline .peak") == "peak 200 MiB"
    assert panel(browser, "Most self") == ["cache 120 MiB 60.0%", "queue 80.0 MiB 40.0%"]
    assert coverage(browser) == [
        "A level: the mean over time, from 80 profiles of 2 series, T – T, covering 20.0 min"
    ]
    visit(service, kind, tab="functions", by="pod", function="queue")
    assert browser.texts(".peak") == ["peak 200 MiB", "peak 80.0 MiB"]
    assert browser.texts(ROWS)[0] == "60.0 MiB 30.0% 60.0 MiB 30.0% a cache"
    assert browser.text("#panel .cost") == "Total 80.0 MiB 40.0% Self 80.0 MiB 40.0%"


@pytest.mark.parametrize("width", [1200, 380])
def test_the_panel_has_room_for_a_comparison_of_sizes(browser, visit, width):
    with browser.narrow(width):
        visit("shop", HEAP, function="leak", **RELEASE)
        assert browser.texts("#panel .cost tr")[0] == (
            "Total 60.0 MiB 23.1% was 20.0 MiB +40.0 MiB ×3.0"
        )
        assert not browser.overflows()


def test_an_export_has_the_level(browser, visit):
    visit("heap", HEAP)
    saved = folded_stacks(browser.export("Folded stacks"))
    assert saved == {"main;cache": 120 * MIB, "main;queue": 80 * MIB}


def test_pods_that_replace_each_other_within_a_step_are_not_added(browser, visit):
    visit("relay", HEAP, by="pod", **{"from": NOON - 30 * HOUR, "until": NOON + 30 * HOUR})
    assert browser.text("#timeline .peak") == "peak 100 MiB"
    browser.point("#timeline .plot", 0.504, 30)
    assert browser.texts("#tooltip tr")[-2:] == ["others 100 MiB", "All 100 MiB"]


def test_empty_profiles_are_measurements_of_zero(browser, visit):
    visit("empty")
    assert browser.text("#timeline .peak") == "peak 0 in 5 s"
    assert coverage(browser) == ["From 40 profiles of 1 series, T – T, covering 600 s"]


def test_otlp_types_are_cpu_time_and_levels(browser, visit):
    visit("otlp", "")
    assert (browser.state["type"], browser.text(STATUS)) == (OTLP_CPU, "Total 1.00 s 1 node")
    browser.choose("#type", OTLP_HEAP)
    assert browser.text("#timeline .peak") == "peak 200 MiB"


def test_a_link_without_a_divisor_compares_per_instance_and_second(browser, visit):
    visit("shop", **RELEASE)
    assert browser.text(STATUS).startswith("Total 528 s, baseline 120 s × 4.00")
    assert tooltip(browser, 1).startswith("main Total 528 s 100% was 480 s +48.0 s +10%")
    assert (panel(browser, "Grown"), panel(browser, "Shrunk")) == (["price +48.0 s +100%"], [])
    assert coverage(browser) == [
        "Selection From 8 profiles of 2 series, T – T, covering 480 s",
        "Baseline From 2 profiles of 1 series, T – T, covering 120 s",
    ]


def changes(browser):
    """Of self, in the table."""
    cells = [
        browser.texts(f"{ROWS} td{which}") for which in (".name", ":nth-child(3)", ":nth-child(4)")
    ]
    return [" ".join(row) for row in zip(*cells, strict=True)]


def test_several_services_show_the_rates_that_rank_them(browser, visit):
    grown, shrunk = ["price +100 ms/s +100%", "add +50.0 ms/s +10%"], ["log −50.0 ms/s −50%"]
    visit("*", **RELEASE)
    assert (panel(browser, "Grown"), panel(browser, "Shrunk")) == (grown, shrunk)
    assert "Each service’s baseline is scaled" in browser.text(STATUS)
    assert tooltip(browser, 1).startswith("main Total 2,448 s 100% was 2,400 s +48.0 s +2.0%")
    visit("*", function="gc", **RELEASE)
    assert browser.text("#panel .cost").startswith("Total 528 s 21.6% was 528 s 0 0%")
    assert browser.text("#panel .note").startswith("Each service’s baseline is scaled")
    browser.press("3")
    assert [row for row in changes(browser) if " 0 " not in row + " "] == grown + shrunk
    assert "Changes are for one instance and second" in browser.text(STATUS)


@pytest.mark.parametrize(
    ("kind", "state", "first"),
    [
        (CPU, {"by": "service_name"}, ["price +100 ms/s +100%", "add +50.0 ms/s +10%"]),
        (
            CPU,
            {"by": "service_name", "divisor": "share"},
            ["price +8.18 pt +82%", "add +6.25 pt +10%"],
        ),
        (CPU, {"by": "service_name", "divisor": "none"}, ["add +600 s +83%", "render +288 s ×4.0"]),
        (HEAP, {}, ["leak +20.0 MiB ×3.0"]),
    ],
)
def test_groups_and_levels_are_ranked_by_what_they_show(browser, visit, kind, state, first):
    visit("*", kind, tab="functions", **RELEASE, **state)
    assert changes(browser)[: len(first)] == first


def test_a_column_does_not_mix_minutes_with_seconds(browser, visit):
    visit("*", tab="functions", sort="total", **{key: RELEASE[key] for key in ("from", "until")})
    totals = browser.texts(f"{ROWS} td:nth-child(3)")
    assert totals == ["2,448 s", "1,320 s", "528 s", "384 s", "120 s", "96.0 s"]


def test_recursion_explains_callers_that_add_up_to_more(browser, visit):
    visit("recursive", function="eval")
    assert panel(browser, "Callers") == ["apply 5.00 s 100%", "main 5.00 s 100%"]
    assert "This function is recursive" in browser.text("#panel .note")
    visit("recursive", function="apply")
    assert browser.all("#panel .note") == []


def test_frames_without_names_are_told(browser, serve):
    server = serve()
    server.push(build_pprof({"main;libz.so!0x10": 1, "main;f": 3}), "shop")
    browser.open(server.url, service="shop")
    for key in "123":
        browser.press(key)
        assert "25.0% has frames without names, in libz.so" in browser.text("#coverage"), key


def test_each_side_says_what_the_view_removed(browser, visit):
    visit("shop", ignore="render", **RELEASE)
    for key in "13":
        browser.press(key)
        assert browser.texts("#coverage strong") == [
            "384 s of 528 s (72.7%) filtered out",
            "96.0 s of 120 s (80.0%) filtered out",
        ]
    visit("cut", ignore="healthCheck", tab="functions")
    assert browser.text("#coverage strong") == "10.0 s of 100 s (10.0%) filtered out"
    browser.press("1")
    assert "No samples match" in browser.text("#view")
    assert browser.text("#coverage strong") == "100 s of 100 s (100%) filtered out"
    visit("cut", ignore="healthCheck", tab="sandwich", function="lib.f63")
    browser.click("#view button", "Show the stacks as recorded")
    assert browser.text(STATUS).startswith("90.0 s, 100% of the total")


def hatched(browser, depth):
    """The tenths of a row that are not all of one colour, above its text."""
    source = """const [canvas, y] = arguments, tenth = Math.floor(canvas.width / 10);
        const copy = new OffscreenCanvas(canvas.width, canvas.height)
            .getContext("2d", { willReadFrequently: true });
        copy.drawImage(canvas, 0, 0);
        return [...Array(10).keys()].filter((i) => {
            const { data } = copy.getImageData(i * tenth + 9, y, tenth - 18, 1);
            return new Set(new Uint32Array(data.buffer)).size > 1;
        })"""
    return browser.script(source, browser.find(FLAME), 20 * depth + 1)


def test_the_flame_graph_hatches_what_is_inferred(browser, visit):
    visit("cut")
    assert (hatched(browser, 2), hatched(browser, 4)) == (list(range(9)), [])
    assert tooltip(browser, 2) == (
        "main.healthCheck Total 10.0 s 10.0% Inferred 90.0 s 90.0% Self 0 0%"
    )
    assert tooltip(browser, 4) == "lib.f00 Total 100 s 100% Self 0 0%"
    browser.type("#search", "health")
    browser.expect(STATUS, "Matches hold 10.0 s (10.0%), and 90.0 s more is inferred")
    visit("cut")
    browser.click("#view-menu")
    browser.click(".menu label:has([type=checkbox])", "As recordedleave out inferred frames")
    browser.press("ESCAPE")
    assert (browser.state["asRecorded"], browser.texts(".chip")) == ("true", ["As recorded"])
    assert tooltip(browser, 2, 0.95) == "main.healthCheck Total 10.0 s 10.0% Self 0 0%"
    assert "inferred" not in browser.text("main")

    visit("whole", compare="true", baselineService="cut")
    assert tooltip(browser, 2).startswith(
        "main.healthCheck Total 10.0 s 100% was 10.0 s 0 0% Inferred 0 0% was 90.0 s"
    )


def test_the_coverage_costs_no_request_of_its_own(browser, visit):
    visit("plain", tab="functions")
    browser.script("performance.clearResourceTimings()")
    visit("stackless", tab="functions")
    names = browser.script("return performance.getEntriesByType('resource').map((r) => r.name)")
    assert len([name for name in names if name.endswith("/SelectFunctions")]) == 1
    assert coverage(browser) == ["From 1 profile of 1 series, T, covering 60.0 s"]


def test_tables_have_what_is_inferred_beside_what_is_measured(browser, visit):
    visit("cut", tab="functions", search="health", function="main.healthCheck")
    assert browser.texts(ROWS) == ["0 0% 10.0 s 10.0% 90.0 s 90.0% main.healthCheck"]
    assert browser.text("#panel .cost") == "Total 10.0 s 10.0% Inferred 90.0 s 90.0% Self 0 0%"
    assert panel(browser, "Callees") == ["lib.enter 10.0 s 10.0%", "inferred 90.0 s 90.0%"]
    assert browser.text("#panel .peak") == "peak 10.0 s in 15 s; 100 s with what is inferred"
    visit("cut", tab="functions", search="lib.f")
    assert browser.texts("#view th") == ["Self", "Total", "Function"]
    visit("cut", tab="sandwich", focus="f63", function="main.healthCheck")
    assert browser.text(STATUS).startswith("0, 0% of the total; 90.0 s (100%) more is inferred")
    assert panel(browser, "Callers") == ["runtime.main 0 0%", "inferred 90.0 s 100%"]


def test_the_call_graph_dots_inferred_calls(browser, visit):
    dotted = ".edge.inferred:not(.far) path[stroke-linecap=round]"
    visit("cut", tab="graph", hide="f(0[1-9]|[1-6])", function="main.healthCheck")
    assert (len(browser.all(".edge")), len(browser.all(dotted))) == (6, 2)
    browser.point(".node.chosen", 0.5, 10)
    assert browser.text("#tooltip").endswith("total 10.0 s; inferred 90.0 s")
    visit("cut", tab="graph", focus="f63", hide="f(0[1-9]|[1-6])")
    assert browser.texts(".edge") == browser.texts(".edge.inferred") == ["90.0 s"] * 3


def test_inverting_turns_only_the_drawing_over(browser, visit):
    def facts(**view):
        visit("plain", tab="functions", function="parse", **view)
        return browser.texts(ROWS), browser.text("#panel")

    assert facts(invert="true") == facts()
    visit("plain", invert="true")
    assert tooltip(browser, 1) == "lex Total 6.00 s 75.0% Self 6.00 s 75.0%"
    assert tooltip(browser, 3) == "main Total 6.00 s 75.0% Self 0 0%"
    browser.point(FLAME, 0.5, 50, clicks=1)
    assert browser.text(STATUS).endswith("Zoomed to parse (75.0%) Reset zoom")
    assert panel(browser, "Callers") == ["main 7.00 s 100%"]
    assert panel(browser, "Callees") == ["lex 6.00 s 85.7%"]
    browser.press("4")
    callers = "[aria-label=Callers] canvas"
    browser.point(callers, 0.5, browser.find(callers).rect["height"] - 30)
    assert browser.text("#tooltip") == "main Total 7.00 s 87.5% Self 0 0%"


def test_samples_without_a_stack_count_in_the_total(browser, visit):
    visit("stackless")
    assert browser.text(STATUS) == "Total 10.0 s 3.00 s (30.0%) has no frames 2 nodes"
    assert tooltip(browser, 0) == "total Total 10.0 s 100% Self 3.00 s 30.0%"
    assert tooltip(browser, 2, 0.68) == "work Total 7.00 s 70.0% Self 7.00 s 70.0%"
    assert tooltip(browser, 1, 0.72) == ""
    visit("bare", tab="graph")
    assert "There are no functions to draw" in browser.text("#view")
