"""OTLP as collectors use it: batches with odd profiles, timestamps, attributes and replies."""

import contextlib
import ctypes
import json
import select
import socket
import subprocess

import pytest

from cluster_support import Cluster, Hold
from harness import CPU, need, now_ms
from harness.wire import fields
from otlp_writer import Request, protobuf
from s3_support import Proxy
from test_otlp import METHOD, SHORT, export
from transport import frame, raw_grpc
from uploads import ingest, series, stored, visible

MS, SECOND = 10**6, 10**9
HEAP = "inuse_space bytes space bytes"


def zstd(data):
    library = ctypes.CDLL("libzstd.so.1")
    out = ctypes.create_string_buffer(len(data) + 1000)
    size = library.ZSTD_compress(
        out, ctypes.c_size_t(len(out)), data, ctypes.c_size_t(len(data)), 1
    )
    return out.raw[:size]


def one_sample(service, time_ms=0):
    r = Request()
    return r.add([r.sample("f", values=[1])], {"service.name": service}, time_ms=time_ms).message


def grpc(address, body, encoding=None):
    """The headers and trailers as text, and the message."""
    command = [need("curl"), "-sS", "--noproxy", "*", "--http2-prior-knowledge", "-D/dev/stderr"]
    command += ["-Hcontent-type: application/grpc", "-Hte: trailers", "--data-binary", "@-"]
    command += [f"-Hgrpc-encoding: {encoding}"] if encoding else []
    framed = bytes([bool(encoding)]) + len(body).to_bytes(4, "big") + body
    done = subprocess.run(
        [*command, f"http://{address}/{METHOD}"], input=framed, capture_output=True, timeout=60
    )
    return done.stderr.decode(), done.stdout[5:]


def nested(depth):
    return [nested(depth - 1)] if depth else "x"


