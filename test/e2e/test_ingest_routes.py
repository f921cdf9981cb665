"""/ingest: its parameters, its bodies other than JFR, and its refusals."""

import datetime
import gzip
import http.client
import json
import re
import resource

import pytest

from harness import CPU, Frame, Sample, build_pprof, now_ms
from harness.wire import fields, numbers, varint
from jfr_writer import example
from uploads import form, ingest, series, stored, visible

MS = 10**6
WALL = "wall:wall:nanoseconds:cpu:nanoseconds"


def node(text, value, children):
    return varint(len(text)) + text.encode() + varint(value) + varint(children)


def total(client, app, start, end, profile_type=CPU):
    return sum(
        client.stacks(f'{{service_name="{app}"}}', profile_type, start=start, end=end).values()
    )


def speedscope(*profiles):
    frames = [{"name": "main"}, {"name": "work"}]
    sampled = [
        {"type": "sampled", "name": name, "unit": unit, "startValue": 0, "endValue": weight}
        | {"samples": [[0, 1]], "weights": [weight]}
        for name, unit, weight in profiles
    ]
    schema = "https://www.speedscope.app/file-format-schema.json"
    return json.dumps({"$schema": schema, "shared": {"frames": frames}, "profiles": sampled})


TRIE = node("", 0, 1) + node("ma", 0, 1) + node("in;", 0, 2) + node("a b", 2, 0) + node("c", 0, 1)
TREE = node("", 0, 1) + node("main", 0, 2) + node("a b", 2, 0) + node("cd;e", 1, 0)


@pytest.mark.parametrize(
    ("body", "params"),
    [
        ("main;a b 1\r\nnocount\n\nmain;cd;e 1\nmain;a b 1", {}),
        ("main;a b 2\nmain;cd;e 1\n", {"format": "groups", "units": "bytes"}),
        ("main;a b\n\nmain;cd;e\nmain;a b\n", {"format": "lines"}),
        (TRIE + node("d;e", 1, 0), {"format": "trie"}),
        (TRIE + node("d;e", 1, 0), {"content_type": "binary/octet-stream+trie"}),
        (TREE, {"format": "tree"}),
        (TREE, {"content_type": "binary/octet-stream+tree"}),
    ],
    ids=["folded", "groups", "lines", "trie", "trie-type", "tree", "tree-type"],
)
def test_bodies_of_stacks(shared, app, body, params):
    assert ingest(shared, body, app, **params).body == b""
    assert stored(shared, app) == {CPU: {"main;a b": 20 * MS, "main;cd;e": 10 * MS}}


@pytest.mark.parametrize(
    ("suffix", "rate", "profile_type", "value"),
    [
        (".cpu", 250, CPU, 12 * MS),
        (".itimer", "", CPU, 30 * MS),
        (".wall", 62.5, WALL, 48 * MS),
        (".cpu", 0, "process_cpu:samples:count::", 3),
        (".seconds", 0, "wall:samples:count::", 3),
        (".alloc_objects", 100, "memory:alloc_objects:count::", 3),
        (".inuse_space", 100, "memory:inuse_space:bytes::", 3),
        (".bytes", 100, "memory:samples:bytes::", 3),
        (".goroutines", 100, "goroutine:goroutines:count::", 3),
        (".mutex_duration", 100, "mutex:delay:nanoseconds::", 3),
        (".lock_count", 100, "block:contentions:count::", 3),
        (".exceptions", 100, "exceptions:samples:count::", 3),
    ],
)
def test_the_suffix_selects_the_type(shared, app, suffix, rate, profile_type, value):
    ingest(shared, "f 3", app + suffix, sampleRate=rate)
    assert stored(shared, app) == {profile_type: {"f": value}}


def test_an_unknown_suffix_is_part_of_the_service(shared):
    ingest(shared, "f 1", "my.service")
    assert stored(shared, "my.service") == {CPU: {"f": 10 * MS}}


def test_labels(shared, app):
    name = f" old.cpu {{ a = 1, b.c=x=y ,a=2,__x__=3,service_name={app},empty=}}"
    ingest(shared, "f 1", name, spyName="phpspy")
    [labels] = series(shared, app)
    expected = {"a": "2", "b.c": "x=y", "app_name": "old", "pyroscope_spy": "phpspy"}
    assert visible(labels) == {**expected, "service_name": app}
    assert "__x__" not in labels


