"""What clients can make the ports hold, and what is left for the others."""

import contextlib
import select
import struct

import pytest

from harness import CPU, now_ms, wait_for
from harness.wire import field, message
from transport import (
    DATA,
    HEADERS,
    JSON,
    LARGEST_FRAME,
    NO_WINDOW,
    PING,
    PUSH,
    QUERIER,
    REFLECTION,
    RST_STREAM,
    SETTINGS,
    TYPES,
    WATCH,
    Http2,
    Wire,
    assert_refused,
    frame,
    post,
    raw_grpc,
    unpack_headers,
)

MIB = 1 << 20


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


def test_with_memory_full_of_pushes_every_client_still_gets_a_reply(serve):
    server = serve("--memory-limit", "64MiB", "--read-timeout", "1h")
    server.push({"main": 1})
    with contextlib.ExitStack() as stack:
        for size in (MIB << 2 >> halvings for halvings in range(13)):
            unfinished = post(PUSH, f"Content-Length: {size}", body=b" " * (size - 1))
            wire = stack.enter_context(Wire(server.http, unfinished))
            while not select.select([wire.socket], [], [], 0.02)[0]:
                wire = stack.enter_context(Wire(server.http, unfinished))
            assert_refused(wire.reply(), 503, "--memory-limit")
        for _ in range(3):  # these take what the smallest push left, and some of the reserve
            stack.enter_context(Http2(server.http)).next(SETTINGS)
        assert_refused(server.request("POST", TYPES, b"{}", headers=JSON), 429, "--memory-limit")
        for address in server.http, server.grpc:
            reply = raw_grpc(address, TYPES, frame(message(1, 2)))
            assert reply.status == 8 and "--memory-limit" in reply.message
        assert server.request("GET", "/ready").status == 200
        limit = server.metric("fornax_memory_limit_bytes")
        assert limit * 31 / 32 < server.metric("fornax_memory_used_bytes") <= limit
    wait_for(lambda: server.request("POST", TYPES, b"{}", headers=JSON).status == 200, "room")
    assert server.stacks() == {"main": 1}
