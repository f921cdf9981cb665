"""Every kind of query about stacks, and how many flame graphs' time each may take."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import target
from harness.wire import field, fields, message
from target import FLAME_NODES, Call, Span, Target

TREE, BY_TOTAL, JAVA = 2, 2, 1
VIEW, BASELINE = 100, 101


@dataclass
class Kind:
    name: str
    call: Callable[[Span], Call]
    goal: float | None = 3
    peer_has_it: bool = False


@dataclass
class Names:
    """Functions to ask about."""

    busy: str  # the first by total that has at most a quarter of all
    leaf: str  # the first by self
    root: str


def find_names(server: Target, selector: str, span: Span) -> Names:
    def ranked(*more: bytes) -> list[tuple[str, int]]:
        request = span.of(selector) + field(102, 1000) + b"".join(more)
        rows = map(fields, fields(server.ask(("SelectFunctions", request)))[1])
        return [(row[1][0].decode(), int(row[4][0])) for row in rows]

    by_total, whole = ranked(field(103, BY_TOTAL)), server.total(selector, span)
    busy = next((name for name, total in by_total if total <= whole / 4), by_total[-1][0])
    graph = fields(fields(server.ask(target.flame_graph(selector, span)))[1][0])
    bars = target.bars(graph[2][1])
    return Names(busy, ranked()[0][0], graph[1][max(bars, key=lambda bar: bar[1])[3]].decode())


def kinds(selector: str, names: Names) -> list[Kind]:
    def plain(method: str, *more: bytes) -> Callable[[Span], Call]:
        return lambda span: (method, span.of(selector) + b"".join(more))

    def flames(*more: bytes) -> Callable[[Span], Call]:
        return plain("SelectMergeStacktraces", field(5, FLAME_NODES), *more)

    def viewed(number: int, value: int | str) -> Callable[[Span], Call]:
        return flames(field(VIEW, field(number, value)))

    def compared(method: str) -> Callable[[Span], Call]:
        def call(span: Span) -> Call:
            before, after = span.halves()
            baseline = message(selector, before.start, before.end)
            return method, after.of(selector) + field(BASELINE, baseline)

        return call

    def series(*more: bytes) -> Callable[[Span], Call]:
        def call(span: Span) -> Call:
            method, request = target.series_by("service_name", selector, span)
            return method, request + b"".join(more)

        return call

    busy, site = re.escape(names.busy), message(message(names.root))
    details = "SelectFunctionDetails"
    return [
        Kind("tree", flames(field(6, TREE)), peer_has_it=True),
        Kind("pprof, 8,192 nodes", plain("SelectMergeProfile", field(5, FLAME_NODES)), 10, True),
        Kind("pprof, uncut", plain("SelectMergeProfile"), None),
        Kind(
            "pprof for PGO",
            plain("SelectMergeProfile", field(6, field(2, message(5, 1)))),
            None,
            True,
        ),
        Kind("inverted", viewed(2, 1), 20),
        Kind("package names", viewed(1, 1)),
        Kind("runtime java", viewed(3, JAVA)),
        Kind("focus", viewed(4, busy)),
        Kind("ignore", viewed(5, busy)),
        Kind("hide", viewed(6, busy)),
        Kind("middle-out", viewed(7, names.busy)),
        Kind("call site", flames(field(7, site)), peer_has_it=True),
        Kind("Diff of two halves", lambda s: target.diff(selector, *s.halves()), peer_has_it=True),
        Kind("call graph", plain("SelectCallGraph")),
        Kind("call graph against a baseline", compared("SelectCallGraph")),
        Kind("table", plain("SelectFunctions")),
        Kind("table against a baseline", compared("SelectFunctions")),
        Kind("table by pod", plain("SelectFunctions", field(105, "pod")), 12),
        Kind("details", plain(details, field(102, names.busy))),
        Kind("details and sandwich", plain(details, field(102, names.busy), field(103, 1))),
        Kind("the same of a leaf", plain(details, field(102, names.leaf), field(103, 1))),
        Kind("series of a function", series(field(100, names.busy))),
        Kind("series of a call site", series(field(8, site))),
    ]
