"""Past each limit of the transport comes a refusal that names it, and the server carries on."""

import contextlib
import gzip
import json
import socket
import struct
from pathlib import Path

import pytest

from harness import CPU, SAMPLE, RpcError, need, now_ms, wait_for
from harness.wire import field, message
from transport import (
    DATA,
    GOAWAY,
    HEADERS,
    JSON,
    LARGEST_FRAME,
    PING,
    PROTO,
    PUSH,
    QUERIER,
    RST_STREAM,
    SETTINGS,
    TYPES,
    Http2,
    Wire,
    frame,
    idle_connections,
    post,
    raw_grpc,
    tool,
    unpack_headers,
)

MIB = 1 << 20
BOMB = gzip.compress(bytes(8 * MIB)) * 100  # 800 MiB in under one
WATCH = "/grpc.health.v1.Health/Watch"
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
NO_WINDOW = struct.pack(">HI", 4, 0)  # the settings of a client that takes no replies


@pytest.fixture(scope="module")
def module_small(module_serve):
    return module_serve(
        "--max-request-size", "1MiB", "--max-header-size", "8KiB", "--max-streams", 2
    )


@pytest.fixture
def small(module_small):
    yield module_small
    assert module_small.get("/ready").status == 200


@pytest.fixture(scope="module")
def hasty(module_serve):
    return module_serve("--read-timeout", "300ms", "--idle-timeout", "500ms")


def assert_refused(reply, status, part):
    assert reply.status == status and part in reply.json()["message"], reply


def test_oversized_headers(small):
    for headers in {"X-Big": "x" * 200_000}, {f"X-{i}": "" for i in range(2000)}:
        assert_refused(small.request("GET", "/ready", headers=headers), 431, "--max-header-size")
    assert_refused(small.get("/ready?" + "x" * 9000), 431, "--max-header-size")
    flags = ["-s", "--http2-prior-knowledge", "-H", "X-Big: " + "x" * 9000]
    assert b"--max-header-size" in tool("curl", *flags, small.url + "/ready").stdout


def test_a_refused_head_request_gets_no_body(small):
    with Wire(small.http, b"HEAD /ready HTTP/1.1\r\nX-Big: %s\r\n\r\n" % (b"x" * 9000)) as wire:
        assert wire.reply(has_body=False).status == 431
        wire.send(b"GET /ready HTTP/1.1\r\n\r\n")
        assert wire.reply().body == b"ready\n"


def test_oversized_bodies(small):
    body = bytes(8 * MIB)
    reply = small.request("POST", PUSH, body, headers=PROTO)
    assert_refused(reply, 429, "1048576 bytes that --max-request-size")
    assert reply.json()["code"] == "resource_exhausted"
    assert_refused(small.request("POST", "/ingest?name=a", body), 413, "--max-request-size")
    in_chunks = iter([bytes(65536)] * 128)
    assert_refused(small.request("POST", "/ingest?name=a", in_chunks), 413, "--max-request-size")
    for address in small.http, small.grpc:
        reply = raw_grpc(address, PUSH, frame(bytes(MIB + 1)))
        assert reply.status == 8 and "--max-request-size" in reply.message


def test_a_body_is_refused_before_it_is_sent(small):
    with Wire(small.http, post(PUSH, f"Content-Length: {1 << 60}", "Expect: 100-continue")) as wire:
        assert_refused(wire.reply(), 429, "--max-request-size")
        assert wire.rest() == b""


def test_a_gzip_bomb_is_not_unpacked(small):
    before = small.memory("VmHWM")
    reply = small.request("POST", PUSH, BOMB, headers={**PROTO, "Content-Encoding": "gzip"})
    assert_refused(reply, 429, "decompressed")
    for address in small.http, small.grpc:
        reply = raw_grpc(address, PUSH, frame(BOMB, 1), "grpc-encoding: gzip")
        assert reply.status == 8 and "decompressed" in reply.message
    assert small.memory("VmHWM") - before < 100 * MIB


def test_deep_nesting(small):
    body = b'{"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    assert_refused(small.request("POST", TYPES, body, headers=JSON), 400, "nested more than 64")


def test_decoding_has_a_budget(server):
    empty_series = b"\x0a\x00" * (4 * MIB)
    assert_refused(server.request("POST", PUSH, empty_series, headers=PROTO), 429, "budget")