ODD = {
    "neither values nor timestamps": ({}, {}),
    "value overflows": ({"values": [2**62]}, {}),
    "total overflows": ({"values": [2**63 // 1000]}, {}),
    "stack index -1": ({"values": [1], "stackIndex": -1}, {}),
    "attribute index 99": ({"values": [1], "attributeIndices": [99]}, {}),
    "service_name": ({"values": [1]}, {"resource": {"service_name": "x"}}),
    "--max-label-size": ({"values": [1], "attributes": {"big": "x" * 20_000}}, {}),
    "nests more than 16": ({"values": [1]}, {"resource": {"deep": nested(17)}}),
    "--retention": ({"values": [1]}, {"time_ms": 10**12}),
    "past 2^63": ({"values": [1], "timestampsUnixNano": [2**63]}, {}),
}


@pytest.mark.parametrize("cause", ODD)
def test_an_odd_profile_goes_alone_and_whole(shared, cause):
    sample, options = ODD[cause]
    good, bad = (f"{word}{list(ODD).index(cause)}" for word in ("good", "bad"))
    r = Request()
    r.add([r.sample("before", values=[1])], {"service.name": good})
    resource = {"service.name": bad, **options.get("resource", {})}
    samples = [r.sample("part", {"service.name": good}, values=[4]), r.sample("f", **sample)]
    r.add(samples, resource, time_ms=options.get("time_ms", 0))
    r.add([r.sample("after", values=[2])], {"service.name": good})

    partial = fields(fields(export(shared, protobuf(r.message)).body)[1][0])
    assert partial[1] == [1]
    assert "profile 2" in partial[2][0].decode() and cause in partial[2][0].decode()
    assert stored(shared, good) == {CPU: {"before": 1000, "after": 2000}}
    assert series(shared, bad) == []


def test_rejects_are_told_in_every_protocol_and_alone_are_a_refusal(shared):
    r = Request()
    r.add([r.sample("f")], {"service.name": "told"})
    r.add([r.sample("f", values=[-1])], {"service.name": "told"})
    assert export(shared, r.message, 400).json()["code"] == 3
    assert shared.metric("fornax_ingest_refused_total", service="told") == 2

    r.add([r.sample("f", values=[1])], {"service.name": "told"})
    partial = export(shared, r.message).json()["partialSuccess"]
    assert partial["rejectedProfiles"] == "2" and "neither" in partial["errorMessage"]
    for address in (shared.grpc, shared.http):
        command = [need("grpcurl"), "-plaintext", "-d", json.dumps(r.message), address, METHOD]
        assert json.loads(subprocess.check_output(command, timeout=60))["partialSuccess"] == partial
    assert stored(shared, "told") == {CPU: {"f": 3000}}


def test_a_period_is_optional_and_values_add_up(shared):
    r, service = Request(), {"service.name": "shapes"}
    r.add([r.sample("probe", timestampsUnixNano=[1, 2])], service, types="events count", period=0)
    r.add([r.sample("heap", values=[7])], service, types=HEAP, period=0)
    r.add([r.sample("f", values=[1, 2], timestampsUnixNano=[1, 2])], service)
    r.add([], service, types="off_cpu nanoseconds", period=0)
    assert export(shared, protobuf(r.message)).body == b""
    assert stored(shared, "shapes") == {
        "otlp:events:count::": {"probe": 2},
        "space:inuse_space:bytes:space:bytes": {"heap": 7},
        CPU: {"f": 3000},
        "off_cpu:off_cpu:nanoseconds::": {},
    }


def test_a_blank_profile_stores_nothing(shared):
    r = Request()
    r.add([r.sample("f", values=[3])], {"service.name": "blank"})
    scope = r.message["resourceProfiles"][0]["scopeProfiles"][0]
    sound, scope["profiles"] = scope["profiles"], [{}]
    assert export(shared, r.message).json() == {}
    refusal = ingest(shared, json.dumps(r.message), "blank", format="auto", status=422)
    assert "no profile with samples" in refusal.text
    assert series(shared, "blank") == []
    scope["profiles"] += sound
    assert export(shared, r.message).json() == {}
    assert stored(shared, "blank") == {CPU: {"f": 3000}}


def rows(client, service, start, profile_type=CPU):
    """For each profile: the seconds after `start` at which it lies, and its value."""
    answer = client.select(
        "SelectSeries",
        f'{{service_name="{service}"}}',
        profile_type,
        start=start,
        end=start + 600_000,
        step=1,
        aggregation="TIME_SERIES_AGGREGATION_TYPE_SUM",
    )
    points = answer["series"][0]["points"]
    return {(int(p["timestamp"]) - start) // 1000: p["value"] for p in points if p.get("value")}


def send_timed(client, service, start, seconds, *, begun=0, length=0, **options):
    r = Request()
    times = [start * MS + at * SECOND for at in seconds]
    sample = r.sample("f", values=[1 + at for at in seconds], timestampsUnixNano=times)
    options |= {"time_ms": start + begun * 1000, "durationNano": length * SECOND, "period": 1}
    r.add([sample], {"service.name": service}, **options)
    assert export(client, r.message).json() == {}


def test_timestamps_place_the_samples(shared):
    start = (now_ms() // 1000 - 900) * 1000
    send_timed(shared, "short", start, [1, 2, 4], length=5)
    assert rows(shared, "short", start) == {0: 10}

    send_timed(shared, "long", start, [3, 5, 50, 55], length=60)
    assert rows(shared, "long", start) == {3: 10, 43: 51, 53: 56}

    send_timed(shared, "many", start, range(500), length=500)
    many = rows(shared, "many", start)
    assert (len(many), sum(many.values())) == (16, 125_250)

    send_timed(shared, "late", start, [7], begun=-400 * 86400)
    assert rows(shared, "late", start) == {7: 8}


def test_a_snapshot_is_stored_whole_when_it_was_taken(shared):
    start, age = (now_ms() // 1000 - 900) * 1000, 400 * 86400
    heap = "space:inuse_space:bytes:space:bytes"
    send_timed(shared, "heap", start, [1, 99], begun=-age, length=age + 100, types=HEAP)
    assert rows(shared, "heap", start, heap) == {100: 102}
    send_timed(shared, "quiet", start, [1], length=500, types=HEAP)
    assert rows(shared, "quiet", start, heap) == {500: 2}
    send_timed(shared, "overdue", start, [1, 99], length=90, types=HEAP)
    assert rows(shared, "overdue", start, heap) == {99: 102}
    send_timed(shared, "brief", start, [1, 9], length=15, types=HEAP)
    assert rows(shared, "brief", start, heap) == {9: 12}

    r = Request()
    span = {"time_ms": start - age * 1000, "durationNano": (age + 5) * SECOND}
    r.add([r.sample("f", values=[3])], {"service.name": "untimed"}, types=HEAP, **span)
    export(shared, r.message)
    assert rows(shared, "untimed", start, heap) == {5: 3}


@pytest.mark.parametrize("encode", [protobuf, dict])
def test_attributes_of_the_profile_and_of_every_plain_kind(shared, encode):
    r, service = Request(), f"kinds-{encode.__name__}"
    own = r.attributes({"service.name": service, "run": 0, "zone": "loses"})
    sample = r.sample("f", {"hot": True}, values=[1])
    r.add([sample], {"spot": False, "share": 0.1, "zone": "a"}, attributeIndices=own)
    export(shared, encode(r.message))
    [labels] = [labels for labels in series(shared, service) if "hot" in labels]
    expected = {"hot": "true", "spot": "false", "share": "0.1", "run": "0", "zone": "a"}
    assert visible(labels) == {**expected, "service_name": service}
    assert shared.stacks(f'{{service_name="{service}",__by__="hot"}}') == {"f": 1000}


def test_an_empty_request_succeeds(shared):
    reply = export(shared, b"")
    assert (reply.headers["Content-Type"], reply.body) == ("application/x-protobuf", b"")
    reply = export(shared, {})
    assert (reply.headers["Content-Type"], reply.body) == ("application/json", b"{}")
    assert "grpc-status: 0" in grpc(shared.http, b"")[0]


def test_an_error_is_a_status_even_before_the_handler(shared):
    reply = export(shared, b"\xff", 400)
    assert (reply.headers["Content-Type"], fields(reply.body)[1]) == ("application/x-protobuf", [3])
    reply = export(shared, b"", 413, content_length=str(2**40))
    assert fields(reply.body)[1] == [8] and b"--max-request-size" in fields(reply.body)[2][0]


def test_zstd(shared):
    body = zstd(protobuf(one_sample("zstd")))
    export(shared, body, content_encoding="zstd")
    assert "grpc-status: 0" in grpc(shared.http, body, "zstd")[0]
    assert "grpc-status: 0" in grpc(shared.grpc, body, "zstd")[0]
    assert stored(shared, "zstd") == {CPU: {"f": 3000}}
    assert b"zstd data" in export(shared, body[:-3], 400, content_encoding="zstd").body
    bomb = zstd(bytes(1 << 20)) * 65
    assert b"--max-profile-size" in export(shared, bomb, 413, content_encoding="zstd").body


def test_snappy_is_refused_by_name_on_both_ports(shared):
    stream = frame(b"\xff\x06\0\0sNaPpY", 1)
    for address in shared.http, shared.grpc:
        reply = raw_grpc(address, f"/{METHOD}", stream, "grpc-encoding: snappy")
        assert reply.status == 12 and '"snappy"; gzip and zstd' in reply.message


def test_only_the_known_version_is_read(shared):
    body, header = protobuf(one_sample("versioned")), "otlp-profiles-development-version"
    for version, http_status, code in [("2", 400, 3), ("1", 200, 0)]:
        assert stored(shared, "versioned") == {}
        assert (
            header.encode() in export(shared, body, http_status, **{header: version}).body
        ) == bool(code)
        for address in shared.http, shared.grpc:
            reply = raw_grpc(address, f"/{METHOD}", frame(body), f"{header}: {version}")
            assert reply.status == code
    assert stored(shared, "versioned") == {CPU: {"f": 3000}}


@pytest.mark.cluster
def test_a_full_queue_asks_for_a_retry(serve, seaweed):
    """No push can end while the bucket is held, and there are more than the 256 that run."""
    body = protobuf(one_sample("queued"))
    head = f"POST {SHORT} HTTP/1.0\r\nContent-Type: application/x-protobuf\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
    with Proxy(seaweed) as proxy, contextlib.ExitStack() as stack:
        flags = ["--max-queued", 1, "--s3-timeout", "5m"]
        server = Cluster(serve, seaweed).pod("writer", *flags, via=proxy)
        host, port = server.http.split(":")
        replied = select.poll()
        sockets = [socket.create_connection((host, int(port)), 60) for _ in range(300)]
        with Hold(proxy, "PUT ", float("inf")):
            for one in sockets:
                stack.enter_context(one).sendall(request)
                replied.register(one, select.POLLIN)
            assert replied.poll(60_000), "none was refused"
        replies = [stack.enter_context(one.makefile("rb")).read() for one in sockets]
        server.stop()

    refusals = [reply for reply in replies if reply.split()[1] != b"200"]
    assert 0 < len(refusals) < len(replies)
    for reply in refusals:
        status = fields(reply.partition(b"\r\n\r\n")[2])
        assert (reply.split()[1], status[1]) == (b"503", [14]) and b"--max-queued" in status[2][0]
