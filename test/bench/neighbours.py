"""What one tenant's flood costs another, with a limits file and without."""

import asyncio
import contextlib
import gzip
import http.client
import multiprocessing
import os
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import target
from harness import Sample, Server, build_pprof, now_ms
from harness.wire import field, message, varint
from loading import LOKI, compact, corpus_files
from measure import (
    cpu_time,
    generate,
    goal,
    heading,
    note,
    p99,
    row,
    seconds,
    timed,
)
from target import HOUR, Span, Target, this_second

QUIET, LOUD = "tenant-0", "tenant-1"
LIMITS = f"""overrides:
  {LOUD}: {{ingest_rate: 1MiB/s, series: 5000, query_threads: 1, query_memory: 256MiB}}
"""
PUSH = "/push.v1.PusherService/Push"
CONNECTIONS, TURNS, PAUSE, LONGEST_FLOOD = 64, 1000, 0.005, 30

Request = tuple[str, bytes]  # a path, and the body


def push_of(profile: bytes, pod: str) -> bytes:
    labels = {"__name__": "process_cpu", "service_name": "pushed", "pod": pod}
    pairs = b"".join(field(1, message(*pair)) for pair in labels.items())
    return field(1, pairs + field(2, field(1, profile)))


def undated(path: Path) -> bytes:
    """The server gives it the time of each push, and so takes none for a retry."""
    return gzip.compress(gzip.decompress(path.read_bytes()) + varint(9 << 3) + varint(0), 1)


def floods(profile: bytes, span: Span) -> dict[str, list[Request]]:
    def labelled(number: int) -> bytes:
        samples = [Sample("main;serve", 1, {"request": f"{number}-{i}"}) for i in range(1000)]
        return push_of(build_pprof(samples), "one")

    queries = [target.flame_graph("{}", span.ragged(random.Random(n))) for n in range(200)]
    return {
        "pushes": [(PUSH, push_of(profile, f"pod-{n}")) for n in range(20)],
        "labels": [(PUSH, labelled(n)) for n in range(200)],
        "queries": [(f"/querier.v1.QuerierService/{method}", body) for method, body in queries],
    }


async def send_for_ever(address: str, requests: list[Request], statuses: Counter[int]) -> None:
    """Each request follows the last one's answer at once, whatever that was."""
    host, port = address.split(":")
    reader, writer = await asyncio.open_connection(host, int(port))
    while True:
        path, body = random.choice(requests)
        head = f"POST {path} HTTP/1.1\r\nHost: {host}\r\nX-Scope-OrgID: {LOUD}\r\n"
        head += f"Content-Type: application/proto\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        reply = (await reader.readuntil(b"\r\n\r\n")).lower()
        await reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
        statuses[int(reply.split()[1])] += 1


def flood(address: str, requests: list[Request], parent: Connection) -> None:
    statuses: Counter[int] = Counter()

    async def run() -> None:
        senders = [
            asyncio.create_task(send_for_ever(address, requests, statuses))
            for _ in range(CONNECTIONS)
        ]
        await asyncio.to_thread(parent.poll, 2 * LONGEST_FLOOD)
        for sender in senders:
            if sender.done():
                sender.result()  # it raises what ended it

    asyncio.run(run())
    parent.send(statuses)


@contextlib.contextmanager
def flooded(server: Server, requests: list[Request], statuses: Counter[int]) -> Iterator[None]:
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.Process(target=flood, args=(server.http, requests, theirs))
    child.start()
    theirs.close()
    try:
        time.sleep(2)  # for the burst, which the limits allow
        yield
        ours.send(None)
        statuses.update(ours.recv())
    finally:
        child.kill()
        child.join()


def foreign_cpu(server: Server) -> float:
    """The CPU time of all other programs, up to a constant."""
    ticks = sum(map(int, Path("/proc/stat").read_text().split()[1:4]))
    children = [child.pid for child in multiprocessing.active_children() if child.pid]
    own = sum(map(cpu_time, [server.process.pid, os.getpid(), *children]))
    return ticks / os.sysconf("SC_CLK_TCK") - own


def probe(server: Server, profile: bytes, span: Span, longest: float) -> dict[str, list[float]]:
    """The quiet tenant's queries and pushes take turns."""
    querier, pusher = Target(server.url, QUIET), http.client.HTTPConnection(server.http)
    headers = {"Content-Type": "application/proto", "X-Scope-OrgID": QUIET}

    def push(body: bytes) -> None:
        pusher.request("POST", PUSH, body, headers)
        reply = pusher.getresponse()
        if reply.read() or reply.status != 200:
            raise RuntimeError(f"the quiet tenant's push got {reply.status}")

    times: dict[str, list[float]] = {"query": [], "push": []}
    began, foreign = time.monotonic(), foreign_cpu(server)
    while len(times["push"]) < TURNS and time.monotonic() < began + longest:
        query = target.flame_graph('{service_name="bench-0"}', span.ragged(random.Random()))
        times["query"].append(timed(partial(querier.ask, query)))
        time.sleep(PAUSE)
        times["push"].append(timed(partial(push, push_of(profile, f"pod-{now_ms() % 20}"))))
        time.sleep(PAUSE)
    if (share := (foreign_cpu(server) - foreign) / (time.monotonic() - began)) > 0.05:
        note(f"other programs took {share:.0%} of a core, which spoils the next two rows")
    return times


def report(what: str, times: list[float], idle: list[float], has_goal: bool) -> None:
    ratio = p99(times) / statistics.median(idle)
    remark = f"{ratio:.1f} times {seconds(statistics.median(idle))}; "
    remark += f"its median is {seconds(statistics.median(times))}"
    row(what, p99(times), remark=remark + ("; " + goal("3 times", ratio <= 3) if has_goal else ""))


def measure(server: Server, profile: bytes, span: Span, is_limited: bool) -> None:
    title = "with limits" if is_limited else "without limits"
    heading(f"neighbours, {title}: the quiet tenant's p99, beside its idle median", "p99", "")
    note(f"the load average is {os.getloadavg()[0]:.1f}")
    longest = LONGEST_FLOOD if is_limited else LONGEST_FLOOD / 6
    Target(server.url, QUIET).total("{}", span)
    idle = probe(server, profile, span, longest)
    for kind, times in idle.items():
        report(f"{kind}, idle", times, times, False)
    for name, requests in floods(profile, span).items():
        statuses: Counter[int] = Counter()
        with flooded(server, requests, statuses):
            busy = probe(server, profile, span, longest)
        for kind, times in busy.items():
            report(f"{kind}, under a flood of {name}", times, idle[kind], is_limited)
        note("the flood got " + ", ".join(f"{n} of {s}" for s, n in statuses.items()))


def neighbours(scratch: Path) -> None:
    end = this_second()
    span, limits = Span(end - HOUR, end), scratch / "limits.yaml"
    limits.write_text(LIMITS)
    sources = corpus_files(LOKI)
    with Server(scratch, "--multi-tenant") as server:
        generate("load", "--url", server.url, "--tenants", 2, "--end", end, *sources)
    compact(server)
    (one := scratch / "one").mkdir()
    generate("load", "--directory", one, "--pods", 1, "--span", "15s", "--gzip", *sources)
    profile = undated(next(one.iterdir()))

    for flags in ["--limits-file", limits], []:
        with Server(scratch, "--multi-tenant", *flags) as server:
            measure(server, profile, span, bool(flags))
