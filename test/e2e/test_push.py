"""push.v1.PusherService/Push."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CPU, RpcError, Sample, build_pprof, now_ms, push_series
from harness.wire import field, message

PUSH = "push.v1.PusherService/Push"
MINUTE = 60_000


def series(*profiles, service="app", **labels):
    return push_series({"__name__": "process_cpu", "service_name": service, **labels}, *profiles)


def refusal(server, *batch):
    with pytest.raises(RpcError) as caught:
        server.call(PUSH, {"series": list(batch)})
    assert (caught.value.status, caught.value.code) == (400, "invalid_argument")
    return caught.value.message


def refused(server, reason, service="app"):
    return server.metric("fornax_ingest_refused_total", service=service, reason=reason)


@pytest.mark.parametrize("inner_gzip", [False, True])
@pytest.mark.parametrize("outer_gzip", [False, True])
def test_protobuf_as_the_sdks_send_it(server, inner_gzip, outer_gzip):
    profile = build_pprof({"main;work": 5}, time_ms=now_ms(), compress=inner_gzip)
    labels = [("service_name", "app"), ("otel.scope.name", "x"), ("__name__", "process_cpu")]
    pairs = b"".join(field(1, message(*pair)) for pair in labels)
    body = field(1, pairs + field(2, message(profile, "any id")))
    headers = {"Content-Type": "application/proto"}
    if outer_gzip:
        body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
    reply = server.request("POST", f"/{PUSH}", body, headers=headers)
    assert (reply.status, reply.body) == (200, b"")
    assert server.stacks('{"otel.scope.name"="x"}') == {"main;work": 5}


def test_sample_labels_select_and_drops_are_counted(server):
    samples = [
        Sample("main;get", [1, 10], {"route": "/get", "span_id": "00000000000000ab"}),
        Sample("main;put", [-1, 20], {"route": "/put", "service_name": "other"}),
        Sample([], [1, 40]),
    ]
    types = [("samples", "count"), ("cpu", "nanoseconds")]
    server.push(build_pprof(samples, types=types, time_ms=now_ms()))
    assert server.stacks('{service_name="app"}') == {"main;get": 10, "main;put": 20, "": 40}
    assert server.stacks('{route="/put"}') == {"main;put": 20}
    assert server.stacks("{}", "process_cpu:samples:count:cpu:nanoseconds") == {
        "main;get": 1,
        "": 1,
    }
    assert server.stacks(spanSelector=["00000000000000ab"]) == {"main;get": 10}
    assert server.metric("fornax_ingest_samples_total", service="app") == 3
    assert server.metric("fornax_ingest_dropped_total", service="app") == 1


def test_a_retry_counts_once_and_a_replica_counts(server):
    time = now_ms()
    first, second = (build_pprof({"main": value}, time_ms=time) for value in (1, 10))
    server.call(PUSH, {"series": [series(first, first)]})
    server.call(PUSH, {"series": [series(second, first), series(first, pod="b")]})
    assert server.stacks() == {"main": 12}


def test_a_profile_without_a_time_is_never_a_retry(server):
    profile = build_pprof({"main": 1})
    server.call(PUSH, {"series": [series(profile, profile)]})
    server.push(profile)
    assert server.stacks(start=now_ms() - MINUTE) == {"main": 3}


def test_one_bad_profile_refuses_the_batch(server):
    good = build_pprof({"main": 1}, time_ms=now_ms(), compress=False)
    faults = {
        b"": "it is empty",
        good[:-3]: "cut off",
        gzip.compress(good)[:-9]: "gzip",
        gzip.compress(gzip.compress(good)): "gzipped twice",
        json.dumps({"nodes": []}).encode(): "not a pprof",
        build_pprof({"main": 1}, types=[("cpu-time", "ns")]): '"cpu-time"',
    }
    for bad, cause in faults.items():
        text = refusal(server, series(good), series(bad, service="bad"), series(good, pod="b"))
        assert cause in text
        assert "2 of 3" in text
    assert "no profiles" in refusal(server, series())
    assert "is empty" in refusal(server, series(good), series(good, service=""))
    assert server.stacks() == {}
    assert refused(server, "malformed", "bad") == len(faults)
    assert server.metric("fornax_ingest_profiles_total", service="app") == 0


def test_a_sum_that_overflows_is_refused(server):
    profile = build_pprof({"a": 2**62, "b": 2**62}, time_ms=now_ms())
    refusal(server, series(build_pprof({"main": 1})), series(profile, pod="b"))
    assert server.stacks() == {}


def test_each_limit_names_its_value_and_flag(serve):
    limits = {"samples": 3, "frames": 4, "labels": 5, "label-size": 60, "profile-size": 1000}
    server = serve(*(f"--max-{name}={value}" for name, value in limits.items()))
    small = build_pprof({"a;b;c;d": 1, "b": 1, "c": 1})
    over = {
        "samples": series(build_pprof(dict.fromkeys("abcd", 1))),
        "frames": series(build_pprof({"a;b;c;d;e": 1})),
        "labels": series(small, a="1", b="2", c="3", d="4"),
        "label-size": series(small, a="x" * 61),
        "profile-size": series(build_pprof({"x" * 1000: 1})),
    }
    for name, batch in over.items():
        text = refusal(server, batch)
        assert f"--max-{name} " in text
        assert f"the {limits[name]} " in text
    assert "together" in refusal(server, series(*[build_pprof({"x" * 800: 1})] * 5))
    assert refused(server, "limit") == len(over) + 1
    server.call(PUSH, {"series": [series(small, a="x" * 60, b="2", c="3")]})
    assert sum(server.stacks().values()) == 3


def test_the_time_window_runs_from_retention_to_ten_minutes_ahead(serve):
    server, now = serve("--retention=2h"), now_ms()
    for minutes in (-110, 9):
        server.push({"main": 1}, time_ms=now + minutes * MINUTE)
    for minutes, cause in ((-130, "--retention"), (15, "10 minutes ahead")):
        profile = build_pprof({"main": 10}, time_ms=now + minutes * MINUTE)
        assert cause in refusal(server, series(profile))
    assert server.stacks(start=now - 200 * MINUTE, end=now + 20 * MINUTE) == {"main": 2}
    assert refused(server, "time") == 2


def test_refusals_are_all_counted_and_few_are_logged(server):
    for _ in range(200):
        refusal(server, series(b"junk", service="noisy\nline"))
    lines = [line for line in server.log.splitlines() if "push refused" in line]
    assert 1 <= len(lines) < 100
    assert all("noisy" in line and "malformed" in line for line in lines)
    assert 'reason="malformed"} 200' in server.get("/metrics").text


def test_queries_beside_pushes_see_whole_batches(server):
    writers, batches, start = 3, 25, now_ms() - MINUTE

    def write(writer):
        for i in range(batches):
            halves = [build_pprof({f"{side};f{writer}_{i}": 1}, time_ms=start + i) for side in "ab"]
            batch = [series(half, writer=str(writer)) for half in halves]
            server.call(PUSH, {"series": batch})
            assert f"b;f{writer}_{i}" in server.stacks()

    with ThreadPoolExecutor(writers) as pool:
        jobs = [pool.submit(write, writer) for writer in range(writers)]
        while not all(job.done() for job in jobs):
            stacks = server.stacks("{}", CPU)
            halves = [{stack[2:] for stack in stacks if stack[0] == side} for side in "ab"]
            assert halves[0] == halves[1]
        for job in jobs:
            job.result()
    assert sum(server.stacks().values()) == 2 * writers * batches


@pytest.mark.parametrize(
    "compress, refusal",
    [(True, (429, "resource_exhausted")), (False, (503, "unavailable"))],
    ids=["reading it", "receiving it"],
)
def test_lack_of_memory_names_the_limit(serve, compress, refusal):
    server = serve("--memory-limit", "64MiB")
    with pytest.raises(RpcError, match="--memory-limit") as error:
        server.push(build_pprof({"f" * (25 << 20): 1}, compress=compress))
    assert (error.value.status, error.value.code) == refusal
    server.push({"f": 1})


def test_a_colon_in_any_part_of_a_type_leaves_it_five_parts(server):
    profile = build_pprof(
        {"main": 3}, types=[("a:b", "c:d")], period_type=("e:f", "g:h"), time_ms=now_ms()
    )
    server.call(PUSH, {"series": [series(profile, __name__="my:name")]})
    spelled = "my_name:a_b:c_d:e_f:g_h"
    assert [listed["ID"] for listed in server.call("ProfileTypes", {})["profileTypes"]] == [spelled]
    assert server.stacks("{}", spelled) == {"main": 3}
