"""Clients for the tests of the transport: curl, grpcurl and bare sockets."""

import contextlib
import ctypes
import http.client
import json
import resource
import socket
import struct
import subprocess
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from harness import Reply, need
from harness.program import environment

QUERIER = "querier.v1.QuerierService"
TYPES = f"/{QUERIER}/ProfileTypes"
WATCH = "/grpc.health.v1.Health/Watch"
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
PUSH = "/push.v1.PusherService/Push"
JSON = {"Content-Type": "application/json"}
PROTO = {"Content-Type": "application/proto"}


def tool(name: str, *args: object, stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    command = [need(name), *map(str, args)]
    return subprocess.run(command, input=stdin, capture_output=True, env=environment(), timeout=30)


def make_certificate(directory: Path, name: str = "IP:127.0.0.1") -> tuple[Path, Path]:
    directory.mkdir()
    done = tool(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-nodes", "-subj", "/CN=fornax", "-addext", f"subjectAltName={name}"),
        *("-out", directory / "cert", "-keyout", directory / "key"),
    )
    assert done.returncode == 0, done.stderr
    return directory / "cert", directory / "key"


def grpcurl(address: str, *words: str, request: Any = None, flags=("-plaintext",)) -> str:
    """All that it prints, an error too."""
    data = [] if request is None else ["-d", "@"]
    done = tool("grpcurl", *flags, *data, address, *words, stdin=json.dumps(request).encode())
    return (done.stdout + done.stderr).decode()


def frame(content: bytes, flags: int = 0) -> bytes:
    return struct.pack(">BI", flags, len(content)) + content


def frames(body: bytes) -> list[tuple[int, bytes]]:
    found = []
    while body:
        flags, size = struct.unpack_from(">BI", body)
        assert 5 + size <= len(body)
        found.append((flags, body[5 : 5 + size]))
        body = body[5 + size :]
    return found


def post(path: str, *headers: str, body: bytes = b"") -> bytes:
    """The bytes of a request in JSON; the length is among the headers, or missing."""
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", "Content-Type: application/json", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


def assert_refused(reply: Reply, status: int, part: str) -> None:
    assert reply.status == status and part in reply.json()["message"], reply


class Wire:
    """A connection on which a test says exactly what it likes."""

    def __init__(self, address: str, first: bytes = b""):
        host, _, port = address.rpartition(":")
        self.socket = socket.create_connection((host, int(port)), timeout=60)
        self.file = self.socket.makefile("rb")
        self.send(first)

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def reply(self, has_body: bool = True) -> Reply:
        status = int(self.file.readline().split()[1])
        headers = http.client.parse_headers(self.file)
        size = int(headers.get("Content-Length", 0)) if has_body else 0
        return Reply(status, headers, self.file.read(size))

    def rest(self) -> bytes:
        """Waits for the server to close."""
        try:
            return self.file.read()
        except ConnectionResetError:
            return b""

    def __enter__(self):
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()
        self.socket.close()


@contextlib.contextmanager
def idle_connections(address: str, count: int):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Wire(address)) for _ in range(count)]


DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
INITIAL_WINDOW, LARGEST_FRAME = 65535, 16384
NO_WINDOW = struct.pack(">HI", 4, 0)  # the settings of a client that takes no replies


class Field(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in ("name", "value", "name_len", "value_len", "_")]


def unpack_headers(blocks: list[bytes]) -> dict[str, str]:
    """The fields of all of a connection's header blocks, by nghttp2's HPACK decoder."""
    library = ctypes.CDLL("libnghttp2.so.14")
    decoder, field, flags, found = ctypes.c_void_p(), Field(), ctypes.c_int(), {}
    assert library.nghttp2_hd_inflate_new(ctypes.byref(decoder)) == 0
    for block in blocks:
        flags.value = 0
        while not flags.value & 1:
            out = ctypes.byref(field), ctypes.byref(flags)
            used = library.nghttp2_hd_inflate_hd2(
                decoder, *out, block, ctypes.c_size_t(len(block)), 1
            )
            assert used >= 0
            if flags.value & 2:
                name = ctypes.string_at(field.name, field.name_len)
                found[name.decode()] = ctypes.string_at(field.value, field.value_len or 0).decode()
            block = block[used:]
        library.nghttp2_hd_inflate_end_headers(decoder)
    library.nghttp2_hd_inflate_del(decoder)
    return found


class Http2(Wire):
    """Enough of HTTP/2 to open streams and to see frames."""

    def __init__(self, address: str, settings: bytes = b""):
        super().__init__(address, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.send_frame(SETTINGS, 0, 0, settings)

    def send_frame(self, kind: int, flags: int, stream: int, content: bytes) -> None:
        head = len(content).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream)
        self.send(head + content)

    def open(self, stream: int, path: str, content_type: str, *headers: str, body=None) -> None:
        """Without a body, the request is left unfinished."""
        fields = [":method: POST", ":scheme: http", f":path: {path}", ":authority: localhost"]
        fields += [f"content-type: {content_type}", "te: trailers", *headers]
        pairs = (field.split(": ") for field in fields)
        block = "".join(f"\0{len(name):c}{name}{len(value):c}{value}" for name, value in pairs)
        self.send_frame(HEADERS, 4, stream, block.encode())
        if body is not None:
            self.send_frame(DATA, END_STREAM, stream, body)

    def read_frame(self) -> tuple[int, int, int, bytes]:
        high, low, kind, flags, stream = struct.unpack(">BHBBI", self.file.read(9))
        return kind, flags, stream, self.file.read(high << 16 | low)

    def next(self, wanted: int) -> tuple[int, bytes]:
        """The stream and the content of the next frame of that kind."""
        while True:
            kind, _, stream, content = self.read_frame()
            if kind == wanted:
                return stream, content


class GrpcReply(NamedTuple):
    status: int
    message: str
    body: bytes


def raw_grpc(address: str, path: str, body: bytes, *headers: str) -> GrpcReply:
    """Sends any bytes as a gRPC request."""
    blocks, received = [], b""
    windows, initial, sent = [INITIAL_WINDOW] * 2, INITIAL_WINDOW, 0  # connection's, stream's
    with Http2(address) as wire:
        wire.open(1, path, "application/grpc", *headers, body=None if body else b"")
        while True:
            while piece := body[sent : min(sent + LARGEST_FRAME, *windows)]:
                sent += len(piece)
                wire.send_frame(DATA, END_STREAM if sent == len(body) else 0, 1, piece)
            kind, flags, stream, content = wire.read_frame()
            assert kind not in (RST_STREAM, GOAWAY), content
            if kind == WINDOW_UPDATE:
                windows[stream] += int.from_bytes(content, "big")
            elif kind == SETTINGS and not flags & ACK:
                announced = dict(struct.iter_unpack(">HI", content)).get(4, initial)
                windows[1], initial = windows[1] + announced - initial, announced
                wire.send_frame(SETTINGS, ACK, 0, b"")
            elif kind == DATA:
                received += content
                for owner in (0, 1) if len(received) > INITIAL_WINDOW // 2 and content else ():
                    wire.send_frame(WINDOW_UPDATE, 0, owner, len(content).to_bytes(4, "big"))
            elif kind == HEADERS:
                blocks.append(content)
                if flags & END_STREAM:
                    break
    fields = unpack_headers(blocks)
    return GrpcReply(int(fields["grpc-status"]), unquote(fields.get("grpc-message", "")), received)
