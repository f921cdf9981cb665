"""JFR recordings: on /ingest, and in convert."""

import gzip
import json
import re
import struct
import subprocess
from collections import Counter

import pytest

from harness import CPU, DATA, ROOT, folded_stacks, need, now_ms, read_pprof, run
from harness.wire import field, message
from jfr_writer import Chunk, example
from uploads import ALL_TIME, form, ingest, series, stored

PERIOD = 10_000_000
WALL = "wall:wall:nanoseconds:wall:nanoseconds"
RUNNING, SLEEPING = {"state": "STATE_RUNNABLE"}, {"state": "STATE_SLEEPING"}


def test_the_fixtures_are_what_the_writer_makes():
    names = ["example.jfr", "example.labels.pb"]
    assert tuple((DATA / "jfr" / name).read_bytes() for name in names) == example()


@pytest.mark.parametrize("seed", range(4))
def test_every_event_in_any_layout(shared, seed):
    chunk = Chunk(seed)
    chunk.add("jdk.ExecutionSample", "A.run", **RUNNING).add("jdk.ExecutionSample", "A.run")
    chunk.add("jdk.ExecutionSample", "A.nap", **SLEEPING)
    chunk.add("profiler.WallClockSample", "A.run", samples=3, **RUNNING)
    for _ in range(2):
        chunk.add("jdk.ObjectAllocationInNewTLAB", "A.new", allocationSize=1, tlabSize=1 << 60)
    chunk.add("jdk.ObjectAllocationOutsideTLAB", "A.new", allocationSize=11)
    chunk.add("jdk.ObjectAllocationSample", "A.new", weight=12)
    chunk.add("jdk.JavaMonitorEnter", "A.lock", duration=13)
    chunk.add("jdk.ThreadPark", "A.park", duration=14)
    chunk.add("profiler.LiveObject", "A.new", allocationSize=99)
    chunk.add("profiler.Malloc", ".malloc", size=15).add("profiler.Free", ".free")
    ingest(shared, chunk.build(), f"events{seed}", format="jfr", sampleRate=1000)
    assert stored(shared, f"events{seed}") == {
        CPU: {"A.run": 1_000_000},
        WALL: {"A.run": 3_000_000},
        "memory:alloc_in_new_tlab_objects:count:space:bytes": {"A.new": 2},
        "memory:alloc_in_new_tlab_bytes:bytes:space:bytes": {"A.new": 1 << 61},
        "memory:alloc_outside_tlab_objects:count:space:bytes": {"A.new": 1},
        "memory:alloc_outside_tlab_bytes:bytes:space:bytes": {"A.new": 11},
        "memory:alloc_sample_objects:count:space:bytes": {"A.new": 1},
        "memory:alloc_sample_bytes:bytes:space:bytes": {"A.new": 12},
        "mutex:contentions:count:mutex:count": {"A.lock": 1},
        "mutex:delay:nanoseconds:mutex:count": {"A.lock": 13},
        "block:contentions:count:block:count": {"A.park": 1},
        "block:delay:nanoseconds:block:count": {"A.park": 14},
        "memory:live:count:objects:count": {"A.new": 1},
        "memory:malloc_objects:count::": {".malloc": 1},
        "memory:malloc_bytes:bytes::": {".malloc": 15},
    }


def test_wall_mode(shared):
    chunk = Chunk().add("jdk.ActiveSetting", name="event", value="wall")
    chunk.add("jdk.ExecutionSample", "A.run", **RUNNING)
    chunk.add("jdk.ExecutionSample", "A.nap", **SLEEPING)
    chunk.add("profiler.WallClockSample", "A.run", samples=2, **RUNNING)
    chunk.add("profiler.WallClockSample", "A.nap", samples=4, **SLEEPING)
    ingest(shared, chunk.build(), "wall", format="jfr", sampleRate=100)
    assert stored(shared, "wall") == {
        CPU: {"A.run": 3 * PERIOD},
        WALL: {"A.run": 3 * PERIOD, "A.nap": 5 * PERIOD},
    }


def test_labels_spans_chunks_and_retries(shared):
    recording, labels = map(gzip.compress, example())
    start = now_ms() // 1000 - 10
    for boundary in ("first", "retry"):
        body = form(boundary, jfr=recording, labels=labels)
        ingest(shared, name="shop.cpu", format="jfr", start=start, until=start + 10, **body)
    selector, work = '{service_name="shop.cpu"}', {"a/Main.main;a/Work.run": PERIOD}
    assert shared.stacks(selector, start=start * 1000, end=start * 1000 + 1) == {
        "a/Main.main;a/Work.run": 2 * PERIOD,
        "a/Main.main;.caf\u00e9\U0001f600": PERIOD,
        "b/Other.main;b/X$$Lambda_.run": PERIOD,
        "": PERIOD,
    }
    assert shared.stacks('{route="checkout", jfr_event="cpu"}') == work
    assert shared.stacks('{span_name="GET /"}') == work
    assert shared.stacks(selector, spanSelector=["fffffffffffffffe"]) == work