@pytest.mark.parametrize(
    "sent",
    [
        b"\x16\x03\x01\x02\x00 not HTTP\r\n\r\n",
        b"GET /ready HTTP/1.1\r\nHo",
        post(PUSH, "Content-Length: 100", body=b"{}"),
        post(PUSH, "Content-Length: 2", "Content-Length: 3", body=b"{}"),
        post(PUSH, "Content-Length: 2", "Transfer-Encoding: chunked", body=b"2\r\n{}\r\n0\r\n\r\n"),
        post(PUSH, "Transfer-Encoding: chunked", body=b"zz\r\n{}\r\n0\r\n\r\n"),
    ],
)
def test_malformed_and_half_sent_requests(small, sent):
    with Wire(small.http, sent) as wire:
        wire.socket.shutdown(socket.SHUT_WR)
        assert_refused(wire.reply(), 400, "bad HTTP request")
        assert wire.rest() == b""


def test_a_refused_body_is_not_taken_for_a_request(small):
    hidden = b"GET /ready HTTP/1.1\r\n\r\n"
    with Wire(small.http, post("/nothing", f"Content-Length: {len(hidden)}")) as wire:
        assert wire.reply().status == 404
        wire.send(hidden)
        assert wire.rest() == b""


def test_silent_clients_are_sent_away(hasty):
    with (
        Wire(hasty.http, b"GET /ready HTTP/1.1\r\nHo") as in_headers,
        Wire(hasty.http, post(PUSH, "Content-Length: 100", body=b"{")) as in_body,
        Wire(hasty.http, b"GET /ready HTTP/1.1\r\n\r\n") as idle,
        Wire(hasty.http) as mute,
        Wire(hasty.grpc) as mute_grpc,
        Http2(hasty.http) as stalled,
        Http2(hasty.http, NO_WINDOW) as no_window,
        Http2(hasty.grpc) as stalled_grpc,
    ):
        stalled.open(1, TYPES, "application/json")
        no_window.open(1, TYPES, "application/json", body=b"{}")
        stalled_grpc.open(1, TYPES, "application/grpc")
        assert_refused(in_headers.reply(), 408, "--read-timeout")
        assert_refused(in_body.reply(), 408, "--read-timeout")
        assert idle.reply().status == 200
        assert idle.rest() == mute.rest() == b""
        mute_grpc.rest()
        assert "--read-timeout" in json.loads(stalled.next(DATA)[1])["message"]
        assert no_window.next(RST_STREAM)[0] == 1
        no_window.next(GOAWAY)
        stalled_grpc.next(GOAWAY)


def test_streams_are_limited(small):
    for address in small.http, small.grpc:
        with Http2(address) as wire:
            assert (3, 2) in struct.iter_unpack(">HI", wire.next(SETTINGS)[1])
    with Http2(small.http) as wire:
        for stream in 1, 3, 5:
            wire.open(stream, TYPES, "application/json")
        assert wire.next(RST_STREAM) == (5, struct.pack(">I", 7))  # REFUSED_STREAM
        wire.send_frame(DATA, 1, 3, b"{}")
        assert wire.next(DATA)[0] == 3


def test_a_thousand_idle_connections_lock_nobody_out(serve):
    server = serve("--max-connections", 500)
    with (
        idle_connections(server.http, 1000) as idle,
        idle_connections(server.grpc, 600) as idle_grpc,
    ):
        server.push({"main": 1})
        assert server.stacks() == {"main": 1}
        assert raw_grpc(server.grpc, TYPES, frame(b"")).status == 0
        assert idle[0].rest() == b""
        idle_grpc[0].rest()
        idle[-1].send(b"GET /ready HTTP/1.1\r\n\r\n")
        assert idle[-1].reply().status == 200


def test_when_all_connections_are_busy(serve):
    server = serve("--max-connections", 1)
    with Wire(server.http, post(TYPES, "Content-Length: 2", "Expect: 100-continue")) as busy:
        assert busy.reply().status == 100
        with Wire(server.http) as second:
            assert_refused(second.reply(), 429, "--max-connections")
        busy.send(b"{}")
        assert busy.reply().status == 200


def watch_request(padding: int = 0) -> bytes:
    head = f"POST {WATCH} HTTP/1.1\r\nContent-Type: application/grpc\r\nContent-Length: 5\r\n\r\n"
    return head.encode() + frame(b"") + b"\r\n" * padding


