"""The workloads, pushed into fornax and into a peer, which then take turns at the same queries."""

import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import in_place
import target
from harness import Server
from loading import FLEET, LOKI, Workload, corpus_files, push
from measure import (
    cpu_time,
    disk_size,
    forget_peak,
    generate,
    heading,
    mebibytes,
    note,
    p99,
    peak_memory,
    row,
    seconds,
    timed,
)
from target import HOUR, Call, Peer, Span, Target, this_second


@dataclass
class Session:
    peer: Peer | None
    day_hours: int
    peer_bucket: Path | None
    peer_loaded: bool
    medians: dict[str, float] = field(default_factory=dict)  # ours, for ratios between workloads


class Loaded(Workload):
    """One workload in a fresh fornax, compacted and restarted; and in the peer, if there is one."""

    def __init__(self, name: str, scratch: Path, session: Session, span: int, *flags: object):
        super().__init__(name, this_second(), span, flags)
        self.scratch, self.session, self.peer = scratch, session, session.peer
        self.chance = random.Random(1)
        self.server = Server(scratch, *self.limit)
        self.ours = Target("")
        self.samples = 0

    def __enter__(self) -> "Loaded":
        self.server.start()
        try:
            self._load()
        except BaseException:
            self.server.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.server.stop()

    def _load_peer(self, peer: Peer) -> tuple[float, float, float | None]:
        """Its CPU time, peak memory and size on disk."""
        peer.restart()
        peer.settle()
        pid = peer.pid
        before = cpu_time(pid)
        forget_peak(pid)
        generate("load", "--url", peer.url, "--connections", 64, *self.flags)
        peer.settle()
        return cpu_time(pid) - before, peak_memory(pid), peer.size(self.everything, self.span)

    def _load(self) -> None:
        self.taken = taken = push(self, self.server)
        self.samples, cpu = taken.samples, taken.cost.cpu
        size = disk_size(self.server.data)
        theirs = self._load_peer(self.peer) if self.peer else (None, None, None)

        heading(f"{self.name}: {taken.profiles:,} profiles, {self.samples:,} samples")
        remark = f"{taken.profiles / cpu:,.0f} profiles a CPU second"
        row("ingest, compaction included: CPU time", cpu, theirs[0], remark=remark)
        row("peak memory, ingesting", taken.cost.peak, theirs[1], mebibytes)
        row("on disk", size, theirs[2], mebibytes, f"{size / self.samples:.2f} bytes a sample")
        self._ask_first()
        for server in filter(None, (self.ours, self.peer)):
            in_place.check_total(server, self, taken.total)

    def _ask_first(self) -> None:
        call = target.flame_graph(self.selector, self.span.ragged(self.chance))
        self.ours = Target(self.server.start().url)
        read = self.server.metric("fornax_store_block_read_bytes_total")
        ours = timed(lambda: self.ours.ask(call))
        peer = self.peer
        theirs = timed(lambda: peer.ask(call)) if peer and peer.restart() else None
        row(
            "first query after a restart",
            ours,
            theirs,
            remark=f"{read:.0f} block bytes read before",
        )
        if peer:
            forget_peak(peer.pid)

    def compare(
        self,
        what: str,
        ours: Callable[[random.Random], Call],
        theirs: Callable[[random.Random], Call] | None = None,
    ) -> None:
        """The peer is asked for up to 15 seconds' worth of the same queries, and at least three."""
        servers = [(self.ours, self.server.process.pid, ours)]
        servers += [(self.peer, self.peer.pid, theirs or ours)] if self.peer else []
        times: list[list[float]] = [[] for _ in servers]
        before = [cpu_time(pid) for _, pid, _ in servers]
        for server, _, _ in servers:
            server.reconnect()
        for seed in range(201):
            for (server, _, make), taken in zip(servers, times, strict=True):
                if len(taken) < 3 or sum(taken) < 15:
                    call, began = make(random.Random(seed)), time.perf_counter()
                    server.ask(call)
                    taken.append(time.perf_counter() - began)
        medians = [statistics.median(taken) for taken in times]
        remarks = [
            f"p99 {seconds(p99(taken))}, CPU {seconds((cpu_time(pid) - began) / len(taken))}"
            for (_, pid, _), taken, began in zip(servers, times, before, strict=True)
        ]
        self.session.medians[f"{self.name} {what}"] = medians[0]
        row(what, medians[0], medians[1] if self.peer else None, remark="; ".join(remarks))

    def compare_graphs(self) -> None:
        s, span = self.selector, self.span
        self.compare("flame graph", lambda c: target.flame_graph(s, span.ragged(c)))
        self.compare(
            "call graph",
            lambda c: target.call_graph(s, span.ragged(c)),
            lambda c: target.dot(s, span.ragged(c)),
        )

    def compare_memory(self) -> None:
        theirs = peak_memory(self.peer.pid) if self.peer else None
        row("peak memory, querying", peak_memory(self.server.process.pid), theirs, mebibytes)

    def compare_in_place(self) -> None:
        if self.peer and self.session.peer_bucket:
            self.server.stop()
            in_place.compare(self.scratch, self.peer, self.session.peer_bucket, self, self.taken)


