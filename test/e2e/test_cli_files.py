"""`convert` and `diff`."""

import json
import resource
import signal
import subprocess

import pytest

from harness import (
    FORNAX,
    SAMPLE,
    Frame,
    Sample,
    build_pprof,
    flamegraph_stacks,
    folded_stacks,
    read_pprof,
    run,
)

STACKS = {"main;log": 1, "main;read": 3, "main;work": 2, "main;work;hash": 4}
HEAP = [("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_space", "bytes")]
PERF = "".join(
    f"app {pid}/{pid} [00{cpu}] {time}: 10 cycles:u:\n\t1 {leaf} (/app)\n\t2 main (/app)\n\n"
    for pid, cpu, time, leaf in [
        (7, 0, "100.500000", "first"),
        (7, 1, "101.000000", "second"),
        (8, 0, "101.999999", "third"),
        (8, 1, "102.000000", "fourth"),
    ]
)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def folded(*args, **options):
    return folded_stacks(run("convert", *args, "--to", "folded", **options).stdout)


def leaves(stacks):
    return {stack.rpartition(";")[2] for stack in stacks}


def test_the_sample_has_the_stacks_that_an_independent_reader_finds():
    graph = run("convert", SAMPLE, "--no-go-fixes", "--to", "flamebearer", "--max-nodes", -1).stdout
    assert flamegraph_stacks(json.loads(graph)) == read_pprof(SAMPLE.read_bytes()).stacks("cpu")


def test_files_add_up_and_one_given_twice_counts_twice(write):
    one = write("one", build_pprof(STACKS, time_ms=1_700_000_000_000))
    other = write("other", build_pprof({"main;log": 100}))
    expected = {stack: 20 * value for stack, value in STACKS.items()} | {"main;log": 120}
    assert folded(*[one] * 10, other, *[one] * 10) == expected


def test_formats_mix_if_they_measure_the_same(write):
    text = write("text", "main;log 5\n")
    counts = write("counts", build_pprof(STACKS, types=[("samples", "count")]))
    assert folded(text, counts)["main;log"] == 6
    times = write("times", build_pprof(STACKS))
    assert 'no sample type "samples"' in run("convert", text, times, status=1).stderr
    slower = write("slower", build_pprof(STACKS, types=[("cpu", "seconds")]))
    assert "cannot be added" in run("convert", times, slower, status=1).stderr
    assert "cannot be compared" in run("diff", times, slower, status=1).stderr


@pytest.mark.parametrize("arguments", [[], ["-"], ["/dev/stdin"]])
def test_a_pipe(arguments):
    assert folded(*arguments, stdin=build_pprof(STACKS)) == STACKS


@pytest.mark.parametrize(
    ("flags", "value"),
    [
        ([], 2),  # the last type that has a value
        (["--type", "alloc_objects"], 1),
        (["--type", "memory:alloc_objects"], 1),
        (["--type", "memory:alloc_objects:count:cpu:nanoseconds"], 1),
        (["--alloc"], 2),
        (["--bytes"], 2),
    ],
)
def test_types(flags, value):
    assert folded(*flags, stdin=build_pprof({"f": [1, 2, 0]}, types=HEAP)) == {"f": value}


def test_types_that_differ_only_in_their_unit_are_not_added():
    profile = build_pprof({"f": [1, 100]}, types=[("cpu", "count"), ("cpu", "nanoseconds")])
    assert folded(stdin=profile) == {"f": 100}
    assert folded("--type", "process_cpu:cpu:count:cpu:nanoseconds", stdin=profile) == {"f": 1}


@pytest.mark.parametrize("measure", [("cp?", "count"), ("cpu", "c?unt")])
def test_a_type_that_is_not_utf8_keeps_its_samples(measure):
    profile = build_pprof({"f": 7}, types=[measure], compress=False)
    assert folded(stdin=profile.replace(b"?", b"\xff")) == {"f": 7}


def test_a_long_list_of_types_ends_with_a_count():
    types = [(f"a_long_sample_type_{i:02}", "count") for i in range(50)]
    done = run("convert", "--ticks", stdin=build_pprof({"f": [1] * 50}, types=types), status=1)
    assert done.stderr.endswith("a_long_sample_type_13 and 36 more\n")


