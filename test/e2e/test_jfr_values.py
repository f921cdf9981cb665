"""What a JFR recording's events are worth, and how its frames are named."""

import json

import pytest

from harness import CPU, DATA, folded_stacks, now_ms, run
from jfr_writer import Chunk
from uploads import ingest, stored

MS = 1_000_000
WALL = "wall:wall:nanoseconds:wall:nanoseconds"
RUNNING, SLEEPING = {"state": "STATE_RUNNABLE"}, {"state": "STATE_SLEEPING"}
HANDLES = "java.lang.invoke.LambdaForm$MH_.invokeExact_MT;java.lang.invoke.LambdaForm$DMH_"


def converted(*chunks, flags=()):
    recording = b"".join(chunk.build() for chunk in chunks)
    return folded_stacks(run("convert", "-", "--to", "folded", *flags, stdin=recording).stdout)


def recorded(*names, flags=("--focus", "Shop.price")):
    files = [DATA / f"cases/{name}.jfr.gz" for name in names]
    return folded_stacks(run("convert", *files, "--to", "folded", *flags).stdout)


def sample(chunk, stack="A.run", **more):
    return chunk.add("jdk.ExecutionSample", stack, **(RUNNING | more))


def test_recordings_of_the_jdk():
    assert recorded("period-20ms") == {"Shop.main;Shop.price": 600 * MS}
    assert recorded("jdk25-cputime") == {"Shop.main;Shop.price": 420 * MS}
    assert list(recorded("ticks-2ghz", flags=("--type", "block:delay")).values()) == [500_040_034]
    assert recorded("jdk17-lambda-a", "jdk17-lambda-b") == {
        "Shop.main;Shop$$Lambda_.run;Shop.price": 580 * MS
    }
    callers = "Shop.main;Shop$$Lambda_.run;Shop.lambda$main$0"
    assert recorded("methodhandle-a", "methodhandle-b") == {
        f"{callers};{HANDLES}.invokeStatic;Shop.price": 580 * MS
    }
    assert list(recorded("cut-at-64")) == ["[truncated];" + "Shop.deep;" * 63 + "Shop.price"]


@pytest.mark.parametrize(
    ("period", "worth"),
    [("20 ms", 20), ("20000000 ns", 20), ("2s", 2000), ("500 us", 1), ("everyChunk", 10)],
)
def test_the_jdks_period(period, worth):
    chunk = sample(Chunk()).state(period=period)
    chunk.add("jdk.ActiveSetting", id=chunk.ids["jdk.ThreadPark"], name="period", value="7 ms")
    assert converted(chunk) == {"A.run": worth * MS}


def test_periods_change_within_and_between_chunks():
    first = Chunk(1).state(500, period="10 ms").state(100, period="20 ms")
    for name, ticks in [("early", 50), ("slow", 499), ("fast", 500)]:
        sample(first, f"A.{name}", startTime=ticks)
    second = sample(Chunk(2), "A.inherited")
    third = sample(Chunk(3).state(event="cpu", interval="3000000"), "A.async")
    fourth = sample(Chunk(4), "A.again").state(period="50 ms")
    worths = {"early": 20, "slow": 20, "fast": 10, "inherited": 10, "async": 3, "again": 50}
    assert converted(first, second, third, fourth) == {f"A.{k}": v * MS for k, v in worths.items()}


@pytest.mark.parametrize(
    ("settings", "worth"),
    [
        ({"event": "cpu", "interval": "0"}, 10),
        ({"event": "itimer", "interval": "4000000"}, 4),
        ({"event": "wall", "interval": "0"}, 50),
        ({"event": "wall", "interval": "4000000", "wall": "30000000"}, 30),
    ],
)
def test_the_interval_of_async_profiler(settings, worth):
    assert converted(sample(Chunk().state(**settings))) == {"A.run": worth * MS}


def test_an_event_that_is_no_time_is_counted(shared):
    chunk = sample(Chunk().state(event="cache-misses", interval="1000"))
    ingest(shared, chunk.build(), "misses", format="jfr", sampleRate=100)
    assert stored(shared, "misses") == {"jfr:samples:count::": {"A.run": 1}}


def test_live_objects_are_one_snapshot_whenever_they_were_allocated(shared):
    chunk = Chunk()
    for second in range(3):
        chunk.add("profiler.LiveObject", "A.new", startTime=second * 1000 * MS)
    ingest(shared, chunk.build(), "live", format="auto", retime="true")
    assert stored(shared, "live") == {"memory:live:count:objects:count": {"A.new": 3}}


def test_a_given_rate_wins(shared):
    chunk = sample(Chunk().state(period="20 ms"))
    assert converted(chunk, flags=("--sample-rate", "100")) == {"A.run": 10 * MS}
    for kind in ("jfr", "auto"):
        for rate, worth in [({}, 20), ({"sampleRate": 0}, 20), ({"sampleRate": 100}, 10)]:
            name = f"{kind}{rate.get('sampleRate')}"
            reply = ingest(shared, chunk.build(), name, format=kind, retime="true", **rate)
            assert stored(shared, name) == {CPU: {"A.run": worth * MS}}
    assert "the recording states 20" in json.loads(reply.body)["notes"][0]


@pytest.mark.parametrize("kind", ["jfr", "auto"])
@pytest.mark.parametrize(("rate", "worth"), [(0.5, 2000 * MS), (333.33, 3_000_030)])
def test_a_given_rate_may_have_a_fraction(shared, kind, rate, worth):
    name = f"{kind}-{worth}"
    ingest(shared, sample(Chunk()).build(), name, format=kind, retime="true", sampleRate=rate)
    assert stored(shared, name) == {CPU: {"A.run": worth}}


