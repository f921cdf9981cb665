"""The README and docs/. Each block marked `sh` is run; one that cannot be is marked `bash`."""

import os
import re
import shutil
import subprocess

import pytest

from harness import DATA, FORNAX, ROOT, SAMPLE, need, run
from harness.program import SANITIZER_REPORT, environment
from test_cli import commands

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
TOOLS = ["curl", "dot", "go", "grpcurl", "helm", "jq", "openssl"]

# Every failure counts: an HTTP error, and any part of a pipe, which `head` must therefore drain.
STRICT = """
curl() { command curl --fail "$@"; }
head() { command head "$@" && cat >/dev/null; }
set -ex -o pipefail
"""


def script_of(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("page", filter(script_of, PAGES), ids=lambda page: page.name)
def test_the_commands_work(page, serve, tmp_path):
    """In order, beside test/data, with the sample being served where the default ports would be."""
    script = script_of(page)
    tools = [need(tool) for tool in TOOLS if re.search(rf"(^|\| |\$\(){tool} ", script, re.M)]
    server = serve(SAMPLE)
    script = re.sub(r"(127\.0\.0\.1|localhost):4040", server.http, script)
    script = re.sub(r"(127\.0\.0\.1|localhost):9095", server.grpc, script)
    shutil.copytree(DATA, tmp_path / "test/data")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/fornax").symlink_to(FORNAX)
    path = [str(tmp_path / "build"), *map(os.path.dirname, tools), os.environ["PATH"]]
    done = subprocess.run(
        ["bash", "-c", STRICT + script],
        cwd=tmp_path,
        env=environment({"PATH": os.pathsep.join(path), "FORNAX_URL": server.url}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
    )
    assert done.returncode == 0 and not SANITIZER_REPORT.search(done.stderr), done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_flag_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    helps = "".join(run(*path, "--help").stdout for path in commands())
    flags = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", helps, re.MULTILINE))
    assert len(flags) > 50
    assert flags - set(re.findall(r"--[\w-]+", manual)) == set()
