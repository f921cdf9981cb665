"""A real S3 server on loopback, SeaweedFS, and a proxy that makes any store misbehave.

The other stores are in stores.py.

url = seaweed.new_bucket()
with Proxy(seaweed) as proxy:
    serve("--bucket", url, env=proxy.env)
"""

import contextlib
import hashlib
import hmac
import html
import http.client
import itertools
import json
import os
import re
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from harness import need
from harness.program import environment
from store_support import store_files

KEY_ID, SECRET = "testkey", "testsecret"
DOMAIN = "s3.localhost"  # under which buckets have host names

_taken_ports: set[int] = set()


@dataclass
class Request:
    method: str
    target: str  # the path and the query, encoded
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    body: bytes = b""


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    trickle: Iterator[bytes] | None = None  # in place of the body: chunks, each sent as it comes


def error(status: int, code: str) -> Response:
    return Response(
        status, f"<Error><Code>{code}</Code><Message>told to</Message></Error>".encode()
    )


def variables(port: int) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }


def signature(request: Request, names: Sequence[str], secret: str) -> str:
    """Of version 4, over those headers."""
    now = request.headers["x-amz-date"]
    scope = f"{now[:8]}/us-east-1/s3/aws4_request"
    path, _, query = request.target.partition("?")
    lines = [request.method, path, "&".join(sorted(query.split("&")))]
    lines += [f"{name}:{request.headers[name]}" for name in sorted(names)]
    lines += ["", ";".join(sorted(names)), hashlib.sha256(request.body).hexdigest()]
    summary = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{summary}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def _signed(request: Request, host: str) -> Request:
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    digest = hashlib.sha256(request.body).hexdigest()
    headers = {**request.headers, "host": host, "x-amz-content-sha256": digest, "x-amz-date": now}
    signed = replace(request, headers=headers)
    names = sorted(name for name in headers if name == "host" or name.startswith("x-amz-"))
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{now[:8]}/us-east-1/s3/aws4_request,"
        f"SignedHeaders={';'.join(names)},Signature={signature(signed, names, SECRET)}"
    )
    return signed