def only_in_place(name: str, scratch: Path, session: Session, span: int, *flags: object) -> None:
    """Of a workload that an earlier run gave to the peer."""
    peer, bucket = session.peer, session.peer_bucket
    assert peer and bucket
    peer.restart()
    peer.settle()
    workload = Workload(name, in_place.held_until(peer, name), span, flags)
    with Server(scratch, *workload.limit) as server:
        taken = push(workload, server)
    in_place.compare(scratch, peer, bucket, workload, taken)


def hour(scratch: Path, session: Session) -> None:
    flags = ["--gzip", *corpus_files(LOKI)]
    if session.peer_loaded:
        only_in_place("hour", scratch, session, HOUR, *flags)
        return
    with Loaded("hour", scratch, session, HOUR, *flags) as w:
        w.compare_graphs()
        before = w.server.metric("fornax_query_entries_total")
        for _ in range(100):
            w.ours.ask(target.flame_graph(w.selector, w.span.ragged(w.chance)))
        entries = (w.server.metric("fornax_query_entries_total") - before) / 100
        note(f"a query reads {entries / w.samples:.1%} as many entries as there are samples")
        w.compare_memory()
        w.compare_in_place()


def day(scratch: Path, session: Session) -> None:
    span, flags = session.day_hours * HOUR, ["--batch", 4, *corpus_files(LOKI)]
    if session.peer_loaded:
        only_in_place("day", scratch, session, span, *flags)
        return
    with Loaded("day", scratch, session, span, *flags) as w:
        note(f"{session.day_hours} hours, under --memory-limit 512MiB")
        w.compare_graphs()
        for what in ("flame graph", "call graph"):
            if of_hour := session.medians.get(f"hour {what}"):
                ratio = session.medians[f"day {what}"] / of_hour
                note(f"{what}: {ratio:.2f} times as long as on hour")

        def any_hour(chance: random.Random) -> Span:
            start = chance.randrange(w.span.start, w.span.end - HOUR + 1)
            return Span(start, start + HOUR)

        pod = w.selector.replace("}", f',pod="{w.prefix}-0-7-0"}}')
        w.compare("one pod of 20", lambda c: target.flame_graph(pod, w.span.ragged(c)))
        w.compare("Diff of two hours", lambda c: target.diff(w.selector, any_hour(c), any_hour(c)))
        w.compare(
            "SelectSeries by pod", lambda c: target.series_by("pod", w.selector, w.span.ragged(c))
        )
        w.compare_memory()
        w.compare_in_place()


def fleet(scratch: Path, session: Session) -> None:
    flags = ["--services", 200, "--pods", 5, "--pod-lifetime", "5m", "--batch", 8]
    with Loaded("fleet", scratch, session, HOUR // 6, *flags, *corpus_files(*FLEET)) as w:
        w.compare("Series", lambda c: target.series(w.everything, w.span.ragged(c)))
        w.compare(
            "LabelValues", lambda c: target.label_values("pod", w.everything, w.span.ragged(c))
        )
        w.compare_memory()