def test_one_huge_constant_is_not_read_over_and_over():
    chunk = Chunk().add("jdk.ExecutionSample", "A.run", state="x" * 200_000)
    chunk.events *= 2000
    assert "times its size" in run("convert", "-", stdin=chunk.build(), status=1).stderr


def test_convert_shows_cpu_and_says_what_it_skipped():
    done = run("convert", DATA / "jfr/example.jfr", "--to", "folded")
    assert sum(folded_stacks(done.stdout).values()) == 5 * PERIOD
    assert "method is unknown: 1" in done.stderr


@pytest.mark.parametrize("name", ["kafka_cpu", "kafka_all", "labelled"])
def test_the_corpus(shared, corpus, name):
    """There is an expected file for each type, and one for each thread that has a label.

    They are Pyroscope's, which leaves delays in ticks, and numbers in more names."""
    parts = {"jfr": (corpus / f"jfr/{name}.jfr.gz").read_bytes()}
    if name == "labelled":
        parts["labels"] = (corpus / "jfr/labelled.labels.pb.gz").read_bytes()
    ingest(shared, name=name, format="jfr", sampleRate=100, **form(**parts))

    [ticks_per_second] = struct.unpack_from(">Q", gzip.decompress(parts["jfr"]), 56)

    def by_line(profile):
        stacks = Counter()
        for frames, [value] in read_pprof(profile).samples:
            stacks[tuple((without_numbers(frame.name), frame.line) for frame in frames)] += value
        return sorted(stacks.items())

    files = corpus.glob(f"jfr/{name}.expected.*")
    expected = sorted((file.name.split(".")[2], by_line(file.read_bytes())) for file in files)
    found = []
    for labels in series(shared, name):
        thread = f'thread_name="{labels["thread_name"]}"' if "thread_name" in labels else ""
        selector = f'service_name="{name}",{thread}'
        profile_type = labels["__profile_type__"]
        request = message(profile_type, f"{{{selector}}}", ALL_TIME["start"], ALL_TIME["end"])
        reply = shared.request(
            "POST",
            "/querier.v1.QuerierService/SelectMergeProfile",
            request + field(5, -1),
            headers={"Content-Type": "application/proto"},
        )
        found.append((profile_type.replace(":", "_"), by_line(reply.body)))
    assert expected
    for (kind, stacks), (expected_kind, wanted) in zip(sorted(found), expected, strict=True):
        assert kind == expected_kind
        if "_delay_" in kind:
            in_nanoseconds = {stack: ticks * 1e9 / ticks_per_second for stack, ticks in wanted}
            assert dict(stacks) == pytest.approx(in_nanoseconds, rel=0.002)
        else:
            assert stacks == wanted


@pytest.mark.outside
def test_a_jdk_recording_agrees_with_jfr_print(tmp_path):
    java, jfr = need("java"), need("jfr")
    file = tmp_path / "own.jfr"
    source = ROOT / "test/sdk/java/Recorded.java"
    subprocess.run([java, "-XX:TieredStopAtLevel=1", source, file], check=True, timeout=300)
    assert file.read_bytes().count(b"FLR\0\0\2") > 1

    events = "jdk.ExecutionSample,jdk.ObjectAllocationSample,jdk.ThreadPark"
    command = [jfr, "print", "--json", "--stack-depth", "2048", "--events", events, file]
    printed = {name: Counter() for name in events.split(",")}
    for event in json.loads(subprocess.check_output(command, timeout=300))["recording"]["events"]:
        methods = [
            frame["method"] for frame in (event["values"]["stackTrace"] or {}).get("frames", [])
        ]
        names = [f"{method['type']['name']}.{method['name']}" for method in methods]
        cut = (event["values"]["stackTrace"] or {}).get("truncated", False)
        stack = ";".join(["[truncated]"] * cut + names[::-1])
        printed[event["type"]][without_numbers(stack)] += event["values"].get("weight", 1)

    def converted(*flags, unit=1):
        stacks = Counter()
        output = run("convert", file, "--to", "folded", *flags).stdout
        for stack, value in folded_stacks(output).items():
            stacks[without_numbers(stack)] += value // unit
        return stacks

    assert any("Recorded.plantedHot" in stack for stack in printed["jdk.ExecutionSample"])
    assert converted(unit=PERIOD) == printed["jdk.ExecutionSample"]
    assert converted("--type", "alloc_sample_bytes") == printed["jdk.ObjectAllocationSample"]
    assert converted("--type", "block:contentions:count:block:count") == printed["jdk.ThreadPark"]


def without_numbers(stack):
    """Those of generated classes, or the `_` that stands for them."""
    return re.sub(r"(\$\$Lambda|LambdaForm\$\w*MH|Accessor(?=[\d_]))[^;]*\.", r"\1.", stack)
