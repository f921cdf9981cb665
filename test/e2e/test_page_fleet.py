"""The page's first view, of findings and services, in Chromium."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from browser import forgive
from findings_fleet import (
    END,
    HEAP,
    MIB,
    MINUTE,
    ODD_FUNCTION,
    ODD_SERVICE,
    START,
    level,
    push,
    push_fleet,
    series,
)
from harness import CPU, DATA, SAMPLE, build_pprof, run

pytest_plugins = ["browser"]
pytestmark = pytest.mark.outside

WINDOW = {"from": START, "until": END}
CROWD = {"from": START - 20 * MINUTE, "until": START - MINUTE}
SERVICES, VERDICT = "#services tr", "#findings h2"

# Until `release` is called, the page gets no findings.
HOLD = """const plain = fetch, held = new Promise((resolve) => (window.release = resolve));
    window.fetch = async (path, options) => {
        if (path.endsWith("SelectFindings")) await held;
        return plain(path, options);
    }"""


@pytest.fixture(scope="module")
def fleet(module_serve):
    server = module_serve()
    push_fleet(server)
    time = START - 10 * MINUTE
    crowd = {f"s{i}" if i else "*": {"main": (i + 1) * 10**8} for i in range(200)}
    push(server, *(series(s, {}, build_pprof(crowd[s], time_ms=time)) for s in crowd))
    return server


@pytest.fixture
def visit(browser, fleet):
    """After the first, the page is not loaded anew: it follows its URL, as for the Back button."""

    def show(**state):
        state = {**WINDOW, **state}
        return browser.show(fleet.url, **state)

    return show


def card(browser, start):
    return next(found for found in browser.all(".finding") if words(found).startswith(start))


def words(element):
    return " ".join(element.get_attribute("innerText").split())


def figures(pattern, text):
    """The numbers that stand where the pattern has a #."""
    found = re.search(re.escape(pattern).replace(r"\#", r"([\d.]+)"), text)
    assert found, text
    return [float(number) for number in found.groups()]


def about(*values):
    return pytest.approx(values, rel=0.05)


def test_it_opens_on_the_findings_of_every_type(browser, visit):
    visit()
    assert browser.text(VERDICT) == "6 findings; 1 service with too little data"
    assert browser.texts(".kind")[-1] == "Improvement"
    text = words(card(browser, "Regression api"))
    assert figures("costs # cores, #% of the service parse Since", text) == about(0.2, 9.6)
    assert 'in 2 instances with version="2"' in text and text.endswith("Through serve (100%)")
    assert figures("Self # cores an instance, against # cores before", text) == about(0.2, 0.1)
    text = words(card(browser, "Outlier worker"))
    assert figures("# cores an instance, against # cores in its siblings", text) == about(0.4, 0.1)
    assert 'in 1 instance with pod="p0"' in text
    text = browser.text("#findings")
    assert figures("inuse_space grows by # MiB an hour", text) == about(120)
    assert figures("grows by # goroutines an hour", text) == about(300)
    assert browser.text("[aria-label='Cannot tell'] a") == "young"
    assert "481 profiles of 6 services. A step of" in browser.text("[aria-label='Looked at']")


def test_services_are_ranked_by_cost(browser, visit):
    visit()
    names = browser.texts("#services a")
    assert names[:4] == ["worker", "quiet", "api", "tuned"] and names[-1] == "cache"
    rows = dict(zip(names, browser.texts(SERVICES), strict=True))
    assert figures("worker # cores", rows["worker"]) == about(4.3)
    assert rows["worker"].endswith("1 finding") and rows["quiet"].endswith("nothing found")
    assert rows["young"].endswith("cannot tell")
    browser.choose("#rank", HEAP)
    assert figures("cache # MiB 100%", browser.texts(SERVICES)[0]) == about(541)
    browser.click("#services a", "cache")
    assert figures("Total # MiB", browser.text("#view .status")) == about(541)
    browser.click("#to-fleet")
    browser.click("#services a", "cache")
    assert browser.state["service"] == "cache" and browser.all("#view canvas")


def test_nothing_found_and_cannot_tell_differ(browser, visit):
    visit(fleet="true", labels='service_name="quiet"')
    assert (browser.text(VERDICT), browser.texts("#services a")) == ("Nothing found", ["quiet"])
    browser.type("#labels", 'service_name="young"', "ENTER")
    assert browser.text(VERDICT) == "Cannot tell" and "would show" not in browser.text("#findings")
    browser.type("#labels", 'pod="none"', "ENTER")
    assert browser.text(VERDICT) == "No profiles match"


