"""Files on the web page, in Chromium."""

import os

import pytest

from browser import forgive
from drilldown import upload, uploads_of
from harness import DATA, ROOT, SAMPLE, build_pprof

pytest_plugins = ["browser"]
pytestmark = pytest.mark.outside

STATUS, SECOND = "#view .status", 10**9


def write_files(folder, **contents):
    """Each is newer than the one before."""
    for age, (name, content) in enumerate(contents.items()):
        (folder / name).write_bytes(content)
        os.utime(folder / name, (age, age))
    return [folder / name for name in contents]


def test_dropped_files_are_shown_and_compared(browser, server, tmp_path):
    browser.open(server.url)
    browser.expect("#problem", "There are no profiles here yet")
    browser.drop(SAMPLE)
    browser.expect(STATUS, "Total 15.0 s")
    browser.show(server.url, **browser.state, search="nothing has this name", focus="main")
    browser.drop(DATA / "formats/detailed.prof")
    browser.expect("#toast", "Stored detailed.prof (ghc)")
    browser.expect("#panel", "MAIN")
    assert not {"search", "focus"} & set(browser.state)

    old, new = (f"main;work {value}\nmain;rest 100\n".encode() for value in (100, 300))
    browser.drop(*write_files(tmp_path, älter=old, neu=new))
    browser.expect(STATUS, "Total 400, baseline 200")
    browser.expect("#panel [aria-label^=Grown]", "work +200 ×3.0")
    browser.expect("#toast", "älter is the older file, and so the baseline")
    browser.click("#baseline button", "Swap")
    browser.expect(STATUS, "Total 200, baseline 400")
    assert browser.driver.title.startswith("älter")

    server.stop()
    browser.press("r")
    browser.expect("#problem", "The server cannot be reached")
    assert all("ERR_CONNECTION_REFUSED" in error for error in browser.errors())


def test_two_files_meet_in_a_type_that_both_have(browser, server, tmp_path):
    types = [("cpu", "nanoseconds"), ("samples", "count")]
    both, timed = build_pprof({"main": [SECOND, 1]}, types=types), build_pprof({"main": 3 * SECOND})
    browser.open(server.url)
    browser.drop(*write_files(tmp_path, timed=timed, both=both))
    browser.expect(STATUS, "Total 1.00 s, baseline 3.00 s")
    browser.drop(*write_files(tmp_path, timed=timed, text=b"main 7\n"))
    browser.expect("#toast", "no profile type in common")
    browser.expect(STATUS, "Total 7")

    browser.drop(ROOT / "ui/page/icon.svg", *write_files(tmp_path, sound=b"main 9\n"))
    browser.expect("#toast", "icon.svg was not stored")
    browser.expect(STATUS, "Total 9")
    forgive(browser, 400)
    browser.open(server.url)
    browser.expect(STATUS, "Total 9")


def test_a_file_stays_apart_from_its_namesake_and_can_be_deleted(browser, server, tmp_path):
    server.push({"main;live": 5 * SECOND}, "shop", {"pod": "a"})
    earlier = upload(server, "earlier", build_pprof({"main;file": SECOND}))
    browser.open(server.url)
    browser.drop(*write_files(tmp_path, shop=build_pprof({"main;file": 2 * SECOND})))
    browser.expect(STATUS, "Total 2.00 s")
    link = browser.driver.current_url
    browser.press("c")
    browser.expect(STATUS, "Total 2.00 s, baseline 1.00 s")
    browser.choose("#baseline select", "shop")
    browser.expect(STATUS, "Total 2.00 s, baseline 5.00 s")
    browser.click("#compare")
    browser.choose("#service", "shop")
    browser.expect(STATUS, "Total 5.00 s")
    browser.show(server.url, **browser.state, labels='pod="a"', compare="true", divisor="none")
    browser.choose("#baseline select", f"upload:{earlier['id']}")
    browser.expect(STATUS, "Total 5.00 s, baseline 1.00 s")

    browser.open(link + "&focus=file")
    browser.click("#delete")
    browser.click("dialog button", "Delete")
    browser.expect(STATUS, "Total 5.00 s")
    assert "focus" not in browser.state
    assert [one["id"] for one in uploads_of(server)] == [earlier["id"]]
    browser.open(link)
    browser.expect("#problem", "That file is no longer here")
    browser.open(server.url, service=f"upload:{earlier['id']}", tab="graph")
    browser.find(".node[data-function='file']")


def test_files_that_are_opened_one_by_one_can_be_compared(browser, server, tmp_path):
    types = [("cpu", "nanoseconds"), ("samples", "count")]
    both, timed = build_pprof({"main": [SECOND, 1]}, types=types), build_pprof({"main": 3 * SECOND})
    first, second = write_files(tmp_path, timed=timed, both=both)
    for pod in "ab":
        server.push({"main": SECOND}, "shop", {"pod": pod})
    browser.open(server.url)
    browser.drop(first)
    browser.expect(STATUS, "Total 3.00 s")
    browser.press("c")
    browser.expect("#toast", "Choose a service as the baseline")
    browser.choose("#baseline select", "shop")
    assert browser.text(STATUS).startswith("Total 3.00 s, baseline 2.00 s × 0.500")

    browser.drop(second)
    browser.expect(STATUS, "Total 1 1 node")
    counts = browser.state["type"]
    browser.press("c")
    assert browser.text(STATUS).startswith("Total 1.00 s, baseline 3.00 s")
    browser.choose("#type", counts)
    browser.choose("#baseline select", "shop")
    assert browser.text(STATUS).startswith("Total 1.00 s, baseline 2.00 s × 0.500")
