"""A server being measured, fornax or a peer, and the queries that both are asked."""

import contextlib
import http.client
import os
import random
import struct
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from harness import CPU, now_ms, wait_for
from harness.wire import field, fields, message, numbers, varint
from measure import cpu_time

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000  # milliseconds
DOT, FLAME_NODES = 3, 8192

Call = tuple[str, bytes]  # a method of QuerierService, and its request


@dataclass
class Span:
    """In Unix milliseconds."""

    start: int
    end: int

    def ragged(self, chance: random.Random) -> "Span":
        """With its ends anywhere in the first and the last tenth."""
        tenth = (self.end - self.start) // 10
        return Span(self.start + chance.randrange(tenth), self.end - chance.randrange(tenth))

    def halves(self) -> tuple["Span", "Span"]:
        middle = (self.start + self.end) // 2
        return Span(self.start, middle), Span(middle + 1, self.end)

    def of(self, selector: str) -> bytes:
        return message(CPU, selector, self.start, self.end)


def this_second() -> int:
    """In Unix milliseconds."""
    return now_ms() // 1000 * 1000


def flame_graph(selector: str, span: Span) -> Call:
    return "SelectMergeStacktraces", span.of(selector) + field(5, FLAME_NODES)


def call_graph(selector: str, span: Span) -> Call:
    return "SelectCallGraph", span.of(selector)


def dot(selector: str, span: Span) -> Call:
    return "SelectMergeStacktraces", span.of(selector) + field(6, DOT)


def diff(selector: str, left: Span, right: Span) -> Call:
    return "Diff", message(flame_graph(selector, left)[1], flame_graph(selector, right)[1])


def series_by(label: str, selector: str, span: Span) -> Call:
    step = max(15.0, (span.end - span.start) / 1000 / 1000)  # about a point a pixel
    grid = varint(6 << 3 | 1) + struct.pack("<d", step)
    return "SelectSeries", span.of(selector) + field(5, label) + grid


def series(selector: str, span: Span) -> Call:
    return "Series", field(1, selector) + field(3, span.start) + field(4, span.end)


def services(span: Span) -> Call:
    """With their profile types, as Pyroscope's own page lists them."""
    names = field(2, "__profile_type__") + field(2, "service_name")
    return "Series", names + field(3, span.start) + field(4, span.end)


def label_values(label: str, selector: str, span: Span) -> Call:
    return "LabelValues", message(label, selector, span.start, span.end)


def profile_types(span: Span) -> Call:
    return "ProfileTypes", message(span.start, span.end)


def total_of(reply: bytes) -> int:
    """Of a flame graph."""
    graph = fields(fields(reply)[1][0])
    return int(graph[3][0]) if graph[3] else 0


def bars(level: bytes) -> list[list[int]]:
    """Of one level of a flame graph: the gap, total, self and name of each."""
    values = numbers(fields(level)[1])
    return [values[at : at + 4] for at in range(0, len(values), 4)]


class Target:
    """Asked as Grafana asks, but with no compression, over one connection."""

    def __init__(self, url: str, tenant: str = "", timeout: float = 600):
        self.url = url
        self._headers = {"Content-Type": "application/proto"}
        self._headers |= {"X-Scope-OrgID": tenant} if tenant else {}
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout)

    def ask(self, call: Call) -> bytes:
        method, request = call
        path = f"/querier.v1.QuerierService/{method}"
        self._connection.request("POST", path, request, self._headers)
        reply = self._connection.getresponse()
        body = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{self.url}{path}: {reply.status} {body[:300]!r}")
        return body

    def reconnect(self) -> None:
        self._connection.close()

    def total(self, selector: str, span: Span) -> int:
        return total_of(self.ask(flame_graph(selector, span)))


class Peer(Target):
    """It must be on this machine, so that its process can be measured."""

    def __init__(self, url: str, grpc: str | None, restart: str | None):
        super().__init__(url)
        self.grpc, self.restart_command = grpc, restart

    @property
    def pid(self) -> int:
        """Of the process that listens on its port."""
        port = f":{urlsplit(self.url).port:04X}"
        tables = Path("/proc/net/tcp").read_text() + Path("/proc/net/tcp6").read_text()
        rows = [line.split() for line in tables.splitlines()]
        sockets = {f"socket:[{r[9]}]" for r in rows if r[1].endswith(port) and r[3] == "0A"}
        for link in Path("/proc").glob("[0-9]*/fd/*"):
            with contextlib.suppress(OSError):
                if os.readlink(link) in sockets:
                    return int(link.parts[2])
        raise RuntimeError(f"no process of this machine listens at {self.url}")

    def size(self, selector: str, span: Span) -> float | None:
        """Of the live blocks, as its metastore lists them. Its directory also holds those that
        compaction replaced, for 15 minutes or more."""
        if not self.grpc:
            return None
        request = message("anonymous", span.start, span.end, selector)
        url = f"http://{self.grpc}/metastore.v1.MetadataQueryService/QueryMetadata"
        headers = ["Content-Type: application/grpc", "TE: trailers", "X-Scope-OrgID: anonymous"]
        reply = subprocess.run(
            ["curl", "-sS", "--http2-prior-knowledge", "--data-binary", "@-", url]
            + [f"-H{header}" for header in headers],
            input=struct.pack(">BI", 0, len(request)) + request,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout
        sizes = [int(fields(block)[9][0]) for block in fields(reply[5:])[1]]
        if not sizes:
            raise RuntimeError(f"{url} lists no blocks")
        return sum(sizes)

    def settle(self, longest: float = 600) -> None:
        """Waits for its compaction to end: for 20 seconds of nearly no CPU time."""
        pid, deadline = self.pid, time.monotonic() + longest
        readings = [cpu_time(pid)]
        while len(readings) <= 20 or readings[-1] - readings[-21] > 1:
            if time.monotonic() > deadline:
                raise RuntimeError(f"the peer is still busy after {longest} s")
            time.sleep(1)
            readings.append(cpu_time(pid))
        self.reconnect()

    def restart(self, variables: Mapping[str, str] | None = None) -> bool:
        """`variables` are for its command."""
        if self.restart_command:
            env = {**os.environ, **(variables or {})}
            subprocess.run(self.restart_command, shell=True, check=True, env=env)
            wait_for(self._is_ready, "the peer to be ready", timeout=180)
        return bool(self.restart_command)

    def _is_ready(self) -> bool:
        self.reconnect()
        try:
            self._connection.request("GET", "/ready")
            return self._connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            self.reconnect()
