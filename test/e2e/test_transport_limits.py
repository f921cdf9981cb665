"""Past each limit of the transport comes a refusal that names it, and the server carries on."""

import contextlib
import gzip
import json
import socket
import struct
from pathlib import Path

import pytest

from harness import SAMPLE, RpcError, need, wait_for
from transport import (
    ACK,
    DATA,
    END_STREAM,
    GOAWAY,
    HEADERS,
    INITIAL_WINDOW,
    JSON,
    LARGEST_FRAME,
    NO_WINDOW,
    PROTO,
    PUSH,
    REFLECTION,
    RST_STREAM,
    SETTINGS,
    TYPES,
    WATCH,
    WINDOW_UPDATE,
    Http2,
    Wire,
    assert_refused,
    frame,
    idle_connections,
    post,
    raw_grpc,
    tool,
    unpack_headers,
)

MIB = 1 << 20
BOMB = gzip.compress(bytes(8 * MIB)) * 100  # 800 MiB in under one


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


@pytest.mark.parametrize("threads, streams", [(2, 128), (40, 320)])
def test_there_are_streams_enough_for_a_peers_shares(serve, threads, streams):
    with Http2(serve("--threads", threads).http) as wire:
        assert (3, streams) in struct.iter_unpack(">HI", wire.next(SETTINGS)[1])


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


def send_until_a_call_ends(wire, streams):
    """Gives each stream in turn a piece of an endless message, as far as its window allows."""
    windows, initial = dict.fromkeys([0, *streams], INITIAL_WINDOW), INITIAL_WINDOW
    for stream in streams:
        wire.open(stream, PUSH, "application/grpc")
        wire.send_frame(DATA, 0, stream, b"\0" + (1 << 30).to_bytes(4, "big"))
        windows[stream] -= 5
        windows[0] -= 5
    while True:
        for stream in streams * 8:
            if (size := min(LARGEST_FRAME, windows[0], windows[stream])) > 0:
                wire.send_frame(DATA, 0, stream, bytes(size))
                windows[stream] -= size
                windows[0] -= size
        if windows[0] > 0 and any(windows[stream] > 0 for stream in streams):
            continue
        kind, flags, stream, content = wire.read_frame()
        assert kind not in (RST_STREAM, GOAWAY), content
        if kind == HEADERS:
            return stream, unpack_headers([content])
        if kind == WINDOW_UPDATE:
            windows[stream] += int.from_bytes(content, "big")
        elif kind == SETTINGS and not flags & ACK:
            announced = dict(struct.iter_unpack(">HI", content)).get(4, initial)
            windows |= {stream: windows[stream] + announced - initial for stream in streams}
            initial = announced
            wire.send_frame(SETTINGS, ACK, 0, b"")


@pytest.mark.parametrize(("streams", "code"), [([1, 3], "14"), ([1], "8")])
def test_the_grpc_port_sheds_calls_before_its_buffers_are_full(small, streams, code):
    """A reset would tell a client not to try again. Only a lone call is sure to be huge."""
    with Http2(small.grpc) as wire:
        stream, trailers = send_until_a_call_ends(wire, streams)
    assert (stream, trailers["grpc-status"]) == (streams[-1], code)
    assert "--max-request-size" in trailers["grpc-message"]


def announced_window(wire):
    window = dict(struct.iter_unpack(">HI", wire.next(SETTINGS)[1])).get(4, INITIAL_WINDOW)
    wire.send_frame(SETTINGS, ACK, 0, b"")
    return window


def test_a_large_request_to_the_grpc_port_need_not_wait_for_a_window(small):
    with Http2(small.grpc) as wire:
        assert announced_window(wire) > MIB


@pytest.mark.parametrize(("path", "expected"), [(REFLECTION, []), (PUSH, [1])])
def test_quick_calls_are_not_shed_for_one_that_waits(small, path, expected):
    """More passes than the port's buffers may hold. A slow push could be keeping all of it."""
    blocks, shed, body = [], [], frame(bytes(MIB - 5))
    with Http2(small.grpc) as wire:
        announced_window(wire)
        wire.open(1, path, "application/grpc")
        for stream in range(3, 123, 2):
            wire.open(stream, PUSH, "application/grpc")
            for sent in range(0, MIB, LARGEST_FRAME):
                wire.send_frame(DATA, 0, stream, body[sent : sent + LARGEST_FRAME])
            wire.send_frame(DATA, END_STREAM, stream, b"")
            answered = None
            while answered != stream:
                answered, content = wire.next(HEADERS)
                blocks.append(content)
                if unpack_headers(blocks).get("grpc-status") == "14":
                    shed.append(answered)
    assert shed == expected


def test_the_query_timeout_binds_queries_only(serve):
    server = serve(SAMPLE, "--query-timeout", "1ns")
    server.push({"main": 1})
    with pytest.raises(RpcError, match="504 deadline_exceeded.*--query-timeout"):
        server.with_headers({"Connect-Timeout-Ms": "60000"}).stacks()
    assert raw_grpc(server.grpc, TYPES, frame(b"")).status == 4