@pytest.mark.parametrize(
    ("start", "function", "growth"),
    [
        ("Regression api", "parse", r"\+(9\d|10\d)%"),
        ("Outlier worker", "hash", r"×(3\.9|4\.[01])"),
        ("Leak cache memory", "remember", r"\+\d+%|×[\d.]+"),
        ("Regression it's", ODD_FUNCTION, r"\+(4[89]|5[012])%"),
    ],
    ids=["regression", "outlier", "leak", "odd names"],
)
def test_a_finding_opens_its_comparison(browser, visit, start, function, growth):
    visit()
    card(browser, start).click()
    browser.settle()
    assert browser.state["function"] == function
    assert re.fullmatch(growth, browser.texts("#panel .cost td")[-1])
    assert browser.all("img:not(.brand img)") == []
    browser.click("#to-fleet")
    assert browser.state == {"fleet": "true", "from": str(START), "until": str(END)}


def test_the_command_line_gives_the_same_links(browser, visit, fleet):
    def states(links):
        return sorted(sorted(parse_qsl(urlsplit(link).query)) for link in links)

    visit()
    text = run("findings", "--url", fleet.url, "--from", START, "--until", END).stdout
    own = states(found.get_attribute("href") for found in browser.all(".finding"))
    assert own == states(re.findall(r"^  (http:\S+)$", text, re.MULTILINE))
    assert sum(("service", ODD_SERVICE) in state for state in own) == 1


def test_a_fast_leak_is_a_multiple_of_its_service(browser, server):
    push(server, *level("sieve", HEAP, 35 * MIB, 10 * MIB))  # 240 MiB on average
    browser.open(server.url, **WINDOW)
    assert "MiB an hour, 2.5 times the service’s mean level" in browser.text(".finding")
    text = run("findings", "--url", server.url, "--from", START, "--until", END).stdout
    assert "MiB an hour, 2.5 times the service's mean memory:inuse_space" in text


def test_the_keyboard_is_enough(browser, visit):
    visit()
    browser.press("2", "c", "/", "w", "o", "r")
    assert (browser.texts("#services a"), browser.texts(".kind")) == (["worker"], ["Outlier"])
    assert not {"tab", "compare"} & set(browser.state)
    browser.press("ENTER", "ENTER")
    assert browser.text("#panel h2") == "hash" and "search" not in browser.state
    browser.press("f", "ARROW_RIGHT", "ARROW_DOWN", "ENTER")
    assert browser.state["service"] == "quiet"
    browser.press("f", "ARROW_DOWN", "ENTER")
    assert browser.state["service"] == "api"


def test_two_hundred_services_and_odd_names_fit_a_narrow_window(browser, visit):
    with browser.narrow():
        for window in WINDOW, CROWD:
            visit(**window)
            assert not browser.overflows()
        assert browser.texts("#services a") == [f"s{i}" for i in range(199, 0, -1)] + ["*"]
        browser.click("#services a", "*")
        browser.expect("#view .status", "Total 100 ms")


def test_services_open_while_findings_are_slow_or_fail(browser, fleet):
    browser.open(fleet.url, service="api", tab="functions", **WINDOW)
    browser.script(HOLD)
    browser.find("#to-fleet").click()
    browser.expect("#findings", "Loading…")
    assert len(browser.texts("#services a")) == 7
    browser.script("document.querySelector('#services a').focus(); release()")
    browser.expect(VERDICT, "6 findings")
    assert browser.script("return document.activeElement.textContent") == "api"

    browser.type("#labels", "pod=", "ENTER")
    browser.expect("#findings", "expected a quoted string")
    assert browser.texts(SERVICES)[:2] == ["api", "cache"]
    forgive(browser, 400)


def test_a_link_that_names_something_opens_that(browser, visit):
    visit(tab="functions")
    assert (browser.state["service"], browser.state["type"]) == ("api", CPU)
    assert browser.text("#fleet") == ""


def test_files_open_at_once(browser, serve):
    browser.open(serve(SAMPLE, DATA / "formats/detailed.prof").url)
    browser.expect("#panel", "MAIN")
    server = serve()
    run("push", SAMPLE, "--url", server.url)
    browser.open(server.url)
    browser.expect("#view .status", "Total 15.0 s")
    browser.press("f")
    browser.expect(VERDICT, "Cannot tell")
    browser.drop(DATA / "formats/detailed.prof")
    browser.expect("#panel", "MAIN")