def test_wall_time_beside_cpu_time_has_its_own_interval(shared):
    """The Java SDK sends the rate of the first sampler only."""
    chunk = Chunk().state(event="itimer", interval="10000000", wall="30000000")
    sample(sample(chunk, state="STATE_DEFAULT"))
    sample(chunk, "A.nap", **SLEEPING)
    chunk.add("profiler.WallClockSample", "A.nap", samples=2, **SLEEPING)
    ingest(shared, chunk.build(), "both", format="jfr", sampleRate=100)
    assert stored(shared, "both") == {
        CPU: {"A.run": 10 * MS},
        WALL: {"A.run": 30 * MS, "A.nap": 90 * MS},
    }


def test_cpu_time_samples_are_not_counted_twice():
    both = sample(Chunk(1, ticks_per_second=2 * 10**9).state(period="20 ms"))
    for ticks in (4 * MS, 8 * MS):
        both.add("jdk.CPUTimeSample", "A.run", samplingPeriod=ticks)
    both.add("jdk.CPUTimeSample", samplingPeriod=4 * MS)
    both.add("jdk.CPUTimeSamplesLost", lostSamples=3)
    later = sample(Chunk(2), "A.later")
    assert converted(both, later) == {"A.run": 6 * MS, "": 8 * MS, "A.later": 20 * MS}


def test_each_chunk_has_its_own_ticks():
    slow = Chunk(1, ticks_per_second=1000).add("jdk.JavaMonitorEnter", "A.slow", duration=7)
    fast = Chunk(2, ticks_per_second=3 * 10**9).add(
        "jdk.JavaMonitorEnter", "A.fast", duration=3 * 10**13
    )
    assert converted(slow, fast) == {"A.slow": 7 * MS, "A.fast": 10**13}
    for ticks, cause in [(0, "no rate for its ticks"), (1, "overflows")]:
        chunk = Chunk(ticks_per_second=ticks).add("jdk.ThreadPark", "A.park", duration=1 << 40)
        assert cause in run("convert", "-", stdin=chunk.build(), status=1).stderr


def test_async_profiler_cuts_stacks_without_a_mark():
    chunk = sample(sample(Chunk().state(event="cpu", jstackdepth="3"), "A.a;A.b"), "A.b;A.c;A.d")
    assert converted(chunk) == {"A.a;A.b": 10 * MS, "[truncated];A.b;A.c;A.d": 10 * MS}


@pytest.mark.parametrize("parks", [False, True])
@pytest.mark.parametrize(
    ("of", "settings", "zeros"),
    [
        ("ExecutionSample", {"enabled": "true", "period": "20 ms"}, [CPU]),
        ("CPUTimeSample", {"enabled": "true"}, [CPU]),
        ("ExecutionSample", {"enabled": "false", "period": "20 ms"}, []),
        ("ThreadPark", {"enabled": "true"}, []),
        ("ExecutionSample", {"event": "cpu"}, [CPU]),
        ("ExecutionSample", {"event": "cpu-clock", "wall": "0"}, [CPU, WALL]),
        ("ExecutionSample", {"event": "wall"}, [CPU, WALL]),
        ("ExecutionSample", {"event": "", "enabled": "false", "wall": "0"}, [WALL]),
        ("ExecutionSample", {"event": "cache-misses", "enabled": "true"}, []),
    ],
)
def test_a_sampler_that_took_no_sample_measured_zero(shared, request, of, settings, zeros, parks):
    chunk, app = Chunk(), request.node.callspec.id
    for name, value in settings.items():
        chunk.add("jdk.ActiveSetting", id=chunk.ids[f"jdk.{of}"], name=name, value=value)
    if parks:
        chunk.add("jdk.ThreadPark", "A.park", duration=7)
        assert converted(chunk) == {"A.park": 7}
    status = 200 if zeros or parks else 422
    ingest(shared, chunk.build(), app, format="auto", retime="true", status=status)
    found = {t: stacks for t, stacks in stored(shared, app).items() if not t.startswith("block")}
    assert found == {profile_type: {} for profile_type in zeros}


def test_without_settings_a_given_rate_shows_that_the_sampler_ran(shared):
    """As the Java SDK sends an idle JVM with the JDK's recorder."""
    idle, parked = Chunk(), Chunk().add("jdk.ThreadPark", "A.park", duration=7)
    for app, chunk in ("sdk-idle", idle), ("sdk-parked", parked):
        ingest(shared, chunk.build(), app, format="jfr", sampleRate=100)
        assert stored(shared, app)[CPU] == {}
    stopped = Chunk().state(enabled="false")
    ingest(shared, stopped.build(), "sdk-stopped", format="jfr", sampleRate=100, status=422)


def test_idle_recordings_count_in_the_time_covered(shared):
    busy, parked, idle = (Chunk().state(enabled="true", period="20 ms") for _ in range(3))
    sample(busy)
    parked.add("jdk.ThreadPark", "A.park", duration=7)
    for i, chunk in enumerate([busy, parked, idle]):
        ingest(shared, chunk.build(now_ms() // 1000 - 60 + 10 * i), "covered", format="auto")
    answer = shared.select("SelectFunctions", '{service_name="covered"}')
    assert (int(answer["total"]), answer["coverage"]["seconds"]) == (20 * MS, 3)
