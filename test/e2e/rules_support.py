"""Recording rules, a receiver of remote write that tests steer, and a real Prometheus."""

import contextlib
import ctypes
import ssl
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from harness import CPU, Client, free_port, need, wait_for
from harness.wire import fields, varint
from store_reader import Cursor, checksum

SERVICE = "settings.v1.RecordingRulesService/"
MINUTE = 60_000
STALE = "stale"
DOCUMENT_HEAD = 8 + 4 + 32 * 8

_snappy = ctypes.CDLL("libsnappy.so.1")

Labels = dict[str, str]
Value = float | str


def rule(name: str, *matchers: str, type: str = CPU, function: str = "", **more: Any) -> Any:
    """Its ID is `name`, and its metric `profiles_recorded_NAME`."""
    if function:
        more["stacktraceFilter"] = {"functionName": {"functionName": function}}
    selectors = [f'{{__profile_type__="{type}"}}', *matchers]
    return {"id": name, "metricName": f"profiles_recorded_{name}", "matchers": selectors, **more}


def upsert(client: Client, request: Mapping[str, Any]) -> Any:
    return client.call(SERVICE + "UpsertRecordingRule", request)["rule"]


def as_drilldown(service: str, *filters: str, function: str = "") -> dict[str, Any]:
    """It writes its own messages with JSON.stringify, so their type names come along."""
    request: dict[str, Any] = {
        "metricName": "profiles_recorded_from_drilldown",
        "matchers": [f'{{ service_name="{service}" }}', f'{{ __profile_type__="{CPU}"}}', *filters],
        "groupBy": ["pod"],
    }
    if function:
        name = {"$typeName": "settings.v1.StacktraceFilterFunctionName", "functionName": function}
        request["stacktraceFilter"] = {
            "$typeName": "settings.v1.StacktraceFilter",
            "functionName": {**name, "metricType": 0},
        }
    return request


def _sized(data: bytes) -> bytes:
    return varint(len(data)) + data


def backdated(document: bytes, *times: int) -> bytes:
    """A document of rules, as if their versions had been made at those times."""
    cursor = Cursor(document[DOCUMENT_HEAD:-8])
    count = cursor.number()
    out = document[:DOCUMENT_HEAD] + varint(count)
    for _ in range(count):
        key, entry = cursor.take(cursor.number()), Cursor(cursor.take(cursor.number()))
        head = entry.numbers(3)
        value = b"".join(map(varint, head))
        for version in range(head[2]):
            entry.number()
            value += varint(times[version]) + _sized(entry.take(entry.number()))
        out += _sized(key) + _sized(value)
    return out + checksum(out)


class Sample(NamedTuple):
    labels: Labels
    time: int
    value: Value


def _decode(body: bytes) -> Iterator[Sample]:
    size, length = ctypes.c_size_t(), ctypes.c_size_t(len(body))
    assert _snappy.snappy_uncompressed_length(body, length, ctypes.byref(size)) == 0
    plain = ctypes.create_string_buffer(size.value)
    assert _snappy.snappy_uncompress(body, length, plain, ctypes.byref(size)) == 0
    for series in map(fields, fields(plain.raw)[1]):
        pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
        assert pairs == sorted(dict(pairs).items()), "labels must be sorted and distinct"
        for sample in map(fields, series[2]):
            is_stale = sample[1][0] == struct.pack("<Q", 0x7FF0000000000002)
            value = STALE if is_stale else struct.unpack("<d", sample[1][0])[0]
            yield Sample(dict(pairs), sample[2][0], value)


class Write(NamedTuple):
    path: str
    headers: Message
    body: bytes
    samples: list[Sample]

    @property
    def rule(self) -> str:
        return self.samples[0].labels["profiles_rule_id"]


Answer = Callable[[Write], tuple[int, str]]


def accept(_: Write) -> tuple[int, str]:
    return 204, ""


class Receiver(ThreadingHTTPServer):
    """`asked` has every request, and `taken` those that `answer` gave a 2xx."""

    def __init__(self, tls: ssl.SSLContext | None = None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/write"
        self.answer: Answer = accept
        self.asked: list[Write] = []
        self.taken: list[Write] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def samples(self, name: str, **labels: str) -> list[Sample]:
        """Of one rule, in order of arrival."""
        every = [sample for write in self.taken if write.rule == name for sample in write.samples]
        return [sample for sample in every if labels.items() <= sample.labels.items()]

    def points(self, name: str, **labels: str) -> list[tuple[int, Value]]:
        return [(sample.time, sample.value) for sample in self.samples(name, **labels)]

    def values(self, name: str, **labels: str) -> list[Value]:
        return [value for _, value in self.points(name, **labels) if value != STALE]

    def wait_for_end(self, name: str, time: int, **labels: str) -> None:
        """Until the mark that follows the minute which ends then."""

        def has_ended() -> bool:
            return any(at > time and value == STALE for at, value in self.points(name, **labels))

        wait_for(has_ended, f"the end of {name}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Receiver

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(size := int(self.headers["Content-Length"]))
        if len(body) < size:
            return
        write = Write(self.path, self.headers, body, list(_decode(body)))
        self.server.asked.append(write)
        status, text = self.server.answer(write)
        if status // 100 == 2:
            self.server.taken.append(write)
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Prometheus(Client):
    """It scrapes nothing, and evaluates `alerts` five times a second."""

    def __init__(self, directory: Path, alerts: str = "groups: []", out_of_order: str = "0s"):
        self.address = f"127.0.0.1:{free_port()}"
        super().__init__(f"http://{self.address}")
        self.write_url = f"{self.url}/api/v1/write"
        self.directory = directory
        (directory / "alerts.yml").write_text(alerts)
        settings = "global: {evaluation_interval: 200ms}\nrule_files: [alerts.yml]\n"
        settings += f"storage: {{tsdb: {{out_of_order_time_window: {out_of_order}}}}}\n"
        (directory / "prometheus.yml").write_text(settings)

    def __enter__(self) -> "Prometheus":
        flags = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=prometheus",
            f"--web.listen-address={self.address}",
            "--web.enable-remote-write-receiver",
        ]
        with (self.directory / "prometheus.log").open("ab") as log:
            command = [need("prometheus"), *flags]
            self._process = subprocess.Popen(command, cwd=self.directory, stderr=log)
        try:
            wait_for(self._is_ready, "Prometheus")
        except BaseException:
            self.__exit__()
            raise
        return self

    def _is_ready(self) -> bool:
        assert self._process.poll() is None, (self.directory / "prometheus.log").read_text()
        with contextlib.suppress(OSError):
            return self.get("/-/ready").status == 200
        return False

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def relay(self, write: Write) -> tuple[int, str]:
        reply = self.request("POST", "/api/v1/write", write.body, headers=dict(write.headers))
        return reply.status, reply.text

    def by(self, label: str, expression: str, time: int | None = None) -> dict[str, float]:
        """An instant query, now or at those Unix milliseconds."""
        params = {"query": expression, **({"time": f"{time / 1000:.3f}"} if time else {})}
        found: Sequence[Any] = self.get("/api/v1/query", params).json()["data"]["result"]
        return {one["metric"].get(label, ""): float(one["value"][1]) for one in found}