def test_an_unknown_type_lists_the_others():
    done = run("convert", "--ticks", stdin=build_pprof({"f": [1, 2, 3]}, types=HEAP), status=1)
    assert "alloc_objects, alloc_space, inuse_space" in done.stderr


@pytest.mark.parametrize("spelling", ["cycles:u", "cycles_u"])
def test_a_type_in_either_spelling(spelling):
    assert sum(folded("--type", spelling, stdin=PERF).values()) == 40


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--select", '{cpu="0"}'], {"first", "third"}),
        (["--range", "1:2"], {"second", "third"}),
        (["--range", ":1"], {"first"}),
        (["--range", "1.5:"], {"third", "fourth"}),
        (["--range", "1:", "--select", '{pid="7"}'], {"second"}),
    ],
)
def test_filters(flags, expected):
    assert leaves(folded(*flags, stdin=PERF)) == expected


def test_a_range_counts_from_each_files_own_start(write):
    later = write("later", PERF.replace(" 10", " 50").replace(": 50 ", ": 10 "))
    assert folded(write("perf", PERF), later, "--range", ":1") == {"app;main;first": 20}


def test_pid_comm():
    assert "worker;main;third" in folded("--pid-comm", "8=worker", stdin=PERF)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--select", '{cpu="0"}'], 'no sample has the label "cpu"'),
        (["--select", '{cpu!="0"}'], 'no sample has the label "cpu"'),
        (["--range", "0:1"], "no times"),
        (["--pid-comm", "1=init"], "no process frames"),
        (["--function", "absent"], 'a function "absent"'),
    ],
)
def test_filtering_on_absent_data_is_an_error(flags, message):
    assert message in run("convert", *flags, stdin=build_pprof(STACKS), status=1).stderr


def test_what_is_left_out_is_told():
    profile = build_pprof([Sample("f", 5), Sample("g", -1), Sample([], 2)])
    told = run("convert", stdin=profile).stderr
    assert "negative values dropped: 1" in told and "no stack" not in told
    assert "standard input: " in run("convert", stdin="f 1\ng 2\nh 3\njunk\n").stderr
    assert "no samples" in run("convert", "--focus", "absent", stdin="f 1\n").stderr
    assert not run("convert", stdin=build_pprof(STACKS)).stderr


def test_views_and_cuts_reach_every_whole_format():
    def converted(*flags):
        return run("convert", *flags, stdin=build_pprof(STACKS), binary=True).stdout

    for name in ["folded", "pprof", "speedscope", "flamebearer"]:
        assert folded(stdin=converted("--to", name)) == STACKS
        inverted = converted("--to", name, "--invert", "--focus", "hash")
        assert folded(stdin=inverted) == {"hash;work;main": 4}
        cut = folded(stdin=converted("--to", name, "--max-nodes", "1"))
        assert sum(cut.values()) == 10 and "other" in leaves(cut)


def test_pprof_keeps_its_header():
    source = build_pprof(STACKS, time_ms=1_700_000_000_000, duration_ms=250)
    written = read_pprof(run("convert", "--to", "pprof", stdin=source, binary=True).stdout)
    assert written.types == [("cpu", "nanoseconds")]
    assert (written.time_ns, written.duration_ns) == (1_700_000_000 * 10**9, 250 * 10**6)


def test_the_top_table():
    def names(*flags):
        table = run("convert", *flags, stdin=build_pprof(STACKS)).stdout
        return [line.split()[-1] for line in table.splitlines()[2:]]

    assert names() == ["hash", "read", "work", "log", "main"]
    assert names("--sort", "total", "--max-nodes", "2") == ["main", "work"]
    assert names("--filter", "^[lr]") == ["read", "log"]


