"""`fornax findings`."""

import http.server
import json
import os
import re
import subprocess
import threading

import pytest

from findings_fleet import END, GOROUTINES, START, ask, cpu, push, push_fleet
from harness import FORNAX, run
from harness.program import environment

RANGE = ["--from", START, "--until", END]


@pytest.fixture(scope="module")
def fleet(module_serve):
    server = module_serve()
    push_fleet(server)
    return server


def findings(server, *arguments, **options):
    return run("findings", "--url", server.url, *RANGE, *arguments, **options)


def of(*services):
    return f'{{service_name=~"{"|".join(services)}"}}'


def figures(pattern, line):
    """The numbers of a line, which stand where the pattern has a #."""
    found = re.fullmatch(re.escape(pattern).replace(r"\#", r"([\d.]+)"), line)
    assert found, line
    return [float(number) for number in found.groups()]


def paste(line, directory, **variables):
    """Runs a printed command as a user would."""
    env = environment({"PATH": f"{FORNAX.parent}{os.pathsep}{os.environ['PATH']}", **variables})
    command = ["bash", "-c", line.removeprefix("  $ ")]
    done = subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_regression_is_told_in_full(fleet):
    lines = findings(fleet, of("api")).stdout.splitlines()
    assert lines[0] == "Regression in api: parse"
    cost = figures("  Costs # cores, #% of the service's process_cpu:cpu", lines[1])
    assert cost == pytest.approx([0.2, 9.6], rel=0.05)
    assert re.fullmatch(r'  Since \S+:24:00Z, in 2 instances with \{version="2"\}', lines[2])
    values = "  Self # cores an instance (95%: # cores to # cores), against # cores before"
    after, low, high, before = figures(values, lines[3])
    assert [after, before] == pytest.approx([0.2, 0.1], rel=0.03) and low <= after <= high
    assert lines[4] == "  Through serve (100%)"
    assert lines[6].startswith(f"  {fleet.url}/?")
    assert lines[8].startswith("1 finding, from ")


@pytest.mark.parametrize(
    ("service", "kind", "heading", "cost", "size"),
    [
        ("worker", "cpu", "Outlier in worker: hash", "Costs # cores", 0.3),
        ("tuned", "cpu", "Improvement in tuned: sort", "Saves # cores", 0.2),
        ("cache", "inuse_space", "Leak in cache: remember", "Grows by # MiB an hour", 120),
        ("cache", GOROUTINES, "Leak in cache: remember", "Grows by # goroutines an hour", 300),
    ],
)
def test_each_kind_has_its_words_and_its_unit(fleet, service, kind, heading, cost, size):
    lines = findings(fleet, of(service), "--type", kind).stdout.splitlines()
    assert lines[0] == heading
    assert figures(cost, lines[1].strip().split(",")[0]) == pytest.approx([size], rel=0.05)


def test_every_printed_command_shows_its_finding(fleet, tmp_path):
    text = findings(fleet).stdout
    assert not re.search("[\x1b\u202e]", text)
    blocks = [block.splitlines() for block in text.split("\n\n")[:-1]]
    kinds = [block[0].split()[0] for block in blocks]
    assert sorted(kinds[:-1]) == ["Leak", "Leak", "Outlier", "Regression", "Regression"]
    assert kinds[-1] == "Improvement"
    for kind, block in zip(kinds, blocks, strict=True):
        shown = paste(block[-2], tmp_path)
        assert block[0].split(": ")[-1] in shown.splitlines()[0]
        before, after = map(float, re.findall(r"[\d.]+", shown.splitlines()[-1])[:2])
        assert after < 0.7 * before if kind == "Improvement" else after > 1.4 * before
    assert not list(tmp_path.iterdir())


def test_nothing_found_says_how_closely_it_looked(fleet):
    verdict, reach = findings(fleet, of("quiet")).stdout.splitlines()
    assert verdict.startswith("Nothing found, from ")
    words = (
        "  process_cpu:cpu: 120 profiles of 1 service. A step of about #% of a service would show."
    )
    smallest = ask(fleet, of("quiet"))["examined"][0]["smallestShare"]
    assert figures(words, reach) == pytest.approx([100 * smallest], rel=0.05)


def test_too_little_data_is_not_called_nothing(fleet):
    reason = ask(fleet, of("young"))["examined"][0]["cannotTell"]
    alone = findings(fleet, of("young")).stdout
    assert alone.startswith("Cannot tell, from ") and "would show" not in alone
    beside = findings(fleet, of("young", "quiet")).stdout
    assert beside.startswith("Nothing found in what could be judged")
    assert beside.endswith(f"    Cannot tell of young: {reason}\n")


def test_json_is_the_methods_answer(fleet):
    assert json.loads(findings(fleet, "--to", "json").stdout) == ask(fleet)


def test_a_limit_is_told(fleet):
    text = findings(fleet, "--type", "cpu", "--limit", 1).stdout
    assert text.count("$ fornax diff") == 1 and "4 findings" in text and "Shown: 1;" in text


@pytest.mark.parametrize(
    ("services", "status", "message"),
    [
        (["api"], 3, "there is a regression"),
        (["worker"], 3, "an outlier"),
        (["cache"], 3, "a leak"),
        (["api", "young", "tuned"], 3, "there is a regression"),
        (["quiet", "tuned"], 0, ""),
        (["quiet", "young"], 1, "cannot tell of young"),
        (["absent"], 1, "no profile matches"),
    ],
)
@pytest.mark.parametrize("to", ["text", "json"])
def test_only_a_judged_and_sound_selection_passes(fleet, services, status, message, to):
    done = findings(fleet, of(*services), "--fail", "--limit", 1, "--to", to, status=status)
    assert message in done.stderr and bool(done.stdout) == (services != ["absent"])


def test_a_command_names_its_tenant_and_no_secret(serve, tmp_path):
    made = run("token", "someone", "--scopes", "read,write")
    secret = max(made.stderr.split(), key=len)
    (tmp_path / "credentials").write_text(made.stdout)
    server = serve("--auth-file", tmp_path / "credentials", "--multi-tenant")
    client = server.with_headers({"Authorization": f"Bearer {secret}"})
    push(client.tenant("b"), *cpu("api", later={"parse": 0.2}))
    url = server.url.replace("://", f"://someone:{secret}@") + "/"
    for access in ["--token", secret, "--tenant", "b"], ["--url", url, "--tenant", "a|b"]:
        text = findings(server, *access).stdout
        command, link = text.splitlines()[5:7]
        assert secret not in text and "&tenant=b&" in link
        assert "parse" in paste(command, tmp_path, FORNAX_TOKEN=secret)
    assert text.startswith("Regression in api of tenant b: parse\n")


def test_a_server_without_the_method_is_named_as_the_cause():
    class Plain(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(404)

        do_GET = do_POST

    with http.server.HTTPServer(("127.0.0.1", 0), Plain) as plain:
        threading.Thread(target=plain.serve_forever, args=[0.01]).start()
        done = run("findings", "--url", f"http://127.0.0.1:{plain.server_port}", status=None)
        plain.shutdown()
    assert done.returncode == 1 and "this server has no findings; Pyroscope" in done.stderr
