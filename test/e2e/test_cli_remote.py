"""`push`, `query`, and `diff` on a server."""

import http.server
import json
import threading
import uuid

import pytest

from harness import CPU, SAMPLE, build_pprof, folded_stacks, free_port, now_ms, run
from test_cli_files import HEAP, PERF, STACKS

FORMATS = ["top", "folded", "pprof", "flamebearer", "callgraph", "dot", "d3", "speedscope", "svg"]
COMPARING = ["top", "folded", "flamebearer", "callgraph", "dot", "svg"]
VIEW = ["--focus", "^main\\.", "--hide", "^runtime", "--invert", "--max-nodes", "40"]
OLD, NEW = '{service_name="old"}', '{service_name="new"}'


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("files")
    (directory / "old.pb.gz").write_bytes(build_pprof(STACKS))
    (directory / "new.pb.gz").write_bytes(build_pprof({"main;work;hash": 30, "main;read": 3}))
    return directory / "old.pb.gz", directory / "new.pb.gz"


@pytest.fixture(scope="module")
def loaded(module_serve, files):
    server = module_serve()
    run("push", SAMPLE, *files, "--url", server.url)
    return server


@pytest.fixture(scope="module")
def plain_url(loaded):
    """The same data, behind a proxy that lets through only what Pyroscope has."""

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            method = self.path.rpartition("/")[2]
            if method not in ("Push", "Series", "SelectMergeProfile", "SelectSeries"):
                return self.send_error(404)
            kept = {k: v for k, v in self.headers.items() if k.lower().startswith("content-")}
            reply = loaded.request("POST", self.path, body, headers=kept)
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(reply.body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


@pytest.fixture(params=["fornax", "plain"])
def url(request, loaded, plain_url):
    return loaded.url if request.param == "fornax" else plain_url


def query(url, selector, *flags, **options):
    return run("query", selector, "--url", url, *flags, **options)


def stacks(url, selector, *flags):
    return folded_stacks(query(url, selector, "--to", "folded", *flags).stdout)


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize("view", [[], VIEW], ids=["plain", "view"])
def test_a_query_gives_what_convert_does(url, to, view):
    flags = ["--to", to, "--title", "shop", *view]
    remote = query(url, '{service_name="sample"}', *flags, binary=True).stdout
    local = run("convert", SAMPLE, *flags, binary=True).stdout
    if to == "pprof":  # the headers differ in their times
        remote, local = (run("convert", "--to", "folded", stdin=x).stdout for x in (remote, local))
    assert remote == local


@pytest.mark.parametrize("flags", [["--to", to] for to in COMPARING] + [["--function", "work"]])
def test_a_diff_is_the_same_from_files_and_from_a_server(url, files, flags):
    flags = [*flags, "--url", url, "--title", "change", "--divisor", "share"]
    expected = run("diff", *files, *flags).stdout
    assert run("diff", OLD, NEW, *flags).stdout == expected
    assert run("diff", files[0], NEW, *flags).stdout == expected
    assert run("query", NEW, "--baseline", OLD, *flags).stdout == expected


def test_function_details(url):
    flags = ["--function", "main.sign"]
    assert (
        query(url, "{}", *flags).stdout.split("\n\n")[1:]
        == (run("convert", SAMPLE, *flags).stdout.split("\n\n")[1:])
    )


def test_listing_gives_selectors_that_work(url):
    listed = query(url, OLD, "--list").stdout
    assert listed == 'process_cpu:cpu:nanoseconds:cpu:nanoseconds{service_name="old"}\n'
    assert stacks(url, listed.strip()) == STACKS


def test_choosing_a_type(url):
    sample = '{service_name="sample"}'
    counts = stacks(url, sample, "--type", "samples")
    assert {stack: count * 10**7 for stack, count in counts.items()} == stacks(url, sample)
    assert "can be cpu, samples" in query(url, sample, "--type", "wall", status=1).stderr
    assert "no profile matches" in query(url, '{service_name="none"}', status=1).stderr


def test_two_kinds_of_cpu_time_are_no_reason_to_show_wall_time(server):
    for name, period in ("cpu", "cpu"), ("cpu", ""), ("wall", "wall"):
        types = {"types": [(name, "nanoseconds")], "period_type": (period, "nanoseconds")}
        run("push", "-", "--url", server.url, stdin=build_pprof(STACKS, **types))
    assert "can be process_cpu:cpu:nanoseconds::nano" in query(server.url, "{}", status=1).stderr


def test_the_type_that_a_selector_names_is_honoured(url, tmp_path):
    service, file = uuid.uuid4().hex, tmp_path / "heap"
    file.write_bytes(build_pprof({"f": [1, 20, 3]}, types=HEAP, period_type=("space", "bytes")))
    run("push", file, "--url", url, "--service", service)
    plain = f'{{service_name="{service}"}}'
    alloc, inuse = (f"memory:{x}_space:bytes:space:bytes{plain}" for x in ("alloc", "inuse"))

    def values(*words):
        return run("diff", *words, "--url", url).stdout.splitlines()[2].split()[0:3:2]

    assert values(alloc, inuse) == ["20", "3"]
    assert values(alloc, plain) == values(plain, alloc) == ["20", "20"]
    assert values(alloc, file) == values(file, alloc) == ["20", "20"]
    assert values(alloc, alloc, "--type", "inuse_space") == ["3", "3"]
    assert query(url, alloc, "--list").stdout == alloc + "\n"
    assert query(url, plain, "--list", "--type", "inuse_space").stdout == inuse + "\n"


def test_a_type_that_needs_quotes_is_listed_with_them(server):
    run("push", "-", "--url", server.url, "--label", "__name__=my.app", stdin=build_pprof(STACKS))
    assert stacks(server.url, query(server.url, "{}", "--list").stdout.strip()) == STACKS


@pytest.mark.parametrize("flags", [["--to", to] for to in FORMATS] + [["--series"], ["--list"]])
def test_an_empty_answer_is_told(loaded, flags):
    def told(selector):
        return query(loaded.url, CPU + selector, *flags, binary=True).stderr

    assert told('{service_name="none"}') == "fornax: no samples were selected\n"
    assert "no samples" not in told(OLD)


@pytest.mark.parametrize("flags", [["--to", to] for to in COMPARING] + [["--function", "work"]])
def test_an_empty_side_is_told(loaded, flags):
    none = CPU + '{service_name="none"}'
    for sides, side in ((none, NEW), "left"), ((OLD, none), "right"):
        told = run("diff", *sides, "--url", loaded.url, *flags).stderr
        assert told.endswith(f"fornax: no samples were selected on the {side}\n")
        assert told.count("no samples") == 1


def test_groups(loaded, plain_url):
    flags = ["--filter", "^hash$", "--group-by", "service_name"]
    rows = query(loaded.url, "{}", *flags).stdout.splitlines()[2:]
    assert [(row.split()[0], row.split()[-1]) for row in rows] == [("30", NEW), ("4", OLD)]
    assert "needs a fornax server" in query(plain_url, "{}", *flags, status=1).stderr
    series = query(loaded.url, OLD, "--series", "--group-by", "__type__").stdout
    assert series.endswith('\t10\t{__type__="cpu"}\n')


def test_history_and_a_baseline_in_the_past(server):
    hour = 3_600_000
    end = now_ms() // hour * hour
    for hours_ago, value in (2.5, 1), (1.5, 2), (0, 4):
        server.push({"main;f": value, "main;g": 10}, time_ms=int(end - hours_ago * hour))
    flags = ["--from", end - 3 * hour, "--until", end, "--step", "1h", "--function", "f"]
    lines = query(server.url, "{}", "--series", *flags).stdout.splitlines()
    assert [line.split("\t")[1] for line in lines] == ["nanoseconds", "1", "2", "4"]
    flags = ["--from", end - hour, "--until", end, "--baseline-from", end - 3 * hour]
    both = run("diff", "{}", "--url", server.url, "--to", "folded", *flags).stdout
    assert both == "main;f 1 4\nmain;g 10 10\n"


def test_a_pushed_file_ends_now_unless_its_time_is_kept(server):
    then = now_ms() - 5 * 3_600_000
    profile = build_pprof({"f": 1}, time_ms=then)
    for flags in [], [], ["--keep-time"], ["--keep-time"]:
        run("push", "-", "--url", server.url, "--label", "pod=a=b", *flags, stdin=profile)
    selector = '{service_name="stdin",pod="a=b"}'
    assert stacks(server.url, selector) == {"f": 2}
    assert stacks(server.url, selector, "--from", then, "--until", then) == {"f": 1}
    done = run("push", "-", "--url", server.url, "--keep-time", stdin="f 1\n", status=1)
    assert "when it was recorded" in done.stderr


@pytest.mark.parametrize("content", ["main;f 3\nmain 1\n", PERF], ids=["folded", "perf"])
def test_other_formats_come_back_as_convert_reads_them(url, content):
    service = uuid.uuid4().hex
    run("push", "-", "--url", url, "--service", service, stdin=content)
    expected = run("convert", "--to", "folded", "--type", "samples", stdin=content).stdout
    assert stacks(url, f'{{service_name="{service}"}}', "--type", "samples") == (
        folded_stacks(expected)
    )


def test_samples_keep_their_times_and_labels(server):
    run("push", "-", "--url", server.url, stdin=PERF)
    flags = ["--series", "--from", "now-1m", "--step", "100ms", "--type", "samples"]
    assert len(query(server.url, '{cpu="0"}', *flags).stdout.splitlines()) == 1 + 2


def test_timed_samples_get_the_labels_given_and_no_others(server):
    push = ["push", "-", "--url", server.url, "--label", "pod=a"]
    run(*push, "--service", "my.cpu", stdin=PERF)
    listed = query(server.url, '{service_name="my.cpu",pod="a"}', "--list").stdout
    assert listed and "app_name" not in listed
    run(*push, "--service", "two words", stdin=PERF)
    assert query(server.url, '{service_name="two words",pod="a"}', "--list").stdout
    for value in "a,b", "a}", "a ":
        assert "cannot be sent" in run(*push, "--label", f"x={value}", stdin=PERF, status=1).stderr


def test_a_failure_says_how_far_the_push_got(server):
    done = run("push", SAMPLE, "absent", SAMPLE, "--url", server.url, status=1)
    assert "the first 1 of 3 files" in done.stderr and "absent: No such file" in done.stderr


def test_no_server():
    address = f"127.0.0.1:{free_port()}"
    assert address in query(f"http://{address}", "{}", status=1).stderr


def test_a_url_needs_a_host():
    assert "the URL must be" in run("push", SAMPLE, "--url", "http://", status=1).stderr


def test_credentials_and_tenants(serve, tmp_path):
    writer = run("token", "ci", "--scopes", "write", "--tenants", "a")
    secret = writer.stderr.split()[-1]
    reader = run("token", "me", "--secret-file", "-", stdin="a-long-enough-password\n")
    assert secret not in writer.stdout and not reader.stderr
    (tmp_path / "credentials").write_text(writer.stdout + reader.stdout)
    server = serve("--multi-tenant", "--auth-file", tmp_path / "credentials")

    env = {"FORNAX_URL": server.url, "FORNAX_TENANT": "a"}
    run("push", "-", stdin="f 1\n", env=env, status=1)
    run("push", "-", stdin="f 1\n", env={**env, "FORNAX_TOKEN": secret})
    assert secret not in run("query", "{}", "--token", secret, env=env, status=1).stderr
    me = ["--username", "me", "--password", "a-long-enough-password", "--to", "callgraph"]
    assert json.loads(run("query", "{}", *me, env=env).stdout)["callGraph"]["total"] == "1"
    assert "no profile" in run("query", "{}", *me, "--tenant", "b", env=env, status=1).stderr


def test_against_pyroscope(peer):
    service = uuid.uuid4().hex
    run("push", "-", "--url", peer.url, "--service", service, stdin=build_pprof(STACKS))
    for to in "top", "folded", "flamebearer", "callgraph":
        answer = query(peer.url, f'{{service_name="{service}"}}', "--to", to).stdout
        assert answer == run("convert", "--to", to, stdin=build_pprof(STACKS)).stdout
