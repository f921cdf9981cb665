"""The files that we write for browsers, in a browser: the flame graph, and flamebearer JSON."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from browser import ODD_NAME
from harness import ROOT, SAMPLE, missing, need, run

pytest_plugins = ["browser"]

BREAKOUT = ']]></script>"&'
STACKS = f"main;parse;lex 30\nmain;parse 10\nmain;draw;draw 40\nmain;{ODD_NAME};{BREAKOUT} 20\n"
SLOWER = STACKS.replace("lex 30", "lex 130")


@pytest.fixture
def sides(tmp_path):
    paths = [tmp_path / "before.folded", tmp_path / "after.folded"]
    for path, stacks in zip(paths, [STACKS, SLOWER], strict=True):
        path.write_text(stacks)
    return paths


def draw(browser, path, *command):
    run(*command, "-o", path, "--width", 1020)
    browser.open(path.as_uri())


def bars(browser):
    """The width and colour of each bar that shows; of several with one name, the innermost."""
    source = """return [...document.querySelectorAll("#bars > g:not([display=none])")].map(
        ({children: [title, rect]}) => [title.textContent.split("\\n")[0],
            Math.ceil(rect.width.baseVal.value), rect.getAttribute("fill")])"""
    return {name: (width, fill) for name, width, fill in browser.script(source)}


def widths(browser):
    return {name: width for name, (width, _) in bars(browser).items()}


def search(browser, text):
    browser.find("#search").click()
    prompt = browser.driver.switch_to.alert
    prompt.send_keys(text)
    prompt.accept()


def test_a_click_zooms(browser, sides, tmp_path):
    draw(browser, tmp_path / "a.svg", "convert", sides[0])
    whole = widths(browser)
    assert (whole["parse"], whole["lex"], browser.text("#reset")) == (400, 300, "")
    browser.click("#bars text", "parse")
    assert widths(browser) == {"total": 1000, "main": 1000, "parse": 1000, "lex": 750}
    assert browser.text("#details").startswith("parse · total 40 (40.0%) · self 10 (10.0%)")
    browser.click("#reset")
    assert widths(browser) == whole


def test_a_search_marks_and_counts_each_sample_once(browser, sides, tmp_path):
    draw(browser, tmp_path / "a.svg", "convert", sides[0])
    plain = bars(browser)
    search(browser, "^(draw|lex)$")
    assert {name for name, look in bars(browser).items() if look != plain[name]} == {"draw", "lex"}
    assert browser.text("#matched") == "^(draw|lex)$ matches 70.0%"
    search(browser, "error(")
    assert browser.text("#matched") == "error( matches 20.0%"
    browser.press("ESCAPE")
    assert (bars(browser), browser.text("#matched")) == (plain, "")


def test_a_search_of_a_cut_graph_says_that_it_may_miss_some(browser, sides, tmp_path):
    draw(browser, tmp_path / "a.svg", "convert", sides[0], "--max-nodes", 2)
    search(browser, "lex")
    assert browser.text("#matched") == 'lex matches at least 0.0%; "other" may hold more'


def test_names_stay_text(browser, sides, tmp_path):
    draw(browser, tmp_path / "a.svg", "convert", sides[0], "--title", ODD_NAME)
    browser.click("#bars text", BREAKOUT)
    assert browser.texts("#bars text") == ["total", "main", ODD_NAME, BREAKOUT]
    assert (browser.driver.title, browser.all("img"), len(browser.all("script"))) == (
        ODD_NAME,
        [],
        1,
    )


def test_the_script_labels_bars_as_the_program_does(browser, tmp_path):
    draw(browser, tmp_path / "a.svg", "convert", SAMPLE, "--max-nodes", 300)
    written = browser.texts("#bars text")
    assert "findMatch" in written
    browser.press("ESCAPE")
    assert browser.texts("#bars text") == written


def test_a_difference_is_red_and_blue(browser, sides, tmp_path):
    draw(browser, tmp_path / "a.svg", "diff", *sides, "--divisor", "share")
    colours = {name: bytes.fromhex(fill[1:]) for name, (_, fill) in bars(browser).items()}
    assert {name for name, (red, _, blue) in colours.items() if red > blue} == {"parse", "lex"}
    assert colours["draw"][2] > colours["draw"][0]
    browser.click("#bars text", "lex")
    assert widths(browser) == dict.fromkeys(["total", "main", "parse", "lex"], 1000)


@pytest.mark.parametrize("form", ["svg", "callgraph-svg"])
@pytest.mark.parametrize(("command", "files"), [("convert", 1), ("diff", 2)])
def test_the_least_and_the_largest_shares_are_well_formed(form, command, files, tmp_path):
    path = tmp_path / "a.folded"
    path.write_text(f"main;big 1000000\nmain;{BREAKOUT} 1\n")
    picture = ElementTree.fromstring(run(command, *[path] * files, "--to", form).stdout)
    text = "".join(picture.itertext())
    assert BREAKOUT in text
    assert (form, command) == ("callgraph-svg", "diff") or ("<0.1%" in text and ">99.9%" in text)


@pytest.fixture(scope="module")
def component(tmp_path_factory):
    """A page with @pyroscope/flamegraph, as it is published."""
    source, directory = ROOT / "test/browser", tmp_path_factory.mktemp("component")
    bundler = source / "node_modules/.bin/esbuild"
    if not bundler.exists():
        missing("test/browser/node_modules is not installed")
    flags = ["--bundle", "--define:global=window", '--define:process.env.NODE_ENV="production"']
    command = [need("node"), bundler, source / "flamebearer.js", *flags, f"--outdir={directory}"]
    subprocess.run([*command, "--log-level=error"], check=True)
    page = directory / "index.html"
    page.write_text(
        '<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="flamebearer.css">'
        '<body><script src="flamebearer.js"></script>'
    )
    return page.as_uri()


@pytest.mark.parametrize(
    ("command", "files", "row", "tooltip"),
    [("convert", 1, "lex 30.00 30.00", "30%"), ("diff", 2, "lex 30 % 65 % (+116.67%)", "65%")],
)
def test_pyroscopes_component_shows_our_json(
    browser, component, sides, command, files, row, tooltip
):
    profile = json.loads(run(command, *sides[:files], "--to", "flamebearer").stdout)
    browser.open(component)
    browser.script("show(arguments[0])", profile)
    browser.expect("tbody tr", ODD_NAME)
    assert row in browser.texts("tbody tr")
    browser.point("canvas", 0.95, 3 * 22 + 10)
    browser.expect("[data-testid=tooltip]", "lex")
    assert tooltip in browser.text("[data-testid=tooltip]")