def test_every_spelling_of_time(shared, app):
    day = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=2)
    ms = int(day.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()) * 1000
    spellings = [ms // 1000, ms, ms * 1000, ms * MS, f"{ms:_}", f"{day:%Y%m%d}"]
    for i, start in enumerate(spellings):
        ingest(shared, f"f{i} 1", app, start=start)
    assert total(shared, app, ms, ms + 1) == len(spellings) * 10 * MS
    before = now_ms()
    ingest(shared, "f 1", app, start="now-5m")
    ingest(shared, "f 2", app, start=0)
    assert total(shared, app, before - 300_000, now_ms() - 299_999) == 10 * MS
    assert total(shared, app, before, now_ms() + 1) == 20 * MS


def test_a_chunked_body_on_the_other_path(shared, app):
    connection = http.client.HTTPConnection(shared.http)
    connection.request("POST", f"/pyroscope/ingest?name={app}", iter([b"main;wo", b"rk 2\n"]))
    assert connection.getresponse().status == 200
    connection.close()
    assert stored(shared, app) == {CPU: {"main;work": 20 * MS}}


def test_what_succeeds_and_stores_nothing(shared, app):
    ingest(shared, b"", app, format="pprof")
    ingest(shared, name=app, **form(profile=b""))
    ingest(shared, "f 1", app + "{profile_id=abc}")
    assert series(shared, app) == []


@pytest.mark.parametrize("name", ["folded", "lines", "trie", "tree"])
def test_an_empty_body_of_stacks_is_a_measurement_of_zero(shared, app, name):
    ingest(shared, b"", app, format=name)
    assert stored(shared, app) == {CPU: {}}


@pytest.mark.parametrize("name", ["folded", "lines", "auto"])
def test_utf_16_without_its_mark_is_refused(shared, app, name):
    reply = ingest(shared, "main;work 1\n".encode("utf-16-be"), app, format=name, status=422)
    assert "without a byte order mark" in reply.text
    assert series(shared, app) == []


def test_a_retry_counts_once_whatever_its_boundary(shared, app):
    start = now_ms()
    for boundary in ("one", "two"):
        ingest(shared, name=app, start=start, **form(boundary, profile=build_pprof({"f": 5})))
        ingest(shared, "g 1", app, start=start)
    ingest(shared, "g 2", app, start=start)
    assert stored(shared, app) == {CPU: {"f": 5, "g": 30 * MS}}


def test_pprof_keeps_its_own_time_if_it_has_one(shared, app):
    then = now_ms() - 600_000
    ingest(shared, build_pprof({"f": 1}, time_ms=then), app, format="pprof", start=then + 1000)
    ingest(shared, build_pprof({"f": 2}, time_ms=5), app, format="pprof", start=then + 1000)
    assert [total(shared, app, at, at + 1) for at in (then, then + 1000)] == [1, 2]


@pytest.mark.parametrize(
    ("config", "name"),
    [(None, "mutex"), ({"delay": {"display-name": "block_duration"}}, "block"), ({}, "delay")],
    ids=["none", "block", "empty"],
)
def test_sample_type_config_names_the_profile(shared, app, config, name):
    types = [("contentions", "count"), ("delay", "nanoseconds")]
    parts = {"profile": build_pprof({"f": [1, 7]}, types=types, period_type=types[0])}
    if config is not None:
        parts["sample_type_config"] = json.dumps(config).encode()
    ingest(shared, name=app, **form(**parts))
    assert stored(shared, app)[f"{name}:delay:nanoseconds:contentions:count"] == {"f": 7}


def test_sample_type_config_takes_a_long_type(shared, app):
    kind = ("t" * 255, "count")
    config = json.dumps({kind[0]: {"display-name": "long"}}).encode()
    profile = build_pprof({"f": 7}, types=[kind], period_type=kind)
    ingest(shared, name=app, **form(profile=profile, sample_type_config=config))
    assert [name.split(":")[0] for name in stored(shared, app)] == ["long"]


@pytest.mark.parametrize(
    ("spy", "stack"),
    [("pyspy", "a.py main;work"), ("rbspy", "a.py main;/lib/b.py work"), ("gospy", "main;work")],
)
def test_scripting_profilers_get_their_files_into_names(shared, app, spy, stack):
    profile = build_pprof([Sample([Frame("main", "a.py"), Frame("work", "/lib/b.py")], 1)])
    ingest(shared, profile, app, format="pprof", spyName=spy)
    assert stored(shared, app) == {CPU: {stack: 1}}


def test_old_dotnet(shared, app, corpus):
    profile = (corpus / "pprof/dotnet_old.pb.gz").read_bytes()
    ingest(shared, name=app, spyName="dotnetspy", **form(profile=profile))
    parsed = read_pprof_totals(profile)
    found = {t.split(":")[1]: sum(stacks.values()) for t, stacks in stored(shared, app).items()}
    assert found == parsed != {}


def read_pprof_totals(profile):
    """By sample type, without looking at the functions, which have no IDs."""
    message = fields(profile)
    names = [message[6][fields(t)[1][0]].decode().replace("-", "_") for t in message[1]]
    columns = zip(*(numbers(fields(sample)[2]) for sample in message[2]), strict=True)
    return {name: sum(column) for name, column in zip(names, columns, strict=True)}


@pytest.mark.parametrize(
    ("profiles", "expected"),
    [
        ([("a", "seconds", 0.25)], {CPU: 250 * MS}),
        ([("a", "nanoseconds", 7), ("a", "nanoseconds", 7)], {CPU: 14}),
        ([("a", "none", 3)], {CPU: 30 * MS}),
        ([("a", "bytes", 3)], {"memory:samples:bytes::": 3}),
        (
            [("a", "milliseconds", 2), ("b", "bytes", 3)],
            {WALL: 2 * MS, "memory:samples:bytes::": 3},
        ),
    ],
)
def test_speedscope(shared, app, profiles, expected):
    ingest(shared, speedscope(*profiles), app, format="speedscope")
    assert stored(shared, app) == {t: {"main;work": value} for t, value in expected.items()}
    assert {labels["profile_name"] for labels in series(shared, app)} == {p[0] for p in profiles}


PERF = "".join(
    f"app 10/11 [000] {time}: 5 cycles:\n\t  1 {name} (/app)\n\n"
    for time, name in [("500.000000", "early"), ("502.500000", "late")]
)
CYCLES = "perf:cycles:count::"


def test_auto_starts_a_foreign_clock_at_from(shared, app):
    start = now_ms() - 60_000
    reply = ingest(shared, gzip.compress(PERF.encode()), app, format="auto", start=start).json()
    assert reply == {
        "format": "perf",
        "service": app,
        "profileTypes": [CYCLES, "perf:samples:count::"],
        "start": start,
        "end": start + 2501,
        "notes": [],
    }
    assert shared.stacks('{tid="11"}', CYCLES, start=start + 2500, end=reply["end"]) == {
        "app;late": 5
    }


def test_auto_ends_now_without_from(shared, app):
    before = now_ms()
    reply = ingest(shared, PERF, app, format="auto").json()
    assert before < reply["end"] <= now_ms() + 1
    assert total(shared, app, reply["start"], reply["end"], CYCLES) == 10


def test_auto_moves_a_dated_file_only_if_asked(shared, app):
    then = now_ms() - 600_000
    types = [("samples", "count"), ("cpu", "nanoseconds"), ("idle", "count")]
    profile = build_pprof({"f": [1, 5, 0]}, types=types, time_ms=then)
    reply = ingest(shared, profile, app, format="auto", start=then + 5000).json()
    assert reply["start"] == then
    assert reply["profileTypes"] == [CPU, "process_cpu:samples:count:cpu:nanoseconds"]
    moved = ingest(shared, profile, app, format="auto", retime="true", until=then + 60_000).json()
    assert moved["start"] == then + 50_000
    assert total(shared, app, moved["start"], moved["end"]) == 5


def test_auto_keeps_pyroscopes_types_where_it_has_them(shared, app):
    reply = ingest(shared, "a 1\nb 2\nodd\n", app + ".wall", format="auto").json()
    assert (reply["service"], reply["profileTypes"]) == (app, [WALL])
    assert "line 3" in reply["notes"][0]
    reply = ingest(shared, "a 1 2\nb 3 4\n", app, format="auto").json()
    assert reply["profileTypes"] == ["folded:samples:count::", "folded:before:count::"]
    assert set(stored(shared, app)) == {WALL, *reply["profileTypes"]}


def test_auto_keeps_counts_that_cannot_be_samples_of_time(shared, app):
    reply = ingest(shared, f"a {2**39}\nb {2**39}\n", app + ".cpu", format="auto").json()
    assert "too large" in reply["notes"][0]
    assert stored(shared, app + ".cpu") == {"folded:samples:count::": {"a": 2**39, "b": 2**39}}


GOOD = build_pprof({"f": 1})
LONG_TYPE = json.dumps({"t" * 256: {}}).encode()
FUTURE = {"start": "now+1h"}
REFUSALS = {
    "label name": (400, "labels", "a-b", {"body": "f 1", "name": "{a-b=1}"}),
    "count": (422, "malformed", "line 2", {"body": "f 1\ng 1.5\n"}),
    "overflow": (422, "malformed", "2\\^63", {"body": f"f {2**62}"}),
    "trie": (422, "malformed", "byte 3", {"body": TRIE[:5], "format": "trie"}),
    "tree": (422, "malformed", "ends before", {"body": TREE[:10], "format": "tree"}),
    "pprof": (422, "malformed", "pprof", {"body": b"\x0a\x7f", "format": "pprof"}),
    "jfr": (422, "malformed", "FLR", {"body": GOOD[2:], "format": "jfr"}),
    "no jfr": (422, "malformed", '"jfr"', {**form(labels=b"x"), "format": "jfr"}),
    "config": (422, "malformed", "sample_type_config", form(profile=GOOD, sample_type_config=b"{")),
    "long type": (422, "malformed", "255 bytes", form(profile=GOOD, sample_type_config=LONG_TYPE)),
    "previous": (422, "malformed", "prev_profile", form(profile=GOOD, prev_profile=GOOD)),
    "multipart": (422, "malformed", "closing", {**form(), "body": form(profile=GOOD)["body"][:-9]}),
    "future text": (400, "time", "ahead|future", {"body": "f 1", **FUTURE}),
    "future pprof": (422, "time", "ahead|future", {"body": GOOD, "format": "pprof", **FUTURE}),
    "foreign": (422, "malformed", ".", {"body": "<svg></svg>", "format": "auto"}),
    "from": (400, "malformed", "from", {"body": "f 1", "format": "auto", "start": "soon"}),
    "deep": (400, "limit", "--max-frames", {"body": "f 1\n" + "g;" * 9000 + "h 1"}),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_is_named_and_counted_and_stores_nothing(shared, app, case):
    status, reason, cause, arguments = REFUSALS[case]
    arguments = {**arguments, "name": app + arguments.get("name", "")}
    assert re.search(cause, ingest(shared, status=status, **arguments).json()["message"])
    assert shared.metric("fornax_ingest_refused_total", service=app, reason=reason) == 1
    assert series(shared, app) == []


def test_the_size_limit_holds_after_decompression(serve):
    server = serve("--max-profile-size", 4096)
    for name in ("folded", "pprof", "jfr", "auto"):
        reply = ingest(server, gzip.compress(b"f 1\n" * 2000), format=name, status=413)
        assert "--max-profile-size" in reply.json()["message"]


def test_refusals_are_logged_at_a_bounded_rate(server):
    for _ in range(200):
        ingest(server, "f x", "noisy", status=422)
    assert server.metric("fornax_ingest_refused_total", service="noisy") == 200
    assert 0 < server.log.count("service=noisy") < 100


def test_a_full_disk_is_503_and_the_retry_counts_once(server):
    start = now_ms()
    text = "".join(f"main;f{i} 1\n" for i in range(100))
    recording, _ = example()
    requests = [{"body": text}, {"body": recording, "format": "jfr"}]
    ingest(server, "first 1", "other")
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, unlimited[1]))
    for request in requests:
        assert ingest(server, start=start, status=503, **request).json()["code"] == "unavailable"
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert server.metric("fornax_ingest_refused_total", service="app", reason="unavailable") == 2
    assert series(server, "app") == []
    for request in requests * 2:
        ingest(server, start=start, **request)
    assert sum(stored(server, "app")[CPU].values()) == (100 + 5) * 10 * MS