class Store:
    """An object store on loopback, with a bucket named fornax. As it stands, it speaks S3."""

    name, scheme = "S3", "s3"

    def __init__(self) -> None:
        self._ports: set[int] = set()
        self._names = itertools.count()
        self._process: subprocess.Popen[bytes] | None = None
        self.port = self._new_port()

    @property
    def env(self) -> dict[str, str]:
        """The variables that point fornax at it."""
        return self.variables(self.port)

    def variables(self, port: int) -> dict[str, str]:
        return variables(port)

    def _new_port(self) -> int:
        """It binds some only after seconds, so they lie below those that the system hands out."""
        for port in range(10_000 + os.getpid() % 1000 * 20, 32_000):
            with contextlib.suppress(OSError), socket.socket() as listener:
                listener.bind(("127.0.0.1", port))
                if port not in _taken_ports:
                    _taken_ports.add(port)
                    self._ports.add(port)
                    return port
        raise AssertionError("no port is free")

    def _run(self, command: list[str], directory: Path, env: Mapping[str, str] | None) -> None:
        self._log = directory / "store.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command, cwd=directory, stdout=log, stderr=log, env=environment(env)
            )

    def _make_bucket(self) -> bool:
        return self.ask(Request("PUT", "/fornax"), timeout=2).status in (200, 409)

    def is_ready(self) -> bool:
        assert not self._process or self._process.poll() is None, self._log.read_text()[-2000:]
        with contextlib.suppress(OSError):
            return self._make_bucket()
        return False

    def stop(self) -> None:
        if self._process:
            self._process.kill()  # SeaweedFS takes half a minute to heed SIGTERM
            self._process.wait()

    def new_bucket(self) -> str:
        """An empty place for --bucket. It is a prefix, as each real bucket takes up volumes."""
        return f"{self.scheme}://fornax/test-{next(self._names)}"

    def line_of(self, request: Request) -> str:
        """As "METHOD TARGET", with the method and the path that S3 would have."""
        return f"{request.method} {request.target}"

    def error(self, status: int, code: str) -> Response:
        return error(status, code)

    def send(self, request: Request, timeout: float = 60) -> Response:
        """As it is, with its own signature."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        with contextlib.closing(connection):
            connection.request(
                request.method, request.target, request.body or None, request.headers
            )
            reply = connection.getresponse()
            return Response(
                reply.status, reply.read(), {k.lower(): v for k, v in reply.getheaders()}
            )

    def ask(self, request: Request, timeout: float = 60) -> Response:
        """Signed here."""
        return self.send(_signed(request, f"127.0.0.1:{self.port}"), timeout)

    def _request_for(self, method: str, path: str, body: bytes) -> Request:
        """`path` is BUCKET/KEY."""
        return Request(method, f"/{quote(path)}", body=body)

    def on_object(self, method: str, url: str, key: str, body: bytes = b"") -> Response:
        return self.ask(self._request_for(method, f"{url.partition('://')[2]}/{key}", body))

    def _list(self, prefix: str) -> list[str]:
        reply = self.ask(Request("GET", f"/fornax?list-type=2&prefix={prefix}%2F"))
        assert reply.status == 200, reply.body
        return [html.unescape(key) for key in re.findall("<Key>(.*?)</Key>", reply.body.decode())]

    def keys(self, url: str) -> list[str]:
        """The first thousand in a place from new_bucket."""
        prefix = url.rsplit("/", 1)[1]
        return [key.removeprefix(f"{prefix}/") for key in self._list(prefix)]

    def get(self, url: str, key: str) -> bytes:
        reply = self.on_object("GET", url, key)
        assert reply.status == 200, reply.body
        return reply.body

    def upload(self, directory: Path) -> str:
        """A new place, with the store whose objects are the files in `directory`."""
        url = self.new_bucket()
        for path in store_files(directory):
            key = str(path.relative_to(directory))
            assert self.on_object("PUT", url, key, path.read_bytes()).status < 300
        return url

    def download(self, url: str, directory: Path) -> Path:
        for key in self.keys(url):
            (directory / key).parent.mkdir(parents=True, exist_ok=True)
            (directory / key).write_bytes(self.get(url, key))
        return directory


class Seaweed(Store):
    def __init__(self, directory: Path, frugal: bool = False):
        """If `frugal`, it spends memory and latency to save CPU time."""
        weed = need("weed")
        super().__init__()
        identity = {
            "name": "test",
            "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = [f"-dir={directory}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
        flags += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
        flags += ["-volume.max=100", "-volume.preStopSeconds=0"]
        flags += ["-s3", "-s3.config=s3.json", f"-s3.domainName={DOMAIN}", "-s3.port.iceberg=0"]
        flags += [f"-s3.port={self.port}", f"-s3.port.grpc={self._new_port()}"]
        for part in ("master", "volume", "filer"):
            flags += [f"-{part}.port={self._new_port()}", f"-{part}.port.grpc={self._new_port()}"]
        thrift = {"GOMAXPROCS": "1", "GOGC": "400"} if frugal else None
        self._run([weed, "server", *flags], directory, thrift)

    def _make_bucket(self) -> bool:
        super()._make_bucket()
        # It takes one write, and then holds the rest until it has been up for 15 seconds.
        write = Request("PUT", "/fornax/ready", body=b"yes")
        return all(self.ask(write, timeout=2).status == 200 for _ in range(3))

    def stop(self) -> None:
        super().stop()
        for port in self._ports:
            for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                path.unlink()


# Answers in the store's place; None closes the connection. It may pass the request on itself.
Fault = Callable[[Request], Response | None]


@dataclass
class Exchange:
    line: str  # "METHOD TARGET"
    range: str  # the header, if there is one
    status: int = 0  # until it is answered


@dataclass
class _Rule:
    pattern: str
    fault: Fault
    times: float


class Proxy:
    """Passes requests on to `store`, but for those that it is told to spoil.

    `env` points fornax at it. `requests` has "METHOD TARGET" of each so far.
    """

    def __init__(self, store: Store, tls: ssl.SSLContext | None = None):
        self.store = store
        self.requests: list[str] = []
        self._exchanges: list[Exchange] = []
        self.connections = 0
        self._rules: list[_Rule] = []
        self._lock = threading.Lock()
        self._restored = threading.Event()
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        self.env = store.variables(self.port)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
            self.env = {k: v.replace("http://", "https://") for k, v in self.env.items()}

    def __enter__(self) -> "Proxy":
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()
        self._server.shutdown()
        self._server.server_close()

    def seen(self, pattern: str) -> list[Exchange]:
        """The requests so far in whose "METHOD TARGET" `pattern` is found."""
        with self._lock:
            return [one for one in self._exchanges if re.search(pattern, one.line)]

    def inject(self, pattern: str, fault: Fault | Response, times: float = 1) -> None:
        """For the next `times` requests in whose "METHOD TARGET" `pattern` is found."""
        with self._lock:
            answer = (lambda _: fault) if isinstance(fault, Response) else fault
            self._rules.append(_Rule(pattern, answer, times))

    def cut_off(self, silently: bool = False) -> None:
        """Until `restore`, closes each connection, or leaves it unanswered."""
        self.inject("", self.stall if silently else lambda _: None, float("inf"))

    def ignore(self, header: str) -> None:
        """Plays a store that accepts a header, such as if-match, and does nothing with it."""

        def without(request: Request) -> Response:
            request.headers.pop(header, None)
            return self.store.ask(request)

        self.inject("", without, float("inf"))

    def restore(self) -> None:
        with self._lock:
            self._rules.clear()
            self._restored.set()
            self._restored = threading.Event()

    def stall(self, _: Request) -> None:
        """A fault: the request never arrives, and nothing comes back."""
        self._restored.wait(120)

    def lose_reply(self, request: Request) -> None:
        """A fault: the request takes effect, and the connection closes."""
        self.store.send(request)

    def stall_reply(self, request: Request) -> None:
        """A fault: the request takes effect, and nothing comes back."""
        self.lose_reply(request)
        self.stall(request)

    def answer(self, request: Request) -> Response | None:
        line = self.store.line_of(request)
        exchange = Exchange(line, request.headers.get("range", ""))
        with self._lock:
            self.requests.append(line)
            self._exchanges.append(exchange)
            rule = next((r for r in self._rules if r.times and re.search(r.pattern, line)), None)
            if rule:
                rule.times -= 1
        response = rule.fault(request) if rule else self.store.send(request)
        if response:
            exchange.status = response.status
        return response


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, proxy: Proxy):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.proxy = proxy


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Server

    def handle(self) -> None:
        self.server.proxy.connections += 1
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(ConnectionError):  # the client gave up, or was killed
            super().handle()

    def relay(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        headers.pop("expect", None)
        length = int(headers.get("content-length", 0))
        url = urlsplit(self.path)  # whole, if this is the client's http_proxy
        target = url.path + (f"?{url.query}" if url.query else "")
        request = Request(self.command, target, headers, self.rfile.read(length))
        response = self.server.proxy.answer(request) if len(request.body) == length else None
        if response is None:
            self.close_connection = True
            return
        if response.trickle:
            self.send_chunks(response.status, response.trickle)
            return
        headers = {"content-length": str(len(response.body)), **response.headers}
        headers.pop("transfer-encoding", None)
        self.close_connection = int(headers["content-length"]) != len(response.body)
        self.send_response_only(response.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    def send_chunks(self, status: int, chunks: Iterator[bytes]) -> None:
        self.send_response_only(status)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in itertools.chain(chunks, [b""]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, format: str, *args: Any) -> None:
        pass
