"""Ranges of time on the page: typing them, sharing them, moving them, and finding the newest."""

import datetime

import pytest

from harness import Sample, build_pprof, now_ms
from page_support import END, MINUTE, RELEASE, SECOND, START, STATUS, panel

pytest_plugins = ["browser", "page_support"]
pytestmark = pytest.mark.outside

HOUR, DAY = 60 * MINUTE, 24 * 60 * MINUTE
LATER = "const clock = Date.now; Date.now = () => clock() + 9 * 3600_000"


def type_range(browser, start, end, menu="#range"):
    browser.click(menu)
    browser.type(":popover-open [aria-label=From]", start)
    browser.type(":popover-open [aria-label=Until]", end, "ENTER")


def test_the_form_takes_a_time_of_day_and_refuses_a_day_that_is_none(browser, visit):
    def local(text):
        return str(int(datetime.datetime.fromisoformat(text).timestamp() * 1000))

    visit()
    type_range(browser, "2024-02-29 9:05", "10:30")
    ends = [browser.state[key] for key in ("from", "until")]
    assert ends == [local("2024-02-29 09:05"), local("2024-02-29 10:30")]
    type_range(browser, "8:00", "08:15:30")
    assert browser.state["until"] == local("2024-02-29 08:15:30")
    browser.show(browser.driver.current_url.split("?")[0], **browser.state, compare="true")
    type_range(browser, "6:00", "7:00", "#baseline-range")
    assert browser.state["baselineFrom"] == local("2024-02-29 06:00")
    for bad in "2025-02-31 10:00", "2025-02-29", "2025-04-31", "2025-13-01", "2025-01-01 25:00":
        type_range(browser, bad, "now")
        browser.expect(".menu [role=alert]", f"There is no such time as “{bad}”")
        browser.press("ESCAPE")
    type_range(browser, "11:00", "10:30")
    browser.expect(".menu [role=alert]", "The start must be before the end")


def test_a_copied_link_shows_the_same_hours_later(browser, shop):
    earlier = f"now-{(now_ms() - START) // 1000 - 271}s"  # a minute before the next profile
    state = {"compare": "true", "baselineFrom": "now-4h", "baselineUntil": earlier}
    browser.open(shop.url, service="shop", **{"from": earlier}, **state)
    shown = browser.text(STATUS)
    assert shown.startswith("Total 340 s, baseline 100 s")
    browser.press("y", "ENTER")
    browser.expect("#toast", "The link is copied")
    browser.driver.execute_cdp_cmd(
        "Browser.grantPermissions", {"permissions": ["clipboardReadWrite"]}
    )
    link = browser.script("return navigator.clipboard.readText()")
    browser.script(LATER)
    browser.press("r")
    browser.expect("#view", "No samples match")
    browser.open(link)
    browser.script(LATER)
    browser.press("r")
    assert browser.text(STATUS) == shown


def test_a_new_range_gets_a_baseline_that_lies_outside_it(browser, visit):
    visit()
    browser.click("#compare")
    assert (panel(browser, "Grown"), browser.text("#overlap")) == (["lex +40.0 s +100%"], "")
    type_range(browser, str(START + 4 * MINUTE), str(END - 4 * MINUTE))
    assert panel(browser, "Grown") == ["lex +24.0 s +100%"]
    browser.expect("#toast", "It is now the first half, against the second")

    visit(compare="true", baselineFrom=RELEASE, baselineUntil=END, range=f"{START}-{RELEASE}")
    browser.drag("#timeline .plot", 0.505, 0.745)
    assert panel(browser, "Grown") == ["lex +20.0 s +100%"]

    browser.point("#timeline .plot", 0.9, 20, clicks=1)
    browser.expect("#overlap", "The baseline overlaps the selection")
    browser.click("#overlap button")
    assert (panel(browser, "Grown"), browser.text("#overlap")) == (["lex +40.0 s +100%"], "")


def test_the_newest_data_is_that_of_the_service_and_its_labels(browser, server):
    now = now_ms()
    server.push({"main": SECOND}, "a-live")
    for age, pod, seconds in (
        (20 * DAY, "old", 2),
        (3 * DAY, "new", 3),
        (3 * DAY + 2 * HOUR, "new", 9),
    ):
        server.push({"main": seconds * SECOND}, "gone", {"pod": pod}, time_ms=now - age)
    for labels, total in ("", "3.00 s"), ('pod="old"', "2.00 s"):
        browser.open(server.url, service="gone", labels=labels, **{"from": "now-1h"})
        browser.click("button", "Show the newest data")
        assert browser.state["service"] == "gone"
        assert browser.text(STATUS) == f"Total {total} 1 node"
    browser.open(server.url, service="gone", labels='pod="never"')
    browser.expect("#toast", "No profile has this service, type and labels")


def test_a_profile_ahead_of_the_clock_does_not_freeze_the_range(browser, server):
    server.push({"main": SECOND}, "early", time_ms=now_ms() + 5 * MINUTE)
    browser.open(server.url)
    assert (browser.state["until"], browser.text(STATUS)) == ("now+5m", "Total 1.00 s 1 node")
    server.push({"main": SECOND}, "punctual", time_ms=now_ms() - 5 * MINUTE)
    for state in {}, {"service": "punctual"}:
        browser.open(server.url, **state)
        assert browser.state["from"] == "now-1h" and "until" not in browser.state


def test_the_newest_data_may_be_of_any_type_or_of_a_samples_label(browser, server):
    then = now_ms() - 3 * DAY
    routed = [Sample("main", 2 * SECOND, {"route": "old"})]
    server.push(build_pprof(routed, time_ms=then), "app")
    server.push({"main": SECOND}, "app", {"pod": "heap"}, name="memory", time_ms=then + 2 * HOUR)
    server.push({"main": SECOND}, "app", time_ms=then + 5 * HOUR)
    browser.open(server.url, service="app", labels='route="old"')
    assert browser.text(STATUS) == "Total 2.00 s 1 node"
    browser.show(server.url, fleet="true", labels='pod="heap"')
    assert (browser.text("#findings h2"), browser.text("#toast")) == ("Cannot tell", "")
