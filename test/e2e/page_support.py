"""A small shop for the tests of the web page. As a plugin, it gives `shop` and `visit`.

PYTEST_DONT_REWRITE
"""

import pytest

from browser import ODD_NAME
from harness import Frame, Sample, build_pprof, now_ms

SECOND, MINUTE = 10**9, 60_000  # of a value, and of a time
START = (now_ms() // (30 * MINUTE) - 4) * 30 * MINUTE
RELEASE, END = START + 10 * MINUTE, START + 20 * MINUTE
WINDOW = {"from": START, "until": END}
FLAME, STATUS = "#view canvas", "#view .status"
NAMES, ROWS = "#view tbody .name", "#view tbody tr"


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


def tooltip(browser, depth, across=0.5):
    browser.point(FLAME, across, row(depth))
    return browser.text("#tooltip")


def panel(browser, section):
    return browser.texts(f"#panel [aria-label^='{section}'] tr")