def test_calls_that_need_no_credentials_lock_nobody_out(serve):
    server = serve("--max-connections", 3)
    with (
        Http2(server.http) as known,
        Http2(server.http) as watcher,
        Wire(server.http, watch_request()) as second_watcher,
    ):
        known.open(1, TYPES, "application/json")
        known.open(3, WATCH, "application/grpc", body=frame(b""))
        known.next(DATA)
        watcher.open(1, WATCH, "application/grpc", body=frame(b""))
        watcher.next(DATA)
        assert second_watcher.reply().status == 200
        server.push({"main": 1})
        known.send_frame(DATA, 1, 1, b"{}")
        assert known.next(DATA)[0] == 1


def test_a_hang_up_is_seen_behind_input_that_waits(server):
    with Wire(server.http, watch_request(padding=40_000)) as wire:
        assert wire.reply().status == 200
        wire.socket.settimeout(10)
        wire.socket.shutdown(socket.SHUT_WR)
        wire.rest()


def test_calls_that_need_no_credentials_hold_little_memory(serve):
    server = serve("--memory-limit", "128MiB")
    asks = frame(field(4, QUERIER)) * 40
    with contextlib.ExitStack() as stack:
        for _ in range(24):
            wire = stack.enter_context(Http2(server.http, NO_WINDOW))
            with contextlib.suppress(OSError, struct.error):  # it is closed
                for stream in range(1, 20, 2):
                    wire.open(stream, REFLECTION, "application/grpc", body=asks)
                wire.send_frame(PING, 0, 0, bytes(8))
                wire.next(PING)
        assert server.metric("fornax_memory_used_bytes") < 16 * MIB
        assert "without credentials hold more than" in server.log


def test_streams_on_the_grpc_port_hold_little_memory(serve):
    server = serve("--memory-limit", "128MiB")
    ask = frame(field(4, QUERIER))
    with Http2(server.grpc, NO_WINDOW) as wire:
        for stream in range(1, 2000, 2):
            wire.open(stream, REFLECTION, "application/grpc", body=ask)
        wire.socket.settimeout(10)
        wire.next(RST_STREAM)
        assert raw_grpc(server.grpc, TYPES, frame(b"")).status == 0
        assert server.metric("fornax_memory_used_bytes") < 16 * MIB
    wait_for(lambda: server.metric("fornax_memory_used_bytes") < 2 * MIB, "the calls to end")
    assert raw_grpc(server.grpc, REFLECTION, ask).status == 0


def test_unread_answers_are_limited_on_a_connection(server):
    with Http2(server.http, NO_WINDOW) as wire:
        for stream in range(1, 100, 2):
            wire.open(stream, REFLECTION, "application/grpc", body=frame(field(4, QUERIER)) * 10)
        blocks = [wire.next(HEADERS)[1] for _ in range(50)]
        assert "unread" in unpack_headers(blocks)["grpc-message"]


def test_the_grpc_port_keeps_nothing_of_a_watchers_request(server):
    before = server.metric("fornax_memory_used_bytes")
    headers = [f"x-{i}: {'x' * 100}" for i in range(100)]
    with Http2(server.grpc) as wire:
        for stream in range(1, 200, 2):
            wire.open(stream, WATCH, "application/grpc", *headers, body=frame(field(1, "x" * 9000)))
            wire.next(DATA)
        assert server.metric("fornax_memory_used_bytes") - before < 100 * 5000


@pytest.mark.parametrize("path, refused, served", [(PUSH, 503, 400), (TYPES, 429, 200)])
def test_one_tenants_bodies_leave_memory_for_the_others(serve, path, refused, served):
    server = serve("--memory-limit", "128MiB", "--multi-tenant")
    headers = "X-Scope-OrgID: loud", f"Content-Length: {4 * MIB}"
    unfinished = post(path, *headers, body=b" " * (4 * MIB - 2))
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(server.http, unfinished)) for _ in range(24)]
        assert server.metric("fornax_memory_used_bytes") < 40 * MIB
        assert_refused(wires[-1].reply(), refused, "tenant's other requests")
        server.tenant("quiet").push({"main": 1})
        assert server.tenant("quiet").stacks() == {"main": 1}
        wires[0].send(b"{}")
        assert wires[0].reply().status == served
    loud = server.tenant("loud")
    wait_for(lambda: loud.request("POST", path, b"{}", headers=JSON).status == served, "room")


