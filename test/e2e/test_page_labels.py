"""Labels on the page: names that need quotes, and many long values."""

import itertools

import pytest

from page_support import MINUTE, RELEASE, ROWS, SECOND, START, STATUS, WINDOW

pytest_plugins = ["browser", "page_support"]
pytestmark = pytest.mark.outside

POD = "k8s.pod.name"
PODS = [f"checkout-service-7d9f8c6b5d-{i:05}" for i in range(1, 13)]


@pytest.fixture(scope="module")
def show(module_browser, shop):
    for seconds, pod in enumerate(PODS, 1):
        shop.push({"main": seconds * SECOND}, "k8s", {POD: pod}, time_ms=RELEASE)
    return lambda **state: module_browser.show(shop.url, service="k8s", **WINDOW, **state)


def test_a_name_with_dots_is_listed_and_gets_its_quotes(browser, show):
    show(tab="functions")
    browser.click("#labels-menu")
    assert browser.texts(".menu select") == [POD]
    browser.click(".menu button", PODS[1])
    assert browser.text(STATUS).startswith("Total 2.00 s")
    browser.type("#labels", f"{POD} =~ '.*0[34]|a,b.c=d'", "ENTER")
    assert browser.find("#labels").get_property("value") == f"\"{POD}\" =~ '.*0[34]|a,b.c=d'"
    assert browser.text(STATUS).startswith("Total 7.00 s")
    browser.choose("#by", POD)
    assert browser.texts(ROWS)[0] == f"4.00 s 57.1% 4.00 s 57.1% {PODS[3]} main"
    browser.click("#timeline button", PODS[2])
    assert browser.text(STATUS).startswith("Total 3.00 s")
    show(labels=f'{POD}="{PODS[4]}"')
    assert browser.text(STATUS).startswith("Total 5.00 s")


@pytest.mark.parametrize("width", [1200, 380])
def test_a_legend_of_twelve_pods_can_be_read(browser, show, width):
    source = """return [...document.querySelectorAll("#timeline .groups > *, #toolbar")]
        .map((part) => ({
            ...part.getBoundingClientRect().toJSON(),
            cut: part.scrollWidth > part.clientWidth,
        }))"""
    with browser.narrow(width):
        show(by=POD)
        assert browser.texts("#timeline .groups > *") == [*PODS[:4:-1], "others"]
        boxes = browser.script(source)
        assert not browser.overflows() and not any(box["cut"] for box in boxes)
    for a, b in itertools.combinations(boxes, 2):
        assert a["right"] <= b["left"] or a["bottom"] <= b["top"]


def test_the_baselines_menu_has_its_own_values_and_keeps_the_other_labels(browser, shop):
    for version, time in ("1", START - MINUTE), ("2", RELEASE):
        for zone, seconds in ("eu", 1), ("us", 10):
            labels = {"version": version, "zone": zone}
            shop.push({"main": seconds * SECOND}, "zoned", labels, time_ms=time)
    before = {"compare": "true", "baselineFrom": START - 2 * MINUTE, "baselineUntil": START}
    browser.open(shop.url, service="zoned", labels='version="2", zone="eu"', **WINDOW, **before)
    browser.click("#baselineLabels-menu")
    assert browser.texts(".menu button") == ["1"]
    browser.click(".menu button", "1")
    assert browser.text(STATUS).startswith("Total 1.00 s, baseline 1.00 s")
