"""A workload that the peer holds: fornax answers from the peer's own bucket, and imports it."""

import random
import re
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import target
from harness import FORNAX, Server, now_ms
from harness.wire import fields
from loading import Taken, Workload
from measure import disk_size, heading, mebibytes, note, peak_memory, ratio_goal, row, run_once
from target import DAY, Peer, Span, Target

COLD_RATIO, REPEATED_RATIO, MEMORY_RATIO = 3, 20, 2
STARTS, REPEATS, PATIENCE = 3, 21, 600
REFRESH = 10_000  # milliseconds by which a dashboard's range moves


def held_until(peer: Peer, name: str) -> int:
    """The end of the newest workload of that name in the peer's last week. Its service says it."""
    now = now_ms()
    for end in range(now, now - 7 * DAY, -DAY):
        reply = peer.ask(target.label_values("service_name", "{}", Span(end - DAY, end)))
        found = (re.fullmatch(rf"{name}(\d+)-0", value.decode()) for value in fields(reply)[1])
        if ends := [int(match[1]) * 1000 for match in found if match]:
            return max(ends)
    raise RuntimeError(f"{peer.url} holds no workload called {name}")


@dataclass
class Answers:
    """One server's flame graphs."""

    selector: str
    times: dict[str, list[float]] = field(default_factory=dict)
    totals: dict[tuple[int, int], set[int]] = field(default_factory=dict)

    def ask(self, server: Target, kind: str, span: Span) -> None:
        call, began = target.flame_graph(self.selector, span), time.perf_counter()
        reply = server.ask(call)
        self.times.setdefault(kind, []).append(time.perf_counter() - began)
        self.totals.setdefault((span.start, span.end), set()).add(target.total_of(reply))

    def ask_again(self, server: Target, span: Span) -> None:
        """For up to 15 seconds each, and at least three times."""
        for kind, step in (("repeated", 0), ("moving", REFRESH)):
            for n in range(1, REPEATS + 1):
                if n <= 3 or sum(self.times[kind]) < 15:
                    self.ask(server, kind, Span(span.start + n * step, span.end + n * step))

    def median(self, kind: str) -> float:
        return statistics.median(self.times[kind])


def start_until_ready(server: Server) -> float:
    began = time.perf_counter()
    server.start()
    while (reply := server.get("/ready")).status != 200:
        if time.perf_counter() > began + PATIENCE:
            raise RuntimeError(f"it did not turn ready: {reply.text}")
        time.sleep(0.005)
    return time.perf_counter() - began


def check_total(server: Target, workload: Workload, expected: int) -> None:
    if (total := server.total(workload.everything, workload.span)) != expected:
        raise RuntimeError(f"{server.url} has a total of {total}, not {expected}")


def ask_ours(
    server: Server, workload: Workload, spans: Sequence[Span], total: int
) -> tuple[Answers, float, float]:
    """Also the time until it is ready, and its peak memory."""
    answers, starts = Answers(workload.selector), []
    try:
        for span in spans:
            server.stop()
            starts.append(start_until_ready(server))
            answers.ask(Target(server.url), "cold", span)
        answers.ask_again(Target(server.url), spans[-1])
        peak = peak_memory(server.process.pid)
        check_total(Target(server.url), workload, total)
    finally:
        server.stop()
    return answers, statistics.median(starts), peak


def ask_peer(
    peer: Peer, workload: Workload, spans: Sequence[Span], total: int
) -> tuple[Answers, float]:
    answers = Answers(workload.selector)
    for span in spans:
        peer.restart()
        answers.ask(peer, "cold", span)
    answers.ask_again(peer, spans[-1])
    peak = peak_memory(peer.pid)
    check_total(peer, workload, total)
    return answers, peak


def compare_queries(scratch: Path, peer: Peer, bucket: Path, w: Workload, total: int) -> None:
    spans = [w.span.ragged(random.Random(seed)) for seed in range(STARTS)]
    peer.settle()
    objects = sum(1 for _ in bucket.rglob("block.bin"))
    heading(f"{w.name} from the peer's bucket: {objects:,} objects, {mebibytes(disk_size(bucket))}")
    server = Server(scratch, "--pyroscope-bucket", bucket, *w.limit)
    ours, startup, our_peak = ask_ours(server, w, spans, total)
    theirs, their_peak = ask_peer(peer, w, spans, total)
    row("time until ready", startup)
    for kind, ratio in (("cold", COLD_RATIO), ("repeated", REPEATED_RATIO)):
        times = ours.median(kind), theirs.median(kind)
        row(f"flame graph, {kind}", *times, remark=ratio_goal(ratio, *times))
    row("flame graph, of a range that moves", ours.median("moving"), theirs.median("moving"))
    remark = ratio_goal(MEMORY_RATIO, our_peak, their_peak)
    row("peak memory since the start", our_peak, their_peak, mebibytes, remark)
    both = ours.totals.keys() & theirs.totals.keys()
    for span in both:
        if len(totals := ours.totals[span] | theirs.totals[span]) > 1:
            raise RuntimeError(f"the totals from {span[0]} to {span[1]} differ: {totals}")
    note(f"the totals are equal over {len(both)} ranges, and the whole is what was pushed")


def compare_import(scratch: Path, bucket: Path, w: Workload, pushed: Taken) -> None:
    store = ["--data", scratch / "data", *w.limit]
    cost = run_once([FORNAX, "admin", "import", "--pyroscope-bucket", bucket, *store, w.selector])
    cost = cost.then(run_once([FORNAX, "admin", "compact", *store]))
    with Server(scratch, *w.limit) as server:
        check_total(Target(server.url), w, pushed.total)
    heading(f"{w.name} into a store, compaction included", "import", "pushes")
    beside = pushed.cost
    row("time", cost.wall, beside.wall, remark=ratio_goal(1, cost.wall, beside.wall))
    row("CPU time", cost.cpu, beside.cpu, remark=ratio_goal(1, cost.cpu, beside.cpu))
    row("peak memory", cost.peak, beside.peak, mebibytes)
    note("the pushes share the cores with the program that makes them, whose CPU time is left out")


def compare(scratch: Path, peer: Peer, bucket: Path, workload: Workload, pushed: Taken) -> None:
    """`pushed` is what the same workload gave in fornax."""
    (directory := scratch / "in-place").mkdir()
    compare_queries(directory, peer, bucket, workload, pushed.total)
    peer.settle()
    compare_import(directory, bucket, workload, pushed)