def test_one_tenants_unread_replies_leave_memory_for_the_others(serve):
    server = serve("--memory-limit", "128MiB", "--multi-tenant")
    loud, quiet = server.tenant("loud"), server.tenant("quiet")
    loud.push({f"{i:02000}": 1 for i in range(1000)})
    quiet.push({"main": 1})
    ask = frame(message(CPU, "{}", 1, now_ms()))
    with Http2(server.http, NO_WINDOW) as wire:
        blocks = []
        for stream in range(1, 100, 2):
            path = f"/{QUERIER}/SelectMergeStacktraces"
            wire.open(stream, path, "application/grpc", "x-scope-orgid: loud", body=ask)
            blocks.append(wire.next(HEADERS)[1])
        assert "tenant's other requests" in unpack_headers(blocks)["grpc-message"]
        assert 20 * MIB < server.metric("fornax_memory_used_bytes") < 40 * MIB
        assert quiet.stacks() == {"main": 1}
    wait_for(lambda: loud.request("POST", TYPES, b"{}", headers=JSON).status == 200, "room")


@pytest.mark.parametrize("threads, streams", [(2, 128), (40, 320)])
def test_there_are_streams_enough_for_a_peers_shares(serve, threads, streams):
    with Http2(serve("--threads", threads).http) as wire:
        assert (3, streams) in struct.iter_unpack(">HI", wire.next(SETTINGS)[1])


def test_a_sole_tenant_may_use_all_of_the_memory(serve):
    server = serve("--memory-limit", "128MiB")
    with Wire(server.http, post(PUSH, f"Content-Length: {30 * MIB}", body=bytes(30 * MIB - 1))):
        wait_for(lambda: server.metric("fornax_memory_used_bytes") > 25 * MIB, "the body")
        server.push({"main": 1})


def test_the_bodies_of_queries_leave_room_for_writes(serve):
    server = serve("--memory-limit", "128MiB", "--multi-tenant")
    with contextlib.ExitStack() as stack:
        for tenant in range(24):
            headers = f"X-Scope-OrgID: t{tenant}", f"Content-Length: {4 * MIB}"
            stack.enter_context(Wire(server.http, post(TYPES, *headers, body=bytes(4 * MIB - 1))))
        limit = server.metric("fornax_memory_limit_bytes")
        assert limit / 2 < server.metric("fornax_memory_used_bytes") < limit * 0.85
        server.tenant("quiet").push({"main": 1})


def test_what_http2_allocates_is_counted(server):
    before = server.metric("fornax_memory_used_bytes")
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(Http2(server.http)).next(SETTINGS)
        assert server.metric("fornax_memory_used_bytes") - before > 100 * LARGEST_FRAME


def test_the_grpc_port_limits_connections_and_outlives_a_flood(serve):
    server = serve(prefix=[need("prlimit"), "--nofile=150:150"])
    with contextlib.ExitStack() as stack:
        for _ in range(50):
            stack.enter_context(Http2(server.grpc)).next(SETTINGS)
        flood = [stack.enter_context(Wire(server.grpc)) for _ in range(200)]
        assert all(wire.rest() == b"" for wire in flood)
        assert "50 gRPC connections that --max-connections" in server.log
        server.push({"main": 1})
    wait_for(
        lambda: len(list(Path(f"/proc/{server.process.pid}/fd").iterdir())) < 50, "the closing"
    )
    assert raw_grpc(server.grpc, TYPES, frame(b"")).status == 0


def test_the_grpc_port_does_not_buffer_a_huge_message(small):
    before = small.memory("VmHWM")
    with contextlib.suppress(AssertionError, OSError):  # the call or the connection is reset
        raw_grpc(small.grpc, PUSH, frame(bytes(400 * MIB)))
    assert small.memory("VmHWM") - before < 200 * MIB


def test_the_query_timeout_binds_queries_only(serve):
    server = serve(SAMPLE, "--query-timeout", "1ns")
    server.push({"main": 1})
    with pytest.raises(RpcError, match="504 deadline_exceeded.*--query-timeout"):
        server.with_headers({"Connect-Timeout-Ms": "60000"}).stacks()
    assert raw_grpc(server.grpc, TYPES, frame(b"")).status == 4
