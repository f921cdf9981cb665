"""What grows with ten times the services, the tenants or the writers, on S3."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cluster_support import at_once
from measure import count, goal, heading, note, row, seconds, size
from on_s3 import questions
from on_s3.pods import Options, Pod, Store, s3_server
from on_s3.pushes import PREFIX, Fleet, Pushed, paced
from on_s3.questions import Answer
from on_s3.traffic import DELAY, Traffic, together
from s3_support import Seaweed
from target import Span

FACTOR = 10
SERVICES, TENANTS = 20, 10  # multiples of the sources, so that both sizes have the same mix
PODS, INTERVAL, DURATION, QUIET = 3, 10, 20, 5
HEAD_AGE = "5s"  # so that a short run seals and merges


@dataclass
class Shape:
    services: int  # of all tenants; each writer gets pushes from them all
    tenants: int = 0
    writers: int = 1


@dataclass
class Costs:
    cpu: float  # of the writers and the compactor
    traffic: Traffic  # theirs
    beside_pushes: Traffic  # of a querier that is asked nothing
    afterwards: Traffic  # its own, for QUIET seconds
    answer: Answer


def push(urls: list[str], shape: Shape) -> Pushed:
    """It gives what the last tenant got."""
    fleet = Fleet(shape.services, PODS, INTERVAL)
    span = fleet.from_now(DURATION)
    with contextlib.ExitStack() as running:
        loads = []
        for i, url in enumerate(urls):  # a millisecond apart, or they would be retries
            own, flags = Span(span.start + i, span.end + i), ["--tenants", shape.tenants]
            loads.append(running.enter_context(paced(url, fleet, own, "--seed", 1 + i, *flags)))
        parts = [load.wait() for load in loads]
    totals = sum((Counter(part.totals) for part in parts), Counter[str]())
    step = shape.tenants or 1
    names = [f"{PREFIX}-{n}" for n in range(step - 1, shape.services, step)]
    whole = Span(span.start, span.end + len(urls))
    return Pushed(whole, sum(part.profiles for part in parts), {n: totals[n] for n in names})


def measure(s3: Seaweed, options: Options, shape: Shape) -> Costs:
    flags = ["--head-age", HEAD_AGE, *(["--multi-tenant"] if shape.tenants else [])]
    store = Store(s3, options, *flags)
    with contextlib.ExitStack() as running:
        roles = ["writer"] * shape.writers + ["compactor", "querier"]
        *writers, compactor, querier = [running.enter_context(store.pod(role)) for role in roles]
        before = querier.link.traffic()
        pushed = push([writer.url for writer in writers], shape)
        beside_pushes = querier.link.traffic() - before
        lives = at_once(Pod.stop, writers)
        time.sleep(QUIET)
        lives.append(compactor.stop())
        time.sleep(2)  # for the querier to see the last commit
        before = querier.link.traffic()
        time.sleep(QUIET)
        afterwards = querier.link.traffic() - before
    tenant = f"tenant-{shape.tenants - 1}" if shape.tenants else ""
    answer = questions.cold(store, questions.whole_fleet(pushed), tenant)
    cpu, traffic = sum(cpu for cpu, _ in lives), together(traffic for _, traffic in lives)
    return Costs(cpu, traffic, beside_pushes, afterwards, answer)


def block_reads(answer: Answer) -> Traffic:
    """With those of the querier's start, as it reads ahead all that a small store has."""
    return together([answer.startup_traffic, answer.traffic]).only("blocks")


def compare(small: Costs, large: Costs) -> None:
    def bounded(what: str, few: float, many: float, show: Callable[[float], str] = size) -> None:
        row(what, few, many, show, goal(f"at most {FACTOR}x", many <= FACTOR * few))

    bounded("ingest and merging: CPU time", small.cpu, large.cpu, seconds)
    bounded("  bytes written", small.traffic.written, large.traffic.written)
    bounded("  bytes read", small.traffic.read, large.traffic.read)
    row("  requests", small.traffic.requests, large.traffic.requests, count)
    for when, few, many in (
        ("beside the pushes", small.beside_pushes, large.beside_pushes),
        (f"for {QUIET} s afterwards", small.afterwards, large.afterwards),
    ):
        bounded(f"idle querier {when}: bytes", few.read, many.read)
        row("  requests", few.requests, many.requests, count)
    row("a tenant's flame graph, cold", small.answer.time, large.answer.time)
    questions.note_failures(small=small.answer, large=large.answer)
    if small.answer.failure or large.answer.failure:
        note("MISSED: without both answers, their bytes and requests cannot be compared")
        return
    few, many = block_reads(small.answer), block_reads(large.answer)
    bounded("  bytes read of blocks", few.read, many.read)
    most = few.requests * max(1, many.read / max(few.read, 1))
    remark = goal("no more growth than the bytes", many.requests <= most)
    row("  requests", few.requests, many.requests, count, remark)


def scale(scratch: Path, options: Options) -> None:
    print(
        f"\nscale: {DURATION} s of pushes with --head-age {HEAD_AGE}, and each request to S3 waits "
        f"{DELAY}. Here a ratio is the growth.",
        flush=True,
    )
    with s3_server(scratch) as s3:
        for what, small, large in (
            ("services", Shape(SERVICES), Shape(SERVICES * FACTOR)),
            ("tenants", Shape(SERVICES, TENANTS), Shape(SERVICES * FACTOR, TENANTS * FACTOR)),
            ("writers", Shape(SERVICES), Shape(SERVICES, writers=FACTOR)),
        ):
            costs = [measure(s3, options, shape) for shape in (small, large)]
            heading(f"scale: {what}", str(vars(small)[what]), str(vars(large)[what]))
            compare(*costs)
