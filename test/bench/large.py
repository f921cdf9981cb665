"""The largest trees, and the most groups: every kind of query, beside a flame graph or a table."""

import math
import random
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import kinds
import target
from harness import Server
from harness.wire import field
from loading import LOKI, compact, corpus_files
from measure import (
    PROGRAMS,
    generate,
    goal,
    heading,
    mebibytes,
    note,
    p99,
    peak_memory,
    row,
    seconds,
    timed,
)
from serving import Loaded, Session
from target import HOUR, MINUTE, Call, Span, Target, this_second

PATIENCE = 90  # seconds, for an answer of the peer

Contender = tuple[Target, Callable[[Span], Call]]


def medians(contenders: Sequence[Contender], span: Span, rounds: int) -> list[float]:
    """They take turns at the same ranges, after a round that warms the caches."""
    times: list[list[float]] = [[] for _ in contenders]
    for server, _ in contenders:
        server.reconnect()
    for seed in range(rounds + 1):
        for (server, make), taken in zip(contenders, times, strict=True):
            taken.append(timed(partial(server.ask, make(span.ragged(random.Random(seed))))))
    return [statistics.median(taken[1:]) for taken in times]


def ask_peer(w: Loaded, kind: kinds.Kind) -> float | None:
    """Up to three times, as it takes many seconds."""
    if not w.peer or not kind.peer_has_it:
        return None
    times: list[float] = []
    try:
        while len(times) < 3 and sum(times) < 15:
            call = kind.call(w.span.ragged(random.Random(len(times) + 1)))
            times.append(timed(partial(Target(w.peer.url, timeout=PATIENCE).ask, call)))
    except TimeoutError:
        w.peer.restart()  # or it would go on, beside what is measured next
        return math.inf
    except RuntimeError as error:
        note(f"the peer refuses {kind.name}: {error}")
        return None
    return statistics.median(times)


def every_kind(w: Loaded) -> None:
    """The peer comes last, as it stays busy for a while after an answer."""
    flame = (w.ours, partial(target.flame_graph, w.selector))
    w.ours.reconnect()
    all_kinds = kinds.kinds(w.selector, kinds.find_names(w.ours, w.selector, w.span))
    times = [medians([flame, (w.ours, k.call)], w.span, 21 if k.goal else 3) for k in all_kinds]
    for kind, (of_flame, ours) in zip(all_kinds, times, strict=True):
        remark = f"{ours / of_flame:.1f} flame graphs"
        if kind.goal:
            remark += "; " + goal(f"{kind.goal:g}", ours / of_flame <= kind.goal)
        row(kind.name, ours, ask_peer(w, kind), remark=remark)


@contextmanager
def twin(w: Loaded, scratch: Path, *flags: object) -> Iterator[Server]:
    """Another server, on a copy of the data."""
    scratch.mkdir()
    server = Server(scratch, *flags)
    shutil.copytree(w.server.data, server.data)
    with server:
        yield server


def on_one_core(w: Loaded, scratch: Path) -> None:
    with twin(w, scratch, "--threads", 1) as server:
        for what, ask in (("flame graph", target.flame_graph), ("call graph", target.call_graph)):
            call = partial(ask, w.selector)
            ours, alone = medians([(w.ours, call), (Target(server.url), call)], w.span, 41)
            row(f"{what}: all cores, beside one", ours, alone)


def uncut_within_limit(w: Loaded, scratch: Path) -> None:
    with twin(w, scratch, "--memory-limit", "1GiB") as server:
        answer = Target(server.url).ask(("SelectMergeProfile", w.span.of(w.selector)))
        remark = f"under --memory-limit 1GiB, for {mebibytes(len(answer))}"
        row("pprof, uncut: peak memory", peak_memory(server.process.pid), None, mebibytes, remark)


def latencies(server: Target, call: Callable[[], Call], duration: float) -> Sequence[float]:
    times, deadline = [], time.monotonic() + duration
    while time.monotonic() < deadline:
        times.append(timed(lambda: server.ask(call())))
        time.sleep(0.005)
    return times


def small_beside_large(w: Loaded) -> None:
    """Flame graphs of a small service, idle, and then beside its pushes and one large query."""
    w.ours.reconnect()
    sources, span = corpus_files(LOKI), Span(w.span.end - HOUR // 6, w.span.end)
    flags = ["--url", w.server.url, "--prefix", "small", "--gzip"]
    generate("load", *flags, "--end", span.end, "--span", "10m", *sources)

    def small() -> Call:
        return target.flame_graph('{service_name="small-0"}', span.ragged(w.chance))

    def keep_asking() -> None:
        server = Target(w.server.url)
        while not done.is_set():
            server.ask(target.flame_graph(w.selector, w.span))

    idle = statistics.median(latencies(w.ours, small, 3))
    done, large = threading.Event(), threading.Thread(target=keep_asking)
    more = [*flags, "--end", span.end + HOUR // 6, "--span", "10m", "--rate", 67, *sources]
    with subprocess.Popen([PROGRAMS / "load", *map(str, more)], stdout=subprocess.DEVNULL):
        large.start()
        busy = latencies(w.ours, small, 11)
        done.set()
        large.join()
    remark = f"p99 is {p99(busy) / idle:.1f} times the idle median of {seconds(idle)}"
    row("small queries beside ingest and wide: p99", p99(busy), remark=remark)


def wide(scratch: Path, session: Session) -> None:
    sources = corpus_files("tree/left.bin")
    with Loaded("wide", scratch, session, HOUR, "--kind", "wide", *sources) as w:
        w.compare_graphs()
        w.compare_memory()
        if w.peer:
            w.peer.settle()
        on_one_core(w, scratch / "one")
        uncut_within_limit(w, scratch / "limited")
        every_kind(w)
        if w.peer:
            w.peer.settle()
        small_beside_large(w)


def rank_pods(scratch: Path, pods: int) -> None:
    end = this_second()
    span, selector = Span(end - 2 * MINUTE, end), '{service_name="bench-0"}'

    def table(more: bytes) -> Callable[[Span], Call]:
        return lambda part: ("SelectFunctions", part.of(selector) + more)

    scratch.mkdir()
    server = Server(scratch)
    with server:
        flags = ["--connections", 16, "--batch", 8, "--pods", pods, "--end", end, "--span", "2m"]
        generate("load", "--url", server.url, *flags, *corpus_files(LOKI))
    compact(server)
    with server:
        ours = Target(server.url)
        whole, by_pod = medians([(ours, table(b"")), (ours, table(field(105, "pod")))], span, 15)
    remark = f"{by_pod / whole:.1f} times as long; {goal('12', by_pod / whole <= 12)}"
    row(f"{pods:,} pods for 2 minutes", by_pod, whole, remark=remark)


def groups(scratch: Path) -> None:
    heading("SelectFunctions", "by pod", "ungrouped")
    for pods in (500, 5000):
        rank_pods(scratch / str(pods), pods)
