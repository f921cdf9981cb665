"""Every protocol, on both ports, gives the same answers and the errors that its clients expect."""

import gzip
import json
import signal
import socket
import subprocess

import pytest

from harness import CPU, ROOT, SAMPLE, build_pprof, missing, need, now_ms, push_series, run
from harness.wire import field, fields
from transport import (
    DATA,
    JSON,
    PROTO,
    PUSH,
    QUERIER,
    TYPES,
    Http2,
    Wire,
    frame,
    frames,
    grpcurl,
    post,
    raw_grpc,
    tool,
)

STACKS = f"/{QUERIER}/SelectMergeStacktraces"
RANGE = {"start": now_ms() - 3_600_000, "end": now_ms() + 3_600_000}
SELECT = {"profileTypeID": CPU, "labelSelector": '{service_name="sample"}', **RANGE}
SELECT_BYTES = field(1, CPU) + field(2, "{}") + field(3, RANGE["start"]) + field(4, RANGE["end"])
BAD_SELECT = {**SELECT, "labelSelector": '{a="100% é'}
QUERIES = [
    ("ProfileTypes", RANGE),
    ("LabelNames", {"matchers": ['{service_name="sample"}'], **RANGE}),
    ("Series", {"matchers": ['{service_name="sample"}'], **RANGE}),
    ("SelectMergeStacktraces", {**SELECT, "maxNodes": -1}),
    ("SelectMergeStacktraces", {**SELECT, "format": "PROFILE_FORMAT_TREE"}),
    ("SelectMergeProfile", SELECT),
    ("SelectSeries", {**SELECT, "step": 15.5, "groupBy": ["service_name"]}),
    ("Diff", {"left": SELECT, "right": SELECT}),
]

both_ports = pytest.mark.parametrize("port", ["grpc", "http"])


@pytest.fixture(scope="module")
def sample(module_serve):
    return module_serve(SAMPLE)


@pytest.fixture(scope="module")
def answers(sample):
    found = [sample.call(method, request) for method, request in QUERIES]
    assert all(found)
    return found