def test_a_column_does_not_mix_minutes_and_seconds(write):
    long = write("long", build_pprof({"main;a": 2448 * 10**9, "main;b": 900 * 10**9}))
    for flags in [], ["--function", "main"]:
        summary, _, table = run("convert", long, *flags).stdout.partition("\n")
        assert "55.8 min" in summary
        assert "2,448 s" in table and "900 s" in table and " min" not in table
    short = write("short", build_pprof({"main;a": 1248 * 10**9}))
    assert "+1,200 s" in run("diff", short, long).stdout


def test_one_functions_details():
    stack = ["main", Frame("work", "work.c", 7), "hash"]
    profile = build_pprof([Sample(stack, 4), Sample(["init", Frame("work", "work.c", 9)], 1)])
    text = run("convert", "--function", "work", stdin=profile).stdout
    rows = [line.split() for line in text.splitlines()]
    assert text.startswith("work: self 1 ns (20.0%), total 5 ns (100%)")
    assert ["1", "ns", "1", "ns", "work.c:9"] in rows
    assert [row[-1] for row in rows[-6:] if row] == ["CALLER", "main", "init", "CALLEE", "hash"]


@pytest.mark.parametrize(
    ("name", "to"),
    [
        ("a.folded", "folded"),
        ("a.pb.gz", "pprof"),
        ("a.json", "flamebearer"),
        ("a.callgraph.json", "callgraph"),
        ("a.speedscope.json", "speedscope"),
        ("a.d3.json", "d3"),
        ("a.dot", "dot"),
        ("a.svg", "svg"),
        ("a.callgraph.svg", "callgraph-svg"),
        ("a", "top"),
    ],
)
def test_the_ending_chooses_the_format(name, to, tmp_path):
    assert not run("convert", "-o", tmp_path / name, stdin="f;g 1\n").stdout
    expected = run("convert", "--to", to, stdin="f;g 1\n", binary=True).stdout
    assert (tmp_path / name).read_bytes() == expected


def test_a_failure_leaves_the_output_file_as_it_was(write, tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    out = write("out.folded", "old")
    out.chmod(0o640)
    run("convert", "-o", out, stdin=b"\0\1\2", status=1)
    done = subprocess.run(
        [FORNAX, "convert", SAMPLE, "-o", out], capture_output=True, preexec_fn=small_disk
    )
    assert done.returncode == 1 and b"cannot write" in done.stderr
    assert out.read_text() == "old" and list(tmp_path.iterdir()) == [out]
    run("convert", "-o", out, stdin="f 1\n")
    assert out.read_text() == "f 1\n" and out.stat().st_mode & 0o777 == 0o640


def test_diff(write):
    left, right = write("left", "a;b 10\na;c 10\n"), write("right", "a;b 30\na;d 5\n")
    both = run("diff", left, right, "--to", "folded").stdout
    assert both == "a;b 10 30\na;c 10 0\na;d 0 5\n"
    double = run("diff", left, right, "--to", "flamebearer").stdout
    assert flamegraph_stacks(json.loads(double), "left") == {"a;b": 10, "a;c": 10}
    assert flamegraph_stacks(json.loads(double), "right") == {"a;b": 30, "a;d": 5}
    for one_file in both, double:
        assert run("diff", "-", "--to", "folded", stdin=one_file).stdout == both
    assert "only one side" in run("diff", left, status=1).stderr


def test_a_side_without_samples_is_not_scaled(write):
    some, none = write("some", "f 30\ng 10\n"), write("none", "idle 1\n")
    for sides, change in ((none, some), "+30"), ((some, none), "-30"):
        lines = run("diff", *sides, "--ignore", "idle", "--divisor", "share").stdout.splitlines()
        assert "* before" not in lines[0] and lines[2].split()[2] == change


def test_divisors(write):
    left = write("left", build_pprof({"steady": 100, "grown": 10}, duration_ms=1000))
    right = write("right", build_pprof({"steady": 200, "grown": 40}, duration_ms=2000))

    def first(*flags):
        return run("diff", left, right, *flags).stdout.splitlines()[2].split()[-1]

    assert first() == "steady"
    assert first("--divisor", "second") == "grown"
    text = write("text", "f 1\n")
    assert "no duration" in run("diff", text, text, "--divisor", "second", status=1).stderr
