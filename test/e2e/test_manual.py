"""The manual. Each block marked `sh` is run; one that cannot be is marked `bash`."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

from harness import DATA, FORNAX, ROOT, SAMPLE, free_port, need, run
from harness.program import SANITIZER_REPORT, environment
from test_cli import commands

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
TUTORIAL = ROOT / "docs/tutorial.md"
TOOLS = ["curl", "dot", "go", "grpcurl", "helm", "jq", "openssl"]

# Every failure counts: an HTTP error, and any part of a pipe, which `head` must therefore drain.
STRICT = """
curl() { command curl --fail "$@"; }
head() { command head "$@" && cat >/dev/null; }
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
set -ex -o pipefail
"""


def name_of(page):
    return page.name


def script_of(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL))


def with_own_ports(script, server):
    """The default ports become the server's, and each other port on loopback a free one."""
    addresses = defaultdict(lambda: f"127.0.0.1:{free_port()}")
    addresses.update({"0": "127.0.0.1:0", "4040": server.http, "9095": server.grpc})
    return re.sub(r"(?:127\.0\.0\.1|localhost):(\d+)", lambda found: addresses[found[1]], script)


def follow(page, server, directory):
    """Runs its commands in order, beside test/data, and gives their standard output."""
    script = script_of(page)
    tools = [need(tool) for tool in TOOLS if re.search(rf"(^|\| |\$\(){tool} ", script, re.M)]
    shutil.copytree(DATA, directory / "test/data")
    (directory / "build").mkdir()
    (directory / "build/fornax").symlink_to(FORNAX)
    path = [str(directory / "build"), *map(os.path.dirname, tools), os.environ["PATH"]]
    # Unlike subprocess's own timeout, this one also ends the script's background jobs.
    done = subprocess.run(
        ["timeout", "300", "bash", "-c", STRICT + with_own_ports(script, server)],
        cwd=directory,
        env=environment({"PATH": os.pathsep.join(path), "FORNAX_URL": server.url}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0 and not SANITIZER_REPORT.search(done.stderr), done.stderr[-3000:]
    return done.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script_of(page) and page != TUTORIAL], ids=name_of
)
def test_the_commands_work(page, serve, tmp_path):
    follow(page, serve(SAMPLE), tmp_path)


def test_the_tutorial_leads_where_it_says(serve, tmp_path):
    demo = serve(SAMPLE)
    load = [sys.executable, "scripts/demo_data.py", FORNAX, demo.url]
    subprocess.run(load, cwd=ROOT, check=True, capture_output=True, timeout=300)
    shown = follow(TUTORIAL, demo, tmp_path)
    assert "Regression in demo-shop: main.editDistance\n" in shown
    assert 'in 2 instances with {version="1.5.0"}\n' in shown
    assert re.search(r"FUNCTION\n.* \+3\d\d\.\d% .* main\.editDistance\n", shown)
    assert " shop/main.go:63\n" in shown
    assert " main.rankOffers\n" in shown
    assert "Cannot tell of orders: it has under 10 minutes of data\n" in shown


def without_blocks(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """As GitHub makes them from the headings: a repeated one gets -1, -2 and so on."""
    headings = re.findall(r"^#+ +(.+)", without_blocks(page), re.MULTILINE)
    texts = (re.sub(r"\]\([^)]*\)", "", heading).strip().lower() for heading in headings)
    counts = Counter(re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in texts)
    return {f"{slug}-{n}" if n else slug for slug, count in counts.items() for n in range(count)}


def links_of(page):
    """Those within the project, as the file and the anchor. Either may be empty."""
    prose = re.sub(r"`[^`\n]*`", "", without_blocks(page))
    return re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose)


def broken_links(page):
    broken = []
    for file, anchor in links_of(page):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{file}#{anchor}" if anchor else file)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_broken_links_are_noticed(tmp_path):
    (tmp_path / "a.md").write_text("# `max_nodes`, C++\n## Twice\n## Twice\n```sh\n# code\n```\n")
    sound = ["a.md", "a.md#max_nodes-c", "a.md#twice", "a.md#twice-1", "#own", "https://a.example"]
    broken = ["c.md", "a.md#twice-2", "a.md#code", "a.md#own", "#twice"]
    (tmp_path / "b.md").write_text("# Own\n" + " ".join(f"[`x`]({to})" for to in sound + broken))
    assert broken_links(tmp_path / "b.md") == broken


def test_the_readme_links_every_page():
    linked = {ROOT / file for file, _ in links_of(ROOT / "README.md")}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_every_flag_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES if page.name != "CHANGELOG.md")
    helps = "".join(run(*path, "--help").stdout for path in commands())
    flags = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", helps, re.MULTILINE))
    assert len(flags) > 50
    assert flags - set(re.findall(r"--[\w-]+", manual)) == set()
