"""A stand-in for a Go program's /debug/pprof, whose answers a test sets."""

import contextlib
import gzip
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from harness import Client, Frame, Sample, build_pprof, wait_for
from harness.wire import field, fields, message

ALLOCATED = "memory:alloc_space:bytes:space:bytes"
IN_USE = "memory:inuse_space:bytes:space:bytes"
BLOCKED = "block:contentions:count:contentions:count"
CONTENDED = "mutex:contentions:count:contentions:count"
GOROUTINES = "goroutines:goroutine:count:goroutine:count"

HEAP_TYPES = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
]


def _samples(stacks: Mapping[str, Sequence[int]], file: str) -> list[Sample]:
    return [
        Sample([Frame(name, file) for name in stack.split(";")], values)
        for stack, values in stacks.items()
    ]


def heap(allocated: Mapping[str, int], file: str = "main.go", **more: Any) -> bytes:
    """As Go writes it, with no duration. Each stack has 7 bytes in use."""
    stacks = {stack: [size, size, 1, 7] for stack, size in allocated.items()}
    more = {"duration_ms": 0, "period_type": ("space", "bytes"), **more}
    return build_pprof(_samples(stacks, file), types=HEAP_TYPES, **more)


def of_process(profile: bytes, number: int) -> bytes:
    """With the mapping of the vdso, as Go lists it on Linux."""
    plain = gzip.decompress(profile)
    start, file = 0x7F0000000000 + number * 0x4000, len(fields(plain)[6])
    return plain + field(6, "[vdso]") + field(3, message(2, start, start + 0x2000, 0, file))


def contention(counts: Mapping[str, int], **more: Any) -> bytes:
    stacks = {stack: [count, 1000 * count] for stack, count in counts.items()}
    types = [("contentions", "count"), ("delay", "nanoseconds")]
    return build_pprof(
        _samples(stacks, "main.go"), types=types, period_type=types[0], duration_ms=0, **more
    )


class Answer(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: Mapping[str, str] = {}


class Process(NamedTuple):
    """With no `mark`, it has no profiles as text. `age` is in seconds."""

    allocated: Mapping[str, int]
    mark: int = 1
    age: int = 1
    waits: int = 0

    def answer(self, page: str) -> Answer:
        began = time.time_ns() - self.age * 10**9
        texts = {
            "mutex?debug=1": f"--- mutex:\ncycles/second={self.mark}\nsampling period=0\n",
            "heap?debug=1": f"heap profile\n\n# PauseEnd = [{began} 0 0]\n# NumGC = 1\n",
        }
        if page in texts:
            return Answer(texts[page].encode()) if self.mark else Answer(status=404)
        if page == "heap":
            return Answer(heap(self.allocated))
        if page in ("mutex", "block"):
            return Answer(contention({"main;wait": self.waits} if page == "block" else {}))
        if page == "goroutine":
            count = ("goroutine", "count")
            return Answer(build_pprof({"main;idle": 3}, types=[count], period_type=count))
        return Answer(build_pprof({"main;spin": 10}))


class Target(contextlib.AbstractContextManager["Target"]):
    """`intercept` gets each request's page, such as "heap?debug=1", and may answer it."""

    def __init__(
        self,
        process: Process,
        host: str = "127.0.0.1",
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ):
        self.process = process
        self.intercept: Callable[[str], Answer | None] = lambda page: None
        self.asked: Counter[str] = Counter()
        self.requests: list[tuple[str, dict[str, str]]] = []
        self.closing = threading.Event()
        target = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                page = self.path.partition("&")[0].rpartition("/")[2].partition("?token")[0]
                target.requests.append((self.path, dict(self.headers)))
                target.asked[page] += 1
                answer = target.intercept(page) or target.process.answer(page)
                with contextlib.suppress(OSError):
                    self.send_response(answer.status)
                    for name, value in answer.headers.items():
                        self.send_header(name, value)
                    self.send_header("Content-Length", str(len(answer.body)))
                    self.end_headers()
                    self.wfile.write(answer.body)

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer((host, port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.address = f"{host}:{self.port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def wait_for_round(self) -> None:
        """Until one that began after the call has been stored."""
        goal = self.asked["goroutine"] + 2
        wait_for(lambda: self.asked["goroutine"] >= goal, "two rounds")

    def become(self, process: Process) -> None:
        self.process = process
        self.wait_for_round()

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


def total(server: Client, profile_type: str = ALLOCATED, selector: str = "{}") -> int:
    return sum(server.stacks(selector, profile_type).values())