@pytest.fixture(scope="module")
def connect_go(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "connectgo"
    source = ROOT / "test/e2e/connectgo"
    fetched = subprocess.run([need("go"), "list", "-deps"], cwd=source, capture_output=True)
    if fetched.returncode:
        missing(f"Go is too old, or cannot fetch the client: {fetched.stderr.decode()}")
    subprocess.run([need("go"), "build", "-buildvcs=false", "-o", program], cwd=source, check=True)
    return program


def push_request(service):
    profile = build_pprof({f"main;f{i}": 1 for i in range(300)}, time_ms=now_ms())
    labels = {"__name__": "process_cpu", "service_name": service}
    return {"series": [push_series(labels, profile)]}


@both_ports
def test_grpcurl_needs_no_proto_files(sample, port):
    address = getattr(sample, port)
    services = grpcurl(address, "list").split()
    assert {QUERIER, "push.v1.PusherService", "grpc.health.v1.Health"} <= set(services)
    for service in services:
        assert f"{service} is a service" in grpcurl(address, "describe", service)
    assert "rpc SelectCallGraph" in grpcurl(address, "describe", f"{QUERIER}.SelectCallGraph")
    assert "not found" in grpcurl(address, "describe", "querier.v1.Nothing")
    for method, request in [*QUERIES, ("SelectCallGraph", SELECT)]:
        printed = grpcurl(address, f"{QUERIER}/{method}", request=request)
        assert json.loads(printed) == sample.call(method, request)
    refused = grpcurl(address, f"{QUERIER}/SelectMergeStacktraces", request=BAD_SELECT)
    assert "Code: InvalidArgument" in refused


@both_ports
@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_answers_each_request_of_a_stream(sample, port, version):
    path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    asks = [field(7, ""), field(3, "push/v1/push.proto"), field(4, "no.Such")]
    reply = raw_grpc(getattr(sample, port), path, b"".join(map(frame, asks)))
    listed, files, unknown = (fields(content) for _, content in frames(reply.body))
    assert reply.status == 0
    assert field(1, QUERIER) in fields(listed[6][0])[1]
    names = [fields(file)[1][0] for file in fields(files[4][0])[1]]
    assert names == [b"push/v1/push.proto", b"types/v1/types.proto"]
    assert fields(unknown[7][0])[1] == [5]


@pytest.mark.parametrize(
    "port, flags",
    [
        ("http", ""),
        ("http", "-json -gzip"),
        ("http", "-h2c -gzip"),
        ("http", "-protocol grpc"),
        ("http", "-protocol grpc -h2c -gzip"),
        ("http", "-protocol grpc -h2c -json"),
        ("http", "-protocol grpc-web"),
        ("http", "-protocol grpc-web -h2c -json -gzip"),
        ("grpc", "-protocol grpc -h2c"),
        ("grpc", "-protocol grpc -h2c -gzip"),
    ],
)
def test_pyroscopes_own_client_gets_the_same_answers(sample, answers, connect_go, port, flags):
    service = f"{port}{flags}".replace(" ", "")
    calls = [*QUERIES, ("Push", push_request(service)), ("SelectMergeStacktraces", BAD_SELECT)]
    printed = subprocess.run(
        [connect_go, *flags.split(), f"http://{getattr(sample, port)}"],
        input="".join(f"{method} {json.dumps(request)}\n" for method, request in calls),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    *got, pushed, refused = map(json.loads, printed.splitlines())
    assert got[1:] == answers[1:]  # the first, the profile types, grows with the pushes
    assert got[0]["profileTypes"] and pushed == {}
    assert len(sample.stacks(f'{{service_name="{service}"}}')) == 300
    assert refused == sample.request("POST", STACKS, json.dumps(BAD_SELECT), headers=JSON).json()


@pytest.mark.parametrize(
    "flags",
    [
        ["--http1.0"],
        ["--http2"],  # offers an upgrade, which is declined
        ["--http2-prior-knowledge", "--compressed"],
        ["-H", "Transfer-Encoding: chunked", "--compressed"],
    ],
)
def test_curl_gets_the_same_answer(sample, answers, flags):
    done = tool("curl", "-fsS", *flags, "--json", json.dumps(QUERIES[3][1]), sample.url + STACKS)
    assert json.loads(done.stdout) == answers[3], done.stderr


def test_binary_replies_are_the_same_bytes_everywhere(sample):
    connect = sample.request("POST", STACKS, SELECT_BYTES, headers=PROTO)
    assert connect.headers["Content-Type"] == "application/proto"
    assert len(connect.body) > 1024
    for address in sample.grpc, sample.http:
        assert raw_grpc(address, STACKS, frame(SELECT_BYTES)) == (0, "", frame(connect.body))
        packed = frame(gzip.compress(SELECT_BYTES), 1)
        reply = raw_grpc(
            address, STACKS, packed, "grpc-encoding: gzip", "grpc-accept-encoding: gzip"
        )
        [(flags, content)] = frames(reply.body)
        assert (flags, gzip.decompress(content)) == (1, connect.body)
    web = {"Content-Type": "application/grpc-web+proto"}
    reply = sample.request("POST", STACKS, frame(SELECT_BYTES), headers=web)
    assert frames(reply.body) == [(0, connect.body), (0x80, b"grpc-status: 0\r\n")]
    packing = {**PROTO, "Content-Encoding": "gzip", "Accept-Encoding": "br, gzip"}
    reply = sample.request("POST", STACKS, gzip.compress(SELECT_BYTES), headers=packing)
    assert gzip.decompress(reply.body) == connect.body


def test_an_empty_proto_body_is_an_empty_message(sample):
    reply = sample.request("POST", TYPES, b"", headers={**PROTO, "Content-Encoding": "gzip"})
    assert (reply.status, reply.headers["Content-Type"]) == (200, "application/proto")


def test_the_reply_has_the_requests_content_type(sample):
    content_type = "application/json; charset=utf-8"
    reply = sample.request("POST", TYPES, b"{}", headers={"Content-Type": content_type})
    assert (reply.status, reply.headers["Content-Type"]) == (200, content_type)


@pytest.mark.parametrize(
    "body, headers, status, code, part",
    [
        (b"", {}, 400, "invalid_argument", "{}"),
        (b'{"start":', {}, 400, "invalid_argument", "JSON line 1"),
        (b'{"start":"soon"}', {}, 400, "invalid_argument", "start"),
        (b"\xff\xff", PROTO, 400, "invalid_argument", "ProfileTypesRequest"),
        (b"{}", {"Content-Encoding": "gzip"}, 400, "invalid_argument", "gzip"),
        (b"{}", {"Content-Encoding": "br"}, 501, "unimplemented", '"br"'),
        (b"{}", {"Connect-Protocol-Version": "2"}, 400, "invalid_argument", "Version"),
        (b"{}", {"Connect-Timeout-Ms": "1s"}, 400, "invalid_argument", "Timeout"),
        (b"{}", {"Connect-Timeout-Ms": "0"}, 504, "deadline_exceeded", "deadline"),
    ],
)
def test_connect_errors_are_json(sample, body, headers, status, code, part):
    reply = sample.request("POST", TYPES, body, headers={**JSON, **headers})
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json")
    assert reply.json()["code"] == code and part in reply.json()["message"]


@pytest.mark.parametrize(
    "content_type",
    ["", "application/x-protobuf", "application/connect+proto", "application/grpc-web-text"],
)
def test_other_content_types_get_415(sample, content_type):
    reply = sample.request("POST", PUSH, b"{}", headers={"Content-Type": content_type})
    assert reply.status == 415 and "application/proto" in reply.headers["Accept-Post"]


@pytest.mark.parametrize(
    "method, path, status, allow",
    [
        ("GET", TYPES + "?encoding=json&message={}", 405, "POST"),
        ("OPTIONS", TYPES, 405, "POST"),
        ("GET", "/ingest", 405, "POST"),
        ("POST", "/ready", 405, "GET, HEAD"),
        ("POST", f"/{QUERIER}/Nothing", 404, None),
        ("GET", "/no/such/thing", 404, None),
    ],
)
def test_wrong_methods_and_paths(sample, method, path, status, allow):
    reply = sample.request(method, path, headers=JSON)
    assert (reply.status, reply.headers["Allow"]) == (status, allow)


@both_ports
def test_grpc_errors(sample, port):
    address = getattr(sample, port)
    assert raw_grpc(address, f"/{QUERIER}/Nothing", frame(b"")).status == 12
    assert raw_grpc(address, TYPES, frame(b"\xff")).status == 3
    assert raw_grpc(address, TYPES, b"").status == 12
    assert raw_grpc(address, TYPES, frame(b"x", 1), "grpc-encoding: gzip").status == 3
    assert raw_grpc(address, TYPES, frame(b"x", 1), "grpc-encoding: deflate").status == 12


@pytest.mark.parametrize(
    "body, code, part",
    [
        (frame(b"abc")[:-1], 3, "inside a message"),
        (frame(b"") * 2, 12, "one message"),
        (frame(b"", 1), 13, "name no encoding"),
        (frame(b"", 4), 3, "flags"),
    ],
)
def test_bad_frames(sample, body, code, part):
    reply = raw_grpc(sample.http, TYPES, body)
    assert reply.status == code and part in reply.message


def test_keep_alive_pipelining_and_head(sample):
    ask = post(TYPES, "Content-Length: 2", body=b"{}")
    bad = post(TYPES, "Content-Length: 1", body=b"{")
    with Wire(sample.http, ask + b"HEAD /ready HTTP/1.1\r\n\r\n" + bad + ask * 2000) as wire:
        first = wire.reply()
        assert wire.reply(has_body=False).headers["Content-Length"] == "6"
        assert wire.reply().status == 400
        assert all(wire.reply().body == first.body for _ in range(2000))
        wire.send(b"GET http://localhost/ready HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert (wire.reply().body, wire.rest()) == (b"ready\n", b"")


def test_a_request_may_come_a_byte_at_a_time(sample):
    chunks = b"1;x=y\r\n{\r\n1\r\n}\r\n0\r\nTrailer: t\r\n\r\n"
    with Wire(sample.http) as wire:
        wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in post(TYPES, "Empty:", "Transfer-Encoding: chunked", body=chunks):
            wire.send(bytes([byte]))
        assert wire.reply().status == 200


def test_100_continue(sample):
    with Wire(sample.http, post(TYPES, "Content-Length: 2", "Expect: 100-continue")) as wire:
        assert wire.reply().status == 100
        wire.send(b"{}")
        assert wire.reply().status == 200


@both_ports
def test_health_check(sample, port):
    address, check = getattr(sample, port), "/grpc.health.v1.Health/Check"
    assert raw_grpc(address, check, frame(b"")).body == frame(field(1, 1))
    assert raw_grpc(address, check, frame(field(1, QUERIER))).body == frame(field(1, 1))
    assert raw_grpc(address, check, frame(field(1, "no.Such"))).status == 5
    assert sample.call(check[1:], {"service": QUERIER}) == {"status": "SERVING"}


@both_ports
def test_watchers_hear_of_a_shutdown(serve, port):
    server = serve("--shutdown-delay", "1s")
    with Http2(getattr(server, port)) as wire:
        wire.open(1, "/grpc.health.v1.Health/Watch", "application/grpc", body=frame(b""))
        assert wire.next(DATA) == (1, frame(field(1, 1)))
        server.process.send_signal(signal.SIGTERM)
        assert wire.next(DATA) == (1, frame(field(1, 2)))
        assert server.process.wait(60) == 0


def test_requests_are_counted_and_slow_ones_logged(serve):
    server = serve(SAMPLE, "--slow-query", "1ns")
    server.call("SelectMergeStacktraces", SELECT)
    raw_grpc(server.grpc, STACKS, frame(SELECT_BYTES))
    server.request("POST", STACKS, b"{", headers=JSON)
    server.get("/some/path/of/the/clients")
    assert server.metric("fornax_requests_total", method=STACKS, code="ok") == 2
    assert server.metric("fornax_requests_total", method=STACKS, code="invalid_argument") == 1
    assert server.metric("fornax_request_duration_seconds_count", method=STACKS) == 3
    assert "clients" not in server.get("/metrics").text
    slow = next(line for line in server.log.splitlines() if "slow query" in line)
    assert STACKS in slow and "service_name" in slow


@both_ports
def test_a_busy_port_is_named(sample, port, tmp_path):
    ports = {"http": "127.0.0.1:0", "grpc": "127.0.0.1:0", port: getattr(sample, port)}
    flags = ["--http", ports["http"], "--grpc", ports["grpc"]]
    done = run("serve", *flags, status=1, cwd=tmp_path)
    assert f"--{port}: cannot listen on {ports[port]}: address already in use" in done.stderr
