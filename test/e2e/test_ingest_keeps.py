"""What a push keeps, what it is refused for, and what it is told."""

import pytest

from harness import CPU, DATA, Sample, build_pprof, folded_stacks, now_ms, run
from jfr_writer import Chunk
from uploads import form, ingest, series, stored

MS = 10**6
COUNTS = "folded:samples:count::"
DELTA = DATA / "cases/delta-heap.pb.gz"


def test_equal_stacks_are_netted():
    expected = (DATA / "cases/delta-heap.expected.folded").read_text()
    assert run("convert", DELTA, "--to", "folded").stdout == expected


def test_samples_with_no_stack_are_the_roots(shared, app):
    text = (DATA / "cases/empty-stack.folded").read_text()
    assert folded_stacks(run("convert", "--to", "folded", stdin=text).stdout)[""] == 40
    ingest(shared, " 4\nf 1\n", app)
    ingest(shared, b"\0\2\0", app, format="tree")
    ingest(shared, build_pprof([Sample([], MS)]), app, format="pprof")
    assert stored(shared, app) == {CPU: {"": 61 * MS, "f": 10 * MS}}


def test_an_empty_file_has_no_samples_and_is_pushed_as_a_zero(shared, app):
    assert "no samples" in run("convert", stdin=build_pprof({})).stderr
    run("push", "-", "--url", shared.url, "--service", app, stdin=build_pprof({}))
    assert stored(shared, app) == {CPU: {}}


@pytest.mark.parametrize(
    ("suffix", "params", "expected"),
    [
        ("", {}, {COUNTS: {"f": 3}}),
        ("", {"sampleRate": 100}, {CPU: {"f": 30 * MS}}),
        (".cpu", {}, {CPU: {"f": 30 * MS}}),
        (".inuse_space", {}, {"memory:inuse_space:bytes::": {"f": 3}}),
    ],
)
def test_counts_stay_counts_unless_a_rate_or_a_type_is_given(shared, app, suffix, params, expected):
    ingest(shared, "f 3\n", app + suffix, format="auto", **params)
    assert stored(shared, app) == expected


@pytest.mark.parametrize("to", ["folded", "speedscope", "flamebearer", "pprof"])
@pytest.mark.parametrize("kind", ["cpu nanoseconds", "alloc_space bytes", "alloc_objects count"])
def test_an_export_reopens_with_its_own_total(shared, app, to, kind):
    stacks = {"main;work": 899 * 10**6, "main": 7}
    profile = build_pprof(stacks, types=[tuple(kind.split())])
    exported = run("convert", "--to", to, stdin=profile, binary=True).stdout
    ingest(shared, exported, app, format="auto", retime="true")
    run("push", "-", "--url", shared.url, "--service", app + ".cpu", stdin=exported)
    for service in (app, app + ".cpu"):
        [(profile_type, found)] = stored(shared, service).items()
        assert found == stacks
        assert profile_type.split(":")[2] in ("count", kind.split()[1])
        assert "cpu" in kind or to == "pprof" or "cpu" not in profile_type


def test_a_speedscope_count_is_worth_one_period(shared, app):
    exported = run("convert", "--to", "speedscope", stdin="f 3\n").stdout
    ingest(shared, exported, app, format="speedscope", sampleRate=50)
    assert stored(shared, app) == {CPU: {"f": 60 * MS}}


def test_stacks_last_from_from_until_until(shared, app):
    start = now_ms() - 60_000
    reply = ingest(shared, "f 1", app + ".cpu", format="auto", start=start, until=start + 15_000)
    assert (reply.json()["start"], reply.json()["end"]) == (start, start + 15_001)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("from", "yesterday"),
        ("from", "1950-01-01"),
        ("until", "soon"),
        ("sampleRate", "fast"),
        ("sampleRate", -1),
        ("sampleRate", 2 * 10**9),
        ("retime", "yes"),
    ],
)
def test_a_bad_parameter_is_refused(shared, app, name, value):
    assert f"parameter {name}" in ingest(shared, "f 1", app, status=400, **{name: value}).text
    assert series(shared, app) == []


def test_a_pprof_needs_no_sound_rate(shared, app):
    ingest(shared, name=app, sampleRate="undefined", **form(profile=build_pprof({"f": 1})))
    assert stored(shared, app) == {CPU: {"f": 1}}


@pytest.mark.parametrize(
    ("body", "name", "cause"),
    [
        (build_pprof({"f": -1}), "pprof", "negative values: 1"),
        (b"main;work\nmain;rest\n", "folded", "line 1"),
        (Chunk().build(), "jfr", "no event"),
    ],
    ids=["negative", "no counts", "jfr"],
)
def test_a_push_of_which_nothing_is_kept_fails(shared, app, body, name, cause):
    assert cause in ingest(shared, body, app, format=name, status=422).text
    if name != "folded":
        assert (
            cause
            in ingest(shared, body, app, format="auto", status=422 if name == "jfr" else 400).text
        )
        done = run("push", "-", "--url", shared.url, "--service", app, stdin=body, status=1)
        assert cause in done.stderr
    assert series(shared, app) == []


def test_an_idle_process_under_async_profiler_is_a_zero(shared, app):
    chunk = Chunk()
    chunk.add("jdk.ActiveSetting", name="event", value="itimer")
    ingest(shared, chunk.build(), app, format="jfr")
    assert stored(shared, app) == {CPU: {}}


def test_what_is_dropped_is_told(shared, app):
    profile = build_pprof([Sample("f", 5), Sample("f", -1), Sample("g", -2)])
    done = run("push", "-", "--url", shared.url, "--service", app, stdin=profile)
    assert done.stderr == "fornax: negative values dropped: 1\n"
    reply = ingest(shared, profile, app, format="auto").json()
    assert reply["notes"] == ["negative values dropped: 1"]
    assert stored(shared, app) == {CPU: {"f": 8}}
