"""Text and JSON files that follow public bug reports, from the file to the answer."""

import gzip
import time

import pytest

from harness import CPU, DATA, folded_stacks, run
from transport import JSON, QUERIER, TYPES, frame
from uploads import ingest, stored

CASES = DATA / "cases"
FOREIGN = {
    "massif.out": "Massif",
    "pprof-raw.txt": "pprof -raw",
    "cachegrind.out": "Cachegrind",
    "xperf.csv": "xperf",
}


def convert(*args, **options):
    return folded_stacks(run("convert", *args, "--to", "folded", **options).stdout)


@pytest.mark.parametrize(
    "name",
    [
        "cpp-lambda",
        "cpp-template",
        "deleted",
        "hash-thread",
        "hybrid",
        "node-path",
        "rust-arrow",
        "rust-tuple",
        "unindented",
    ],
)
def test_perf_script(name):
    done = run("convert", CASES / f"{name}.perf", "--to", "folded")
    assert (done.stdout, done.stderr) == ((CASES / f"{name}.expected.folded").read_text(), "")


def test_kinds_of_core_are_counted_together_and_can_be_told_apart():
    path = CASES / "hybrid.perf"
    assert convert(path, "--type", "samples") == {"shop;start": 1, "shop;work": 3}
    assert convert(path, "--type", "cpu_atom/cycles/P") == {"shop;start": 10}
    assert convert(path, "--select", '{event="cpu_core/cycles/P"}') == {"shop;work": 3000}


@pytest.mark.parametrize("to", ["folded", "speedscope", "flamebearer", "pprof"])
def test_the_roots_own_value_reads_back(to):
    written = run("convert", CASES / "empty-stack.folded", "--to", to, binary=True).stdout
    assert convert("-", stdin=written) == {
        "": 40,
        "main (a.py:9)": 30,
        "main (a.py:9);work (a.py:3)": 30,
    }


def test_what_hiding_leaves_reads_back():
    written = run("convert", CASES / "empty-stack.folded", "--hide", ".", "--to", "folded").stdout
    assert convert("-", stdin=written) == {"": 100}


def test_the_roots_own_value_is_stored(shared):
    path = "/ingest?name=rootless.alloc_objects&format=folded"
    assert shared.request("POST", path, b" 40\nmain;work 2\n").status == 200
    assert list(stored(shared, "rootless").values()) == [{"": 40, "main;work": 2}]


@pytest.mark.parametrize(
    ("text", "line"),
    [("40\na;b 2\n", 1), ("a;b 2\n40\n", 2), ("a;b 1 2\n30 40\n", 2), ("a;b 2\n 40\n", None)],
)
def test_a_number_alone_is_the_roots_with_a_note(text, line):
    done = run("convert", "--to", "folded", stdin=text)
    assert folded_stacks(done.stdout) == {"": 40, "a;b": 2}
    note = f"the root's own value: 1; the first is line {line}"
    assert note in done.stderr if line else not done.stderr


def test_a_number_alone_is_refused_where_no_note_can_be_given(shared):
    reply = ingest(shared, "a;b 2\n20240101\n", "dated", format="folded", status=422)
    assert "line 2 is only a number" in reply.text


def test_tiny_counts_keep_their_ratio():
    assert convert(CASES / "tiny.folded") == {"main;a": 1, "main;b": 3}


def test_different_functions_stay_apart():
    assert convert(CASES / "anonymous.cpuprofile") == {
        "main;(anonymous) file:///srv/cart.js:10": 3,
        "main;(anonymous) file:///srv/tax.js:20": 1,
    }
    node = "node;JS:~ /cart.js:10:3 1\nnode;JS:* /cart.js:10:3 2\nnode;JS:~ /tax.js:20:1 4\n"
    assert convert("-", "--runtime", "nodejs", stdin=node) == {
        "node;(anonymous) /cart.js:10": 3,
        "node;(anonymous) /tax.js:20": 4,
    }
    assert convert(CASES / "proxy.folded", "--runtime", "java") == {
        "Main.run;Shop$$EnhancerBySpringCGLIB.pay": 5,
        "Main.run;Shop$$EnhancerBySpringCGLIB.refund": 2,
    }


