"""What the page exports is what it shows."""

import json

import pytest

from harness import folded_stacks
from page_support import END, MINUTE, RELEASE, ROWS, SECOND, START, STATUS

pytest_plugins = ["browser", "page_support"]
pytestmark = pytest.mark.outside

COMPARISON = {
    "range": f"{RELEASE}-{END}",
    "compare": "true",
    "baselineFrom": START,
    "baselineUntil": START + 5 * MINUTE,
}


def test_stacks_have_the_labels_and_the_view(browser, visit):
    visit(labels='pod="a"', focus="render")
    saved = folded_stacks(browser.export("Folded stacks"))
    assert saved == {"main;render;wrapper;alloc": 80 * SECOND}


@pytest.mark.parametrize(
    ("state", "title", "first"),
    [
        (
            {"search": "er$", "sort": "name", "by": "pod"},
            "Total 440 s. 4 rows. Search: er$",
            "0 0% 80.0 s 18.2% a render",
        ),
        (
            COMPARISON,
            "Total 240 s, baseline 100 s × 2.00. 7 functions",
            "80.0 s 33.3% +40.0 s +100% 140 s 58.3% +40.0 s +40% lex",
        ),
    ],
    ids=["searched", "compared"],
)
def test_the_table_is_the_one_on_the_screen(browser, visit, state, title, first):
    visit(tab="functions", **state)
    lines = [" ".join(line.split()) for line in browser.export("Functions (text)").splitlines()]
    assert lines[:3] == [title, browser.text("#view thead"), first]
    assert lines[2:] == browser.texts(ROWS)


def test_a_baseline_has_the_scale_that_it_has_on_the_screen(browser, visit):
    visit(**COMPARISON)
    browser.expect(STATUS, "Total 240 s, baseline 100 s × 2.00")
    assert f"main;parse;lex {40 * SECOND} {80 * SECOND}\n" in browser.export("Folded stacks")
    assert json.loads(browser.export("Flamebearer JSON"))["leftTicks"] == 200 * SECOND


@pytest.mark.parametrize("label", ["Folded stacks", "Functions (text)", "pprof"])
def test_no_samples_give_a_message_and_no_file(browser, visit, label):
    visit(labels='pod="none"')
    browser.click("#export")
    browser.click(".menu button", label)
    browser.expect("#toast", "Nothing was saved. No samples match.")
    assert list(browser.downloads.iterdir()) == []