def test_dumps_that_look_like_perf_text_give_their_real_stacks():
    assert convert(CASES / "goroutines.txt") == {"main.main;main.serve": 1, "main.worker": 3}
    assert convert(CASES / "jemalloc.heap") == {"shop!0x101f;shop!0x100f": 1574400}
    expected = {"shop!0x101f;shop!0x100f": 2048, "shop!0x101f;shop!0x102f": 1024}
    assert convert(CASES / "tcmalloc.heap") == expected


@pytest.mark.parametrize(("name", "what"), FOREIGN.items())
def test_another_tools_file_is_refused_by_name(shared, name, what):
    path = CASES / name
    assert what in run("convert", path, status=1).stderr
    assert what in run("push", "--url", shared.url, "--service", "foreign", path, status=1).stderr
    reply = shared.request("POST", "/ingest?name=foreign&format=auto", path.read_bytes())
    assert reply.status == 422 and what in reply.body.decode()
    assert not stored(shared, "foreign")


@pytest.mark.parametrize("stack", ["worker[12:30:45];work", "job (12:30:45);a", "job[12:30:45]"])
def test_a_time_in_the_brackets_of_a_name_is_no_log(stack):
    assert convert("-", stdin=f"{stack} 5\n") == {stack: 5}


@pytest.mark.parametrize(
    "start", ["[12:30:45]", "[INFO][12:30:45]", "INFO[12:30:45] took a", "12:30:45 app[7]"]
)
def test_a_log_is_refused_with_a_way_out(shared, start):
    reply = ingest(shared, f"{start};b 5\n", "log", format="auto", status=422)
    assert "with format=folded" in reply.text


@pytest.mark.parametrize("params", [{}, {"format": "collapsed"}])
def test_a_body_of_no_known_format_must_look_like_stacks(shared, params):
    app = f"unnamed{len(params)}"
    log = '::1 - - [10/Oct/2020:13:55:36 -0700] "GET / HTTP/1.1" 200'
    refusal = ingest(shared, f"{log} 7\n", app, status=422, **params).text
    assert "access log" in refusal and "format=folded" in refusal
    assert not stored(shared, app)
    ingest(shared, "", app, **params)
    assert stored(shared, app) == {CPU: {}}
    for body in ["foo 1", "a;b 3\n", " 2\n", gzip.compress(b"foo 4")]:
        ingest(shared, body, app, sampleRate=10**9, **params)
    ingest(shared, f"{log} 7\n", app, sampleRate=10**9, format="folded")
    assert stored(shared, app) == {CPU: {"foo": 5, "a;b": 3, "": 2, log: 7}}


def test_an_unknown_enum_name_is_refused_with_the_known_ones(shared):
    body = b'{"orderBy": "TOTAL"}'
    reply = shared.request("POST", f"/{QUERIER}/SelectFunctions", body, headers=JSON)
    assert reply.status == 400 and b"FUNCTION_ORDER_SELF, FUNCTION_ORDER_TOTAL" in reply.body


@pytest.mark.parametrize(("body", "code"), [(b"", 12), (frame(b"") * 2, 12), (frame(b"", 1), 13)])
def test_grpc_web_gives_the_prescribed_codes(shared, body, code):
    reply = shared.request("POST", TYPES, body, headers={"Content-Type": "application/grpc-web"})
    assert f"grpc-status: {code}\r\n".encode() in reply.body


def test_metrics_tell_when_the_process_started(serve):
    before = time.time()
    lines = serve().request("GET", "/metrics").body.decode().splitlines()
    (line,) = (line for line in lines if line.startswith("process_start_time_seconds "))
    assert before <= float(line.split()[1]) <= time.time()


@pytest.mark.parametrize("verbosity", [{}, {"GRPC_VERBOSITY": "ERROR"}])
def test_the_grpc_library_is_quiet_unless_asked(serve, verbosity):
    server = serve(env={"GRPC_TRACE": "nonsense", **verbosity})
    assert ("nonsense" in server.log) == bool(verbosity)
